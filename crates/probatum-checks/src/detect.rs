//! Guesses a project's test command from its files.

use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::{Check, CheckOrigin};

use crate::Programs;

const LARGEST_FILE_READ: u64 = 1 << 20;
const MOST_TEST_FILES_READ: usize = 200;

type Words = Vec<String>;

/// The first runner that the project shows signs of.
pub fn detect(programs: Programs<'_>) -> Option<Check> {
    let command = [cargo, node, go, python, make].iter().find_map(|runner| runner(programs))?;
    Some(Check::new("tests", command, CheckOrigin::Detected))
}

fn cargo(programs: Programs<'_>) -> Option<Words> {
    let manifest = read(&programs.project.join("Cargo.toml"))?;
    let is_workspace = manifest.lines().any(|line| line.trim().starts_with("[workspace"));
    Some(words(if is_workspace { "cargo test --workspace" } else { "cargo test" }))
}

fn node(programs: Programs<'_>) -> Option<Words> {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&programs.project.join("package.json"))?).ok()?;
    // `npm init` writes a test script that only fails.
    manifest["scripts"]["test"]
        .as_str()
        .filter(|script| !script.trim().is_empty() && !script.contains("no test specified"))?;
    let in_use = |(lock_file, manager): &(&str, &str)| {
        programs.project.join(lock_file).exists() && programs.find(manager).is_some()
    };
    let (_, manager) = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")]
        .into_iter()
        .find(in_use)
        .unwrap_or(("", "npm"));
    Some(words(&format!("{manager} test")))
}

fn go(programs: Programs<'_>) -> Option<Words> {
    programs.project.join("go.mod").is_file().then(|| words("go test ./..."))
}

fn make(programs: Programs<'_>) -> Option<Words> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"]
        .iter()
        .find_map(|name| read(&programs.project.join(name)))?;
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    let rules = rules.filter(|(targets, rest)| {
        !targets.contains('=') && !rest.trim_start_matches(':').starts_with('=')
    });
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    ["test", "check"]
        .iter()
        .find(|target| targets.contains(target))
        .map(|target| words(&format!("make {target}")))
}

fn python(programs: Programs<'_>) -> Option<Words> {
    let project = programs.project;
    let mentions_pytest =
        |name: &&str| read(&project.join(name)).is_some_and(|text| text.contains("pytest"));
    let is_set_up_for_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"]
        .iter()
        .any(|name| project.join(name).is_file())
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(mentions_pytest);
    let tests: Vec<_> = [("", 0), ("tests", 3), ("test", 3)]
        .iter()
        .flat_map(|&(top, depth)| python_tests(project, top.as_ref(), depth))
        .collect();
    if !is_set_up_for_pytest && let Some(arguments) = unittest(project, &tests) {
        let python = in_environment(project, "python").unwrap_or_else(|| "python3".to_owned());
        return Some([vec![python], arguments].concat());
    }
    (is_set_up_for_pytest || !tests.is_empty()).then(|| pytest(programs))
}

/// The arguments with which unittest finds every one of `tests`, if there are any that do.
fn unittest(project: &Path, tests: &[PathBuf]) -> Option<Words> {
    let is_plain_unittest = |test: &PathBuf| {
        let is_discovered =
            test.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"));
        let needs_pytest = |text: &str| {
            text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
        };
        is_discovered
            && read(&project.join(test))
                .is_some_and(|text| text.contains("TestCase") && !needs_pytest(&text))
    };
    // Discovery only descends into packages.
    let all_found_from = |start: &Path| {
        let is_package = |directory: &Path| project.join(directory).join("__init__.py").is_file();
        tests.iter().all(|test| {
            test.starts_with(start)
                && test.ancestors().skip(1).take_while(|above| *above != start).all(is_package)
        })
    };
    if tests.is_empty() || !tests.iter().take(MOST_TEST_FILES_READ).all(is_plain_unittest) {
        return None;
    }
    let start = ["", "tests", "test"].into_iter().find(|start| all_found_from(start.as_ref()))?;
    Some(if start.is_empty() {
        words("-m unittest")
    } else {
        words(&format!("-m unittest discover -s {start}"))
    })
}

/// `python -m pytest` can import the project's own modules, where a bare `pytest` often cannot. It takes the
/// interpreter that pytest is installed for.
fn pytest(programs: Programs<'_>) -> Words {
    let in_project = in_environment(programs.project, "pytest")
        .and_then(|_| in_environment(programs.project, "python"));
    let python = match (
        in_project,
        programs.find("pytest").map(|pytest| pytest.with_file_name("python3")),
    ) {
        (Some(python), _) => python,
        (None, Some(sibling)) if !sibling.is_file() => return words("pytest"),
        (None, Some(sibling)) if programs.find("python3").as_ref() != Some(&sibling) => {
            sibling.to_string_lossy().into_owned()
        }
        (None, _) => "python3".to_owned(),
    };
    [vec![python], words("-m pytest")].concat()
}

/// A program in the project's virtual environment.
fn in_environment(project: &Path, program: &str) -> Option<String> {
    [".venv", "venv"]
        .iter()
        .map(|environment| format!("{environment}/bin/{program}"))
        .find(|path| project.join(path).is_file())
}

fn python_tests(project: &Path, directory: &Path, depth: u8) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.join(directory)).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| {
            let (name, path) = (
                entry.file_name().to_string_lossy().into_owned(),
                directory.join(entry.file_name()),
            );
            if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                return python_tests(project, &path, depth - 1);
            }
            let is_test = name.starts_with("test_") && name.ends_with(".py")
                || name.ends_with("_test.py")
                || name == "tests.py";
            Vec::from_iter(is_test.then_some(path))
        })
        .collect()
}

fn read(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE_READ)?;
    Some(encoding_rs::UTF_8.decode(&fs::read(path).ok()?).0.into_owned())
}

fn words(command: &str) -> Words {
    command.split(' ').map(str::to_owned).collect()
}
