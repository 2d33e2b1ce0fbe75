//! Follows each test through a check's runs.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use probatum_core::TestStatus::{self, Failed, Passed, Skipped};
use probatum_core::{Check, CheckResult, Secrets, TestHistory, TestId, TestResults};

use super::inline::{InlineTest, InlineTestEdits};
use super::scripts::CheckScripts;
use super::{ChangedTestText, Guard, renamed};

pub struct ResultWithTests {
    pub result: CheckResult,
    pub tests: Option<TestResults>,
}

/// Where nothing guarded differs, `original` is `after`, and `on_old_code` is `before`.
pub struct GuardRuns<T = ResultWithTests> {
    pub before: T,
    pub original: T,
    pub after: T,
    pub on_old_code: T,
}

pub(super) type Statuses<'a> = BTreeMap<&'a TestId, TestStatus>;
/// One test's result in each run.
type Row = GuardRuns<Option<TestStatus>>;

impl ResultWithTests {
    pub(super) fn statuses(&self) -> Statuses<'_> {
        self.tests.as_ref().map(TestResults::by_id).unwrap_or_default()
    }

    fn as_one_test(&self) -> Option<TestStatus> {
        Some(if self.result.ok { Passed } else { Failed })
    }

    fn names_a_failure(&self) -> bool {
        self.result.tests.as_ref().is_some_and(|tally| tally.failed > 0)
    }
}

impl<T> GuardRuns<T> {
    fn map<'a, U>(&'a self, each: impl Fn(&'a T) -> U) -> GuardRuns<U> {
        GuardRuns {
            before: each(&self.before),
            original: each(&self.original),
            after: each(&self.after),
            on_old_code: each(&self.on_old_code),
        }
    }
}

impl GuardRuns {
    /// No runner was recognised.
    fn is_unread(&self) -> bool {
        self.before.tests.is_none() && self.after.tests.is_none()
    }
}

impl<'a> GuardRuns<Statuses<'a>> {
    fn ids(&self) -> BTreeSet<&'a TestId> {
        let runs = [&self.before, &self.original, &self.after];
        runs.into_iter().flat_map(|run| run.keys().copied()).collect()
    }

    /// The names that two suites have in one run.
    fn shared_names(&self) -> BTreeSet<&'a str> {
        let repeated = |run: &Statuses<'a>| {
            let mut seen = BTreeSet::new();
            let names = run.keys().map(|id| id.name.as_str());
            names.filter(|name| !seen.insert(*name)).collect::<Vec<_>>()
        };
        [&self.before, &self.original, &self.after].into_iter().flat_map(repeated).collect()
    }

    /// A test that cannot be compiled against the old code is as red as one that fails there.
    fn fail_what_the_old_code_could_not_run(&mut self) {
        for id in self.after.keys().filter(|id| self.before.get(*id) != Some(&Passed)) {
            self.on_old_code.entry(id).or_insert(Failed);
        }
    }

    /// The trial on the old code may have run only the tests that changed.
    fn carry_failures_over(&mut self) {
        for (id, _) in self.before.iter().filter(|(_, status)| **status == Failed) {
            self.on_old_code.entry(id).or_insert(Failed);
        }
    }

    /// A module that could not be loaded at the start must not now skip itself. Nor must any test that a start which
    /// ran out of time never came to.
    fn fail_what_now_skips(&mut self, ran_out_of_time: bool) {
        for (id, _) in self.original.iter().filter(|(_, status)| **status == Skipped) {
            if ran_out_of_time || id.suite == id.name {
                self.before.entry(id).or_insert(Failed);
            }
        }
    }

    /// Infers from their text how the original inline tests would fare, since a trial does not always restore them.
    fn account_for(&mut self, edits: &InlineTestEdits) {
        let ids = self.ids();
        let ids_of = |test: &InlineTest| -> Vec<_> {
            ids.iter().copied().filter(|id| test.answers_to(id)).collect()
        };
        for id in edits.added.iter().flat_map(ids_of) {
            if !self.before.contains_key(id) {
                self.original.remove(id);
            }
        }
        for (from, to) in &edits.moved {
            let (from, to) = (ids_of(from), ids_of(to));
            if let Some(&now) = to.iter().filter_map(|id| self.after.get(id)).max() {
                self.original.extend(from.iter().map(|&id| (id, now)));
            }
            if let Some(&then) = from.iter().filter_map(|id| self.before.get(id)).min() {
                self.on_old_code.extend(to.iter().map(|&id| (id, then)));
            }
        }
        for id in edits.altered.iter().flat_map(|(test, _)| ids_of(test)) {
            if self.before.get(id) != Some(&Skipped) {
                self.original.insert(id, Failed);
            }
        }
    }

    fn follow_renames(&mut self) {
        for (old, new) in renamed::pairs(&self.before, &self.original) {
            for run in [&mut self.before, &mut self.on_old_code] {
                if let Some(status) = run.remove(old) {
                    run.insert(new, status);
                }
            }
        }
    }
}

impl Guard<'_> {
    /// The tests of one check that can affect the verdict, each with its changed text if there is an objection.
    pub fn compare(
        &self,
        check: &Check,
        runs: &GuardRuns,
        secrets: &Secrets,
    ) -> Vec<(TestHistory, Vec<ChangedTestText>)> {
        let mut table = runs.map(ResultWithTests::statuses);
        let (ids, shared_names) = (table.ids(), table.shared_names());
        if runs.on_old_code.result.ended_early() {
            table.fail_what_the_old_code_could_not_run();
        }
        table.carry_failures_over();
        if runs.before.result.ended_early() {
            table.fail_what_now_skips(runs.before.result.exit_code.is_none());
        }
        table.account_for(&self.inline);
        table.follow_renames();

        let tests_changed = self.paths().next().is_some();
        let entry = |name: &str, id: Option<&TestId>, row: Row| {
            let GuardRuns { before, original, after, on_old_code } = row;
            let name = secrets.sanitise(name);
            let course = TestHistory { name, before, original, after, on_old_code, change: None };
            let excerpts = course.objection(tests_changed).map(|_| self.excerpts(id));
            (course, excerpts.unwrap_or_default())
        };
        let named = ids.iter().map(|&id| {
            let name = match shared_names.contains(&*id.name) {
                true => &format!("{}::{}", id.suite, id.name),
                false => &id.name,
            };
            entry(name, Some(id), table.map(|run| run.get(id).copied()))
        });
        let unnamed = self.altered_unseen(check, runs, &ids).into_iter().map(|id| {
            let before = runs.before.as_one_test();
            let row = Row { before, original: Some(Failed), after: None, on_old_code: None };
            entry(&id.name, Some(&id), row)
        });
        let mut all: Vec<_> = named.chain(unnamed).collect();

        let is_explained = runs.original.result.ok
            || !runs.after.result.ok
            || all.iter().any(|(course, _)| course.objection(tests_changed).is_some())
            // What failed there is new, and has no original form.
            || runs.original.names_a_failure() && !runs.before.result.ended_early();
        if runs.is_unread() || !is_explained {
            all.push(entry(&check.name, None, self.as_one_test(check, runs)));
        }
        all.retain(|(course, _)| course.is_eventful());
        all
    }

    /// The altered or unlinked inline tests that no run has named, though the check is meant to run them.
    fn altered_unseen(
        &self,
        check: &Check,
        runs: &GuardRuns,
        ids: &BTreeSet<&TestId>,
    ) -> Vec<TestId> {
        let commands = CheckScripts::of(slice::from_ref(check), self.trees).text;
        let could_have_run = |test: &InlineTest, now: Option<&InlineTest>| {
            // A test that the runner never names is not part of the check, unless the change has disabled it.
            runs.is_unread() || !runs.before.result.ok && test.is_withdrawn(now)
        };
        let is_unseen = |test: &InlineTest| {
            test.is_run_by(&commands) && !ids.iter().any(|id| test.answers_to(id))
        };
        let altered = self.inline.altered.iter();
        let altered =
            altered.filter(|(test, now)| could_have_run(test, now.as_ref()) && is_unseen(test));
        // After a start that built, a test that has dropped out is missed by its name.
        let did_not_build = runs.before.tests.is_some() && runs.before.result.ended_early();
        let unlinked = self.inline.unlinked.iter();
        let unlinked = unlinked.filter(|file| did_not_build && file.iter().all(is_unseen));
        altered.map(|(test, _)| test).chain(unlinked.flatten()).map(InlineTest::id).collect()
    }

    fn as_one_test(&self, check: &Check, runs: &GuardRuns) -> Row {
        let mut row = runs.map(ResultWithTests::as_one_test);
        let ResultWithTests { result, tests } = &runs.before;
        let found_none =
            tests.as_ref().is_some_and(|found| found.tests.is_empty()) && !result.ended_early();
        if !result.ok && (found_none || self.brings_first_tests(check, !runs.is_unread())) {
            (row.before, row.original) = (None, None);
        }
        // Only a test with a name can show a change.
        row.on_old_code = None;
        row
    }
}
