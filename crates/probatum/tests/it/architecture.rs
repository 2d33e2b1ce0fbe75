//! Holds the crates to the map in `docs/contributing/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

const MAP: &str = include_str!("../../../../docs/contributing/architecture.md");

/// Each crate's dependencies, without those of its tests.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let of = |package: &Value| {
        package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|used| used["kind"] != "dev")
            .map(name)
            .collect()
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|package| name(package).starts_with("probatum"))
        .map(|package| (name(package), of(package)))
        .collect()
}

#[test]
fn each_crate_depends_on_what_the_map_says() {
    let rows = MAP.lines().filter(|line| line.starts_with("| `probatum")).map(|row| {
        let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
        let used = cells[2]
            .split(", ")
            .filter(|name| !name.is_empty())
            .map(|name| format!("probatum-{name}"));
        (cells[0].trim_matches('`').to_owned(), used.collect::<BTreeSet<_>>())
    });
    let mut actual = dependencies();
    actual.values_mut().for_each(|used| used.retain(|name| name.starts_with("probatum")));
    assert_eq!(actual, rows.collect());
}

#[test]
fn each_kind_of_io_has_one_home() {
    let homes = [
        (
            "tokio",
            "probatum-mcp probatum-model probatum-net probatum-remote probatum-server probatum-temporal",
        ),
        ("rmcp", "probatum-mcp probatum-net probatum-server"),
        ("temporalio-sdk", "probatum-temporal"),
        ("object_store", "probatum-temporal"),
        ("axum", "probatum-server"),
        ("reqwest", "probatum-model probatum-net"),
        ("rquickjs", "probatum-tools"),
        ("rusqlite", "probatum-server probatum-store"),
        ("clap", "probatum"),
        ("anstream", "probatum probatum-checks probatum-render probatum-tui"),
    ];
    for (library, home) in homes {
        let users: Vec<_> = dependencies()
            .into_iter()
            .filter(|(_, used)| used.contains(library))
            .map(|(name, _)| name)
            .collect();
        assert_eq!(users.join(" "), home, "{library}");
    }
}

#[track_caller]
fn assert_never_uses(package: &str, forbidden: &[&str]) {
    let sources = ignore::Walk::new(format!("{}/../{package}/src", env!("CARGO_MANIFEST_DIR")))
        .map(Result::unwrap);
    let sources: Vec<_> = sources.filter(|entry| entry.path().is_file()).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let text = std::fs::read_to_string(source.path()).unwrap();
        for forbidden in forbidden {
            assert!(!text.contains(forbidden), "{} uses {forbidden}", source.path().display());
        }
    }
}

#[test]
fn the_core_touches_no_file_clock_or_process() {
    assert_never_uses(
        "probatum-core",
        &["fs::", "env::", "std::net", "process::", "thread::", "SystemTime", "Instant"],
    );
}

#[test]
fn the_verifier_cannot_execute_anything() {
    let libraries = [
        "base64",
        "probatum-core",
        "probatum-store",
        "schemars",
        "serde",
        "serde_json",
        "thiserror",
    ];
    assert_eq!(dependencies()["probatum-verify"], libraries.map(str::to_owned).into());
    assert_never_uses("probatum-verify", &["fs::", "env::", "net::", "process::", "Store"]);
    assert!(dependencies()["probatum-prover"].iter().all(|name| libraries.contains(&&**name)));
    assert_never_uses("probatum-prover", &["fs::", "env::", "net::", "process::"]);
    assert_never_uses("probatum-store", &["Command", "unsafe"]);
}

#[test]
fn a_tool_cannot_name_the_run_and_no_door_can_assemble_one() {
    assert!(!dependencies()["probatum-tools"].contains("probatum-run"));
    for door in [
        "probatum",
        "probatum-tui",
        "probatum-worker",
        "probatum-mcp",
        "probatum-remote",
        "probatum-eval",
    ] {
        assert_never_uses(door, &["Run::open", "Gate::new", "create_run"]);
    }
}
