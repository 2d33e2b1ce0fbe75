//! Finds the other programs that a test needs. A test that lacks one fails, and `cargo xtask test` reports that
//! failure as a skip.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;

/// What `scripts/install/SET.sh` has put at `path` in its directory.
#[track_caller]
pub fn installed(set: &str, path: &str) -> PathBuf {
    let found = env::home_dir().unwrap().join(format!(".cache/probatum-{set}")).join(path);
    if !found.exists() {
        lacks(format_args!("{path}, from scripts/install/{set}.sh"))
    }
    found
}

#[track_caller]
pub fn require_on_path(program: &str) {
    if which::which(program).is_err() {
        lacks(program)
    }
}

/// Debian 12 has Node 18, on which today's test runners and package managers do not start.
#[track_caller]
pub fn require_recent_node() {
    let probe = "const [major, minor] = process.versions.node.split('.'); process.exit(major * 100 + +minor < 2019 ? 1 : 0)";
    if !Command::new("node").args(["-e", probe]).status().is_ok_and(|it| it.success()) {
        lacks("Node 20.19 or later")
    }
}

#[track_caller]
pub fn lacks(prerequisite: impl Display) -> ! {
    panic!("missing prerequisite: {prerequisite}")
}
