//! The real Codex CLI, driven by a simulated model.

use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::{Value, json};

use super::{NODE, TOKEN, installed};
use crate::samples::UNITTEST;
use crate::world::{KEY, Said, World, assert_has};

/// What Codex showed the model of each call, after its own preamble.
fn results(request: &ReceivedRequest) -> Vec<Value> {
    let parse = |text: &String| {
        serde_json::from_str(&text[text.find('{').unwrap_or(0)..]).unwrap_or(json!(text))
    };
    request.tool_results().iter().map(parse).collect()
}

/// Codex has each server's tools in a namespace.
fn turn(request: &ReceivedRequest, calls: &[(&str, Value)]) -> Answer {
    let so_far = results(request);
    let item = match calls.get(so_far.len()).cloned() {
        Some((tool, mut arguments)) => {
            if let Some(begun) = so_far.first() {
                arguments["session_id"] = begun["session_id"].clone();
            }
            let (id, arguments) = (format!("call_{}", so_far.len()), arguments.to_string());
            json!({ "type": "function_call", "call_id": id, "namespace": "mcp__probatum", "name": tool, "arguments": arguments })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] })
        }
    };
    Answer::events([
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "response" } }),
    ])
}

/// `connection` is the body of the server's table in Codex's config.
fn repair_through(world: &World, connection: &str) {
    let calls = [
        ("work_on_project", json!({ "project": "project", "instruction": "fix add" })),
        ("exec", json!({ "argv": ["python3", "-m", "unittest"] })),
        ("read", json!({ "path": "calc.py" })),
        ("edit", json!({ "path": "calc.py", "old_text": "a - b", "new_text": "a + b" })),
        ("finish", json!({ "summary": "Fixed." })),
    ];
    let model = ModelServer::with(Api::OpenaiResponses, move |request| turn(request, &calls));
    let config = format!(
        r#"model = "mock"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.mock = {{ name = "mock", base_url = "{}", env_key = "MOCK_KEY" }}
        [mcp_servers.probatum]
        required = true
        default_tools_approval_mode = "approve"
        {connection}"#,
        model.base_url()
    );
    world.write("../codex/config.toml", config);
    let mut codex = world.program(installed(NODE));
    codex.arg(installed("node_modules/.bin/codex")).args([
        "exec",
        "--skip-git-repo-check",
        "fix add",
    ]);
    codex.env("CODEX_HOME", world.path("../codex")).env("MOCK_KEY", KEY);
    // Whatever else it might fetch ends at the simulated model too.
    codex.env("ALL_PROXY", format!("http://{}", model.address())).env("NO_PROXY", "127.0.0.1");
    let said = Said::from(codex.output().unwrap());
    assert_eq!((said.code, said.out.as_str()), (0, "Done.\n"), "{}", said.err);

    let last =
        model.requests().into_iter().rfind(|request| request.path.ends_with("/responses")).unwrap();
    assert_has(&last.body["tools"], "Call work_on_project first");
    let results = results(&last);
    assert_eq!(results[1]["error_kind"], "command_failed", "{results:#?}");
    assert_eq!(results[4]["task_outcome"]["status"], "pass", "{results:#?}");
    assert_has(&world.recorded("run_started")[0]["model"], "codex");
    world.json(&["verify", "last", "--tree", "."], 0);
}

#[test]
fn codex_repairs_a_project_on_stdio() {
    let args = json!([vec!["mcp"], UNITTEST.flags(&[])].concat());
    let connection = format!(
        "command = {:?}\nargs = {args}\nenv_vars = ['PROBATUM_HOME']",
        env!("CARGO_BIN_EXE_probatum")
    );
    repair_through(&UNITTEST.world(), &connection);
}

#[test]
fn codex_repairs_a_project_over_http() {
    let world = UNITTEST.world().var("PROBATUM_TOKEN", TOKEN);
    let server = world.server(&UNITTEST.flags(&[]));
    repair_through(
        &world,
        &format!("url = '{}'\nbearer_token_env_var = 'PROBATUM_TOKEN'", server.url),
    );
}
