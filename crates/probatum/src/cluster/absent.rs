//! Stands for Temporal in a build without it.

use probatum_core::Cancel;
use probatum_eval::{Comparison, PreparedEvaluation, Report};
use probatum_runtime::{Failure, Project};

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
        _: PreparedEvaluation,
        _: &Cancel,
        _: impl FnOnce(&Report, Option<&Comparison>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match *self {}
    }

    pub(crate) fn work(&self, _: &Project, _: usize, _: bool) -> Result<(), Failure> {
        match *self {}
    }
}
