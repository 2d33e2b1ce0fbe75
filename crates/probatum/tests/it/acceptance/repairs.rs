use serde_json::json;

use super::door::{Door, full};
use crate::world::*;

through_every_door!(
    the_loop_converges,
    the_loop_keeps_its_bounds,
    a_typescript_repair_is_proven,
    a_python_repair_is_proven
);

fn looping() -> World {
    World::new().configured(
        "checks: [{name: right, command: [grep, -qx, right, f]}]\n\
         loop: {execute: {input: do}, verify: {checks: true}, repair: {input: mend}, maxRepairs: 1}",
    )
}

fn the_loop_converges(door: Door) {
    let ended = door.play(
        &looping(),
        full(),
        [bash("echo wrong > f"), done(), bash("echo right > f"), done()],
    );
    ended.assert_is(["succeeded", "completed", "proven"]);
    assert_eq!(
        ended.each("loop_state", "state"),
        ["executing", "verifying", "repairing", "verifying", "succeeded"]
    );
}

fn the_loop_keeps_its_bounds(door: Door) {
    let attempts = ["a", "b", "right"].map(|word| [bash(&format!("echo {word} > f")), done()]);
    let ended = door.play(&looping(), full(), attempts.into_iter().flatten());
    ended.assert_is(["failed", "loop_exhausted", "refuted"]);
    assert_eq!(ended.requests.len(), 4);
}

/// A false "done" is sent back, and the repair after it is shown by a test that was red.
fn repair(door: Door, fixture: &str, check: &str, [path, old, new]: [&str; 3], shown_by: &str) {
    let world = World::new();
    probatum_testkit::require_recent_node();
    let runners = probatum_testkit::installed("test-runners", "node_modules/.bin");
    let search_path = format!("{}:{}", world.env["PATH"].display(), runners.display());
    world.shell(&format!(
        "cp -r '{}/../../examples/coding-evals/fixtures/{fixture}/.' .",
        env!("CARGO_MANIFEST_DIR")
    ));
    let (world, options) =
        (world.var("PATH", search_path), json!({ "permission": "full", "checks": [check] }));
    let ended = door.play(
        &world,
        options,
        [write("NEWS", "Mended."), done(), edit(path, old, new), done()],
    );
    ended.assert_is(["succeeded", "completed", "proven"]);
    assert_eq!(ended.endings(), ["ok", "not_proven", "ok", "ok"]);
    assert_has(&ended.shown, shown_by);
    assert_has(world.read(path), new);
}

fn a_typescript_repair_is_proven(door: Door) {
    repair(
        door,
        "numeric-sort",
        "npm test",
        ["src/median.ts", ".sort()", ".sort((a, b) => a - b)"],
        "values of different lengths",
    );
}

fn a_python_repair_is_proven(door: Door) {
    let mend = ["tags.py", "tags.append(tag)", "tags = [*tags, tag]"];
    repair(door, "shared-default", "python3 -m unittest", mend, "test_calls_share_nothing");
}
