//! Plans how to take changes back without touching anyone else's work.

mod apply;
mod git;
mod merge;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use probatum_core::{Body, ContentStore, Digest, Span};
use probatum_writelog::{GitPart, Recorder, UpcomingChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tree::StoredPath;
use crate::version::{KeptContentStore, PathVersion, is_directory};
use crate::writes::{NetWrite, NetWrites, PathArea, RefChange, WithheldFromDiffs};
use crate::{Change, ChangesOutsideTree, Entry, Kind, Workspace, os, staging};

pub use merge::{Conflict, Merge};

/// Why a path is left as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "LeftAlone")]
pub enum Reason {
    /// It no longer holds what the run left there.
    ChangedSince,
    /// Someone else changed it between two changes of the run's.
    ChangedBetween,
    /// The directory that it belongs in is gone, or the one in its place holds other files.
    Obstructed,
    /// It is a git directory, and the project has no other and would get none back.
    Repository,
    /// What it held was not kept, or cannot be read. This is no conflict.
    NotKept,
}

#[derive(Debug, Default)]
pub struct RestorePlan {
    /// Directories included. A directory comes before what is in it.
    steps: BTreeMap<PathBuf, RestoreStep>,
    /// What the steps do to git's refs.
    refs: Vec<RefChange>,
    pub left_alone: BTreeMap<PathBuf, Reason>,
}

#[derive(Debug, Clone)]
struct RestoreStep {
    expected: Option<PathVersion>,
    wanted: Option<PathVersion>,
    area: PathArea,
}

impl RestoreStep {
    fn in_tree(expected: Option<Entry>, wanted: Option<Entry>) -> Self {
        let [expected, wanted] = [expected, wanted].map(|side| side.map(PathVersion::from));
        Self { expected, wanted, area: PathArea::Tree }
    }

    fn sides(&self) -> [Option<&PathVersion>; 2] {
        [self.expected.as_ref(), self.wanted.as_ref()]
    }
}

#[derive(Serialize, Deserialize)]
struct StoredStep(StoredPath, [Option<PathVersion>; 2], #[serde(default)] PathArea);

impl RestorePlan {
    /// Plans to take back what the run did within `spans`, by comparing each path with what it left there. What the
    /// plan replaces must be kept as it is applied.
    pub fn plan(
        workspace: &Workspace,
        spans: &[Span],
        archive: KeptContentStore<'_>,
    ) -> io::Result<Self> {
        let mut net = NetWrites::of(spans, archive.content)?;
        let mut plan = Self::default();
        git::GitPlanner { workspace, archive, net: &mut net, plan: &mut plan }.adjust()?;
        plan.add_all(workspace, net, archive)
    }

    fn add_all(
        mut self,
        workspace: &Workspace,
        net: NetWrites,
        archive: KeptContentStore<'_>,
    ) -> io::Result<Self> {
        for (path, write) in net.paths {
            let is_kept = write.before.iter().all(|wanted| archive.has(wanted));
            let judged = match self.judge(workspace, &path, &write, is_kept) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(Reason::NotKept),
                judged => judged?,
            };
            match judged {
                Ok(false) => {}
                Ok(true) => {
                    let NetWrite { area, before: wanted, after: expected, .. } = write;
                    self.steps.insert(path, RestoreStep { expected, wanted, area });
                }
                Err(reason) => drop(self.left_alone.insert(path, reason)),
            }
        }
        self.without_obstructed(workspace)
    }

    /// Whether the path needs a step in the plan.
    fn judge(
        &self,
        workspace: &Workspace,
        path: &Path,
        write: &NetWrite,
        is_kept: bool,
    ) -> io::Result<Result<bool, Reason>> {
        let (wanted, left) = (write.before.as_ref(), write.after.as_ref());
        let is_below_unkept = !self.left_alone.is_empty()
            && path.ancestors().any(|above| self.left_alone.get(above) == Some(&Reason::NotKept));
        if is_below_unkept || left.is_some_and(|left| left.kind == Kind::Unreadable) {
            return Ok(Err(Reason::NotKept));
        }
        // A lock that came back would only keep git from working.
        if wanted.is_some()
            && matches!(write.area, PathArea::Git(_))
            && crate::git::refs::is_lock(path)
        {
            return Ok(Ok(false));
        }
        let is_as_left = workspace.holds(path, left)?;
        let is_byproduct = write.is_byproduct && matches!(write.area, PathArea::Ignored(_));
        let is_remade = || {
            // Someone else has made the same directory again, and its mode is theirs.
            let has_directory = workspace.metadata_at(path)?.is_some_and(|found| found.is_dir());
            io::Result::Ok(left.is_none() && is_directory(wanted) && has_directory)
        };
        Ok(match () {
            () if !is_as_left && (workspace.holds(path, wanted)? || is_remade()?) => Ok(false),
            // A check's byproduct that a later test run has rewritten is left alone, and is no conflict.
            () if is_byproduct && (!is_as_left || write.is_interleaved) => Ok(false),
            () if !is_kept => Err(Reason::NotKept),
            () if !is_as_left => Err(Reason::ChangedSince),
            () if write.is_interleaved => Err(Reason::ChangedBetween),
            () if wanted.is_some() && !self.will_have_parent(workspace, path)? => {
                Err(Reason::Obstructed)
            }
            () => Ok(true),
        })
    }

    /// Gives up each step that would put a file in place of a directory that holds something.
    fn without_obstructed(mut self, workspace: &Workspace) -> io::Result<Self> {
        let replaces_directory = |[found, wanted]: [Option<&PathVersion>; 2]| {
            is_directory(found) && wanted.is_some() && !is_directory(wanted)
        };
        for (path, _) in self.steps.iter().filter(|(_, step)| replaces_directory(step.sides())) {
            if !self.empties(workspace, path)? {
                self.left_alone.insert(path.clone(), Reason::Obstructed);
            }
        }
        self.steps.retain(|path, _| !self.left_alone.contains_key(path));
        Ok(self)
    }

    /// Gives up the steps that would remove what may be the project's `.git`, under another name.
    #[must_use]
    pub fn sparing_repositories(mut self, workspace: &Workspace) -> Self {
        if workspace.is_in_git() || self.steps.contains_key(Path::new(".git")) {
            return self;
        }
        let is_repository = |path: &&PathBuf| {
            ["HEAD", "objects", "refs"].iter().all(|part| workspace.dir.exists(path.join(part)))
        };
        let removed = self.steps.iter().filter(|(_, step)| {
            let [expected, wanted] = step.sides();
            step.area == PathArea::Tree && is_directory(expected) && !is_directory(wanted)
        });
        let repositories = removed.map(|(path, _)| path).filter(is_repository);
        for repository in Vec::from_iter(repositories.cloned()) {
            self.steps
                .retain(|path, _| !path.starts_with(&repository) && !repository.starts_with(path));
            self.left_alone.insert(repository, Reason::Repository);
        }
        self
    }

    /// Restores the owner's access wherever the run removed it, so that a scan and an undo can read there.
    pub fn reopen(
        workspace: &Workspace,
        spans: &[Span],
        content: &dyn ContentStore,
        log: &mut Recorder,
    ) -> io::Result<bool> {
        let mut has_reopened = false;
        for (path, NetWrite { before, after, .. }) in NetWrites::of(spans, content)?.paths {
            let is_closed = |left: &PathVersion| {
                left.kind == Kind::Unreadable || left.is_directory() && left.mode & 0o500 != 0o500
            };
            let Some(left) = after.filter(is_closed) else { continue };
            let Ok(Some(found)) = workspace.metadata_at(&path) else { continue };
            let mode = match before.filter(|wanted| wanted.is_directory() == found.is_dir()) {
                Some(wanted) => wanted.mode,
                None => left.mode | if found.is_dir() { 0o700 } else { 0o400 },
            };
            if os::Attributes::of(&found).mode == left.mode && mode != left.mode {
                // A closed file cannot be copied, and only its mode changes.
                let touch = if found.is_dir() {
                    UpcomingChange::Mode(Some(mode))
                } else {
                    UpcomingChange::Unlink
                };
                log.touch(&path, touch)?;
                let (dir, anchored) = workspace.anchor_path(&path);
                os::set_mode(dir, anchored, mode)?;
                has_reopened = true;
            }
        }
        log.settle_all();
        Ok(has_reopened)
    }

    /// The plan that reverts the steps applied so far, but for the files that someone has changed since.
    pub fn reversed(&self, workspace: &Workspace) -> io::Result<Self> {
        let mut back = Self::default();
        for (path, step) in &self.steps {
            staging::clear(&workspace.dir, path);
            let [was, put] = step.sides().map(|side| side.map(PathVersion::to_entry));
            let found = workspace.entry_at(path)?;
            let is_foreign = found.is_some_and(|found| found.kind == Kind::File) && found != put;
            if found != was && !is_foreign {
                back.steps.insert(path.clone(), RestoreStep::in_tree(found, was));
            }
        }
        Ok(back)
    }

    fn will_have_parent(&self, workspace: &Workspace, path: &Path) -> io::Result<bool> {
        let Some(parent) = path.parent().filter(|parent| !parent.as_os_str().is_empty()) else {
            return Ok(true);
        };
        match self.steps.get(parent) {
            Some(step) => Ok(is_directory(step.wanted.as_ref())),
            None => Ok(workspace.metadata_at(parent)?.is_some_and(|found| found.is_dir())),
        }
    }

    /// Whether nothing will be left in `directory`, not even an ignored file.
    fn empties(&self, workspace: &Workspace, directory: &Path) -> io::Result<bool> {
        let (dir, anchored) = workspace.anchor_path(directory);
        for entry in dir.read_dir(anchored)? {
            let path = directory.join(entry?.file_name());
            let goes = match self.steps.get(&path).map(RestoreStep::sides) {
                Some([found, None]) => !is_directory(found) || self.empties(workspace, &path)?,
                _ => apply::is_tool_cache(&path),
            };
            if !goes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn has_conflicts(&self) -> bool {
        self.left_alone.values().any(|reason| *reason != Reason::NotKept)
    }

    /// The files of the project that change, ignored or not.
    pub fn files_outside_git(&self) -> impl Iterator<Item = PathBuf> {
        let is_file = |step: &RestoreStep| {
            !matches!(step.area, PathArea::Git(_))
                && step.sides().iter().flatten().any(|side| !side.is_directory())
        };
        self.steps.iter().filter(move |(_, step)| is_file(step)).map(|(path, _)| path.clone())
    }

    /// Whether some path cannot be restored because its content was not kept.
    pub fn has_losses(&self) -> bool {
        self.left_alone.values().any(|reason| *reason == Reason::NotKept)
    }

    fn in_tree(&self) -> impl Iterator<Item = (&PathBuf, &RestoreStep)> {
        self.steps.iter().filter(|(_, step)| step.area == PathArea::Tree)
    }

    /// The files of the tree that change, each from what is there to what is wanted.
    pub fn changes(&self) -> Vec<Change> {
        let file = |(path, step): (&PathBuf, &RestoreStep)| {
            let [before, after] = step.sides().map(|side| side.map(PathVersion::to_entry));
            Change { path: path.clone(), before, after }.to_file()
        };
        let ignored = self.steps.values().filter(|step| matches!(step.area, PathArea::Ignored(_)));
        let private = WithheldFromDiffs::of(ignored.flat_map(RestoreStep::sides).flatten());
        self.in_tree().filter_map(file).map(|change| private.hide_in(change)).collect()
    }

    /// What changes outside the tree.
    pub fn outside(&self) -> ChangesOutsideTree {
        // Objects come and go with the refs that lead to them.
        let is_news = |(_, step): &(_, &RestoreStep)| step.area.part() != Some(GitPart::Objects);
        let steps = self.steps.iter().filter(is_news);
        let steps = steps.map(|(path, step)| (path.as_path(), step.area, step.sides()));
        ChangesOutsideTree::among(&Vec::from_iter(steps), &Vec::from_iter(&self.refs))
    }

    /// How many directories of the tree are made, removed or given another mode.
    pub fn directories(&self) -> usize {
        let steps = self.in_tree().map(|(_, step)| step.sides());
        steps.filter(|sides| sides.iter().flatten().all(|side| side.is_directory())).count()
    }

    /// Each path of the tree that changes, with the hash of what it will hold.
    pub fn results(&self) -> impl Iterator<Item = (&Path, Option<Digest>)> {
        self.in_tree().map(|(path, step)| {
            (path.as_path(), step.wanted.as_ref().and_then(|wanted| wanted.sha256))
        })
    }

    /// Keeps the plan, once all that it will write is seen to be in the store and sound.
    pub fn store(&self, archive: KeptContentStore<'_>) -> io::Result<Body> {
        let stored = self.steps.iter().map(|(path, RestoreStep { expected, wanted, area })| {
            wanted.iter().try_for_each(|wanted| archive.check(wanted)).map_err(apply::at(path))?;
            Ok(StoredStep(StoredPath(path.clone()), [expected.clone(), wanted.clone()], *area))
        });
        archive.content.put(&serde_json::to_vec(&stored.collect::<io::Result<Vec<_>>>()?)?)
    }

    pub fn load(stored: Body, content: &dyn ContentStore) -> io::Result<Self> {
        let steps: Vec<StoredStep> = serde_json::from_slice(&content.get(stored.sha256)?)?;
        let step = |StoredStep(StoredPath(path), [expected, wanted], area)| {
            (path, RestoreStep { expected, wanted, area })
        };
        Ok(Self { steps: steps.into_iter().map(step).collect(), ..Self::default() })
    }
}
