//! The loopback that a run's jobs share, and the life of its holder.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use probatum_exec::{FailedCommand, Job, JobSpec, Loopback};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::OwnedFd;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::bed::{Beacon, Bed, TIMEOUT, finish};

cases![
    a_server_answers_the_next_job_and_no_one_else,
    a_server_is_found_again_after_its_caller_crashed,
    the_holder_starts_with_the_first_offline_job_and_leaves_with_the_last_user,
    jobs_that_start_together_share_one_holder,
    a_killed_holder_is_replaced,
    a_later_grant_of_a_port_in_use_is_refused,
];

/// Answers on the port that the host's `taken` holds, and on an abstract socket, until its input ends.
fn server(bed: &Bed, taken: &TcpListener) -> &'static str {
    let port = taken.local_addr().unwrap().port();
    let places = format!(
        "from socket import *\nplaces = [(AF_INET, ('127.0.0.1', {port})), (AF_UNIX, '\\0x')]"
    );
    let serve = "import sys, threading
def serve(server):
    while True: server.accept()[0].sendall(b'served')
for family, address in places:
    threading.Thread(target=serve, args=[create_server(address, family=family)], daemon=True).start()
open('beacon', 'w').write('x')
sys.stdin.read()";
    let ask = "for family, address in places:
    peer = socket(family); peer.connect(address); print(peer.recv(6).decode())";
    bed.write("project/serve.py", &format!("{places}\n{serve}"));
    bed.write("project/ask.py", &format!("{places}\n{ask}"));
    "python3 serve.py"
}

fn start_server(bed: &Bed, taken: &TcpListener) -> Job {
    let mut beacon = Beacon::new(bed);
    let job = bed.start(&JobSpec { interactive: true, ..bed.spec(server(bed, taken)) });
    beacon.await_signal();
    job
}

fn free_port() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

/// The live holders of the loopback in `dir`.
fn holders(dir: &Path) -> Vec<OwnedFd> {
    let start = format!("probatum\0--internal-holder\0{}\0", dir.display());
    let processes = fs::read_dir("/proc").unwrap().flatten().filter(|process| {
        fs::read(process.path().join("cmdline"))
            .is_ok_and(|line| line.starts_with(start.as_bytes()))
    });
    let pids = processes.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    pids.filter_map(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()).collect()
}

fn the_holder(bed: &Bed) -> OwnedFd {
    let [holder] = holders(&bed.root.join("state")).try_into().unwrap();
    holder
}

fn await_exit(process: &OwnedFd) {
    let timeout = Timespec::try_from(TIMEOUT).unwrap();
    assert_eq!(poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&timeout)), Ok(1));
}

/// The sandbox that waits for the next job is a user of the loopback too.
fn await_exit_once_vacated(bed: &Bed, holder: &OwnedFd) {
    bed.sandbox().discard_idle_sandbox();
    await_exit(holder);
}

fn a_server_answers_the_next_job_and_no_one_else(bed: Bed) {
    let taken = free_port();
    let server = start_server(&bed, &taken);
    let mut spec = bed.spec("python3 ask.py");
    assert_eq!(bed.run(&spec).ok(), "served\nserved\n");

    drop(taken);
    let output = &bed.run(&JobSpec { network: true, ..spec.clone() }).failed();
    let confinement = &spec.confinement;
    let failed = FailedCommand {
        command: "",
        output,
        confinement,
        had_network: true,
        hosts: Default::default(),
        is_beside_offline_job: true,
    };
    assert!(bed.sandbox().explain(&failed).unwrap().contains("run it offline too"));

    let other_run = bed.write("state/other/file", "").with_file_name("");
    spec.confinement.loopback = Some(Loopback::at(other_run));
    assert!(bed.advice(&spec).contains("Start the server as a job"));
    server.stop();
}

fn a_server_is_found_again_after_its_caller_crashed(bed: Bed) {
    let (taken, mut beacon) = (free_port(), Beacon::new(&bed));
    let caller = bed.caller(server(&bed, &taken));
    Command::new(&caller[0]).args(&caller[1..]).env_clear().output().unwrap();
    beacon.await_signal();
    let holder = the_holder(&bed);
    assert_eq!(bed.sh("python3 ask.py").ok(), "served\nserved\n");

    Job::attach(&bed.root.join("state/job")).stop();
    await_exit_once_vacated(&bed, &holder);
}

fn the_holder_starts_with_the_first_offline_job_and_leaves_with_the_last_user(bed: Bed) {
    let (spec, state) = (bed.spec("readlink /proc/self/ns/net"), bed.root.join("state"));
    let hosts = bed.run(&JobSpec { network: true, ..spec.clone() }).ok();
    assert!(holders(&state).is_empty());

    let runs = bed.run(&spec).ok();
    let holder = the_holder(&bed);
    assert_ne!(runs, hosts);
    assert_eq!(bed.run(&spec).ok(), runs);
    assert_eq!(bed.sh("ls ../state").ok(), "");
    drop(spec);
    await_exit_once_vacated(&bed, &holder);
    assert!(!state.join("loopback").exists());

    // Each of these starts while the previous holder is exiting.
    for _ in 0..10 {
        bed.sh("true").ok();
        bed.sandbox().discard_idle_sandbox();
    }
}

fn jobs_that_start_together_share_one_holder(bed: Bed) {
    let start =
        || bed.start(&JobSpec { interactive: true, ..bed.spec("readlink /proc/self/ns/net; cat") });
    let jobs =
        thread::scope(|scope| [(); 6].map(|()| scope.spawn(start)).map(|it| it.join().unwrap()));
    let holder = the_holder(&bed);
    let networks = jobs.map(|job| {
        job.input(b"", true).unwrap();
        finish(&job).ok()
    });
    assert!(networks.iter().all(|network| *network == networks[0]), "{networks:?}");
    await_exit_once_vacated(&bed, &holder);
}

fn a_killed_holder_is_replaced(bed: Bed) {
    let spec = bed.spec("true");
    bed.run(&spec).ok();
    let holder = the_holder(&bed);
    pidfd_send_signal(&holder, Signal::KILL).unwrap();
    await_exit(&holder);
    bed.run(&spec).ok();
    the_holder(&bed);
}

fn a_later_grant_of_a_port_in_use_is_refused(bed: Bed) {
    let taken = free_port();
    let server = start_server(&bed, &taken);
    let mut spec = bed.spec("true");
    spec.confinement.grants.ports.push(taken.local_addr().unwrap().port());
    let refusal = bed.sandbox().start(&bed.next_dir(), &spec).unwrap_err().to_string();
    assert!(refusal.contains("listens on the granted port"), "{refusal}");
    server.stop();
    bed.run(&spec).ok();
}
