//! Plans how to take changes back without touching anyone else's work.

mod apply;
mod merge;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use merge::{Conflict, Merge};
use probatum_core::{Body, Content, Digest, Span};
use schemars::JsonSchema;
use serde::Serialize;

use crate::tree::{Name, Net, net};
use crate::{Change, Entry, Kind, Workspace, os, staging};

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
    /// It is a git directory, and the project has no other. No snapshot held it while it was `.git`.
    Repository,
    /// One of its versions was too large to keep, or could not be read. This is no conflict.
    NotKept,
}

#[derive(Debug, Default)]
pub struct Restoration {
    /// From what is there to what is wanted, directories included. A directory comes before what is in it.
    steps: BTreeMap<PathBuf, Step>,
    pub left_alone: BTreeMap<PathBuf, Reason>,
}

type Step = [Option<Entry>; 2];

impl Restoration {
    /// Plans to take back what the run did within `spans`, by comparing each path with what it left there.
    pub fn plan(workspace: &Workspace, spans: &[Span], content: &dyn Content) -> io::Result<Self> {
        let mut plan = Self::default();
        for net in net(spans.iter().filter(|span| span.is_own()), content)? {
            match plan.judge(workspace, &net)? {
                Ok(None) => {}
                Ok(Some(step)) => drop(plan.steps.insert(net.change.path, step)),
                Err(reason) => drop(plan.left_alone.insert(net.change.path, reason)),
            }
        }
        plan.without_obstructed(workspace)
    }

    /// Gives up each step that would put a file in place of a directory that holds something.
    fn without_obstructed(mut self, workspace: &Workspace) -> io::Result<Self> {
        let replaces_directory = |[found, wanted]: &Step| {
            is_directory(*found) && wanted.is_some() && !is_directory(*wanted)
        };
        for (path, _) in self.steps.iter().filter(|(_, step)| replaces_directory(step)) {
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
        let is_repository = |path: &&PathBuf| {
            ["HEAD", "objects", "refs"].iter().all(|part| workspace.dir.exists(path.join(part)))
        };
        let removed = self
            .steps
            .iter()
            .filter(|(_, [found, wanted])| is_directory(*found) && !is_directory(*wanted));
        let repositories: Vec<_> =
            removed.map(|(path, _)| path).filter(is_repository).cloned().collect();
        for repository in repositories.into_iter().filter(|_| !workspace.is_in_git()) {
            self.steps
                .retain(|path, _| !path.starts_with(&repository) && !repository.starts_with(path));
            self.left_alone.insert(repository, Reason::Repository);
        }
        self
    }

    /// Gives back its mode to whatever the run has closed to its owner, so that a scan can see into it.
    pub fn reopen(
        workspace: &Workspace,
        spans: &[Span],
        content: &dyn Content,
    ) -> io::Result<bool> {
        let mut has_reopened = false;
        for Net { change: Change { path, before, after }, .. } in
            net(spans.iter().filter(|span| span.is_own()), content)?
        {
            let Some((wanted, left)) = before
                .zip(after)
                .filter(|(wanted, left)| left.kind == Kind::Unreadable && left.mode != wanted.mode)
            else {
                continue;
            };
            if workspace.entry_at(&path)?.is_some_and(|found| {
                found.mode == left.mode && found.is_directory() == wanted.is_directory()
            }) {
                os::set_mode(&workspace.dir, &path, wanted.mode)?;
                has_reopened = true;
            }
        }
        Ok(has_reopened)
    }

    /// The way back from wherever applying this has come, and the files that hold something other than it put there.
    pub fn reversed(&self, workspace: &Workspace) -> io::Result<(Self, Vec<PathBuf>)> {
        let (mut back, mut foreign) = (Self::default(), Vec::new());
        for (path, &[was, put]) in &self.steps {
            staging::clear(&workspace.dir, path);
            let found = workspace.entry_at(path)?;
            if found != was {
                foreign.extend(
                    (found != put && found.is_some_and(|found| found.kind == Kind::File))
                        .then(|| path.clone()),
                );
                back.steps.insert(path.clone(), [found, was]);
            }
        }
        Ok((back, foreign))
    }

    pub fn spare(&mut self, path: &Path) {
        self.steps.remove(path);
    }

    fn judge(&self, workspace: &Workspace, net: &Net) -> io::Result<Result<Option<Step>, Reason>> {
        let Change { path, before: wanted, after: left } = &net.change;
        let is_below_unkept =
            path.ancestors().any(|above| self.left_alone.get(above) == Some(&Reason::NotKept));
        if is_below_unkept || wanted.iter().chain(left).any(|entry| !entry.is_kept()) {
            return Ok(Err(Reason::NotKept));
        }
        let found = workspace.entry_at(path)?;
        Ok(match found {
            _ if found == *wanted => Ok(None),
            // Someone else has made the same directory again, and its mode is theirs.
            _ if left.is_none() && is_directory(found) && is_directory(*wanted) => Ok(None),
            _ if found != *left => Err(Reason::ChangedSince),
            _ if net.is_interleaved => Err(Reason::ChangedBetween),
            _ if wanted.is_some() && !self.will_have_parent(workspace, path)? => {
                Err(Reason::Obstructed)
            }
            _ => Ok(Some([found, *wanted])),
        })
    }

    fn will_have_parent(&self, workspace: &Workspace, path: &Path) -> io::Result<bool> {
        let Some(parent) = path.parent().filter(|parent| !parent.as_os_str().is_empty()) else {
            return Ok(true);
        };
        match self.steps.get(parent) {
            Some([_, wanted]) => Ok(is_directory(*wanted)),
            None => Ok(is_directory(workspace.entry_at(parent)?)),
        }
    }

    /// Whether nothing will be left in `directory`, not even an ignored file.
    fn empties(&self, workspace: &Workspace, directory: &Path) -> io::Result<bool> {
        for entry in workspace.dir.read_dir(directory)? {
            let path = directory.join(entry?.file_name());
            let goes = match self.steps.get(&path) {
                Some([found, None]) => !is_directory(*found) || self.empties(workspace, &path)?,
                _ => path.ends_with(apply::BYTECODE),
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

    /// The files that change, each from what is there to what is wanted.
    pub fn changes(&self) -> Vec<Change> {
        let file = |(path, &[before, after]): (&PathBuf, &Step)| {
            Change { path: path.clone(), before, after }.to_file()
        };
        self.steps.iter().filter_map(file).collect()
    }

    /// How many directories are made, removed or given another mode.
    pub fn directories(&self) -> usize {
        self.steps.values().filter(|step| step.iter().flatten().all(Entry::is_directory)).count()
    }

    /// Each path that changes, with the hash of what it will hold.
    pub fn results(&self) -> impl Iterator<Item = (&Path, Option<Digest>)> {
        self.steps
            .iter()
            .map(|(path, [_, wanted])| (path.as_path(), wanted.map(|entry| entry.sha256)))
    }

    /// Keeps the plan, once all that it will write is seen to be in the store and sound.
    pub fn store(&self, content: &dyn Content) -> io::Result<Body> {
        for Change { path, after, .. } in self.changes() {
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            };
            after.map(|entry| content.get(entry.sha256)).transpose().map_err(named)?;
        }
        let steps: Vec<_> =
            self.steps.iter().map(|(path, step)| (Name(path.clone()), step)).collect();
        content.put(&serde_json::to_vec(&steps)?)
    }

    pub fn load(stored: Body, content: &dyn Content) -> io::Result<Self> {
        let steps: Vec<(Name, Step)> = serde_json::from_slice(&content.get(stored.sha256)?)?;
        Ok(Self {
            steps: steps.into_iter().map(|(Name(path), step)| (path, step)).collect(),
            ..Self::default()
        })
    }
}

fn is_directory(entry: Option<Entry>) -> bool {
    entry.is_some_and(|entry| entry.is_directory())
}
