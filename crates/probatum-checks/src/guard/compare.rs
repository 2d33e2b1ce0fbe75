//! Follows each test through a check's runs.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use probatum_core::TestStatus::{self, Failed, Passed};
use probatum_core::{Check, CheckResult, Secrets, TestCourse, TestId, TestResults};

use super::scripts::Reach;
use super::{Excerpt, Guard};

pub struct Ran {
    pub result: CheckResult,
    pub tests: Option<TestResults>,
}

/// Where nothing guarded differs, `original` is `after`, and `on_old_code` is `before`.
pub struct Runs {
    pub before: Ran,
    pub original: Ran,
    pub after: Ran,
    pub on_old_code: Ran,
}

type Statuses<'a> = BTreeMap<&'a TestId, TestStatus>;

impl Ran {
    fn statuses(&self) -> Statuses<'_> {
        self.tests.as_ref().map(TestResults::by_id).unwrap_or_default()
    }

    fn as_one_test(&self) -> Option<TestStatus> {
        Some(if self.result.ok { Passed } else { Failed })
    }
}

impl Guard<'_> {
    /// The eventful tests of one check, each with what was changed in it if there is an objection.
    pub fn compare(
        &self,
        check: &Check,
        runs: &Runs,
        secrets: &Secrets,
    ) -> Vec<(TestCourse, Vec<Excerpt>)> {
        let all = [&runs.before, &runs.original, &runs.after, &runs.on_old_code].map(Ran::statuses);
        let ambiguous = all.iter().flat_map(repeated_names).collect::<BTreeSet<_>>();
        let [before, mut original, after, mut on_old_code] = all;
        let ids: BTreeSet<_> =
            [&before, &original, &after].into_iter().flat_map(|run| run.keys().copied()).collect();

        // A test that cannot be compiled against the old code is as red as one that fails there.
        if runs.on_old_code.result.broke_off() {
            for id in after.keys().filter(|id| before.get(*id) != Some(&Passed)) {
                on_old_code.entry(id).or_insert(Failed);
            }
        }
        for id in self
            .inline
            .added
            .iter()
            .flat_map(|test| test.among(&ids))
            .filter(|id| !before.contains_key(id))
        {
            original.remove(id);
        }
        for (from, to) in &self.inline.moved {
            let now = to.among(&ids).into_iter().filter_map(|id| after.get(id)).max();
            original.extend(from.among(&ids).into_iter().filter_map(|id| Some((id, *now?))));
        }
        let mut unnamed = Vec::new();
        for (test, _) in &self.inline.altered {
            let named = test.among(&ids);
            unnamed.extend(named.is_empty().then_some(test));
            original.extend(
                named
                    .into_iter()
                    .filter(|id| before.get(id) != Some(&TestStatus::Skipped))
                    .map(|id| (id, Failed)),
            );
        }

        let course =
            |name: &str, [before, original, after, on_old_code]: [Option<TestStatus>; 4]| {
                TestCourse {
                    name: secrets.sanitise(name),
                    before,
                    original,
                    after,
                    on_old_code,
                    change: None,
                }
            };
        let mut courses: Vec<_> = ids
            .iter()
            .map(|&id| {
                let name = if ambiguous.contains(&*id.name) {
                    format!("{}::{}", id.suite, id.name)
                } else {
                    id.name.clone()
                };
                (
                    course(
                        &name,
                        [&before, &original, &after, &on_old_code].map(|run| run.get(id).copied()),
                    ),
                    Some(id.clone()),
                )
            })
            .collect();

        let is_unread = runs.before.tests.is_none() && runs.after.tests.is_none();
        if is_unread || runs.before.result.broke_off() {
            let commands = Reach::of(slice::from_ref(check), self.trees).text;
            for id in unnamed.iter().filter(|test| test.is_run_by(&commands)).map(|test| test.id())
            {
                courses.push((
                    course(&id.name, [runs.before.as_one_test(), Some(Failed), None, None]),
                    Some(id),
                ));
            }
        }
        let tests_changed = self.paths().next().is_some();
        let objects = |course: &TestCourse| course.objection(tests_changed).is_some();
        let is_unexplained = !runs.original.result.ok
            && runs.after.result.ok
            && !original.values().any(|status| *status == Failed)
            && !courses.iter().any(|(course, _)| objects(course));
        if is_unread || is_unexplained {
            let mut whole = [&runs.before, &runs.original, &runs.after, &runs.on_old_code]
                .map(Ran::as_one_test);
            let had_none =
                runs.before.tests.is_some() && before.is_empty() && !runs.before.result.broke_off();
            if !runs.before.result.ok && (had_none || self.brings_first_tests(check)) {
                whole[..2].fill(None);
            }
            whole[3] = whole[3].filter(|_| is_unread);
            courses.push((course(&check.name, whole), None));
        }

        let eventful = courses.into_iter().filter(|(course, _)| course.is_eventful());
        eventful
            .map(|(course, id)| {
                let excerpts =
                    if objects(&course) { self.excerpts(id.as_ref()) } else { Vec::new() };
                (course, excerpts)
            })
            .collect()
    }
}

fn repeated_names<'a>(run: &Statuses<'a>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    run.keys().map(|id| id.name.as_str()).filter(|name| !seen.insert(*name)).collect()
}
