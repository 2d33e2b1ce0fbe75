//! Reads the text of `bun test`, and checks it against the summary.

use probatum_core::SuiteEnd;
use probatum_core::TestStatus::{self, Failed, Passed, Skipped};

use super::CollectedResults;

const RUNNER: &str = "bun test";
const MARKS: [(&str, TestStatus); 4] =
    [("(pass) ", Passed), ("(fail) ", Failed), ("(skip) ", Skipped), ("(todo) ", Skipped)];

#[derive(Default)]
pub(super) struct Reader {
    /// Bun names itself on one stream, and its tests on the other.
    unfinished_runs: usize,
    file: String,
    passed: usize,
    /// After a long run, the tests that did not pass are listed once more.
    is_repeating: bool,
    has_broken_file: bool,
}

impl Reader {
    /// Returns whether the line is bun's.
    pub(super) fn read(&mut self, line: &str, found: &mut CollectedResults) -> bool {
        let line = line.strip_prefix("::group::").unwrap_or(line);
        let count_before = |word: &str| line.trim().strip_suffix(word)?.parse::<usize>().ok();
        if line.starts_with("bun test v") {
            self.unfinished_runs += 1;
        } else if self.unfinished_runs == 0 {
            return false;
        } else if let Some((name, status)) =
            MARKS.iter().find_map(|(mark, it)| Some((line.strip_prefix(mark)?, *it)))
        {
            let is_time =
                |end: &str| end.ends_with("s]") && end.starts_with(|c: char| c.is_ascii_digit());
            let name =
                name.rsplit_once(" [").filter(|(_, end)| is_time(end)).map_or(name, |it| it.0);
            if !self.is_repeating {
                self.passed += usize::from(status == Passed);
                found.add(&self.file, name, status);
            }
        } else if [" tests failed:", " tests skipped:", " tests todo:"]
            .into_iter()
            .any(|it| count_before(it).is_some())
        {
            self.is_repeating = true;
        } else if let Some(file) =
            line.strip_suffix(':').filter(|it| crate::is_test_file(it.as_ref()))
        {
            file.clone_into(&mut self.file);
        } else if line.starts_with("# Unhandled error between tests") {
            self.has_broken_file = true;
        } else if let Some(passed) = count_before(" pass") {
            found.lacks_names |= passed != self.passed;
        } else if line.starts_with("Ran ") && line.contains(" across ") {
            found.suite_ended(
                RUNNER,
                if self.has_broken_file { SuiteEnd::BuildFailure } else { SuiteEnd::Summary },
            );
            *self = Self { unfinished_runs: self.unfinished_runs - 1, ..Self::default() };
        } else {
            return false;
        }
        true
    }

    pub(super) fn finish(self, found: &mut CollectedResults) {
        if self.unfinished_runs > 0 {
            found.suite_ended(RUNNER, SuiteEnd::CutShort);
        }
    }
}
