//! Kills the real binary in the middle of random scripts, and has a checker judge what is left. See
//! `docs/contributing/crash-simulation.md`.

mod checker;
mod files;
mod hooked_turns;
mod killer;
mod person;
mod script;
mod tally;
mod workflow;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{env, thread};

use hooked_turns::HookedTurns;
use killer::{Killer, RESTORING, Strikes, Visit};
use parking_lot::Mutex;
use person::{Failure, Trial};
use script::Script;
use tally::Tally;

use crate::world::{World, assert_has, assert_lacks, bash};

const SHORT_RUN_KILLS: u64 = 50;
const WORKERS: usize = 2;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name}={value}")))
}

/// Calls `trial` with 0, 1, 2 and so on, until it has none left or one fails. It also says how to replay each.
fn run_all(
    trial: impl Fn(usize, &Tally) -> Option<(String, Result<Tally, Failure>)> + Sync,
) -> Tally {
    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let total = Mutex::new(Tally::default());
    let work = || {
        while !has_failed.load(Ordering::SeqCst) {
            let so_far = total.lock().clone();
            let Some((name, outcome)) = trial(next.fetch_add(1, Ordering::SeqCst), &so_far) else {
                break;
            };
            match outcome {
                Ok(tally) => total.lock().add(tally),
                Err(failure) => {
                    has_failed.store(true, Ordering::SeqCst);
                    panic!("{failure}\n{name}");
                }
            }
        }
    };
    thread::scope(|scope| (0..WORKERS).for_each(|_| drop(scope.spawn(work))));
    total.into_inner()
}

#[test]
fn random_scripts_survive_random_kills() {
    let first = setting("PROBATUM_SIM_SEED").unwrap_or(1);
    let kills = setting("PROBATUM_SIM_KILLS").unwrap_or(SHORT_RUN_KILLS);
    let tally = run_all(|index, so_far| {
        let seed = first + index as u64;
        let replay = format!(
            "Replay: PROBATUM_SIM_SEED={seed} PROBATUM_SIM_KILLS=0 cargo xtask test random_kills"
        );
        let run = || match seed % 5 {
            0 => HookedTurns::seeded(seed).run(),
            _ => Trial::seeded(seed).run(),
        };
        (index == 0 || so_far.kills() < kills).then(|| (replay, run()))
    });
    println!("{tally}");
}

#[test]
fn one_script_survives_a_kill_at_every_boundary() {
    let seed = setting("PROBATUM_SIM_SWEEP");
    let script = || seed.map_or_else(Script::short, Script::seeded);
    let visits = Trial::new(script(), Strikes::Never).run().unwrap().visits;
    let tally = run_all(|index, _| {
        let visit = visits.get(index)?;
        Some((
            format!("Killed at {visit}"),
            Trial::new(script(), Strikes::Once(visit.clone())).run(),
        ))
    });
    println!("{tally}");
    assert!(visits.len() > 50, "{visits:?}");
    // Only with a background job does the number of events depend on the scheduler.
    assert!(seed.is_some() || tally.kills() == visits.len() as u64, "a boundary was missed");
}

#[test]
fn a_kill_while_input_is_being_closed_leaves_no_job_waiting() {
    let strikes = Strikes::Once(Visit { point: "job.closing".to_owned(), nth: 1 });
    assert_eq!(Trial::new(Script::interactive(), strikes).run().unwrap().kills(), 1);
}

#[test]
fn readers_that_ran_together_are_joined_after_a_kill() {
    let strikes = Strikes::Once(Visit { point: "job.assigned".to_owned(), nth: 2 });
    assert_eq!(Trial::new(Script::two_readers(), strikes).run().unwrap().kills(), 1);
}

#[test]
fn a_killed_restore_that_is_completed_much_later_can_be_taken_back() {
    // Each command, with how many paths it changes.
    let commands =
        [("rm -r data", 2), ("rm -r data; echo flat > data", 2), ("mv data b; ln -s b data", 4)];
    for (command, paths) in commands {
        for point in ["restore.cleared", "restore.put_back"] {
            for nth in 1..=paths {
                println!("{command}: killed at {point} {nth}");
                kill_undo_and_redo(command, &Visit { point: point.to_owned(), nth });
            }
        }
    }
}

fn kill_undo_and_redo(command: &str, visit: &Visit) {
    let world = World::with(&[(".gitignore", "data"), ("data/file", "kept")]);
    let files = || world.shell("find . -printf '%p %y\\n' | sort; grep -r . . | sort");
    let before = files();
    world.call([bash(command)]);
    let after = files();
    for (restore, expected) in [("undo", &before), ("redo", &after)] {
        let mut killer = Killer::new(&world, Strikes::Once(visit.clone()));
        assert!(killer.run(world.command(&[restore, "last"]), RESTORING).unwrap().is_none());
        // A killed writer counts as living for a second after its log was last written.
        world.shell("touch -d '-1 sec' $(find ../state/runs -path '*/restore-*/records')");
        world.shell("rm -r ../faults");
        world.json(&[restore, "last"], 0);
        assert_eq!(&files(), expected);
    }
    world.json(&["undo", "last"], 0);
    assert_eq!(files(), before);
}

#[test]
fn without_the_started_receipt_the_checker_fails() {
    let strikes = Strikes::Once(Visit { point: "edit.written".to_owned(), nth: 1 });
    let trial = Trial::new(Script::short(), strikes).dropping("call_started");
    let Failure { violation, .. } = trial.run().unwrap_err();
    assert_has(violation, "an effect without a receipt");
}

#[test]
fn a_command_does_not_inherit_the_fault_points() {
    let world = World::new().var("PROBATUM_FAULTS", "/nowhere").var("ORDINARY", "1");
    let [result] = world.call([bash("env")]);
    assert_has(&result["stdout"], "ORDINARY=1");
    assert_lacks(&result["stdout"], "PROBATUM_FAULTS");
}
