//! Installs the programs that the tests need, as far as this machine allows.

use std::process::Stdio;

use crate::repository::root;
use crate::shell::{Run, program};

const SETS: [&str; 5] =
    ["test-runners", "toolchains", "mcp-hosts", "temporal-servers", "gate-tools"];
/// So many tests need these that none names them.
const BASICS: [&str; 9] =
    ["bwrap", "curl", "git", "make", "node", "npm", "openssl", "/usr/bin/pip3", "/usr/bin/pytest"];
const LINES_OF_A_FAULT: usize = 8;

/// It has the terminal, since `sudo` may ask for a password.
pub(super) fn system_packages() -> Result<(), String> {
    program(root().join("scripts/install/system.sh"), &[])
        .stdin(Stdio::inherit())
        .run()
        .map_err(|error| error.to_string())
}

/// Returns what went wrong.
pub(super) fn other_programs() -> Vec<String> {
    let install = |set| {
        let script = format!("scripts/install/{set}.sh");
        let mut installer = program(root().join(&script), &[]);
        // npm's warnings would push the cause out of the last lines.
        let complaint = match installer.env("npm_config_loglevel", "error").output() {
            Ok(output) if output.status.success() => return None,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        let lines = Vec::from_iter(complaint.lines());
        let last = &lines[lines.len().saturating_sub(LINES_OF_A_FAULT)..];
        Some(format!("`{script}` failed\n  {}", last.join("\n  ")))
    };
    SETS.into_iter().filter_map(install).collect()
}

pub(super) fn missing_basics() -> Vec<&'static str> {
    let mut missing = Vec::from_iter(BASICS.into_iter().filter(|name| which::which(name).is_err()));
    let probe = program("bwrap", &["--unshare-all", "--ro-bind", "/", "/", "true"]).output();
    missing
        .extend(probe.is_ok_and(|it| !it.status.success()).then_some("user namespaces, for bwrap"));
    missing
}
