//! A session outlives its connection and its server, and is a run like any other to its owner.

use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{failed, ok};
use crate::world::{FULL, World, assert_has, assert_lacks};

#[test]
fn resuming_returns_the_record_and_marks_what_no_longer_holds() {
    let world = World::with(&[("kept", "0")]);
    let mut first = world.session(&["--permission", "full", "--check", "true"]);
    let plan = json!({ "steps": ["write both"], "done_when": ["both exist"], "done": 0 });
    ok(first.call("plan", plan.clone()));
    ok(first.call("post_session_message", json!({ "kind": "Decision", "text": "keep it small" })));
    ok(first.write("mine", "1"));
    ok(first.bash("echo 1 > shared"));
    ok(first.call("run_checks", json!({})));
    first.end(Some(Signal::KILL));

    let mut next = world.host(FULL);
    let state = next.resume(&first.session);
    assert_eq!(
        [&state["instruction"], &state["plan"], &state["goal"]],
        [&json!("do the task"), &plan, &Value::Null]
    );
    assert_eq!(
        state["notes"],
        json!([{ "number": 1, "kind": "decision", "text": "keep it small" }])
    );
    assert_eq!(
        [&state["jobs"][0]["command"], &state["jobs"][0]["state"]],
        ["echo 1 > shared", "exited"]
    );
    assert_eq!(
        [&state["checks"][0]["status"], &state["checks"][0]["stale"]],
        [&json!("passed"), &json!(false)]
    );

    world.write("shared", "a person's");
    world.write("kept", "a person's");
    let state = next.resume(&first.session);
    let changed = |path, stale| json!({ "path": path, "status": "added", "stale": stale });
    assert_eq!(state["changed"], json!([changed("mine", false), changed("shared", true)]));
    assert_eq!(state["checks"][0]["stale"], true);

    ok(next.call(
        "plan",
        json!({ "steps": ["write both"], "done_when": ["both exist"], "durable": true }),
    ));
    ok(next.call("plan", json!({ "steps": ["look"], "done_when": [] })));
    assert_eq!(next.resume(&first.session)["goal"], plan);
    failed(
        next.enter(json!({ "session_id": first.session, "mode": "worktree" })),
        "invalid_selector",
    );
}

#[test]
fn notes_are_bounded_and_all_can_be_read_back() {
    let world = World::new();
    let mut host = world.session(&[]);
    let mut post = |kind: &str, text: &str| {
        host.call("post_session_message", json!({ "kind": kind, "text": text }))
    };
    for (kind, text) in [("", "a"), ("todo", " "), ("todo", &"x".repeat(9000))] {
        failed(post(kind, text), "invalid_arguments");
    }
    (1..=7).for_each(|number| assert_eq!(post("todo", &"x".repeat(7000))["number"], number));

    let (mut numbers, mut next) = (Vec::new(), json!({ "session_id": host.session }));
    while !next.is_null() {
        let mut page = ok(host.call_bare("read_session_discussion_summary", next));
        assert_eq!(page["counts"], json!({ "todo": 7 }));
        numbers.push(Vec::from_iter(
            page["notes"].as_array().unwrap().iter().map(|note| note["number"].clone()),
        ));
        next = page["next"].take();
    }
    assert_eq!(json!(numbers), json!([[5, 6, 7], [2, 3, 4], [1]]));
}

#[test]
fn a_cut_read_continues_with_its_own_arguments_on_the_same_revision() {
    let text: String = (0..9000).map(|number| format!("line {number}\n")).collect();
    let world = World::with(&[("long", &text)]);
    let mut host = world.session(&[]);
    let first = host.read("long");
    let (mut page, mut whole) = (first.clone(), String::new());
    loop {
        whole += page["content"].as_str().unwrap();
        let Some(next) = page.get("next") else { break };
        page = ok(host.call_bare("read", next.clone()));
    }
    assert_eq!(whole, text);
    world.write("long", text + "more");
    failed(host.call_bare("read", first["next"].clone()), "stale_file_revision");
}

#[test]
fn two_servers_take_turns_in_one_session() {
    let world = World::new();
    let (mut one, mut other) = (world.session(FULL), world.host(FULL));
    other.resume(&one.session);
    thread::scope(|scope| {
        for (name, host) in [("one", &mut one), ("other", &mut other)] {
            scope.spawn(move || {
                let write = |number| json!({ "path": format!("{name}/{number}"), "content": "" });
                let at_once =
                    Vec::from_iter((0..10).map(|number| host.start("write", write(number))));
                at_once.into_iter().for_each(|id| drop(ok(host.result(id))));
            });
        }
    });
    ok(one.write("shared", "1"));
    ok(other.call("edit", json!({ "path": "shared", "old_text": "1", "new_text": "2" })));
    assert_eq!(one.call("diff", json!({}))["files_changed"], 21);
    let ids =
        Vec::from_iter(world.recorded("call_finished").iter().map(|call| call["call_id"].clone()));
    assert_eq!(ids, Vec::from_iter((1..=25).map(|number| format!("c{number}"))));
}

#[test]
fn an_open_session_is_shown_undone_and_collected() {
    let world = World::with(&[("a", "old\n")]);
    let mut host = world.session(FULL);
    ok(host.bash("echo new > a"));
    assert_has(world.probatum(&["runs"]).out, " open ");
    assert_eq!(world.json(&["runs"], 0)[0]["open"], true);
    let shown = world.probatum(&["show", "last"]).out;
    assert_has(&shown, "! Open, unproven: a chat can go on");
    for part in ["killed", "probatum resume", "cost"] {
        assert_lacks(&shown, part);
    }
    world.probatum(&["resume", "last"]).assert_refused("work_on_project");
    world.probatum(&["export", "last", "-o", "-"]).assert_refused("ask its chat to call `finish`");
    assert_has(world.probatum(&["diff", "last"]).out, "-old\n+new");

    world.json(&["undo", "last"], 0);
    assert_eq!(host.read("a")["content"], "old\n");
    ok(host.write("b", ""));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("ls; cat a"), "a\nold\n");

    assert_eq!(world.json(&["gc", "--older-than", "0s"], 0)["removed"], json!([host.session]));
    failed(host.read("a"), "unknown_session");
    host.begin();
    ok(host.bash("echo again > a"));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("a"), "old\n");
    world.json(&["gc", "--older-than", "0s"], 0);
    host.begin();
    assert_eq!(host.end(None), Some(0));
    assert_eq!(world.shell("ls -A ../tmp"), "");
}
