//! `apply`, on files that the person has or has not changed meanwhile.

use serde_json::json;

use super::{committed, work, worktree_of};
use crate::world::*;

const LISTING: &str = "find . -mindepth 1 -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort";

#[test]
fn every_kind_of_change_arrives_exactly_and_only_once() {
    let world = committed(&[
        ("gone/a", ""),
        ("tool", ""),
        ("to_dir", ""),
        ("to_file/a", ""),
        ("old", "moved"),
    ]);
    let played = work(
        &world,
        r"rm -r gone to_dir to_file; mkdir -p to_dir/deep; touch to_dir/deep/a to_file; chmod +x tool; mv old ./'-new [1]'
          printf '\0\377' >binary; printf '\357\273\277a\r\nb' >crlf; ln -s tool link",
    );
    assert_eq!(world.json(&["apply", "last"], 0)["applied"], true);
    let in_worktree = format!("cd {}; {LISTING}", worktree_of(&played).display());
    assert_eq!(world.shell(LISTING), world.shell(&in_worktree));

    world.shell("rm binary");
    assert_eq!(world.json(&["apply", "last"], 0)["files"], json!([]));
    assert!(!world.has("binary"));
}

#[test]
fn both_sides_changes_to_one_file_are_merged_byte_for_byte() {
    let world = World::with(&[("same", "old"), ("mode", "old")]);
    world.write("latin1", b"caf\xe9\r\n2\r\n3\r\nend");
    world.commit_all();
    work(&world, "sed -i s/end/END/ latin1; echo new | tee same mode added");
    world.shell("sed -i s/caf/CAF/ latin1; echo new | tee same added; chmod 700 mode");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.bytes("latin1"), b"CAF\xe9\r\n2\r\n3\r\nEND");
    assert_eq!((world.read("mode"), world.mode("mode")), ("new\n".to_owned(), 0o700));
}

#[test]
fn a_conflict_changes_nothing_until_it_is_asked_for() {
    let world = committed(&[
        ("lines", "old\n"),
        ("deleted", "old"),
        ("binary", "\0"),
        ("folder/a", ""),
        ("free", ""),
    ]);
    work(
        &world,
        "echo run | tee -a binary | tee lines free folder/new; rm deleted; truncate -s 65M huge",
    );
    world.shell("echo person | tee -a binary | tee lines deleted; mv folder ../elsewhere; ln -s ../elsewhere folder");
    let before = world.shell(LISTING);

    let refused = world.json(&["apply", "last"], 1);
    let conflicts = [
        ("binary", "whole"),
        ("deleted", "whole"),
        ("folder/new", "obstructed"),
        ("huge", "not_kept"),
        ("lines", "lines"),
    ];
    assert_eq!(
        refused["conflicts"],
        json!(conflicts.map(|(path, reason)| json!({ "path": path, "reason": reason })))
    );
    assert_has(world.probatum(&["apply", "last"]).out, "--with-conflicts");
    assert_eq!(world.shell(LISTING), before);

    assert_eq!(world.json(&["apply", "last", "--with-conflicts"], 1)["applied"], true);
    assert_eq!(world.read("lines"), "<<<<<<< yours\nperson\n=======\nrun\n>>>>>>> the run's\n");
    assert_eq!(
        world.shell("cat free deleted binary; ls ../elsewhere"),
        "run\nperson\n\0person\na\n"
    );
}

#[test]
fn a_run_without_a_worktree_has_nothing_to_apply() {
    let world = World::new();
    world.call([write("a", "")]);
    world.probatum(&["apply", "last"]).assert_refused("had no worktree");
}
