//! Guesses a project's test command from its files.

use std::fs;
use std::path::{Path, PathBuf};

use probatum_core::{Check, CheckOrigin};

use crate::ProgramSearch;
use crate::guard::{MAKEFILES, split_rule};

const LARGEST_FILE_READ: u64 = 1 << 20;
const MOST_TEST_FILES_READ: usize = 200;

type Words = Vec<String>;

/// The first runner that the project shows signs of.
pub fn detect(programs: ProgramSearch<'_>) -> Option<Check> {
    let command = [cargo, node, go, python, make].iter().find_map(|runner| runner(programs))?;
    Some(Check::new("tests", command, CheckOrigin::Detected))
}

/// The command that builds a package, if its `package.json` has one.
pub fn detect_build(manifest: &str) -> Option<Check> {
    serde_json::from_str::<serde_json::Value>(manifest).ok()?["scripts"]["build"].as_str()?;
    Some(Check::new("the build script", words("npm run build"), CheckOrigin::Detected))
}

fn cargo(programs: ProgramSearch<'_>) -> Option<Words> {
    let manifest = read(&programs.project.join("Cargo.toml"))?;
    let is_workspace = manifest.lines().any(|line| line.trim().starts_with("[workspace"));
    Some(words(if is_workspace { "cargo test --workspace" } else { "cargo test" }))
}

fn node(programs: ProgramSearch<'_>) -> Option<Words> {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&programs.project.join("package.json"))?).ok()?;
    // `npm init` writes a test script that only fails.
    let script = manifest["scripts"]["test"].as_str()?;
    if script.trim().is_empty() || script.contains("no test specified") {
        return None;
    }
    let in_use = |(lock_file, manager): &(&str, &str)| {
        programs.project.join(lock_file).exists() && programs.find(manager).is_some()
    };
    let managers = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
    let manager = managers.into_iter().find(in_use).map_or("npm", |(_, manager)| manager);
    Some(words(&format!("{manager} test")))
}

fn go(programs: ProgramSearch<'_>) -> Option<Words> {
    programs.project.join("go.mod").is_file().then(|| words("go test ./..."))
}

fn make(programs: ProgramSearch<'_>) -> Option<Words> {
    let makefile = MAKEFILES.iter().find_map(|name| read(&programs.project.join(name)))?;
    let rules =
        makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(split_rule);
    let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
    let target = ["test", "check"].into_iter().find(|target| targets.contains(target))?;
    Some(words(&format!("make {target}")))
}

fn python(programs: ProgramSearch<'_>) -> Option<Words> {
    let project = programs.project;
    let mentions_pytest =
        |name: &&str| read(&project.join(name)).is_some_and(|text| text.contains("pytest"));
    let is_file = |name: &&str| project.join(name).is_file();
    let is_set_up_for_pytest =
        ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(is_file)
            || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(mentions_pytest);
    let tests_in = |(top, depth)| python_tests(project, Path::new(top), depth);
    let tests = [("", 0), ("tests", 3), ("test", 3)].map(tests_in).concat();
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
    let discovery = format!("-m unittest discover -s {start}");
    Some(words(if start.is_empty() { "-m unittest" } else { &discovery }))
}

/// `python -m pytest` can import the project's own modules, where a bare `pytest` often cannot. It takes the
/// interpreter that pytest is installed for.
fn pytest(programs: ProgramSearch<'_>) -> Words {
    let in_project = in_environment(programs.project, "pytest")
        .and_then(|_| in_environment(programs.project, "python"));
    let sibling = programs.find("pytest").map(|pytest| pytest.with_file_name("python3"));
    let python = match (in_project, sibling) {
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
    let paths = [".venv", "venv"].map(|environment| format!("{environment}/bin/{program}"));
    paths.into_iter().find(|path| project.join(path).is_file())
}

fn python_tests(project: &Path, directory: &Path, depth: u8) -> Vec<PathBuf> {
    let mut tests = Vec::new();
    for entry in fs::read_dir(project.join(directory)).into_iter().flatten().flatten() {
        let path = directory.join(entry.file_name());
        let name = entry.file_name().to_string_lossy().into_owned();
        let has_test_prefix = name.starts_with("test_") && name.ends_with(".py");
        if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            tests.extend(python_tests(project, &path, depth - 1));
        } else if has_test_prefix || name.ends_with("_test.py") || name == "tests.py" {
            tests.push(path);
        }
    }
    tests
}

fn read(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE_READ)?;
    Some(encoding_rs::UTF_8.decode(&fs::read(path).ok()?).0.into_owned())
}

fn words(command: &str) -> Words {
    command.split(' ').map(str::to_owned).collect()
}
