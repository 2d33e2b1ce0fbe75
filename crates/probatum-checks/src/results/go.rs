//! Reads the events of `go test -json`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use probatum_core::{SuiteEnd, TestStatus};
use serde::Deserialize;

use super::{CollectedResults, lines};

pub(super) const RUNNER: &str = "go test";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

#[derive(Default)]
struct Package {
    has_begun: bool,
    running: i64,
    has_summary: bool,
    is_broken: bool,
}

pub(super) fn read(events: &File, found: &mut CollectedResults) -> io::Result<()> {
    let mut packages = BTreeMap::<String, Package>::new();
    lines::of_report(events, |line| {
        let Ok(Event { action, package: name, test, output }) = serde_json::from_str(line) else {
            // Before Go 1.24, a build failure is plain text and not a JSON event.
            if says_broken(line) {
                found.suite_ended(RUNNER, SuiteEnd::BuildFailure);
            }
            return;
        };
        let status = match &*action {
            "pass" => Some(TestStatus::Passed),
            "skip" => Some(TestStatus::Skipped),
            "fail" => Some(TestStatus::Failed),
            _ => None,
        };
        let package = packages.entry(name.clone()).or_default();
        match (test, status) {
            (Some(_), None) if action == "run" => {
                package.has_begun = true;
                package.running += 1;
            }
            (Some(_), None) => {}
            (Some(test), Some(status)) => {
                package.running -= 1;
                found.add(&name, &test, status);
            }
            (None, None) => {
                package.has_summary |= matches!(&*output, "PASS\n" | "FAIL\n");
                package.is_broken |= says_broken(output.trim_end());
            }
            (None, Some(status)) => {
                found.suite_ended(RUNNER, package.end(status));
                packages.remove(&name);
            }
        }
    })?;
    if packages.values().any(|package| package.has_begun) {
        found.suite_ended(RUNNER, SuiteEnd::CutShort);
    }
    Ok(())
}

impl Package {
    fn end(&self, status: TestStatus) -> SuiteEnd {
        let owes_summary = self.has_begun || status == TestStatus::Failed;
        if self.is_broken {
            SuiteEnd::BuildFailure
        } else if self.running > 0 || (owes_summary && !self.has_summary) {
            SuiteEnd::CutShort
        } else {
            SuiteEnd::Summary
        }
    }
}

fn says_broken(line: &str) -> bool {
    line.starts_with("FAIL\t")
        && (line.ends_with("[build failed]") || line.ends_with("[setup failed]"))
}
