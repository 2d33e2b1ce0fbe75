//! Asks the kernel which entries of the project have changed.
//!
//! It queues an event before the change's system call returns, so once a job has ended, all of its events can be
//! read. That is why this is inotify itself, and no library that hands them on from a thread.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, Event, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

/// ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs. Another file system may be written from elsewhere.
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0x794c_7630,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
];
/// A job that keeps writing must not keep a scan from starting.
const MOST_EVENTS: usize = 1 << 16;

pub(crate) struct Watch {
    inotify: OwnedFd,
    /// A directory that has moved, or is mounted twice, has several paths.
    paths: Mutex<HashMap<i32, BTreeSet<PathBuf>>>,
}

impl Watch {
    pub(crate) fn new() -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { inotify, paths: Mutex::default() })
    }

    /// Comes before the directory is listed, so that no change falls between the two.
    pub(crate) fn add(&self, dir: &Dir, path: &Path) -> io::Result<()> {
        if !LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(dir)?.f_type as u32)) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // A write through a mapping shows only when its file is closed.
        let changes = WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVE
            | WatchFlags::MODIFY
            | WatchFlags::ATTRIB
            | WatchFlags::CLOSE_WRITE;
        let opened = format!("/proc/self/fd/{}", dir.as_raw_fd());
        let watch = inotify::add_watch(&self.inotify, opened, changes)?;
        self.paths.lock().entry(watch).or_default().insert(path.to_owned());
        Ok(())
    }

    /// The entries that have changed since it was last asked, or `None` if it has lost track.
    pub(crate) fn changes(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 8 << 10];
        let (mut reader, paths) = (Reader::new(&self.inotify, &mut buffer), self.paths.get_mut());
        let (mut changed, mut new_names) = (BTreeSet::new(), NewNames::default());
        for _ in 0..MOST_EVENTS {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return new_names.are_all_there().then_some(changed),
                event => event.ok()?,
            };
            if event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                return None;
            } else if event.events().contains(ReadFlags::IGNORED) {
                paths.remove(&event.wd());
            } else if let (Some(name), Some(directories)) =
                (event.file_name(), paths.get(&event.wd()))
            {
                new_names.follow(&event, name);
                let name = OsStr::from_bytes(name.to_bytes());
                changed.extend(directories.iter().map(|directory| directory.join(name)));
            }
        }
        None
    }
}

/// Tracks new directory entries. Each may be a hard link, and inotify reports a write only under the name that was
/// used. Once that name is gone, the written file cannot be identified.
#[derive(Default)]
struct NewNames {
    /// By directory.
    present: BTreeSet<(i32, CString)>,
    /// By the cookie that pairs the two halves of a rename.
    moving: BTreeSet<u32>,
    has_lost_one: bool,
}

impl NewNames {
    fn follow(&mut self, event: &Event<'_>, name: &CStr) {
        let (is, name) = (|flags| event.events().intersects(flags), (event.wd(), name.to_owned()));
        if is(ReadFlags::MOVED_FROM) && self.present.remove(&name) {
            self.moving.insert(event.cookie());
        } else if is(ReadFlags::DELETE | ReadFlags::MOVED_TO) {
            self.has_lost_one |= self.present.remove(&name);
        }
        if is(ReadFlags::CREATE) || is(ReadFlags::MOVED_TO) && self.moving.remove(&event.cookie()) {
            self.present.insert(name);
        }
    }

    fn are_all_there(&self) -> bool {
        !self.has_lost_one && self.moving.is_empty()
    }
}
