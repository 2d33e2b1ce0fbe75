//! A run goes on under its own id, with its own history, from however it stopped.

use std::fs;

use probatum_testkit::{Answer, Api, ModelServer};
use rustix::process::Signal;
use serde_json::json;

use crate::world::*;

fn append(line: &str) -> Answer {
    bash(&format!("echo {line} >> log"))
}

#[test]
fn every_format_goes_on_with_the_exact_history_and_its_reasoning() {
    for (api, format) in FORMATS {
        let thinking = append("once").with_reasoning("Look first.", "signature-1");
        let server = ModelServer::start(api, [thinking, read("log"), Answer::stall(), done()]);
        let world = speaking(format);
        let live = Live::start(&mut world.run_command(&server, FULL));
        server.wait_for_requests(3);
        live.kill();
        assert_has(world.probatum(&["runs"]).out, "killed");

        let played = world.resume(&server, &[]);
        played.assert_ended("succeeded", "completed", 0);
        assert_eq!(played.requests[3].body, played.requests[2].body, "{format}");
        assert_has(
            &played.requests[3].body,
            if api == Api::OpenaiCompletions { "Look first." } else { "signature-1" },
        );
        assert_eq!(
            (world.read("log"), world.json(&["runs"], 0).as_array().unwrap().len()),
            ("once\n".into(), 1)
        );
    }
}

#[test]
fn a_larger_budget_and_another_model_are_accepted_and_recorded() {
    let (world, first) = (World::new(), serve([append("one")]));
    let spent = world.against(&first, &["--permission", "full", "--max-turns", "1"]);
    spent.assert_ended("budget_exceeded", "max_turns", 3);
    world.resume(&first, &[]).assert_ended("budget_exceeded", "max_turns", 3);

    let second = serve([append("two"), done()]);
    let played = world.resume(
        &second,
        &["--max-turns", "3", "--model", "other/larger", "--base-url", &second.base_url()],
    );
    played.assert_ended("succeeded", "completed", 0);
    let terms = played.events_of("run_resumed")[0];
    assert_eq!(
        (&terms["limits"]["max_turns"], &terms["model"], &terms["mode"]),
        (&json!(3), &json!("larger"), &json!("full"))
    );
    assert_eq!(
        (&played.result["run_id"], &played.result["usage"]["turns"]),
        (&spent.result["run_id"], &json!(3))
    );
    assert_eq!(
        (world.read("log"), played.requests[0].tool_results().len()),
        ("one\ntwo\n".into(), 1)
    );
}

#[test]
fn after_an_interrupt_or_a_timeout_every_call_has_its_result() {
    for is_timeout in [false, true] {
        let batch = Answer::calls([
            ("bash", json!({ "command": "sleep 300" })),
            ("write", json!({ "path": "late", "content": "" })),
        ]);
        let (world, server) = (World::new(), serve([batch, done()]));
        let mut live = Live::start(&mut world.run_command(
            &server,
            &["--permission", "full", "--timeout", if is_timeout { "3" } else { "300" }],
        ));
        live.wait_for("job_started");
        if !is_timeout {
            live.signal(Signal::INT);
        }
        assert_eq!(live.finish(&server).code, if is_timeout { 124 } else { 130 });

        let played = world.resume(&server, &["--timeout", "300"]);
        played.assert_ended("succeeded", "completed", 0);
        let kinds: Vec<_> =
            played.results().iter().map(|result| result["error_kind"].clone()).collect();
        assert_eq!(kinds, ["interrupted"; 2]);
        assert!(!world.has("late"));
    }
}

#[test]
fn a_finished_run_needs_a_message_and_keeps_its_checks() {
    let world = World::with(&[("state", "bad")]);
    let server = ModelServer::start(
        Api::OpenaiCompletions,
        [
            bash("echo good > state"),
            done(),
            bash("echo bad > state"),
            done(),
            done(),
            done(),
            done(),
        ],
    );
    world
        .against(&server, &["--permission", "full", "--check", "grep -q good state"])
        .assert_proven();
    world.probatum(&["resume", "last"]).assert_refused("add a message");

    world.write("../lax.yaml", "checks: [{command: 'true'}]");
    let played = world.resume(&server, &["now break it", "--config", "../lax.yaml"]);
    played.assert_refuted();
    assert_eq!(played.requests[2].user_texts(), ["do the task", "now break it"]);
}

#[test]
fn the_model_is_told_what_others_changed_and_gets_its_durable_plan_back() {
    let plan = |step: &str, durable: bool| {
        Answer::call("plan", json!({ "steps": [step], "done_when": ["green"], "durable": durable }))
    };
    let blocked = Answer::call("finish", json!({ "summary": "stuck", "status": "blocked" }));
    let server = serve([
        plan("keep the goal", true),
        plan("a passing thought", false),
        write("mine", ""),
        blocked,
        done(),
    ]);
    let world = World::with(&[("theirs", "1"), ("gone", "")]);
    world.against(&server, FULL).assert_ended("paused", "blocked", 2);
    world.shell("echo 2 > theirs; rm gone");

    let played = world.resume(&server, &[]);
    let briefing = played.requests[4].user_texts().pop().unwrap();
    for news in [r#""theirs" modified"#, r#""gone" deleted"#, "keep the goal"] {
        assert_has(&briefing, news);
    }
    assert_lacks(&briefing, "mine");
    assert_lacks(&briefing, "passing thought");
    assert_eq!(played.result["changed"], json!(["mine"]));
}

#[test]
fn an_approval_settles_exactly_that_call() {
    let (world, server) = (World::new(), serve([append("a"), append("a"), done()]));
    world.against(&server, &[]).assert_ended("paused", "approval_required", 2);
    world.resume(&server, &[]).assert_ended("paused", "approval_required", 2);
    assert_eq!(world.json(&["approve", "last"], 0)["call_id"], "c1");
    world.probatum(&["approve", "last"]).assert_refused("waits for no approval");
    assert!(!world.has("log"));

    let again = world.resume(&server, &[]);
    assert_eq!(
        (&again.result["pending"][0]["call_id"], world.read("log")),
        (&json!("c2"), "a\n".into())
    );
    assert_eq!(world.json(&["approve", "last", "--deny"], 0)["approved"], false);

    // A wider mode does not overturn the refusal.
    let played = world.resume(&server, FULL);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(
        (&played.results()[1]["error_kind"], world.read("log")),
        (&json!("denied"), "a\n".into())
    );
}

#[test]
fn an_approved_edit_is_asked_again_if_it_would_now_do_something_else() {
    let (world, server) =
        (World::with(&[("f", "old\n")]), serve([edit("f", "old", "new"), done()]));
    assert_has(&world.against(&server, &[]).result["pending"][0]["shown"], "+new");
    world.json(&["approve", "last"], 0);
    world.write("f", "old\nand more\n");
    world.resume(&server, &[]).assert_ended("paused", "approval_required", 2);
    assert_eq!(world.read("f"), "old\nand more\n");
}

#[test]
fn one_process_owns_a_run_and_a_dead_one_blocks_nothing() {
    let (world, server) = (World::new(), serve([Answer::stall(), Answer::stall(), done()]));
    let first = Live::start(&mut world.run_command(&server, FULL));
    server.wait_for_requests(1);
    world.probatum(&["resume", "last"]).assert_refused("in use by another process");
    world.probatum(&["undo", "last"]).assert_refused("in use by another process");
    first.kill();

    let second = Live::start(&mut world.command(&["resume", "last"]));
    server.wait_for_requests(2);
    world.probatum(&["resume", "last"]).assert_refused("in use by another process");
    assert_eq!(world.json(&["runs"], 0)[0]["running"], true);
    second.kill();
    world.resume(&server, &[]).assert_ended("succeeded", "completed", 0);
}

#[test]
fn an_unknown_run_or_a_moved_project_is_refused_with_the_cause() {
    let (mut world, server) = (World::new(), serve([append("a"), done()]));
    let run = world.against(&server, &[]).result["run_id"].as_str().unwrap().to_owned();
    for command in ["resume", "approve", "undo", "redo"] {
        world.probatum(&[command, "zzz"]).assert_refused("no run matches `zzz`");
    }
    world
        .probatum(&["reconcile", &run, "c1", "--as", "committed"])
        .assert_refused("no unknown effect");

    let home = std::mem::replace(&mut world.project, "/".into());
    let moved = home.with_file_name("moved");
    fs::rename(&home, &moved).unwrap();
    world.project = moved.clone();
    world.probatum(&["resume", &run]).assert_refused("moved or deleted");
    world.probatum(&["undo", &run]).assert_refused("moved or deleted");

    fs::rename(&moved, &home).unwrap();
    world.project = world.path("../tmp");
    assert_eq!(world.probatum(&["resume", &run, "--permission", "full"]).code, 0);
    assert_eq!(fs::read_to_string(home.join("log")).unwrap(), "a\n");
}

#[test]
fn a_missing_body_is_named_and_nothing_is_changed() {
    let (world, server) =
        (World::with(&[("f", "before")]), serve([bash("echo after > f; touch g"), done()]));
    let played = world.against(&server, FULL);
    let database = rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    let lose = |hash: &str| {
        assert_eq!(
            database.execute("DELETE FROM content WHERE lower(hex(hash)) = ?", [hash]),
            Ok(1)
        )
    };
    lose(played.events_of("model_replied")[0]["turn"]["sha256"].as_str().unwrap());
    lose(world.shell("printf before | sha256sum | cut -c-64").trim());

    let record = world.probatum(&["show", "last", "--json"]).out;
    for command in [&["resume", "last", "more"][..], &["undo", "last"]] {
        let said = world.probatum(command);
        assert_eq!(said.code, 1);
        assert_has(said.err, "is missing");
    }
    assert!(world.has("g") && world.read("f") == "after\n");
    assert_eq!(world.probatum(&["show", "last", "--json"]).out, record);
}

#[test]
fn a_full_disk_allows_no_effect_and_the_run_goes_on_once_there_is_room() {
    let (world, server) = (World::new(), serve([append("once"), done()]));
    let script = r#"
        mkdir "$PROBATUM_HOME"; mount -t tmpfs -o size=16m tmpfs "$PROBATUM_HOME"; chmod 700 "$PROBATUM_HOME"
        "$0" run task --model mock/model --base-url "$1" || test $? = 2
        "$0" approve last
        cat /dev/zero > "$PROBATUM_HOME/filler" 2> /dev/null || true
        # Room comes back little by little, so that one write after another is the one that fails.
        until "$0" resume last; do
            truncate -s -$((room += 8192)) "$PROBATUM_HOME/filler"; test -s "$PROBATUM_HOME/filler"
        done
        rm "$PROBATUM_HOME/filler"
        "$0" show last --json | grep -c '"job_started"' > ../starts"#;
    let mut command = world.program("unshare");
    command.args([
        "-Urm",
        "bash",
        "-ec",
        script,
        env!("CARGO_BIN_EXE_probatum"),
        &server.base_url(),
    ]);
    let said = Said::from(command.output().unwrap());
    assert_eq!(said.code, 0, "{said:?}");
    assert_eq!([world.read("log"), world.read("../starts")], ["once\n", "1\n"]);
    assert_has(said.err, "full");
}

#[test]
fn a_message_overtakes_the_calls_that_have_not_begun() {
    let (world, server) = (World::with(&[("a", "")]), serve([bash("rm a"), done()]));
    world.against(&server, &[]).assert_ended("paused", "approval_required", 2);
    let played = world.resume(&server, &["keep a", "--permission", "full"]);
    assert_eq!((played.endings(), world.has("a")), (vec!["blocked", "ok"], true));
    assert_eq!(played.requests[1].user_texts(), ["do the task", "keep a"]);
}

#[test]
fn an_old_answer_stands_neither_for_a_new_message_nor_after_an_undo() {
    let (world, server) = (World::new(), serve([done()]));
    world.against(&server, &["--max-turns", "1"]);
    assert_eq!(world.resume(&server, &["more"]).result["text"], "");

    let world = World::with(&[("Makefile", "test:\n\ttrue\n")]);
    let server = serve([write("b", ""), Answer::text("I wrote b."), Answer::text("It is gone.")]);
    world.against(&server, &["--permission", "assisted"]).assert_ended(
        "paused",
        "approval_required",
        2,
    );
    world.json(&["undo", "last"], 0);
    assert_eq!(world.resume(&server, FULL).result["text"], "It is gone.");
}
