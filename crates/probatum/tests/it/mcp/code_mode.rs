//! `run_code` for a host.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Host, INITIALIZED, failed, ok};
use crate::world::{FULL, World, assert_has};

fn cell(host: &mut Host, source: &str) -> Value {
    host.call("run_code", json!({ "source": source }))
}

#[test]
fn a_cell_reads_to_the_end_edits_and_finishes() {
    let world = World::with(&[("long.txt", &"line\n".repeat(5000))]);
    let mut host = world.session(&[FULL, &["--check", "grep -q 5000 count"]].concat());
    let source = format!(
        "let lines = 0;
        for (let next = {{path: 'long.txt', session_id: '{}'}}; next; ) {{
            const page = await tools.read(next);
            lines += page.content.split('\\n').length - 1;
            next = page.next;
        }}
        await tools.write({{path: 'count', content: String(lines)}});
        await tools.post_session_message({{kind: 'note', text: 'counted'}});
        return (await tools.finish({{summary: 'Counted.'}})).task_outcome.status",
        host.session
    );
    assert_eq!(ok(cell(&mut host, &source))["result"], "pass");
    assert_eq!(world.probatum(&["verify", "last"]).code, 0);
    assert_has(failed(cell(&mut host, "tools.work_on_project"), "script_failed"), "no tool");
}

#[test]
fn an_approval_repeats_none_of_the_cell() {
    let world = World::new().configured("permissions: {allow: ['bash(mktemp *)']}");
    let mut host = world.unmet_host(&[]);
    host.greet(INITIALIZED, json!({ "elicitation": { "form": {} } }));
    host.begin();
    let source = "await tools.bash({command: 'mktemp first.XXX'});
        await tools.bash({command: 'echo ran >>count'})";
    let result = cell(&mut host, source);
    assert_eq!((result.get("call_id"), result.get("session_id")), (None, None));
    assert_has(failed(result.clone(), "approval_required"), "probatum approve");

    world.json(&["approve", "last"], 0);
    ok(host.call("bash", result["stopped_at"]["arguments"].clone()));
    assert_eq!(world.read("count"), "ran\n");
    assert_eq!(world.shell("ls first.* | wc -l").trim(), "1");
}

const HELD: &str = "await tools.bash({command: 'echo once >>count; cat gate'});
    await tools.write({path: 'never', content: ''})";

#[test]
fn a_cancelled_cell_makes_no_more_calls() {
    let world = World::new();
    world.shell("mkfifo gate");
    let mut host = world.session(FULL);
    let id = host.start("run_code", json!({ "source": HELD }));
    let _held = world.hold("gate");
    host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    assert_eq!(ok(cell(&mut host, "return 1"))["result"], 1);
    let endings =
        world.recorded("call_finished").into_iter().map(|call| call["error_kind"].clone());
    assert_eq!(Value::from_iter(endings), json!([null, "interrupted", "interrupted", null]));
    assert!(!world.has("never"));
}

#[test]
fn after_a_kill_the_identical_cell_is_told_how_far_it_got() {
    let world = World::new();
    world.shell("mkfifo gate");
    let mut host = world.session(FULL);
    host.start("run_code", json!({ "source": HELD }));
    let held = world.hold("gate");
    host.end(Some(Signal::KILL));
    drop(held);

    let mut next = world.host(FULL);
    next.resume(&host.session);
    let result = cell(&mut next, HELD);
    assert_eq!(
        (&result["calls"][0]["tool"], &result["calls"][0]["job_id"]),
        (&json!("bash"), &json!("j1"))
    );
    assert_has(failed(result, "interrupted"), "repeat none of them");
    assert_eq!((world.read("count").as_str(), world.has("never")), ("once\n", false));
}

#[test]
fn a_host_is_told_that_a_fetch_reaches_the_open_world() {
    let listed = World::new().host(&[]).request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let hints = &tools.iter().find(|tool| tool["name"] == "web_fetch").unwrap()["annotations"];
    assert_eq!([&hints["openWorldHint"], &hints["readOnlyHint"]], [true, true]);
}
