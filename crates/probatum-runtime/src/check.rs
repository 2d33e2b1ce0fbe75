//! `check`: judges a change that is already there. The base says how it is judged.

mod git;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use probatum_checks::SourceFiles;
use probatum_config::{CheckSource, Config, ConfigError, FILE_NAME, Flags};
use probatum_run::{ExistingChange, GIT_LOCATIONS};
use probatum_workspace::{Revision, TreeTracker, Workspace};
use tempfile::TempDir;

use self::git::ReadOnlyGit;
use crate::{Failure, Project, RunBuilder, Work};

/// Git sets these for its hooks, and they would reach the tests' own repositories.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_AUTHOR_DATE", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_EDITOR", "GIT_PREFIX"];

#[derive(Default)]
pub struct CheckRequest {
    /// By default `HEAD`. The change is taken from its merge base with the head.
    pub base: Option<String>,
    /// By default the files as they are.
    pub head: Option<String>,
}

pub struct ChangeToJudge {
    /// Both sides, in words.
    pub(crate) title: String,
    pub(crate) sides: ExistingChange,
    /// Holds the files in which the commits differ from the checkout.
    _scratch: TempDir,
}

impl Project {
    /// Refuses what cannot be judged, and changes nothing.
    pub fn check(&self, request: &CheckRequest, flags: &Flags) -> Result<RunBuilder, Failure> {
        let loader = self.loader()?;
        let scratch = tempfile::tempdir_in(self.temp_root())?;
        let git = ReadOnlyGit::of(self, scratch.path())?;
        let [base, head] = git.commits(request)?;
        let mut sides = ExistingChange {
            base: git.revision(&base, "base")?,
            head: None,
            newly_ignored: Vec::new(),
        };
        // Git names the index to a hook that runs for a commit, and that index is what it is about to commit.
        let index = self.environment.raw_variable("GIT_INDEX_FILE").filter(|it| !it.is_empty());
        let side = match (&request.head, index) {
            (Some(name), _) => {
                sides.head = Some(git.head_revision(name, &head)?);
                format!("{name} ({head:.12})")
            }
            (None, Some(index)) => {
                git.require_no_conflicts()?;
                sides.head = Some(git.revision(&git.tree_of(index.as_ref())?, "head")?);
                "what is staged".to_owned()
            }
            (None, None) => {
                git.require_no_conflicts()?;
                git.left_out_by_sparse_checkout()?.iter().for_each(|it| sides.base.leave_out(it));
                "the files as they are".to_owned()
            }
        };
        sides.newly_ignored = self.newly_ignored(&sides.base, &scratch.path().join("rules"))?;
        let own_file = sides.base.read(FILE_NAME.as_ref());
        let is_as_checked_out = own_file == fs::read(self.root.join(FILE_NAME)).ok();
        let mut config = loader.load_as_if(flags, own_file).map_err(|error| match error {
            ConfigError::Untrusted(_) if !is_as_checked_out => Failure::usage(format!(
                "the base's {FILE_NAME} judges the change, and is not trusted; save it with \
                 `git show {base:.12}:./{FILE_NAME} > FILE`, read it, and pass --config FILE"
            )),
            error => error.into(),
        })?;
        self.settle_checks(&mut config, &sides.base)?;

        let title = format!("{side} against {base:.12}");
        let change = ChangeToJudge { title, sides, _scratch: scratch };
        let mut run = self.new_run(config, Work::Check(Box::new(change)));
        let withheld = || GIT_LOCATIONS.into_iter().chain(HOOK_VARIABLES).map(str::to_owned);
        run.adjust = Box::new(move |terms| terms.withheld.extend(withheld()));
        Ok(run)
    }

    fn settle_checks(&self, config: &mut Config, base: &Revision) -> Result<(), Failure> {
        if config.checks == CheckSource::Detect {
            config.checks = CheckSource::Declared(probatum_checks::detect(
                &CommittedFiles(base),
                self.programs(),
            ));
        }
        match &config.checks {
            CheckSource::Declared(checks) if checks.is_empty() => Err(Failure::usage(
                "the base has no test command to be found, and declares no check; name one with --check",
            )),
            _ => Ok(()),
        }
    }

    /// What the checkout's `.gitignore` files leave out and the base's do not, but for dependencies, caches and secrets.
    fn newly_ignored(&self, base: &Revision, scratch: &Path) -> io::Result<Vec<PathBuf>> {
        let (files, left_out) =
            TreeTracker::list(&self.root, self.environment.user_ignores.as_deref());
        let is_rules = |path: &&Path| path.ends_with(".gitignore");
        let own = files.iter().chain(&left_out).map(PathBuf::as_path).filter(is_rules);
        let own =
            Vec::from_iter(own.map(|it| (it, fs::read(self.root.join(it)).unwrap_or_default())));
        let earlier =
            base.paths().filter(is_rules).map(|it| (it, base.read(it).unwrap_or_default()));
        let is_input = |path: &&PathBuf| {
            let holds_secrets =
                path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".env"));
            !holds_secrets && !probatum_workspace::is_dependency_or_cache(&self.root.join(path))
        };
        // A rule for a directory is tried on a file in it.
        let probe = |path: &PathBuf| {
            if self.root.join(path).is_dir() { path.join("-") } else { path.clone() }
        };
        let probes = Vec::from_iter(left_out.iter().filter(is_input).map(|it| (it, probe(it))));
        let ignored_by = |rules: Vec<(&Path, Vec<u8>)>, name: &str| {
            let top = scratch.join(name);
            fs::create_dir_all(&top)?;
            for (path, text) in rules {
                fs::create_dir_all(top.join(path).with_file_name(""))?;
                fs::write(top.join(path), text)?;
            }
            let paths = probes.iter().map(|(_, probe)| probe.as_path());
            io::Result::Ok(HashSet::<_>::from_iter(TreeTracker::ignored_among(
                &Workspace::open(&top)?,
                None,
                paths,
            )))
        };
        let (now, before) = (ignored_by(own, "now")?, ignored_by(earlier.collect(), "before")?);
        let is_new = |probe: &Path| now.contains(probe) && !before.contains(probe);
        Ok(probes
            .iter()
            .filter(|(_, probe)| is_new(probe))
            .map(|(path, _)| (*path).clone())
            .collect())
    }
}

struct CommittedFiles<'a>(&'a Revision);

impl SourceFiles for CommittedFiles<'_> {
    fn source_of(&self, file: &Path) -> Option<PathBuf> {
        self.0.source_of(file)
    }

    fn list(&self, directory: &Path) -> Vec<(String, bool)> {
        self.0.list(directory)
    }
}
