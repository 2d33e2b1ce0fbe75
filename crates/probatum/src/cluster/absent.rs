//! Stands for Temporal in a build without it.

use probatum_core::Cancel;
use probatum_eval::Plan;

use crate::commands::eval::Conclude;
use crate::failure::Failure;
use crate::lab::LocalLab;
use crate::machine::Machine;

pub(crate) enum Cluster {}

impl Cluster {
    pub(crate) fn named(_address: String, _store: &str) -> Result<Self, Failure> {
        Err(Failure::usage(
            "this build is without Temporal; get one with it from the source, by \
             `cargo install --locked --path crates/probatum --features temporal`",
        ))
    }

    pub(crate) fn evaluate<T>(
        &self,
        _: Plan,
        _: &LocalLab,
        _: &Cancel,
        _: impl Conclude<T>,
    ) -> Result<T, Failure> {
        match *self {}
    }

    pub(crate) fn work(&self, _: &Machine, _: usize, _: bool) -> Result<(), Failure> {
        match *self {}
    }
}
