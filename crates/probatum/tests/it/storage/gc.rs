//! `probatum gc`

use std::fs;

use probatum_core::{Body, ContentStore, Event, Restore, RunId};
use probatum_store::{Durability, Store};
use rustix::process::Signal;
use serde_json::json;

use super::*;

const EVERYTHING: &[&str] = &["gc", "--older-than", "0s"];
/// Leaves a megabyte in the store that no later run shares.
const BULKY: &str = "head -c 1000000 /dev/urandom > bulk";

fn bulky_run(world: &World) -> String {
    let run = finished_run(world, BULKY);
    fs::remove_file(world.path("bulk")).unwrap();
    run
}

fn listed(world: &World) -> Vec<String> {
    report(world, &["runs"]).as_array().unwrap().iter().map(id_in).collect()
}

fn rows(world: &World, table: &str) -> u32 {
    database(world)
        .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))
        .unwrap()
}

fn store(world: &World) -> Store {
    Store::open(&world.path("../state")).unwrap()
}

#[test]
fn a_removed_run_leaves_nothing_and_its_space_is_given_back() {
    let world = World::new();
    let run = bulky_run(&world);
    let (logs, temp) = (format!("../state/runs/{run}"), format!("../tmp/probatum-{run}"));
    world.write(&format!("{temp}/read-only/left"), "x");
    world.chmod(&format!("{temp}/read-only"), 0o500);
    assert_has(succeed(&world, &["gc"]).out, "Removed 0 runs");

    let before = world.bytes(LEDGER);
    assert_eq!(report(&world, &[EVERYTHING, &["--dry-run"]].concat())["removed"], json!([run]));
    assert!(world.bytes(LEDGER) == before && world.has(&logs) && world.has(&temp));

    let collected = report(&world, EVERYTHING);
    assert_eq!(collected["removed"], json!([run]));
    assert_eq!(collected["bytes_after"], world.bytes(LEDGER).len());
    assert!(before.len() > 1_000_000 && world.bytes(LEDGER).len() < 100_000);
    assert_eq!(["runs", "events", "content"].map(|table| rows(&world, table)), [0; 3]);
    assert!(!world.has(&logs) && !world.has(&temp));
    world.probatum(&["show", &run]).assert_refused("no run matches");
}

#[test]
fn the_least_recently_used_runs_go_until_the_rest_fit() {
    let world = World::new();
    let [first, second, third, fourth] = [(); 4].map(|()| bulky_run(&world));
    store(&world)
        .append(first.parse().unwrap(), Event::RestoreFinished, Durability::Crash)
        .unwrap();
    for flags in [&["--dry-run"][..], &[]] {
        let collected = report(&world, &[&["gc", "--max-size", "2.5MB"], flags].concat());
        assert_eq!(
            (&collected["removed"], &collected["fits"]),
            (&json!([second, third]), &json!(true))
        );
    }
    assert_eq!(listed(&world), [fourth, first]);
    assert!(world.bytes(LEDGER).len() < 2_500_000);
}

#[test]
fn a_kept_run_keeps_the_content_that_a_removed_one_stored() {
    let world = World::with(&[("a/b/c/shared", "shared\n")]);
    let old = bulky_run(&world);
    let kept = finished_run(&world, "rm -r a; echo new > new");
    assert_eq!(report(&world, &["gc", "--max-size", "500kB"])["removed"], json!([old]));
    assert_has(succeed(&world, &["diff", &kept]).out, "-shared");
    succeed(&world, &["undo", &kept]);
    assert_eq!(world.read("a/b/c/shared"), "shared\n");
    succeed(&world, &["gc"]);
    succeed(&world, &["redo", &kept]);
    assert_eq!((world.read("new").as_str(), world.has("a")), ("new\n", false));
}

#[test]
fn a_paused_run_stays_and_the_missed_size_is_reported() {
    let world = World::with(&[("file", "before\n")]);
    let server = serve([bash("echo after > file"), done()]);
    let paused = id_in(&world.against(&server, &[]).result);
    finished_run(&world, "true");
    let said = succeed(&world, &["gc", "--max-size", "1kB"]).out;
    ["Removed 1 run.", &format!("{paused}: paused"), "the kept runs need the rest"]
        .into_iter()
        .for_each(|part| assert_has(&said, part));
    assert_eq!(report(&world, &["gc", "--max-size", "1kB"])["fits"], false);

    succeed(&world, &["approve", &paused]);
    succeed(&world, &["resume", &paused]);
    assert_eq!(world.read("file"), "after\n");
    succeed(&world, &["undo", &paused]);
    assert_eq!(world.read("file"), "before\n");
}

#[test]
fn a_live_run_stays_and_so_does_a_killed_one() {
    let world = World::with(&[("file", "before\n")]);
    let old = bulky_run(&world);
    let wait = "echo after > file; timeout 60 sh -c 'until [ -e go ]; do sleep 0.05; done'";
    let server = serve([bash(wait), done()]);
    let mut live = Live::start(&mut world.run_command(&server, FULL));
    let run = id_in(&live.wait_for("job_started"));

    let collected = report(&world, EVERYTHING);
    assert_eq!(collected["removed"], json!([old]));
    assert_eq!(collected["kept"], json!([{ "run_id": run, "reason": "in_use" }]));
    assert!(world.bytes(LEDGER).len() < 500_000);

    live.signal(Signal::KILL);
    drop(store(&world).own(run.parse().unwrap()).unwrap());
    assert_eq!(
        report(&world, EVERYTHING)["kept"],
        json!([{ "run_id": run, "reason": "unfinished" }])
    );
    assert_eq!(world.shell("ls ../state/pins"), "");
    world.write("go", "");
    // The kill may have come before the job had begun, which pauses a resume. Undo works either way.
    succeed(&world, &["undo", &run]);
    assert_eq!(world.read("file"), "before\n");
}

#[test]
fn a_finished_run_stays_while_something_of_it_is_unsettled() {
    let world = World::new();
    let runs = [(); 3].map(|()| finished_run(&world, "echo one"));
    let [undoing, working, damaged] = runs.each_ref().map(|run| run.parse::<RunId>().unwrap());
    let undo = Event::RestoreStarted {
        restore: Restore::Undo { to: None },
        plan: Body::of(b"[]"),
        skips_conflicts: false,
    };
    let job =
        json!({ "type": "job_started", "job_id": "j2", "command": "serve", "network": false });
    for (run, event) in [(undoing, undo), (working, serde_json::from_value(job).unwrap())] {
        store(&world).append(run, event, Durability::Crash).unwrap();
    }
    let alter = "UPDATE events SET record = replace(record, 'echo one', 'echo two') WHERE run = ?";
    database(&world).execute(alter, [damaged.to_string()]).unwrap();

    let content = rows(&world, "content");
    let kept = [(damaged, "damaged"), (undoing, "unfinished_undo"), (working, "running_jobs")];
    let kept = kept.map(|(run, reason)| json!({ "run_id": run, "reason": reason }));
    assert_eq!(report(&world, EVERYTHING)["kept"], json!(kept));
    assert_eq!((rows(&world, "runs"), rows(&world, "content")), (3, content));
}

#[test]
fn content_that_an_owner_relies_on_stays_before_any_event_names_it() {
    let world = World::with(&[("file", "stored by the old run")]);
    let old = finished_run(&world, "true");
    let store = store(&world);
    let owner = store.own(store.create_run(&world.project).unwrap()).unwrap();
    let reused = store.put(b"stored by the old run").unwrap();

    assert_eq!(report(&world, EVERYTHING)["removed"], json!([old]));
    assert_eq!(store.get_text(reused).unwrap(), "stored by the old run");
    assert_eq!(rows(&world, "content"), 1);
    assert!(store.own(old.parse().unwrap()).is_err());
    drop(owner);
    succeed(&world, EVERYTHING);
    assert_eq!(rows(&world, "content"), 0);
}

#[test]
fn the_next_gc_completes_one_that_was_killed() {
    let world = World::new();
    let run = bulky_run(&world);
    world.write(&format!("../tmp/probatum-{run}/left"), "x");
    // What the first transaction leaves.
    database(&world)
        .execute_batch("DELETE FROM events; DELETE FROM seals; DELETE FROM runs")
        .unwrap();
    succeed(&world, &["gc"]);
    assert_eq!(world.shell("find ../state/runs ../tmp -mindepth 1"), "");
    assert!(world.bytes(LEDGER).len() < 100_000);
}

#[test]
fn a_link_in_place_of_a_temporary_directory_is_not_followed() {
    let world = World::with(&[("precious", "x")]);
    let run = finished_run(&world, "true");
    world.shell(&format!("ln -s \"$PWD\" ../tmp/probatum-{run}"));
    succeed(&world, EVERYTHING);
    assert!(world.has("precious"));
}

#[test]
fn a_bad_limit_is_refused() {
    let world = World::new();
    for age in ["30", "-1d", "soon", "", "1y", "99999999999999999999d"] {
        world.probatum(&["gc", "--older-than", age]).assert_refused("not an age");
    }
    for size in ["500", "-1GB", "GB", "", "5 parsecs", "NaN", "inf"] {
        world.probatum(&["gc", "--max-size", size]).assert_refused("not a size");
    }
}
