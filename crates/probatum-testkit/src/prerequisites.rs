//! Finds the other programs that a test needs. A test that lacks one fails, and `cargo xtask test` reports that
//! failure as a skip.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;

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

#[track_caller]
pub fn lacks(prerequisite: impl Display) -> ! {
    panic!("missing prerequisite: {prerequisite}")
}
