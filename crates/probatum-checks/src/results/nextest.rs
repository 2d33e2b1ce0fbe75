//! Reads the text of `cargo nextest run`, whose reports need a config file or are experimental.

use std::collections::BTreeMap;

use probatum_core::SuiteEnd;
use probatum_core::TestStatus::{self, Failed, Passed, Skipped};

use super::{CollectedResults, MOST_TESTS, shortened};

const RUNNER: &str = "nextest";
/// A status ends at this column.
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub(super) struct Reader {
    /// The run that is under way, by binary and name. A test's last try stands.
    run: Option<BTreeMap<(String, String), TestStatus>>,
}

impl Reader {
    /// Returns whether the line belongs to a run.
    pub(super) fn read(&mut self, line: &str, found: &mut CollectedResults) -> bool {
        let (status, rest) = line.split_at_checked(STATUS_WIDTH).unwrap_or_default();
        let status = status.trim_start();
        let Some(tests) = &mut self.run else {
            if status == "Starting" && rest.contains(" across ") && rest.contains(" binar") {
                self.run = Some(BTreeMap::new());
            }
            return self.run.is_some();
        };
        let Some((_, rest)) = rest.strip_prefix(" [").and_then(|it| it.split_once("] ")) else {
            return true;
        };
        if status == "Summary" {
            let named = tests.values().filter(|status| **status == Passed).count();
            let counted = rest.split_once(" passed").and_then(|(it, _)| it.rsplit(' ').next());
            found.lacks_names |= counted != Some(&named.to_string());
            self.end(SuiteEnd::Summary, found);
        } else if let (Some(status), Some((binary, name))) = (meaning(status), test(rest))
            && tests.len() <= MOST_TESTS
        {
            tests.insert((shortened(binary).to_owned(), shortened(name).to_owned()), status);
        }
        true
    }

    pub(super) fn finish(mut self, found: &mut CollectedResults) {
        self.end(SuiteEnd::CutShort, found);
    }

    fn end(&mut self, end: SuiteEnd, found: &mut CollectedResults) {
        let Some(tests) = self.run.take() else { return };
        found.suite_ended(RUNNER, end);
        for ((binary, name), status) in tests {
            found.add(binary.rsplit([':', '/']).next().unwrap_or_default(), &name, status);
        }
    }
}

fn meaning(status: &str) -> Option<TestStatus> {
    match status.rsplit(' ').next()? {
        "PASS" | "LEAK" if !status.contains("FAIL") => Some(Passed),
        "SKIP" => Some(Skipped),
        "FAIL" | "LEAK" | "LEAK-FAIL" | "LKFAIL" | "XFAIL" | "TIMEOUT" | "TMT" | "ABORT" => {
            Some(Failed)
        }
        word => (word.starts_with("SIG") || status.starts_with("TRY") && word != "SLOW")
            .then_some(Failed),
    }
}

/// From `(2/4) calc::it tests::adds`.
fn test(text: &str) -> Option<(&str, &str)> {
    let counted = text.strip_prefix('(').and_then(|text| text.split_once(") "));
    counted.map_or(text, |(_, rest)| rest).trim_start().split_once(' ')
}
