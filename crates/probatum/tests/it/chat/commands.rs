//! The commands that begin with a slash.

use probatum_testkit::Answer;

use super::{endings, events};
use crate::world::*;

#[test]
fn checkpoints_are_listed_compared_and_restored() {
    let world = World::with(&[("f", "one\n")]);
    let answers = [edit("f", "one", "two"), done(), read("f"), bash("echo three > f; touch g")];
    let server = serve(answers.into_iter().chain([done(), done()]));
    let mut chat = world.chat(&server, FULL);
    chat.ask("first");
    chat.ask("second");
    assert_has(
        chat.ask("/checkpoints"),
        "first\n  c1    edit f  1 file\nsecond\n  c4    bash echo three > f; touch g  2 files",
    );
    assert_has(chat.ask("/diff"), "-one\n  +three");
    assert_has(chat.ask("/diff c4"), "-two\n  +three");
    assert_has(chat.ask("/diff c99"), "c99");

    assert_has(chat.ask("/undo"), "Undone: 2 files as before c4");
    assert_eq!((world.read("f").as_str(), world.has("g")), ("two\n", false));
    assert_has(chat.ask("/diff"), "-one\n  +two");
    assert_has(chat.ask("/checkpoints"), "2 files, undone");
    chat.ask("/undo");
    assert_eq!(world.read("f"), "one\n");
    chat.ask("/redo");
    assert_eq!(world.read("f"), "two\n");

    world.write("f", "mine\n");
    assert_has(chat.ask("/undo all"), "Nothing was changed");
    assert_has(chat.ask("/undo c1 --skip-conflicts"), "changed since");
    assert_eq!(world.read("f"), "mine\n");
    chat.ask("third");
    chat.exit();
    assert_has(server.requests()[5].user_texts().concat(), "the user's undo");
}

#[test]
fn check_judges_the_files_as_they_are_now_without_the_model() {
    let (world, server) = (World::new(), serve([write("made", ""), done(), done()]));
    let mut chat = world.chat(&server, &["--permission", "full", "--check", "test -f made"]);
    chat.ask("go");
    chat.ask("/undo");
    assert!(chat.status().ends_with(" · unproven"));
    assert_has(chat.ask("/check"), "Failed, refuted");
    assert!(chat.status().ends_with(" · refuted"));
    world.write("made", "by the person");
    assert_has(chat.ask("/check"), "Succeeded, proven");
    assert_eq!((world.probatum(&["verify", "last"]).code, server.requests().len()), (0, 2));
    assert_has(chat.ask("thanks"), "Done.");
    chat.exit();
    assert_eq!(endings(&world), ["completed", "refuted", "completed", "completed"]);
}

#[test]
fn passing_checks_do_not_turn_a_pause_into_a_success() {
    let (world, server) = (World::new(), serve([write("a", "")]));
    let mut chat = world.chat(&server, &["--check", "true"]);
    chat.ask("go");
    chat.ask("n");
    assert_has(chat.ask("/check"), "Paused");
    chat.exit();
    assert_eq!(endings(&world), ["denied", "denied"]);
}

#[test]
fn the_model_and_the_mode_change_from_the_next_message_on() {
    let (world, server) = (World::new(), serve([done(), write("a", ""), done()]));
    let mut chat = world.chat(&server, &[]);
    chat.ask("one");
    assert_has(chat.ask("/model openai/gpt-5"), "OPENAI_API_KEY");
    chat.ask("/model mock/other");
    chat.press("/permission all\r");
    chat.expect("the modes are ask, assisted and full");
    chat.press("\x15");
    chat.expect_draft("›");
    chat.ask("/permission assisted");
    assert!(chat.status().starts_with("mock/other · assisted"));
    chat.ask("two");
    chat.exit();
    assert!(world.has("a"));
    assert_eq!(server.requests()[1].body["model"], "other");
    let resumed = events(&world).into_iter().find(|event| event["type"] == "run_resumed").unwrap();
    assert_eq!([&resumed["model"], &resumed["mode"]], ["other", "assisted"]);
}

#[test]
fn compact_keeps_the_persons_words_and_drops_the_bulk() {
    let world = World::with(&[("big", &"bulk\n".repeat(1500))]);
    let server = serve([read("big"), Answer::text("It is big."), done()]);
    let mut chat = world.chat(&server, &[]);
    chat.ask("never use tabs");
    assert_has(chat.ask("/compact"), "shortened the history");
    assert_has(chat.ask("/compact"), "as short as");
    chat.ask("go on");
    chat.exit();
    let request = server.requests()[2].body.to_string();
    ["never use tabs", "It is big.", "go on"].iter().for_each(|part| assert_has(&request, part));
    assert_lacks(request, "bulk");
}

#[test]
fn an_earlier_run_is_listed_told_again_and_continued() {
    let world = World::new();
    let server = serve([write("a", "").with_text("I will **write**."), done()]);
    let paused = world.against(&server, &[]);
    let id = paused.result["run_id"].as_str().unwrap();
    let mut chat = world.chat(&server, &["--read-only"]);
    assert_has(chat.ask("/resume last"), "this chat is read-only");
    chat.exit();

    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("/resume"), &format!("{id}  do the task"));
    assert_has(chat.ask("/resume nosuch"), "nosuch");
    assert_has(chat.ask(&format!("/resume {}", &id[..6])), "do the task\n\n  I will write.");
    assert_has(chat.ask("/resume"), "Allow?");
    chat.ask("y");
    assert_has(chat.exit(), &format!("/resume {id}"));
    assert!(world.has("a"));
    assert_eq!(endings(&world), ["approval_required", "completed"]);
}

#[test]
fn with_a_worktree_every_message_works_on_the_copy() {
    let world = World::with(&[("f", "one\n")]);
    world.commit_all();
    let server = serve([edit("f", "one", "two"), done(), edit("f", "two", "three"), done()]);
    let mut chat = world.chat(&server, &[FULL, &["--worktree", "--check", "test -f f"]].concat());
    assert_has(chat.ask("first"), "/apply");
    chat.ask("second");
    assert_has(chat.ask("/diff"), "-one\n  +three");
    chat.ask("/check");
    assert_eq!(world.read("f"), "one\n");
    let requested = world.recorded("call_requested");
    assert_eq!(requested.last().unwrap()["caller"], "user");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("f"), "three\n");
}

#[test]
fn a_refused_resume_leaves_the_worktree_in_force() {
    let world = World::with(&[("f", "one\n"), ("check", "#!/bin/sh\n")]);
    world.chmod("check", 0o755);
    world.play(&["--check", "./check"], [done()]);
    world.shell("rm check");
    world.commit_all();
    let server = serve([edit("f", "one", "two"), done()]);
    let mut chat = world.chat(&server, &[FULL, &["--worktree"]].concat());
    assert_has(chat.ask("/resume last"), "./check");
    assert_has(chat.ask("go"), "/apply");
    assert_eq!(world.read("f"), "one\n");
}
