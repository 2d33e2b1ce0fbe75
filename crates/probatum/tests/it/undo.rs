//! Any change to the project can be taken back, and never over someone else's work.

mod files;
mod git;
mod people;
mod random;
mod unseen;

use std::process::Command;

use serde_json::{Value, json};

use crate::mcp::client::ok;
use crate::world::*;

#[track_caller]
fn run(world: &World, commands: &[&str]) -> Played {
    let played = world.play(FULL, commands.iter().map(|command| bash(command)).chain([done()]));
    assert!(played.endings().iter().all(|ending| *ending == "ok"), "{:?}", played.results());
    played
}

/// Undoes the last run, redoes it, and undoes it again.
#[track_caller]
fn goes_and_comes_back(world: &World, before: &str) {
    let after = world.whole_picture();
    assert_ne!(after, before);
    for (command, wanted) in [("undo", before), ("redo", &after), ("undo", before)] {
        world.json(&[command, "last"], 0);
        assert_eq!(world.whole_picture(), wanted, "after {command}");
    }
}

fn paths(files: &Value) -> Vec<&str> {
    files.as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn shell_made_changes_of_every_kind_go_and_come_back() {
    let world = World::with(&[
        ("text", "a"),
        ("gone/deep/f", "b"),
        ("tool", "c"),
        ("to_dir", "d"),
        ("to_file/f", "e"),
        ("sp ace\n", "f"),
    ]);
    world.shell("ln -s text link; ln -s text to_real; chmod 600 text; mkdir empty; printf '\\xff\\0' > $'\\xfe'");
    let before = world.picture();
    run(
        &world,
        &[
            "sed -i s/a/z/ text; rm -r gone $'\\xfe' sp*; rmdir empty; chmod +x tool; ln -sf tool link; rm to_real; echo r > to_real",
            "rm to_dir; mkdir to_dir; echo n > to_dir/f; rm -r to_file; echo n > to_file; mkdir -p new/deep; touch new/deep/f; chmod 555 new/deep",
        ],
    );
    let after = world.picture();

    assert_has(world.probatum(&["undo", "last", "--dry-run"]).out, "-z");
    assert_eq!(world.picture(), after);
    for _ in 0..2 {
        assert_eq!(world.json(&["undo", "last"], 0)["applied"], true);
        assert_eq!(world.picture(), before);
        assert_has(world.probatum(&["undo", "last"]).out, "Nothing to do");
        world.json(&["redo", "last"], 0);
        assert_eq!(world.picture(), after);
    }
    world.probatum(&["redo", "last"]).assert_refused("no undo to take back");
    assert_eq!(
        world.probatum(&["show", "last", "--json"]).out.matches("restore_finished").count(),
        4
    );
}

#[test]
fn uncommitted_work_survives_a_hard_reset() {
    let world = World::with(&[("a", "1\n"), ("b", "1\n"), (".gitignore", "build\n")]);
    world.commit_all();
    world.shell("echo dirty >> a; echo new > untracked; mkdir build");
    let before = world.picture();
    run(&world, &["sed -i s/1/2/ b; git reset -q --hard; git clean -qf; rm b"]);
    let undone = world.json(&["undo", "last"], 0);
    assert_eq!(world.picture(), before);
    assert_eq!(
        (&undone["not_covered"]["git_history"], &undone["not_covered"]["ignored"]),
        (&json!(false), &json!([]))
    );
}

#[test]
fn submodules_and_nested_repositories_and_a_huge_file_are_covered() {
    let world = World::with(&[("../library/f", "1"), ("nested/f", "1"), ("top", "")]);
    world.shell("git config --global user.name t; git config --global user.email t@example.com; git config --global protocol.file.allow always
        for repository in ../library nested; do git -C $repository init -q; git -C $repository add f; git -C $repository commit -qm f; done
        git init -q; git submodule -q add ../library module 2> /dev/null; truncate -s 65M huge");
    run(&world, &["echo 2 | tee module/f nested/f >> huge"]);
    world.json(&["undo", "last"], 0);
    assert_eq!([world.read("module/f"), world.read("nested/f")], ["1", "1"]);
    assert_eq!(world.path("huge").metadata().unwrap().len(), 65 << 20);
}

#[test]
fn a_later_edit_is_a_conflict_and_nothing_changes_unless_it_is_skipped() {
    let world = World::with(&[("a", "1"), ("b", "1")]);
    run(&world, &["echo 2 | tee a b"]);
    world.write("a", "mine");
    let before = world.picture();
    let refused = world.json(&["undo", "last"], 1);
    assert_eq!(
        (paths(&refused["conflicts"]), &refused["applied"], world.picture()),
        (vec!["a"], &json!(false), before)
    );
    assert_has(world.probatum(&["undo", "last"]).out, "--skip-conflicts");

    world.json(&["undo", "last", "--skip-conflicts"], 0);
    assert_eq!([world.read("a"), world.read("b")], ["mine", "1"]);
    world.write("b", "mine too");
    assert_eq!(paths(&world.json(&["redo", "last"], 1)["conflicts"]), ["b"]);
}

#[test]
fn what_others_changed_between_calls_stays() {
    let world = World::with(&[("theirs", "1"), ("shared", "1\n")]);
    let project = world.project.clone();
    world.converse(FULL, move |results| match results.len() {
        0 => bash("touch first; echo 2 >> shared"),
        1 => {
            std::fs::write(project.join("theirs"), "saved").unwrap();
            std::fs::write(project.join("shared"), "saved\n").unwrap();
            bash("touch second; echo 3 >> shared")
        }
        _ => done(),
    });
    assert_eq!(
        world.json(&["undo", "last"], 1)["conflicts"],
        json!([{ "path": "shared", "reason": "changed_between" }])
    );
    assert_eq!(
        paths(&world.json(&["undo", "last", "--skip-conflicts"], 0)["files"]),
        ["first", "second"]
    );
    assert_eq!([world.read("theirs"), world.read("shared")], ["saved", "saved\n3\n"]);
}

#[test]
fn undo_goes_back_to_just_before_a_call_and_the_model_hears_of_it() {
    let (world, server) = (
        World::new(),
        serve([bash("echo 1 > f"), bash("echo 2 > f"), write("g", ""), done(), done()]),
    );
    world.against(&server, FULL);
    world.probatum(&["undo", "last", "--to", "c9"]).assert_refused("has not made a call c9");
    world.json(&["undo", "last", "--to", "c2"], 0);
    assert!(world.read("f") == "1\n" && !world.has("g"));
    assert_has(
        world.resume(&server, &["go on"]).requests[4].user_texts().concat(),
        r#""g" deleted"#,
    );
    world.json(&["undo", "last"], 0);
    assert!(!world.has("f"));
}

#[test]
fn a_write_outside_the_project_is_listed_as_not_covered() {
    let world = World::new().configured("permissions: {workspaceOnly: false}");
    world.play(FULL, [write(world.path("../outside").to_str().unwrap(), ""), done()]);
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["external"][0]["call_id"], "c1");
}

#[test]
fn what_a_redo_had_to_skip_can_be_redone_later() {
    let world = World::with(&[("a", "1"), ("b", "1")]);
    run(&world, &["echo 2 | tee a b"]);
    world.json(&["undo", "last"], 0);
    world.write("a", "mine");
    world.json(&["redo", "last", "--skip-conflicts"], 0);
    world.write("a", "1");
    assert_eq!(paths(&world.json(&["redo", "last"], 0)["files"]), ["a"]);
}

#[test]
fn what_a_command_closed_to_its_owner_is_opened_again() {
    let (world, server) = (
        World::with(&[("f", "1"), ("d/f", "1")]),
        serve([bash("echo 2 | tee f d/f; chmod 0 f d"), done()]),
    );
    let before = world.picture();
    // In a namespace with another id, even root is an ordinary owner.
    let as_owner = |args: &[&str]| {
        world
            .program("unshare")
            .args(["--map-user=1000", "--map-group=1000", env!("CARGO_BIN_EXE_probatum")])
            .args(args)
            .output()
            .unwrap()
    };
    as_owner(&[
        "run",
        "task",
        "--permission",
        "full",
        "--model",
        "mock/model",
        "--base-url",
        &server.base_url(),
    ]);
    assert_eq!(world.mode("d"), 0);
    assert!(as_owner(&["undo", "last"]).status.success());
    assert_eq!(world.picture(), before);
}

#[test]
fn a_repository_that_the_run_has_renamed_gets_its_name_back() {
    let world = World::with(&[("a", "")]).on("landlock");
    world.commit_all();
    // With no config and no hooks, nothing in it is protected.
    world.shell("rm -r .git/config .git/hooks");
    let before = world.whole_picture();
    world.call([bash("mkdir away; mv .git away/moved; touch b")]);
    assert!(world.has("away/moved"));
    goes_and_comes_back(&world, &before);
}

#[test]
fn a_failure_is_no_success_because_nobody_reads_of_it() {
    let world = World::with(&[("a", "1")]);
    run(&world, &["echo 2 > a"]);
    world.write("a", "mine");
    for failing in [&["undo", "last"][..], &["doctor"]] {
        let (_, unread) = std::io::pipe().unwrap();
        assert_eq!(world.command(failing).stdout(unread).status().unwrap().code(), Some(1));
    }
}
