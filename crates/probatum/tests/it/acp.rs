//! `probatum acp`, driven by the official SDK, by a real client and by hand. The model is simulated.

mod editor;

use base64::Engine;
use editor::Editor;
use probatum_testkit::Answer;
use serde_json::json;

use crate::mcp::peers::{NODE, installed, script};
use crate::samples::{self, UNITTEST};
use crate::world::*;

fn fix() -> Answer {
    edit("calc.py", "a - b", "a + b")
}

#[test]
fn the_official_sdk_drives_a_repair_through_a_denial_a_cancellation_and_a_reload() {
    let world = UNITTEST.world();
    let server = serve([
        read("calc.py").with_text("I will look.").with_reasoning("It subtracts.", "S"),
        bash("rm test_calc.py"),
        bash("touch cancelled"),
        Answer::call("plan", json!({ "steps": ["mend it", "check it"] })),
        fix(),
        Answer::call("plan", json!({ "done": 1 })),
        done(),
    ]);
    let mut node = world.program(installed(NODE));
    node.arg(script(&world, "editor.mjs")).arg(world.binary());
    node.args([
        "acp",
        "--model",
        "mock/model",
        "--base-url",
        &server.base_url(),
        "--check",
        UNITTEST.check,
    ]);
    let said = Said::from(node.output().unwrap());
    assert_eq!(said.code, 0, "{}", said.err);
    assert!(!world.has("cancelled"));
    world.json(&["verify", said.out.trim(), "--tree", "."], 0);
}

#[test]
fn acpx_makes_a_repair() {
    let world = UNITTEST.world();
    let script = json!({ "turns": [
        { "calls": [{ "tool": "edit", "arguments": { "path": "calc.py", "old_text": "a - b", "new_text": "a + b" } }] },
        { "text": "Done." },
    ] });
    world.write("../script.json", script.to_string());
    let agent = format!(
        "{} acp --model scripted/../script.json --check '{}'",
        world.binary().display(),
        UNITTEST.check
    );
    let mut acpx = world.program("unshare");
    acpx.arg("-Unc").arg(installed(NODE)).arg(installed("node_modules/acpx/dist/cli.js"));
    let said = Said::from(
        acpx.args(["--approve-all", "--agent", &agent, "exec", "mend add"]).output().unwrap(),
    );
    assert_eq!(said.code, 0, "{said:?}");
    ["edit calc.py", "(simulated)", "Succeeded, proven"]
        .iter()
        .for_each(|part| assert_has(&said.out, part));
}

#[test]
fn a_bad_message_gets_a_protocol_error_and_the_session_goes_on() {
    let (world, server) = (World::new(), serve([done()]));
    let mut editor = Editor::start(&world, &server, &[]);
    let huge = json!({ "jsonrpc": "2.0", "id": 7, "method": "session/prompt", "params": "x".repeat(65 << 20) });
    for (line, id, code) in [
        ("{".to_owned(), json!(null), -32700),
        ("[]".into(), json!(null), -32600),
        (huge.to_string(), json!(7), -32600),
    ] {
        editor.write(&line);
        let answer = editor.next(|it| it["error"].is_object());
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)));
    }
    let (id, cwd) = (editor.session.clone(), &world.project);
    let picture = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA" });
    for (method, params, code) in [
        ("session/fly", json!({}), -32601),
        ("session/prompt", json!({ "sessionId": id }), -32602),
        ("session/prompt", json!({ "sessionId": id, "prompt": [] }), -32602),
        ("session/prompt", json!({ "sessionId": id, "prompt": [picture] }), -32602),
        ("session/prompt", json!({ "sessionId": "0123456789ab", "prompt": [] }), -32002),
        ("session/load", json!({ "sessionId": "../x", "cwd": cwd, "mcpServers": [] }), -32002),
        ("session/new", json!({ "cwd": "relative", "mcpServers": [] }), -32602),
        ("session/set_mode", json!({ "sessionId": id, "modeId": "yolo" }), -32602),
    ] {
        assert_eq!(editor.request(method, params)["error"]["code"], code, "{method}");
    }
    assert_eq!(editor.say("hello")["result"]["stopReason"], "end_turn");
    editor.leave();
}

#[test]
fn an_editor_that_goes_in_mid_call_leaves_a_run_that_can_be_resumed() {
    let (world, server) = (World::new(), serve([bash("cat gate; touch after"), done()]));
    world.shell("mkfifo gate");
    let mut editor = Editor::start(&world, &server, FULL);
    editor.begin("go");
    let _gate = world.hold("gate");
    assert_eq!(editor.say("and more")["error"]["code"], -32600);
    editor.leave();
    assert_eq!(world.json(&["runs"], 0)[0]["outcome"], "aborted");
    assert_eq!((world.resume(&server, &[]).code, world.has("after")), (0, false));
}

#[test]
fn a_review_and_the_models_question_are_questions_in_the_editor() {
    let world = UNITTEST.green().world();
    let ask = Answer::call("ask", json!({ "question": "Which?", "options": ["red", "green"] }));
    let server =
        serve([ask, bash(&samples::script("spoil; sed -i 's/, -1)/, 1)/' test_calc.py")), done()]);
    let mut editor = Editor::start(&world, &server, &UNITTEST.flags(&[]));
    let turn = editor.begin("go");
    editor.pick("green");
    assert_has(editor.pick("Accept"), "+        self.assertEqual(neg(1), 1)");
    editor.answer_to(turn);
    assert_has(editor.prose(), "Succeeded, proven");
    assert_eq!(server.requests()[1].user_texts(), ["go", "green"]);
    editor.leave();
}

#[test]
fn the_plan_mode_ends_with_an_accepted_plan_and_commands_work() {
    let plan = Answer::call("plan", json!({ "steps": ["make ``` a"] }));
    let (world, server) =
        (World::new(), serve([write("early", ""), plan, write("a", "new\n"), done()]));
    let mut editor = Editor::start(&world, &server, &[]);
    for mode in ["assisted", "plan"] {
        editor.request("session/set_mode", json!({ "sessionId": editor.session, "modeId": mode }));
    }
    let turn = editor.begin("go");
    assert_has(editor.pick("Allow once"), "````text");
    editor.answer_to(turn);
    assert_eq!(editor.updates("current_mode_update")[0]["currentModeId"], "assisted");
    let diff = json!({ "type": "diff", "path": world.path("a"), "newText": "new\n" });
    assert!(editor.updates("tool_call_update").iter().any(|it| it["content"][0] == diff));
    assert_eq!((world.has("early"), world.has("a")), (false, true));
    editor.say("/undo");
    assert!(!world.has("a"));
    editor.leave();
}

#[test]
fn a_change_of_line_ends_is_shown_and_a_session_stays_with_its_run() {
    let (world, server) = (World::new(), serve([write("a", "one\r\ntwo"), done()]));
    let mut editor = Editor::start(&world, &server, &[]);
    let turn = editor.begin("go");
    let asked = editor.pick("Allow once");
    assert_has(&asked, r#""newText":"one\r\ntwo""#);
    assert_has(&asked, "No newline at end of file");
    editor.answer_to(turn);
    editor.say("/resume last");
    editor.say("/help");
    ["a session stays with its run", "/undo"].iter().for_each(|it| assert_has(editor.prose(), it));
    editor.leave();
}

#[test]
fn files_and_images_go_along_under_the_runs_rules() {
    let world = World::with(&[("a b.txt", "on disk"), ("private", "")])
        .configured("permissions: {deny: ['read(private)']}");
    let server = serve([done()]);
    let mut editor = Editor::start(&world, &server, &[]);
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(4, 4).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let uri = |name: &str| format!("file://{}/{name}", world.project.display());
    let embedded =
        |name, text| json!({ "type": "resource", "resource": { "uri": uri(name), "text": text } });
    let mut prompt = |blocks| {
        editor.request("session/prompt", json!({ "sessionId": editor.session, "prompt": blocks }))
    };
    assert_has(&prompt(json!([embedded("private", "x")]))["error"], "do not let the model read");
    prompt(json!([
        { "type": "resource_link", "name": "a b.txt", "uri": uri("a%20b.txt") },
        embedded(".env", "API_TOKEN=Zq81LmNo55Pq77Rs"),
        { "type": "image", "mimeType": "image/png", "data": base64::engine::general_purpose::STANDARD.encode(png.get_ref()) },
    ]));
    let sent = server.requests()[0].body.to_string();
    ["on disk", "API_TOKEN=[probatum:masked]", "data:image/png"]
        .iter()
        .for_each(|part| assert_has(&sent, part));
    editor.leave();
}

#[test]
fn the_editors_mcp_server_is_used_and_its_secret_stays_out_of_the_record() {
    let world = World::with(&[("../server.py", include_str!("mcp_client/server.py"))]);
    let server = serve([Answer::call("My-Docs__env", json!({})), done()]);
    let mut editor = Editor::start(&world, &server, &[]);
    let env = [
        json!({ "name": "DOCS_TOKEN", "value": KEY }),
        json!({ "name": "DOCS_LOGIN", "value": KEY }),
    ];
    let docs = json!({ "name": "My Docs", "command": "python3", "args": ["../server.py", "handshake"], "env": env });
    let opened =
        editor.request("session/new", json!({ "cwd": world.project, "mcpServers": [docs] }));
    editor.session = opened["result"]["sessionId"].clone();
    let turn = editor.begin("go");
    editor.pick("Allow once");
    editor.answer_to(turn);
    editor.leave();
    let result = server.requests()[1].tool_results().concat();
    ["DOCS_LOGIN", "[probatum:masked]"].iter().for_each(|part| assert_has(&result, part));
    assert_lacks(world.probatum(&["show", "last", "--json"]).out, KEY);
}
