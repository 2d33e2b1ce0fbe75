//! `/checkpoints`, `/diff`, `/undo`, `/rewind` and `/redo`. A checkpoint is the files just before a call that changed them.

use probatum_core::{
    Author, Body, CallId, ContentStore, Event, MessageSender, Restore, RunState, Span,
};
use probatum_render::outside_tree;
use probatum_render::text::{self, FAINT, STRONG, paint};
use probatum_runtime::{Changes, Failure, RestoreMode, RunError};
use probatum_workspace::{ChangesOutsideTree, changes};

use super::ChatController;
use crate::slash_commands::RestoreTarget;
use crate::{ChatUpdate, mentions};

const MOST_LISTED: usize = 50;
const MOST_DIFF_LINES: usize = 2000;
const WIDEST: usize = 60;

/// One of the user's messages, and the calls that changed files for it.
struct MessageCheckpoints {
    message: Body,
    checkpoints: Vec<Checkpoint>,
}

struct HeardMessage {
    seq: u64,
    text: Body,
    /// The last one before it.
    last_call: CallId,
    asks_for_a_plan: bool,
}

struct Checkpoint {
    call: CallId,
    is_undone: bool,
}

/// What the files went through from the start of `call` to that of the next.
fn spans_of(call: CallId, state: &RunState) -> &[Span] {
    let mut starts = state.calls.past.range(call..).map(|(_, call)| call.began_at);
    let (spans, start) = (&state.timeline.spans, starts.next().unwrap_or_default());
    spans.get(start..starts.next().unwrap_or(spans.len())).unwrap_or_default()
}

fn own_spans_of(call: CallId, state: &RunState) -> Vec<Span> {
    spans_of(call, state).iter().filter(|span| span.author == Author::Run).copied().collect()
}

impl ChatController {
    fn checkpoints_by_message(&self, state: &RunState) -> Result<Vec<MessageCheckpoints>, Failure> {
        let (mut messages, mut undos, mut last) = (Vec::new(), Vec::new(), CallId(0));
        self.store.read_after(self.run_id()?, 0, |entry| {
            let begin = |message| MessageCheckpoints { message, checkpoints: Vec::new() };
            match entry.record.event {
                Event::RunStarted(terms) => messages.push(begin(terms.prompt)),
                Event::RunResumed { message: Some(text), .. }
                | Event::MessageQueued { text, .. } => messages.push(begin(text)),
                Event::CallStarted { call_id: call, .. } if call > last => {
                    last = call;
                    let spans = own_spans_of(call, state);
                    let has_changed = spans.iter().any(|span| span.from != span.to)
                        || !ChangesOutsideTree::of(&spans, &*self.store)?.is_empty();
                    if let Some(of_message) = messages.last_mut().filter(|_| has_changed) {
                        of_message.checkpoints.push(Checkpoint { call, is_undone: false });
                    }
                }
                Event::RestoreStarted { restore: Restore::Undo { to }, .. } => {
                    undos.push(to.unwrap_or(CallId(0))..=last)
                }
                Event::RestoreStarted { restore: Restore::Redo, .. } => drop(undos.pop()),
                _ => {}
            }
            Ok::<_, Failure>(())
        })?;
        for checkpoint in messages.iter_mut().flat_map(|of_message| &mut of_message.checkpoints) {
            checkpoint.is_undone = undos.iter().any(|undo| undo.contains(&checkpoint.call));
        }
        messages.retain(|of_message| !of_message.checkpoints.is_empty());
        Ok(messages)
    }

    pub(super) fn list_checkpoints(&self) -> Result<(), Failure> {
        let (state, mut rows) = (self.state()?, Vec::new());
        for MessageCheckpoints { message, checkpoints } in self.checkpoints_by_message(&state)? {
            let message = self.store.get_text(message)?;
            rows.push(text::line(&text::shorten(mentions::take_apart(&message).0, WIDEST)));
            for Checkpoint { call, is_undone } in checkpoints {
                let Some(past) = state.calls.past.get(&call) else { continue };
                let what = text::shorten(&format!("{} {}", past.tool, past.target), WIDEST);
                let spans = own_spans_of(call, &state);
                let outside = ChangesOutsideTree::of(&spans, &*self.store)?;
                let files = changes(&spans, &*self.store)?.len() + outside.ignored.len();
                let mut note = text::count(files as u64, "file");
                note.extend((!outside.git.is_empty()).then_some(" and git"));
                note.extend(is_undone.then_some(", undone"));
                let id = paint(STRONG, format!("{:4}", call.to_string()));
                rows.push(format!("  {id}  {}  {}", text::line(&what), paint(FAINT, note)));
            }
        }
        if rows.is_empty() {
            self.ui.note("no call has changed a file");
        } else {
            self.ui.text(rows[rows.len().saturating_sub(MOST_LISTED)..].join("\n"));
            self.ui
                .note("/diff CALL shows all since just before it, and /undo CALL takes that back");
        }
        Ok(())
    }

    /// Unlike `probatum diff`, it takes an undo into account.
    pub(super) fn diff(&self, since: Option<CallId>) -> Result<(), Failure> {
        let (run, state) = (self.run_id()?, self.state()?);
        let start = |call| state.calls.past.get(&call).ok_or(RunError::NoSuchCall(run, call));
        let start = since.map(start).transpose()?.map_or(0, |call| call.began_at);
        let spans = &state.timeline.spans[start..];
        let changes = Changes::of(&self.project.environment, &state, spans, &*self.store)?;
        let comments = outside_tree::comments(&changes.outside);
        let mut lines = Vec::from_iter(comments.iter().map(|line| format!("  {line}")));
        for change in &changes.files {
            if lines.len() <= MOST_DIFF_LINES {
                let patch = changes.patch(change)?;
                lines.extend(text::diff(&patch).map(|line| format!("  {line}")));
            }
        }
        if lines.is_empty() {
            self.ui.note("no file has changed");
            return Ok(());
        }
        self.ui.text(lines[..lines.len().min(MOST_DIFF_LINES)].join("\n"));
        if lines.len() > MOST_DIFF_LINES {
            self.ui.note(&format!("there is more: probatum diff {run}"));
        }
        Ok(())
    }

    pub(super) fn restore(
        &mut self,
        target: &RestoreTarget,
        skip_conflicts: bool,
    ) -> Result<(), Failure> {
        let restore = match *target {
            RestoreTarget::Redo => Restore::Redo,
            RestoreTarget::Start => Restore::Undo { to: None },
            RestoreTarget::Call(call) => Restore::Undo { to: Some(call) },
            RestoreTarget::LastMessage => {
                let messages = self.checkpoints_by_message(&self.state()?)?;
                let first =
                    messages.iter().rev().flat_map(|it| &it.checkpoints).find(|it| !it.is_undone);
                Restore::Undo { to: first.map(|checkpoint| checkpoint.call) }
            }
        };
        self.carry_out(restore, skip_conflicts).map(drop)
    }

    /// Returns whether the files are restored.
    fn carry_out(&mut self, restore: Restore, skip_conflicts: bool) -> Result<bool, Failure> {
        let mode = RestoreMode { dry_run: false, skip_conflicts };
        let ((account, is_blocked), _) = self.with_run(None, |run| {
            let restored = run.restore(restore, mode)?;
            Ok((probatum_render::restore::of(&restored, "/redo", "/apply"), restored.is_blocked))
        })?;
        self.ui.text(account);
        Ok(!is_blocked)
    }

    /// Takes the files and the conversation back to just before one of the user's messages.
    pub(super) fn rewind(
        &mut self,
        target: &RestoreTarget,
        skip_conflicts: bool,
    ) -> Result<(), Failure> {
        let state = self.state()?;
        let heard = self.heard_messages(&state)?;
        let message = match *target {
            RestoreTarget::Start => heard.first(),
            RestoreTarget::Call(call) if !state.calls.past.contains_key(&call) => {
                return Err(RunError::NoSuchCall(self.run_id()?, call).into());
            }
            RestoreTarget::Call(call) => heard.iter().rfind(|message| message.last_call < call),
            RestoreTarget::LastMessage | RestoreTarget::Redo => heard.last(),
        };
        let message =
            message.ok_or_else(|| Failure::usage("the model has heard no message to forget"))?;
        let checkpoints =
            self.checkpoints_by_message(&state)?.into_iter().flat_map(|it| it.checkpoints);
        let first = checkpoints
            .filter(|it| !it.is_undone)
            .map(|it| it.call)
            .find(|call| *call > message.last_call);
        if first.is_none() || self.carry_out(Restore::Undo { to: first }, skip_conflicts)? {
            self.with_run(None, |run| Ok(run.rewind(message.seq)?))?;
            let text = self.store.get_text(message.text)?;
            let command = if message.asks_for_a_plan { "/plan " } else { "" };
            self.ui.show(ChatUpdate::Draft(format!("{command}{}", mentions::take_apart(&text).0)));
        }
        Ok(())
    }

    /// Those of the user's messages that the model has been sent, and has not forgotten.
    fn heard_messages(&self, state: &RunState) -> Result<Vec<HeardMessage>, Failure> {
        let (mut heard, mut last_call) = (Vec::<HeardMessage>::new(), CallId(0));
        let (mut is_planning, mut answered, mut denial_reasons) = (false, 0, Vec::new());
        self.store.read_after(self.run_id()?, 0, |entry| {
            let (seq, is_own) = (entry.record.seq, entry.record.lane.is_none());
            match entry.record.event {
                Event::CallRequested { call_id, .. } => last_call = call_id,
                Event::PlanningSet { is_planning: now } => is_planning = now,
                Event::ApprovalSettled { reason, .. } => denial_reasons.extend(reason),
                Event::MessageSent { text, speaker: MessageSender::User } if is_own => {
                    match denial_reasons.iter().position(|reason| *reason == text) {
                        Some(index) => drop(denial_reasons.remove(index)),
                        None => heard.push(HeardMessage {
                            seq,
                            text,
                            last_call,
                            asks_for_a_plan: is_planning,
                        }),
                    }
                }
                Event::ModelReplied { .. } => {
                    heard[answered..].iter_mut().for_each(|it| it.asks_for_a_plan = is_planning);
                    answered = heard.len();
                }
                _ => {}
            }
            Ok::<_, Failure>(())
        })?;
        heard.retain(|message| !state.rewound.iter().any(|it| it.contains(&message.seq)));
        Ok(heard)
    }
}
