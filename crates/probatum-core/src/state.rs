//! A run's state, which is a fold over its events and nothing else.

mod calls;
mod code_review;
mod progress;
mod timeline;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;

pub use calls::{Calls, OpenCall, PastCall, Receipt};
pub use code_review::CodeReview;
pub use progress::{FlowProgress, StepProgress};
pub use timeline::{Span, Timeline, UnfinishedRestore};

use crate::{
    ApprovalAnswer, Body, CallId, Caller, CheckResult, CheckTerms, Comparison, Digest, DriverKind,
    EffectKind, Event, GitFindingDuties, JobId, Judgement, Lane, LoopDetector, Mode, Note,
    QuestionToUser, Reason, Record, RecordedTerms, RuntimeTool, Sanitised, SecurityFinding, Spent,
    StoredImage, TestHistory, TreeId, Trial,
};

const RECENT_JOBS: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct RunState {
    /// The last event folded in.
    pub seq: u64,
    pub started_ms: i64,
    pub latest_ms: i64,
    /// The time in which some process was driving the run.
    pub worked_ms: u64,
    pub terms: Option<RecordedTerms>,
    /// In place of the terms' own.
    pub changed_mode: Option<Mode>,
    pub is_planning: bool,
    /// The events that the model is to forget.
    pub rewound: Vec<Range<u64>>,
    pub spent: Spent,
    pub repeats: LoopDetector,
    pub calls: Calls,
    pub progress: FlowProgress,
    /// The content that was last read or written, by path: in each lane, and in any.
    seen: HashMap<(Option<Lane>, String), Digest>,
    pub prompt_images: Vec<StoredImage>,
    /// The images that calls have returned, by their hash.
    pub images: HashMap<Digest, StoredImage>,
    pub last_job: u32,
    pub running_jobs: BTreeMap<JobId, RunningJob>,
    /// The last few jobs of calls that have ended, oldest first.
    pub ended_jobs: VecDeque<EndedJob>,
    pub networked_jobs: HashSet<JobId>,
    pub hosts_reached: BTreeSet<Sanitised>,
    pub timeline: Timeline,
    /// Version 0.1.0 started one of its commands, and so nothing outside the tree was kept.
    pub has_unlogged_commands: bool,
    /// A call that can change the tree has started, so it is too late for a baseline.
    pub has_mutated: bool,
    /// The calls that may have changed something beyond the project.
    pub external_calls: BTreeSet<CallId>,
    pub checks: Vec<CheckState>,
    /// When the last check began.
    check_began_ms: i64,
    /// Whether a person accepted the change to a test, in one tree.
    pub reviews: HashMap<(TreeId, Sanitised), bool>,
    pub code_review: CodeReview,
    /// Whether it was in a chat, if the caller's last word was that it has answered a question.
    pub answered_in_chat: Option<bool>,
    /// What the model of each lane has asked, until the user has spoken.
    pub questions: BTreeMap<Option<Lane>, QuestionToUser>,
    /// The user has asked for the checks since the model last spoke.
    pub is_check_requested: bool,
    /// The jobs of hidden checks.
    pub hidden_jobs: HashSet<JobId>,
    pub findings: Vec<SecurityFinding>,
    /// The secrets whose mask has made a call fail.
    pub masks_in_the_way: BTreeSet<Sanitised>,
    pub plants: GitFindingDuties,
    pub declared_outputs: Vec<String>,
    pub plan: Option<Body>,
    /// The latest durable plan.
    pub goal: Option<Body>,
    pub notes: Vec<Note>,
    pub judgement: Option<Judgement>,
    /// Absent while the run is going, and after it was killed.
    pub ending: Option<RunEnding>,
}

#[derive(Debug, Clone)]
pub struct RunningJob {
    /// Absent for a check.
    pub call: Option<CallId>,
    pub command: Sanitised,
    pub is_read_only: bool,
}

#[derive(Debug, Clone)]
pub struct EndedJob {
    pub id: JobId,
    pub command: Sanitised,
    pub exit_code: Option<i32>,
}

#[derive(Debug, Clone)]
pub struct CheckState {
    pub terms: CheckTerms,
    pub baseline: Option<CheckResult>,
    pub latest: Option<CheckResult>,
    pub latest_began_ms: i64,
    /// The latest result of each kind of trial.
    pub on_old_code: Option<CheckResult>,
    pub original: Option<CheckResult>,
    pub on_tree_alone: Option<CheckResult>,
    comparison: Option<Comparison>,
}

impl CheckState {
    /// It lapses with the result that it was made from.
    pub fn comparison_for(&self, tree: TreeId) -> Option<&Comparison> {
        self.comparison.as_ref().filter(|comparison| comparison.tree == tree)
    }

    /// The baseline stays, since it speaks of the start.
    fn outdate(&mut self) {
        (self.latest, self.comparison, self.on_old_code, self.original) = (None, None, None, None);
        self.on_tree_alone = None;
    }

    pub fn courses(&self, tree: TreeId) -> &[TestHistory] {
        self.comparison_for(tree).map_or(&[], |comparison| &comparison.tests)
    }
}

#[derive(Debug, Clone)]
pub struct RunEnding {
    pub reason: Reason,
    pub detail: Sanitised,
    pub text: Body,
    /// How long the timeline was. An undo comes after that.
    pub ended_at: usize,
    /// A person has since had a word on changed tests or suspicious code, so the verdict may be another now.
    pub is_reviewed: bool,
    pub answer: Option<LateAnswer>,
}

/// What a person has last answered since the run stopped.
#[derive(Debug, Clone, Copy)]
pub struct LateAnswer {
    /// Absent for a review.
    pub call: Option<CallId>,
    pub is_approved: bool,
}

impl RunState {
    pub fn apply(&mut self, record: &Record) {
        self.keep_time(record);
        self.timeline.apply(record);
        self.plants.apply(&record.event);
        self.code_review.apply(&record.event, self.judgement.as_ref());
        self.progress.apply(record, self.ending.as_ref().map(|ending| ending.reason));
        self.calls.apply(record, self.timeline.spans.len(), &mut self.spent);
        match &record.event {
            Event::RunStarted(terms) => {
                let unrun = |terms: &CheckTerms| CheckState {
                    terms: terms.clone(),
                    baseline: None,
                    latest: None,
                    latest_began_ms: 0,
                    on_old_code: None,
                    original: None,
                    on_tree_alone: None,
                    comparison: None,
                };
                self.checks = terms.checks.iter().map(unrun).collect();
                self.prompt_images.clone_from(&terms.images);
                self.terms = Some(RecordedTerms::clone(terms));
            }
            Event::RunResumed { terms, message } => {
                self.questions.retain(|_, _| message.is_none());
                self.terms = Some(RecordedTerms::clone(terms));
                (self.ending, self.repeats) = (None, LoopDetector::default());
                self.spent.forgive_unknowns();
                self.changed_mode = None;
            }
            Event::ModeChanged { mode } => self.changed_mode = Some(*mode),
            Event::PlanningSet { is_planning } => self.is_planning = *is_planning,
            Event::ConversationRewound { from_seq } => {
                self.rewound.push(*from_seq..record.seq);
                (self.plan, self.goal) = (None, None);
                self.questions.clear();
            }
            Event::ApprovalSettled { call_id, answer, .. } => {
                let is_approved = *answer != ApprovalAnswer::No;
                self.note_answer(LateAnswer { call: Some(*call_id), is_approved })
            }
            Event::StepStarted { step, .. } => self.spent.steps = *step,
            Event::ModelRetried { usage: usage @ Some(_), cost_usd, .. } => {
                self.spent.bill(*usage, *cost_usd)
            }
            Event::ModelAbandoned { usage, cost_usd } => self.spent.bill(Some(*usage), *cost_usd),
            Event::ModelReplied { usage, cost_usd, .. } => {
                self.spent.turns += 1;
                (self.answered_in_chat, self.is_check_requested) = (None, false);
                self.spent.bill(*usage, *cost_usd);
            }
            Event::CallStarted { call_id, effects, writes, .. } => {
                self.has_mutated |= effects.iter().any(|effect| effect.mutates());
                self.has_unlogged_commands |= effects.contains(&EffectKind::Process)
                    && self.terms.as_ref().is_some_and(|terms| terms.sandbox.writes.is_none());
                let writes_outside = writes.iter().any(|file| file.path.as_str().starts_with('/'));
                let reaches_out =
                    |kind| matches!(kind, &EffectKind::Network | &EffectKind::External);
                if writes_outside || effects.iter().any(reaches_out) {
                    self.external_calls.insert(*call_id);
                }
            }
            Event::CallFinished { ok, seen, fingerprint, image, masks_in_the_way, .. } => {
                self.masks_in_the_way.extend(masks_in_the_way.iter().cloned());
                self.images.extend(image.map(|image| (image.body.sha256, image)));
                for lane in [record.lane, None] {
                    let keyed =
                        seen.iter().map(|file| ((lane, file.path.to_string()), file.sha256));
                    self.seen.extend(keyed);
                }
                if let Some(fingerprint) = fingerprint {
                    self.repeats.note(*fingerprint, *ok);
                }
            }
            Event::JobStarted { job_id, call_id, command, network, read_only } => {
                self.networked_jobs.extend(network.then_some(*job_id));
                self.last_job = job_id.0;
                self.running_jobs.insert(
                    *job_id,
                    RunningJob {
                        call: *call_id,
                        command: command.clone(),
                        is_read_only: *read_only,
                    },
                );
            }
            Event::JobFinished { job_id, exit_code } => self.note_exit(*job_id, *exit_code),
            Event::HostsReached { reached, .. } => {
                self.hosts_reached.extend(reached.iter().cloned())
            }
            Event::UserAsked(question) => {
                drop(self.questions.insert(record.lane, question.clone()))
            }
            Event::MessageQueued { .. } => drop(self.questions.remove(&record.lane)),
            Event::EffectUnknown { effect, .. } => {
                self.running_jobs.retain(|id, _| Some(*id) != effect.job_id)
            }
            Event::CheckStarted { name, trial, job_id, .. } => {
                if trial.is_none() {
                    self.check_began_ms = record.time_ms;
                }
                self.last_job = self.last_job.max(job_id.map_or(0, |job| job.0));
                let is_hidden = self.check_mut(name).is_some_and(|check| check.terms.is_hidden());
                self.hidden_jobs.extend(job_id.filter(|_| is_hidden));
            }
            Event::CallRequested { caller: Caller::Host, .. } => self.answered_in_chat = None,
            Event::CallRequested { caller: Caller::User, tool, .. }
                if tool.as_str() != RuntimeTool::Bash.name() =>
            {
                (self.answered_in_chat, self.is_check_requested) = (None, true)
            }
            Event::QuestionAnswered { in_chat } => self.answered_in_chat = Some(*in_chat),
            Event::CodeReviewed { accepted, .. } => {
                self.note_answer(LateAnswer { call: None, is_approved: *accepted })
            }
            Event::TreeObserved { outside, .. } if outside.outdates_checks => {
                self.checks.iter_mut().for_each(CheckState::outdate)
            }
            Event::CheckFinished(result) => self.note_check(result),
            Event::TestsCompared(comparison) => {
                if let Some(check) = self.check_mut(&comparison.check) {
                    check.comparison = Some(comparison.clone());
                }
            }
            Event::TestsReviewed { tree, tests, accepted } => {
                self.reviews.extend(tests.iter().map(|test| ((*tree, test.clone()), *accepted)));
                self.note_answer(LateAnswer { call: None, is_approved: *accepted });
            }
            Event::SecurityFinding(finding) => self.findings.push(finding.clone()),
            Event::PlanUpdated { plan, durable } => {
                self.plan = Some(*plan);
                self.goal = durable.then_some(*plan).or(self.goal);
            }
            Event::NotePosted(note) => self.notes.push(note.clone()),
            Event::OutputsDeclared { paths } => self.declared_outputs.clone_from(paths),
            Event::VerdictReached(judgement) => self.judgement = Some(judgement.clone()),
            Event::RunFinished { reason, detail, text, .. } => {
                let (reason, detail, text) = (*reason, detail.clone(), *text);
                let ended_at = self.timeline.spans.len();
                self.ending = Some(RunEnding {
                    reason,
                    detail,
                    text,
                    ended_at,
                    is_reviewed: false,
                    answer: None,
                });
            }
            _ => {}
        }
    }

    fn keep_time(&mut self, record: &Record) {
        match record.event {
            Event::RunStarted(_) => self.started_ms = record.time_ms,
            Event::RunResumed { .. } => {}
            _ if self.ending.is_some() => {}
            _ => self.worked_ms += u64::try_from(record.time_ms - self.latest_ms).unwrap_or(0),
        }
        (self.seq, self.latest_ms) = (record.seq, record.time_ms);
    }

    fn note_answer(&mut self, answer: LateAnswer) {
        if let Some(ending) = &mut self.ending {
            ending.is_reviewed |= answer.call.is_none();
            ending.answer = Some(answer);
        }
    }

    fn note_exit(&mut self, id: JobId, exit_code: Option<i32>) {
        if let Some(RunningJob { call: Some(_), command, .. }) = self.running_jobs.remove(&id) {
            self.ended_jobs.push_back(EndedJob { id, command, exit_code });
            self.ended_jobs.drain(..self.ended_jobs.len().saturating_sub(RECENT_JOBS));
        }
    }

    /// What an edit of `path` is fenced to. A lane's own view comes first, so that it cannot write over another's work.
    pub fn seen(&self, lane: Option<Lane>, path: &Sanitised) -> Option<Digest> {
        [lane, None].into_iter().find_map(|lane| self.seen.get(&(lane, path.to_string())).copied())
    }

    /// For a job that is running, or one of the last that a call started.
    pub fn command_of(&self, job: JobId) -> Option<&Sanitised> {
        let ended = || self.ended_jobs.iter().find(|ended| ended.id == job).map(|it| &it.command);
        self.running_jobs.get(&job).map(|running| &running.command).or_else(ended)
    }

    /// Whether the files have been taken back since the run ended.
    pub fn is_undone(&self) -> bool {
        let last = self.timeline.undos.last();
        last.is_some_and(|undo| self.ending.as_ref().is_none_or(|it| undo.start >= it.ended_at))
    }

    /// Absent until the run has begun.
    pub fn driver(&self) -> Option<DriverKind> {
        self.terms.as_ref().map(|terms| terms.driver.kind)
    }

    pub fn is_hosted(&self) -> bool {
        self.driver() == Some(DriverKind::Host)
    }

    fn check_mut(&mut self, name: &Sanitised) -> Option<&mut CheckState> {
        self.checks.iter_mut().find(|check| check.terms.name == *name)
    }

    fn note_check(&mut self, result: &CheckResult) {
        let began_ms = self.check_began_ms;
        let Some(check) = self.check_mut(&result.name) else { return };
        if result.baseline {
            check.baseline = Some(result.clone());
        }
        match result.trial {
            None => {
                (check.latest, check.comparison) = (Some(result.clone()), None);
                check.latest_began_ms = began_ms;
            }
            Some(Trial::OldCode) => check.on_old_code = Some(result.clone()),
            Some(Trial::OriginalTests) => check.original = Some(result.clone()),
            Some(Trial::TreeAlone) => check.on_tree_alone = Some(result.clone()),
            Some(Trial::Start | Trial::Challenge) => {}
        }
    }

    /// The outputs that must exist: the user's, then the caller's.
    pub fn outputs(&self) -> BTreeSet<&str> {
        let users = self.terms.iter().flat_map(|terms| &terms.outputs);
        users.chain(&self.declared_outputs).map(String::as_str).collect()
    }

    /// The timeline up to the run's end, or so far.
    pub fn spans(&self) -> &[Span] {
        let spans = &self.timeline.spans;
        &spans[..self.ending.as_ref().map_or(spans.len(), |ending| ending.ended_at)]
    }

    /// The tree at the run's end, or as it was last seen.
    pub fn tree(&self) -> Option<TreeId> {
        let last = self.spans().last().map(|span| span.to);
        last.or(self.timeline.first).map(|snapshot| snapshot.tree)
    }
}
