//! Tells a run's events to a person, as they happen or afterwards.

use crate::text::name_of;
use std::sync::Arc;

use probatum_core::{
    Body, CallId, CheckOrigin, CheckResult, Compaction, ContentStore, DriverKind, Event, Lane,
    LoopPosition, LoopState, Plan, Record, RecordedTerms, Restore, RunId, RunState, RuntimeTool,
    Spent, Trial,
};
use probatum_runtime::{Report, StreamUpdate};
use probatum_store::Store;
use serde_json::Value;

use super::shown_replies::ShownReplies;
use super::text::{self, BAD, FAINT, GOOD, STRONG, WARY, paint};
use super::{pending, summary};

const DIFF_LINES: usize = 40;
const OUTPUT_LINES: usize = 8;
const WIDEST: usize = 160;

pub struct EventRenderer {
    store: Arc<Store>,
    sink: Box<dyn TextSink>,
    is_live: bool,
    /// The reply under way has been streamed, so it is not told again from the record.
    has_streamed: bool,
    /// The step that the last lines were about.
    lane: Option<Lane>,
    spent: Spent,
    replies: ShownReplies,
    /// The person has just seen this call's diff.
    approved: Option<CallId>,
}

impl EventRenderer {
    pub fn new(sink: Box<dyn TextSink>, store: Arc<Store>, is_live: bool) -> Self {
        Self {
            store,
            sink,
            is_live,
            has_streamed: false,
            lane: None,
            spent: Spent::default(),
            replies: ShownReplies::default(),
            approved: None,
        }
    }

    pub fn stream(&mut self, streamed: StreamUpdate<'_>) {
        match streamed {
            StreamUpdate::Waiting => self.status("thinking"),
            StreamUpdate::Reasoning(_) => {}
            StreamUpdate::Text(piece) => {
                self.has_streamed = true;
                self.sink.stream(&text::block(piece));
            }
        }
    }

    pub fn end_output(&mut self) {
        self.sink.end_output();
    }

    /// Tells the final answer, unless the model has just said it.
    pub fn answer(&mut self, report: &Report<'_>) {
        self.sink.end_output();
        let news = self.replies.unshown_part_of(&report.text);
        if !news.trim().is_empty() {
            self.sink.reply(&text::block(news.trim()));
        }
    }

    pub fn conclude(&mut self, report: &Report<'_>) {
        self.answer(report);
        report.pending.iter().flat_map(pending::describe).for_each(|line| self.sink.line(&line));
        self.sink.line(&format!("\n{}", summary::of(report)));
    }

    pub fn event(&mut self, record: &Record, state: &RunState) {
        self.spent = state.spent;
        if matches!(
            record.event,
            Event::ModelReplied { .. }
                | Event::CallFinished { .. }
                | Event::ApprovalRequested { .. }
        ) {
            self.turn_to(record.lane, state);
        }
        match &record.event {
            Event::StepStarted { step, assignment: Some(assignment), .. } => {
                self.lane = Some(Lane(*step));
                self.sink.line(&paint(
                    STRONG,
                    text::line(&format!("▸ {} · {}", assignment.name, assignment.agent)),
                ));
            }
            Event::StepFinished { output, .. } => self.replies.step_finished(*output),
            Event::LoopState(LoopPosition { state: LoopState::Ended(_), .. }) => {}
            Event::LoopState(LoopPosition { state, iteration, .. }) => {
                self.note(&format!("{}, iteration {iteration}", name_of(state)))
            }
            Event::VerificationFailed { iteration, .. } => {
                self.notice(&format!("↻ verification {iteration} failed"))
            }
            Event::RunStarted(terms) => {
                self.opening("run", record.run_id, terms, Some(terms.prompt))
            }
            Event::RunResumed { terms, message } => {
                self.opening("resumed run", record.run_id, terms, *message)
            }
            Event::MessageQueued { text, .. } => self.said(*text),
            Event::StepStarted { repair: repair @ 1.., .. } => {
                let most = state.terms.as_ref().map_or(0, |terms| terms.limits.max_repairs);
                self.notice(&format!("↻ sent back with the evidence: repair {repair} of {most}"));
            }
            Event::ContextCompacted(Compaction { tokens_before, tokens_after, .. }) => {
                self.note(&format!(
                    "shortened the history from about {tokens_before} to {tokens_after} tokens"
                ));
            }
            Event::ContextCompactionFailed { reason, .. } => {
                self.notice(&format!("! the history cannot be shortened enough: {reason}"))
            }
            Event::ImagesWithdrawn { reason } => {
                self.notice(&format!("↻ asking again without the images that were read: {reason}"))
            }
            Event::ReasoningWithdrawn { reason } => {
                self.notice(&format!("↻ asking again without the earlier reasoning: {reason}"))
            }
            Event::ModeChanged { mode } if !self.is_live => {
                self.note(&format!("mode {}", name_of(mode)))
            }
            Event::PlanningSet { is_planning: true } => {
                self.note("planning: nothing can change until you accept a plan")
            }
            Event::PlanningSet { is_planning: false } => self.note("the planning is over"),
            Event::ConversationRewound { .. } => self.note("the conversation was rewound"),
            Event::ApplyFinished { .. } => self.note("applied to your own files"),
            Event::EditSettled { call_id, applied } => {
                self.note(&format!(
                    "{call_id} was cut short, and has been {}",
                    if *applied { "completed" } else { "taken back" }
                ));
            }
            Event::EffectReconciled { call_id, finding } => {
                self.note(&format!("{call_id} was reconciled as {}", name_of(finding)))
            }
            Event::RestoreStarted { restore, .. } => self.note(&match restore {
                Restore::Undo { to: None } => "undo".to_owned(),
                Restore::Undo { to: Some(call) } => format!("undo, back to before {call}"),
                Restore::Redo => "redo".to_owned(),
            }),
            Event::RunFinished { outcome, reason, .. } if !self.is_live => {
                self.note(&format!("{}: {}", name_of(outcome), name_of(reason)))
            }
            Event::ModelRetried { wait_ms, reason, .. } => {
                let notice =
                    format!("↻ asking the model again in {}: {reason}", text::duration(*wait_ms));
                self.notice(&notice);
                self.status("waiting to retry");
            }
            Event::ModelReplied { text: said, .. } => {
                self.replies.shown(*said);
                if !std::mem::take(&mut self.has_streamed) && said.bytes > 0 {
                    self.sink.reply(&text::block(self.body(*said).trim()));
                }
            }
            Event::ApprovalSettled { call_id, .. } if self.is_live => {
                self.approved = Some(*call_id)
            }
            // A wrapped command has the terminal to itself.
            Event::CallStarted { tool, .. } if tool.as_str() == RuntimeTool::Command.name() => {
                self.end_output()
            }
            Event::CallStarted { tool, target, .. } => self.status(&format!("{tool} {target}")),
            // The summary follows at once.
            Event::CallFinished { .. } if state.driver() == Some(DriverKind::Check) => {}
            Event::CallFinished { call_id, tool, target, ok, result, .. } => {
                self.call(
                    *call_id,
                    tool.as_str(),
                    target.as_str(),
                    *ok,
                    &serde_json::from_str(&self.body(*result)).unwrap_or_default(),
                );
            }
            // Nothing waits for a baseline.
            Event::CheckStarted { trial: Some(Trial::Start), .. } => {}
            Event::CheckStarted { name, .. } => self.status(&format!("check {name}")),
            Event::CheckFinished(result) => self.check(result),
            Event::TrialFinished { displaced: Some(shelf) } => self.note(&text::line(&format!(
                "files that changed while they stood in are kept in {shelf}"
            ))),
            Event::TestsReviewed { tests, accepted, .. } => {
                self.note(&format!(
                    "the change to {} was {}",
                    text::count(tests.len() as u64, "test"),
                    if *accepted { "accepted" } else { "refused" }
                ));
            }
            Event::CodeReviewed { accepted, .. } => self.note(if *accepted {
                "the suspicious code was accepted"
            } else {
                "the suspicious code was refused"
            }),
            Event::HostsReached { reached, .. } if !reached.is_empty() => {
                let hosts = Vec::from_iter(reached.iter().map(|host| host.as_str()));
                self.note(&text::line(&format!(
                    "reached {}",
                    text::shorten(&hosts.join(", "), WIDEST)
                )))
            }
            Event::SecurityFinding(finding) => {
                self.notice(&format!("! security finding: {}", finding.detail))
            }
            Event::NotePosted(note) => self.note(&text::line(&format!(
                "{}: {}",
                note.kind,
                text::shorten(&self.body(note.text), WIDEST)
            ))),
            Event::PlanUpdated { plan, .. } => self.plan(*plan),
            _ => {}
        }
    }

    /// Parallel steps take turns on the screen, so each change of step is marked.
    fn turn_to(&mut self, lane: Option<Lane>, state: &RunState) {
        if std::mem::replace(&mut self.lane, lane) != lane
            && let Some((name, _)) =
                state.progress.lanes.iter().find(|(_, own)| Some(**own) == lane)
        {
            self.sink.line(&paint(FAINT, text::line(&format!("▸ {name}"))));
        }
    }

    fn notice(&mut self, notice: &str) {
        self.sink.line(&paint(WARY, text::line(notice)));
    }

    fn note(&mut self, note: &str) {
        self.sink.line(&paint(FAINT, format!("· {note}")));
    }

    pub fn opening(&mut self, what: &str, run: RunId, terms: &RecordedTerms, said: Option<Body>) {
        let (driver, backend) = (&terms.driver, terms.sandbox.backend);
        let simulated = if driver.simulated { " (simulated)" } else { "" };
        let mut lines = vec![
            format!("{what} {run} in {}", text::path(terms.project.as_str().as_ref())),
            match driver.kind {
                DriverKind::Check => format!("sandbox {backend}"),
                _ => format!(
                    "{}/{}{simulated} · sandbox {backend} · mode {}",
                    driver.provider,
                    driver.model,
                    name_of(terms.mode)
                ),
            },
        ];
        if let Some(worktree) = &terms.worktree {
            lines.push(format!("a worktree of {}, which the run leaves alone", worktree.original));
            lines.extend(
                worktree
                    .left_behind
                    .iter()
                    .map(|path| format!("not copied: {path} (too large, or unreadable)")),
            );
        }
        lines.extend(terms.grants.phrases().iter().map(|grant| format!("granted: {grant}")));
        lines.extend(terms.checks.iter().map(|check| match check.origin {
            CheckOrigin::Declared => format!("check: {}", check.command),
            CheckOrigin::Detected => {
                format!("check: {} (detected)", check.command)
            }
        }));
        let unchecked = match terms.read_only {
            true => "read-only: no change, and no checks",
            false => "no checks, so nothing can be proven",
        };
        lines.extend(terms.checks.is_empty().then(|| unchecked.to_owned()));
        lines.iter().for_each(|line| self.sink.line(&paint(FAINT, text::line(line))));
        self.sink.line("");
        if let Some(said) = said {
            self.said(said);
        }
        for image in &terms.images {
            self.note(&format!("with an image of {} by {} pixels", image.width, image.height));
        }
        self.status("reading the project");
    }

    fn said(&mut self, message: Body) {
        let message = self.body(message);
        let message = if self.is_live { text::shorten(&message, WIDEST) } else { message };
        for line in message.trim().lines() {
            self.sink.line(&paint(STRONG, text::line(&format!("> {line}"))));
        }
    }

    fn call(&mut self, id: CallId, tool: &str, target: &str, ok: bool, result: &Value) {
        let field = |name: &str| result[name].as_str().unwrap_or_default();
        // A verdict's checks have lines of their own.
        let target = if result["checks"].is_array() { "" } else { target };
        let note = match (ok, field("state")) {
            // What follows the cause is advice for the model.
            (false, _) if tool == RuntimeTool::Finish.name() => {
                text::shorten(field("message").split(". ").next().unwrap_or_default(), 2 * WIDEST)
            }
            (false, _) => text::shorten(field("message"), 2 * WIDEST),
            (true, "pending") => format!("still running as {}", field("job_id")),
            (true, _) => String::new(),
        };
        // Looking back, a person needs the ids for `undo --to`.
        let name = if self.is_live { tool.to_owned() } else { format!("{id} {tool}") };
        self.step(ok, &name, &text::shorten(target, WIDEST), &note);
        if !ok {
            self.tail(&format!("{}\n{}", field("stdout"), field("stderr")));
        } else if tool != RuntimeTool::Diff.name() && self.approved != Some(id) {
            self.diff(field("diff"));
        }
    }

    fn check(&mut self, result: &CheckResult) {
        let ending = match result.exit_code {
            Some(0) if result.ok => "passed".to_owned(),
            Some(0) => "exited 0 without a pass".to_owned(),
            Some(code) => format!("failed with exit code {code}"),
            None => "ran out of time".to_owned(),
        };
        let files = match result.trial {
            _ if result.reused_from.is_some() => " on the starting files, in an earlier run",
            _ if result.baseline => " on the starting files",
            Some(Trial::TreeAlone) => " on a clean copy of the new code",
            Some(Trial::Challenge) => " with the challenger's test",
            Some(Trial::OldCode) => " with the new tests on the old code",
            Some(_) => " with the original tests on the new code",
            None => "",
        };
        let tally = result.tests.as_ref().map(|tally| format!(" ({tally})")).unwrap_or_default();
        // The new tests are meant to fail on the old code.
        if matches!(result.trial, Some(Trial::OldCode | Trial::Challenge)) {
            return self
                .note(&text::line(&format!("check {} {ending}{files}{tally}", result.name)));
        }
        self.step(
            result.ok,
            "check",
            result.name.as_str(),
            &format!("{ending}{files}{tally}, {}", text::duration(result.duration_ms)),
        );
        if !result.ok && !result.baseline {
            self.tail(&self.body(result.output));
        }
    }

    fn plan(&mut self, plan: Body) {
        let Ok(Plan { steps, done_when, done }) = serde_json::from_str(&self.body(plan)) else {
            return;
        };
        for (index, step) in steps.iter().enumerate() {
            let step = text::line(&format!("{}. {step}", index + 1));
            self.sink.line(&match index < done {
                true => format!("  {} {}", paint(GOOD, "✓"), paint(FAINT, step)),
                false => format!("  ○ {step}"),
            });
        }
        for condition in done_when.iter().filter(|_| done == 0) {
            self.sink.line(&format!("  done when: {}", text::line(condition)));
        }
    }

    fn step(&mut self, ok: bool, name: &str, target: &str, note: &str) {
        let mut line = format!(
            "{} {}",
            if ok { paint(GOOD, "✓") } else { paint(BAD, "✗") },
            paint(STRONG, text::line(&text::shorten(name, WIDEST)))
        );
        line.extend((!target.is_empty()).then(|| format!(" {}", text::line(target))));
        line.extend((!note.is_empty()).then(|| paint(FAINT, format!(" · {}", text::line(note)))));
        self.sink.line(&line);
    }

    fn tail(&mut self, output: &str) {
        let lines: Vec<_> =
            output.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
        for line in &lines[lines.len().saturating_sub(OUTPUT_LINES)..] {
            self.sink
                .line(&paint(FAINT, format!("  │ {}", text::line(&text::shorten(line, WIDEST)))));
        }
    }

    fn diff(&mut self, diff: &str) {
        // The call's own line has named a single file already.
        let is_one_file = !diff.contains("\ndiff --git ");
        let hunks =
            diff.find("\n@@").filter(|_| is_one_file).map_or(diff, |header| &diff[header + 1..]);
        let mut lines = text::diff(hunks);
        lines.by_ref().take(DIFF_LINES).for_each(|line| self.sink.line(&format!("  {line}")));
        if let more @ 1.. = lines.count() {
            self.sink.line(&paint(FAINT, format!("  … {}", text::count(more as u64, "more line"))));
        }
    }

    fn status(&mut self, doing: &str) {
        let doing = text::line(&text::shorten(doing, WIDEST));
        self.sink.status(&text::spending(&self.spent), &doing);
    }

    fn body(&self, body: Body) -> String {
        self.store.get_text(body).unwrap_or_else(|error| format!("[{error}]"))
    }
}

/// Where a run is told to a person. All text is safe already.
pub trait TextSink: Send {
    fn line(&mut self, line: &str);

    /// All that the model said in a turn.
    fn reply(&mut self, reply: &str) {
        self.line(reply);
    }

    /// A piece of what the model is saying.
    fn stream(&mut self, text: &str);

    fn status(&mut self, spending: &str, doing: &str);

    /// Ends what is under way, so that something else can be written.
    fn end_output(&mut self);
}
