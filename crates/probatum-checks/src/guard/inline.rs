//! Tests that live in the source: Rust's `#[test]`, doctests, and vitest's in-source blocks.

mod doctests;
mod dropped_from_build;
mod names;
mod rust;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{ComparedTrees, FileRole, TreeSide, TrialVersion};
use crate::syntax::{Node, Source};
use crate::test_files::is_rust;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum InlineTestKind {
    RustTest,
    RustDoctest,
    PythonDoctest,
    InSource,
}

#[derive(Debug, Clone)]
pub(super) struct InlineTest {
    pub file: PathBuf,
    kind: InlineTestKind,
    /// The test's module path within the file. For a doctest, that of the item that it documents.
    owner: Vec<String>,
    /// The test's tokens or lines, without layout. Steps added at the end cannot weaken the ones before them.
    steps: Vec<String>,
    /// The test code around it that it uses.
    helpers: BTreeSet<Vec<String>>,
    pub source: String,
}

/// What a change did to the inline tests.
#[derive(Default)]
pub(super) struct InlineTestEdits {
    /// Changed or removed, each with what it is now.
    pub altered: Vec<(InlineTest, Option<InlineTest>)>,
    /// As `altered`, for those that a trial runs as they were.
    pub restored: Vec<(InlineTest, Option<InlineTest>)>,
    /// The same test, elsewhere.
    pub moved: Vec<(InlineTest, InlineTest)>,
    pub added: Vec<InlineTest>,
    /// File by file, those whose module or crate is no longer declared as it was.
    pub unlinked: Vec<Vec<InlineTest>>,
}

impl InlineTestEdits {
    /// A test may also have moved to one of `new_files`, which are files of tests.
    pub(super) fn of(sources: &[&Path], new_files: &[&Path], trees: &dyn ComparedTrees) -> Self {
        let mut edits =
            Self { unlinked: dropped_from_build::tests(sources, trees), ..Self::default() };
        let mut missing = Vec::new();
        for path in sources {
            let [old, mut new] =
                [TreeSide::Start, TreeSide::Final].map(|side| find(path, side, trees));
            let stays =
                |test: &InlineTest, now: &InlineTest| now.owner == test.owner && now.keeps(test);
            // If so, the trial restores the helpers too, and shows whether a change to them mattered.
            let is_put_back = old.iter().all(|test| {
                test.kind != InlineTestKind::RustTest || new.iter().any(|now| stays(test, now))
            });
            for test in old {
                let kept = take(&mut new, |now| {
                    stays(&test, now) && (is_put_back || now.is_same_without_a_run(&test))
                });
                missing.extend(kept.is_none().then_some(test));
            }
            edits.added.extend(new);
        }
        edits.added.extend(new_files.iter().flat_map(|path| find(path, TreeSide::Final, trees)));
        for test in missing {
            let is_moved = |now: &InlineTest| {
                now.owner.last() == test.owner.last() && now.is_same_without_a_run(&test)
            };
            if let Some(moved) = take(&mut edits.added, is_moved) {
                edits.moved.push((test, moved));
            } else {
                let place = (&test.file, test.kind, &test.owner);
                let now = take(&mut edits.added, |now| (&now.file, now.kind, &now.owner) == place);
                edits.altered.push((test, now));
            }
        }
        edits
    }

    /// Stops counting an altered Rust test as failed where `trial` has its original form, which then speaks for it.
    pub(super) fn leave_to_trial(&mut self, path: &Path, trial: &str) {
        let restored = rust::tests(path, trial);
        let (left, altered) =
            std::mem::take(&mut self.altered).into_iter().partition(|(test, _)| {
                let is_original = |it: &InlineTest| {
                    (&it.owner, &it.steps, &it.helpers) == (&test.owner, &test.steps, &test.helpers)
                };
                test.file == path
                    && test.kind == InlineTestKind::RustTest
                    && restored.iter().any(is_original)
            });
        self.altered = altered;
        self.restored.extend::<Vec<_>>(left);
    }

    /// `restores_altered` puts a file's Rust tests back even where one of them has changed.
    pub(super) fn role(
        &self,
        path: &Path,
        trees: &dyn ComparedTrees,
        restores_altered: bool,
    ) -> FileRole {
        let moved = self.moved.iter().flat_map(|(from, to)| [from, to]);
        let upset = self.altered.iter().map(|(test, _)| test).chain(moved);
        let upset: Vec<_> = upset.filter(|test| test.file == path).collect();
        let text = |side| trees.text(side, path);
        let sides =
            is_rust(path).then(|| text(TreeSide::Start).zip(text(TreeSide::Final))).flatten();
        let Some((start, end)) = sides.filter(|(start, end)| rust::test_items_differ(start, end))
        else {
            let unmixed = FileRole::Both {
                original_tests: TrialVersion::Final,
                old_code: TrialVersion::Start,
            };
            return if upset.is_empty() { FileRole::Code } else { unmixed };
        };
        // Putting the test modules back shows up a helper that was changed under a test.
        let has_moved = self.moved.iter().any(|(from, to)| from.file == path || to.file == path);
        let has_altered = upset.iter().any(|test| test.kind == InlineTestKind::RustTest);
        let original_tests = match has_altered && (has_moved || !restores_altered) {
            true => TrialVersion::Final,
            false => TrialVersion::Mixed(rust::with_tests_of(&end, &start)),
        };
        let old_code = TrialVersion::Mixed(rust::with_tests_of(&start, &end));
        FileRole::Both { original_tests, old_code }
    }
}

fn take(tests: &mut Vec<InlineTest>, wanted: impl Fn(&InlineTest) -> bool) -> Option<InlineTest> {
    Some(tests.remove(tests.iter().position(wanted)?))
}

fn find(file: &Path, side: TreeSide, trees: &dyn ComparedTrees) -> Vec<InlineTest> {
    let finders: &[fn(&Path, &str) -> Vec<InlineTest>] =
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => &[rust::tests],
            Some("py" | "rst" | "txt") => &[doctests::python],
            Some("md") => &[doctests::python, doctests::markdown],
            Some("js" | "mjs" | "jsx" | "ts" | "mts" | "tsx") => &[in_source],
            _ => return Vec::new(),
        };
    let Some(text) = trees.text(side, file) else { return Vec::new() };
    finders.iter().flat_map(|find| find(file, &text)).collect()
}

fn in_source(file: &Path, text: &str) -> Vec<InlineTest> {
    let source = text.contains("import.meta.vitest").then(|| Source::parse(file, text.to_owned()));
    let test = |block: Node<'_>| {
        let lines = Vec::from_iter(block.text().trim_end_matches('}').lines());
        InlineTest::of_lines(file, InlineTestKind::InSource, Vec::new(), &lines)
    };
    source.flatten().iter().flat_map(Source::inline_test_blocks).map(test).collect()
}

/// The code of a file's doctests, each with a name.
pub(crate) fn doctest_code(
    file: &Path,
    side: TreeSide,
    trees: &dyn ComparedTrees,
) -> Vec<(String, Source)> {
    let code = |test: InlineTest| {
        let (language, code) = match test.kind {
            InlineTestKind::PythonDoctest => ("doctest.py", test.source.replace(">>> ", "")),
            InlineTestKind::RustDoctest => ("doctest.rs", test.source.replace("```", "//")),
            InlineTestKind::RustTest | InlineTestKind::InSource => return None,
        };
        Some((test.owner.last()?.clone(), Source::parse(language.as_ref(), code)?))
    };
    find(file, side, trees).into_iter().filter_map(code).collect()
}

impl InlineTest {
    fn of_lines(file: &Path, kind: InlineTestKind, owner: Vec<String>, lines: &[&str]) -> Self {
        let steps = lines.iter().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty());
        let (steps, source) = (steps.collect(), lines.join("\n") + "\n");
        Self { file: file.to_owned(), kind, owner, steps, helpers: BTreeSet::new(), source }
    }

    /// The steps that follow those of `original`, if it begins with them.
    fn steps_after(&self, original: &Self) -> Option<&[String]> {
        self.steps.strip_prefix(original.steps.as_slice()).filter(|_| self.kind == original.kind)
    }

    fn keeps(&self, original: &Self) -> bool {
        match self.kind {
            InlineTestKind::RustTest => self.steps_after(original).is_some(),
            _ => self.is_same_without_a_run(original),
        }
    }

    /// Whether its text alone shows that it asks no less than `original` did.
    fn is_same_without_a_run(&self, original: &Self) -> bool {
        // In Rust, an item at the end could shadow what the lines before it test.
        let is_rust = matches!(self.kind, InlineTestKind::RustTest | InlineTestKind::RustDoctest);
        let declares = |step: &String| {
            step.split([' ', '!'])
                .any(|word| ["fn", "use", "macro_rules", "const", "struct"].contains(&word))
        };
        self.helpers == original.helpers
            && self.steps_after(original).is_some_and(|more| !is_rust || !more.iter().any(declares))
    }

    /// Whether `now`, which it has become, is gone or is compiled under other conditions. Few Markdown files are run
    /// at all.
    pub(super) fn is_withdrawn(&self, now: Option<&Self>) -> bool {
        let conditions =
            |test: &Self| test.steps.iter().filter(|step| step.starts_with("cfg")).count();
        !self.is_markdown() && now.is_none_or(|now| conditions(now) != conditions(self))
    }

    fn is_markdown(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "md")
    }

    /// Whether a check that has given no names, and whose commands and scripts read `text`, is likely to run it.
    pub(super) fn is_run_by(&self, text: &str) -> bool {
        text.contains(match self.kind {
            InlineTestKind::RustTest | InlineTestKind::RustDoctest => "cargo",
            InlineTestKind::PythonDoctest => "doctest",
            InlineTestKind::InSource => "vitest",
        })
    }
}
