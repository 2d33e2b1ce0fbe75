//! The binary from end to end, with no program but a shell. The model is simulated.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// Returns the exit code, and the last line of the output.
fn probatum(root: &Path, args: &[&str]) -> (i32, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_probatum"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("PROBATUM_HOME", root.join("state"));
    let output =
        command.current_dir(root.join("project")).args(args).arg("--json").output().unwrap();
    let last = str::from_utf8(&output.stdout).unwrap().lines().next_back();
    (
        output.status.code().unwrap(),
        serde_json::from_str(last.unwrap_or_else(|| panic!("{output:?}"))).unwrap(),
    )
}

#[test]
fn a_false_done_is_sent_back_and_the_repair_is_proven_verified_and_undone() {
    let root = tempfile::tempdir().unwrap();
    let (root, state) = (root.path(), root.path().join("project/state"));
    fs::create_dir(root.join("project")).unwrap();
    fs::write(&state, "bad\n").unwrap();
    let repair =
        json!({ "calls": [{ "tool": "bash", "arguments": { "command": "echo good >state" } }] });
    let script = json!({ "turns": [{ "text": "Done." }, repair, { "text": "Done now." }] });
    fs::write(root.join("script.json"), script.to_string()).unwrap();

    let run = [
        "run",
        "mend it",
        "--model=scripted/../script.json",
        "--permission=full",
        "--check=grep good state",
    ];
    let (code, result) = probatum(root, &run);
    assert_eq!((code, &result["verdict"]), (0, &json!("proven")), "{result}");
    assert_eq!(probatum(root, &["verify", "last", "--tree=."]).0, 0);
    assert_eq!(probatum(root, &["undo", "last"]).0, 0);
    assert_eq!(fs::read_to_string(state).unwrap(), "bad\n");
}
