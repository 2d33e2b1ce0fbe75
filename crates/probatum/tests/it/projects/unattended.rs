//! A run that is left alone stops only for what needs a person.

use probatum_testkit::Answer;
use serde_json::json;

use crate::pty::Terminal;
use crate::samples::UNITTEST;
use crate::users::everywhere;
use crate::world::*;

everywhere![what_a_command_may_read_a_file_tool_may];

fn ask() -> Answer {
    Answer::call("ask", json!({ "question": "Tabs or spaces?", "options": ["tabs", "spaces"] }))
}

fn what_a_command_may_read_a_file_tool_may(world: World) {
    world.write("../home/.cargo/registry/src/index/dep-1.0.0/lib.rs", "dependency\n");
    world.write("../home/diary", "private\n");
    world.write("../home/.ssh/id_ed25519", "private\n");
    let played = world.play(
        &[FULL, &["--no-check"]].concat(),
        [
            bash("echo fetched >$TMPDIR/doc.txt"),
            read("$TMPDIR/doc.txt"),
            read("~/.cargo/registry/src/index/dep-1.0.0/lib.rs"),
            Answer::call(
                "grep",
                json!({ "pattern": "def walk", "path": "/usr/lib/python3/dist-packages/_pytest" }),
            ),
            read("../home/diary"),
            Answer::call("grep", json!({ "pattern": "private", "path": ".." })),
            done(),
        ],
    );
    played.assert_ended("succeeded", "completed", 0);
    let results = played.results();
    assert_eq!([&results[1]["content"], &results[2]["content"]], ["fetched\n", "dependency\n"]);
    assert_eq!(played.endings()[3..5], ["ok", "outside_project"]);
    assert_lacks(json!(results), "private");
    assert_eq!(played.result["security_findings"], json!([]));
}

#[test]
fn a_security_denial_still_pauses() {
    for call in [write("../home/.bashrc", "x"), read("~/.ssh/id_ed25519")] {
        let played = World::with(&[("../home/.ssh/id_ed25519", "")]).play(FULL, [call, done()]);
        played.assert_ended("paused", "denied", 2);
    }
}

#[test]
fn a_question_pauses_the_run_and_a_resume_answers_it() {
    let (world, model) = (World::new(), serve([ask(), done()]));
    let paused = world.against(&model, FULL);
    paused.assert_ended("paused", "question", 2);
    let pending = &paused.result["pending"][0];
    assert_eq!([&pending["kind"], &pending["question"]], ["question", "Tabs or spaces?"]);
    assert_has(world.probatum(&["show", "last"]).out, "give your answer");

    // With no answer, no money is spent.
    world.resume(&model, &[]).assert_ended("paused", "question", 2);
    assert_eq!(model.requests().len(), 1);
    let answered = world.resume(&model, &["tabs, of course"]);
    answered.assert_ended("succeeded", "completed", 0);
    assert_has(answered.requests[1].user_texts().join("\n"), "tabs, of course");
}

#[test]
fn a_person_who_is_there_answers_at_once() {
    let (world, model) = (World::new(), serve([ask(), done()]));
    let mut terminal = Terminal::start(&world.run_command(&model, FULL));
    assert_has(terminal.expect("Your answer"), "[2] spaces");
    terminal.press("2\n");
    assert_eq!(terminal.finish().0, 0);
    assert_has(model.requests()[1].user_texts().last().unwrap(), "spaces");
}

#[test]
fn a_resume_takes_a_config_that_was_trusted_meanwhile() {
    let world = World::with(&[("../home/data", "rows")]);
    let model = serve([ask(), bash("cat ~/data"), ask(), bash("cat ~/data"), done()]);
    world.against(&model, FULL);
    world.write("probatum.yaml", "sandbox: {readable: [~/data]}\n");
    assert_has(world.probatum(&["resume", "last", "go on"]).err, "probatum trust");

    world.json(&["trust"], 0);
    let results = world.resume(&model, &["again"]).results();
    assert_eq!([&results[1]["stdout"], &results[3]["stdout"]], ["", "rows"]);
}

#[test]
fn a_test_that_was_red_at_the_start_is_named_and_can_be_accepted_on_resume() {
    let world = UNITTEST.after("spoil").world().configured("{}");
    let blocked = Answer::call("finish", json!({ "status": "blocked", "summary": "neg was red" }));
    let model = serve([edit("calc.py", "a - b", "a + b"), done(), blocked, done()]);
    let played = world.against(&model, FULL);
    let told = played.requests[2].body.to_string();
    assert_has(&told, "failed_at_start");
    assert_has(&told, "test_neg");
    assert_has(world.probatum(&["show", "last"]).out, "--allow-known-failures");
    world.resume(&model, &["--allow-known-failures"]).assert_proven();
}

#[test]
fn a_commit_that_must_be_signed_names_the_sandbox() {
    for backend in BACKENDS {
        let world = World::with(&[("a", "")]).on(backend);
        world.commit_all();
        world.write("../home/.ssh/id_ed25519", "dummy");
        world.shell("git config gpg.format ssh; git config user.signingkey ~/.ssh/id_ed25519; git config commit.gpgsign true");
        let [result] = world.call([bash("git commit --allow-empty -m signed")]);
        assert_has(&result["message"], "the sandbox hides the user's signing keys");
    }
}
