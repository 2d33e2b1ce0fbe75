//! What each model takes, holds and costs.

use probatum_testkit::{Answer, Api, ModelServer};
use serde_json::json;

use super::play_as;
use crate::world::*;

#[test]
fn a_default_model_gets_the_nearest_options_that_it_takes_and_the_user_a_note() {
    let world = World::new().configured("options: {thinkingLevel: 'off', temperature: 0.2}");
    for (provider, api, level) in [
        ("anthropic", Api::Anthropic, "/output_config/effort"),
        ("openai", Api::OpenaiResponses, "/reasoning/effort"),
        ("gemini", Api::Gemini, "/generationConfig/thinkingConfig/thinkingLevel"),
    ] {
        let server = ModelServer::start(api, [done()]);
        let said =
            world.probatum(&["run", "x", "--model", provider, "--base-url", &server.base_url()]);
        assert_eq!(said.code, 0, "{said:?}");
        assert_eq!(server.requests()[0].body.pointer(level).unwrap(), "low");
        assert_has(said.err, "does not take the thinkingLevel off, so low is sent");
    }
}

#[test]
fn the_config_overrides_what_the_table_says() {
    let config = "provider: {id: anthropic, model: claude-opus-5-6, thinkingLevels: [high], takesTemperature: true}
options: {thinkingLevel: low, temperature: 0.5}";
    let played = play_as(&World::new().configured(config), "anthropic", Api::Anthropic, [done()]);
    let body = &played.requests[0].body;
    assert_eq!(
        (&body["output_config"]["effort"], &body["temperature"]),
        (&json!("high"), &json!(0.5))
    );
}

#[test]
fn the_newest_models_have_prices_and_a_config_can_give_a_cache_rate() {
    let cost = |world: World, model, api| {
        let answer = done().with_usage(200_000, 100_000).with_cached(100_000);
        let server = ModelServer::start(api, [answer]);
        let played =
            world.run_as(model, &server, &["--base-url", &server.base_url(), "--max-cost", "50"]);
        (played.result["usage"]["cost_usd"].as_f64().unwrap() * 100.0).round()
    };
    assert_eq!(cost(World::new(), "anthropic/claude-sonnet-5-6", Api::Anthropic), 121.0);
    let priced =
        World::new().configured("provider: {id: own, price: {input: 10, output: 0, cacheRead: 1}}");
    assert_eq!(cost(priced, "own/model", Api::OpenaiCompletions), 110.0);
}

#[test]
fn an_alias_of_claude_on_openrouter_is_cached() {
    let played = play_as(
        &World::new(),
        "openrouter/~anthropic/claude-sonnet-latest",
        Api::OpenaiCompletions,
        [done()],
    );
    assert_eq!(played.requests[0].body["cache_control"]["type"], "ephemeral");
}

#[test]
fn a_local_server_is_asked_for_its_window_and_one_that_is_too_small_is_sent_nothing() {
    for (provider, path, page) in [
        (
            "ollama",
            "/api/ps",
            json!({ "models": [{ "name": "m:latest", "context_length": 2048 }] }),
        ),
        ("llamacpp", "/props", json!({ "default_generation_settings": { "n_ctx": 2048 } })),
        ("vllm", "/v1/models", json!({ "data": [{ "id": "m", "max_model_len": 2048 }] })),
        (
            "lmstudio",
            "/api/v1/models",
            json!({ "models": [{ "key": "m", "loaded_instances": [{ "config": { "context_length": 2048 } }] }] }),
        ),
    ] {
        let server = serve([done()]).with_page(path, page);
        let played = World::new().run_as(
            &format!("{provider}/m"),
            &server,
            &["--base-url", &server.base_url()],
        );
        played.assert_ended("failed", "context_overflow", 1);
        assert_has(&played.result["detail"], "gives this model 2048 tokens");
        assert!(played.requests.is_empty());
    }
}

#[test]
fn reported_input_that_stops_growing_has_the_history_shortened() {
    let world = World::with(&[("big", &"some words of text\n".repeat(500))]);
    let server = ModelServer::with(Api::OpenaiCompletions, |request| {
        let page = Answer::call("read", json!({ "path": "big", "start_line": request.index + 1 }));
        let answer = if request.index < 10 { page } else { done() };
        answer.with_usage((request.raw_length as u64 / 4).min(8000), 1)
    });
    let played = world.against(&server, FULL);
    assert!(!played.events_of("context_compacted").is_empty());
    assert!(played.requests.last().unwrap().raw_length / 4 < 8000);
}

#[test]
fn doctor_contacts_the_provider_only_when_live_and_says_what_to_mend() {
    let called = Answer::call("report", json!({ "word": "ready" }));
    let server = serve([called, done(), Answer::status(401, "bad key")]);
    let doctor = |more: &[&str]| {
        let url = server.base_url();
        World::new().probatum(&[&["doctor", "--model", "own/m", "--base-url", &url], more].concat())
    };
    assert_eq!((doctor(&[]).code, server.requests().len()), (0, 0));
    for (code, finding) in
        [(0, "answered with a tool call"), (1, "made no tool call"), (1, "refused access")]
    {
        let said = doctor(&["--live"]);
        assert_eq!(said.code, code, "{said:?}");
        assert_has(said.out, finding);
    }
    assert_eq!(server.requests().len(), 3);
}
