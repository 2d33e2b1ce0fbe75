//! Other projects' clients, which `scripts/install/mcp-hosts.sh` installs.

mod codex;
mod conformance;

use std::fs;
use std::path::PathBuf;

use super::client::{INITIALIZED, STATELESS};
use crate::samples::UNITTEST;
use crate::world::{Said, World};

const TOKEN: &str = "dummy-token-0123456789";
pub(crate) const NODE: &str = "node/bin/node";

pub(crate) fn installed(path: &str) -> PathBuf {
    probatum_testkit::installed("mcp-hosts", path)
}

/// Puts a script from `tests/hosts` where Node finds the installed packages.
pub(crate) fn script(world: &World, name: &str) -> PathBuf {
    let copy = world.path(&format!("../{name}"));
    fs::copy(format!("{}/tests/hosts/{name}", env!("CARGO_MANIFEST_DIR")), &copy).unwrap();
    std::os::unix::fs::symlink(installed("node_modules"), world.path("../node_modules")).unwrap();
    copy
}

fn play(interpreter: &str, name: &str, is_over_http: bool) {
    for version in [INITIALIZED, STATELESS] {
        let world = UNITTEST.world().var("PROBATUM_TOKEN", TOKEN);
        world.write(
            "long.txt",
            (0..5000).map(|number| format!("line {number}\n")).collect::<String>(),
        );
        let flags = ["--check", UNITTEST.check];
        let server = is_over_http.then(|| world.server(&flags));
        let mut host = world.program(installed(interpreter));
        host.arg(script(&world, name)).arg(version);
        match &server {
            Some(server) => host.arg(&server.url),
            None => host.args([env!("CARGO_BIN_EXE_probatum"), "mcp"]).args(flags),
        };
        let said = Said::from(host.output().unwrap());
        assert_eq!((said.code, said.out.as_str()), (0, "pass\n"), "{version}: {}", said.err);
        assert_eq!(world.read("count"), "ran\n");
        world.json(&["verify", "last", "--tree", "."], 0);
    }
}

#[test]
fn the_python_client_works_on_stdio() {
    play("python/bin/python", "play.py", false);
}

#[test]
fn the_python_client_works_over_http() {
    play("python/bin/python", "play.py", true);
}

#[test]
fn the_typescript_client_works_on_stdio() {
    play(NODE, "play.mjs", false);
}

#[test]
fn the_typescript_client_works_over_http() {
    play(NODE, "play.mjs", true);
}
