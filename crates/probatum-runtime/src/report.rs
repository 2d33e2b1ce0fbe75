//! What a run came to. The summary and the last line of `--json` both show this.

use std::collections::BTreeSet;
use std::io;

use probatum_core::{
    ApprovalQuestion, Body, CallId, CheckOrigin, CheckResult, CheckState, ContentStore, DriverKind,
    Evidence, JobId, LateAnswer, Outcome, OutputFile, QuestionToUser, Reason, RunId, RunState,
    Sanitised, Secrets, SecurityFinding, Shortfall, Spent, Suspicion, SuspicionKind, Tally, TreeId,
    Verdict, Waiver,
};
use probatum_workspace::{Change, ChangesOutsideTree};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::{Changes, Environment, Review, text};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "result")]
#[schemars(rename = "RunResult")]
pub struct Report<'a> {
    pub run_id: RunId,
    // Absent for a run that is still going, or was killed, which only `show` can meet.
    #[schemars(with = "Outcome")]
    pub outcome: Option<Outcome>,
    #[schemars(with = "Reason")]
    pub reason: Option<Reason>,
    pub detail: Sanitised,
    pub verdict: Verdict,
    /// How strong the proof is. Absent unless the verdict is `proven`.
    pub evidence: Option<Evidence>,
    pub tree: Option<TreeId>,
    #[serde(serialize_with = "paths")]
    #[schemars(with = "Vec<String>")]
    pub changed: Vec<Change>,
    /// Paths outside the tree that the run changed. A dependency or build directory is one entry.
    pub changed_ignored: Vec<String>,
    /// What the run did to git, in words.
    pub changed_git: Vec<String>,
    #[serde(skip)]
    pub outside: ChangesOutsideTree,
    pub checks: Vec<CheckReport>,
    pub shown_by: Vec<Sanitised>,
    /// How many more tests show the change than are named.
    #[serde(skip)]
    pub more_shown: u32,
    pub suspicions: Vec<Suspicion>,
    /// The changed files that hold tests or their settings.
    #[serde(skip)]
    pub guarded: BTreeSet<Sanitised>,
    pub outputs: Vec<OutputFile>,
    pub pending: Vec<Pending>,
    pub text: String,
    pub usage: Spent,
    pub simulated: bool,
    pub read_only: bool,
    /// The project's directory in the run's worktree, if it has one.
    pub worktree: Option<Sanitised>,
    /// The worktree has changes that the person has not taken.
    #[serde(skip)]
    pub is_unapplied: bool,
    #[serde(skip)]
    pub driver: Option<DriverKind>,
    /// The MCP host that began it, if it is a session.
    #[serde(skip)]
    pub host: Option<Sanitised>,
    pub waivers: Vec<Waiver>,
    /// The MCP servers that the waiver `unconfined_server` is for.
    #[serde(skip)]
    pub unconfined_servers: Vec<String>,
    pub security_findings: Vec<SecurityFinding>,
    /// Where commands and checks connected to through the proxy, each as `HOST:PORT`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts_reached: BTreeSet<Sanitised>,
    /// The secrets whose mask made a call fail, each by its variable and its file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masks_in_the_way: Vec<Sanitised>,
    /// Changed tests that a person has accepted.
    pub accepted_tests: Vec<Sanitised>,
    #[serde(skip)]
    pub shortfalls: Vec<Shortfall>,
    #[serde(skip)]
    pub worked_ms: u64,
    /// The jobs that a pause has left running.
    #[serde(skip)]
    pub jobs: Vec<(JobId, Sanitised)>,
    #[serde(skip)]
    pub late_answer: Option<LateAnswer>,
    /// The files have been taken back since the run ended.
    #[serde(skip)]
    pub is_undone: bool,
    /// An undo or a swap was cut short, and the project is between two states.
    #[serde(skip)]
    pub is_midway: bool,
    #[serde(skip)]
    pub content: &'a dyn ContentStore,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckReport {
    pub name: Sanitised,
    pub command: Sanitised,
    pub origin: CheckOrigin,
    /// On the starting files, if it ran on them.
    pub ok_before: Option<bool>,
    /// On the final files, if it ran on them and has a say.
    pub ok: Option<bool>,
    pub exit_code: Option<i32>,
    /// Absent where only the exit code was judged.
    pub tests: Option<Tally>,
    pub flaky: bool,
    /// Why it could not start, where that is the set-up's fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cannot_start: Option<Sanitised>,
    #[serde(skip)]
    pub cwd: Sanitised,
    #[serde(skip)]
    pub tests_before: Option<Tally>,
    /// What it printed, if it failed and is not hidden.
    #[serde(skip)]
    pub failure_output: Option<Body>,
    pub tree: Option<TreeId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Pending {
    Approval {
        call_id: CallId,
        target: Sanitised,
        /// The whole command or diff.
        shown: String,
        places: Sanitised,
        risk: Sanitised,
        /// What the command would get beyond the usual sandbox.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        grants: Vec<String>,
    },
    /// A resume with a message answers it.
    Question {
        call_id: CallId,
        question: String,
        options: Vec<Sanitised>,
    },
    TestReview {
        tests: Vec<Sanitised>,
        changes: Vec<Review>,
    },
    CodeReview {
        suspicions: Vec<Suspicion>,
        /// The challenger's test, if that is among them. It is not in the project.
        challenge: Option<String>,
    },
    UnknownEffect {
        call_id: CallId,
        target: Sanitised,
        log: String,
        /// Since the call began, by anyone.
        #[serde(serialize_with = "paths")]
        #[schemars(with = "Vec<String>")]
        changed: Vec<Change>,
    },
}

impl Pending {
    fn all(
        state: &RunState,
        content: &dyn ContentStore,
        secrets: &Secrets,
    ) -> io::Result<Vec<Self>> {
        let unknown = state.calls.unknown.iter().map(|(&call_id, effect)| {
            let began_at = state.calls.past.get(&call_id).map_or(0, |call| call.began_at);
            let changed =
                probatum_workspace::changes_by_anyone(&state.timeline.spans[began_at..], content)?;
            Ok(Self::UnknownEffect {
                call_id,
                target: effect.target.clone(),
                log: content.get_text(effect.log)?,
                changed: masked(changed, secrets),
            })
        });
        let approval = state.calls.awaiting_approval().map(|(call_id, question)| {
            let ApprovalQuestion { target, shown, places, risk, grants, .. } = question.clone();
            Ok(Self::Approval {
                call_id,
                target,
                shown: content.get_text(shown)?,
                places,
                risk,
                grants: grants.phrases(),
            })
        });
        let changes = Review::pending(state, content)?;
        let tests: Vec<_> = changes.iter().map(|review| review.test.clone()).collect();
        let review = (!tests.is_empty()).then_some(Ok(Self::TestReview { tests, changes }));
        let suspicions = state.code_under_review();
        let is_challenged = suspicions.iter().any(|it| it.kind == SuspicionKind::Challenge);
        let challenge = state.code_review.challenge.as_ref().filter(|_| is_challenged);
        let challenge = challenge.map(|test| content.get_text(test.content)).transpose()?;
        let challenge = challenge.map(|text| secrets.mask(&text).into_owned());
        let code =
            (!suspicions.is_empty()).then_some(Ok(Self::CodeReview { suspicions, challenge }));
        let questions = state.questions.values().cloned().map(
            |QuestionToUser { call_id, question, options }| {
                Ok(Self::Question { call_id, question: content.get_text(question)?, options })
            },
        );
        unknown.chain(approval).chain(questions).chain(code).chain(review).collect()
    }
}

impl<'a> Report<'a> {
    pub fn of(
        environment: &Environment,
        run_id: RunId,
        state: &RunState,
        content: &'a dyn ContentStore,
    ) -> io::Result<Self> {
        let (ending, tree) = (state.ending.as_ref(), state.tree());
        let judgement = state.judgement.as_ref().filter(|_| ending.is_some());
        let accepted: BTreeSet<_> = state
            .reviews
            .iter()
            .filter(|((reviewed, _), accepted)| **accepted && Some(*reviewed) == tree)
            .map(|((_, test), _)| test.clone())
            .collect();
        let check = |check: &CheckState| {
            let counts = |result: &&CheckResult| {
                tree.is_some_and(|tree| {
                    result.applies_to(tree) && state.applies(check.terms.origin, tree)
                })
            };
            let last = check.latest.as_ref().filter(counts);
            CheckReport {
                name: check.terms.name.clone(),
                command: check.terms.command.clone(),
                origin: check.terms.origin,
                ok_before: check.baseline.as_ref().map(|result| result.ok),
                ok: last.map(|result| result.ok),
                exit_code: last.and_then(|result| result.exit_code),
                tests: last.and_then(|result| result.tests.clone()),
                flaky: last.is_some_and(|result| result.flaky),
                cannot_start: last.and_then(|result| result.cannot_start.clone()),
                cwd: check.terms.cwd.clone(),
                tests_before: check.baseline.as_ref().and_then(|result| result.tests.clone()),
                failure_output: last
                    .filter(|it| !it.ok && !check.terms.is_hidden())
                    .map(|it| it.output),
                tree: last.map(|result| result.tree),
            }
        };
        let in_worktree = state.terms.as_ref().filter(|terms| terms.worktree.is_some());
        let Changes { files, outside, secrets, .. } =
            Changes::of(environment, state, state.spans(), content)?;
        Ok(Self {
            run_id,
            changed_ignored: outside.ignored_paths(),
            changed_git: outside.git.clone(),
            outside,
            worktree: in_worktree.map(|terms| terms.project.clone()),
            is_unapplied: in_worktree.is_some()
                && !probatum_workspace::changes_by_anyone(state.timeline.unapplied(), content)?
                    .is_empty(),
            outcome: ending.map(|ending| ending.reason.outcome()),
            reason: ending.map(|ending| ending.reason),
            detail: ending.map(|ending| ending.detail.clone()).unwrap_or_default(),
            verdict: judgement.map_or(Verdict::Unproven, |judgement| judgement.verdict),
            evidence: judgement.and_then(|judgement| judgement.evidence),
            suspicions: judgement.map(|judgement| judgement.suspicions.clone()).unwrap_or_default(),
            guarded: state
                .checks
                .iter()
                .filter_map(|it| it.comparison_for(tree?))
                .flat_map(|it| it.guarded.clone())
                .collect(),
            more_shown: state
                .checks
                .iter()
                .filter_map(|it| it.comparison_for(tree?)?.more_shown)
                .sum(),
            tree,
            changed: masked(files, &secrets),
            checks: state.checks.iter().map(check).collect(),
            shown_by: judgement.map(|judgement| judgement.shown_by.clone()).unwrap_or_default(),
            unconfined_servers: state
                .terms
                .iter()
                .flat_map(|it| it.unconfined_servers.clone())
                .collect(),
            masks_in_the_way: state.masks_in_the_way.iter().cloned().collect(),
            security_findings: state.findings.clone(),
            hosts_reached: state.hosts_reached.clone(),
            outputs: judgement.map(|judgement| judgement.outputs.clone()).unwrap_or_default(),
            pending: Pending::all(state, content, &secrets)?,
            text: ending
                .map(|ending| content.get_text(ending.text))
                .transpose()?
                .unwrap_or_default(),
            usage: state.spent,
            simulated: state.terms.as_ref().is_some_and(|terms| terms.driver.simulated),
            read_only: state.terms.as_ref().is_some_and(|terms| terms.read_only),
            driver: state.driver(),
            host: state
                .terms
                .as_ref()
                .filter(|_| state.is_hosted())
                .map(|terms| terms.driver.model.clone()),
            waivers: state.terms.as_ref().map(|terms| terms.waivers.clone()).unwrap_or_default(),
            shortfalls: judgement.map(|judgement| judgement.shortfalls.clone()).unwrap_or_default(),
            accepted_tests: accepted.into_iter().collect(),
            worked_ms: state.worked_ms,
            late_answer: ending.and_then(|ending| ending.answer),
            is_midway: state.timeline.restoring.is_some() || state.timeline.trial.is_some(),
            jobs: state.running_jobs.iter().map(|(id, job)| (*id, job.command.clone())).collect(),
            is_undone: state.is_undone(),
            content,
        })
    }

    /// Whether there is anything for an undo to take back.
    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty() || !self.outside.is_empty()
    }

    /// For a run whose record could not be kept to its end.
    pub fn failed_with(self, detail: Sanitised) -> Self {
        let (outcome, reason) = (Some(Outcome::Failed), Some(Reason::RuntimeError));
        Self { outcome, reason, detail, verdict: Verdict::Unproven, evidence: None, ..self }
    }
}

fn masked(changes: Vec<Change>, secrets: &Secrets) -> Vec<Change> {
    let mask = |change: Change| Change { path: text::masked(&change.path, secrets), ..change };
    changes.into_iter().map(mask).collect()
}

fn paths<S: Serializer>(changes: &[Change], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(changes.iter().map(|change| change.path.to_string_lossy()))
}
