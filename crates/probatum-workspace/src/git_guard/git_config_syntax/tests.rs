//! The allow-list is worth only as much as the parser agrees with git's, so this holds one to the other.

use std::io::Write;
use std::process::{Command, Stdio};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{Setting, SettingKind, parse};

/// Each key with its value, or `None` if git refuses the file.
fn as_git_reads(bytes: &[u8]) -> Option<Vec<String>> {
    let mut git = Command::new("git")
        .args(["config", "--file", "-", "--list", "--null"])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("this test needs git");
    git.stdin.take().unwrap().write_all(bytes).unwrap();
    let output = git.wait_with_output().unwrap();
    let listed = String::from_utf8(output.stdout).unwrap();
    output.status.success().then(|| listed.split_terminator('\0').map(str::to_owned).collect())
}

fn listed(setting: &Setting) -> String {
    let value = setting.value.as_ref().map(|value| [b"\n", &value[..]].concat());
    String::from_utf8([setting.key(), value.unwrap_or_default()].concat()).unwrap()
}

#[test]
fn the_parser_and_the_writer_agree_with_git() {
    let header =
        select(&["[core]", "[Core]\n", "[a \"b\"]", "[a.B]\n", "[a \"b\\\"]\"]", "[a \"\0\"]"][..]);
    let piece = select(
        &[
            "x", "y", " ", "\"", "\"\"", "\\\n", "\\\r\n", "\\\\", "\\\"", "\\n", "#", ";", "\r",
            "[b]", "k=v",
        ][..],
    );
    let line = (select(&["key=", " Key = ", "#", "flag\n;"][..]), vec(piece, 0..5))
        .prop_map(|(start, pieces)| format!("{start}{}\n", pieces.concat()));
    let section =
        (header, vec(line, 1..3)).prop_map(|(header, lines)| header.to_owned() + &lines.concat());
    let config = ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let compared = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&vec(section, 1..3), |sections| {
        let text = sections.concat();
        // What either refuses runs nothing: git stops, or the guard takes the whole file for one trigger.
        let Some(ours) = parse(text.as_bytes()) else { return Ok(()) };
        let Some(gits) = as_git_reads(text.as_bytes()) else { return Ok(()) };
        compared.set(compared.get() + 1);
        prop_assert_eq!(&ours.iter().map(listed).collect::<Vec<_>>(), &gits);
        let written: Vec<_> = ours.iter().flat_map(Setting::write).collect();
        prop_assert_eq!(as_git_reads(&written), Some(gits));
        Ok(())
    });
    outcome.unwrap();
    assert!(compared.get() > 100, "only {} files were compared", compared.get());
}

#[test]
fn only_what_is_listed_is_harmless() {
    let is_let_through = |text: &str| {
        let settings = parse(text.as_bytes()).unwrap();
        matches!(settings[0].meaning(), SettingKind::Harmless | SettingKind::Remote)
    };
    for harmless in [
        "\u{feff}[USER]\r\nName = a\r\n",
        "[core] fsmonitor = false",
        "[core] hooksPath = /dev/null",
        "[remote \"o\"] url = git@example.invalid:a/b.git",
        "[remote \"o\"] url = ssh://[::1]/a",
        "[remote \"o\"] url = file:///srv/a",
        "[branch \"a.b\"] vscode-merge-base = origin/main",
        "[submodule \"a\"] update = rebase",
    ] {
        assert!(is_let_through(harmless), "{harmless}");
    }
    for other in [
        "[core] fsMonitor = ./x",
        "[core] fsmonitor = *",
        "[core] someFutureKey = x",
        "[core \"a\"] bare = true",
        "[user.a \"b\"] name = x",
        "[alias] st = status",
        "[pull] twohead = a/b",
        "[branch \"a\"] mergeOptions = -sa/b",
        "[branch \"a\"] remote = ext::x",
        "[remote \"o\"] url = helper://x",
        "[remote \"o\"] url = -oProxyCommand=x:y",
        "[remote \"o\"] url = file:///srv/%61",
        "[remote \"o\"] uploadpack = x",
        "[submodule \"a\"] update = !x",
        "[protocol \"ext\"] allow = always",
    ] {
        assert!(!is_let_through(other), "{other}");
    }
}
