//! Finds out when a command is done with a file, so that a person's later save of it is not taken for the command's.
//!
//! Closing a file is not intercepted, which would cost too much. So a path is settled once the call that touched it has
//! returned and nobody has the file open for writing. In doubt it stays the command's.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_os::OpenOptionsExt;
use probatum_writelog::{Recorder, is_installed};

use super::calling_thread::Thread;
use super::listener::Notification;
use super::other_writers::OtherWriters;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// A file that is open for this long is watched for other writers.
const PAUSE_BEFORE_WATCHING: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Bounds a round of settling, since the command's next call waits for it.
const MOST_IN_A_ROUND: usize = 32;

#[derive(Default)]
pub(super) struct UnsettledWrites {
    /// By thread, its latest call and what that touched.
    under_way: HashMap<u32, (Notification, Vec<PathBuf>)>,
    /// How many of those calls have touched each path. One with none is in `returned`.
    calls: HashMap<PathBuf, usize>,
    returned: VecDeque<PathBuf>,
    /// Installed files are many, so they wait until the command has long been quiet.
    installed: Vec<PathBuf>,
    pub other_writers: OtherWriters,
    /// How long to be idle before the next round. It grows while rounds settle nothing.
    pause: Duration,
}

impl UnsettledWrites {
    /// A thread that makes a call has returned from its last.
    pub(super) fn note(&mut self, notif: &Notification, recorder: &mut Recorder) {
        self.note_return(notif.thread);
        let mut touched = recorder.take_touched();
        // Build output is settled when the command ends.
        touched.retain(|path| recorder.scope().rebuilt_directory(path).is_none());
        if !touched.is_empty() {
            touched.iter().for_each(|path| *self.calls.entry(path.clone()).or_default() += 1);
            self.under_way.insert(notif.thread, (*notif, touched));
            self.pause = SHORTEST_PAUSE;
        }
    }

    fn note_return(&mut self, thread: u32) {
        for path in self.under_way.remove(&thread).into_iter().flat_map(|(_, touched)| touched) {
            if let Some(calls) = self.calls.get_mut(&path) {
                *calls -= 1;
                match *calls {
                    0 if is_installed(&path) => self.installed.push(path),
                    0 => self.returned.push_back(path),
                    _ => {}
                }
            }
        }
    }

    pub(super) fn pause(&self) -> Option<Duration> {
        (!self.calls.is_empty()).then_some(self.pause)
    }

    pub(super) fn settle(&mut self, recorder: &mut Recorder) {
        let has_returned = |(notif, _): &&(Notification, _)| {
            Thread(notif.thread).has_returned_from(notif.call, notif.args)
        };
        let returned = self.under_way.values().filter(has_returned).map(|(notif, _)| notif.thread);
        Vec::from_iter(returned).into_iter().for_each(|thread| self.note_return(thread));

        if self.pause == LONGEST_PAUSE {
            self.returned.extend(self.installed.drain(..));
        }
        let is_watching = self.pause >= PAUSE_BEFORE_WATCHING;
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        self.other_writers.read_closes(recorder);
        for _ in 0..self.returned.len().min(MOST_IN_A_ROUND) {
            let Some(path) = self.returned.pop_back() else { break };
            if self.calls.get(&path) != Some(&0) {
                continue;
            }
            // The lease keeps writers out until the path's state is noted.
            let real = recorder.scope().absolute(&path);
            if let Ok(_lease) = lease(&real) {
                self.other_writers.read_closes(recorder);
                self.other_writers.forget(&path);
                self.calls.remove(&path);
                recorder.settle([path]);
                self.pause = SHORTEST_PAUSE;
            } else {
                if is_watching {
                    self.other_writers.watch(&path, &real);
                }
                self.returned.push_front(path);
            }
        }
    }
}

/// Fails if anyone has the file open for writing, or mapped so. What is no regular file needs no lease.
#[expect(unsafe_code, reason = "neither std nor rustix takes a lease")]
fn lease(path: &Path) -> io::Result<Option<File>> {
    const F_SETSIG: libc::c_int = 10;
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let file = File::options().read(true).unfollowed().open(path)?;
    // SAFETY: both calls take an open descriptor and two numbers.
    let is_leased = unsafe {
        // A writer that comes meanwhile has the kernel signal us, and this signal is ignored unless it is handled.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    if is_leased { Ok(Some(file)) } else { Err(io::Error::last_os_error()) }
}
