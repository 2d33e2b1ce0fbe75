use probatum_testkit::Answer;
use serde_json::json;

use super::door::{Door, PROMPT, full};
use crate::world::*;

through_every_door!(
    undo_keeps_a_users_edit,
    a_dirty_worktree_is_kept,
    the_record_holds_no_secret_and_no_body
);

fn undo_keeps_a_users_edit(door: Door) {
    let world = World::with(&[("a", "old"), ("b", "old")]);
    door.play(&world, full(), [bash("printf new | tee a b"), done()]);
    world.write("a", "mine");
    let files = || [world.read("a"), world.read("b")];

    let (is_applied, told) = door.undo(&world, &json!({}));
    assert_eq!((is_applied, files()), (false, ["mine", "new"].map(str::to_owned)));
    assert_has(told.replace('_', " "), "changed since");
    assert!(door.undo(&world, &json!({ "skip_conflicts": true })).0);
    assert_eq!(files(), ["mine", "old"]);
}

fn a_dirty_worktree_is_kept(door: Door) {
    let world = World::with(&[("code", "old\n"), ("edited", "one\n"), ("staged", "one\n")]);
    world.commit_all();
    world.shell("echo two | tee -a edited staged untracked; git add staged");
    let dirt = || {
        world.shell("git status --short -- ':!code'; git diff -- ':!code'; git diff --cached; cat untracked")
    };
    let before = dirt();

    let options = json!({ "permission": "full", "checks": ["grep -q new code"] });
    door.play(&world, options, [edit("code", "old", "new"), done()]).assert_is([
        "succeeded",
        "completed",
        "proven",
    ]);
    assert_eq!(dirt(), before);
    assert!(door.undo(&world, &json!({})).0);
    assert_eq!((dirt(), world.read("code")), (before, "old\n".to_owned()));
}

fn the_record_holds_no_secret_and_no_body(door: Door) {
    const SECRET: &str = "hunter2-0123456789";
    let world = World::with(&[("f", &format!("a body that was read, and {SECRET}"))])
        .var("DEPLOY_TOKEN", SECRET);
    let answers = [
        read("f"),
        write("g", "a body that was written"),
        bash(&format!("cat g; test {SECRET}")),
        Answer::text("a body that was said"),
    ];
    let ended = door.play(&world, full(), answers);
    assert_eq!(ended.endings(), ["ok"; 4]);
    assert_has(&ended.results()[0], "a body that was read");
    assert_lacks(json!(ended.results()), SECRET);
    assert_lacks(&ended.shown, SECRET);

    let record = json!(ended.events).to_string();
    assert_has(&record, "cat g; test ");
    for absent in [SECRET, "a body", PROMPT] {
        assert_lacks(&record, absent);
    }
}
