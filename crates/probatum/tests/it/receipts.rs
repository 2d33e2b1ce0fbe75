//! What becomes of a command whose parent, or whose supervisor, is killed.

use std::fs::File;
use std::io::Write;

use probatum_testkit::{Answer, ModelServer};
use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::world::*;

pub(crate) const COMMAND: &str = "echo effect >> log; echo so far; cat gate; exit 3";

/// A run whose command has had its effect, and is held at the gate.
fn held(world: &World, server: &ModelServer) -> (Live, File) {
    world.shell("mkfifo gate");
    (Live::start(&mut world.run_command(server, FULL)), world.hold("gate"))
}

pub(crate) fn lose_job(world: &World, server: &ModelServer) {
    let (live, mut gate) = held(world, server);
    // More than both pipes hold, so this returns only once the supervisor has logged some output.
    gate.write_all(&b"so far\n".repeat(80_000)).unwrap();
    let [supervisor] = live.children()[..] else { panic!("not one child") };
    // Frozen, the supervisor cannot record an exit.
    kill_process(supervisor, Signal::STOP).unwrap();
    live.kill();
    kill_process(supervisor, Signal::KILL).ok();
}

#[test]
fn a_job_that_outlives_its_parent_is_joined_with_its_real_result() {
    for backend in BACKENDS {
        let (world, server) = (World::new().on(backend), serve([bash(COMMAND), done()]));
        let (live, mut gate) = held(&world, &server);
        live.kill();
        let mut resumed = Live::start(&mut world.command(&["resume", "last"]));
        resumed.wait_for("run_resumed");
        gate.write_all(b"the rest\n").unwrap();
        drop(gate);

        let played = resumed.finish(&server);
        let result = &played.results()[0];
        assert_eq!(
            (&result["exit_code"], &result["stdout"]),
            (&json!(3), &json!("so far\nthe rest\n"))
        );
        assert_eq!(
            (world.read("log"), &played.result["changed"]),
            ("effect\n".into(), &json!(["log"]))
        );
        assert!(played.events_of("job_started").is_empty());
    }
}

#[test]
fn an_unknown_effect_pauses_with_its_evidence_until_a_person_vouches_for_it() {
    let (world, server) = (World::new(), serve([bash(COMMAND), done()]));
    lose_job(&world, &server);
    let paused = world.resume(&server, &[]);
    paused.assert_ended("paused", "unknown_effect", 2);
    let pending = &paused.result["pending"][0];
    assert_eq!(
        ["kind", "call_id", "target"].map(|field| &pending[field]),
        ["unknown_effect", "c1", COMMAND]
    );
    assert_eq!((&pending["changed"], paused.requests.len()), (&json!(["log"]), 1));

    let again = world.probatum(&["resume", "last"]);
    assert_eq!(again.code, 2);
    for shown in [COMMAND, "It had printed", "log  added", "c1 --as committed"] {
        assert_has(&again.out, shown);
    }
    world.json(&["reconcile", "last", "c1", "--as", "committed"], 0);
    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(
        (&played.results()[0]["reconciled"], world.read("log")),
        (&json!("committed"), "effect\n".into())
    );
}

#[test]
fn a_call_reconciled_as_not_run_runs_again() {
    let (world, server) = (World::new(), serve([bash(COMMAND), done()]));
    lose_job(&world, &server);
    assert_eq!(world.resume(&server, &[]).code, 2);
    world.shell("rm log gate; touch gate");
    world.json(&["reconcile", "last", "c1", "--as", "not-run"], 0);
    let played = world.resume(&server, &[]);
    assert_eq!(
        (&played.results()[0]["exit_code"], world.read("log")),
        (&json!(3), "effect\n".into())
    );
}

#[test]
fn a_job_goes_on_through_a_pause_for_approval() {
    let background = Answer::call("bash", json!({ "command": "cat gate", "wait_secs": 0 }));
    let join = Answer::call("job_wait", json!({ "job_ids": ["j1"] }));
    let server = serve([background, write("f", ""), join, done()]);
    let world = World::new().configured("permissions: {allow: ['bash(cat *)']}");
    world.shell("mkfifo gate");
    world.against(&server, &[]).assert_ended("paused", "approval_required", 2);
    world.hold("gate").write_all(b"meanwhile").unwrap();
    world.json(&["approve", "last"], 0);
    assert_eq!(world.resume(&server, &[]).results()[2]["jobs"][0]["stdout"], "meanwhile");
}

#[test]
fn what_a_person_does_long_after_a_job_was_lost_is_not_undone() {
    let (world, server) = (World::new(), serve([bash(COMMAND), done()]));
    lose_job(&world, &server);
    // The job's last sign of life is put back, in place of a wait.
    world.shell("touch -d '-1 hour' ../state/runs/*/jobs/j1; touch thesis");
    world.json(&["undo", "last"], 0);
    assert!(world.has("thesis"));
}
