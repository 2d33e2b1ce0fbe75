//! What makes the chat bearable all day.

use probatum_testkit::Answer;
use serde_json::json;

use super::endings;
use crate::samples::*;
use crate::world::*;

#[test]
fn an_ordinary_repair_needs_two_answers() {
    for answers in [["a", "a"], ["p", "a"]] {
        let world = PYTEST.world();
        world.commit_all();
        let test = || bash("python3 -m pytest -q");
        let server = serve([
            bash("git log --oneline | head -5"),
            bash("grep -rn 'def add' ."),
            test(),
            edit("calc.py", "a - b", "a + b"),
            write("NEWS", "add adds\n"),
            test(),
            done(),
        ]);
        let mut chat = world.chat(&server, &[]);
        assert_has(chat.ask("mend add"), "project's checks: python3 -m pytest");
        chat.ask(answers[0]);
        assert_has(chat.ask(answers[1]), "Succeeded, proven");
        assert_eq!(chat.text().matches("Approval needed").count(), 2);
        chat.exit();
    }
}

#[test]
fn a_rule_for_a_prefix_is_shown_and_can_be_taken_back() {
    let server = serve([bash("mkdir -p a"), bash("mkdir -p b"), done(), bash("mkdir -p a")]);
    let world = World::new();
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("go"), "[p] for this project, from now on: bash(mkdir *)");
    assert_has(chat.ask("p"), "Succeeded");
    assert_has(chat.ask("/grants"), "\nbash(mkdir *)");
    assert_has(chat.ask("/grants revoke bash(mkdir *)"), "no lasting grants");
    assert_has(chat.ask("again"), "Approval needed");
    chat.exit();
}

#[test]
fn the_model_goes_on_with_a_denials_reason() {
    let file = |path| ("write", json!({ "path": path, "content": "" }));
    let (world, server) = (World::new(), serve([Answer::calls([file("a"), file("b")]), done()]));
    let mut chat = world.chat(&server, &[]);
    chat.ask("go");
    assert_has(chat.ask("no, make no files"), "Done.");
    chat.exit();
    assert_eq!(server.requests()[1].user_texts(), ["go", "make no files"]);
    assert_eq!(
        (world.has("a"), world.has("b"), endings(&world)),
        (false, false, vec!["completed".into()])
    );
}

#[test]
fn the_mode_changes_in_mid_turn_both_ways_and_outlasts_the_chat() {
    let server =
        serve([bash("cat gate"), write("a", ""), bash("cat gate"), write("b", ""), write("c", "")]);
    let world = World::new();
    world.shell("mkfifo gate");
    let mut chat = world.chat(&server, FULL);
    chat.enter("go");
    for (keys, mode) in [("/permission assisted\r", "· assisted ·"), ("\x1b[Z", "· ask · context")]
    {
        let _gate = world.hold("gate");
        chat.press(keys);
        chat.wait(mode, |chat| chat.status().contains(mode));
        drop(_gate);
        chat.expect("✓ write a");
    }
    chat.expect("Approval needed");
    chat.exit();
    world.resume(&server, &[]).assert_ended("paused", "approval_required", 2);
    assert_eq!((world.has("a"), world.has("b")), (true, false));
}

#[test]
fn a_typed_command_runs_unasked_is_told_to_the_model_and_can_be_undone() {
    let (world, server) = (World::with(&[("a", "first\n")]), serve([done()]));
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("!cat a"), "│ first");
    let shown = chat.ask("!echo made >b; echo $((6 * 7)); exit 3");
    ["│ 42", "exit code 3"].iter().for_each(|part| assert_has(&shown, part));
    assert!(world.has("b") && server.requests().is_empty());
    chat.ask("what now?");
    assert_has(server.requests()[0].user_texts().concat(), "exit code 3\n42");
    chat.ask("/undo");
    chat.exit();
    assert!(!world.has("b"));
}

#[test]
fn a_typed_command_brings_no_question_about_checks_and_can_read_a_secret_file() {
    let (world, server) = (PYTEST.world(), serve([done()]));
    world.write(".env", "PORT=8123\n");
    let mut chat = world.chat(&server, &[]);
    let shown = chat.ask("!cat .env");
    assert_has(&shown, "PORT=8123");
    assert_lacks(shown, "Approval needed");
    chat.exit();
}

#[test]
fn a_rewind_takes_back_the_files_and_the_conversation() {
    let world = World::new();
    let server = serve([write("a", ""), done(), write("b", ""), done(), done(), done()]);
    let mut chat = world.chat(&server, FULL);
    chat.ask("one");
    chat.ask("two");
    chat.press("/undo --rewind\r");
    chat.expect_draft("› two");
    chat.rest();
    assert_eq!((world.has("a"), world.has("b")), (true, false));
    chat.ask(", but better");
    let heard = &server.requests()[4];
    assert_eq!(
        (heard.user_texts().pop().unwrap(), heard.tool_results().len()),
        ("two, but better".into(), 1)
    );
    assert!(!heard.user_texts().contains(&"two".to_owned()));

    chat.press("/rewind all\r");
    chat.expect_draft("› one");
    chat.rest();
    chat.ask(" more");
    chat.exit();
    assert!(
        !world.has("a")
            && server.requests()[5].history().iter().all(|it| it["role"] != "assistant")
    );
    assert_eq!(world.probatum(&["verify", "last"]).code, 2);
}

#[test]
fn a_worktrees_change_is_applied_from_the_chat_also_after_coming_back() {
    let (world, server) = (World::with(&[("a", "")]), serve([write("made", "x"), done()]));
    world.commit_all();
    let mut chat = world.chat(&server, &[FULL, &["--worktree"]].concat());
    assert_has(chat.ask("go"), "/apply");
    chat.exit();
    assert!(!world.has("made"));
    let mut chat = world.chat(&server, &[]);
    chat.ask("/resume last");
    assert_has(chat.ask("/apply"), "Applied");
    chat.exit();
    assert_eq!(world.read("made"), "x");
}

#[test]
fn a_skill_is_a_command() {
    let skill = "---\nname: tidy-up\ndescription: Tidies a module\n---\nSort the imports.\n";
    let (world, server) =
        (World::with(&[(".agents/skills/tidy-up/SKILL.md", skill)]), serve([done()]));
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("/help"), "Tidies a module");
    chat.ask("/tidy-up calc.py");
    chat.exit();
    let heard = server.requests()[0].user_texts().concat();
    ["/tidy-up calc.py", "Sort the imports."].iter().for_each(|part| assert_has(&heard, part));
}

#[test]
fn the_models_question_takes_an_option_or_other_words_and_rings_when_unwatched() {
    let ask = || Answer::call("ask", json!({ "question": "Which?", "options": ["red", "green"] }));
    let (world, server) = (World::new(), serve([ask(), ask(), done()]));
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("go"), "[2] green");
    chat.press("\x1b[O");
    chat.ask("2");
    server.wait_for_requests(2);
    chat.expect("[2] green");
    assert_has(chat.ask("blue"), "Done.");
    let output = chat.exit();
    assert_eq!(server.requests()[2].user_texts(), ["go", "green", "blue"]);
    assert_eq!(endings(&world), ["completed"]);
    ["needs your answer", "is done"]
        .iter()
        .for_each(|news| assert_has(&output, &format!("\x1b]9;Probatum {news}\x07\x07")));
}

#[test]
fn a_paste_without_brackets_is_one_message() {
    let (world, server) = (World::new(), serve([done()]));
    let mut chat = world.chat(&server, &[]);
    chat.press("first line\r\tsecond line\r\rlast");
    chat.expect_draft("  last");
    chat.press("\r");
    chat.expect("Done.");
    chat.exit();
    assert_eq!(server.requests()[0].user_texts(), ["first line\n\tsecond line\n\nlast"]);
}
