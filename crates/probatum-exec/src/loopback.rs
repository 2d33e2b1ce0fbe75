//! The caller's handle on the loopback that a run's jobs share.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::system::Lease;

/// Nothing starts until a job needs it. It then lasts for as long as this handle or any such job does, and is found
/// again through its directory, by this process or another.
#[derive(Debug, Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Loopback {
    pub(crate) dir: PathBuf,
    /// Kept between jobs, so that only the first waits for the loopback to be made.
    pub(crate) lease: Arc<Mutex<Option<Arc<Lease>>>>,
}

impl Loopback {
    /// `dir` exists, belongs to one run, and is hidden from commands.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), lease: Arc::default() }
    }
}
