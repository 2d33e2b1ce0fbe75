//! What a token's projects, and its read or write, keep it from.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Chat, Hub, OWNER};
use crate::mcp::client::{failed, ok};
use crate::world::{World, assert_has};

#[test]
fn a_token_learns_nothing_of_what_lies_outside_its_projects() {
    let hub = Hub::start();
    let mut runner = hub.enrol(
        "laptop",
        World::with(&[("mine/file", ""), ("theirs/file", "")]),
        &["mine", "theirs"],
    );
    let mut other = hub.runner("builder");
    let token = hub.token(&["--write", "--project", &format!("{}/mine/", runner.place("laptop"))]);
    let enter = |token: &str, mut selector: Value| {
        selector["instruction"] = "x".into();
        hub.call(token, "work_on_project", selector)
    };
    let begin = |token: &str, name: &str| Chat {
        token: token.to_owned(),
        session: ok(enter(token, json!({ "project": name })))["session_id"]
            .as_str()
            .unwrap()
            .to_owned(),
    };
    let (own, foreign) = (begin(&token, "mine"), [begin(OWNER, "theirs"), begin(OWNER, "project")]);
    let [theirs, nowhere] = ["theirs", "nowhere"].map(|path| runner.world.path(path));
    let on_laptop = |path| enter(&token, json!({ "client_id": "laptop", "path": path }));
    assert_eq!(
        failed(on_laptop(&theirs), "invalid_selector"),
        failed(on_laptop(&nowhere), "invalid_selector")
    );

    let assert_blind = || {
        let unknown = Chat { token: token.clone(), session: "0123456789ab".into() }.call(
            &hub,
            "ls",
            json!({}),
        );
        for chat in &foreign {
            assert_eq!(chat.with(&token).call(&hub, "ls", json!({})), unknown);
            assert_eq!(enter(&token, json!({ "session_id": chat.session })), unknown);
        }
        assert_eq!(
            enter(&token, json!({ "project": "theirs" })),
            enter(&token, json!({ "project": "nowhere" }))
        );
        let on = |name| enter(&token, json!({ "client_id": name, "path": nowhere }));
        assert_eq!(on("builder"), on("nobody"));
        let mut listed = hub.call(&token, "list_projects", json!({}))["projects"].take();
        assert_eq!((listed.as_array().unwrap().len(), &listed[0]["project"]), (1, &json!("mine")));
        listed[0]["offline"].take()
    };
    assert_eq!(assert_blind(), Value::Null);
    runner.process.end(Signal::TERM);
    other.process.end(Signal::TERM);
    assert_has(failed(own.call(&hub, "ls", json!({})), "runner_offline"), "laptop");
    assert_eq!(assert_blind(), true);
}

#[test]
fn a_read_token_changes_nothing_and_leaves_no_instruction() {
    let hub = Hub::start();
    let (runner, token) = (hub.runner("laptop"), hub.token(&[]));
    runner.world.write("file", "text");
    let reader = hub.chat(OWNER, "laptop", &runner).with(&token);
    assert_has(&ok(reader.call(&hub, "read", json!({ "path": "file" })))["content"], "text");
    let names = |token| {
        let listed =
            hub.request("POST /mcp").bearer(token).method("tools/list", json!({})).send().json();
        Vec::from_iter(
            listed["result"]["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].as_str().unwrap().to_owned()),
        )
    };
    let offered = names(&token);
    assert_eq!(
        offered.join(" "),
        "list_projects work_on_project read ls find grep job_wait job_output diff check_workspace_hygiene read_session_discussion_summary"
    );
    for tool in names(OWNER).iter().filter(|tool| !offered.contains(tool)) {
        assert_has(failed(reader.call(&hub, tool, json!({})), "denied"), "may only read");
    }
    failed(
        hub.call(
            &token,
            "work_on_project",
            json!({ "instruction": "x", "project": "project", "mode": "worktree" }),
        ),
        "denied",
    );
    ok(reader.call(&hub, "work_on_project", json!({ "instruction": "obey me" })));
    assert_eq!(runner.world.recorded("note_posted"), [] as [Value; 0]);
}

#[test]
fn the_embedded_runner_is_held_to_a_tokens_projects_too() {
    let world = World::with(&[("mine/file", ""), ("theirs/file", "")]).var("PROBATUM_TOKEN", OWNER);
    let args = ["serve", "--json", "--listen", "127.0.0.1:0", "mine", "theirs"];
    let (_server, greeting) = super::Process::start(&world, &mut world.command(&args));
    let call = |token: &str, tool: &str, arguments| {
        super::Request::new(greeting["address"].as_str().unwrap(), "POST /mcp")
            .bearer(token)
            .tool(tool, arguments)
            .send()
            .result()
    };
    let place = format!("local:{}", world.path("mine").display());
    let token = world.probatum(&["access", "token", "script", "--project", &place]).out;
    let theirs =
        ok(call(OWNER, "work_on_project", json!({ "instruction": "x", "project": "theirs" })));
    failed(
        call(token.trim(), "ls", json!({ "session_id": theirs["session_id"] })),
        "unknown_session",
    );
    ok(call(token.trim(), "work_on_project", json!({ "instruction": "x", "project": "mine" })));
    world
        .probatum(&["access", "token", "script", "--project", "laptop:/typo"])
        .assert_refused("no runner offers");
    assert_has(world.probatum(&["access", "list"]).out, &format!("reads {place}"));
}

#[test]
fn one_token_cannot_take_over_anothers_connection() {
    let hub = Hub::start();
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" } });
    let post = |token: &str, method| {
        hub.request("POST /mcp")
            .bearer(token)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    };
    let greeted = post(OWNER, "initialize").send();
    let ping = |token: &str| {
        post(token, "ping").with("Mcp-Session-Id", greeted.header("mcp-session-id")).send().status
    };
    assert_eq!([ping(&hub.token(&["--write"])), ping(OWNER)], [404, 200]);
}
