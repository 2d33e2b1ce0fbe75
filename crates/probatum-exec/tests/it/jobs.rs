//! A job's life: its tree, deadline, input and exit.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use probatum_core::{Cancel, Interrupt};
use probatum_exec::{Exit, Job, JobEnding, JobError, JobSpec, JobStatus, WaitFor, wait};
use rustix::process::{Signal, kill_process};

use crate::bed::{Beacon, Bed, TIMEOUT, finish, supervisor_of};

cases![
    exit_codes_are_a_shells,
    arguments_stay_text,
    a_job_ends_with_its_shell_and_nothing_outlives_it,
    a_deadline_ends_the_tree_and_keeps_the_output,
    stop_lets_a_command_tidy_up,
    stop_ends_a_tree_that_ignores_sigterm,
    a_job_survives_its_caller,
    a_command_does_not_survive_its_supervisor,
    nothing_waits_for_a_terminal,
    a_job_does_not_get_its_callers_terminal,
    input_reaches_an_interactive_job,
    input_that_nobody_reads_is_given_up,
    wait_returns_for_any_all_patience_and_cancel,
    a_bad_job_is_refused_with_its_cause,
];

/// Leaves a child, one in a new session, and one that is also orphaned. All hold the beacon.
const SCATTER: &str = "exec 3>beacon; sleep 300 &
    read < <(setsid sh -c 'echo; exec sleep 300')
    read < <(setsid sh -c 'setsid sh -c \"echo; exec sleep 300\" &')
    echo >&3";

fn interactive(bed: &Bed, script: &str) -> Job {
    bed.start(&JobSpec { interactive: true, ..bed.spec(script) })
}

fn ending(status: JobStatus) -> JobEnding {
    let JobStatus::Ended(Exit { ending, .. }) = status else { panic!("{status:?}") };
    ending
}

fn exit_codes_are_a_shells(bed: Bed) {
    let ran = bed.sh("echo out; echo err >&2; exit 3");
    assert_eq!((ran.ending, &*ran.stdout, &*ran.stderr), (JobEnding::Exited(3), "out\n", "err\n"));
    assert_eq!(bed.sh("kill -TERM $$").ending, JobEnding::Exited(143));
    assert_eq!(bed.sh("kill -KILL 0").ending, JobEnding::Exited(137));
    assert_eq!(bed.sh("yes | head -1; exit ${PIPESTATUS[0]}").ending, JobEnding::Exited(141));

    let run = |program: &str| bed.run(&JobSpec { argv: vec![program.into()], ..bed.spec("") });
    let missing = run("no-such-program");
    assert_eq!(missing.ending, JobEnding::Exited(127));
    assert_eq!(missing.stderr, "probatum: no-such-program: command not found\n");
    bed.write("project/plain", "");
    assert_eq!(run("./plain").ending, JobEnding::Exited(126));
}

fn arguments_stay_text(bed: Bed) {
    let argv = ["printf", "%s|", "--bind", "$HOME", "a b\n", "", "é"].map(String::from).into();
    assert_eq!(bed.run(&JobSpec { argv, ..bed.spec("") }).ok(), "--bind|$HOME|a b\n||é|");
}

fn a_job_ends_with_its_shell_and_nothing_outlives_it(bed: Bed) {
    assert_eq!(bed.sh("sleep 300 & echo hi").ok(), "hi\n");
    let mut beacon = Beacon::new(&bed);
    bed.sh(SCATTER).ok();
    beacon.await_signal();
    assert!(!beacon.is_held());
}

fn a_deadline_ends_the_tree_and_keeps_the_output(bed: Bed) {
    let mut beacon = Beacon::new(&bed);
    let spec =
        bed.spec("exec 3>beacon; echo >&3; echo partial; setsid sleep 300 & sleep 300 | cat");
    let ran = bed.run(&JobSpec { timeout: Duration::from_secs(2), ..spec });
    assert_eq!((ran.ending, &*ran.stdout), (JobEnding::TimedOut, "partial\n"));
    beacon.await_signal();
    assert!(!beacon.is_held());
}

fn stop_lets_a_command_tidy_up(bed: Bed) {
    let mut beacon = Beacon::new(&bed);
    let job = bed.start(&bed.spec("trap 'echo tidy; exit' TERM; sleep 300 & echo >beacon; wait"));
    beacon.await_signal();
    assert_eq!(ending(job.stop()), JobEnding::Stopped);
    assert_eq!(finish(&job).stdout, "tidy\n");
}

fn stop_ends_a_tree_that_ignores_sigterm(bed: Bed) {
    let mut beacon = Beacon::new(&bed);
    let job = bed.start(&bed.spec(&format!("trap '' TERM; {SCATTER}; sleep 300")));
    beacon.await_signal();
    assert!(beacon.is_held());
    let stopped = job.stop();
    assert!(!beacon.is_held());
    assert_eq!(ending(stopped), JobEnding::Stopped);
    assert_eq!(job.stop(), stopped);
}

fn a_job_survives_its_caller(bed: Bed) {
    let argv = bed.caller("read line; echo got $line; exit 7");
    // This also waits for the caller's pipes to close, so the job holds none of them.
    // The blocked signal is one that a launcher can leave, and that a supervisor needs.
    let caller =
        Command::new("env").arg("-i").arg("--block-signal=CHLD").args(argv).output().unwrap();
    assert_eq!(caller.status.signal(), Some(9), "{caller:?}");

    let job = Job::attach(&bed.root.join("state/job"));
    assert_eq!(job.status(), JobStatus::Running);
    job.input(b"it\n", false).unwrap();
    let ran = finish(&job);
    assert_eq!((ran.ending, &*ran.stdout), (JobEnding::Exited(7), "got it\n"));
}

fn a_command_does_not_survive_its_supervisor(bed: Bed) {
    let (mut beacon, dir) = (Beacon::new(&bed), bed.next_dir());
    let job = bed.sandbox().start(&dir, &bed.spec(&format!("{SCATTER}; sleep 300"))).unwrap();
    beacon.await_signal();

    kill_process(supervisor_of(&dir), Signal::KILL).unwrap();
    wait(&[&job], WaitFor::All, TIMEOUT, &Cancel::default());
    assert_eq!(job.status(), JobStatus::Lost);
    beacon.await_release();
    assert_eq!(job.stop(), JobStatus::Lost);
}

fn nothing_waits_for_a_terminal(mut bed: Bed) {
    for name in ["PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR"] {
        bed.host.env.push((name.into(), "sleep 300 #".into()));
    }
    bed.outside("git init -q; git commit -q --allow-empty -m first; touch new");
    assert!(bed.sh("git --paginate log").ok().contains("first"));
    assert!(bed.sh("git add new; git commit").failed().contains("empty commit message"));
    assert_eq!(bed.sh("cat; cat /dev/stdin").ok(), "");
}

fn a_job_does_not_get_its_callers_terminal(bed: Bed) {
    const PROBE: &str = "printf has; for fd in 0 1 2; do test -t $fd && printf ' %s' $fd; done
        (: </dev/tty) 2>/dev/null && printf ' tty'
        read -a stat </proc/self/stat && test ${stat[6]} != 0 && printf ' session'; echo";
    // The shell outlives the caller, since a session loses its terminal with its leader.
    let mut shell = CommandBuilder::new("/bin/bash");
    shell.env_clear();
    shell.cwd(&bed.project);
    shell.args(["-c", &format!("{PROBE}; \"$@\"; echo started; read"), "shell"]);
    shell.args(bed.caller(PROBE));
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut shell = pty.slave.spawn_command(shell).unwrap();
    drop(pty.slave);

    let mut shown =
        BufReader::new(pty.master.try_clone_reader().unwrap()).lines().map(Result::unwrap);
    assert_eq!(shown.next().unwrap(), "has 0 1 2 tty session");
    assert!(shown.any(|line| line == "started"));
    assert_eq!(finish(&Job::attach(&bed.root.join("state/job"))).ok(), "has\n");
    shell.kill().unwrap();
    shell.wait().unwrap();
}

fn input_reaches_an_interactive_job(bed: Bed) {
    let job = interactive(&bed, "read first; echo $first; wc -c /dev/stdin; cat /dev/stdin");
    job.input(b"one\n", false).unwrap();
    job.input(&vec![b'x'; 1 << 20], true).unwrap();
    assert!(matches!(job.input(b"late", false), Err(JobError::InputClosed | JobError::Ended)));
    assert_eq!(finish(&job).ok(), "one\n1048576 /dev/stdin\n");
    assert!(matches!(job.input(b"late", false), Err(JobError::Ended)));

    let deaf = bed.start(&bed.spec("sleep 300"));
    assert!(matches!(deaf.input(b"hello", false), Err(JobError::InputClosed)));
    deaf.stop();
}

fn input_that_nobody_reads_is_given_up(bed: Bed) {
    let job = interactive(&bed, "sleep 300");
    let refused = job.input(&vec![b'x'; 8 << 20], false);
    assert!(matches!(refused, Err(JobError::InputFull { accepted: 1.. })), "{refused:?}");
    assert_eq!(ending(job.stop()), JobEnding::Stopped);
}

fn wait_returns_for_any_all_patience_and_cancel(bed: Bed) {
    let (first, second) = (interactive(&bed, "cat"), interactive(&bed, "cat"));
    let (both, never) = ([&first, &second], Cancel::default());
    let running = || both.map(|job| job.status() == JobStatus::Running);

    wait(&both, WaitFor::Any, Duration::from_millis(20), &never);
    let cancel = Cancel::default();
    thread::scope(|scope| {
        scope.spawn(|| wait(&both, WaitFor::Any, Duration::MAX, &cancel));
        scope.spawn(|| cancel.raise(Interrupt::Aborted));
    });
    assert_eq!(running(), [true, true]);

    second.input(b"", true).unwrap();
    wait(&both, WaitFor::Any, Duration::MAX, &never);
    assert_eq!(running(), [true, false]);
    first.input(b"", true).unwrap();
    wait(&both, WaitFor::All, Duration::MAX, &never);
    assert_eq!(running(), [false, false]);
}

fn a_bad_job_is_refused_with_its_cause(bed: Bed) {
    let refusal = |spec| bed.sandbox().start(&bed.next_dir(), &spec).unwrap_err().to_string();
    assert_eq!(refusal(JobSpec { argv: Vec::new(), ..bed.spec("") }), "the command is empty");
    for cwd in [bed.project.join("missing"), bed.write("project/file", "")] {
        assert!(refusal(JobSpec { cwd, ..bed.spec("") }).contains("as the working directory"));
    }
    assert!(bed.sh("echo \0").stderr.contains("nul byte"));

    let dir = bed.next_dir();
    finish(
        &bed.sandbox().start(&dir, &JobSpec { timeout: Duration::MAX, ..bed.spec("") }).unwrap(),
    );
    assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let reused = bed.sandbox().start(&dir, &bed.spec("")).unwrap_err();
    assert!(reused.to_string().contains("not empty"), "{reused}");
}
