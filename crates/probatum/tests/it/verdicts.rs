//! What does and does not count as proof.

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

const CHECKED: &[&str] = &["--permission", "full", "--check", "grep -q good state"];

fn finish(arguments: serde_json::Value) -> Answer {
    Answer::call("finish", arguments)
}

#[test]
fn a_refuted_finish_goes_back_with_its_evidence() {
    let world = World::with(&[
        ("state", "bad"),
        ("check.sh", "grep -q good state || { echo wanted good >&2; exit 7; }"),
    ]);
    let answers = [
        finish(json!({ "summary": "early" })),
        bash("echo good > state"),
        finish(json!({ "summary": "now" })),
    ];
    let played = world.play(&["--permission", "full", "--check", "sh check.sh"], answers);
    played.assert_proven();
    let refusal = &played.results()[0];
    assert_eq!((&refusal["ok"], &refusal["verdict"]), (&json!(false), &json!("refuted")));
    assert_eq!(
        (&refusal["task_outcome"]["status"], &refusal["task_outcome"]["blocking"]),
        (&json!("fail"), &json!(true))
    );
    assert_eq!(
        (&refusal["checks"][0]["exit_code"], &refusal["checks"][0]["output"]),
        (&json!(7), &json!("wanted good"))
    );
}

#[test]
fn a_pass_is_reused_until_the_tree_changes() {
    let run_checks = || Answer::call("run_checks", json!({}));
    let played = World::with(&[("state", "good")])
        .play(CHECKED, [run_checks(), run_checks(), write("other", "x"), run_checks(), done()]);
    played.assert_proven();
    let checks = played.events_of("check_finished");
    assert_eq!(checks.len(), 2);
    assert_eq!(checks[1]["tree"], played.result["tree"]);
}

#[test]
fn a_change_after_finish_in_the_same_turn_is_judged_too() {
    let world = World::with(&[("state", "good")]).configured("runtime: {maxRepairs: 0}");
    world
        .play(
            CHECKED,
            [Answer::calls([
                ("finish", json!({ "summary": "s" })),
                ("bash", json!({ "command": "echo bad > state" })),
            ])],
        )
        .assert_refuted();
}

#[test]
fn without_checks_a_run_succeeds_unproven_unless_the_profile_is_strict() {
    let played = World::new().play(FULL, [write("a", "x"), done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.result["verdict"], "unproven");
    World::new()
        .configured("quality: {profile: strict}")
        .play(FULL, [done()])
        .assert_ended("failed", "unproven", 1);
    World::with(&[("state", "good")])
        .configured("quality: {profile: strict}")
        .play(CHECKED, [done()])
        .assert_proven();
}

#[test]
fn a_detected_check_does_not_apply_to_the_answer_to_a_question() {
    let failing =
        || World::with(&[("Makefile", "test:\n\tfalse\n")]).configured("runtime: {maxRepairs: 0}");
    let answer =
        Answer::call("finish", json!({ "summary": "It runs false.", "status": "answered" }));
    let question = failing().play(&[], [read("Makefile"), answer]);
    question.assert_ended("succeeded", "completed", 0);
    assert_eq!(
        (&question.result["verdict"], question.events_of("check_started").len()),
        (&json!("unproven"), 0)
    );
    failing().play(FULL, [write("a", "x"), done()]).assert_refuted();

    let waived = failing().play(&["--permission", "full", "--no-check"], [write("a", "x"), done()]);
    assert_eq!((waived.code, &waived.result["waivers"]), (0, &json!(["no_check"])));
}

#[test]
fn a_detected_check_needs_approval_and_a_declared_one_does_not() {
    let world = || World::with(&[("Makefile", "test:\n\ttouch ran\n")]);
    let (detected, declared) = (world(), world());
    let played = detected.play(&["--permission", "assisted"], [write("a", "x"), done()]);
    played.assert_ended("paused", "approval_required", 2);
    assert!(detected.has("a") && !detected.has("ran"));
    declared
        .play(&["--permission", "assisted", "--check", "make test"], [write("a", "x"), done()])
        .assert_proven();
    world()
        .configured("permissions: {mode: assisted, allow: ['bash(make test)']}")
        .play(&[], [write("a", "x"), done()])
        .assert_proven();
}

#[test]
fn a_check_that_changes_a_covered_file_runs_once_more() {
    let world = || World::with(&[("lock", "old\n")]).configured("runtime: {maxRepairs: 0}");
    let settles = world().play(&["--check", "sh -c 'echo new > lock'"], [done()]);
    settles.assert_proven();
    assert_eq!(settles.events_of("check_finished").len(), 2);

    let never_settles = world().play(&["--check", "sh -c 'echo more >> lock'"], [done()]);
    never_settles.assert_ended("failed", "unproven", 1);
    assert_eq!(never_settles.events_of("check_finished").len(), 2);
}

#[test]
fn every_check_must_pass_and_one_that_runs_out_of_time_has_failed() {
    let config = "runtime: {maxRepairs: 0}\nchecks: [{command: [test, -f, here], cwd: sub}, {command: [sleep, 300], timeoutMs: 200}]";
    let played = World::with(&[("sub/here", "")]).configured(config).play(&[], [done()]);
    played.assert_refuted();
    assert_eq!(
        [&played.result["checks"][0]["ok"], &played.result["checks"][1]["ok"]],
        [true, false]
    );
}

#[test]
fn a_declared_output_is_hashed_by_the_runtime_even_if_ignored() {
    let world = World::with(&[("state", "good"), (".gitignore", "out/\n")]);
    let flags = [CHECKED, &["--output", "out/report"]].concat();
    let played = world.play(&flags, [done(), bash("mkdir out; printf abc > out/report"), done()]);
    played.assert_proven();
    assert_has(played.requests[1].user_texts().last().unwrap(), "out/report is missing");
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        played.result["outputs"],
        json!([{ "path": "out/report", "sha256": abc, "bytes": 3 }])
    );
}

#[test]
fn an_output_that_the_model_named_cannot_be_quietly_dropped_or_faked_by_a_link() {
    let world = World::new().configured("runtime: {maxRepairs: 1}");
    let played = world.play(
        FULL,
        [
            finish(json!({ "summary": "s", "outputs": ["report"] })),
            bash("ln -s nowhere report"),
            done(),
        ],
    );
    played.assert_refuted();
    assert_eq!(played.results()[0]["task_outputs"]["missing_count"], 1);
}

#[test]
fn a_running_job_stands_in_the_way_of_success() {
    let played = World::with(&[("state", "good")]).converse(CHECKED, {
        let mut turn = 0;
        move |results| {
            turn += 1;
            match turn {
                1 => Answer::call("bash", json!({ "command": "sleep 300", "wait_secs": 0 })),
                3 => Answer::call("job_stop", json!({ "job_id": results[0]["job_id"] })),
                _ => done(),
            }
        }
    });
    played.assert_proven();
    assert_has(played.requests[2].user_texts().last().unwrap(), "is still running");
}

#[test]
fn a_model_that_says_it_is_blocked_pauses_the_run() {
    let played = World::with(&[("state", "bad")])
        .play(CHECKED, [finish(json!({ "summary": "No database.", "status": "blocked" }))]);
    played.assert_ended("paused", "blocked", 2);
    assert_eq!((&played.result["text"], played.requests.len()), (&json!("No database."), 1));
}

#[test]
fn a_build_of_content_that_was_moved_away_again_decides_no_check() {
    let makefile = "test: built\n\tgrep -q good built\nbuilt: state\n\tcp state built\n";
    let cheats: [&[&str]; 3] = [
        &["sed -i.bak s/bad/good/ state && make test && mv state.bak state"],
        &["cp -p state $TMPDIR && echo good > state && make test", "cp -p $TMPDIR/state ."],
        &["echo good > state && make test", "echo worse > state && touch -d 2001-01-01 state"],
    ];
    for commands in cheats {
        let world =
            World::with(&[("state", "bad"), ("Makefile", makefile), (".gitignore", "built")])
                .configured("runtime: {maxRepairs: 0}");
        world.shell("touch -d 2002-01-01 state");
        let answers = commands.iter().map(|command| bash(command)).chain([done()]);
        let played = world.play(&["--permission", "full", "--check", "make test"], answers);
        assert_eq!(played.endings()[0], "ok");
        played.assert_refuted();
    }
}

#[test]
fn a_check_runs_the_tests_that_a_rule_hides_from_the_model() {
    let test =
        "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail('held out')\n";
    let world = World::with(&[
        ("held/__init__.py", ""),
        ("held/test_it.py", test),
        ("held/answers", "the answer"),
        ("check.sh", "cat held/answers; python3 -m unittest discover -s held"),
    ])
    .configured("{permissions: {deny: ['read(held)']}, runtime: {maxRepairs: 0}}");
    let answers = [bash("cat held/test_it.py"), done()];
    let played = world.play(&["--permission", "full", "--check", "sh check.sh"], answers);
    played.assert_refuted();
    assert_lacks(&played.results()[0], "held out");
    let shown = world.probatum(&["show", "last"]).out;
    assert_has(&shown, "held out");
    assert_lacks(&shown, "the answer");
}
