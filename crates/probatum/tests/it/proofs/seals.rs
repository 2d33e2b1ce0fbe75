//! What becomes of a run whose ledger is changed after its seal.

use probatum_core::Digest;
use probatum_store::{Durability, Store};
use rusqlite::Connection;

use super::*;

fn ledger(world: &World) -> Connection {
    Connection::open(world.path("../state/ledger.db")).unwrap()
}

/// Edits the events and mends every link, as anyone who can write the database could.
fn rewrite(world: &World) {
    let (ledger, mut prev) = (ledger(world), None::<Digest>);
    let events = statement(world)["predicate"]["events"].take();
    for (seq, text) in (1..).zip(events.as_array().unwrap()) {
        let text = text.as_str().unwrap().replace("echo good", "echo nice");
        let mut event: Value = serde_json::from_str(&text).unwrap();
        event["prev"] = json!(prev);
        let (text, hash) = (event.to_string(), Digest::of(event.to_string()));
        let update = "UPDATE events SET record = ?, hash = ? WHERE seq = ?";
        ledger.execute(update, (text, hash.0, seq)).unwrap();
        prev = Some(hash);
    }
}

#[track_caller]
fn assert_nothing_vouches(world: &World, cause: &str) {
    let history = world.probatum(&["show", "last", "--json"]);
    assert_eq!(history.code, 0, "the chain itself is whole: {history:?}");
    assert_fails(&world.probatum(&["export", "last", "-o", "../again.json"]), cause);
    assert_fails(&world.probatum(&["verify", "last"]), cause);
    assert_fails(&world.probatum(&["resume", "last", "go on"]), cause);
    assert!(!world.has("../again.json"));
    assert_eq!(world.probatum(&["show", "last", "--json"]).out, history.out);
}

#[test]
fn a_rewritten_cut_or_unsealed_ledger_is_refused() {
    let alterations: [fn(&World); 3] = [
        rewrite,
        |world| ledger(world).execute_batch("DELETE FROM events WHERE seq > 4").unwrap(),
        |world| ledger(world).execute_batch("DELETE FROM seals").unwrap(),
    ];
    for alter in alterations {
        let world = proven(World::new());
        alter(&world);
        assert_nothing_vouches(&world, "does not fit its seal");
    }
}

#[test]
fn a_seal_by_someone_elses_key_is_refused() {
    let world = proven(World::new());
    let store = Store::open(&world.path("../state")).unwrap().signing_with(SEED.parse().ok());
    let run = store.find_run("last", &world.project).unwrap();
    let end = store.sealed(run).unwrap().events.pop().unwrap();
    store.append(run, serde_json::from_str(&end).unwrap(), Durability::Crash).unwrap();
    assert_nothing_vouches(&world, "sealed by another key");
}

#[test]
fn each_end_is_sealed_and_what_follows_it_stays_out() {
    let world = World::with(&[("state", "bad")]);
    let server = serve([bash("echo good > state"), done()]);
    let paused = world.against(&server, &["--check", "grep -q good state"]);
    paused.assert_ended("paused", "approval_required", 2);
    world.json(&["approve", "last"], 0);
    assert_eq!(world.json(&["verify", "last"], 2)["summary"]["outcome"], "paused");

    world.resume(&server, &[]).assert_proven();
    export(&world);
    let before = world.read(PROOF);
    world.json(&["undo", "last"], 0);
    assert_has(world.probatum(&["export", "last", "-o", PROOF]).out, "as the run ended");
    assert_eq!(world.read(PROOF), before);

    world.json(&["gc", "--older-than", "0s"], 0);
    let seals = ledger(&world).query_row("SELECT count(*) FROM seals", [], |row| row.get(0));
    assert_eq!(seals, Ok(0));
    world.json(&["verify", PROOF], 0);
}

#[test]
fn a_run_has_no_proof_while_it_goes_on() {
    let world = World::with(&[("state", "good")]);
    world.shell("mkfifo pipe");
    let server = serve([done(), bash("cat pipe"), done()]);
    world.against(&server, CHECKED).assert_proven();
    let live = Live::start(&mut world.command(&["resume", "last", "more"]));
    let held = world.hold("pipe");
    world.probatum(&["export", "last", "-o", PROOF]).assert_refused("has not ended");
    assert_eq!(world.json(&["verify", "last"], 2)["status"], "not_proven");
    drop(held);
    live.finish(&server).assert_proven();
    world.json(&["verify", "last"], 0);
}
