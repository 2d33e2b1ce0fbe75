//! The Windows build under Wine, and the Arm build under qemu. `scripts/build-emulated.sh` prepares both.

use std::path::{Path, PathBuf};

use probatum_testkit::{Answer, lacks};
use serde_json::json;

use crate::mcp::client::{failed, ok};
use crate::remote::Hub;
use crate::world::*;

const NO_SANDBOX: &str = "permissions: {mode: full, workspaceOnly: false, network: allow}";

fn built(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("emulated").join(path);
    path.canonicalize().unwrap_or_else(|_| lacks("what scripts/build-emulated.sh builds"))
}

fn started_by(mut world: World, command: &str) -> World {
    world.write("../bin/emulator", format!("#!/bin/sh\n{command} \"$@\"\n"));
    world.chmod("../bin/emulator", 0o755);
    world.emulator = Some(world.path("../bin/emulator"));
    world
}

fn on_drive_c(path: &Path) -> String {
    let inside = path.strip_prefix(built("wine/drive_c")).unwrap();
    format!(r"C:\{}", inside.to_str().unwrap().replace('/', r"\"))
}

fn windows() -> World {
    let world = World::below(&built("wine/drive_c"));
    let (state, binary) =
        (on_drive_c(&world.path("../state")), built("x86_64-pc-windows-gnu/debug/probatum.exe"));
    let world =
        world.var("WINEPREFIX", built("wine")).var("WINEDEBUG", "-all").var("LANG", "C.UTF-8");
    started_by(
        world,
        &format!("unset TMPDIR; PROBATUM_HOME='{state}' exec wine '{}'", binary.display()),
    )
}

/// Probatum starts copies of itself, so the kernel is taught to run Arm programs, in a namespace of the command's own.
fn arm() -> World {
    let [binary, qemu, libraries] = [
        "aarch64-unknown-linux-gnu/debug/probatum",
        "qemu/bin/qemu-execve-aarch64",
        "arm-libraries",
    ]
    .map(|it| built(it).display().to_string());
    let world = World::new();
    world.write(
        "../bin/in-namespace",
        format!(
            r#"mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        printf %s ':arm:M:18:\xb7\x00::{qemu}:OF' >/proc/sys/fs/binfmt_misc/register
        mount -t overlay none -o 'lowerdir={libraries}:/usr/lib' /usr/lib
        exec '{binary}' "$@""#
        ),
    );
    let script = world.path("../bin/in-namespace");
    started_by(world, &format!("exec unshare -Urm sh -e '{}'", script.display()))
}

fn cmd(script: &str) -> Answer {
    Answer::call("exec", json!({ "argv": ["cmd", "/c", script] }))
}

fn file_tools_undo_and_proofs_work(world: &World) {
    world.write("src/é.txt", "one\r\ntwo\r\n");
    let search = Answer::call("grep", json!({ "pattern": "three" }));
    let calls = [
        read("src/é.txt"),
        edit("src/é.txt", "two", "three"),
        write("new/file", "made"),
        search,
        done(),
    ];
    let played = world.play(&["--permission", "assisted", "--no-check"], calls);
    assert_eq!((played.code, played.endings()), (0, vec!["ok"; 5]), "{:#?}", played.results());
    assert_eq!(world.read("src/é.txt"), "one\r\nthree\r\n");
    assert_has(world.probatum(&["diff", "last"]).out, "+++ b/new/file");

    world.json(&["export", "last", "-o", "../proof.json"], 0);
    // The native build must reach the same tree from the same files.
    let (proof, project) = (world.path("../proof.json"), world.project.to_str().unwrap());
    let verified = World::new().json(&["verify", proof.to_str().unwrap(), "--tree", project], 2);
    assert_eq!(verified["checkout"]["matches"], true, "{verified:#}");

    world.json(&["undo", "last"], 0);
    assert_eq!((&*world.read("src/é.txt"), world.has("new")), ("one\r\ntwo\r\n", false));
    world.json(&["redo", "last"], 0);
    assert_eq!(world.read("new/file"), "made");
}

fn mcp_works(world: &World) {
    let mut host = world.session(&["--permission", "assisted", "--no-check"]);
    ok(host.write("notes/a.txt", "hello"));
    assert_has(ok(host.read("notes/a.txt")), "hello");
    failed(host.write("../outside", ""), "denied");
    assert_eq!((&*world.read("notes/a.txt"), world.has("../outside")), ("hello", false));
}

fn a_runner_offers_its_project(world: &World, path: &str) {
    let hub = Hub::start();
    let _runner = hub.enrol_in(world, "laptop", &["--permission", "assisted", "--no-check"]);
    let token = hub.token(&["--write", "--project", &format!("laptop:{path}")]);
    let listed = ok(hub.call(&token, "list_projects", json!({})));
    assert_eq!(
        [&listed["projects"][0]["project"], &listed["projects"][0]["path"]],
        ["project", path]
    );
    for (name, mut selector) in [
        ("a", json!({ "project": "project" })),
        ("b", json!({ "client_id": "laptop", "path": path })),
    ] {
        selector["instruction"] = "work".into();
        let session = ok(hub.call(&token, "work_on_project", selector))["session_id"].take();
        ok(hub.call(
            &token,
            "write",
            json!({ "session_id": session, "path": name, "content": "made" }),
        ));
        assert_eq!(world.read(name), "made");
    }
}

#[test]
#[ignore = "slow to build"]
fn windows_refuses_commands_unless_all_three_settings_waive_the_sandbox() {
    for left_out in ["mode: full, ", "workspaceOnly: false, ", ", network: allow"] {
        let world = windows().configured(&NO_SANDBOX.replace(left_out, ""));
        let server = serve([cmd("echo made>made"), done()]);
        let with_a_check =
            world.run_command(&server, &["--check", "cmd /c exit 0"]).output().unwrap();
        Said::from(with_a_check).assert_refused("no sandbox works");
        world.against(&server, &["--no-check"]);
        assert!(!world.has("made"), "{left_out}");
    }
}

#[test]
#[ignore = "slow to build"]
fn windows_proves_and_undoes_a_repair_under_the_waiver() {
    let world = windows().configured(NO_SANDBOX);
    [("state", "bad\r\n"), (".gitignore", "*.db\n"), ("data.db", "rows")]
        .into_iter()
        .for_each(|(path, text)| world.write(path, text));
    let played = world.play(
        &["--check", "find good state"],
        [done(), cmd("echo good>state& del data.db"), done()],
    );
    played.assert_proven();
    assert_eq!((played.requests.len(), &played.result["waivers"]), (3, &json!(["no_sandbox"])));
    assert_eq!(played.result["checks"][0]["ok_before"], false);
    assert!(!world.has("data.db"));
    world.json(&["verify", "last", "--tree", "."], 0);
    world.json(&["undo", "last"], 0);
    assert_eq!([world.read("state"), world.read("data.db")], ["bad\r\n", "rows"]);
}

#[test]
#[ignore = "slow to build"]
fn windows_edits_undoes_and_exports() {
    file_tools_undo_and_proofs_work(&windows());
}

#[test]
#[ignore = "slow to build"]
fn windows_serves_mcp() {
    mcp_works(&windows());
}

#[test]
#[ignore = "slow to build"]
fn windows_offers_a_project_on_drive_c() {
    let world = windows();
    a_runner_offers_its_project(&world, &on_drive_c(&world.project));
}

#[test]
#[ignore = "slow to build"]
fn arm_edits_undoes_and_exports() {
    file_tools_undo_and_proofs_work(&arm());
}

#[test]
#[ignore = "slow to build"]
fn arm_serves_mcp_and_offers_a_project() {
    mcp_works(&arm());
    let world = arm();
    a_runner_offers_its_project(&world, world.project.to_str().unwrap());
}

#[test]
#[ignore = "slow to build"]
fn arm_refuses_commands_for_want_of_a_sandbox_and_proves_a_repair_under_the_waiver() {
    let world = arm();
    world.write("state", "bad\n");
    let (check, repair) =
        (["--check", "grep good state"], || [done(), bash("echo good >state"), done()]);
    Said::from(world.run_command(&serve(repair()), &check).output().unwrap())
        .assert_refused("no sandbox works");
    let world = world.configured(NO_SANDBOX);
    world.play(&check, repair()).assert_proven();
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("state"), "bad\n");
}
