#![allow(clippy::unwrap_used)]

use std::fs;

use probatum_checks::{ProgramSearch, detect};

const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase): pass\n";

#[track_caller]
fn assert_detects(files: &[(&str, &str)], expected: Option<&str>) {
    let project = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = project.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let check = detect(ProgramSearch { project: project.path(), search_path: None });
    assert_eq!(check.map(|check| check.command.join(" ")).as_deref(), expected, "{files:?}");
}

#[test]
fn a_manifest_names_its_runner() {
    assert_detects(&[("Cargo.toml", "[package]"), ("Makefile", "test:")], Some("cargo test"));
    assert_detects(&[("Cargo.toml", "\u{feff}[workspace]\r\n")], Some("cargo test --workspace"));
    assert_detects(
        &[("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}")],
        Some("npm test"),
    );
    assert_detects(&[("go.mod", "module calc")], Some("go test ./..."));
    assert_detects(&[("Makefile", "all lint: x\r\n\r\ncheck test: all\r\n")], Some("make test"));
}

#[test]
fn what_only_looks_like_a_test_command_is_not_one() {
    assert_detects(&[], None);
    assert_detects(
        &[(
            "package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
        )],
        None,
    );
    assert_detects(&[("Makefile", "# test: later\ntest := 1\nall:\n\techo test: none\n")], None);
    assert_detects(&[("pyproject.toml", "[project]"), ("calc.py", "")], None);
}

#[test]
fn unittest_is_chosen_only_where_it_finds_every_test() {
    assert_detects(&[("test_a.py", UNITTEST)], Some("python3 -m unittest"));
    assert_detects(
        &[("tests/__init__.py", ""), ("tests/test_a.py", UNITTEST)],
        Some("python3 -m unittest"),
    );
    assert_detects(&[("tests/test_a.py", UNITTEST)], Some("python3 -m unittest discover -s tests"));
    for other in [
        ("tests/test_b.py", "def test_b(): pass"),
        ("tests/deep/test_b.py", UNITTEST),
        ("tests/b_test.py", UNITTEST),
        ("pytest.ini", ""),
    ] {
        assert_detects(&[("tests/test_a.py", UNITTEST), other], Some("python3 -m pytest"));
    }
}

#[test]
fn the_projects_own_environment_is_used() {
    assert_detects(
        &[("conftest.py", ""), (".venv/bin/python", ""), (".venv/bin/pytest", "")],
        Some(".venv/bin/python -m pytest"),
    );
}
