//! Runs a challenger's test on the new code and the old. The test is never in the project.

use std::path::Path;

use probatum_checks::{ComparedTrees, TreeSide, is_test_file};
use probatum_core::{
    ChallengeTest, Check, CheckResult, Effect, ErrorKind, Event, Snapshot, SuiteEnd, Suspicion,
    SuspicionKind, TestId, TestStatus, TreeId, Trial,
};
use probatum_workspace::{Entry, Kind, Reverts, edit_snapshot};
use serde::Serialize;

use super::tree_pair::TreePair;
use super::{Verifier, effect};
use crate::views::ViewRequest;
use crate::{RunError, ToolError};

#[derive(Default, Serialize)]
pub struct ChallengeOutcome {
    /// The new tests that fail on the new code.
    failing: Vec<String>,
    fails_on_old_code: Option<bool>,
    output: String,
}

impl Verifier<'_> {
    /// Runs the checks that `allowed` covers with one more file of tests, and records how that fared.
    pub fn try_challenge(
        &self,
        allowed: &[Effect],
        path: &Path,
        content: &str,
    ) -> Result<ChallengeOutcome, ToolError> {
        let (tree, sides) = (self.trees.tree()?, TreePair::of(self)?);
        if !is_test_file(path) || sides.has(TreeSide::Final, path) {
            return Err(ToolError::invalid(
                "the path must be a new file, named as the project's tests are",
            ));
        }
        let body = self.run.keep(content)?;
        let entry = Entry { kind: Kind::File, sha256: body.sha256, bytes: body.bytes, mode: 0o644 };
        let run = |check: &Check, files: Snapshot| {
            let files = edit_snapshot(files, vec![(path, Some(entry))], self.run.content())?;
            let result = self.try_in_view(ViewRequest::new(
                check,
                Trial::Challenge,
                files,
                &Reverts::default(),
            ))?;
            result.ok_or_else(|| ToolError::new(ErrorKind::Interrupted, "the test was interrupted"))
        };
        let mut outcome = ChallengeOutcome::default();
        self.views.drop_handovers();
        for check in self
            .run
            .checks()
            .iter()
            .filter(|it| it.hidden.is_empty() && allowed.contains(&effect(it)))
        {
            let result = run(check, sides.now)?;
            outcome.output += &self.run.content().get_text(result.output)?;
            outcome.failing = self.newly_failing(check, result, path)?;
            if !outcome.failing.is_empty() {
                let on_old_code = run(check, sides.reverting(|_| true)?)?;
                let did_not_build = on_old_code.ended_early();
                outcome.fails_on_old_code = Some(
                    did_not_build || !self.newly_failing(check, on_old_code, path)?.is_empty(),
                );
                break;
            }
        }
        let sanitise = |text: &str| self.run.secrets().sanitise(text);
        let failure = outcome.failing.first().map(|test| {
            let before = if outcome.fails_on_old_code == Some(true) {
                "as it does"
            } else {
                "though it passes"
            };
            let name = test.rsplit([':', '/', '.']).next().unwrap_or(test);
            let line = content.lines().position(|line| line.contains(name)).unwrap_or(0) + 1;
            let detail = sanitise(&format!(
                "a challenger's test `{test}` fails on the new code, {before} on the old"
            ));
            Suspicion {
                kind: SuspicionKind::Challenge,
                path: sanitise(&path.to_string_lossy()),
                line: line as u32,
                detail,
            }
        });
        let (path, output) = (sanitise(&path.to_string_lossy()), self.run.keep(&outcome.output)?);
        self.ledger.record(Event::ChallengeTried(ChallengeTest {
            tree,
            path,
            content: body,
            failure,
            output,
        }))?;
        Ok(outcome)
    }

    /// A test that cannot be loaded or compiled shows nothing.
    fn newly_failing(
        &self,
        check: &Check,
        result: CheckResult,
        path: &Path,
    ) -> Result<Vec<String>, RunError> {
        let latest = self.state_of(check).and_then(|state| state.latest);
        let known = latest.map(|latest| self.load(latest)).transpose()?.and_then(|it| it.tests);
        let (has_failed, tests) = (!result.ok, self.load(result)?.tests);
        let Some((known, tests)) =
            known.as_ref().zip(tests.filter(|it| it.end == SuiteEnd::Summary))
        else {
            return Ok(Vec::from_iter(
                (has_failed && known.is_none()).then(|| path.to_string_lossy().into_owned()),
            ));
        };
        let known = known.by_id();
        let is_new_failure = |(id, status): &(TestId, TestStatus)| {
            *status == TestStatus::Failed && !known.contains_key(id)
        };
        Ok(tests.tests.into_iter().filter(is_new_failure).map(|(id, _)| id.name).collect())
    }

    /// Tries a test that failed on earlier files again, on `tree`.
    pub(super) fn repeat_challenge(
        &self,
        allowed: &[Effect],
        tree: TreeId,
    ) -> Result<(), ToolError> {
        let test = self.run.read(|state| state.code_review.challenge_to_repeat(tree).cloned());
        let Some(test) = test.filter(|_| !allowed.is_empty()) else { return Ok(()) };
        let (path, content) =
            (Path::new(test.path.as_str()), self.run.content().get_text(test.content)?);
        // The model may have taken the test into the project, and changed it there.
        let is_taken = |path: &Path| self.trees.tracker.lock().entry(path).is_some();
        let (stem, rest) = test
            .path
            .as_str()
            .split_at(test.path.as_str().len() - path.extension().map_or(0, |it| it.len() + 1));
        let beside = match stem.strip_suffix("_test").or_else(|| stem.strip_suffix(".test")) {
            Some(start) => format!("{start}_again{}{rest}", &stem[start.len()..]),
            None => format!("{stem}_again{rest}"),
        };
        self.try_challenge(allowed, if is_taken(path) { beside.as_ref() } else { path }, &content)
            .map(drop)
    }
}
