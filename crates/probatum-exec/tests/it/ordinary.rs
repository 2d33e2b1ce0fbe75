//! Lets root run a test as an ordinary user, who may be unable to reach root's files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::bed::{SYSROOT, on_path, sysroot};

const NOBODY: u32 = 65534;

/// Holds copies of this binary, bubblewrap and the Rust toolchain, under `/tmp`.
#[derive(Default)]
pub(crate) struct OrdinaryUser(OnceLock<TempDir>);

impl OrdinaryUser {
    pub(crate) fn run(&self, test: &str) -> Result<(), Failed> {
        let dir = self.0.get_or_init(furnish).path();
        let output = Command::new(dir.join("it"))
            .args(["--exact", test])
            .env_clear()
            .env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", dir.display()))
            .env("PROBATUM_ALL_TESTS", "1")
            .env(SYSROOT, dir)
            .current_dir("/")
            .uid(NOBODY)
            .gid(NOBODY)
            .output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() && said.contains(" 1 passed") {
            Ok(())
        } else {
            Err(said.into())
        }
    }
}

fn furnish() -> TempDir {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
    // Another process does the copying: a program cannot run while any fork of ours has it open.
    let copy = |from: &Path, name| {
        let cp = |how| Command::new("cp").arg(how).arg(from).arg(dir.path().join(name)).output();
        assert!(["-aTl", "-aT"].into_iter().any(|how| cp(how).unwrap().status.success()));
    };
    copy(&std::env::current_exe().unwrap(), "it");
    copy(&on_path("bwrap"), "bwrap");
    copy(&sysroot().join("bin"), "bin");
    copy(&sysroot().join("lib"), "lib");
    dir
}
