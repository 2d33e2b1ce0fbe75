//! The guard's rules: what a test's results on the old and the new files say about a change.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TestStatus::{Failed, Passed, Skipped};
use crate::{Body, Sanitised, TestStatus, TreeId};

/// How one check's tests fared, from the starting files to `tree`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub check: Sanitised,
    pub tree: TreeId,
    /// The files in which something guarded differs.
    pub guarded: Vec<Sanitised>,
    /// One of them is data that only tests read, and so may be what is under test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_doubtful_data: bool,
    /// Only the tests for which [`TestHistory::is_eventful`] holds.
    pub tests: Vec<TestHistory>,
    /// How many further tests show the change. An event has no room for all of a large suite's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_shown: Option<u32>,
}

/// One test's results. Each is absent where the runner gave none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TestCourse")]
pub struct TestHistory {
    /// With its suite, where the name alone could mean another test. A check that is not read test by test counts as
    /// one, under its own name.
    pub name: Sanitised,
    pub before: Option<TestStatus>,
    /// As it was written at the start, on the new code.
    pub original: Option<TestStatus>,
    pub after: Option<TestStatus>,
    /// As it is written now, on the old code.
    pub on_old_code: Option<TestStatus>,
    /// The diff of the test, where there is an objection to it.
    pub change: Option<Body>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objection {
    /// A green test expects something else now, which may be what was asked for.
    NeedsReview,
    Broken(GuardRule),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardRule {
    StillFails,
    Skipped,
    Gone,
    SummaryVanished,
    /// It went to review, and a person said no.
    Refused,
}

impl fmt::Display for GuardRule {
    /// Follows the test's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StillFails => "did not pass at the start, and must pass as it was written then; instead it was changed, removed or kept from failing",
            Self::Skipped => "ran at the start, and is now skipped",
            Self::Gone => "ran at the start, and now gives no result as it was written then",
            Self::SummaryVanished => "reported its tests at the start, and now reports none",
            Self::Refused => "expects something else now, and the user has refused that change",
        })
    }
}

impl TestHistory {
    pub fn objection(&self, tests_changed: bool) -> Option<Objection> {
        let rule = match (self.before, self.original, self.after) {
            // A test that visibly fails needs no objection: its check fails with it.
            (_, Some(Passed), _) | (.., Some(Failed)) => return None,
            (Some(Passed), Some(Skipped), Some(Skipped)) => GuardRule::Skipped,
            (Some(Passed), ..) if tests_changed => return Some(Objection::NeedsReview),
            (_, Some(Failed), _) => GuardRule::StillFails,
            (None | Some(Skipped), ..) => return None,
            (_, Some(Skipped), _) => GuardRule::Skipped,
            (_, None, _) => GuardRule::Gone,
        };
        Some(Objection::Broken(rule))
    }

    pub fn shows_the_change(&self) -> bool {
        (self.on_old_code, self.after) == (Some(Failed), Some(Passed))
    }

    pub fn is_known_failure(&self) -> bool {
        (self.before, self.after) == (Some(Failed), Some(Failed))
    }

    /// Whether the test can affect a verdict or a summary.
    pub fn is_eventful(&self) -> bool {
        self.objection(false).is_some() || self.shows_the_change() || self.after == Some(Failed)
    }
}

impl Comparison {
    pub fn objections(&self) -> impl Iterator<Item = (&TestHistory, Objection)> {
        self.tests.iter().filter_map(|test| Some((test, test.objection(!self.guarded.is_empty())?)))
    }
}
