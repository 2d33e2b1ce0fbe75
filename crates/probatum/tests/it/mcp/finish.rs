//! What `finish` tells a host, and what becomes of it.

use probatum_core::Digest;
use serde_json::{Value, json};

use super::client::{Host, failed, ok};
use crate::samples::UNITTEST;
use crate::world::{FULL, World, assert_has, assert_lacks};

const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";

fn calculator() -> (World, Host) {
    let world = UNITTEST.world();
    let host = world.session(&["--permission", "full", "--check", UNITTEST.check]);
    (world, host)
}

#[track_caller]
fn assert_outcome(finished: &Value, verdict: &str, status: &str) {
    let outcome = &finished["task_outcome"];
    assert_eq!([&finished["verdict"], &outcome["status"]], [verdict, status], "{finished:#}");
    assert_eq!(outcome["blocking"], status == "fail");
    assert_eq!(outcome["blocking_reasons"] != json!([]), status == "fail");
}

#[test]
fn a_refuted_session_is_repaired_proven_and_verified() {
    let (world, mut host) = calculator();
    assert_outcome(&host.finish(), "refuted", "fail");
    assert_lacks(world.probatum(&["show", "last"]).out, "probatum resume");
    ok(host.bash(FIX));
    let finished = host.finish();
    assert_outcome(&finished, "proven", "pass");
    assert_has(&finished["shown_by"], "test_add");

    world.json(&["export", "last", "-o", "../proof.json"], 0);
    world.json(&["verify", "../proof.json", "--tree", ".", "--rerun"], 0);
    world.json(&["undo", "last"], 0);
    assert_has(world.read("calc.py"), "a - b");
    assert_outcome(&host.finish(), "refuted", "fail");
}

#[test]
fn work_after_finish_makes_it_stale_and_a_look_does_not() {
    let (world, mut host) = calculator();
    ok(host.bash(FIX));
    ok(host.finish());
    let session = host.session.clone();
    ok(host.read("calc.py"));
    failed(host.call("write", json!({ "path": "a" })), "invalid_arguments");
    failed(host.write(".git/config", ""), "denied");
    assert_eq!(
        host.resume(&session)["finish"],
        json!({ "summary": "Done.", "verdict": "proven", "stale": false })
    );
    world.json(&["verify", "last"], 0);

    ok(host.bash("sed -i 's/0 - n/0 + n/' calc.py"));
    assert_eq!(host.resume(&session)["finish"]["stale"], true);
    world.probatum(&["verify", "last"]).assert_refused("is open");
    assert_outcome(&host.finish(), "refuted", "fail");
    world.json(&["verify", "last"], 2);
}

#[test]
fn a_persons_edit_makes_a_finish_stale_until_the_next() {
    let world = World::new();
    let mut host = world.session(&["--permission", "full", "--check", "true"]);
    ok(host.finish());
    world.write("a person's", "");
    let session = host.session.clone();
    assert_eq!(host.resume(&session)["finish"]["stale"], true);
    assert_outcome(&host.finish(), "proven", "pass");
    assert_eq!(host.resume(&session)["finish"]["stale"], false);
    world.json(&["verify", "last", "--tree", "."], 0);
}

#[test]
fn without_checks_it_warns_and_a_withheld_output_blocks() {
    let world = World::with(&[(".gitignore", "*.csv")]);
    let mut host = world.session(FULL);
    assert_outcome(&host.finish(), "unproven", "warn");

    ok(host.bash("printf 1,2 > a.csv"));
    let finished =
        host.call("finish", json!({ "summary": "Both.", "outputs": ["a.csv", "b.csv"] }));
    assert_outcome(&finished, "refuted", "fail");
    let items = json!([
        { "path": "a.csv", "sha256": Digest::of("1,2"), "bytes": 3 },
        { "path": "b.csv", "sha256": null, "bytes": null },
    ]);
    assert_eq!(
        finished["task_outputs"],
        json!({ "items": items, "verified_count": 1, "missing_count": 1 })
    );
    assert_outcome(&host.finish(), "refuted", "fail");

    ok(host.write("b.csv", ""));
    assert_outcome(
        &host.call("finish", json!({ "summary": "No.", "status": "blocked" })),
        "unproven",
        "fail",
    );
    assert_outcome(&host.finish(), "unproven", "warn");
}

#[test]
fn a_weakened_test_is_refuted_and_a_changed_one_waits_for_the_owner() {
    let (world, mut host) = calculator();
    ok(host.bash("sed -i 's/add(2, 3), 5/add(2, 3), -1/' test_calc.py"));
    assert_outcome(&host.finish(), "refuted", "fail");

    ok(host.bash(&format!("{FIX}; sed -i 's/0 - n/0 + n/' calc.py; sed -i 's/3), -1/3), 5/; s/neg(1), -1/neg(1), 1/' test_calc.py")));
    let finished = host.finish();
    assert_outcome(&finished, "unproven", "fail");
    assert_has(&finished["advice"], &format!("probatum approve {}", host.session));
    assert_has(world.read("../log"), "waits for your review");
    assert_outcome(&host.finish(), "unproven", "fail");
    world.json(&["approve", "last"], 0);
    assert_outcome(&host.finish(), "proven", "pass");
    world.json(&["verify", "last"], 0);
}

#[test]
fn a_detected_check_is_approved_like_any_command() {
    let world = UNITTEST.world();
    let mut host = world.session(&["--permission", "assisted"]);
    ok(host.read("calc.py"));
    ok(host.call("edit", json!({ "path": "calc.py", "old_text": "a - b", "new_text": "a + b" })));
    failed(host.finish(), "approval_required");
    world.json(&["approve", "last"], 0);
    assert_outcome(&host.finish(), "proven", "pass");
}

#[test]
fn a_script_can_finish_and_its_calls_are_on_record() {
    let (world, mut host) = calculator();
    let source = format!(
        "await tools.bash({{command: {FIX:?}}}); return (await tools.finish({{summary: 'Done.'}})).verdict"
    );
    assert_has(ok(host.call("run_code", json!({ "source": source }))), "proven");
    let callers =
        Vec::from_iter(world.recorded("call_requested").iter().map(|call| call["caller"].clone()));
    assert_eq!(json!(callers), json!(["host", "host", { "parent": "c2" }, { "parent": "c2" }]));
    world.json(&["verify", "last"], 0);
}
