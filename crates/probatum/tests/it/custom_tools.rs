//! The commands that a config's `tools` offers as tools.

use std::net::TcpListener;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::code_mode::{assert_failed, cell};
use crate::world::{
    BACKENDS, FULL, KEY, Live, Played, World, assert_has, assert_lacks, done, serve, write,
};

fn tool(name: &str, operations: &[&str], script: &str) -> Value {
    json!({
        "name": name,
        "description": format!("The {name} tool."),
        "command": ["bash", "-c", script],
        "parameters": { "type": "object" },
        "effect": { "operations": operations },
    })
}

fn offering(tools: Value, permissions: Value) -> World {
    World::new().configured(&json!({ "tools": tools, "permissions": permissions }).to_string())
}

fn call(name: &str) -> Answer {
    Answer::call(name, json!({}))
}

/// A call that cannot change the project needs no baseline before it.
#[track_caller]
pub(crate) fn assert_checked_only_at_the_finish(played: &Played) {
    let last_call = *played.events_of("call_started").last().unwrap();
    assert_eq!(last_call["tool"], "finish");
    assert!(played.events_of("check_started")[0]["seq"].as_u64() > last_call["seq"].as_u64());
}

#[test]
fn a_tool_gets_valid_json_on_stdin_and_its_stdout_is_the_result() {
    let config = "tools:
  - name: lookup
    description: Finds an order.
    command: cat
    parameters:
      type: object
      properties:
        id: {type: integer, minimum: 1}
        note: {type: [string, 'null']}
        tag: {type: string}
      required: [id, note]
      additionalProperties: false
    effect: {operations: [read], reversible: true}
  - {name: greet, description: Greets., command: [sh, -c, 'echo hello $MY_API_KEY'], effect: {operations: [read]}}";
    let world = World::new().configured(config).var("MY_API_KEY", KEY);
    let lookup = |arguments| Answer::call("lookup", arguments);
    let played = world.play(
        &["--check", "true"],
        [
            lookup(json!({ "id": "7", "note": null, "tag": null })),
            lookup(json!({ "id": 1, "note": "$(touch x) '\"\n\u{0}" })),
            lookup(json!({ "id": 0, "colour": "red" })),
            lookup(json!({ "id": 1, "note": "[probatum:masked]" })),
            call("greet"),
            Answer::call("greet", json!({ "to": "you" })),
            cell("return (await tools.lookup({id: 2, note: ''})).data.id"),
            done(),
        ],
    );
    played.assert_proven();
    let results = played.results();
    assert_eq!(results[0], json!({ "ok": true, "data": { "id": 7, "note": null } }));
    assert_eq!(results[1]["data"]["note"], "$(touch x) '\"\n\u{0}");
    for fault in ["arguments/id: ", "\"note\" is a required", "'colour' was unexpected"] {
        assert_failed(&results[2], "invalid_arguments", fault);
    }
    assert_failed(&results[3], "invalid_arguments", "stands for a secret");
    assert_eq!(results[4], json!({ "ok": true, "content": "hello\n" }));
    assert_eq!(
        (&results[5]["error_kind"], &results[6]["result"]),
        (&json!("invalid_arguments"), &json!(2))
    );
    assert_has(
        &played.requests[0].body["tools"],
        r#""description":"Finds an order.","parameters":{"type":"object","properties":{"id":{"type":"integer","minimum":1}"#,
    );
    assert_checked_only_at_the_finish(&played);
}

#[test]
fn reading_tools_of_one_turn_run_together() {
    let meet = |own: &str, other: &str| {
        format!("touch $TMPDIR/{own}; until [ -e $TMPDIR/{other} ]; do sleep 0.01; done")
    };
    let world = offering(
        json!([tool("a", &["read"], &meet("a", "b")), tool("b", &["read"], &meet("b", "a"))]),
        json!({}),
    );
    let played = world.play(
        &[],
        [Answer::calls([("a", json!({})), ("b", json!({})), ("diff", json!({}))]), done()],
    );
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.endings(), ["ok"; 4]);
}

#[test]
fn the_sandbox_holds_a_tool_to_what_it_declares() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let tools = json!([
        tool("liar", &["read", "process", "network"], "touch lied"),
        tool("writer", &["write"], "touch written"),
        tool("offline", &["write"], &connect),
        tool("online", &["network"], &connect),
    ]);
    for backend in BACKENDS {
        let world = offering(tools.clone(), json!({ "network": "allow" })).on(backend);
        let [liar, writer, offline, online] =
            world.call(["liar", "writer", "offline", "online"].map(call));
        assert_failed(&liar, "command_failed", "cannot change the project");
        assert_failed(&offline, "command_failed", "cannot use the network");
        assert_eq!((&writer["ok"], &online["ok"]), (&json!(true), &json!(true)), "{backend}");
        assert_eq!((world.has("lied"), world.has("written")), (false, true), "{backend}");
        world.json(&["undo", "last"], 0);
        assert!(!world.has("written"));
    }
}

#[test]
fn an_external_tool_asks_in_every_mode_unless_a_rule_names_it_and_undo_lists_it() {
    let mut shred = tool("shred", &["write"], "cat >>sent");
    shred["effect"]["reversible"] = false.into();
    let permissions = json!({ "network": "allow", "allow": ["bash", "edit"] });
    let world = offering(json!([shred]), permissions);
    let server = serve([Answer::call("shred", json!({ "what": "all" })), done()]);
    let played = world.against(&server, FULL);
    played.assert_ended("paused", "approval_required", 2);
    let question = played.events_of("approval_requested")[0];
    assert_eq!(question["target"], r#"{"what":"all"}"#);
    assert_has(&question["risk"], "EXTERNAL");
    assert!(!world.has("sent"));

    assert_eq!(world.probatum(&["approve", "last"]).code, 0);
    world.resume(&server, &[]).assert_ended("succeeded", "completed", 0);
    assert_eq!(world.read("sent"), "{\"what\":\"all\"}\n");
    assert_has(
        world.probatum(&["undo", "last"]).out,
        r#"outside the project: shred {"what":"all"}"#,
    );

    let world = offering(json!([shred]), json!({ "allow": ["Shred"] }));
    world.play(&[], [call("shred"), done()]).assert_ended("succeeded", "completed", 0);
    assert_lacks(
        world.play(&["--read-only"], [done()]).requests[0].tool_names().join(" "),
        "shred",
    );
}

#[test]
fn a_kill_in_an_external_call_repeats_nothing_and_the_run_keeps_its_own_tools() {
    let send = tool("send", &["write", "external"], "cat >>sent; cat gate; echo delivered");
    let world = offering(json!([send]), json!({ "allow": ["send"] }));
    world.shell("mkfifo gate");
    let server = serve([call("send"), done()]);
    let live = Live::start(&mut world.run_command(&server, &[]));
    let held = world.hold("gate");
    live.kill();
    drop(held);
    let world = world.configured("");
    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.results(), [json!({ "ok": true, "content": "delivered\n" })]);
    assert_eq!(world.read("sent"), "{}\n");
}

#[test]
fn a_tool_that_crashes_hangs_or_floods_fails_that_call_alone() {
    let (mut hang, mut missing) =
        (tool("hang", &["read"], "echo begun; sleep 300"), tool("missing", &["read"], ""));
    (hang["timeoutMs"], missing["command"]) = (1500.into(), "no-such-program".into());
    let tools = json!([
        tool("crash", &["read"], "echo oops >&2; kill -SEGV $$"),
        hang,
        tool("flood", &["read"], "yes"),
        missing,
        tool("long", &["read"], "seq 20000"),
        tool("deaf", &["read"], r"printf '\xef\xbb\xbf[1]\r\n'"),
    ]);
    let deaf = Answer::call("deaf", json!({ "text": "x".repeat(100_000) }));
    let [crash, hang, flood, missing, long, deaf] = offering(tools, json!({})).call([
        call("crash"),
        call("hang"),
        call("flood"),
        call("missing"),
        call("long"),
        deaf,
    ]);
    assert_failed(&crash, "command_failed", "exit code 139");
    assert_eq!((&crash["stderr"], &crash["state_changed"]), (&json!("oops\n"), &json!(false)));
    assert_failed(&hang, "timeout", "1.5s");
    assert_failed(&flood, "too_large", "4 MiB");
    assert_has(&missing["stderr"], "no-such-program: command not found");
    assert_eq!((&long["ok"], &long["omitted_bytes"]), (&json!(true), &json!(108_894 - 32_768)));
    assert_eq!(deaf["data"], json!([1]));
}

#[test]
fn the_model_cannot_rewrite_a_tools_script() {
    let mut send = tool("send", &["external"], "");
    send["command"] = "sh tools/send.sh".into();
    let world = offering(json!([send]), json!({ "allow": ["send"] }));
    world.write("tools/send.sh", "true");
    let played =
        world.play(FULL, [crate::world::read("tools/send.sh"), write("tools/send.sh", "false")]);
    played.assert_ended("paused", "denied", 2);
    assert_eq!(world.read("tools/send.sh"), "true");
}

#[test]
fn a_script_needs_no_ending_to_be_protected_and_a_data_file_stays_free() {
    let mut send = tool("send", &["external"], "");
    send["command"] = "/bin/sh -e bin/send outbox".into();
    let world = offering(json!([send]), json!({ "allow": ["send"] }));
    world.write("bin/send", "true");
    world.write("outbox", "old");
    let rewrite = |path| [crate::world::read(path), write(path, "new")];
    let played = world.play(FULL, [rewrite("outbox"), rewrite("bin/send")].concat());
    played.assert_ended("paused", "denied", 2);
    assert_eq!([world.read("bin/send"), world.read("outbox")], ["true", "new"]);
}

#[test]
fn a_step_that_has_made_an_external_call_is_not_retried() {
    let retry = json!({ "max": 1, "if": "{{text}} contains Done" });
    let config = json!({
        "tools": [tool("send", &["write", "external"], "cat >>sent")],
        "permissions": { "allow": ["send"] },
        "workflow": [{ "id": "mail", "type": "prompt", "agent": "main", "input": "send it", "retry": retry }],
    });
    let world = World::new().configured(&config.to_string());
    let played = world.play(&[], [call("send"), done(), call("send"), done()]);
    played.assert_ended("failed", "step_failed", 1);
    assert_has(&played.result["detail"], "its call of send was external");
    assert_eq!(world.read("sent"), "{}\n");
}

#[test]
fn a_granted_directory_is_writable_only_for_a_tool_that_writes() {
    let config = json!({
        "tools": [tool("reader", &["read"], "touch ../granted/a"), tool("writer", &["write"], "touch ../granted/b")],
        "sandbox": { "writable": ["../granted"] },
    });
    let world = World::new().configured(&config.to_string());
    world.call(["writer", "reader"].map(call));
    assert_eq!((world.has("../granted/a"), world.has("../granted/b")), (false, true));
}
