//! Chooses between pytest and unittest.

use std::path::{Path, PathBuf};

use super::python_environment::PythonEnvironment;
use super::{Package, Words, words};

const MOST_TEST_FILES_READ: usize = 200;
const MANIFESTS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "environment.yml"];
/// Each file, and what it says if it holds pytest's settings.
const SETTINGS: [(&str, &str); 8] = [
    ("pytest.ini", ""),
    ("pytest.toml", ""),
    ("conftest.py", ""),
    ("tests/conftest.py", ""),
    ("test/conftest.py", ""),
    ("pyproject.toml", "[tool.pytest"),
    ("setup.cfg", "[tool:pytest]"),
    ("tox.ini", "[pytest]"),
];

pub(super) fn of_package(package: Package<'_>) -> Option<Words> {
    MANIFESTS.iter().any(|name| package.has(name)).then(|| command(package))?
}

pub(super) fn command(package: Package<'_>) -> Option<Words> {
    let tests_in = |(top, depth)| python_tests(package, Path::new(top), depth);
    let mut tests = [("", 0), ("tests", 3), ("test", 3)].map(tests_in).concat();
    let has_settings = SETTINGS.iter().any(|(name, sign)| package.says(name, sign));
    let depends_on_pytest = MANIFESTS.iter().any(|name| package.says(name, "pytest"));
    if tests.is_empty() && depends_on_pytest {
        tests = tests_in(("src", 4));
    }
    if tests.is_empty()
        && !has_settings
        && (!depends_on_pytest || package.says("pyproject.toml", ".workspace]"))
    {
        return None;
    }
    let environment = PythonEnvironment::of(package);
    let prefers_pytest =
        has_settings || depends_on_pytest && environment.may_have_pytest(package.programs);
    Some(match unittest(package, &tests).filter(|_| !prefers_pytest) {
        Some(arguments) => [environment.python(), arguments].concat(),
        None => environment.pytest(package.programs),
    })
}

/// pytest looks everywhere, unless its settings say where.
pub(super) fn reaches_below(package: Package<'_>, command: &[String]) -> bool {
    command.last().is_some_and(|last| last == "pytest")
        && !SETTINGS.iter().any(|(name, _)| package.says(name, "testpaths"))
}

/// The arguments with which unittest finds every one of `tests`, if there are any that do.
fn unittest(package: Package<'_>, tests: &[PathBuf]) -> Option<Words> {
    let is_plain_unittest = |test: &PathBuf| {
        let is_discovered =
            test.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"));
        let needs_pytest = |text: &str| {
            text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
        };
        is_discovered
            && package
                .read(test)
                .is_some_and(|text| text.contains("TestCase") && !needs_pytest(&text))
    };
    // Discovery only descends into packages.
    let all_found_from = |start: &Path| {
        let is_package = |directory: &Path| package.has(directory.join("__init__.py"));
        tests.iter().all(|test| {
            test.starts_with(start)
                && test.ancestors().skip(1).take_while(|above| *above != start).all(is_package)
        })
    };
    if tests.is_empty() || !tests.iter().take(MOST_TEST_FILES_READ).all(is_plain_unittest) {
        return None;
    }
    let start = ["", "tests", "test"].into_iter().find(|start| all_found_from(start.as_ref()))?;
    let discovery = format!("-m unittest discover -s {start}");
    Some(words(if start.is_empty() { "-m unittest" } else { &discovery }))
}

fn python_tests(package: Package<'_>, directory: &Path, depth: u8) -> Vec<PathBuf> {
    let mut tests = Vec::new();
    for (name, is_directory) in package.files.list(&package.directory.join(directory)) {
        let has_test_prefix = name.starts_with("test_") && name.ends_with(".py");
        if is_directory && depth > 0 {
            tests.extend(python_tests(package, &directory.join(name), depth - 1));
        } else if has_test_prefix || name.ends_with("_test.py") || name == "tests.py" {
            tests.push(directory.join(name));
        }
    }
    tests
}
