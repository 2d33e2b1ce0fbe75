//! A server that one job starts, and the commands and checks that use it.

use std::fs;
use std::net::TcpListener;

use probatum_testkit::Answer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde_json::json;

use crate::users::everywhere;
use crate::world::*;

everywhere![a_server_answers_the_next_command_and_the_checks];

/// The port is taken on the host, so only the run's own loopback has it free.
fn site(world: World) -> (World, TcpListener) {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let serve = format!(
        "import socket
server = socket.create_server(('127.0.0.1', {port}))
open('ready', 'w').close()
while True: server.accept()[0].sendall(open('page', 'rb').read())"
    );
    let fetch = format!("cat </dev/tcp/127.0.0.1/{port}");
    for (path, content) in [("serve.py", &*serve), ("fetch", &fetch), ("page", "hello")] {
        world.write(path, content);
    }
    world.shell("mkfifo ready");
    (world, taken)
}

fn start_server() -> Answer {
    Answer::call("bash", json!({ "command": "python3 serve.py", "wait_secs": 0 }))
}

fn stop_server(job: &str) -> Answer {
    Answer::call("job_stop", json!({ "job_id": job }))
}

/// Returns once the holder of the run's loopback has gone.
fn await_no_holder(world: &World) {
    let start = format!("probatum\0--internal-holder\0{}/", world.path("../state").display());
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        let pid = process.file_name().to_string_lossy().parse().ok().and_then(Pid::from_raw);
        if line.starts_with(start.as_bytes())
            && let Ok(holder) = pidfd_open(pid.unwrap(), PidfdFlags::empty())
        {
            let timeout = Timespec { tv_sec: 60, tv_nsec: 0 };
            assert_eq!(poll(&mut [PollFd::new(&holder, PollFlags::IN)], Some(&timeout)), Ok(1));
        }
    }
    assert_eq!(world.shell("find ../state -type s"), "");
}

fn a_server_answers_the_next_command_and_the_checks(world: World) {
    let (world, _taken) = site(world);
    let run_checks = Answer::call("run_checks", json!({}));
    // The first job is the baseline.
    let played = world.play(
        &[FULL, &["--check", "bash fetch"]].concat(),
        [
            start_server(),
            bash("cat ready; touch NEWS; bash fetch"),
            run_checks,
            stop_server("j2"),
            done(),
        ],
    );
    played.assert_proven();
    assert_eq!(played.results()[1]["stdout"], "hello");
    await_no_holder(&world);
}

#[test]
fn a_server_answers_the_process_that_resumes_a_crashed_run() {
    let (world, _taken) = site(World::new());
    world.shell("mkfifo gate");
    let server = serve([
        start_server(),
        bash("cat ready gate"),
        bash("bash fetch"),
        stop_server("j1"),
        done(),
    ]);
    let live = Live::start(&mut world.run_command(&server, FULL));
    let gate = world.hold("gate");
    live.kill();
    drop(gate);

    let resumed = world.resume(&server, &[]);
    resumed.assert_ended("succeeded", "completed", 0);
    assert_eq!(resumed.results()[2]["stdout"], "hello");
    await_no_holder(&world);
}
