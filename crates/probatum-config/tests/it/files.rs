use std::fs;

use probatum_config::Config;
use serde_json::Value;

use crate::{World, assert_has, declared, documented_example};

fn settings(text: &str) -> Config {
    Config { files: Vec::new(), project_file: None, ..World::new().project(text).load() }
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let clean = documented_example();
    let json: Value = serde_saphyr::from_str(&clean).unwrap();
    let variants = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("---\n{clean}...\n"),
        clean
            .replace("true", "yes")
            .replace("maxTurns: 50", "maxTurns: '50'")
            .replace("600000", "600_000"),
        json.to_string(),
        format!("{json:#}").replace("  ", "\t"),
    ];
    for variant in variants {
        assert_eq!(settings(&variant), settings(&clean), "{variant}");
    }
}

#[test]
fn what_is_empty_or_ignored_changes_nothing() {
    let texts = [
        "# nothing\n\n",
        "---\n",
        "{}",
        "provider:\npermissions:\n  deny:\nruntime:\nchecks:\n",
        "session: {a: [1]}\ntelemetry: false\nquality: {allowOverride: true}",
    ];
    for text in texts {
        assert_eq!(settings(text), settings(""), "{text}");
    }
}

#[test]
fn aliases_and_merges_work() {
    let checks = declared(settings("checks:\n- &a {command: [make, 1.0]}\n- {<<: *a, cwd: web}"));
    assert_eq!(checks[1].command, ["make", "1.0"]);
    assert_eq!(checks[1].cwd.to_str(), Some("web"));
}

#[test]
fn other_encodings_are_named() {
    for bytes in [&b"name: caf\xe9"[..], b"\xff\xfea\0:\0", b"a\0:\0"] {
        assert_has(&World::new().untrusted(bytes).refusal(), "save the file as UTF-8");
    }
}

#[test]
fn a_yml_file_alone_is_not_passed_over() {
    let world = World::new();
    fs::write(world.file().with_extension("yml"), "").unwrap();
    assert_has(&world.refusal(), "rename it to probatum.yaml");
    assert_has(&world.loader.init(&[], &[]).unwrap_err().to_string(), "rename it");
    assert_eq!(world.project("").load().files.len(), 1);
}

#[test]
fn a_directory_is_refused() {
    let world = World::new();
    fs::create_dir(world.file()).unwrap();
    assert_has(&world.refusal(), "this is a directory");
}

#[cfg(unix)]
#[test]
fn a_pipe_or_a_broken_link_is_refused() {
    let world = World::new();
    assert!(std::process::Command::new("mkfifo").arg(world.file()).status().unwrap().success());
    assert_has(&world.refusal(), "must be a regular file");
    let world = World::new();
    std::os::unix::fs::symlink("gone", world.file()).unwrap();
    assert_has(&world.refusal(), "cannot read");
}

#[test]
fn each_limit_holds_at_its_stated_value() {
    type Sized = fn(usize) -> String;
    let limits: [(Sized, usize, &str); 5] = [
        (|n| "#".repeat(n), 256 * 1024, "256 KiB"),
        (|n| format!("session: {}{}", "[".repeat(n - 1), "]".repeat(n - 1)), 32, "32 levels"),
        (|n| format!("session: [&a x, {}]", "*a,".repeat(n)), 100, "100 aliases"),
        (|n| format!("session: [{}]", "x,".repeat(n - 3)), 10_000, "10000 values"),
        (|n| format!("checks:\n{}", "- command: a\n".repeat(n)), 100, "100 checks"),
    ];
    for (text, limit, message) in limits {
        World::new().project(&text(limit));
        assert_has(&World::new().untrusted(text(limit + 1)).refusal(), message);
    }
}

#[test]
fn aliases_count_as_what_they_expand_to() {
    let levels: String =
        (1..10).map(|n| format!("- &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let many = format!("session:\n- &a0 x\n{levels}");
    let long = format!("session: [&a {}, {}]", "x".repeat(10_000), "*a,".repeat(50));
    for text in [many, long] {
        assert_has(&World::new().untrusted(text).refusal(), "with those expanded");
    }
}
