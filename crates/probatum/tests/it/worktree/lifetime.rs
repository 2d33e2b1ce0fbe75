//! A worktree from the end of its run to `gc`, all from the person's own directory.

use serde_json::json;

use super::{APART, committed, count_worktrees, work, worktree_of};
use crate::users::everywhere;
use crate::world::*;

const GC: &[&str] = &["gc", "--older-than", "0s"];

everywhere![resume_diff_and_undo_act_on_the_worktree];

fn resume_diff_and_undo_act_on_the_worktree(world: World) {
    world.write("a", "0\n");
    world.commit_all();
    let server = serve([bash("echo 1 >a"), done(), bash("echo 2 >a; git status -s"), done()]);
    world.against(&server, APART);
    assert_has(world.probatum(&["diff", "last"]).out, "+1");
    assert_has(world.probatum(&["apply", "last"]).out, "not proven");

    assert_eq!(world.resume(&server, &["go on"]).results()[1]["stdout"], " M a\n");
    assert_eq!(world.read("a"), "1\n");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("a"), "2\n");

    assert_has(world.probatum(&["undo", "last"]).out, "probatum apply");
    assert_eq!(world.read("a"), "2\n");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("a"), "0\n");

    world.json(GC, 0);
    assert_eq!(count_worktrees(&world), (0, 0));
}

#[test]
fn gc_keeps_a_worktree_until_its_changes_are_taken_or_dropped() {
    let world = committed(&[("a", "")]);
    let [taken, undone, removed, by_hand] =
        ["echo 1 >b", "echo 2 >c", "echo 3 >d", "true"].map(|script| work(&world, script));
    let id = |played: &Played| played.result["run_id"].as_str().unwrap().to_owned();
    std::fs::write(worktree_of(&by_hand).join("a"), "by hand").unwrap();
    let collected = world.json(GC, 0);
    assert_eq!(collected["removed"], json!([]));
    assert!(collected["kept"].as_array().unwrap().iter().all(|kept| kept["reason"] == "unapplied"));
    assert_has(world.probatum(GC).out, "`apply` takes them");

    world.json(&["apply", &id(&taken)], 0);
    world.json(&["undo", &id(&undone)], 0);
    world.shell(&format!("git worktree remove --force {}", worktree_of(&removed).display()));
    world.probatum(&["resume", &id(&removed), "more"]).assert_refused("has been removed");
    world.json(&[GC, &["--dry-run"]].concat(), 0);
    assert_eq!(count_worktrees(&world), (4, 3));
    assert_eq!(
        world.json(GC, 0)["kept"],
        json!([{ "run_id": id(&by_hand), "reason": "unapplied" }])
    );
    assert_eq!(count_worktrees(&world), (1, 1));

    world.json(&["apply", "last"], 0);
    assert_eq!(world.shell("cat a b; ls"), "by hand1\na\nb\n");
}

#[test]
fn gc_removes_the_worktree_of_a_run_that_never_began_and_not_of_one_it_does_not_know() {
    let world = committed(&[("a", "")]);
    let [unbegun, unknown] = ["true", "echo work >a"].map(|script| work(&world, script));
    let ledger = rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    ledger.execute_batch("DELETE FROM seals; DELETE FROM events").unwrap();
    let run = unknown.result["run_id"].as_str().unwrap();
    ledger.execute("DELETE FROM runs WHERE id = ?", [run]).unwrap();
    drop(ledger);

    world.json(GC, 0);
    assert!(!worktree_of(&unbegun).exists() && worktree_of(&unknown).exists());
    assert_eq!(count_worktrees(&world), (1, 1));
}
