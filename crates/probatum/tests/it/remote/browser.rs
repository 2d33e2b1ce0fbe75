//! The consent page and the console, in headless Chromium.

use std::env;

use super::{Hub, OWNER, Outpost};
use crate::mcp::peers::installed;
use crate::world::{Said, World};

/// Runs a script of `tests/hosts` in the runner's project, and returns what it prints.
fn play(hub: &Hub, runner: &Outpost, script: &str) -> String {
    let mut python = runner.world.program(installed("python/bin/python"));
    python.args([
        "-B",
        &format!("{}/tests/hosts/{script}", env!("CARGO_MANIFEST_DIR")),
        "../proof.json",
    ]);
    python.envs([("ORIGIN", &*hub.relay.origin), ("TOKEN", OWNER)]);
    let said =
        Said::from(python.envs(env::var_os("SHOTS").map(|path| ("SHOTS", path))).output().unwrap());
    assert_eq!(said.code, 0, "{}", said.err);
    said.out
}

#[test]
fn the_official_python_client_completes_the_oauth_flow() {
    let hub = Hub::start();
    let (laptop, _other) = (hub.runner("laptop"), hub.runner("builder"));
    assert_eq!(play(&hub, &laptop, "consent.py"), "laptop\n");
    assert_eq!(laptop.world.read("by-oauth"), "first");
}

#[test]
fn the_console_works_by_keyboard_and_shows_hostile_text_as_text() {
    let hub = Hub::start();
    let runner =
        hub.enrol("laptop", World::with(&[("state", "")]), &["--check", "sh -c 'ls *.txt'"]);
    play(&hub, &runner, "console.py");
    runner.world.json(&["verify", "../proof.json", "--tree", "."], 0);
}
