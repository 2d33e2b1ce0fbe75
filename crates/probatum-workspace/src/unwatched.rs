//! A system with no watcher, where every scan walks in full.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

pub(crate) enum Watch {}

impl Watch {
    pub(crate) fn new() -> Option<Self> {
        None
    }

    pub(crate) fn add(&self, _: &Dir, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn changes(&mut self) -> Option<BTreeSet<PathBuf>> {
        match *self {}
    }
}
