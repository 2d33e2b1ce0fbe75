//! Adds up what the test programs have printed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Result;

/// How a test fails that lacks a program: see `prerequisites.rs` in the test kit.
const MISSING: &str = "missing prerequisite: ";
const NAMES_SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct Outcome {
    passed: usize,
    ignored: usize,
    /// The tests' names, by what they lack.
    skipped: BTreeMap<String, BTreeSet<String>>,
    /// What each printed, by its name.
    failed: BTreeMap<String, String>,
}

impl Outcome {
    pub(super) fn add(&mut self, program: &str, output: &str, has_succeeded: bool) {
        let summary = output.lines().rfind(|line| line.starts_with("test result: "));
        let count = |kind: &str| {
            let part = summary?.split(['.', ';']).find_map(|part| part.strip_suffix(kind))?;
            part.trim().parse::<usize>().ok()
        };
        self.passed += count("passed").unwrap_or(0);
        self.ignored += count("ignored").unwrap_or(0);
        let failures = failures_in(output);
        if !has_succeeded && (failures.is_empty() || count("failed") != Some(failures.len())) {
            self.failed.insert(program.to_owned(), output.to_owned());
            return;
        }
        for (name, printed) in failures {
            match printed.lines().find_map(|line| line.strip_prefix(MISSING)) {
                Some(lacked) => {
                    self.skipped.entry(lacked.to_owned()).or_default().extend([name]);
                }
                None => drop(self.failed.insert(format!("{program} {name}"), printed)),
            }
        }
    }

    /// `list` is what a test program prints for `--list`.
    pub(super) fn skip_all(&mut self, list: &str, lacked: &str) {
        for name in list.lines().filter_map(|line| line.strip_suffix(": test")) {
            self.skipped.entry(lacked.to_owned()).or_default().insert(name.to_owned());
        }
    }

    pub(super) fn require_success(&self, may_skip: bool) -> Result {
        if !self.failed.is_empty() {
            Err(format!("failed: {}", Vec::from_iter(self.failed.keys().cloned()).join(", "))
                .into())
        } else if !may_skip && !self.skipped.is_empty() {
            Err("no test may be skipped".into())
        } else if self.passed == 0 && self.skipped.is_empty() {
            Err("no test was run".into())
        } else {
            Ok(())
        }
    }
}

/// What each failed test printed, by its name. A test that starts itself again is printed twice.
fn failures_in(output: &str) -> BTreeMap<String, String> {
    let mut failures = BTreeMap::<_, String>::new();
    for section in output.split("\n---- ").skip(1) {
        let (heading, printed) = section.split_once('\n').unwrap_or((section, ""));
        let name = heading.split(' ').next().unwrap_or_default().to_owned();
        *failures.entry(name).or_default() +=
            printed.split("\nfailures:\n").next().unwrap_or_default();
    }
    failures
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, printed) in &self.failed {
            writeln!(f, "FAILED {name}\n{printed}")?;
        }
        for (lacked, names) in &self.skipped {
            let first = Vec::from_iter(names.iter().take(NAMES_SHOWN).cloned()).join(", ");
            let more = if names.len() > NAMES_SHOWN { ", …" } else { "" };
            writeln!(f, "skipped {}, for want of {lacked}: {first}{more}", names.len())?;
        }
        let skipped: usize = self.skipped.values().map(BTreeSet::len).sum();
        let (passed, failed, ignored) = (self.passed, self.failed.len(), self.ignored);
        write!(
            f,
            "{passed} passed, {failed} failed, {skipped} skipped, {ignored} opt-in and not run"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LACKS_GO: &str =
        "\n---- a stdout ----\nthread 'a' panicked at x.rs:\nmissing prerequisite: go\n";

    fn outcome(sections: &str, summary: &str) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.add("it", &format!("failures:\n{sections}\nfailures:\n    a\n\n{summary}"), false);
        outcome
    }

    #[test]
    fn a_missing_program_is_a_skip_where_skips_are_allowed() {
        let outcome = outcome(LACKS_GO, "test result: FAILED. 2 passed; 1 failed; 3 ignored;");
        assert_eq!(
            outcome.to_string(),
            "skipped 1, for want of go: a\n2 passed, 0 failed, 1 skipped, 3 opt-in and not run"
        );
        assert!(outcome.require_success(true).is_ok() && outcome.require_success(false).is_err());
    }

    #[test]
    fn a_skip_hides_neither_a_failure_nor_a_crash() {
        let two_failed = "test result: FAILED. 2 passed; 2 failed;";
        let both = format!("{LACKS_GO}\n---- b ----\nassertion failed\n");
        for (sections, summary) in
            [(&*both, two_failed), (LACKS_GO, two_failed), (LACKS_GO, ""), ("", "")]
        {
            assert!(
                outcome(sections, summary).require_success(true).is_err(),
                "{sections}{summary}"
            );
        }
    }
}
