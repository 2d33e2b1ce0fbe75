//! The questions that a chat puts to its person.

use super::endings;
use crate::receipts::{COMMAND, lose_job};
use crate::samples::*;
use crate::world::*;

#[test]
fn an_approved_call_goes_through_once_or_for_the_run() {
    let world = World::with(&[("f", "old\n")]);
    let again = || bash("echo a >> log");
    let server = serve([edit("f", "old", "new"), again(), again(), again(), done()]);
    let mut chat = world.chat(&server, &[]);
    let question = chat.ask("go");
    for part in ["│ -old", "│ +new", "Target f", "changes files", "[y] once", "[n] no"] {
        assert_has(&question, part);
    }
    assert_eq!(world.read("f"), "old\n");
    assert_has(chat.ask("y"), "this exact command");
    chat.ask("YES");
    chat.press("\x1b[B\x1b[B");
    chat.expect("▸ [a] for this run");
    chat.press("\r");
    chat.expect("Succeeded");
    chat.exit();
    assert_eq!([world.read("f"), world.read("log")], ["new\n", "a\na\na\n"]);
}

#[test]
fn a_denial_leaves_no_file_asks_no_more_and_pauses() {
    let world = World::new();
    let file = |path| ("write", serde_json::json!({ "path": path, "content": "" }));
    let server = serve([probatum_testkit::Answer::calls([file("a"), file("b")]), done()]);
    let mut chat = world.chat(&server, &[]);
    chat.ask("go");
    let shown = chat.ask("n");
    assert_has(&shown, "Paused");
    assert_eq!(shown.matches("Approval needed").count(), 1);
    assert_eq!((world.has("a"), world.has("b"), server.requests().len()), (false, false, 1));
    assert_has(chat.ask("leave it, then"), "Done.");
    chat.exit();
    assert_eq!(endings(&world), ["denied", "completed"]);
}

#[test]
fn a_message_or_a_bare_enter_answers_nothing_and_esc_aborts() {
    let (world, server) = (World::new(), serve([write("a", ""), done()]));
    let mut chat = world.chat(&server, &[]);
    chat.ask("go");
    chat.press("\r");
    chat.enter("and yes, any day");
    chat.expect("queued: and yes");
    assert_has(chat.text(), "[y] once");
    chat.press("\x1b");
    chat.expect_draft("› and yes, any day");
    chat.press("\x15");
    chat.exit();
    assert_eq!((world.has("a"), endings(&world)), (false, vec!["aborted".into()]));
}

#[test]
fn a_changed_test_is_reviewed_on_the_spot() {
    let world = UNITTEST.green().world();
    let server = serve([bash(&script("spoil; sed -i 's/, -1)/, 1)/' test_calc.py")), done()]);
    let mut chat = world.chat(&server, &UNITTEST.flags(&[]));
    assert_has(chat.ask("go"), "+        self.assertEqual(neg(1), 1)");
    assert_has(chat.ask("y"), "Succeeded, proven");
    chat.exit();
}

#[test]
fn an_unknown_effect_is_reconciled_in_the_chat() {
    let (world, server) = (World::new(), serve([bash(COMMAND), done()]));
    lose_job(&world, &server);
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("/resume last"), "Unfinished");
    assert_has(chat.ask("/resume"), "nothing shows whether it took effect");
    assert_has(chat.ask("/resume"), "Did it take effect?");
    assert_has(chat.ask("y"), "Done.");
    chat.exit();
    assert_eq!(world.read("log"), "effect\n");
}

#[test]
fn after_a_denial_no_parallel_step_asks() {
    let world = World::new().configured(super::SIDE_BY_SIDE);
    let server = serve([write("a", ""), write("b", ""), done(), done()]);
    let mut chat = world.chat(&server, &[]);
    chat.ask("go");
    server.wait_for_requests(2);
    let shown = chat.ask("n");
    assert_has(&shown, "Paused, unproven: write was refused: the user said no");
    assert_eq!(shown.matches("Approval needed").count(), 1);
    assert_has(chat.ask("leave it, then"), "Done.");
    chat.exit();
    assert_eq!(endings(&world), ["denied", "completed"]);
    assert!(!world.has("a") && !world.has("b"));
}
