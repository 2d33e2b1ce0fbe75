//! Reads the text of `cargo test`, which has no stable report.

use std::collections::BTreeMap;

use probatum_core::SuiteEnd;
use probatum_core::TestStatus::{self, Failed, Passed, Skipped};

use super::{CollectedResults, MOST_TESTS, shortened};

pub(super) const RUNNER: &str = "cargo test";
const MODES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];
const BUILD_ERRORS: [&str; 2] = ["error: could not compile ", "error: failed to "];
const HASH_DIGITS: usize = 16;

#[derive(Default)]
pub(super) struct Reader {
    is_expected: bool,
    target: String,
    /// In the order in which they began.
    suites: Vec<Suite>,
    /// The suites without a summary so far. Each has either died, or printed the output of those after it.
    open: Vec<usize>,
    size: usize,
}

#[derive(Default)]
struct Suite {
    target: String,
    announced: usize,
    /// A test has no status where its own output came between its name and its result.
    tests: BTreeMap<String, Option<TestStatus>>,
    /// Past the results, where tests' output is quoted.
    is_quoting: bool,
    listed_as_failed: Vec<String>,
    summary: Option<Summary>,
}

#[derive(Clone, Copy)]
struct Summary {
    passed: usize,
    failed: usize,
    total: usize,
}

impl Reader {
    pub(super) fn new(is_expected: bool) -> Self {
        Self { is_expected, ..Self::default() }
    }

    pub(super) fn read(&mut self, line: &str, found: &mut CollectedResults) {
        if self.size > 2 * MOST_TESTS {
            found.lacks_names = true;
        } else if let Some(target) = target(line) {
            self.target = shortened(target).to_owned();
        } else if let Some(announced) = announced(line) {
            self.size += 1;
            self.open.push(self.suites.len());
            self.suites.push(Suite { target: self.target.clone(), announced, ..Suite::default() });
        } else if let Some(&index) = self.open.last() {
            match summary(line) {
                Some(summary) => self.close(summary),
                None => self.size += usize::from(self.suites[index].read(line)),
            }
        } else if self.is_expected && BUILD_ERRORS.iter().any(|it| line.starts_with(it)) {
            found.suite_ended(RUNNER, SuiteEnd::BuildFailure);
        }
    }

    fn close(&mut self, summary: Summary) {
        // A test may have quoted the start of one other suite without its end.
        let mut innermost = self.open.iter().copied().enumerate().rev().take(2);
        let fits = |&(_, index): &(_, usize)| self.suites[index].announced == summary.total;
        if let Some((depth, index)) = innermost.find(fits) {
            self.open.truncate(depth);
            self.suites.truncate(index + 1);
            self.suites[index].summary = Some(summary);
        }
    }

    pub(super) fn finish(self, found: &mut CollectedResults) {
        let mut doctests = Vec::new();
        for mut suite in self.suites {
            let end = suite.summary.map_or(SuiteEnd::CutShort, |_| SuiteEnd::Summary);
            found.suite_ended(RUNNER, end);
            found.lacks_names |= !suite.settle();
            for (name, status) in suite.tests {
                let Some(status) = status else { continue };
                match doctest(&name) {
                    Some(place) => doctests.push((place, status)),
                    None => found.add(&suite.target, &name, status),
                }
            }
        }
        doctests.sort_by(|(a, _), (b, _)| a.cmp(b));
        for of_item in doctests.chunk_by(|(a, _), (b, _)| (&a.file, &a.item) == (&b.file, &b.item))
        {
            for (index, (Doctest { file, item, .. }, status)) in of_item.iter().enumerate() {
                let ordinal = if index == 0 { String::new() } else { format!(" {}", index + 1) };
                found.add(file, format!("{item} (doctest{ordinal})").trim_start(), *status);
            }
        }
    }
}

impl Suite {
    /// Returns whether it kept anything.
    fn read(&mut self, line: &str) -> bool {
        if line == "failures:" || line == "successes:" {
            self.is_quoting = true;
            self.listed_as_failed.clear();
        } else if self.is_quoting {
            if let Some(name) = line.strip_prefix("    ").filter(|it| self.tests.contains_key(*it))
            {
                self.listed_as_failed.push(name.to_owned());
                return true;
            }
        } else if let Some((name, status)) = result(line) {
            let known = self.tests.entry(shortened(name).to_owned()).or_default();
            *known = status.max(*known);
            return true;
        }
        false
    }

    /// Completes the results from the summary, and returns whether the two agree.
    fn settle(&mut self) -> bool {
        let Some(summary) = self.summary else { return true };
        if summary.failed > 0 {
            self.tests.extend(self.listed_as_failed.drain(..).map(|name| (name, Some(Failed))));
        }
        self.tests.values_mut().for_each(|status| *status = status.or(Some(Passed)));
        let count = |wanted| self.tests.values().filter(|it| **it == Some(wanted)).count();
        let passed = count(Passed);
        count(Failed) == summary.failed
            && passed <= summary.passed
            && (passed > 0 || summary.passed == 0)
    }
}

/// From `Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)`, or its verbose form.
fn target(line: &str) -> Option<&str> {
    let mut words = line.strip_prefix("     Running ")?.split([' ', '`', '(', ')']);
    words.find_map(|word| {
        let (name, hash) = word.rsplit_once('/')?.1.rsplit_once('-')?;
        (hash.len() == HASH_DIGITS && hash.bytes().all(|it| it.is_ascii_hexdigit())).then_some(name)
    })
}

fn announced(line: &str) -> Option<usize> {
    let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    count.parse().ok().filter(|_| matches!(noun, "test" | "tests"))
}

fn result(line: &str) -> Option<(&str, Option<TestStatus>)> {
    let (before, outcome) = line.split_once(" ... ")?;
    let name = before.split_once("test ")?.1.trim_end();
    let name = MODES.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
    let status = match outcome.split(',').next()? {
        "ok" => Some(Passed),
        "FAILED" => Some(Failed),
        "ignored" => Some(Skipped),
        _ => None,
    };
    (status.is_some() || line.starts_with("test ")).then_some((name, status))
}

fn summary(line: &str) -> Option<Summary> {
    let mut counts = line.strip_prefix("test result: ")?.split_once(". ")?.1.split("; ");
    let mut next = || counts.next()?.split_once(' ')?.0.parse::<u32>().ok().map(|it| it as usize);
    let (passed, failed, ignored, measured) = (next()?, next()?, next()?, next()?);
    Some(Summary { passed: passed + measured, failed, total: passed + failed + ignored + measured })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Doctest {
    file: String,
    item: String,
    line: u32,
}

/// From `src/lib.rs - add (line 4)`.
fn doctest(name: &str) -> Option<Doctest> {
    let (file, rest) = name.split_once(" - ")?;
    let (item, line) = rest.strip_suffix(')')?.rsplit_once("(line ")?;
    Some(Doctest { file: file.to_owned(), item: item.trim().to_owned(), line: line.parse().ok()? })
}
