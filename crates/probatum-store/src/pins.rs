//! Keeps `gc` away from content that a live process relies on, and that no event names yet.
//!
//! A process that owns a run lists each hash in a file of its own before it looks for that content. `gc` reads those
//! files and deletes under one lock, which a process shares while it adds a hash. So either `gc` sees the pin, or the
//! process finds the content gone and stores it again.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::Digest;

use crate::{Lock, Store, StoreError};

const PINS: &str = "pins";
const SWEEP_LOCK: &str = "sweep.lock";

pub(crate) struct ContentPins {
    path: PathBuf,
    /// Locked, to show that its process lives.
    file: File,
    sweep_lock: File,
    listed: Mutex<PinList>,
}

#[derive(Default)]
struct PinList {
    /// Those that were added one by one.
    digests: HashSet<Digest>,
    bytes: u64,
}

impl ContentPins {
    fn create(directory: &Path, sweep_lock: File) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let path = directory.join(format!("{:016x}", getrandom::u64().map_err(io::Error::other)?));
        let file = between_sweeps(&sweep_lock, || {
            let file = File::create_new(&path)?;
            probatum_os::lock_leaving_readable(&file).map(|()| file)
        })?;
        Ok(Self { path, file, sweep_lock, listed: Mutex::default() })
    }

    fn add(&self, digest: Digest) -> io::Result<()> {
        let mut listed = self.listed.lock();
        if !listed.digests.contains(&digest) {
            between_sweeps(&self.sweep_lock, || self.append(&mut listed, &digest.0))?;
            listed.digests.insert(digest);
        }
        Ok(())
    }

    fn append(&self, listed: &mut PinList, digests: &[u8]) -> io::Result<()> {
        probatum_os::write_all_at(&self.file, digests, listed.bytes)?;
        listed.bytes += digests.len() as u64;
        Ok(())
    }
}

impl Drop for ContentPins {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

fn between_sweeps<T>(sweep_lock: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    sweep_lock.lock_shared()?;
    let result = work();
    // Wine reports an error here although it has unlocked the file.
    sweep_lock.unlock().ok();
    result
}

impl Store {
    /// This process's pins, which last until the last of its runs lets go of them.
    pub(crate) fn hold_pins(&self) -> Result<Arc<ContentPins>, StoreError> {
        let mut current = self.pins.lock();
        if let Some(pins) = current.upgrade() {
            return Ok(pins);
        }
        let sweep_lock = self.lock_file(self.directory(), SWEEP_LOCK)?;
        let pins = ContentPins::create(&self.directory().join(PINS), sweep_lock);
        let pins = Arc::new(pins.map_err(|error| self.unusable(error))?);
        *current = Arc::downgrade(&pins);
        Ok(pins)
    }

    /// A process that owns no run writes no event, so it has nothing to pin.
    pub(crate) fn pin(&self, digest: Digest) -> Result<(), StoreError> {
        let pins = self.pins.lock().upgrade();
        pins.map_or(Ok(()), |pins| pins.add(digest)).map_err(|error| self.unusable(error))
    }

    /// Pins the hashes that `find` returns end to end, with no sweep since it found them, and returns the rest.
    pub(crate) fn pin_found<T>(
        &self,
        find: impl FnOnce() -> io::Result<Option<(Vec<u8>, T)>>,
    ) -> io::Result<Option<T>> {
        let Some(pins) = self.pins.lock().upgrade() else { return Ok(None) };
        let mut listed = pins.listed.lock();
        between_sweeps(&pins.sweep_lock, || {
            let whole = find()?.filter(|(digests, _)| digests.len() % size_of::<Digest>() == 0);
            let Some((digests, rest)) = whole else { return Ok(None) };
            pins.append(&mut listed, &digests).map(|()| Some(rest))
        })
    }

    /// What the live processes have pinned. None of them can pin more while the lock is held.
    pub(crate) fn freeze_pins(&self) -> Result<(Lock, HashSet<Digest>), StoreError> {
        let frozen = self.lock(SWEEP_LOCK)?;
        let pinned =
            read_all(&self.directory().join(PINS)).map_err(|error| self.unusable(error))?;
        Ok((frozen, pinned))
    }
}

fn read_all(directory: &Path) -> io::Result<HashSet<Digest>> {
    fs::create_dir_all(directory)?;
    let mut pinned = HashSet::new();
    for entry in fs::read_dir(directory)? {
        match read_if_live(&entry?.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            bytes => pinned.extend(bytes?.as_chunks().0.iter().copied().map(Digest)),
        }
    }
    Ok(pinned)
}

/// Removes the file of a process that has died.
fn read_if_live(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    match file.try_lock_shared() {
        Ok(()) => fs::remove_file(path)?,
        Err(TryLockError::WouldBlock) => drop(file.read_to_end(&mut bytes)?),
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(bytes)
}
