//! Tells a check that could not start from one that has found something wrong.

use std::path::Path;

use probatum_core::{TestResults, TestStatus};

use crate::SourceFiles;

const LONGEST_CAUSE: usize = 300;
/// What shells, package managers and build tools say when a program, a package or a toolchain is not to be had.
const SIGNS: [&str; 26] = [
    ": No module named pytest",
    "Command not found: ",
    "Failed to spawn: ",
    "] Error 127",
    "but --offline was specified",
    "you're using offline mode",
    "is not installed for the toolchain",
    "rustup could not choose a version",
    "dial tcp: lookup ",
    "module lookup disabled",
    "toolchain not available",
    "network was disabled",
    "Network connectivity is disabled",
    "ENOTCACHED",
    "ERR_PNPM_NO_OFFLINE",
    "doesn't seem to have been installed",
    "Couldn't find the node_modules state file",
    "Could not transfer artifact",
    "in offline mode and the artifact",
    "Could not GET '",
    "java.net.UnknownHostException",
    "_COMPILER could be found",
    "or higher is required.  You are running version",
    "No matching toolchains found",
    "Cannot find a Java installation on your machine",
    "Could not find a package configuration file",
];
const BEFORE_MISSING_IMPORT: [&str; 3] =
    ["No module named '", "Cannot find module '", "Cannot find package '"];
/// Well-known imports, each with a package of quite another name that has it.
const OTHER_NAMES: [(&str, &str); 14] = [
    ("attr", "attrs"),
    ("bs4", "beautifulsoup4"),
    ("crypto", "pycryptodome"),
    ("cv2", "opencv-python"),
    ("cv2", "opencv-python-headless"),
    ("dns", "dnspython"),
    ("git", "gitpython"),
    ("google", "protobuf"),
    ("grpc", "grpcio"),
    ("pil", "pillow"),
    ("psycopg2", "psycopg2-binary"),
    ("rest-framework", "djangorestframework"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
];
/// A manifest names the project's own modules under these.
const OWN_CODE_KEYS: [&str; 6] = ["name", "packages", "py-modules", "include", "module", "source"];
const MANIFESTS: [&str; 7] = [
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "environment.yml",
];

/// The line of `output` that shows why the check never came to a test. `directory` is where it ran.
pub(crate) fn cause(
    exit_code: i32,
    tests: Option<&TestResults>,
    output: &str,
    directory: &Path,
) -> Option<String> {
    let has_passes =
        tests.is_some_and(|it| it.tests.iter().any(|(_, status)| *status == TestStatus::Passed));
    let has_results = tests.is_some_and(|it| !it.tests.is_empty());
    if exit_code == 0 || has_passes {
        return None;
    }
    let lacks_program = |line: &str| {
        ([126, 127].contains(&exit_code) || output.contains("] Error 127"))
            && ["not found", "cannot run", "No such file"].iter().any(|it| line.contains(it))
    };
    let shows = |line: &&str| {
        !has_results && (lacks_program(line) || SIGNS.iter().any(|sign| line.contains(sign)))
            || lacks_dependency(line, directory)
    };
    let line = output.lines().find(shows)?.trim();
    Some(line[..line.floor_char_boundary(LONGEST_CAUSE)].to_owned())
}

/// Whether an import failed of a package that a manifest depends on, and that is not the project's own code.
fn lacks_dependency(line: &str, directory: &Path) -> bool {
    let after = |before: &&str| line.split_once(before)?.1.split('\'').next();
    let Some(import) = BEFORE_MISSING_IMPORT.iter().find_map(after) else { return false };
    let parts = if import.starts_with('@') { 2 } else { 1 };
    let name = Vec::from_iter(import.split('/').take(parts)).join("/");
    let is_own = ["", "src", "lib"].iter().any(|place| {
        [name.clone(), format!("{name}.py")]
            .iter()
            .any(|it| directory.join(place).join(it).exists())
    });
    let (files, name) = (directory.to_owned(), name.to_ascii_lowercase().replace('_', "-"));
    let provides_it = |package: &str| {
        let package = package.trim_end_matches('-');
        let short = ["python-", "py"].iter().find_map(|it| package.strip_prefix(it));
        let short = short.or_else(|| package.strip_suffix("-python"));
        package == name || short == Some(&name) || OTHER_NAMES.contains(&(&name, package))
    };
    let depends_on_it = |text: Vec<u8>| {
        let text = String::from_utf8_lossy(&text).to_ascii_lowercase().replace('_', "-");
        let names_own_code = |line: &&str| OWN_CODE_KEYS.iter().any(|key| has_key(line, key));
        let lines = text.lines().filter(|line| !names_own_code(line));
        lines
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && !"-@/.".contains(c)))
            .any(provides_it)
    };
    !is_own
        && !name.is_empty()
        && !name.starts_with('.')
        && MANIFESTS.iter().filter_map(|it| files.read(it.as_ref())).any(depends_on_it)
}

fn has_key(line: &str, key: &str) -> bool {
    let rest = line.trim_start_matches([' ', '\t', '"']).strip_prefix(key);
    rest.is_some_and(|rest| rest.trim_start_matches([' ', '"']).starts_with(['=', ':']))
}
