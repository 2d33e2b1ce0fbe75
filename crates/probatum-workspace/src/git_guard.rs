//! Keeps a run from leaving anything behind that the user's next git command would run, unconfined.
//!
//! The guard walks every repository that git could reach, and notes each *trigger*: a hook, setting or pointer that can
//! make git run code. A trigger that is not in the baseline was *planted*, and is reverted.

mod baseline;
mod config;
mod git_config_syntax;
mod hooks;
mod inspector;
mod planted_file;
mod pointers;
mod repository_walk;
mod scope;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use baseline::{GuardDirectory, UsersOwnTriggers};
use inspector::{InspectionPurpose, Inspector};
use planted_file::PlantedFile;
use repository_walk::{RepositoryWalk, SubmoduleCache};
pub use scope::GitScope;

/// Putting one thing back can uncover another, as a link can hide a directory of hooks.
const MOST_ROUNDS: usize = 8;
/// Planted files beyond this many are still reverted and kept as evidence, but not listed.
const MOST_REPORTED: usize = 20;

/// Whether a directory with an entry of this name may be a checkout or a git directory.
pub(crate) fn hints_at_repository(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("HEAD")
}

/// Finds and reverts planted git hooks and config. The baseline is on disk, so any process can continue the work. Each
/// `places` argument lists the directories, relative to the project, that may have become repositories.
pub struct GitGuard {
    scope: GitScope,
    guard_dir: GuardDirectory,
    indexes: SubmoduleCache,
}

struct WalkResult {
    plants: Vec<PlantedFile>,
    after: UsersOwnTriggers,
    /// An index could not be read, so git may enter a directory that nobody named.
    is_blind: bool,
}

impl GitGuard {
    /// `directory` takes the baseline and the evidence, and must be out of every command's reach.
    pub fn new(scope: GitScope, directory: PathBuf) -> Self {
        Self { scope, guard_dir: GuardDirectory(directory), indexes: SubmoduleCache::default() }
    }

    pub fn covers(&self, root: &Path) -> bool {
        self.scope.searched.iter().any(|searched| root.starts_with(searched))
    }

    /// Takes in a directory that jobs can write from now on. What it holds is the user's own.
    pub fn include(&mut self, root: &Path) -> io::Result<()> {
        self.scope.searched.insert(root.to_owned());
        self.accept(&[])
    }

    pub fn is_watching(&self) -> bool {
        self.guard_dir.has_baseline()
    }

    /// Adds the current triggers to the baseline, as the user's own.
    pub fn accept(&mut self, places: &[PathBuf]) -> io::Result<()> {
        let before = self.recall()?;
        let empty = UsersOwnTriggers::default();
        let known = before.as_ref().unwrap_or(&empty);
        let after = self.survey(known, places, InspectionPurpose::Accept)?.after;
        self.guard_dir.replace(before.as_ref(), &after)
    }

    /// Whether anything has been planted. If not, the baseline is updated to the current state.
    pub fn finds_planted_files(&mut self, places: &[PathBuf]) -> io::Result<bool> {
        let Some(before) = self.recall()? else { return Ok(false) };
        let mut found = self.survey(&before, places, InspectionPurpose::Judge)?;
        if found.is_blind {
            found = self.survey(&before, &self.scope.search(&[]), InspectionPurpose::Judge)?;
        }
        if found.plants.is_empty() {
            self.guard_dir.replace(Some(&before), &found.after)?;
        }
        Ok(!found.plants.is_empty())
    }

    /// As [`Self::finds_planted_files`], in ignored directories too, but for those of the project that are `free` of
    /// repositories.
    pub fn finds_planted_files_anywhere(&mut self, free: &[PathBuf]) -> io::Result<bool> {
        self.finds_planted_files(&self.scope.search(free))
    }

    /// Keeps a copy of each plant, has it reported, and then puts back what was there. No job may be running.
    pub fn put_back<E: From<io::Error>>(
        &mut self,
        mut report: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(before) = self.recall()? else { return Ok(()) };
        let (places, mut count, mut stuck) = (self.scope.search(&[]), 0, Vec::new());
        for round in 0..=MOST_ROUNDS {
            let mut plants = self.survey(&before, &places, InspectionPurpose::Judge)?.plants;
            plants.retain(|plant| !stuck.contains(&plant.path));
            if plants.is_empty() {
                break;
            }
            for plant in plants {
                let evidence = plant.keep_evidence(&self.scope, &self.guard_dir)?;
                count += 1;
                if count <= MOST_REPORTED {
                    report(&plant.describe(&self.scope, evidence.as_deref()))?;
                }
                let removed = match round {
                    MOST_ROUNDS => Err(io::Error::other("it keeps coming back")),
                    _ => plant.put_back(&self.scope, &self.guard_dir),
                };
                if let Err(error) = removed {
                    let path = self.scope.name_of(&plant.path);
                    report(&format!(
                        "{path} could not be put back ({error}); remove it before you use git there"
                    ))?;
                    stuck.push(plant.path);
                }
            }
        }
        if count > MOST_REPORTED {
            let (more, kept) = (count - MOST_REPORTED, self.guard_dir.evidence());
            let kept = kept.display();
            report(&format!("{more} more such files are put back, and kept in {kept}"))?;
        }
        Ok(self.accept(&places)?)
    }

    /// Forgets the baseline. The evidence stays.
    pub fn stop_watching(&self) -> io::Result<()> {
        self.guard_dir.clear()
    }

    fn recall(&mut self) -> io::Result<Option<UsersOwnTriggers>> {
        let baseline = self.guard_dir.load()?;
        // After a crash, a planted `.git` file hides the git directory that the job could write.
        let earlier = baseline.iter().flat_map(|baseline| &baseline.searched);
        self.scope.searched.extend(earlier.map(|root| root.0.clone()));
        Ok(baseline)
    }

    fn survey(
        &mut self,
        before: &UsersOwnTriggers,
        places: &[PathBuf],
        purpose: InspectionPurpose,
    ) -> io::Result<WalkResult> {
        let project = &self.scope.project;
        let named = places.iter().map(|place| project.join(place));
        let known = before.places.iter().map(|place| place.0.clone());
        let above = project.ancestors().map(PathBuf::from);
        // The first walk has only new roots. Later, a resume may have granted more.
        let has_new_roots = self.scope.searched.iter().any(|root| !before.has_searched(root));
        let mut unseen = if has_new_roots { self.scope.search(&[]) } else { Vec::new() };
        unseen.retain(|place| !before.has_searched(place));
        let places = named.chain(known).chain(above).chain(unseen).collect();
        let inspector = Inspector::new(&self.scope, &self.guard_dir, before, purpose);
        RepositoryWalk::new(inspector, &mut self.indexes).of(places)
    }
}
