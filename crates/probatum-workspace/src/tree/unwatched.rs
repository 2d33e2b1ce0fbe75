//! A system with no watcher, where every scan walks in full.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

pub(super) enum Watch {}

impl Watch {
    pub(super) fn new() -> Option<Self> {
        None
    }

    pub(super) fn add(&self, _: &Dir, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub(super) fn changes(&mut self) -> Option<BTreeSet<PathBuf>> {
        match *self {}
    }
}
