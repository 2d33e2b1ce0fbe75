//! What a person sees, and approvals answered at a real terminal.

use probatum_testkit::Answer;
use serde_json::json;

use crate::pty::Terminal;
use crate::world::*;

const QUESTION: &str = "[n] no";

#[test]
fn an_approval_shows_the_whole_call_its_target_and_its_risk() {
    let world = World::with(&[("f", "old\n")]);
    let long = format!("echo {} > out\necho last\u{1b}[2K line", "x".repeat(500));
    let server = serve([edit("f", "old", "new"), bash(&long), done()]);
    let mut terminal = Terminal::start(world.run_command(&server, &[]).env("NO_COLOR", "1"));

    let shown = terminal.expect(QUESTION);
    ["-old", "+new", "Target f", "Risk   changes files", "[y] once", "[a] for this run"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    assert_eq!(world.read("f"), "old\n");
    terminal.press("\nmaybe\ny\n");
    let shown = terminal.expect("this exact command");
    [&"x".repeat(500), "│ echo last\\u{1b}[2K line", "in the sandbox, offline"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
    terminal.press("y\n");

    let (code, shown) = terminal.finish();
    assert_eq!((code, world.read("f"), world.has("out")), (0, "new\n".to_owned(), true));
    assert_lacks(shown, "\u{1b}");
}

#[test]
fn once_is_once_and_for_this_run_is_that_command_alone() {
    let server = serve([
        bash("echo a >> log"),
        bash("echo a >> log"),
        bash("echo a >> log"),
        bash("echo b >> log"),
    ]);
    let world = World::new();
    let mut terminal = Terminal::start(&world.run_command(&server, &[]));
    for answer in ["y\n", "a\n", "n\n"] {
        terminal.expect(QUESTION);
        terminal.press(answer);
    }
    assert_eq!((terminal.finish().0, world.read("log")), (2, "a\na\na\n".to_owned()));
}

#[test]
fn a_no_blocks_the_rest_of_the_batch_but_for_what_is_already_approved() {
    let file = |path| ("write", json!({ "path": path, "content": "" }));
    let command = |script| ("bash", json!({ "command": script }));
    let server = serve([
        Answer::calls([
            file("first"),
            command("touch denied"),
            command("touch blocked"),
            file("approved"),
        ]),
        done(),
    ]);
    let world = World::new();
    let mut terminal = Terminal::start(&world.run_command(&server, &[]));
    for answer in ["a\n", "n\n"] {
        terminal.expect(QUESTION);
        terminal.press(answer);
    }
    let (code, shown) = terminal.finish();
    assert_eq!((code, shown.matches(QUESTION).count(), server.requests().len()), (2, 2, 1));
    assert_eq!(world.shell("ls"), "approved\nfirst\n");
}

#[test]
fn a_file_saved_while_its_approval_waits_is_not_overwritten() {
    let (world, server) = (World::with(&[("f", "old")]), serve([edit("f", "old", "new"), done()]));
    let mut terminal = Terminal::start(&world.run_command(&server, &[]));
    terminal.expect(QUESTION);
    world.write("f", "old, and mine");
    terminal.press("y\n");
    terminal.finish();
    assert_eq!(
        (world.read("f"), &results_in(&server.requests()[1])[0]["error_kind"]),
        ("old, and mine".to_owned(), &json!("stale_file_revision"))
    );
}

#[test]
fn ctrl_c_at_a_question_aborts_and_ctrl_d_pauses() {
    for (key, code) in [("\x03", 130), ("\x04", 2)] {
        let (world, server) = (World::new(), serve([write("f", "")]));
        let mut terminal = Terminal::start(&world.run_command(&server, &[]));
        terminal.expect(QUESTION);
        terminal.press(key);
        assert_eq!((terminal.finish().0, world.has("f")), (code, false));
    }
}

#[test]
fn a_detected_check_is_approved_like_a_command_and_gives_a_before_and_after() {
    let world = World::with(&[("Makefile", "test:\n\ttest -f fixed\n")]);
    let server = serve([write("fixed", ""), done()]);
    let mut terminal = Terminal::start(
        world.run_command(&server, &["--permission", "assisted"]).env("NO_COLOR", "1"),
    );
    assert_has(terminal.expect(QUESTION), "│ make test");
    terminal.press("a\n");
    assert_has(terminal.finish().1, "make test  before: failed → after: passed");
}

#[test]
fn text_streams_and_a_spinner_shows_time_tokens_and_cost() {
    let world = World::with(&[("f", "old\n")])
        .configured("provider: {id: mock, model: model, price: {input: 1000, output: 0}}");
    let server = serve([edit("f", "old", "new").with_usage(900, 100), bash("sleep 300"), done()]);
    let mut terminal = Terminal::start(&world.run_command(&server, FULL));
    terminal.expect("\u{1b}[32m+new");
    assert_has(terminal.expect("1015 tokens · $0.91 · bash sleep 300"), "s · ");
    terminal.press("\x03");
    assert_eq!(terminal.finish().0, 130);

    let server = serve([Answer::text("Half a thought").without_stop().then_stall()]);
    let mut terminal = Terminal::start(&world.run_command(&server, &[]));
    terminal.expect("Half a thought");
    terminal.press("\x03");
    assert_has(terminal.finish().1, "Aborted");
}

#[test]
fn piped_output_is_plain_whatever_the_model_and_the_files_hold() {
    let hostile = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let plan = Answer::call("plan", json!({ "steps": [hostile], "done_when": "it passes" }));
    let (world, server) = (
        World::new(),
        serve([
            plan.with_text(hostile),
            write(hostile, hostile),
            bash("cat *; exit 1"),
            Answer::text(hostile),
        ]),
    );
    let run = Said::from(world.run_command(&server, FULL).output().unwrap());
    assert_has(&run.out, "done when: it passes");
    for shown in
        [run.out, world.probatum(&["show", "last"]).out, world.probatum(&["diff", "last"]).out]
    {
        assert_has(&shown, "\\u{1b}]0;title");
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn the_summary_gives_verdict_checks_files_and_what_to_type() {
    let said = World::new().probatum(&["demo"]);
    let summary = said.out.rsplit("\n\n").next().unwrap();
    for part in [
        "Succeeded, proven",
        "before: failed → after: passed",
        "bill.py  modified +2 -2",
        "simulated",
        "probatum diff ",
    ] {
        assert_has(summary, part);
    }
    let unchecked = World::new().run_command(&serve([done()]), &["--no-check"]).output().unwrap();
    assert_has(Said::from(unchecked).out, "Succeeded, unproven: nothing was checked");
}

#[test]
fn what_was_typed_ahead_approves_nothing() {
    let world = World::new();
    let server = serve([write("seen", "x"), bash("touch unseen"), done()]);
    let mut terminal = Terminal::start(&world.run_command(&server, &[]));
    terminal.expect(QUESTION);
    terminal.press("y\ny\n");
    terminal.expect("this exact command");
    terminal.press("n\n");
    assert_eq!((terminal.finish().0, world.has("seen"), world.has("unseen")), (2, true, false));
}
