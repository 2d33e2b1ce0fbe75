//! Where a reply's cost comes from.

use probatum_core::{Api, Price, ProviderSettings};
use probatum_model::{KNOWN_PROVIDERS, connect};
use probatum_testkit::Answer;
use serde_json::json;

use crate::support::{chunk, env, finish, named, serve_as};

fn micro_usd(cost: Option<f64>) -> Option<u64> {
    cost.map(|cost| (cost * 1e6).round() as u64)
}

#[test]
fn a_configured_price_comes_before_a_reported_cost() {
    let usage = json!({"usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.25}});
    for (price, expected) in
        [(None, 250_000), (Some(Price { input: 3.0, output: 15.0, ..Price::default() }), 450)]
    {
        let events =
            |end| Answer::events([chunk(json!({"content": "ok"})), usage.clone(), finish(end)]);
        let (_server, mut chat) = serve_as(
            Api::OpenaiCompletions,
            [events("network_error"), events("stop")],
            |settings| {
                named("openrouter", "unlisted/model")(settings);
                settings.price = price;
            },
        );
        assert!(chat.model.is_priced());
        assert_eq!(micro_usd(chat.step().unwrap().cost_usd), Some(expected));
        assert_eq!(micro_usd(chat.wasted[0].1), Some(expected));
    }
}

#[test]
fn the_table_has_cache_rates() {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 400});
    let answer = Answer::events([
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "ok"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}}),
    ]);
    let (_server, mut chat) =
        serve_as(Api::Anthropic, [answer], named("anthropic", "claude-haiku-4-5"));
    let reply = chat.step().unwrap();
    assert_eq!(reply.usage.unwrap().input_tokens, 10_500);
    // A million tokens cost $1 fresh, $0.10 read, $1.25 written and $5 out.
    assert_eq!(micro_usd(reply.cost_usd), Some(100 + 1_000 + 500 + 100));
}

#[test]
fn unknown_is_never_zero_or_another_providers_price() {
    for (provider, model) in
        [("custom", "gpt-5"), ("ollama", "gpt-oss-20b"), ("openai", "unlisted")]
    {
        let (_server, mut chat) =
            serve_as(Api::OpenaiCompletions, [Answer::text("ok")], named(provider, model));
        assert_eq!(
            (chat.model.is_priced(), chat.step().unwrap().cost_usd),
            (false, None),
            "{provider}"
        );
    }
    let no_usage = Answer::events([chunk(json!({"content": "ok"})), finish("stop")]);
    let (_server, mut chat) =
        serve_as(Api::OpenaiCompletions, [no_usage], named("openai", "gpt-5"));
    assert_eq!(chat.step().unwrap().cost_usd, None);
}

/// Nothing is sent: `connect` and `is_priced` use no network.
#[test]
fn default_models_and_listed_hosts_are_priced() {
    let is_priced = |id: &str, model: Option<&str>, base_url: &str| {
        let (model, base_url) = (model.map(Into::into), Some(base_url.into()));
        let settings =
            ProviderSettings { id: id.into(), model, base_url, ..ProviderSettings::default() };
        connect(&settings, &env(&[])).unwrap().is_priced()
    };
    for known in KNOWN_PROVIDERS.iter().filter(|known| known.default_model.is_some()) {
        assert!(is_priced(known.id, None, known.base_url), "{}", known.id);
    }
    assert!(is_priced("work", Some("gpt-5"), "https://api.openai.com/v1"));
    assert!(!is_priced("work", Some("gpt-5"), "https://models.example/v1"));
}
