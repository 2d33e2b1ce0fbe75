//! Reads CTest's text.

use probatum_core::SuiteEnd;
use probatum_core::TestStatus::{self, Failed, Passed, Skipped};

use super::CollectedResults;

const RUNNER: &str = "ctest";

#[derive(Default)]
pub(super) struct Reader {
    /// While a run goes on: how many of its tests have a result, and how many it has.
    progress: Option<(usize, usize)>,
}

impl Reader {
    /// Returns whether the line is part of a run of CTest. A failing test's own output is.
    pub(super) fn read(&mut self, line: &str, found: &mut CollectedResults) -> bool {
        if line.starts_with("Test project ") && self.progress.is_none() {
            self.progress = Some((0, 0));
        }
        let Some((done, total)) = &mut self.progress else { return false };
        if let Some((number, count, name, status)) = result(line).filter(|it| it.0 == *done + 1) {
            (*done, *total) = (number, count);
            found.add("", name, status);
        } else if *done == *total
            && (line.contains("% tests passed") || line.starts_with("No tests were found"))
        {
            self.progress = None;
            found.suite_ended(RUNNER, SuiteEnd::Summary);
        }
        true
    }

    pub(super) fn finish(self, found: &mut CollectedResults) {
        self.progress.inspect(|_| found.suite_ended(RUNNER, SuiteEnd::CutShort));
    }
}

/// As in `2/3 Test #2: parser ...........***Failed    0.01 sec`.
fn result(line: &str) -> Option<(usize, usize, &str, TestStatus)> {
    let (position, rest) = line.trim_start().split_once(" Test ")?;
    let (number, count) = position.split_once('/')?;
    let (name, ending) = rest.split_once(": ")?.1.rsplit_once(" .")?;
    let ending = ending.trim_start_matches(['.', '*', ' ']);
    let status = match ending {
        _ if ending.starts_with("Passed") => Passed,
        _ if ending.starts_with("Skipped") || ending.contains("(Disabled)") => Skipped,
        _ => Failed,
    };
    Some((number.parse().ok()?, count.parse().ok()?, name, status))
}
