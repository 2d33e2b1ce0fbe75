//! Reads what the hooks write: lines of a runner, a word and perhaps a suite and a name, parted by tabs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use probatum_core::{SuiteEnd, TestStatus};

use super::{CollectedResults, go, libtest, lines};

const RUNNERS: [&str; 8] =
    ["pytest", "unittest", "node:test", "jest", "vitest", "mocha", go::RUNNER, libtest::RUNNER];

/// Returns whether Cargo was asked to test, whose results are in the log.
pub(super) fn read(
    report: &File,
    project: &Path,
    found: &mut CollectedResults,
) -> io::Result<bool> {
    let project = project.to_string_lossy() + "/";
    let mut unfinished = BTreeMap::<_, i64>::new();
    let mut has_run_cargo = false;
    lines::of_report(report, |line| {
        let mut fields = line.split('\t');
        let [runner, word, suite, name] = [(); 4].map(|()| fields.next().unwrap_or_default());
        let Some(runner) = RUNNERS.into_iter().find(|known| *known == runner) else { return };
        let suite = suite.strip_prefix("file://").unwrap_or(suite);
        let suite = suite.strip_prefix(&*project).unwrap_or(suite);
        let unfinished = unfinished.entry(runner).or_default();
        match word {
            "begin" => *unfinished += 1,
            // It was not asked to run tests.
            "idle" => *unfinished -= 1,
            "end" => {
                *unfinished -= 1;
                found.suite_ended(runner, SuiteEnd::Summary);
            }
            "broken" => found.suite_ended(runner, SuiteEnd::BuildFailure),
            "passed" => found.add(suite, name, TestStatus::Passed),
            "skipped" => found.add(suite, name, TestStatus::Skipped),
            "failed" => found.add(suite, name, TestStatus::Failed),
            "failed late" => found.overrule(suite, name),
            "logged" => has_run_cargo = true,
            _ => {}
        }
    })?;
    for (runner, _) in unfinished.into_iter().filter(|(_, count)| *count != 0) {
        found.suite_ended(runner, SuiteEnd::CutShort);
    }
    Ok(has_run_cargo)
}
