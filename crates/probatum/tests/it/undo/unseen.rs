//! Where writes cannot be intercepted, or the old content cannot be kept.

use std::os::unix::net::UnixListener;
use std::process::Stdio;

use super::*;
use crate::accidents::LARGE_FILE;

fn without_interception(world: &World, command: &Command) -> Said {
    world.without_interception(command).output().unwrap().into()
}

#[test]
fn files_are_kept_beforehand_and_doctor_says_so() {
    for backend in BACKENDS {
        let world = World::new().on(backend).with_everything();
        world.shell(LARGE_FILE);
        assert_has(world.probatum(&["doctor"]).out, "each write of a command is seen");
        assert_has(
            without_interception(&world, &world.command(&["doctor"])).out,
            "kept before each command",
        );

        let before = world.whole_picture();
        let server = serve([
            bash("echo gone > dev.db; git commit -qam work; git stash drop -q; touch new.db"),
            bash("echo again > dev.db; git clean -xfdq -e dev.db"),
            done(),
        ]);
        let played = Played::of(
            without_interception(&world, world.run_command(&server, FULL).arg("--json")),
            &server,
        );
        assert_eq!(played.events[0]["sandbox"]["writes"], "kept_beforehand");
        assert_eq!(
            played.result["changed_ignored"],
            json!([".env", "data", "dev.db", "model.big", "node_modules"])
        );
        goes_and_comes_back(&world, &before);

        let wrap = world.command(&["wrap", "--", "sh", "-c", "echo gone > .env; rm -rf .git"]);
        assert_eq!(without_interception(&world, &wrap).code, 0);
        goes_and_comes_back(&world, &before);
    }
}

#[test]
fn an_undo_fails_if_something_cannot_be_brought_back() {
    let world = World::new().with_everything();
    let wrap = world.command(&[
        "wrap",
        "--",
        "sh",
        "-c",
        "echo edited >> node_modules/left/index.js; rm .env",
    ]);
    assert_eq!(without_interception(&world, &wrap).code, 0);
    assert_has(
        world.probatum(&["undo", "last", "--dry-run"]).out,
        "node_modules/left/index.js  what it held was not kept",
    );
    let undone = world.json(&["undo", "last"], 1);
    assert_eq!(
        (&undone["applied"], &undone["not_covered"]["not_kept"]),
        (&json!(true), &json!(["node_modules/left/index.js"]))
    );
    assert!(world.has(".env"));
}

#[test]
fn what_a_container_engine_writes_for_a_command_is_the_runs() {
    let world = World::new().with_everything();
    let (before, engine) =
        (world.picture(), UnixListener::bind(world.path("../docker.sock")).unwrap());
    let client = "import socket; engine = socket.socket(socket.AF_UNIX); engine.connect('../docker.sock'); engine.recv(1)";
    let wrap = world
        .command(&["wrap", "--json", "--", "python3", "-c", client])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (connection, _) = engine.accept().unwrap();
    world.shell("echo gone > .env; echo changed > top; touch new.db");
    drop(connection);
    let result = Said::from(wrap.wait_with_output().unwrap()).json_lines().pop().unwrap();
    assert_eq!(
        [&result["changed"], &result["changed_ignored"]],
        [&json!(["top"]), &json!([".env", "new.db"])]
    );
    world.json(&["undo", "last"], 0);
    assert_eq!(world.picture(), before);
}

#[test]
fn a_file_that_there_is_no_room_to_keep_is_not_touched() {
    let world = World::with(&[(".gitignore", "*.db\n"), ("small.db", "rows")]);
    world.shell("mkdir ../state; head -c 20000000 /dev/zero > large.db");
    let server = serve([bash("rm small.db large.db"), bash("echo gone > large.db"), done()]);
    let run = world.run_command(&server, FULL);
    let mut small_disk = world.program("bwrap");
    small_disk
        .args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"])
        .arg(world.path("../state"));
    small_disk.args([
        "sh",
        "-c",
        "\"$0\" \"$@\" --json && test ! -e small.db && \"$0\" undo last >&2",
    ]);
    let played = Played::of(
        small_disk.arg(run.get_program()).args(run.get_args()).output().unwrap().into(),
        &server,
    );
    assert_eq!(
        (played.code, played.endings()),
        (0, vec!["command_failed", "command_failed", "ok"])
    );
    for result in played.requests[2].tool_results() {
        assert_has(result, "large.db cannot be changed, since it cannot be kept for undo");
    }
    assert_eq!(
        (world.read("small.db"), world.bytes("large.db").len()),
        ("rows".to_owned(), 20_000_000)
    );
}

#[test]
fn a_file_that_cannot_be_read_is_not_overwritten() {
    let world = World::with(&[(".gitignore", "*.db\n"), ("dev.db", "rows")]).on("landlock");
    world.chmod("dev.db", 0o200);
    let server = serve([bash("echo gone > dev.db"), done()]);
    let run = world.run_command(&server, FULL);
    // In a namespace with another id, even root is an ordinary owner.

    let mut command = world.program("unshare");
    command
        .args(["--map-user=1000", "--map-group=1000"])
        .arg(run.get_program())
        .args(run.get_args());
    let played = Played::of(command.arg("--json").output().unwrap().into(), &server);
    assert_has(
        &played.results()[0]["stderr"],
        "dev.db cannot be changed, since it cannot be kept for undo: Permission denied",
    );
    world.chmod("dev.db", 0o600);
    assert_eq!(world.read("dev.db"), "rows");
}
