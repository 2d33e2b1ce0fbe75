//! Holds another run of a check against the recorded one.

use std::collections::HashMap;

use probatum_core::{MASK, Sanitised, Tally, TestResults, TestStatus};

use crate::CheckSummary;

impl CheckSummary {
    /// Whether it ended as recorded, with as many failures. Skips may differ from machine to machine.
    pub fn is_repeated_by(&self, exit_code: Option<i32>, tests: Option<&Tally>) -> bool {
        let failed = |tests: Option<&Tally>| tests.map(|tally| tally.failed);
        self.ok == Some(self.terms.fault_in(exit_code, tests).is_none())
            && failed(self.tests.as_ref()) == failed(tests)
    }

    /// The tests that the record names, and that have another result in `rerun`, or none.
    pub fn tests_unlike(&self, rerun: &TestResults) -> Vec<Sanitised> {
        let mut found = HashMap::<_, TestStatus>::new();
        for (id, status) in rerun.by_id() {
            // The record gives the suite only where the name alone could mean another test.
            for name in [id.name.clone(), format!("{}::{}", id.suite, id.name)] {
                found.entry(name).and_modify(|worst| *worst = status.max(*worst)).or_insert(status);
            }
        }
        let comparable = self.named.iter().filter(|(name, _)| !name.as_str().contains(MASK));
        let unlike = comparable.filter(|(name, status)| found.get(name.as_str()) != Some(status));
        unlike.map(|(name, _)| name.clone()).collect()
    }
}
