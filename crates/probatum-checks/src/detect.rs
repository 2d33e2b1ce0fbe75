//! Finds a project's test commands from its files.

mod build_tools;
mod node;
mod python;
mod python_environment;
mod source_files;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use probatum_core::{Check, CheckOrigin};

pub(crate) use self::node::missing_install as missing_node_install;
pub(crate) use self::python_environment::missing_install as missing_python_install;
pub use self::source_files::SourceFiles;
use crate::ProgramSearch;

const MOST_DIRECTORIES: usize = 200;
const DEEPEST_PACKAGE: usize = 3;
const MOST_CHECKS: usize = 50;
/// What lies in these is not the project's own code, or is not meant to pass.
const NO_PACKAGES: &str = "bench benches benchmark benchmarks build demo demos deps dist doc docs e2e example \
    examples extern external fixtures fuzz node_modules out playground sample samples target template \
    templates test testdata tests third-party third_party vendor venv website";

type Words = Vec<String>;

/// A directory that may hold a package.
#[derive(Clone, Copy)]
struct Package<'a> {
    /// From the project.
    directory: &'a Path,
    files: &'a dyn SourceFiles,
    programs: ProgramSearch<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ecosystem {
    Cargo,
    Node,
    Go,
    Java,
    Python,
    CMake,
    /// Tests with no manifest beside them, and a makefile. They count only at the top, and stand for all below.
    Loose,
}

impl Ecosystem {
    /// Whether `command` also runs the tests of this ecosystem's packages further down.
    fn reaches_below(self, package: Package<'_>, command: &[String]) -> bool {
        match self {
            // `./...` stops at another module.
            Self::Go => false,
            Self::Node => node::reaches_below(package),
            Self::Python => python::reaches_below(package, command),
            Self::Cargo | Self::Java | Self::CMake | Self::Loose => true,
        }
    }
}

type Detector = fn(Package<'_>) -> Option<Words>;

/// In the order in which they are tried.
const DETECTORS: [(Ecosystem, Detector); 9] = [
    (Ecosystem::Cargo, build_tools::cargo),
    (Ecosystem::Node, node::command),
    (Ecosystem::Go, build_tools::go),
    (Ecosystem::Java, build_tools::maven),
    (Ecosystem::Java, build_tools::gradle),
    (Ecosystem::Python, python::of_package),
    (Ecosystem::CMake, build_tools::cmake),
    (Ecosystem::Loose, python::command),
    (Ecosystem::Loose, build_tools::make),
];

/// The project's own test command, and one for each package in it that that leaves out.
pub fn detect(files: &dyn SourceFiles, programs: ProgramSearch<'_>) -> Vec<Check> {
    let (mut checks, mut has_own) = (Vec::new(), false);
    // Each directory, with the ecosystems whose commands further up cover it.
    let mut pending = VecDeque::from([(PathBuf::new(), Vec::new())]);
    for _ in 0..MOST_DIRECTORIES {
        let Some((directory, mut covered)) = pending.pop_front() else { break };
        let (package, is_top) =
            (Package { directory: &directory, files, programs }, directory == Path::new(""));
        let entries = files.list(&directory);
        if !is_top && entries.iter().any(|(name, _)| name == ".git") {
            continue;
        }
        let mut found = Vec::new();
        for (ecosystem, detect) in DETECTORS {
            let is_open = match ecosystem {
                Ecosystem::Loose => is_top && found.is_empty(),
                _ => !covered.contains(&ecosystem) && !found.contains(&ecosystem),
            };
            let Some(command) = is_open.then(|| detect(package)).flatten() else { continue };
            let check = package.check(command, found.len());
            if ecosystem.reaches_below(package, &check.command) {
                covered.push(ecosystem);
            }
            // Beside a first command, a package that nobody has set up is an extra, such as a binding.
            let is_ready = || {
                programs.require(&check).and_then(|()| programs.require_installed(&check)).is_ok()
            };
            if !has_own && found.is_empty() || ecosystem != Ecosystem::CMake && is_ready() {
                checks.push(check);
            }
            found.push(ecosystem);
        }
        has_own |= is_top && !found.is_empty();
        if found.contains(&Ecosystem::Loose) {
            break;
        }
        let may_hold = |name: &str| {
            !name.starts_with(['.', '_']) && !NO_PACKAGES.split(' ').any(|it| it == name)
        };
        let below =
            entries.into_iter().filter(|(name, is_directory)| *is_directory && may_hold(name));
        let has_depth = directory.iter().count() < DEEPEST_PACKAGE;
        pending.extend(
            below.filter(|_| has_depth).map(|(name, _)| (directory.join(name), covered.clone())),
        );
    }
    checks.truncate(MOST_CHECKS);
    checks
}

/// The command that builds a package, if its `package.json` has one.
pub fn detect_build(manifest: &str) -> Option<Check> {
    serde_json::from_str::<serde_json::Value>(manifest).ok()?["scripts"]["build"].as_str()?;
    Some(Check::new("the build script", words("npm run build"), CheckOrigin::Detected))
}

impl Package<'_> {
    /// `earlier` counts the checks that the directory has already.
    fn check(self, command: Words, earlier: usize) -> Check {
        let name = if earlier == 0 { "tests".to_owned() } else { format!("tests {}", earlier + 1) };
        match self.directory.to_str().filter(|directory| !directory.is_empty()) {
            Some(directory) => {
                let name = format!("{name} in {directory}");
                Check { cwd: directory.into(), ..Check::new(&name, command, CheckOrigin::Detected) }
            }
            None => Check::new(&name, command, CheckOrigin::Detected),
        }
    }

    fn read(self, name: impl AsRef<Path>) -> Option<String> {
        let bytes = self.files.read(&self.directory.join(name))?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn has(self, name: impl AsRef<Path>) -> bool {
        self.files.has(&self.directory.join(name))
    }

    fn says(self, name: &str, text: &str) -> bool {
        self.read(name).is_some_and(|it| it.contains(text))
    }

    /// Where it lies in the checkout, which has what is installed for it.
    fn on_disk(self) -> PathBuf {
        self.programs.project.join(self.directory).components().collect()
    }

    /// Whether it or a workspace around it has this file.
    fn inherits(self, name: &str) -> bool {
        self.directory.ancestors().any(|above| self.files.has(&above.join(name)))
            || within_checkout(self.programs.project)
                .skip(1)
                .any(|above| above.join(name).is_file())
    }
}

/// `directory` and those above it, up to the top of its git checkout.
fn within_checkout(directory: &Path) -> impl Iterator<Item = &Path> {
    let top = directory.ancestors().position(|above| above.join(".git").exists());
    directory.ancestors().take(top.map_or(1, |top| top + 1))
}

fn words(command: &str) -> Words {
    command.split(' ').map(str::to_owned).collect()
}
