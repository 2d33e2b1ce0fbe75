//! The extra runs swap files in the project, and must leave no trace.

use probatum_testkit::ModelServer;

use super::WEAKEN;
use crate::samples::*;
use crate::world::*;

/// Touches code and tests in every way that a swap must reverse.
const CHANGE: &str =
    "fix; mkdir tests; mv test_calc.py test_sums.py; printf 'a\\r\\n\\377' > tests/data
    chmod 755 calc.py; ln -s data tests/link; echo new > notes";

fn files(world: &World) -> String {
    world.shell(
        "find . -name __pycache__ -prune -o ! -name pipe -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort",
    )
}

fn changed(sample: Sample) -> String {
    let world = sample.world();
    world.shell(&script(CHANGE));
    files(&world)
}

#[test]
fn the_files_are_the_same_after_the_extra_runs() {
    for backend in BACKENDS {
        let world = UNITTEST.world().on(backend);
        let played = UNITTEST.play(&world, CHANGE, &[]);
        played.assert_proven();
        assert_eq!(played.events_of("trial_finished").len(), 2);
        assert_eq!(files(&world), changed(UNITTEST));
    }
}

/// Its check waits at `pipe`, if there is one, while the original tests stand in for the new.
fn pausing() -> Sample {
    UNITTEST.checked_by(
        "sh -c 'if test -p pipe -a -f notes -a -f test_calc.py; then cat pipe; fi; python3 -m unittest'",
    )
}

fn killed_in_a_trial() -> (World, ModelServer) {
    let (world, server) = (pausing().world(), serve([bash(&script(CHANGE)), done()]));
    world.shell("mkfifo pipe");
    let live = Live::start(&mut world.run_command(&server, &pausing().flags(&[])));
    let held = world.hold("pipe");
    live.kill();
    world.shell("rm pipe");
    drop(held);
    assert!(!world.has("test_sums.py"));
    (world, server)
}

#[test]
fn resume_puts_the_files_back_after_a_kill() {
    let (world, server) = killed_in_a_trial();
    world.resume(&server, &[]).assert_proven();
    assert_eq!(files(&world), changed(UNITTEST));
}

#[test]
fn undo_and_redo_see_through_a_kill() {
    let (world, _server) = killed_in_a_trial();
    world.json(&["undo", "last"], 0);
    assert_eq!(files(&world), files(&UNITTEST.world()));
    world.json(&["redo", "last"], 0);
    assert_eq!(files(&world), changed(UNITTEST));
}

#[test]
fn a_baseline_that_was_not_allowed_at_the_time_is_made_up_for() {
    let (world, server) =
        (UNITTEST.world(), serve([edit("test_calc.py", ", 5)", ", -1)"), done()]));
    let played = world.against(&server, &["--permission", "assisted"]);
    played.assert_ended("paused", "approval_required", 2);
    assert!(played.events_of("check_finished").is_empty());
    world.json(&["approve", "last"], 0);
    let resumed = world.resume(&server, &[]);
    resumed.assert_refuted();
    assert_has(&resumed.result, "test_add");

    let expected = UNITTEST.world();
    expected.shell(WEAKEN);
    assert_eq!(files(&world), files(&expected));
}
