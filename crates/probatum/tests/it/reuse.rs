//! One sandbox serves a run's commands for as long as it is as good as new, and one probe serves many runs.

use serde_json::json;

use crate::mcp::client::{Host, failed, ok};
use crate::world::{BACKENDS, FULL, World, bash};

/// Prints when the sandbox's first process started, and its id outside.
const WHICH: &str = "readlink /proc/self/ns/mnt; cut -d' ' -f22 /proc/$PPID/stat; echo $PPID";

fn sandbox(host: &mut Host) -> String {
    ok(host.bash(WHICH))["stdout"].as_str().unwrap().to_owned()
}

#[test]
fn a_command_leaves_nothing_to_the_next_but_files() {
    for backend in BACKENDS {
        let world = World::with(&[("sub/file", "")]).on(backend);
        let mut host = world.session(FULL);
        let look = "pwd; umask; ulimit -n; echo ${LEFT:-unset}; ls /proc/self/fd | wc -l; nice";
        let (first, usual) = (sandbox(&mut host), ok(host.bash(look))["stdout"].take());
        ok(host.bash("cd sub; umask 777; ulimit -n 20; export LEFT=1; exec 9<file; setsid sleep 300 & echo $! >$TMPDIR/pid"));
        assert_eq!(ok(host.bash(look))["stdout"], usual);
        failed(host.bash("chmod 600 $TMPDIR/pid && kill -0 $(cat $TMPDIR/pid)"), "command_failed");
        assert_eq!(sandbox(&mut host), first, "{backend}");
    }
}

#[test]
fn a_command_cannot_hobble_the_process_that_starts_the_next() {
    for backend in BACKENDS {
        let world = World::new().on(backend);
        let mut host = world.session(FULL);
        let look = "ulimit -t; nice; cat /proc/self/oom_score_adj; nproc";
        let usual = ok(host.bash(look))["stdout"].take();
        host.bash("prlimit --pid $PPID --cpu=1000; renice -n 5 -p $PPID; taskset -p 1 $PPID; echo 500 >/proc/$PPID/oom_score_adj");
        assert_eq!(ok(host.bash(look))["stdout"], usual, "{backend}");
    }
}

#[test]
fn neither_a_lowered_io_priority_nor_spoiled_terminals_reach_the_next_command() {
    let world = World::new();
    let mut host = world.session(FULL);
    let look = "ionice; stat -c %a /dev/pts";
    let usual = ok(host.bash(look))["stdout"].take();
    for spoil in ["ionice -c3 -p $PPID", "chmod 000 /dev/pts"] {
        host.bash(spoil);
        assert_eq!(ok(host.bash(look))["stdout"], usual, "{spoil}");
    }
}

#[test]
fn shared_memory_that_a_command_left_is_gone_for_the_next() {
    let world = World::new();
    let mut host = world.session(FULL);
    ok(host.bash("echo left >/dev/shm/left"));
    assert_eq!(ok(host.bash("ls /dev/shm"))["stdout"], "");
    ok(host.bash("ipcmk -Q"));
    assert_eq!(ok(host.bash("tail -n +2 /proc/sysvipc/msg"))["stdout"], "");
}

#[test]
fn a_protected_file_that_is_replaced_or_new_is_protected_from_the_next_command() {
    let world = World::new().configured("permissions: {deny: ['read(*.secret)']}");
    world.write("a", "");
    world.commit_all();
    let mut host = world.session(FULL);
    ok(host.bash("true"));
    // Git writes a new file, and renames it over the old.
    world.shell("git config user.name another");
    failed(host.bash("echo '[core]' >>.git/config"), "command_failed");
    world.write("new.secret", "hidden");
    assert_eq!(host.bash("cat new.secret")["stdout"], "");
}

#[test]
fn a_check_gets_a_sandbox_in_which_no_command_has_run() {
    let world = World::with(&[("which.sh", "echo $$ >$TMPDIR/check")]);
    let mut host = world.session(&["--permission", "full", "--check", "sh which.sh"]);
    let mut checked = || {
        ok(host.bash("date +%N >changed"));
        ok(host.call("run_checks", json!({})));
        ok(host.bash("cat $TMPDIR/check"))["stdout"].take()
    };
    // Process ids count up within a sandbox.
    assert_eq!(checked(), checked());
}

#[test]
fn a_remembered_probe_does_not_outlast_its_backend() {
    let world = World::new();
    let backend = |world: &World| {
        world.call([bash("true")]);
        world.recorded("run_started")[0]["sandbox"]["backend"].take()
    };
    assert_eq!(backend(&world), "bubblewrap");
    assert!(world.has("../state/sandbox.json"));
    world.write("../state/sandbox.json", "damaged");
    assert_eq!(backend(&world), "bubblewrap");
    assert_eq!(backend(&world.on("landlock")), "landlock");
}
