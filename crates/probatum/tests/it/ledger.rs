//! The record: chained, sanitised, private, and readable afterwards.

use probatum_core::Digest;
use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

#[test]
fn the_stream_is_the_stored_chain() {
    let (world, server) = (World::new(), serve([write("a", "x"), bash("true"), done()]));
    let live = Said::from(
        world.run_command(&server, &["--json", "--permission", "full"]).output().unwrap(),
    );
    let stored = world.probatum(&["show", "last", "--json"]);
    assert_eq!(live.out.lines().count(), stored.out.lines().count() + 1);
    assert!(live.out.starts_with(&stored.out));

    let mut prev = None;
    for (seq, (line, event)) in (1..).zip(stored.out.lines().zip(stored.json_lines())) {
        assert_eq!(
            (&event["seq"], &event["prev"], &event["v"]),
            (&json!(seq), &json!(prev), &json!(1))
        );
        assert_eq!(event["run_id"], live.json_lines()[0]["run_id"]);
        prev = Some(Digest::of(line));
    }
}

#[test]
fn the_checkpoint_and_the_receipt_come_before_the_effect() {
    let played = World::new().play(FULL, [write("a", "abc"), done()]);
    let kinds: Vec<_> = played
        .events
        .iter()
        .map(|event| event["type"].as_str().unwrap())
        .filter(|kind| kind.starts_with("call") || kind.starts_with("tree"))
        .collect();
    assert_eq!(
        kinds[..5],
        ["tree_observed", "call_requested", "call_started", "tree_observed", "call_finished"]
    );
    assert_eq!(
        played.events_of("call_started")[0]["writes"],
        json!([{ "path": "a", "before": null, "after": Digest::of("abc") }])
    );
}

#[test]
fn events_hold_no_body_and_no_secret_but_commands_stay_readable() {
    let world = World::with(&[("f", "file-body"), ("leak", KEY)]).var("SOME_TOKEN", KEY);
    let command = "cat leak f; : https://user:url-pass@localhost/?token=query-value DB_PASSWORD=inline-value --api-key flag-value";
    let played = world.play(
        FULL,
        [read("f"), write("g", "written-body"), bash(command), Answer::text("answer-body")],
    );
    let record = world.probatum(&["show", "last", "--json"]).out;
    for private in [
        "do the task",
        "file-body",
        "written-body",
        "answer-body",
        KEY,
        "url-pass",
        "query-value",
        "inline-value",
        "flag-value",
    ] {
        assert_lacks(&record, private);
    }
    assert_has(&record, "cat leak f; : https://");
    assert_eq!(played.results()[2]["stdout"], "[probatum:masked]file-body");
    assert_eq!(world.shell(&format!("grep -rl {KEY} ../state/runs || true")), "");
}

#[test]
fn the_state_directory_is_private_and_outside_the_project() {
    let mut world = World::new();
    world.env.remove("PROBATUM_HOME");
    world.play(&[], [done()]);
    assert_eq!(
        (
            world.mode("../home/.local/state/probatum"),
            world.mode("../home/.local/state/probatum/ledger.db")
        ),
        (0o700, 0o600)
    );
    assert_eq!(world.shell("ls -A"), "");
}

#[test]
fn an_altered_event_is_noticed() {
    let world = World::new();
    world.play(FULL, [bash("echo one"), done()]);
    let database = rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    database
        .execute("UPDATE events SET record = replace(record, 'echo one', 'echo two')", [])
        .unwrap();
    let said = world.probatum(&["show", "last"]);
    assert_eq!(said.code, 1);
    assert_has(said.err, "altered or damaged");
}

#[test]
fn runs_are_found_by_id_prefix_or_last_within_their_project() {
    let mut world = World::new();
    world.probatum(&["show", "last"]).assert_refused("no runs yet");
    let [first, second] = ["a", "b"].map(|path| {
        world.play(FULL, [write(path, "x\n"), done()]).result["run_id"].as_str().unwrap().to_owned()
    });
    let listed = &world.probatum(&["runs", "--json"]).json_lines()[0];
    assert_eq!(
        [&listed[0]["run_id"], &listed[1]["run_id"], &listed[0]["outcome"], &listed[0]["prompt"]],
        [&second, &first, "succeeded", "do the task"]
    );
    assert_has(world.probatum(&["diff", "last"]).out, "+++ b/b");
    assert_eq!(
        world.probatum(&["diff", &first[..9], "--json"]).json_lines()[0]["files"][0]["path"],
        "a"
    );
    assert_has(world.probatum(&["show", &first]).out, "✓ c1 write a");
    world.probatum(&["show", "%"]).assert_refused("no run matches");

    world.project = world.path("../tmp");
    assert_lacks(world.probatum(&["runs"]).out, &first);
    assert_has(world.probatum(&["runs", "--all"]).out, &first);
}

#[test]
fn the_diff_of_a_run_applies_with_git() {
    let world = World::with(&[
        ("crlf", "a\r\nb\r\n"),
        ("bare", "no newline"),
        ("gone", "x\n"),
        ("mode", "x\n"),
        ("with space", "x\n"),
        ("marked", "\u{feff}a\nb\n"),
    ]);
    world.commit_all();
    world.call([edit("crlf", "b", "c"), edit("bare", "no", "still no"), edit("marked", "b", "c"), bash("rm gone; chmod +x mode; echo y > 'with space'; echo new > new; touch empty; ln -s new link")]);
    world.write("../run.patch", world.probatum(&["diff", "last"]).out);
    assert_eq!(world.shell("git apply --reverse ../run.patch; git status --short"), "");
}

#[test]
fn runs_in_parallel_share_one_state_directory() {
    let world = World::new();
    let servers: Vec<_> = (0..4).map(|_| serve([Answer::call("ls", json!({})), done()])).collect();
    let runs: Vec<_> =
        servers.iter().map(|server| Live::start(&mut world.run_command(server, &[]))).collect();
    runs.into_iter()
        .zip(&servers)
        .for_each(|(run, server)| run.finish(server).assert_ended("succeeded", "completed", 0));
    assert_eq!(world.probatum(&["runs"]).out.matches("succeeded").count(), 4);
}

#[test]
fn a_secret_in_a_file_name_stays_out_of_the_record() {
    let (world, name) = (World::new(), "ghp_0123456789abcdefghijklmnopqrstuvwxyz");
    let finish = Answer::call("finish", json!({ "summary": "s", "outputs": [name] }));
    let [_, edited, finished] = world.call([write(name, "a"), edit(name, "a", "b"), finish]);
    assert_eq!((&edited["ok"], &finished["ok"]), (&json!(true), &json!(false)));
    assert_lacks(world.probatum(&["show", "last", "--json"]).out, name);
}
