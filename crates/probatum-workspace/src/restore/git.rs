//! Adjusts an undo plan for git directories. A repository that nobody else has used since the run gets every file back.
//! In one that somebody has used, each ref is restored by its value, and no object is removed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use gix_index::hash::ObjectId;
use probatum_writelog::{GitPart, GitPath, nanos};
use walkdir::WalkDir;

use super::{Reason, RestorePlan};
use crate::git::keep_objects::ObjectDirectory;
use crate::git::refs::{self, PACKED};
use crate::version::{KeptContentStore, PathVersion, is_directory};
use crate::writes::{Head, NetWrite, NetWrites, PathArea, RefChange, prefix};
use crate::{Entry, Kind, Workspace, git};

const FILE_MODE: u32 = 0o644;
const DIRECTORY_MODE: u32 = 0o755;

pub(super) struct GitPlanner<'a> {
    pub workspace: &'a Workspace,
    pub archive: KeptContentStore<'a>,
    /// Adjusted in place to the writes that are to be undone.
    pub net: &'a mut NetWrites,
    pub plan: &'a mut RestorePlan,
}

impl GitPlanner<'_> {
    pub(super) fn adjust(&mut self) -> io::Result<()> {
        let paths = self.net.paths.iter();
        let in_git = paths.filter_map(|(path, write)| Some((path.clone(), write.area.git()?)));
        let in_git = Vec::from_iter(in_git);
        // A worktree's git directory lies in the repository whose objects it shares, so the two are handled as one.
        let tops = BTreeSet::from_iter(in_git.iter().map(|(path, git)| prefix(path, git.top)));
        let mut by_top = BTreeMap::<&Path, Vec<(PathBuf, GitPath)>>::new();
        for (path, git) in in_git {
            if let Some(top) = path.ancestors().filter_map(|above| tops.get(above)).last() {
                by_top.entry(top).or_default().push((path, git));
            }
        }
        for (top, paths) in by_top {
            let refs =
                self.net.refs.values().filter(|(change, _)| change.repository.0.starts_with(top));
            let refs = Vec::from_iter(refs.cloned());
            let whole =
                self.net.paths.get(top).filter(|it| it.before.is_none() || it.after.is_none());
            let is_only_refreshed = paths.iter().all(|(path, _)| self.net.paths[path].is_refresh());
            if !is_only_refreshed && self.is_as_left(top, &paths) {
                self.plan.refs.extend(refs.into_iter().map(|(change, _)| reversed(change)));
            } else if let Some(whole) = whole {
                // Restoring part of one repository over another would corrupt both.
                if whole.before.is_some() || !self.workspace.holds(top, None)? {
                    self.plan.left_alone.insert(top.to_owned(), Reason::ChangedSince);
                }
                paths.iter().for_each(|(path, _)| drop(self.net.paths.remove(path)));
            } else {
                paths.iter().try_for_each(|(path, git)| self.spare_what_others_need(path, *git))?;
                self.move_refs(top, refs)?;
            }
            self.bring_back_objects(top)?;
        }
        Ok(())
    }

    fn is_as_left(&self, top: &Path, paths: &[(PathBuf, GitPath)]) -> bool {
        let holds_what_was_left = |(path, _): &(PathBuf, GitPath)| {
            let write = &self.net.paths[path];
            !write.is_interleaved
                && self.workspace.holds(path, write.after.as_ref()).unwrap_or(false)
        };
        // A new object changes nothing until a ref or the index names it.
        let real = self.workspace.root().join(top);
        let files =
            WalkDir::new(&real).into_iter().filter_entry(|entry| entry.file_name() != "objects");
        let is_by_others = |entry: walkdir::DirEntry| {
            let modified = entry.metadata().ok().and_then(|found| found.modified().ok()).map(nanos);
            let path = top.join(entry.path().strip_prefix(&real).unwrap_or(entry.path()));
            entry.file_type().is_file() && modified > self.net.git_began && !self.is_the_runs(&path)
        };
        paths.iter().all(holds_what_was_left) && !files.flatten().any(is_by_others)
    }

    /// Each git command makes the same lock files, so one is the run's only if the run left it behind.
    fn is_the_runs(&self, path: &Path) -> bool {
        match refs::is_lock(path) {
            true => self.net.paths.contains_key(path),
            false => self.net.touched_in_git.contains(path),
        }
    }

    fn spare_what_others_need(&mut self, path: &Path, git: GitPath) -> io::Result<()> {
        let Some(write) = self.net.paths.get(path) else { return Ok(()) };
        let (wanted, left) = (write.before.clone(), write.after.as_ref());
        let is_as_left = !write.is_interleaved && self.workspace.holds(path, left)?;
        let is_of_directories = wanted.iter().chain(left).all(PathVersion::is_directory);
        let is_index_taken = git.part == GitPart::Index
            && !write.is_refresh()
            && self.is_index_taken(&prefix(path, git.own), left);
        if is_index_taken {
            self.plan.left_alone.insert(path.to_owned(), Reason::ChangedSince);
        }
        let stays = match git.part {
            GitPart::Index => !write.is_refresh() && !is_index_taken,
            GitPart::State => true,
            GitPart::Bookkeeping => is_as_left && (wanted.is_none() || self.will_have_parent(path)),
            GitPart::Refs => is_as_left && (is_of_directories || refs::is_lock(path)),
            GitPart::Objects => false,
        };
        if !stays {
            self.net.paths.remove(path);
        }
        if let Some(wanted) = wanted.filter(|_| git.part == GitPart::Objects) {
            self.add_if_missing(path, git, wanted)?;
        }
        Ok(())
    }

    /// Whether someone is writing the index, or has moved `HEAD` since the run did. Under their `HEAD`, the old index
    /// would stage changes that nobody made.
    fn is_index_taken(&self, repository: &Path, left: Option<&PathVersion>) -> bool {
        let lock = repository.join("index.lock");
        let locked = self.workspace.root().join(&lock).symlink_metadata();
        let locked = locked.and_then(|found| found.modified()).ok().map(nanos);
        let since = left.and_then(|left| left.modified).or(self.net.git_began);
        let head = Some(Head::of(self.workspace, repository));
        locked > since && !self.is_the_runs(&lock) || self.net.heads.get(repository) != Some(&head)
    }

    fn will_have_parent(&self, path: &Path) -> bool {
        match path.parent().and_then(|parent| self.net.paths.get(parent)) {
            Some(planned) => is_directory(planned.before.as_ref()),
            None => self.workspace.has_parent(path),
        }
    }

    fn move_refs(&mut self, top: &Path, changes: Vec<(RefChange, bool)>) -> io::Result<()> {
        let mut by_repository = BTreeMap::<PathBuf, Vec<_>>::new();
        for change in changes {
            by_repository.entry(change.0.repository.0.clone()).or_default().push(change);
        }
        for (repository, changes) in by_repository {
            let own = repository.iter().count();
            let git = GitPath { part: GitPart::Refs, top: top.iter().count(), own };
            let packed_file =
                self.workspace.read_small(&repository.join(PACKED)).unwrap_or_default();
            let (packed, mut going) = (refs::packed(&packed_file), BTreeSet::new());
            for (change, is_interleaved) in changes {
                let (name, path) = (&change.name.0, repository.join(&change.name.0));
                let loose = self.workspace.read_small(&path);
                let now = loose.as_deref().map(refs::loose).or_else(|| packed.get(name).cloned());
                if now == change.before {
                    continue;
                }
                if now != change.after || is_interleaved {
                    let is_as_left = now == change.after;
                    let reason =
                        if is_as_left { Reason::ChangedBetween } else { Reason::ChangedSince };
                    self.plan.left_alone.insert(path, reason);
                    continue;
                }
                match &change.before {
                    Some(target) => self.set(&path, git, Some(format!("{target}\n").as_bytes()))?,
                    None if loose.is_some() => self.set(&path, git, None)?,
                    None => {}
                }
                if change.before.is_none() && packed.contains_key(name) {
                    going.insert(name.clone());
                }
                self.plan.refs.push(reversed(change));
            }
            if !going.is_empty() {
                let rest = refs::packed_without(&packed_file, |name| going.contains(name));
                self.set(&repository.join(PACKED), git, Some(&rest))?;
            }
        }
        Ok(())
    }

    /// Plans to give a file this content, or to remove it, whatever is there.
    fn set(&mut self, path: &Path, git: GitPath, content: Option<&[u8]>) -> io::Result<()> {
        let found = self.workspace.entry_at(path)?;
        let mode =
            found.filter(|found| found.kind == Kind::File).map_or(FILE_MODE, |found| found.mode);
        let wanted = content.map(|bytes| self.archive.content.put(bytes)).transpose()?;
        let wanted = wanted.map(|body| Entry::new(Kind::File, body, mode));
        self.insert(path, git, wanted.map(PathVersion::from), found.map(PathVersion::from))
    }

    fn add_if_missing(&mut self, path: &Path, git: GitPath, wanted: PathVersion) -> io::Result<()> {
        let is_missing = self.workspace.holds(path, None)?;
        if is_missing { self.insert(path, git, Some(wanted), None) } else { Ok(()) }
    }

    /// Git removes a directory with its last file, so a restored file's parents may have to be made too.
    fn insert(
        &mut self,
        path: &Path,
        git: GitPath,
        wanted: Option<PathVersion>,
        found: Option<PathVersion>,
    ) -> io::Result<()> {
        let parent = path.parent().filter(|parent| parent.iter().count() > git.own);
        if let Some(parent) = parent.filter(|_| wanted.is_some()) {
            let directory = || PathVersion::from(Entry::bare_directory(DIRECTORY_MODE));
            match self.net.paths.get(parent).map(NetWrite::sides) {
                Some([before, _]) if is_directory(before) => {}
                Some([None, after]) if !is_directory(after) => {
                    let found = after.cloned();
                    self.insert(parent, git, Some(directory()), found)?;
                }
                _ => {
                    self.net.paths.remove(parent);
                    self.add_if_missing(parent, git, directory())?;
                }
            }
        }
        self.net.paths.insert(path.to_owned(), NetWrite::new(PathArea::Git(git), wanted, found));
        Ok(())
    }

    /// A `git gc` since the run may have removed what a wanted ref, stash or index leads to.
    fn bring_back_objects(&mut self, top: &Path) -> io::Result<()> {
        let mut needed = BTreeMap::<PathBuf, Vec<ObjectId>>::new();
        let refs = self.plan.refs.iter().filter(|change| change.repository.0.starts_with(top));
        for RefChange { repository, after, .. } in refs {
            let ids = ids_in(after.as_deref().unwrap_or_default());
            needed.entry(repository.0.clone()).or_default().extend(ids);
        }
        let mut adds_objects = false;
        for (path, write) in self.net.paths.iter().filter(|(path, _)| path.starts_with(top)) {
            let wanted = write.before.as_ref().filter(|it| self.archive.has_file(it));
            let (PathArea::Git(git), Some(wanted)) = (write.area, wanted) else { continue };
            adds_objects |= git.part == GitPart::Objects;
            let ids = match git.part {
                GitPart::Index => {
                    git::staged(&self.archive.read(wanted)?).map(|(_, ids)| ids).unwrap_or_default()
                }
                _ if path.ends_with("logs/refs/stash") => {
                    ids_in(&String::from_utf8_lossy(&self.archive.read(wanted)?))
                }
                _ => continue,
            };
            needed.entry(prefix(path, git.own)).or_default().extend(ids);
        }
        for (repository, ids) in needed {
            let objects = ObjectDirectory::of(self.workspace, &repository);
            let Some(objects) = objects.filter(|it| !it.has_all(&ids)) else { continue };
            let mut is_mended = adds_objects;
            for (real, version) in objects.lost(self.archive.logs) {
                let path = self.workspace.place_of(real).path().to_owned();
                let own = path.iter().count() - 3;
                if !self.net.made_in_git.contains(&path) {
                    let git =
                        GitPath { part: GitPart::Objects, top: own.min(top.iter().count()), own };
                    self.add_if_missing(&path, git, version)?;
                    is_mended = true;
                }
            }
            if !is_mended {
                self.give_up_refs_without_objects(&repository, &objects);
            }
        }
        Ok(())
    }

    /// A ref that leads nowhere would break most git commands.
    fn give_up_refs_without_objects(&mut self, repository: &Path, objects: &ObjectDirectory) {
        let is_lost = |change: &mut RefChange| {
            change.repository.0 == repository
                && !objects.has_all(&ids_in(change.after.as_deref().unwrap_or_default()))
        };
        for RefChange { name, .. } in Vec::from_iter(self.plan.refs.extract_if(.., is_lost)) {
            for file in [&name.0, &Path::new("logs").join(&name.0), Path::new(PACKED)] {
                self.net.paths.remove(&repository.join(file));
            }
            self.plan.left_alone.insert(repository.join(name.0), Reason::NotKept);
        }
    }
}

fn reversed(change: RefChange) -> RefChange {
    RefChange { before: change.after, after: change.before, is_pushed: false, ..change }
}

/// The objects that a ref, or the lines of a reflog, name.
fn ids_in(text: &str) -> Vec<ObjectId> {
    let words = text.lines().flat_map(|line| line.split(' ').take(2));
    words.filter_map(|word| ObjectId::from_hex(word.as_bytes()).ok()).collect()
}
