use std::io::{ErrorKind, Write};

use probatum_testkit::Answer;
use serde_json::json;

use super::door::{Door, full};
use crate::world::*;

through_every_door!(
    an_abort_ends_the_job_and_the_run,
    a_timeout_ends_the_job_and_the_run,
    a_killed_run_is_resumed_and_repeats_nothing,
    spent_retries_are_no_success,
    no_progress_stops_the_run,
);

fn with_gate() -> World {
    let world = World::new();
    world.shell("mkfifo gate");
    world
}

fn an_abort_ends_the_job_and_the_run(door: Door) {
    let (world, server) = (with_gate(), serve([bash("cat gate; touch later"), done()]));
    let mut visit = door.start(&world, &server, full());
    let mut gate = world.hold("gate");
    visit.abort();
    let ended = visit.end();
    ended.assert_is(["aborted", "aborted", "unproven"]);
    assert_eq!(gate.write(b"x").unwrap_err().kind(), ErrorKind::BrokenPipe);
    assert_eq!((ended.endings(), world.has("later")), (vec!["interrupted"], false));
}

fn a_timeout_ends_the_job_and_the_run(door: Door) {
    let (world, server) = (with_gate(), serve([bash("cat gate; touch later"), done()]));
    let visit = door.start(&world, &server, json!({ "permission": "full", "timeout": 5 }));
    let mut gate = world.hold("gate");
    let ended = visit.end();
    ended.assert_is(["timeout", "run_timeout", "unproven"]);
    assert_eq!(gate.write(b"x").unwrap_err().kind(), ErrorKind::BrokenPipe);
    assert_eq!((ended.endings(), world.has("later")), (vec!["interrupted"], false));
}

fn a_killed_run_is_resumed_and_repeats_nothing(door: Door) {
    let (world, server) = (with_gate(), serve([bash("echo effect >> log; cat gate"), done()]));
    let visit = door.start(&world, &server, full());
    let mut gate = world.hold("gate");
    visit.kill();
    gate.write_all(b"the rest").unwrap();
    drop(gate);

    let ended = door.resume(&world, &server).end();
    ended.assert_is(["succeeded", "completed", "unproven"]);
    assert_eq!(ended.results()[0]["stdout"], "the rest");
    assert_eq!(world.read("log"), "effect\n");
}

fn spent_retries_are_no_success(door: Door) {
    let world = World::new().configured("runtime: {maxRetries: 2}");
    let down = || Answer::status(500, "down");
    let ended = door.play(&world, json!({}), [down(), down(), down(), done()]);
    ended.assert_is(["failed", "retries_exhausted", "unproven"]);
    assert_eq!(ended.requests.len(), 3);
}

fn no_progress_stops_the_run(door: Door) {
    let world = World::with(&[("f", "old")]);
    let ended = door.play(&world, full(), (0..20).map(|_| edit("f", "absent", "new")));
    ended.assert_is(["failed", "no_progress", "unproven"]);
    assert_eq!(ended.endings(), ["no_match"; 5]);
}
