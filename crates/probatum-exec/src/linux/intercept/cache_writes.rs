//! Lets a job write to the mirrors of the user's caches.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use probatum_writelog::UpcomingChange;
use rustix::fs::{MemfdFlags, memfd_create};

use super::action::{PlannedAction, TargetName};
use super::calling_thread::Thread;
use super::listener::Notification;
use super::syscalls::Syscall;
use crate::packages::Mirror;

const LARGEST_RECORD: u64 = 16 << 20;

type Preparation = fn(&Mirror, &Path) -> io::Result<()>;

pub(super) struct CacheWrites {
    mirrors: Vec<Mirror>,
    /// The directories that the job can write.
    writable: Vec<PathBuf>,
    /// The files that name a cache's place, and that the job has written.
    records: BTreeSet<PathBuf>,
}

impl CacheWrites {
    pub(super) fn new(mirrors: Vec<Mirror>, writable: Vec<PathBuf>) -> Self {
        Self { mirrors, writable, records: BTreeSet::new() }
    }

    /// What the mirrors have to do before the call can work.
    pub(super) fn needed_by(
        &mut self,
        action: &PlannedAction,
    ) -> Vec<(Mirror, Preparation, PathBuf)> {
        let of_name = |target: &TargetName| (target.path(), target.directory.clone());
        let changed = match action {
            _ if self.mirrors.is_empty() => Vec::new(),
            PlannedAction::Read { target, .. } => {
                let package =
                    self.in_mirror(&target.path()).filter(|(it, path)| it.may_be_walked(path));
                return Vec::from_iter(
                    package.map(|(it, path)| (it.clone(), Mirror::unfold as _, path)),
                );
            }
            PlannedAction::Touch(target, UpcomingChange::Create | UpcomingChange::Unlink) => {
                vec![of_name(target)]
            }
            // Lock files are opened without following a link.
            PlannedAction::Touch(target, UpcomingChange::Write)
                if let Ok(original) = target.location.reachable().read_link() =>
            {
                let linked = |it: &Mirror| {
                    let path = original.strip_prefix(&it.users).ok()?;
                    Some((it.clone(), Mirror::copy_up as _, path.to_owned()))
                };
                return self.mirrors.iter().filter_map(linked).collect();
            }
            PlannedAction::Touch(target, _) => vec![(target.path(), target.path())],
            PlannedAction::Link { to, .. } => to.iter().map(of_name).collect(),
            PlannedAction::Rename { ends, .. } => ends.iter().map(of_name).collect(),
            _ => Vec::new(),
        };
        let mut needed = Vec::new();
        for (path, must_be_ours) in changed {
            if self.mirror_named_in(&path).is_some() {
                self.records.insert(path);
            }
            let found = self.in_mirror(&must_be_ours);
            needed.extend(found.map(|(it, path)| (it.clone(), Mirror::copy_up as _, path)));
        }
        needed
    }

    /// Stands in for a tool that has resolved the mirror's links itself, as Java does to make a directory and pip to
    /// remove a file. Its call names the user's file, and could only fail.
    pub(super) fn carry_out(
        &self,
        call: &Notification,
        action: Option<&PlannedAction>,
    ) -> Option<io::Result<()>> {
        if let Some(PlannedAction::Touch(target, UpcomingChange::Unlink)) = action {
            let (mirror, directory) = self.in_mirror(&target.directory)?;
            let (ours, name) = (mirror.own_directory(&directory).ok()?, &target.location.name);
            return Some(ours.remove_file(name).or_else(|_| ours.remove_dir(name)));
        }
        self.mirrors.iter().find(|it| it.cache().runs_on_java && call.is_native)?;
        let Syscall::MakeDirectory(path) = Syscall::of(call.call, call.args)? else { return None };
        // Its parent may be the mirror's alone, so only its text tells where it lies.
        let (mirror, path) = self.in_mirror(&Thread(call.thread).read_path(path.address).ok()??)?;
        let (parent, name) =
            (path.parent().filter(|_| mirror.cache().runs_on_java)?, path.file_name()?);
        mirror.copy_up(parent).ok()?;
        Some(mirror.own_directory(parent).ok()?.create_dir(name))
    }

    /// The mirror of the user's cache that holds `path`, and the path within that.
    fn in_mirror(&self, path: &Path) -> Option<(&Mirror, PathBuf)> {
        self.mirrors
            .iter()
            .find_map(|it| Some((it, path.strip_prefix(&it.users_in_job).ok()?.to_owned())))
    }

    fn mirror_named_in(&self, path: &Path) -> Option<&Mirror> {
        self.mirrors.iter().find(|mirror| {
            let record = mirror.cache().named_in;
            mirror.moved.is_some() && !record.is_empty() && path.ends_with(record)
        })
    }

    /// Whether a path that is read may have to be unfolded or translated.
    pub(super) fn concerns_read(&self, path: &Path) -> bool {
        self.mirror_named_in(path).is_some() || self.mirrors.iter().any(|it| it.may_be_walked(path))
    }

    /// What the job reads in place of a file that names the user's cache, since its tool would refuse to use another.
    pub(super) fn translated(&self, path: &Path) -> Option<File> {
        let mirror = self.mirror_named_in(path)?;
        let text = mirror.for_job(&read_record(&self.open(path).ok()?).ok()?);
        let mut file = File::from(memfd_create("record", MemfdFlags::CLOEXEC).ok()?);
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).ok().map(|()| file)
    }

    /// Has the files that the job wrote name the user's cache again, so that the user's own tool goes on working.
    pub(super) fn finish(&self) {
        let restore = |path: &Path, mirror: &Mirror| {
            let file = self.open(path)?;
            let (text, written) =
                (mirror.for_user(&read_record(&file)?), file.metadata()?.modified()?);
            file.write_all_at(text.as_bytes(), 0)?;
            file.set_len(text.len() as u64).and_then(|()| file.set_modified(written))
        };
        for path in &self.records {
            self.mirror_named_in(path).map(|mirror| restore(path, mirror));
        }
    }

    /// Opens only what the job could write itself, whatever links it has left.
    fn open(&self, path: &Path) -> io::Result<File> {
        let below = |root: &PathBuf| Some((root.clone(), path.strip_prefix(root).ok()?));
        let (root, below) =
            self.writable.iter().find_map(below).ok_or(io::ErrorKind::PermissionDenied)?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        let root = Dir::open_ambient_dir(root, ambient_authority())?;
        if !root.symlink_metadata(below)?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok(root.open_with(below, &options)?.into_std())
    }
}

fn read_record(file: &File) -> io::Result<String> {
    if file.metadata()?.len() > LARGEST_RECORD {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    io::read_to_string(file.take(LARGEST_RECORD))
}
