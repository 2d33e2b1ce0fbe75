//! What one hook leaves for the next in the same conversation. A lock makes them take turns.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use probatum_core::{Digest, RunId};
use serde::{Deserialize, Serialize};

use crate::HookedAgent;

const TRY_EVERY: Duration = Duration::from_millis(5);
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Session {
    /// The turn that is under way.
    pub run: Option<RunId>,
    /// The agent has been sent back, and may pass that on as a prompt.
    pub is_sent_back: bool,
    /// No checkpoint could be taken at the last prompt, so its tools need not try again.
    pub has_failed: bool,
    /// The turn has used a tool that can change files.
    pub may_have_written: bool,
    /// Why the turn has no checks, where that is a fault.
    pub unchecked: Option<String>,
    /// What the agent or the person has been told, of the things that are told once.
    pub told: BTreeSet<Digest>,
    /// For the person, at the next stop.
    pub notices: Vec<String>,
}

impl Session {
    /// Returns whether it is the first time.
    pub(crate) fn tell(&mut self, text: &str) -> bool {
        self.told.insert(Digest::of(text))
    }

    pub(crate) fn notify_once(&mut self, notice: String) {
        if self.tell(&notice) {
            self.notices.push(notice);
        }
    }
}

pub(crate) struct SessionFiles {
    record: PathBuf,
    lock: PathBuf,
}

impl SessionFiles {
    pub(crate) fn of(state: &Path, agent: HookedAgent, id: &str) -> io::Result<Self> {
        let directory = state.join("hooks/sessions");
        fs::create_dir_all(&directory)?;
        let record = directory.join(format!("{}-{:.32}.json", agent.name(), Digest::of(id)));
        Ok(Self { lock: record.with_extension("lock"), record })
    }

    /// The lock lasts while any process has the file open, so it can be passed to a child.
    pub(crate) fn lock(&self, patience: Duration) -> io::Result<File> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(&self.lock)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if began.elapsed() > patience => {
                    return Err(io::Error::other("an earlier hook is still at work"));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(TRY_EVERY),
            }
        }
    }

    /// Has whoever gets the lock read `message` from it.
    pub(crate) fn leave_in(mut lock: &File, message: &[u8]) -> io::Result<()> {
        lock.set_len(0)?;
        lock.write_all(message)?;
        lock.rewind()
    }

    /// A message stays only if the hook that left it, or the process that was to read it, did not finish.
    pub(crate) fn has_message(lock: &File) -> io::Result<bool> {
        Ok(lock.metadata()?.len() > 0)
    }

    pub(crate) fn clear_message(&self) -> io::Result<()> {
        fs::write(&self.lock, "")
    }

    pub(crate) fn load(&self) -> Session {
        fs::read(&self.record)
            .ok()
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default()
    }

    pub(crate) fn save(&self, session: &Session) -> io::Result<()> {
        crate::settings::replace(&self.record, &serde_json::to_vec(session)?)
    }

    /// Removes the files of the sessions that have long been idle.
    pub(crate) fn remove_old_ones(&self) {
        let files = fs::read_dir(self.record.with_file_name("")).into_iter().flatten().flatten();
        let age = |file: &fs::DirEntry| file.metadata().ok()?.modified().ok()?.elapsed().ok();
        files
            .filter(|file| age(file) > Some(KEPT_FOR))
            .for_each(|file| _ = fs::remove_file(file.path()));
    }
}
