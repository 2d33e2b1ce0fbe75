//! Jobs that outlast their call, their connection and their server.

use std::fs::{self, File};
use std::io::Write;

use probatum_core::Digest;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::client::{Host, failed, ok};
use crate::world::{BACKENDS, FULL, World, assert_has};

const HELD: &str = "echo ran >> count; cat gate";

/// A session with a call in flight, whose command goes on when the file is dropped.
fn held(world: &World) -> (Host, u64, File) {
    world.shell("mkfifo gate");
    let mut host = world.session(FULL);
    let id = host.start("bash", json!({ "command": HELD }));
    (host, id, world.hold("gate"))
}

fn join(host: &mut Host) -> Value {
    ok(host.call("job_wait", json!({ "job_ids": ["j1"] })))["jobs"][0].take()
}

fn children(host: &Host) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", host.pid().as_raw_nonzero())).unwrap();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok())
        .collect();
    lists.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

#[test]
fn repeating_a_pending_command_joins_it_until_other_work_is_done() {
    let world = World::new();
    let mut host = world.session(FULL);
    let start = |host: &mut Host| {
        host.call("bash", json!({ "command": "cat", "interactive": true, "wait_secs": 0 }))["job_id"].take()
    };
    assert_eq!(start(&mut host), "j1");
    ok(host.call("ls", json!({})));
    assert_eq!([start(&mut host), start(&mut host)], ["j1", "j1"]);
    ok(host.write("other", ""));
    assert_eq!(start(&mut host), "j2");
    for job in ["j1", "j2"] {
        ok(host.call("job_stop", json!({ "job_id": job })));
    }
}

#[test]
fn a_job_takes_input_and_is_joined_through_another_server() {
    for backend in BACKENDS {
        let world = World::new().on(backend);
        let mut first = world.session(FULL);
        let started = first.call("bash", json!({ "command": "echo ran >> count; tr a-z A-Z", "interactive": true, "wait_secs": 0 }));
        assert_eq!([&started["job_id"], &started["state"]], ["j1", "pending"]);
        ok(first.call("job_input", json!({ "job_id": "j1", "data": "before " })));
        first.end(Some(Signal::KILL));

        let mut next = world.host(FULL);
        assert_eq!(next.resume(&first.session)["jobs"][0]["state"], "pending");
        assert_has(failed(next.finish(), "not_proven"), "j1");
        ok(next.write("meanwhile", ""));
        ok(next.call("job_input", json!({ "job_id": "j1", "data": "after", "close": true })));
        assert_eq!(join(&mut next)["stdout"], "BEFORE AFTER");
        assert_eq!(world.read("count"), "ran\n");
        ok(next.finish());
    }
}

#[test]
fn a_call_in_flight_when_the_server_ends_is_joined_by_the_identical_call() {
    for (signal, code) in
        [(Some(Signal::KILL), None), (Some(Signal::TERM), Some(0)), (None, Some(0))]
    {
        let world = World::new();
        let (mut first, id, mut gate) = held(&world);
        assert_eq!(first.end(signal), code);
        if code.is_some() {
            assert_has(failed(first.result(id), "interrupted"), "identical call");
        }

        let mut next = world.host(FULL);
        next.session.clone_from(&first.session);
        ok(next.write("meanwhile", ""));
        gate.write_all(b"the rest").unwrap();
        drop(gate);
        join(&mut next);
        let joined = ok(next.bash(HELD));
        assert_eq!([&joined["job_id"], &joined["stdout"]], ["j1", "the rest"]);
        assert_eq!(world.read("count"), "ran\n");
    }
}

#[test]
fn once_its_job_has_ended_and_work_has_gone_on_the_identical_call_runs_again() {
    let world = World::new();
    let (mut first, _, gate) = held(&world);
    first.end(Some(Signal::KILL));
    drop(gate);
    let mut next = world.host(FULL);
    next.resume(&first.session);
    join(&mut next);
    ok(next.bash("rm gate; touch gate"));
    assert_eq!(ok(next.bash(HELD))["job_id"], "j3");
}

#[test]
fn a_job_that_died_with_its_server_stops_all_change_until_it_is_reconciled() {
    let world = World::new();
    let (mut first, _, gate) = held(&world);
    let supervisors = children(&first);
    // Frozen, a supervisor cannot record an exit.
    supervisors.iter().for_each(|pid| kill_process(*pid, Signal::STOP).unwrap());
    first.end(Some(Signal::KILL));
    supervisors.iter().for_each(|pid| kill_process(*pid, Signal::KILL).unwrap_or_default());

    let mut next = world.host(FULL);
    next.session.clone_from(&first.session);
    assert_eq!(join(&mut next)["state"], "lost");
    drop(gate);
    assert_has(failed(next.bash(HELD), "unknown_effect"), "probatum reconcile");
    failed(next.write("a", ""), "unknown_effect");
    assert_eq!(next.resume(&first.session)["pending"][0]["kind"], "unknown_effect");
    assert_has(world.read("../log"), "waits for your word on whether c2 took effect");

    world.json(&["reconcile", "last", "c2", "--as", "committed"], 0);
    assert_eq!(ok(next.bash(HELD))["reconciled"], "committed");
    ok(next.write("a", ""));
    assert_eq!(world.read("count"), "ran\n");
}

#[test]
fn a_finish_that_is_killed_in_its_check_is_taken_up_again() {
    let world = World::with(&[("check.sh", "[ ! -p gate ] || cat gate")]);
    world.shell("mkfifo gate");
    let mut first = world.session(&["--check", "sh check.sh"]);
    first.start("finish", json!({ "summary": "Done." }));
    let _gate = world.hold("gate");
    first.end(Some(Signal::KILL));
    world.shell("rm gate");

    let mut next = world.host(&[]);
    next.session.clone_from(&first.session);
    assert_eq!(ok(next.finish())["verdict"], "proven");
    world.json(&["verify", "last"], 0);
}

#[test]
fn a_busy_session_holds_up_no_other() {
    let world = World::with(&[("a", "")]);
    let (mut host, id, gate) = held(&world);
    let queued = host.start("read", json!({ "path": "count" }));
    host.begin();
    ok(host.read("a"));
    drop(gate);
    ok(host.result(id));
    assert_eq!(host.result(queued)["content"], "ran\n");
}

#[test]
fn a_server_gathers_neither_children_nor_open_files() {
    let world = World::new();
    let mut host = world.session(FULL);
    let open_files = |host: &Host| {
        fs::read_dir(format!("/proc/{}/fd", host.pid().as_raw_nonzero())).unwrap().count()
    };
    ok(host.bash("true"));
    let before = open_files(&host);
    (0..12).for_each(|_| drop(ok(host.bash("true"))));
    assert!(children(&host).len() < 6 && open_files(&host) < before + 6);
}

#[test]
fn gc_keeps_a_session_for_as_long_as_its_job_could_live() {
    let world = World::new();
    let (mut host, _, _gate) = held(&world);
    host.end(None);
    let collect = || world.json(&["gc", "--older-than", "0s"], 0);
    assert_eq!(collect()["kept"][0]["reason"], "running_jobs");

    // The last event is put back two days, in place of a wait.
    let mut last = world.probatum(&["show", "last", "--json"]).json_lines().pop().unwrap();
    last["time_ms"] = (last["time_ms"].as_i64().unwrap() - 48 * 3_600_000).into();
    let values = (last.to_string(), Digest::of(last.to_string()).0, last["seq"].as_i64());
    let ledger = rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    ledger.execute("UPDATE events SET record = ?, hash = ? WHERE seq = ?", values).unwrap();
    assert_eq!(collect()["removed"], json!([host.session]));
}
