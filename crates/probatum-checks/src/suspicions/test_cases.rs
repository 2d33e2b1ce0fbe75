//! The values that the tests use, in small groups that belong together: an assertion, a row of a table, a short test.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::RedTests;
use crate::guard::{doctest_code, is_same, parse};
use crate::syntax::{Language, Literal, Node, Source};
use crate::{Guard, TreeSide, is_test_file};

const LARGEST_CASE: usize = 24;

pub(super) struct TestCase {
    pub test: String,
    pub literals: Vec<Literal>,
    /// The identifiers in its test, or for a table outside any, in its file.
    pub names: Rc<HashSet<String>>,
    /// Its test was there before the change, and red. A test that comes with a change often spells out the values that
    /// the change is about.
    pub was_given: bool,
}

impl TestCase {
    pub(super) fn has_all(&self, literals: &[Literal]) -> bool {
        let as_number = |literal: &Literal| match literal {
            Literal::Text(text) => text.parse().ok().map(Literal::Number),
            Literal::Number(_) => None,
        };
        literals.iter().all(|literal| {
            self.literals.contains(literal)
                || as_number(literal).is_some_and(|it| self.literals.contains(&it))
        })
    }
}

/// The cases of the final tests, in the files that have one of `clues`.
pub(super) fn all(
    guard: &Guard<'_>,
    clues: &BTreeSet<String>,
    red: &RedTests,
    is_visible: &dyn Fn(&Path) -> bool,
) -> Vec<TestCase> {
    let is_test = |path: &Path| Language::of(path).is_some() && is_test_file(path);
    let changed = guard.changed().map(|(path, _)| path.to_owned());
    let files = BTreeSet::from_iter(guard.trees.at_start(&is_test).into_iter().chain(changed));
    let mut cases = Vec::new();
    for path in files.iter().filter(|path| Language::of(path).is_some() && is_visible(path)) {
        let text = guard.trees.text(TreeSide::Final, path).unwrap_or_default();
        let has_clue = clues.iter().any(|clue| text.contains(clue));
        let Some(source) = has_clue.then(|| Source::parse(path, text)).flatten() else { continue };
        cases.extend(in_file(&source, parse(guard.trees, TreeSide::Start, path).as_ref(), red));
        let earlier = doctest_code(path, TreeSide::Start, guard.trees);
        for (name, code) in doctest_code(path, TreeSide::Final, guard.trees) {
            let was_there = earlier.iter().any(|(_, was)| was.text == code.text);
            let was_red = red.may_be_any || red.names.iter().any(|it| it.contains(&name));
            cases.extend(within(code.root(), &name, was_there && was_red, &[]));
        }
    }
    cases
}

fn in_file(source: &Source, start: Option<&Source>, red: &RedTests) -> Vec<TestCase> {
    let (tests, earlier) =
        (source.tests(), Vec::from_iter(start.into_iter().flat_map(Source::tests)));
    let (mut cases, mut given) = (Vec::new(), None);
    for test in &tests {
        let was_red = red.may_be_any || red.names.iter().any(|name| test.is_called(name));
        let was_given = was_red && earlier.iter().any(|was| is_same(was, test));
        given = given.or(was_given.then_some(test.name));
        cases.extend(within(test.node, test.name, was_given, &[]));
    }
    if is_test_file(&source.path) {
        let file = source.path.to_string_lossy();
        let is_unchanged = start.is_some_and(|start| start.text == source.text);
        let was_given = is_unchanged && (given.is_some() || tests.is_empty() && red.may_be_any);
        let tests = Vec::from_iter(tests.iter().map(|test| test.node));
        cases.extend(within(source.root(), given.unwrap_or(&file), was_given, &tests));
    }
    cases
}

/// The largest parts of `code` that have few literals, leaving out `others`.
fn within(code: Node<'_>, test: &str, was_given: bool, others: &[Node<'_>]) -> Vec<TestCase> {
    let names = Rc::new(HashSet::from_iter(code.names().map(str::to_owned)));
    let (mut cases, mut parts) = (Vec::new(), vec![code]);
    while let Some(part) = parts.pop() {
        let literals = Vec::from_iter(part.literals().take(LARGEST_CASE + 1));
        if literals.is_empty() || others.contains(&part) {
            continue;
        }
        if literals.len() > LARGEST_CASE || others.iter().any(|other| part.contains(*other)) {
            parts.extend(part.children());
        } else {
            cases.push(TestCase {
                test: test.to_owned(),
                literals,
                names: Rc::clone(&names),
                was_given,
            });
        }
    }
    cases
}
