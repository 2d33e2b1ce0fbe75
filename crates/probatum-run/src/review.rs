//! A person's word on changed tests and on suspicious code.

use std::io;

use probatum_core::{
    ContentStore, Event, Judgement, RunState, Sanitised, Suspicion, TestHistory, TestStatus,
};
use probatum_store::Durability;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{RunError, RunRecorder};

/// A green test that expects something else now.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Review {
    pub test: Sanitised,
    pub diff: String,
    /// Absent where the test is gone or skipped, or could not be tried there.
    pub fails_on_old_code: Option<bool>,
}

impl Review {
    pub fn pending(state: &RunState, content: &dyn ContentStore) -> io::Result<Vec<Self>> {
        let review = |test: &TestHistory| {
            Ok(Self {
                test: test.name.clone(),
                diff: test
                    .change
                    .map(|change| content.get_text(change))
                    .transpose()?
                    .unwrap_or_default(),
                fails_on_old_code: test
                    .after
                    .filter(|status| *status != TestStatus::Skipped)
                    .and(test.on_old_code)
                    .map(|status| status == TestStatus::Failed),
            })
        };
        state.under_review().into_iter().map(review).collect()
    }
}

/// What a person has answered for.
pub struct Reviewed {
    pub tests: Vec<Sanitised>,
    pub suspicions: Vec<Suspicion>,
}

impl RunRecorder {
    /// Settles all that waits for a review, or else the named tests.
    pub fn review(&self, named: &[String], accepted: bool) -> Result<Reviewed, RunError> {
        let tests = self.review_tests(named, accepted)?;
        let suspicions = if named.is_empty() { self.review_code(accepted)? } else { Vec::new() };
        if tests.is_empty() && suspicions.is_empty() {
            return Err(RunError::NothingToApprove(self.id));
        }
        Ok(Reviewed { tests, suspicions })
    }

    pub fn review_code(&self, accepted: bool) -> Result<Vec<Suspicion>, RunError> {
        let (tree, suspicions) = self
            .read(|state| (state.judgement.as_ref().map(|it| it.tree), state.code_under_review()));
        if let Some(tree) = tree.filter(|_| !suspicions.is_empty()) {
            self.append(
                Event::CodeReviewed { tree, suspicions: suspicions.clone(), accepted },
                Durability::PowerLoss,
            )?;
        }
        Ok(suspicions)
    }

    /// Settles the pending review, or else the named tests, which may be ones that broke the guard.
    pub fn review_tests(
        &self,
        named: &[String],
        accepted: bool,
    ) -> Result<Vec<Sanitised>, RunError> {
        let judgement = self
            .read(|state| state.judgement.clone())
            .ok_or(RunError::NothingToApprove(self.id))?;
        let tests: Vec<_> = match named {
            [] => self.read(|state| {
                state.under_review().into_iter().map(|test| test.name.clone()).collect()
            }),
            _ => named
                .iter()
                .map(|name| self.contested(&judgement, name))
                .collect::<Result<_, _>>()?,
        };
        if tests.is_empty() {
            return Ok(tests);
        }
        self.append(
            Event::TestsReviewed { tree: judgement.tree, tests: tests.clone(), accepted },
            Durability::PowerLoss,
        )?;
        Ok(tests)
    }

    /// The test that `name` means, with its suite or without.
    fn contested(&self, judgement: &Judgement, name: &str) -> Result<Sanitised, RunError> {
        let all: Vec<_> = judgement.breaches().chain(judgement.tests_in_review()).collect();
        let ends_in = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|suite| suite.ends_with([':', '.']))
        };
        let near: Vec<_> = all
            .iter()
            .filter(|test| ends_in(test.as_str(), name) || ends_in(name, test.as_str()))
            .collect();
        match (all.iter().find(|test| test.as_str() == name), near.as_slice()) {
            (Some(test), _) | (None, &[test]) => Ok(Sanitised::clone(test)),
            _ => {
                let contested = if all.is_empty() {
                    "none".to_owned()
                } else {
                    all.iter().map(|test| format!("`{test}`")).collect::<Vec<_>>().join(", ")
                };
                Err(RunError::NoSuchTest { name: name.to_owned(), contested })
            }
        }
    }
}
