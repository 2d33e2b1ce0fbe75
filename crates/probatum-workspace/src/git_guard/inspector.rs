//! Reads files for a repository walk, and tells the user's own triggers from planted ones.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{File, Metadata};
use probatum_core::{Digest, worktree_git_dir};
use probatum_os::OpenOptionsExt;

use super::GitScope;
use super::baseline::{GuardDirectory, SavedFile, UsersOwnTriggers};
use super::planted_file::{PlantedFile, PutBackMethod};
use crate::os::{self, Attributes, FileStamp};
use crate::project::read_whole;
use crate::tree::StoredPath;

const MOST_LINKS: u32 = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InspectionPurpose {
    Accept,
    Judge,
}

/// How a repository was reached.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HowReached {
    /// Through a `.git`, which no clone can bring along.
    InUse,
    /// Not reached through a `.git`, as with a test fixture. Its triggers may be a stranger's, so they must not come
    /// into use.
    Loose,
}

/// One thing that can make git run code.
pub(super) struct CodeTrigger {
    hash: Digest,
    is_portable: bool,
}

impl CodeTrigger {
    /// A trigger that stays approved at any path, as a tracked hook does in a new worktree.
    pub(super) fn portable(parts: &[&[u8]]) -> Self {
        Self { is_portable: true, ..Self::local(parts) }
    }

    pub(super) fn local(parts: &[&[u8]]) -> Self {
        let hashes: Vec<_> = parts.iter().flat_map(|part| Digest::of(part).0).collect();
        Self { hash: Digest::of(hashes), is_portable: false }
    }

    fn at(&self, path: &Path, repository_use: HowReached) -> Digest {
        let path = path.as_os_str().as_encoded_bytes();
        Self::local(&[&self.hash.0, path, &[repository_use as u8]]).hash
    }
}

/// A file or a link, as it is now.
pub(super) struct FileAsRead {
    pub path: PathBuf,
    /// Absent for a pipe, and for what is too large or cannot be read. Its version then goes by its times.
    pub bytes: Option<Vec<u8>>,
    pub version: SavedFile,
}

impl FileAsRead {
    /// `None` for a directory, too.
    pub(super) fn at(path: &Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok().filter(|found| !found.is_dir())?;
        let metadata = Metadata::from_just_metadata(metadata);
        let bytes = match metadata.file_type() {
            kind if kind.is_symlink() => {
                fs::read_link(path).ok().map(|target| target.into_os_string().into_encoded_bytes())
            }
            kind if kind.is_file() => read_regular(path),
            _ => None,
        };
        let by_times = || Digest::of(format!("{:?}", FileStamp::of(&metadata)));
        let version = SavedFile {
            sha256: bytes.as_ref().map_or_else(by_times, Digest::of),
            is_link: metadata.is_symlink(),
            attributes: Attributes::of(&metadata),
        };
        Some(Self { path: path.to_owned(), bytes, version })
    }

    /// The whole file, as one trigger.
    pub(super) fn trigger(&self) -> CodeTrigger {
        let SavedFile { sha256, is_link, attributes } = self.version;
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        CodeTrigger::portable(&[
            name,
            &sha256.0,
            &[is_link.into(), (attributes.mode & 0o111) as u8],
        ])
    }
}

/// A live job may have put a link or a pipe in the file's place.
fn read_regular(path: &Path) -> Option<Vec<u8>> {
    let file = fs::File::options().read(true).unfollowed().open(path).ok()?;
    read_whole(&File::from_std(file)).ok()?
}

/// Walks `path` from the real directory `base` as the kernel would, through the links that `may_pass`. `plain` gathers
/// the paths that were seen to be no link.
pub(super) fn follow(
    base: &Path,
    path: &Path,
    plain: &mut HashSet<OsString>,
    may_pass: &mut dyn FnMut(&Path) -> bool,
) -> Option<PathBuf> {
    let (mut real, mut rest, mut links_left) = (base.to_owned(), path.to_owned(), MOST_LINKS);
    loop {
        let mut components = rest.components();
        let Some(first) = components.next() else { return Some(real) };
        let mut after = components.as_path().to_owned();
        match first {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(first),
        }
        let is_unknown = matches!(first, Component::Normal(_)) && !plain.contains(real.as_os_str());
        let target = is_unknown.then(|| fs::read_link(&real).ok());
        if target == Some(None) {
            plain.insert(real.clone().into());
        }
        if let Some(target) = target.flatten() {
            links_left = links_left.checked_sub(1)?;
            // A link in `/proc` leads elsewhere for each process.
            if real.starts_with("/proc") || !may_pass(&real) {
                return None;
            }
            real.pop();
            after = target.join(after);
        }
        rest = after;
    }
}

pub(super) struct Inspector<'a> {
    pub scope: &'a GitScope,
    pub repository_use: HowReached,
    pub after: UsersOwnTriggers,
    /// The paths that are known not to be links: the cache of [`follow`].
    pub plain: HashSet<OsString>,
    guard_dir: &'a GuardDirectory,
    before: &'a UsersOwnTriggers,
    purpose: InspectionPurpose,
    plants: Vec<PlantedFile>,
    /// The first failure to keep a copy.
    kept: io::Result<()>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(
        scope: &'a GitScope,
        guard_dir: &'a GuardDirectory,
        before: &'a UsersOwnTriggers,
        purpose: InspectionPurpose,
    ) -> Self {
        let searched = scope.searched.iter().cloned().map(StoredPath).collect();
        let after = UsersOwnTriggers {
            searched,
            known: before.known.clone(),
            ..UsersOwnTriggers::default()
        };
        let (repository_use, kept) = (HowReached::InUse, Ok(()));
        let (plain, plants) = (HashSet::new(), Vec::new());
        Self { scope, repository_use, after, plain, guard_dir, before, purpose, plants, kept }
    }

    pub(super) fn finish(mut self) -> io::Result<(Vec<PlantedFile>, UsersOwnTriggers)> {
        self.plants.sort_by(|one, other| one.path.cmp(&other.path));
        self.plants.dedup_by(|one, other| one.path == other.path);
        self.kept.map(|()| (self.plants, self.after))
    }

    /// Whether a trigger in the file at `path` is the user's own.
    pub(super) fn admits(&mut self, path: &Path, trigger: &CodeTrigger) -> bool {
        let at = |repository_use| trigger.at(path, repository_use);
        let marks = [trigger.hash, at(HowReached::InUse), at(self.repository_use)];
        let was_writable = self.before.has_searched(path)
            || self.scope.scratch.iter().any(|root| path.starts_with(root));
        let is_own = self.purpose == InspectionPurpose::Accept
            || !was_writable
            || marks.iter().any(|mark| self.before.known.contains(mark));
        if is_own {
            self.approve(path, trigger);
        }
        is_own
    }

    /// Adds a trigger at `path` to the baseline.
    pub(super) fn approve(&mut self, path: &Path, trigger: &CodeTrigger) {
        self.after.known.insert(trigger.at(path, self.repository_use));
        if trigger.is_portable && self.repository_use == HowReached::InUse {
            self.after.known.insert(trigger.hash);
        }
    }

    /// Saves the file if all of it is the user's own, and otherwise marks it as planted.
    pub(super) fn admits_whole(&mut self, found: &FileAsRead, what: &str) -> bool {
        let is_own = self.admits(&found.path, &found.trigger());
        self.settle(found, is_own, what);
        is_own
    }

    pub(super) fn settle(&mut self, found: &FileAsRead, is_sound: bool, what: &str) {
        if is_sound {
            self.keep(found)
        } else {
            self.mark_planted(found, what, PutBackMethod::Remove)
        }
    }

    /// Saves an approved file, as the version to revert to.
    pub(super) fn keep(&mut self, FileAsRead { path, bytes, version }: &FileAsRead) {
        let Some(bytes) = bytes.as_ref().filter(|_| self.scope.is_writable(path)) else { return };
        if self.kept.is_ok() && self.before.files.get(&**path) != Some(version) {
            self.kept = self.guard_dir.keep(version.sha256, bytes);
        }
        self.after.files.insert(StoredPath(path.clone()), *version);
    }

    /// `otherwise` serves where there is no other version to go back to.
    pub(super) fn mark_planted(
        &mut self,
        found: &FileAsRead,
        what: &str,
        otherwise: PutBackMethod,
    ) {
        let earlier = self.before.files.get(&*found.path).filter(|was| **was != found.version);
        let remedy = earlier.map_or(otherwise, |was| PutBackMethod::Restore(*was));
        self.plants.push(PlantedFile { path: found.path.clone(), what: what.to_owned(), remedy });
    }

    pub(super) fn earlier_bytes(&self, path: &Path) -> Option<Vec<u8>> {
        self.guard_dir.bytes_of(*self.before.files.get(path)?).ok()
    }

    /// The real path. A planted link is not followed, so that what it leads to is not taken for a plant too.
    pub(super) fn resolve(&mut self, base: &Path, path: impl AsRef<Path>) -> Option<PathBuf> {
        let mut plain = std::mem::take(&mut self.plain);
        let real = follow(base, path.as_ref(), &mut plain, &mut |link| {
            let Some(found) = FileAsRead::at(link) else { return false };
            // Another run may get its worktree while a job of this one lives.
            let target = found.bytes.as_deref().map(os::path_of);
            if target.is_some_and(|target| worktree_git_dir::is_usual_link(link, target)) {
                self.keep(&found);
                return true;
            }
            self.admits_whole(&found, "a link")
        });
        self.plain = plain;
        real
    }

    pub(super) fn read(&mut self, base: &Path, path: impl AsRef<Path>) -> Option<FileAsRead> {
        FileAsRead::at(&self.resolve(base, path)?)
    }

    /// Git can use the files of a directory that cannot be listed, so removing its read permission could hide them.
    pub(super) fn list(&mut self, directory: &Path) -> Vec<OsString> {
        let entries = fs::read_dir(directory);
        if entries.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
            && !self.admits(directory, &CodeTrigger::local(&[b"shut"]))
        {
            let what = "a directory that was made unreadable".to_owned();
            let path = directory.to_owned();
            self.plants.push(PlantedFile { path, what, remedy: PutBackMethod::Open });
        }
        entries.into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
    }
}
