//! The state directory over time: collecting it, refusing it, and opening one that an earlier version left.

mod fixtures;
mod gc;
mod refusals;
mod soundness;
mod wide;

use rusqlite::Connection;
use serde_json::Value;

use crate::world::*;

const LEDGER: &str = "../state/ledger.db";

fn database(world: &World) -> Connection {
    Connection::open(world.path(LEDGER)).unwrap()
}

#[track_caller]
fn succeed(world: &World, args: &[&str]) -> Said {
    let said = world.probatum(args);
    assert_eq!(said.code, 0, "{args:?}: {said:?}");
    said
}

/// The last line of a command's JSON.
#[track_caller]
fn report(world: &World, args: &[&str]) -> Value {
    succeed(world, &[args, &["--json"]].concat()).json_lines().pop().unwrap()
}

fn id_in(value: &Value) -> String {
    value["run_id"].as_str().unwrap().to_owned()
}

/// A run of one command.
fn finished_run(world: &World, command: &str) -> String {
    let played = world.play(FULL, [bash(command), done()]);
    played.assert_ended("succeeded", "completed", 0);
    id_in(&played.result)
}
