//! Notices that someone else has written a file while the command had it open, as two programs do with a database.
//!
//! A write to a descriptor is not intercepted. But each of the command's opens is, so one close more than those is
//! someone else's.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use probatum_writelog::Recorder;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

#[derive(Default)]
pub(super) struct OtherWriters {
    /// Created on first use, since closing an inotify descriptor takes milliseconds.
    inotify: Option<OwnedFd>,
    /// By path, the command's opens that have not been seen to close.
    opens: HashMap<PathBuf, usize>,
    watched: HashMap<i32, PathBuf>,
}

impl OtherWriters {
    pub(super) fn note_open(&mut self, path: &Path) {
        *self.opens.entry(path.to_owned()).or_default() += 1;
    }

    /// Watches a file that stays open. One with a second name is skipped, since the command could open it by that name.
    pub(super) fn watch(&mut self, path: &Path, real: &Path) {
        if !self.opens.contains_key(path) || !probatum_os::is_only_name(real) {
            return;
        }
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let events = WatchFlags::CLOSE_WRITE | WatchFlags::DONT_FOLLOW;
        let watch = self.inotify.as_ref().and_then(|fd| inotify::add_watch(fd, real, events).ok());
        self.watched.extend(watch.map(|watch| (watch, path.to_owned())));
    }

    /// Stops tracking a path that the command is done with, or that is about to name another file.
    pub(super) fn forget(&mut self, path: &Path) {
        if self.opens.remove(path).is_some() {
            for (watch, _) in self.watched.extract_if(|_, watched| watched == path) {
                self.inotify.iter().for_each(|fd| inotify::remove_watch(fd, watch).unwrap_or(()));
            }
        }
    }

    /// The kernel merges two closes that wait to be read, so each must be read at once.
    pub(super) fn poll_fd(&self) -> Option<PollFd<'_>> {
        self.inotify.as_ref().map(|fd| PollFd::new(fd, PollFlags::IN))
    }

    pub(super) fn read_closes(&mut self, recorder: &mut Recorder) {
        let Some(fd) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(fd, &mut buffer);
        while let Ok(event) = events.next() {
            let is_close = event.events().contains(ReadFlags::CLOSE_WRITE);
            let Some(path) = self.watched.get(&event.wd()).filter(|_| is_close) else { continue };
            match self.opens.get_mut(path) {
                Some(0) => recorder.note_other_writer(path),
                Some(opens) => *opens -= 1,
                None => {}
            }
        }
    }
}
