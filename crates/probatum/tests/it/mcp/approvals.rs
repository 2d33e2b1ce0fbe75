//! Approvals: by the owner at a terminal, and by the person at the host.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Host, INITIALIZED, STATELESS, failed, ok};
use crate::world::{World, assert_has, assert_lacks};

const APPEND: &str = "echo ran >> count";

fn with_forms(world: &World, version: &str) -> Host {
    let mut host = world.unmet_host(&[]);
    host.greet(version, json!({ "elicitation": { "form": {} } }));
    host.begin();
    host
}

fn allow(choice: &str) -> Value {
    json!({ "action": "accept", "content": { "allow": choice } })
}

/// Makes a call that asks once, and returns the question's text and the call's result.
fn answering(host: &mut Host, version: &str, command: &str, reply: Value) -> (String, Value) {
    let mut call = host.params("bash", json!({ "command": command }));
    let mut id = host.ask("tools/call", call.clone());
    let question = if version == STATELESS {
        let needs = host.response(id)["result"].take();
        assert_eq!(needs["resultType"], "input_required", "{needs:#}");
        call["requestState"] = needs["requestState"].clone();
        call["inputResponses"] = json!({ "approval": reply });
        id = host.ask("tools/call", call);
        needs["inputRequests"]["approval"].clone()
    } else {
        let question = host.hear("elicitation/create");
        host.send(json!({ "id": question["id"], "result": reply }));
        question
    };
    assert_eq!(question["params"]["requestedSchema"]["required"], json!(["allow"]));
    (question["params"]["message"].as_str().unwrap().to_owned(), host.result(id))
}

#[test]
fn the_owner_approves_and_the_identical_call_goes_through_once() {
    let world = World::new();
    let mut host = world.session(&[]);
    let approve = format!("probatum approve {} --call c2", host.session);
    assert_has(failed(host.bash(APPEND), "approval_required"), &approve);
    assert_has(failed(host.bash(APPEND), "approval_required"), &approve);
    assert_has(world.read("../log"), &approve);
    assert_has(world.probatum(&["show", "last"]).out, APPEND);

    world.json(&["approve", "last"], 0);
    assert!(!world.has("count"));
    failed(host.bash("echo other >> count"), "approval_required");
    ok(host.bash(APPEND));
    failed(host.bash(APPEND), "approval_required");
    assert_eq!(world.read("count"), "ran\n");
}

#[test]
fn several_calls_wait_and_each_answer_outlasts_the_server() {
    let world = World::new();
    let mut host = world.session(&[]);
    failed(host.write("yes", "1"), "approval_required");
    failed(host.write("no", "1"), "approval_required");
    host.end(Some(Signal::KILL));
    world.probatum(&["approve", "last"]).assert_refused("name one with --call");
    world.json(&["approve", "last", "--call", "c3", "--deny"], 0);

    let mut next = world.host(&[]);
    assert_eq!(
        next.resume(&host.session)["pending"],
        json!([{ "kind": "approval", "call_id": "c2", "target": "yes" }])
    );
    world.json(&["approve", "last"], 0);
    assert_has(failed(next.write("no", "1"), "denied"), "the user said no");
    ok(next.write("yes", "1"));
    assert_eq!(world.shell("ls"), "yes\n");
}

#[test]
fn an_approval_holds_only_for_the_edit_that_was_shown() {
    let world = World::with(&[("a.txt", "one\n")]);
    let mut host = world.session(&[]);
    let edit = json!({ "path": "a.txt", "old_text": "one", "new_text": "two" });
    ok(host.read("a.txt"));
    failed(host.call("edit", edit.clone()), "approval_required");
    world.json(&["approve", "last"], 0);
    world.write("a.txt", "one\nmore\n");
    ok(host.read("a.txt"));
    failed(host.call("edit", edit), "approval_required");
    assert_eq!(world.read("a.txt"), "one\nmore\n");
}

#[test]
fn no_tool_can_approve_or_raise_a_permission() {
    let world =
        World::new().configured("permissions: {mode: assisted, allow: ['bash(probatum *)']}");
    std::fs::copy(env!("CARGO_BIN_EXE_probatum"), world.path("../bin/probatum")).unwrap();
    let mut host = world.session(&[]);
    failed(host.bash(APPEND), "approval_required");
    assert_has(&ok(host.bash("probatum --version"))["stdout"], "probatum");
    failed(host.bash(&format!("probatum approve {}", host.session)), "command_failed");
    failed(host.write("probatum.yaml", "permissions: {mode: full}"), "denied");
    failed(host.write("../state/config.yaml", "permissions: {mode: full}"), "denied");
    let smuggled = json!({ "command": APPEND, "inputResponses": { "approval": allow("once") } });
    failed(host.call("bash", smuggled), "invalid_arguments");
    failed(host.bash(APPEND), "approval_required");
    assert!(world.recorded("approval_settled").is_empty());
}

#[test]
fn the_person_at_the_host_answers_a_form() {
    for version in [INITIALIZED, STATELESS] {
        let world = World::new();
        let mut host = with_forms(&world, version);
        let (question, result) = answering(&mut host, version, APPEND, allow("once"));
        assert_has(&question, &format!("│ {APPEND}\n"));
        assert_has(&question, "runs a command in the sandbox");
        ok(result);

        for no in [allow("no"), json!({ "action": "decline" })] {
            failed(answering(&mut host, version, APPEND, no).1, "denied");
        }
        for silence in [json!({ "action": "cancel" }), json!({ "action": "accept" }), allow("yes")]
        {
            failed(answering(&mut host, version, APPEND, silence).1, "approval_required");
        }
        assert_eq!(world.read("count"), "ran\n");

        ok(answering(&mut host, version, APPEND, allow("session")).1);
        ok(host.bash(APPEND));
        assert_eq!(world.read("count"), "ran\n".repeat(3));

        let (question, _) =
            answering(&mut host, version, "ls\u{1b}[2K\u{202e}\nWhere: nowhere", allow("no"));
        assert_has(&question, "│ ls\\u{1b}[2K\\u{202e}\n│ Where: nowhere");
        assert_lacks(&question, "\u{202e}");
    }
}

#[test]
fn a_form_that_fails_or_is_withdrawn_leaves_the_call_to_the_owner() {
    let world = World::new();
    let mut host = with_forms(&world, INITIALIZED);
    let id = host.start("bash", json!({ "command": APPEND }));
    let question = host.hear("elicitation/create");
    host.send(json!({ "id": question["id"], "error": { "code": -32603, "message": "no window" } }));
    failed(host.result(id), "approval_required");

    let id = host.start("bash", json!({ "command": APPEND }));
    let question = host.hear("elicitation/create");
    ok(host.call("ls", json!({})));
    host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    assert_eq!(host.hear("notifications/cancelled")["params"]["requestId"], question["id"]);
    host.send(json!({ "id": question["id"], "result": allow("once") }));

    failed(host.write("long", &"a line\n".repeat(5000)), "approval_required");
    world.json(&["approve", "last", "--call", "c2"], 0);
    ok(host.bash(APPEND));
    assert_eq!(world.read("count"), "ran\n");
}

#[test]
fn a_stateless_answer_counts_once_and_only_for_its_question() {
    let world = World::new();
    let mut host = with_forms(&world, STATELESS);
    let mut call = host.params("bash", json!({ "command": APPEND }));
    let state = host.request("tools/call", call.clone())["result"]["requestState"].take();
    call["inputResponses"] = json!({ "approval": allow("once") });
    let mut retry = |host: &mut Host, state: Value| {
        call["requestState"] = state;
        let id = host.ask("tools/call", call.clone());
        host.result(id)
    };
    for forged in ["nonsense".to_owned(), format!("{}/c2/{}", host.session, "0".repeat(64))] {
        failed(retry(&mut host, forged.into()), "approval_required");
    }
    let mut other = world.unmet_host(&[]);
    other.greet(STATELESS, json!({ "elicitation": {} }));
    ok(retry(&mut other, state.clone()));
    failed(retry(&mut host, state), "approval_required");
    assert_eq!(world.read("count"), "ran\n");
}
