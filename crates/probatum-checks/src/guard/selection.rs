//! Picks the tests that have to run on the old code. For any other, the starting files' result stands.

use std::path::Path;

use probatum_core::{TestId, TestStatus};

use super::{Guard, ResultWithTests, TreeSide, file_name, parse};
use crate::syntax::{Source, TestCode};

/// With more, the whole check runs.
const MOST_SELECTED: usize = 200;

impl Guard<'_> {
    /// The passing tests that are new, changed or in question. `None` stands for all.
    pub fn tests_for_old_code(
        &self,
        [before, original, after]: [&ResultWithTests; 3],
    ) -> Option<Vec<TestId>> {
        let [before, original, after] = [before, original, after].map(ResultWithTests::statuses);
        let sources = Vec::from_iter(self.paths().filter_map(|path| self.both_sides(path)));
        let changed = Vec::from_iter(sources.iter().flat_map(|(old, new)| {
            let old = Vec::from_iter(old.iter().flat_map(Source::tests));
            new.tests().into_iter().filter(move |test| !old.iter().any(|was| is_same(was, test)))
        }));
        let is_wanted = |id: &&TestId| {
            !before.contains_key(id)
                || original.get(id) != Some(&TestStatus::Passed)
                || changed.iter().any(|test| test.is_called(&id.name))
        };
        let passing = after.iter().filter(|(_, status)| **status == TestStatus::Passed);
        let selected = passing.map(|(id, _)| *id).filter(is_wanted).take(MOST_SELECTED + 1);
        Some(Vec::from_iter(selected.cloned())).filter(|all| all.len() <= MOST_SELECTED)
    }

    /// Whether a helper, a table or a setting has changed, so that a test whose own text has not may fare otherwise.
    pub fn changes_more_than_tests(&self) -> bool {
        let rest = |source: &Source| {
            let tests = source.tests();
            let is_outside = |at: usize| !tests.iter().any(|test| test.bytes.contains(&at));
            let literals = source.root().all().filter(|node| is_outside(node.bytes().start));
            Vec::from_iter(literals.filter_map(|node| node.literal()))
        };
        self.paths().any(|path| match self.both_sides(path) {
            Some((Some(old), new)) => rest(&old) != rest(&new),
            Some((None, new)) => new.tests().is_empty(),
            None => true,
        })
    }

    /// Whether a runner that takes no list of tests can do without `file`, when only `selected` matter.
    pub fn can_spare(&self, file: &Path, selected: &[TestId]) -> bool {
        let name = file_name(file);
        (name.contains(".test.") || name.contains(".spec."))
            && crate::syntax::Language::of(file).is_some()
            && !self.roles.contains_key(file)
            && !self.commands.contains(name)
            && selected.iter().all(|id| !id.suite.is_empty() && !id.suite.ends_with(name))
    }

    fn both_sides(&self, path: &Path) -> Option<(Option<Source>, Source)> {
        Some((parse(self.trees, TreeSide::Start, path), parse(self.trees, TreeSide::Final, path)?))
    }
}

pub(crate) fn is_same(one: &TestCode<'_>, other: &TestCode<'_>) -> bool {
    one.name == other.name && one.node.tokens().eq(other.node.tokens())
}
