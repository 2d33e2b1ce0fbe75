//! A fixture as it was when the evaluation began. Every attempt is a copy of this, whatever happens to the original.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind::NotADirectory, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Check, CheckOrigin, Digest, Hasher, HashesOnly, Place, TreeId};
use probatum_workspace::{ScanMode, TreeTracker, Workspace};

use crate::{AttemptRunner, CommandOutput, Plan, copy_fixture};

pub struct Fixture {
    pub directory: PathBuf,
    /// The tree before the set-up command runs, since that need not give the same bytes twice.
    pub tree: TreeId,
    /// What git calls changed or untracked, or why that is unknown.
    pub dirty: Result<Vec<PathBuf>, String>,
}

impl Fixture {
    pub(crate) fn prepare(
        scenario: &Scenario,
        directory: PathBuf,
        plan: &Plan,
        runner: &dyn AttemptRunner,
        cancel: &Cancel,
    ) -> Result<Self, String> {
        let original = &scenario.fixture;
        let tree = copy_fixture::tree(original, &directory, &plan.withheld)
            .and_then(|()| tree_of(&directory, cancel))
            .map_err(|error| error.to_string())?;
        if let Some(setup) = &scenario.setup {
            let setup = Check::new("setup", setup.clone(), CheckOrigin::Declared);
            let ran = runner.run(&setup, &directory, false, cancel)?;
            succeeded(ran).map_err(|why| format!("its setup {why}"))?;
        }
        // In a fixture that has yet to be committed, every file would be dirty.
        let is_a_checkout = original.join(".git").exists()
            || (*original == plan.project || scenario.insists_on_preserving())
                && Workspace::open(original).is_ok_and(|found| found.is_in_git());
        let checkout = if directory.join(".git").exists() {
            Some(&directory)
        } else {
            is_a_checkout.then_some(original)
        };
        let dirty =
            checkout.map_or(Ok(Vec::new()), |checkout| dirty_files(checkout, runner, cancel));
        Ok(Self { directory, tree, dirty })
    }
}

fn succeeded(ran: CommandOutput) -> Result<CommandOutput, String> {
    let last_error = ran.stderr.text.lines().last().unwrap_or_default();
    match ran.exit_code {
        Some(0) => Ok(ran),
        Some(code) => Err(format!("ended with exit code {code}: {last_error}")),
        None => Err("ran out of time".to_owned()),
    }
}

fn dirty_files(
    checkout: &Path,
    runner: &dyn AttemptRunner,
    cancel: &Cancel,
) -> Result<Vec<PathBuf>, String> {
    let git = |arguments: &str| {
        let words = ["git", "--no-optional-locks"].into_iter().chain(arguments.split(' '));
        let command = Check::new("git", words.map(str::to_owned).collect(), CheckOrigin::Declared);
        let ran = succeeded(runner.run(&command, checkout, true, cancel)?);
        let printed = ran.map_err(|why| format!("git {why}"))?.stdout;
        if printed.is_whole { Ok(printed.text) } else { Err("too many files are dirty".to_owned()) }
    };
    let prefix = git("rev-parse --show-prefix")?;
    let status = git("status --porcelain -z --no-renames --untracked-files=all -- .")?;
    let path = |entry: &str| {
        Some(PathBuf::from(entry.get(3..)?.strip_prefix(prefix.trim_end_matches('\n'))?))
    };
    Ok(status.split_terminator('\0').filter_map(path).collect())
}

/// The tree that a run would record for `directory`.
pub fn tree_of(directory: &Path, cancel: &Cancel) -> io::Result<TreeId> {
    let workspace = Workspace::open(directory)?;
    Ok(TreeTracker::new(&workspace, None)
        .scan(&workspace, &HashesOnly, ScanMode::Quick, cancel)?
        .tree)
}

/// What is at a path, in enough detail to tell whether it is byte-identical later.
#[derive(Debug, PartialEq)]
pub(crate) enum PathState {
    Nothing,
    Link(PathBuf),
    File(Digest),
    Other,
}

/// The state of the graded paths before an attempt.
pub(crate) type InitialPaths = BTreeMap<PathBuf, Result<PathState, String>>;

impl PathState {
    pub(crate) fn at(workspace: &Workspace, path: &Path) -> Result<Self, String> {
        let Ok(place @ Place::Inside(_)) = workspace.locate_name(path) else {
            return Err(format!("{} leads out of the workspace", path.display()));
        };
        let absolute = workspace.absolute(&place);
        let look = || match absolute.symlink_metadata() {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Self::Nothing),
            Ok(found) if found.is_symlink() => fs::read_link(&absolute).map(Self::Link),
            Ok(found) if found.is_file() => {
                let mut hasher = Hasher::default();
                io::copy(&mut File::open(&absolute)?, &mut hasher)
                    .map(|_| Self::File(hasher.finish()))
            }
            found => found.map(|_| Self::Other),
        };
        look().map_err(|error| format!("{} cannot be read: {error}", path.display()))
    }
}
