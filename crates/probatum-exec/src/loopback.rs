//! The caller's handle on the loopback that a run's jobs share.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::system::LoopbackLease;

/// A run's private loopback. It starts when a job first needs it, and lasts as long as this handle or any such job. Any
/// process can find it again through its directory.
#[derive(Debug, Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Loopback {
    pub(crate) dir: PathBuf,
    /// Kept between jobs, so that only the first waits for the loopback to be made.
    pub(crate) lease: Arc<Mutex<Option<Arc<LoopbackLease>>>>,
}

impl Loopback {
    /// `dir` exists, belongs to one run, and is hidden from commands.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), lease: Arc::default() }
    }
}
