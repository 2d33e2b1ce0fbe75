#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use probatum_checks::{ProgramSearch, detect};
use probatum_exec::HostEnvironment;

const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase): pass\n";
const MOCHA: &str = r#"{"scripts": {"test": "mocha"}}"#;
const CTEST: &str = "sh -c cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure";

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

/// Each check, as `directory: command`. `../bin` is on the `PATH`, and `../home` is the home directory.
fn detected(files: &[(&str, &str)]) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let [project, bin, home] = ["project", "bin", "home"].map(|name| root.path().join(name));
    fs::create_dir(&project).unwrap();
    files.iter().for_each(|(path, text)| write(&project.join(path), text));
    let host = &HostEnvironment { helper: "probatum".into(), home: Some(home), env: Vec::new() };
    let search_path = Some(bin.as_os_str());
    let programs = ProgramSearch { project: &project, original: &project, host, search_path };
    let described = detect(&project, programs).into_iter().map(|check| {
        let command = check.command.join(" ").replace(root.path().to_str().unwrap(), "..");
        match check.cwd.to_str().unwrap() {
            "" | "." => command,
            directory => format!("{directory}: {command}"),
        }
    });
    described.collect()
}

#[track_caller]
fn assert_detects(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(detected(files), expected, "{files:?}");
}

#[test]
fn a_manifest_names_its_runner() {
    assert_detects(&[("Cargo.toml", "[package]"), ("Makefile", "test:")], &["cargo test"]);
    assert_detects(&[("Cargo.toml", "\u{feff}[workspace]\r\n")], &["cargo test --workspace"]);
    assert_detects(&[("package.json", &format!("\u{feff}{MOCHA}"))], &["npm test"]);
    assert_detects(&[("go.mod", "module calc")], &["go test ./..."]);
    assert_detects(&[("pom.xml", "<project/>")], &["mvn --batch-mode test"]);
    assert_detects(&[("build.gradle.kts", "")], &["gradle test --continue"]);
    assert_detects(&[("Makefile", "all lint: x\r\n\r\ncheck test: all\r\n")], &["make test"]);
}

#[test]
fn a_manifest_with_a_typo_keeps_its_tests() {
    let trailing_comma = r#"{"scripts": {"test": "mocha",}}"#;
    assert_detects(&[("package.json", trailing_comma), ("test_a.py", UNITTEST)], &["npm test"]);
    assert_detects(&[("package.json", r#"{"name": "calc",}"#)], &[]);
}

#[test]
fn what_only_looks_like_a_test_command_is_not_one() {
    assert_detects(&[], &[]);
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_detects(&[("package.json", placeholder)], &[]);
    assert_detects(&[("Makefile", "# test: later\ntest := 1\nall:\n\techo test: none\n")], &[]);
    assert_detects(&[("pyproject.toml", "[project]"), ("calc.py", "")], &[]);
    assert_detects(&[("CMakeLists.txt", "project(calc)")], &[]);
}

#[test]
fn unittest_is_chosen_only_where_it_finds_every_test() {
    assert_detects(&[("test_a.py", UNITTEST)], &["python3 -m unittest"]);
    let package = [("tests/__init__.py", ""), ("tests/test_a.py", UNITTEST)];
    assert_detects(&package, &["python3 -m unittest"]);
    assert_detects(&[("tests/test_a.py", UNITTEST)], &["python3 -m unittest discover -s tests"]);
    for other in [
        ("tests/test_b.py", "def test_b(): pass"),
        ("tests/deep/test_b.py", UNITTEST),
        ("tests/b_test.py", UNITTEST),
        ("pytest.ini", ""),
    ] {
        assert_detects(&[("tests/test_a.py", UNITTEST), other], &["python3 -m pytest"]);
    }
}

#[test]
fn pytest_in_an_unrelated_tox_environment_does_not_choose_the_runner() {
    let tox = "[testenv]\ncommands = python -m unittest\n[testenv:downstream]\ndeps = pytest\n";
    assert_detects(&[("test_a.py", UNITTEST), ("tox.ini", tox)], &["python3 -m unittest"]);
}

#[test]
fn the_projects_own_environment_is_used() {
    let tests = ("conftest.py", "");
    let own = [tests, (".venv/bin/python", ""), (".venv/bin/pytest", "")];
    assert_detects(&own, &[".venv/bin/python -m pytest"]);
    let conda = [
        tests,
        ("environment.yml", "\u{feff}name: calc # ours\r\n"),
        ("../home/miniforge3/envs/calc/bin/python", ""),
        ("../home/miniforge3/envs/calc/bin/pytest", ""),
    ];
    assert_detects(&conda, &["../home/miniforge3/envs/calc/bin/python -m pytest"]);
}

#[cfg(unix)]
#[test]
fn a_lock_file_names_the_package_manager_if_that_is_installed() {
    let extra = ("pyproject.toml", "[project.optional-dependencies]\ntest = ['pytest']\n");
    let uv = [("conftest.py", ""), extra, ("uv.lock", ""), ("../bin/uv", "")];
    assert_detects(&uv, &["uv run --frozen --extra=test python -m pytest"]);
    for (lock_file, manager, command) in [
        ("pnpm-lock.yaml", "../bin/pnpm", "pnpm test"),
        ("yarn.lock", "../bin/yarn", "yarn test"),
        ("bun.lock", "../bin/bun", "bun run test"),
        ("yarn.lock", "../bin/other", "npm test"),
    ] {
        assert_detects(&[("package.json", MOCHA), (lock_file, ""), (manager, "")], &[command]);
    }
}

#[cfg(unix)]
#[test]
fn a_wrapper_is_used_unless_it_would_have_to_download_what_is_installed() {
    let properties = ("gradle/wrapper/gradle-wrapper.properties", "url=x/gradle-8.5-bin.zip");
    let project = [("build.gradle", ""), ("gradlew", ""), properties];
    assert_detects(&project, &["./gradlew test --continue"]);
    let installed = [&project[..], &[("../bin/gradle", "")]].concat();
    assert_detects(&installed, &["gradle test --continue"]);
    let downloaded = ("../home/.gradle/wrapper/dists/gradle-8.5-bin/x", "");
    assert_detects(&[&installed[..], &[downloaded]].concat(), &["./gradlew test --continue"]);
}

#[test]
fn cmake_comes_before_a_makefile_and_is_asked_for_its_tests() {
    assert_detects(&[("CMakeLists.txt", "ENABLE_TESTING()"), ("Makefile", "test:")], &[CTEST]);
    let old = CTEST.replace("-B build", "-B build -DCMAKE_POLICY_VERSION_MINIMUM=3.5");
    assert_detects(
        &[("CMakeLists.txt", "cmake_minimum_required(VERSION 3.0)\nadd_test()")],
        &[&old],
    );
    let optional = "option(CALC_BUILD_TESTS \"\" OFF)\ninclude(CTest)";
    let command = CTEST.replace("-B build", "-B build -DCALC_BUILD_TESTS=ON");
    assert_detects(&[("CMakeLists.txt", optional)], &[&command]);
}

#[cfg(unix)]
#[test]
fn a_monorepo_gets_a_check_for_each_package_that_no_other_covers() {
    let packages = [
        ("api/go.mod", "module api"),
        ("api/api_test.go", ""),
        ("tools/go.mod", "module tools"),
        ("apps/web/package.json", MOCHA),
        ("apps/web/node_modules/dep/package.json", MOCHA),
        ("core/Cargo.toml", "[workspace]"),
        ("core/part/Cargo.toml", "[package]"),
        ("examples/shop/package.json", MOCHA),
    ];
    let each = ["api: go test ./...", "core: cargo test --workspace", "apps/web: npm test"];
    assert_detects(&packages, &each);

    // Beside the project's own command, only a package whose tool is installed counts.
    let with_own = |script: &str| {
        let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        let own = [("package.json", &*manifest), ("../bin/go", ""), ("../bin/npm", "")];
        detected(&[&packages[..], &own].concat())
    };
    for script in ["npm test --workspaces", "pnpm -r test", "tsc && vitest run --coverage"] {
        assert_eq!(with_own(script), ["npm test", "api: go test ./..."], "{script}");
    }
    for script in ["node --test test/*.js", "mocha -r setup", "jest src"] {
        assert_eq!(with_own(script), ["npm test", "api: go test ./...", "apps/web: npm test"]);
    }
}

#[cfg(unix)]
#[test]
fn a_directory_with_two_languages_gets_a_check_for_each() {
    let files = [
        ("package.json", MOCHA),
        ("pyproject.toml", ""),
        ("test_a.py", UNITTEST),
        ("../bin/python3", ""),
    ];
    assert_detects(&files, &["npm test", "python3 -m unittest"]);
}
