//! Who may act: one process on a run, and one run at a time on a project. These are the kernel's file locks, which
//! end with their holder, so a crash leaves none behind.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use probatum_core::{Cancel, Digest, RunId};

use crate::database::private_file;
use crate::pins::ContentPins;
use crate::{Store, StoreError};

/// A process that was just killed, or that only looks, holds a run's lock for a moment.
const ATTEMPTS: u32 = 20;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(10);

pub(crate) const TURNS: &str = "turns";

pub(crate) fn name_of_project(project: &Path) -> String {
    Digest::of(project.as_os_str().as_encoded_bytes()).to_string()
}

/// Released when dropped.
#[must_use]
pub struct Lock {
    _file: File,
    _pins: Option<Arc<ContentPins>>,
}

impl Lock {
    fn of(file: File) -> Self {
        Self { _file: file, _pins: None }
    }
}

impl Store {
    /// Makes this process the only one that acts on `run`.
    pub fn own(&self, run: RunId) -> Result<Lock, StoreError> {
        let lock = self.lock_run(run)?;
        // `gc` may have removed it since it was looked up.
        if !self.has_run(run)? {
            return Err(StoreError::UnknownRun(run.to_string()));
        }
        Ok(Lock { _pins: Some(self.hold_pins()?), ..lock })
    }

    pub(crate) fn lock_run(&self, run: RunId) -> Result<Lock, StoreError> {
        let file = self.lock_file(&self.run_directory(run), "owner.lock")?;
        for _ in 0..ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Lock::of(file)),
                Err(TryLockError::WouldBlock) => thread::sleep(BETWEEN_ATTEMPTS),
                Err(TryLockError::Error(error)) => return Err(self.unusable(error)),
            }
        }
        Err(StoreError::InUse(run))
    }

    pub fn is_owned(&self, run: RunId) -> bool {
        File::open(self.run_directory(run).join("owner.lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Waits until no other run is changing `project`. `None` if `cancel` is raised first.
    pub fn lock_project(
        &self,
        project: &Path,
        cancel: &Cancel,
    ) -> Result<Option<Lock>, StoreError> {
        let file = self.lock_file(&self.directory().join(TURNS), &name_of_project(project))?;
        if file.try_lock().is_ok() {
            return Ok(Some(Lock::of(file)));
        }
        // The kernel's wait cannot be interrupted, so a thread does it, and drops the lock if the caller has gone.
        let (tell, told) = mpsc::channel();
        let interrupt = tell.clone();
        let _subscription = cancel.subscribe(move || drop(interrupt.send(None)));
        thread::spawn(move || tell.send(Some(file.lock().map(|()| Lock::of(file)))));
        told.recv().ok().flatten().transpose().map_err(|error| self.unusable(error))
    }

    /// Waits for the lock file `name` in the state directory.
    pub(crate) fn lock(&self, name: &str) -> Result<Lock, StoreError> {
        let file = self.lock_file(self.directory(), name)?;
        file.lock().map(|()| Lock::of(file)).map_err(|error| self.unusable(error))
    }

    pub(crate) fn lock_file(&self, directory: &Path, name: &str) -> Result<File, StoreError> {
        let file = fs::create_dir_all(directory).and_then(|()| private_file(&directory.join(name)));
        file.map_err(|error| self.unusable(error))
    }
}
