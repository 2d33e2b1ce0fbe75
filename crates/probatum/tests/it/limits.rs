//! No command can take the machine down. Each runaway here has a cap of its own, at which it stops by itself.

use std::process::Command;

use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

everywhere!(
    memory_is_limited,
    shared_pages_count_once,
    processes_are_limited,
    the_disk_is_limited,
    a_check_is_limited_too,
);

const ALLOCATES: &str = "import time\nheld = [b'x' * 2**20 for _ in range(400)]\ntime.sleep(60)";

#[track_caller]
fn assert_stopped(result: &Value, limit: &str) {
    assert_eq!(
        (&result["error_kind"], &result["state"]),
        (&json!("limit_reached"), &json!("stopped")),
        "{result:#}"
    );
    assert_has(&result["message"], limit);
}

fn memory_is_limited(world: World) {
    let world = world.configured("sandbox: {memory: 128MiB}");
    world.write("one.py", ALLOCATES);
    world.write("part.py", ALLOCATES.replace("400", "50"));
    world.write("file.py", "import os, time\nheld = os.memfd_create('x')\ntime.sleep(0.1)\n[os.write(held, b'x' * 2**20) for _ in range(400)]\ntime.sleep(60)");
    let [in_a_file, one, many, after] = world.call([
        bash("python3 file.py"),
        bash("python3 one.py"),
        bash("for part in 1 2 3 4 5 6; do (setsid python3 part.py &); done; sleep 60"),
        bash("python3 -c 'b\"x\" * 2**25'"),
    ]);
    for result in [in_a_file, one, many] {
        assert_stopped(&result, "128.0 MiB of memory (`sandbox.memory`)");
    }
    assert_eq!(after["ok"], true);
}

fn shared_pages_count_once(world: World) {
    let world = world.configured("sandbox: {memory: 256MiB}");
    let pool = "import mmap, os, time\nspace = mmap.mmap(-1, 2**32, mmap.MAP_PRIVATE)\nheld = b'x' * 2**26\n\
                [os.fork() for _ in range(3)]\ntime.sleep(1.5)";
    world.write("pool.py", pool);
    let [result] = world.call([bash("python3 pool.py")]);
    assert_eq!(result["ok"], true, "{result:#}");
}

fn processes_are_limited(world: World) {
    let world = world.configured("sandbox: {processes: 40}");
    let threads = "import threading, time\n[threading.Thread(target=time.sleep, args=[60]).start() for _ in range(100)]";
    world.write("threads.py", threads);
    let [forks, threads, within] = world.call([
        bash("split() { if (($1)); then split $(($1 - 1)) & split $(($1 - 1)) & wait; else setsid sleep 60; fi; }; split 6"),
        bash("python3 threads.py"),
        bash("for n in {1..30}; do sleep 0.5 & done; wait"),
    ]);
    for result in [forks, threads] {
        assert_stopped(&result, "40 processes and threads (`sandbox.processes`)");
    }
    assert_eq!(within["ok"], true, "{within:#}");
    let is_left = |process: std::fs::DirEntry| {
        process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == world.project)
    };
    assert!(!std::fs::read_dir("/proc").unwrap().flatten().any(is_left));
}

fn the_disk_is_limited(world: World) {
    let world = world.configured("sandbox: {disk: 16MiB}");
    // Other tests free space meanwhile, so it writes for long enough to outweigh that.
    let fills = "for n in {1..600}; do head -c 4M /dev/zero >>$TMPDIR/log; sleep 0.01; done";
    let [filled, left] =
        world.call([bash(fills), bash("test ! -e $TMPDIR/log && head -c 64M /dev/zero | wc -c")]);
    assert_stopped(&filled, "16.0 MiB of new files on disk (`sandbox.disk`)");
    assert_eq!(left["ok"], true, "{left:#}");
}

fn a_check_is_limited_too(world: World) {
    let world = world.configured("sandbox: {memory: 128MiB}\nruntime: {maxRepairs: 1}");
    world.write("check.py", ALLOCATES);
    let played = world.play(&["--check", "python3 check.py"], [done(), done()]);
    played.assert_refuted();
    assert_has(
        &played.requests[1].body,
        "the check was stopped at the limit of 128.0 MiB of memory",
    );
}

/// The disk is a small one in memory, which only this test's processes see.
#[test]
fn by_default_a_command_cannot_fill_the_disk_and_undo_works() {
    for backend in BACKENDS {
        let world = World::new().on(backend);
        let disk = world.path("../disk");
        std::fs::create_dir(&disk).unwrap();
        let server = serve([
            write("new", "text"),
            bash("yes > $TMPDIR/log"),
            bash("yes > $TMPDIR/again"),
            bash(
                "fallocate -l 390M all || for n in {1..60}; do (head -c 8M /dev/zero >part$n &); sleep .02; done",
            ),
            bash("yes | while read line; do printf %8192s; done > big.log"),
            done(),
        ]);
        let script = format!(
            "cd {}; mkdir project tmp; export PROBATUM_HOME=$PWD/state TMPDIR=$PWD/tmp; cd project
             $0 run task --model mock/model --base-url {} --permission full --no-check --json
             $0 undo last >&2 && $0 gc --max-size 1MB >&2 && test -z \"$(ls)\"",
            disk.display(),
            server.base_url()
        );
        let mut command: Command = world.program("unshare");
        let mount = format!(
            "mount -t tmpfs -o size=400m disk {} && exec sh -c \"$0\" \"$1\"",
            disk.display()
        );
        command.args(["-Urm", "sh", "-c", &mount, &script]).arg(world.binary());
        let said: Said = command.output().unwrap().into();
        assert_eq!(said.code, 0, "{}", said.err);
        let played = Played::of(said, &server);
        played.assert_ended("succeeded", "completed", 0);
        for result in &played.requests.last().unwrap().tool_results()[1..] {
            ["error (limit_reached)", "`sandbox.disk`", "state: stopped"]
                .iter()
                .for_each(|it| assert_has(result, it));
        }
    }
}

#[test]
fn a_size_needs_its_unit() {
    for size in ["8", "lots", "-1GiB"] {
        let world = World::new().configured(&format!("sandbox: {{memory: {size}}}"));
        let said: Said = world.run_command(&serve([]), &[]).output().unwrap().into();
        said.assert_refused("such as 8GiB");
    }
}
