use probatum_testkit::{Answer, ModelServer};
use serde_json::json;

use super::says;
use crate::world::*;

#[test]
fn an_agent_is_offered_and_can_call_only_its_own_tools() {
    let world = World::with(&[("a", "text")])
        .configured("agents: {main: {tools: [{id: read}, {id: run_code}]}}");
    let script = Answer::call(
        "run_code",
        json!({ "source": "return await tools.write({path: 'c', content: ''})" }),
    );
    let played = world.play(
        &["--permission", "full", "--check", "true"],
        [read("a"), write("b", ""), script, done()],
    );
    played.assert_proven();
    assert_eq!(played.requests[0].tool_names(), ["read", "run_code"]);
    let results = played.results();
    assert_eq!([&results[0]["content"], &results[1]["error_kind"]], ["text", "unknown_tool"]);
    assert!(results[2]["ok"] == false && !world.has("b") && !world.has("c"));
}

#[test]
fn an_agent_without_tools_gets_its_own_prompt_alone_in_every_format() {
    for (api, format) in FORMATS {
        for (agent, system) in
            [("{tools: [], systemPrompt: Be brief.}", "Be brief."), ("{tools: []}", "")]
        {
            let world = speaking(format);
            world.write(
                "../state/config.yaml",
                world.read("../state/config.yaml") + &format!("\nagents: {{main: {agent}}}"),
            );
            let played = world.against(&ModelServer::start(api, [done()]), &[]);
            played.assert_ended("succeeded", "completed", 0);
            let request = &played.requests[0];
            assert_eq!(
                (request.system().as_str(), request.body.get("tools")),
                (system, None),
                "{format}"
            );
            // Some services refuse a system prompt that is empty.
            assert_lacks(&request.body, "\"\"");
        }
    }
}

#[test]
fn each_agent_has_its_own_prompt_model_and_options() {
    let world = World::new().configured(
        "provider: {id: mock, model: large}
options: {temperature: 1}
agents:
  critic: {model: small, systemPrompt: Find faults., options: {temperature: 0}, tools: []}
  coder: {systemPrompt: Use tabs.}
defaultAgent: coder
workflow: [{id: a, type: prompt, input: one}, {id: b, type: call, agent: critic, input: two}]",
    );
    let models = |flags: &[&str]| {
        let server = serve(says(["1", "2"]));
        assert_eq!(
            world
                .probatum(&[&["run", "go", "--base-url", &server.base_url()], flags].concat())
                .code,
            0
        );
        let [coder, critic] = <[_; 2]>::try_from(server.requests()).unwrap();
        assert!(
            coder.system().starts_with("You are a coding agent")
                && coder.system().ends_with("Use tabs.")
        );
        assert_eq!(critic.system(), "Find faults.");
        assert_eq!([&coder.body["temperature"], &critic.body["temperature"]], [1.0, 0.0]);
        [coder.body["model"].clone(), critic.body["model"].clone()]
    };
    assert_eq!(models(&[]), ["large", "small"]);
    assert_eq!(models(&["--model", "mock/chosen"]), ["chosen", "chosen"]);
}

#[test]
fn a_skill_is_described_at_first_and_loaded_on_demand() {
    let skill = "\u{feff}---\r\nname: notes\r\ndescription: >\r\n  Writes release\r\n  notes\r\nlicense: MIT\r\n---\r\nUse the past tense.\r\n";
    let world = World::with(&[
        ("../state/skills/notes/SKILL.md", skill),
        ("../state/skills/notes/more.md", "More."),
    ])
    .configured("agents: {main: {skills: [notes], tools: []}}");
    world.shell("ln -s ../../config.yaml ../state/skills/notes/link");
    let load = |name: &str, file: Option<&str>| {
        Answer::call("skill", json!({ "name": name, "file": file }))
    };
    let calls = [
        load("notes", None),
        load("notes", Some("more.md")),
        load("notes", Some("../../config.yaml")),
        load("notes", Some("link")),
        load("other", None),
    ];
    let played = world.play(&[], calls.into_iter().chain([done()]));
    assert_has(played.requests[0].system(), "- notes: Writes release notes");
    assert_lacks(played.requests[0].system(), "past tense");
    assert_eq!(
        played.endings()[..5],
        ["ok", "ok", "invalid_arguments", "invalid_arguments", "not_found"]
    );
    assert_has(&played.results()[0]["content"], "Use the past tense.");
    assert_eq!(played.results()[1]["content"], "More.");
}
