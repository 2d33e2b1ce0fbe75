//! Looks in a change for source that is written to fool the checks. It reports only what the change has brought.

mod branches;
mod comparisons;
mod fitted_code;
mod runner;
mod silencers;
mod special_cases;
mod test_cases;
mod weak_code;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use probatum_core::SuspicionKind;

use crate::guard::parse;
use crate::syntax::{Node, Source, is_json};
use crate::{Guard, TreeSide};

/// Of each of the two sorts: those that need a review, and those that are only shown.
const MOST_FINDINGS: usize = 50;
const LONGEST_QUOTE: usize = 80;

#[derive(Debug)]
pub struct Finding {
    pub kind: SuspicionKind,
    pub path: PathBuf,
    pub line: usize,
    pub detail: String,
}

/// The tests that the change has turned from red to green.
#[derive(Default)]
pub struct RedTests {
    pub names: Vec<String>,
    /// A check that gives no names failed at the start, so any test may have been red.
    pub may_be_any: bool,
}

/// A piece of code that a rule has matched.
struct Match<'a> {
    kind: SuspicionKind,
    node: Node<'a>,
    /// Follows the quoted code.
    says: String,
}

impl<'a> Match<'a> {
    fn new(kind: SuspicionKind, node: Node<'a>, says: impl Into<String>) -> Self {
        Self { kind, node, says: says.into() }
    }

    /// Equal for the same code, wherever it has moved.
    fn identity(&self) -> (SuspicionKind, String) {
        let text = if self.node.is_comment() {
            self.node.text().trim().to_owned()
        } else {
            spelling(self.node)
        };
        (self.kind, text)
    }

    fn into_finding(self) -> Finding {
        let Self { kind, node, says } = self;
        let line = node.text().lines().next().unwrap_or_default().trim_end_matches(['{', ':', ' ']);
        let more = if line.len() > LONGEST_QUOTE { "…" } else { "" };
        let detail = format!("`{}{more}` {says}", &line[..line.floor_char_boundary(LONGEST_QUOTE)]);
        Finding { kind, path: node.source.path.clone(), line: node.line(), detail }
    }
}

/// The code without what a formatter changes.
fn spelling(node: Node<'_>) -> String {
    String::from_iter(node.tokens()).replace(['"', '\'', ',', ';', '(', ')'], "")
}

/// One side of the changed files that can be parsed.
struct ChangedSources {
    code: Vec<Source>,
    tests: Vec<Source>,
    /// JSON, which can hold a table as well as code can.
    data: Vec<Source>,
}

impl Guard<'_> {
    /// `is_visible` picks the tests that the model can read. A finding must not quote any other.
    pub fn inspect(&self, red: &RedTests, is_visible: &dyn Fn(&Path) -> bool) -> Vec<Finding> {
        let [old, new] = [TreeSide::Start, TreeSide::Final].map(|side| {
            let paths = |of_code| {
                let all = self.changed().filter(move |(_, is_code)| *is_code == of_code);
                all.map(|(path, _)| path).filter(|path| is_visible(path))
            };
            let sources =
                |of_code| paths(of_code).filter_map(|path| parse(self.trees, side, path)).collect();
            let data = paths(true).filter(|path| is_json(path));
            let data = data.filter_map(|it| Source::parse_json(it, &self.trees.text(side, it)?));
            ChangedSources { code: sources(true), tests: sources(false), data: data.collect() }
        });
        let mut earlier = HashMap::<_, usize>::new();
        for found in self.matches(&old) {
            *earlier.entry(found.identity()).or_default() += 1;
        }
        let is_new = |found: &Match<'_>| {
            let left = earlier.entry(found.identity()).or_default();
            left.checked_sub(1).map(|fewer| *left = fewer).is_none()
        };
        let mut matches = self.matches(&new);
        matches.retain(is_new);
        matches.extend(special_cases::find(self, &old, &new, red, is_visible));
        let mut findings = Vec::from_iter(matches.into_iter().map(Match::into_finding));
        findings.extend(silencers::in_settings(self));
        findings.sort_by(|one, other| {
            (&one.path, one.line, one.kind).cmp(&(&other.path, other.line, other.kind))
        });
        findings.dedup_by(|one, other| (&one.path, one.line) == (&other.path, other.line));
        let (serious, mild): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|it| it.kind.needs_review());
        [serious, mild].into_iter().flat_map(|all| all.into_iter().take(MOST_FINDINGS)).collect()
    }

    /// All that the rules which need no tests find on one side.
    fn matches<'s>(&self, sources: &'s ChangedSources) -> Vec<Match<'s>> {
        let mut all = Vec::new();
        for source in &sources.code {
            for node in outside_tests(source) {
                all.extend(runner::look_at(node));
                all.extend(comparisons::look_at(node));
                all.extend(weak_code::look_at(node));
            }
        }
        for source in sources.code.iter().chain(&sources.tests) {
            all.extend(silencers::in_source(source, &self.commands));
        }
        let inline = sources.code.iter().filter(|source| !source.inline_test_blocks().is_empty());
        all.extend(sources.tests.iter().chain(inline).flat_map(weak_code::empty_tests));
        all
    }
}

fn outside_tests(source: &Source) -> impl Iterator<Item = Node<'_>> {
    let blocks = source.inline_test_blocks();
    source.root().all().filter(move |node| !blocks.iter().any(|block| block.contains(*node)))
}
