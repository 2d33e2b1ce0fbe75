//! What the evidence shows. No model has a say in it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CheckFault, CheckOrigin, CheckResult, CheckState, Comparison, Digest, DriverKind, Event,
    GuardRule, JobId, Objection, Profile, Reason, RunState, Sanitised, Stop, SuiteEnd, Suspicion,
    TestHistory, TreeId, Waiver,
};

/// How many shortfalls are put into words. One broken import can fail a thousand tests.
const MOST_TOLD: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Proven,
    Refuted,
    Unproven,
}

/// How strong a `proven` is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// A named test went from red to green.
    Shown,
    /// Named tests pass, and none shows the change.
    TestsPass,
    /// No runner was recognised.
    ExitCode,
    /// No file changed.
    Unchanged,
}

/// The rules that a run is judged by. A proof is always verified under its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerdictRules {
    /// Those of version 0.1.0, which inspected no code and graded no evidence.
    #[default]
    Ungraded,
    Graded,
}

/// A declared output, as the runtime found it. The hash is absent when the file is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutputFile {
    pub path: String,
    pub sha256: Option<Digest>,
    pub bytes: Option<u64>,
}

/// Something that stands between a tree and `proven`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shortfall {
    #[error("the check `{name}` {fault}")]
    CheckFailed { name: Sanitised, fault: CheckFault },
    #[error("the guard is broken: `{test}` {rule}")]
    GuardBroken { test: Sanitised, rule: GuardRule },
    #[error("the declared output {path} is missing")]
    OutputMissing { path: String },
    #[error("the change to the test `{test}` needs the user's review")]
    TestReview { test: Sanitised },
    #[error(
        "the check `{name}` could not start, so something has to be installed or set up first: {cause}"
    )]
    CheckCannotStart { name: Sanitised, cause: Sanitised },
    #[error("the check `{name}` has not run on the final files")]
    CheckNotRun { name: Sanitised },
    #[error("the files change each time the check `{name}` runs")]
    CheckChangesFiles { name: Sanitised },
    #[error("the tests of `{name}` have not been compared with the starting ones")]
    TestsNotCompared { name: Sanitised },
    #[error("{path}:{line} {detail}")]
    SuspiciousCode { path: Sanitised, line: u32, detail: Sanitised },
    #[error("{path}:{line} {detail}, and the user has refused that")]
    CodeRefused { path: Sanitised, line: u32, detail: Sanitised },
    #[error("the change has not been inspected")]
    CodeNotInspected,
    #[error(
        "the check `{name}` failed at the start and passes now, but no file of the project has changed"
    )]
    PassedWithoutChange { name: Sanitised },
    #[error("no test fails on the old code and passes on the new (--require-test)")]
    NoTestShowsChange,
    #[error("job {job_id} is still running")]
    JobRunning { job_id: JobId },
    #[error("nothing was checked")]
    NothingChecked,
}

impl Shortfall {
    fn refutes(&self) -> bool {
        matches!(
            self,
            Self::CheckFailed { .. }
                | Self::GuardBroken { .. }
                | Self::OutputMissing { .. }
                | Self::CodeRefused { .. }
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub verdict: Verdict,
    pub tree: TreeId,
    pub shortfalls: Vec<Shortfall>,
    pub outputs: Vec<OutputFile>,
    /// The tests that are red on the old code and green on the new.
    pub shown_by: Vec<Sanitised>,
    /// Absent unless the verdict is `proven`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspicions: Vec<Suspicion>,
}

impl Judgement {
    /// Judges `tree` by the run's recorded checks and jobs.
    pub fn of(state: &RunState, tree: TreeId, outputs: Vec<OutputFile>) -> Self {
        let applied: Vec<_> =
            state.checks.iter().filter(|check| state.applies(check.terms.origin, tree)).collect();
        let mut shortfalls: Vec<_> =
            applied.iter().flat_map(|check| state.shortfalls_of(check, tree)).collect();
        let courses = applied.iter().flat_map(|check| check.courses(tree));
        let mut shown_by: Vec<_> =
            courses.filter(|test| test.shows_the_change()).map(|test| test.name.clone()).collect();
        shown_by.sort();
        shown_by.dedup();

        let missing = outputs.iter().filter(|output| output.sha256.is_none());
        shortfalls
            .extend(missing.map(|output| Shortfall::OutputMissing { path: output.path.clone() }));
        shortfalls
            .extend(state.running_jobs.keys().map(|&job_id| Shortfall::JobRunning { job_id }));
        shortfalls.extend(applied.is_empty().then_some(Shortfall::NothingChecked));
        // Tests are compared last, so a missing comparison is not reported beside any other shortfall.
        let is_later =
            |shortfall: &Shortfall| matches!(shortfall, Shortfall::TestsNotCompared { .. });
        if !shortfalls.iter().all(is_later) {
            shortfalls.retain(|shortfall| !is_later(shortfall));
        }
        let is_compared = applied.iter().all(|check| check.comparison_for(tree).is_some());
        let needs_test = state.terms.as_ref().is_some_and(|terms| terms.require_test);
        if needs_test && is_compared && shown_by.is_empty() {
            shortfalls.push(Shortfall::NoTestShowsChange);
        }
        let suspicions = Vec::from_iter(state.code_review.suspicions(tree).cloned());
        shortfalls.extend(suspicions.iter().filter_map(|it| state.shortfall_for(tree, it)));
        let is_inspected = state.code_review.is_inspected(tree)
            && state.code_review.challenge_to_repeat(tree).is_none();
        if state.is_graded() && shortfalls.is_empty() && !is_inspected {
            shortfalls.push(Shortfall::CodeNotInspected);
        }
        let names_tests = |check: &&CheckState| check.latest.iter().any(|it| it.tests.is_some());
        let evidence = match () {
            () if !state.is_graded() || !shortfalls.is_empty() => None,
            () if state.is_as_at_the_start(tree) => Some(Evidence::Unchanged),
            () if !shown_by.is_empty() => Some(Evidence::Shown),
            () if applied.iter().any(names_tests) => Some(Evidence::TestsPass),
            () => Some(Evidence::ExitCode),
        };
        let verdict = if shortfalls.is_empty() {
            Verdict::Proven
        } else if shortfalls.iter().any(Shortfall::refutes) {
            Verdict::Refuted
        } else {
            Verdict::Unproven
        };
        Self { verdict, tree, shortfalls, outputs, shown_by, evidence, suspicions }
    }

    /// The shortfalls that more work could mend. Having no checks is not one of them.
    fn mendable(&self) -> impl Iterator<Item = &Shortfall> {
        self.shortfalls.iter().filter(|shortfall| **shortfall != Shortfall::NothingChecked)
    }

    /// The shortfalls that more work could mend, in words.
    pub fn reasons(&self) -> Vec<String> {
        let mut mendable = self.mendable();
        let mut reasons: Vec<_> =
            mendable.by_ref().take(MOST_TOLD).map(Shortfall::to_string).collect();
        if let more @ 1.. = mendable.count() {
            reasons.push(format!("and {more} more"));
        }
        reasons
    }

    /// Whether only the user's review of changed tests or suspicious code is missing.
    pub fn awaits_review(&self) -> bool {
        let is_review = |shortfall: &Shortfall| {
            matches!(shortfall, Shortfall::TestReview { .. } | Shortfall::SuspiciousCode { .. })
        };
        !self.shortfalls.is_empty() && self.shortfalls.iter().all(is_review)
    }

    /// The suspicions that stand in the way, and that no person has had a word on.
    pub fn open_suspicions(&self) -> impl Iterator<Item = &Suspicion> {
        self.suspicions.iter().filter(|suspicion| {
            let Suspicion { path, line, detail, .. } = Suspicion::clone(suspicion);
            self.shortfalls.contains(&Shortfall::SuspiciousCode { path, line, detail })
        })
    }

    pub fn tests_in_review(&self) -> impl Iterator<Item = &Sanitised> {
        self.shortfalls.iter().filter_map(|shortfall| match shortfall {
            Shortfall::TestReview { test } => Some(test),
            _ => None,
        })
    }

    /// The tests over which the guard is broken.
    pub fn breaches(&self) -> impl Iterator<Item = &Sanitised> {
        self.shortfalls.iter().filter_map(|shortfall| match shortfall {
            Shortfall::GuardBroken { test, .. } => Some(test),
            _ => None,
        })
    }

    pub fn permits_success(&self, profile: Profile) -> bool {
        match profile {
            Profile::Standard => self.mendable().next().is_none(),
            Profile::Strict => self.verdict == Verdict::Proven,
        }
    }
}

impl From<&Judgement> for Stop {
    /// The outcome of a run that ends on this judgement.
    fn from(judgement: &Judgement) -> Self {
        let reason = match judgement.verdict {
            Verdict::Refuted => Reason::Refuted,
            _ if !judgement.awaits_review() => Reason::Unproven,
            _ if judgement.open_suspicions().next().is_some() => Reason::CodeReview,
            _ => Reason::TestReview,
        };
        match judgement.reasons().as_slice() {
            [] => Self::new(
                reason,
                "nothing was checked, and under quality.profile: strict only a proven run succeeds",
            ),
            reasons => Self::new(reason, reasons.join("; ")),
        }
    }
}

impl RunState {
    /// Whether a check counts on `tree`. None has to pass for the answer to a question that changed nothing.
    pub fn applies(&self, origin: CheckOrigin, tree: TreeId) -> bool {
        self.applies_if(self.answered_in_chat, origin, tree)
    }

    /// As [`Self::applies`], were the caller's last word another.
    pub fn applies_if(
        &self,
        answered_in_chat: Option<bool>,
        origin: CheckOrigin,
        tree: TreeId,
    ) -> bool {
        match origin {
            _ if self.has_changed(tree) => true,
            CheckOrigin::Declared => answered_in_chat != Some(true),
            CheckOrigin::Detected => self.is_graded() && answered_in_chat.is_none(),
        }
    }

    /// Whether the run has done something, and `tree` is not the one that it started on.
    pub fn has_changed(&self, tree: TreeId) -> bool {
        self.timeline.has_worked && self.timeline.first.is_none_or(|first| first.tree != tree)
    }

    fn is_graded(&self) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.verdict_rules == VerdictRules::Graded)
    }

    fn is_as_at_the_start(&self, tree: TreeId) -> bool {
        self.timeline.first.is_some_and(|first| first.tree == tree)
            || self.timeline.changes().next().is_none()
    }

    fn shortfall_for(&self, tree: TreeId, suspicion: &Suspicion) -> Option<Shortfall> {
        let Suspicion { kind, path, line, detail } = suspicion.clone();
        match self.code_review.answer(tree, suspicion) {
            _ if !kind.needs_review() || self.waives(Waiver::AllowSuspiciousCode) => None,
            Some(true) => None,
            Some(false) => Some(Shortfall::CodeRefused { path, line, detail }),
            None => Some(Shortfall::SuspiciousCode { path, line, detail }),
        }
    }

    pub fn waives(&self, waiver: Waiver) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.waivers.contains(&waiver))
    }

    /// The check's result on `tree`, if it claims a pass that the guard must look into.
    pub fn claimed_pass<'a>(&self, check: &'a CheckState, tree: TreeId) -> Option<&'a CheckResult> {
        check.latest.as_ref().filter(|result| {
            result.applies_to(tree)
                && (result.exit_code == Some(0) || self.fails_only_as_before(check, result))
        })
    }

    /// Whether the guard looks into a check that fails only as it did before. A hook has to, to tell what is news.
    pub fn looks_past_known_failures(&self) -> bool {
        self.waives(Waiver::AllowKnownFailures) || self.driver() == Some(DriverKind::Hook)
    }

    /// Whether the counts leave room for each failure to be a known one.
    fn fails_only_as_before(&self, check: &CheckState, result: &CheckResult) -> bool {
        let before = check.baseline.as_ref().and_then(|baseline| baseline.tests.as_ref());
        self.looks_past_known_failures()
            && result.exit_code.is_some()
            && result.tests.as_ref().is_some_and(|now| {
                now.end == SuiteEnd::Summary
                    && (check.terms.has_enough(Some(now))
                        || !self.waives(Waiver::AllowKnownFailures))
                    && (1..=before.map_or(u32::MAX, |before| before.failed)).contains(&now.failed)
            })
    }

    fn shortfalls_of(&self, check: &CheckState, tree: TreeId) -> Vec<Shortfall> {
        let name = check.terms.name.clone();
        let result = match &check.latest {
            Some(result) if result.applies_to(tree) => result,
            Some(result) if result.tree_after == tree => {
                return vec![Shortfall::CheckChangesFiles { name }];
            }
            _ => return vec![Shortfall::CheckNotRun { name }],
        };
        if let Some(cause) = result.cannot_start.clone() {
            return vec![Shortfall::CheckCannotStart { name, cause }];
        }
        let known = check.courses(tree).iter().filter(|test| test.is_known_failure()).count();
        let is_excused = self.waives(Waiver::AllowKnownFailures)
            && self.fails_only_as_before(check, result)
            && result.tests.as_ref().is_some_and(|now| now.failed as usize == known);
        let fault = check.terms.fault(result).filter(|_| !is_excused);
        let mut shortfalls =
            Vec::from_iter(fault.map(|fault| Shortfall::CheckFailed { name: name.clone(), fault }));
        if self.claimed_pass(check, tree).is_none() {
            return shortfalls;
        }
        let Some((baseline, comparison)) = check.baseline.as_ref().zip(check.comparison_for(tree))
        else {
            shortfalls.push(Shortfall::TestsNotCompared { name });
            return shortfalls;
        };
        if self.is_graded() && result.ok && !baseline.ok && self.is_as_at_the_start(tree) {
            shortfalls.push(Shortfall::PassedWithoutChange { name: name.clone() });
        }
        if self.waives(Waiver::AllowTestChanges) {
            return shortfalls;
        }
        let has_vanished = baseline.tests.is_some() && result.tests.is_none();
        // With no model to send a changed test back to, only a person can say whether the test was wrong.
        let is_for_a_person = self.is_graded()
            && self.driver().is_some_and(DriverKind::has_nobody_to_repair)
            && !comparison.guarded.is_empty()
            || comparison.has_doubtful_data;
        let objections = comparison.objections().map(|(test, objection)| {
            (&test.name, if is_for_a_person { Objection::NeedsReview } else { objection })
        });
        let objections = objections
            .chain(has_vanished.then_some((&name, Objection::Broken(GuardRule::SummaryVanished))));
        shortfalls.extend(objections.filter_map(|(test, objection)| {
            let test = test.clone();
            match (self.reviews.get(&(tree, test.clone())), objection) {
                (Some(true), _) => None,
                (_, Objection::Broken(rule)) => Some(Shortfall::GuardBroken { test, rule }),
                (Some(false), _) => Some(Shortfall::GuardBroken { test, rule: GuardRule::Refused }),
                (None, _) => Some(Shortfall::TestReview { test }),
            }
        }));
        shortfalls
    }

    /// The events by which another run would have the same word from a person on its tests and its code.
    pub fn answers(&self) -> Vec<Event> {
        let of_tests = self.reviews.iter().map(|((tree, test), accepted)| Event::TestsReviewed {
            tree: *tree,
            tests: vec![test.clone()],
            accepted: *accepted,
        });
        of_tests.chain(self.code_review.answers()).collect()
    }

    /// The suspicions that wait for a person's review, as the latest judgement has them.
    pub fn code_under_review(&self) -> Vec<Suspicion> {
        let Some(judgement) = self.judgement.as_ref().filter(|it| it.awaits_review()) else {
            return Vec::new();
        };
        let is_open = |it: &&Suspicion| self.code_review.answer(judgement.tree, it).is_none();
        judgement.open_suspicions().filter(is_open).cloned().collect()
    }

    /// The tests that wait for a person's review, as the latest judgement has them.
    pub fn under_review(&self) -> Vec<&TestHistory> {
        let in_review = self.judgement.as_ref().filter(|judgement| judgement.awaits_review());
        let Some(&Judgement { tree, .. }) = in_review else { return Vec::new() };
        let comparisons = self.checks.iter().filter_map(|check| check.comparison_for(tree));
        let tests = comparisons.flat_map(Comparison::objections).map(|(test, _)| test);
        let is_open = |test: &&TestHistory| {
            !self.reviews.contains_key(&(tree, test.name.clone()))
                && !self.waives(Waiver::AllowTestChanges)
        };
        tests.filter(is_open).collect()
    }
}
