//! Carries a restoration out. Every step first looks at what is there, so after a crash all of it can simply be done
//! again.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use probatum_core::Body;
use probatum_writelog::{GitPart, Recorder, UpcomingChange};

use super::{Reason, RestorePlan, RestoreStep};
use crate::os::{self, Attributes};
use crate::project::read_whole;
use crate::version::{KeptContent, KeptContentStore, PathVersion, is_directory};
use crate::writes::PathArea;
use crate::{Entry, Kind, Workspace, staging};

/// With more steps than this, one flush at the end takes the place of one for each file.
const MOST_SYNCED: usize = 100;

/// A leftover cache would keep a removed directory in place, and a Python package importable.
pub(super) fn is_tool_cache(path: &Path) -> bool {
    path.file_name().is_some_and(probatum_writelog::is_tool_cache)
}

pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl RestorePlan {
    /// A path that someone else changes meanwhile moves to [`Self::left_alone`]. `log` keeps what is replaced.
    pub fn apply(
        &mut self,
        workspace: &Workspace,
        archive: KeptContentStore<'_>,
        log: Option<&mut Recorder>,
    ) -> io::Result<()> {
        let syncs_each = self.steps.len() <= MOST_SYNCED || !cfg!(target_os = "linux");
        let mut restorer = Restorer { workspace, archive, log, syncs_each };
        let applied = self.apply_with(&mut restorer);
        restorer.log.into_iter().for_each(Recorder::settle_all);
        applied?;
        if syncs_each { Ok(()) } else { os::flush_file_system(&workspace.dir) }
    }

    fn apply_with(&mut self, restorer: &mut Restorer<'_>) -> io::Result<()> {
        for (path, step) in self.steps.iter().rev() {
            restorer.clear_way(path, step).map_err(at(path))?;
            probatum_fault::point("restore.cleared");
        }
        for (path, step) in &self.steps {
            if !restorer.put_back(path, step).map_err(at(path))? {
                self.left_alone.insert(path.clone(), Reason::ChangedSince);
            }
            probatum_fault::point("restore.put_back");
        }
        self.steps.retain(|path, _| !self.left_alone.contains_key(path));
        // Last, since a mode can close a directory to its owner.
        for (path, step) in self.steps.iter().rev() {
            if let Some(directory) = step.wanted.as_ref().filter(|wanted| wanted.is_directory()) {
                restorer.set_mode(path, directory.mode).map_err(at(path))?;
            }
        }
        Ok(())
    }
}

struct Restorer<'a> {
    workspace: &'a Workspace,
    archive: KeptContentStore<'a>,
    log: Option<&'a mut Recorder>,
    syncs_each: bool,
}

impl Restorer<'_> {
    fn announce(&mut self, path: &Path) -> io::Result<()> {
        Ok(self.log.as_mut().map_or(Ok(()), |log| log.replace(path))?)
    }

    /// Removes what has to go before, or in place of, what is wanted.
    fn clear_way(&mut self, path: &Path, step: &RestoreStep) -> io::Result<()> {
        let ([expected, wanted], (dir, anchored)) =
            (step.sides(), self.workspace.anchor_path(path));
        staging::clear(dir, anchored);
        let must_go = expected.is_some()
            && (wanted.is_none() || is_directory(expected) != is_directory(wanted));
        if !must_go || !self.workspace.holds(path, expected)? {
            return Ok(());
        }
        self.announce(path)?;
        if !is_directory(expected) {
            return in_parent(dir, anchored, || dir.remove_file(anchored));
        }
        let rest = dir.read_dir(anchored)?.flatten();
        let rest = Vec::from_iter(rest.map(|entry| anchored.join(entry.file_name())));
        if rest.iter().all(|entry| is_tool_cache(entry)) {
            rest.iter().for_each(|cache| drop(dir.remove_dir_all(cache)));
        }
        match in_parent(dir, anchored, || dir.remove_dir(anchored)) {
            // A directory that holds other files stays.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            other => other,
        }
    }

    /// Returns false if someone else's work is in the way.
    fn put_back(&mut self, path: &Path, step: &RestoreStep) -> io::Result<bool> {
        let (workspace, [expected, wanted]) = (self.workspace, step.sides());
        let found = workspace.metadata_at(path)?;
        let has_directory = found.as_ref().is_some_and(|found| found.is_dir());
        let Some(wanted) = wanted else { return Ok(found.is_none() || has_directory) };
        if has_directory && wanted.is_directory() {
            return Ok(true);
        }
        let was_cleared = is_directory(expected) != wanted.is_directory();
        if !workspace.holds(path, expected.filter(|_| !was_cleared))? || !workspace.has_parent(path)
        {
            return workspace.holds(path, Some(wanted));
        }
        let (dir, anchored) = workspace.anchor_path(path);
        if wanted.is_directory() {
            self.announce(path)?;
            return in_parent(dir, anchored, || dir.create_dir(anchored)).map(|()| true);
        }
        let owner = found.map_or_else(|| dir.metadata(parent_of(anchored)), Ok)?;
        let attributes = Attributes::of(&owner).with_mode(wanted.mode);
        in_parent(dir, anchored, || {
            self.stage(dir, anchored, step, wanted, attributes)
                .inspect(|()| probatum_fault::point("restore.staged"))
                .and_then(|()| self.announce(path))
                .and_then(|()| staging::commit(dir, anchored))
                .inspect_err(|_| staging::clear(dir, anchored))
        })?;
        Ok(true)
    }

    fn stage(
        &self,
        dir: &Dir,
        path: &Path,
        step: &RestoreStep,
        wanted: &PathVersion,
        attributes: Attributes,
    ) -> io::Result<()> {
        if wanted.kind == Kind::Link {
            return staging::stage(dir, path, &self.archive.read(wanted)?, true, None);
        }
        // An object never changes, so the repository can share the kept file, however large.
        if let Some(KeptContent::File(name)) = &wanted.kept
            && step.area.part() == Some(GitPart::Objects)
            && let kept = Dir::open_ambient_dir(self.archive.logs.path(), ambient_authority())?
            && Attributes::of(&kept.metadata(name)?).mode == wanted.mode
            && staging::stage_hard_link(dir, path, &kept, name.as_ref()).is_ok()
        {
            return Ok(());
        }
        let mut file = staging::stage_empty(dir, path, Some(attributes))?;
        self.archive.write_to(wanted, &mut file)?;
        // Only a file outside the tree gets its old time back. A file in the tree must look new to make and Cargo.
        let gets_old_time = step.area != PathArea::Tree || wanted.sha256.is_none();
        if let Some(modified) = wanted.modified.filter(|time| *time > 0 && gets_old_time) {
            file.set_modified(UNIX_EPOCH + Duration::from_nanos(modified.unsigned_abs()))?;
        }
        if self.syncs_each { file.sync_all() } else { Ok(()) }
    }

    fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        self.log
            .as_mut()
            .map_or(Ok(()), |log| log.touch(path, UpcomingChange::Mode(Some(mode))))?;
        let (dir, path) = self.workspace.anchor_path(path);
        os::set_mode(dir, path, mode)
    }
}

impl Workspace {
    /// What is at `path` itself, as a snapshot would have it.
    pub(super) fn entry_at(&self, path: &Path) -> io::Result<Option<Entry>> {
        let Some(metadata) = self.metadata_at(path)? else { return Ok(None) };
        let (mode, (dir, path)) = (Attributes::of(&metadata).mode, self.anchor_path(path));
        let (kind, bytes) = match metadata.file_type() {
            found if found.is_dir() => return Ok(Some(Entry::bare_directory(mode))),
            found if found.is_symlink() => (Kind::Link, Some(os::link_target(dir, path)?)),
            found if found.is_file() => {
                let file = os::open_to_read(dir, path);
                (Kind::File, file.and_then(|file| read_whole(&file)).ok().flatten())
            }
            _ => (Kind::Unreadable, None),
        };
        let (kind, bytes) = bytes.map_or((Kind::Unreadable, Vec::new()), |bytes| (kind, bytes));
        Ok(Some(Entry::new(kind, Body::of(&bytes), mode)))
    }
}

/// Changes an entry of a directory, even of one that its owner has made read-only.
fn in_parent(dir: &Dir, path: &Path, mut change: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    match change() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let parent = parent_of(path);
            let mode = Attributes::of(&dir.metadata(parent)?).mode;
            os::set_mode(dir, parent, mode | 0o700)?;
            change().and(os::set_mode(dir, parent, mode))
        }
        other => other,
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
