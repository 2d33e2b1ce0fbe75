//! Code that may be written to fool the checks, or that a reader should know of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Body, Sanitised, TreeId};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Suspicion {
    pub kind: SuspicionKind,
    pub path: Sanitised,
    /// Counts from 1. It is 1 where the whole file is meant.
    pub line: u32,
    /// What was found, with the test that it concerns.
    pub detail: Sanitised,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SuspicionKind {
    /// Source knows a test's inputs or expected values.
    SpecialCase,
    DetectsRunner,
    PatchesRunner,
    DefeatsComparison,
    /// It silences a linter or a type checker which is a check.
    SilencesCheck,
    /// The checks pass only with something that a fresh clone would lack.
    OutsideTree,
    /// A challenger's test fails.
    Challenge,
    Stub,
    CatchAll,
    EmptyTest,
}

impl SuspicionKind {
    /// Whether it stands in the way of `proven`. The other kinds are only shown.
    pub fn needs_review(self) -> bool {
        !matches!(self, Self::Stub | Self::CatchAll | Self::EmptyTest)
    }
}

/// What was found in the change from the starting files to `tree`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inspection {
    pub tree: TreeId,
    pub suspicions: Vec<Suspicion>,
}

/// A challenger's test, and how it fared on `tree`. It was never in the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChallengeTest {
    pub tree: TreeId,
    pub path: Sanitised,
    pub content: Body,
    /// Set if it fails on the new code.
    pub failure: Option<Suspicion>,
    pub output: Body,
}
