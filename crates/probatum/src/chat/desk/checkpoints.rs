//! `/checkpoints`, `/diff`, `/undo` and `/redo`. A checkpoint is the files just before a call that changed them.

use probatum_core::{Author, Body, CallId, Content, Event, Restore, RunState, Span};
use probatum_gate::{RestoreMode, RunError};
use probatum_workspace::{OutsideChanges, changes};

use super::Desk;
use crate::chat::mentions;
use crate::chat::slash::Target;
use crate::commands::restore::Account;
use crate::failure::Failure;
use crate::grants;
use crate::ui::outside;
use crate::ui::text::{self, FAINT, STRONG, paint};

const MOST_LISTED: usize = 50;
const MOST_DIFF_LINES: usize = 2000;
const WIDEST: usize = 60;

/// One of the user's messages, and the calls that changed files for it.
struct Exchange {
    message: Body,
    checkpoints: Vec<Checkpoint>,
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

impl Desk {
    fn exchanges(&self, state: &RunState) -> Result<Vec<Exchange>, Failure> {
        let (mut exchanges, mut undos, mut last) = (Vec::new(), Vec::new(), CallId(0));
        self.store.read_after(self.run_id()?, 0, |entry| {
            let begin = |message| Exchange { message, checkpoints: Vec::new() };
            match entry.record.event {
                Event::RunStarted(charter) => exchanges.push(begin(charter.prompt)),
                Event::RunResumed { message: Some(text), .. }
                | Event::MessageQueued { text, .. } => exchanges.push(begin(text)),
                Event::CallStarted { call_id: call, .. } if call > last => {
                    last = call;
                    let spans = own_spans_of(call, state);
                    let has_changed = spans.iter().any(|span| span.from != span.to)
                        || !OutsideChanges::of(&spans, &*self.store)?.is_empty();
                    if let Some(exchange) = exchanges.last_mut().filter(|_| has_changed) {
                        exchange.checkpoints.push(Checkpoint { call, is_undone: false });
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
        for checkpoint in exchanges.iter_mut().flat_map(|exchange| &mut exchange.checkpoints) {
            checkpoint.is_undone = undos.iter().any(|undo| undo.contains(&checkpoint.call));
        }
        exchanges.retain(|exchange| !exchange.checkpoints.is_empty());
        Ok(exchanges)
    }

    pub(super) fn list_checkpoints(&self) -> Result<(), Failure> {
        let (state, mut rows) = (self.state()?, Vec::new());
        for Exchange { message, checkpoints } in self.exchanges(&state)? {
            let message = self.store.get_text(message)?;
            rows.push(text::line(&text::shorten(mentions::take_apart(&message).0, WIDEST)));
            for Checkpoint { call, is_undone } in checkpoints {
                let Some(past) = state.calls.past.get(&call) else { continue };
                let what = text::shorten(&format!("{} {}", past.tool, past.target), WIDEST);
                let spans = own_spans_of(call, &state);
                let outside = OutsideChanges::of(&spans, &*self.store)?;
                let files = changes(&spans, &*self.store)?.len() + outside.ignored.len();
                let mut note = text::count(files as u64, "file");
                note.extend((!outside.git.is_empty()).then_some(" and git"));
                note.extend(is_undone.then_some(", undone"));
                let id = paint(STRONG, format!("{:4}", call.to_string()));
                rows.push(format!("  {id}  {}  {}", text::line(&what), paint(FAINT, note)));
            }
        }
        if rows.is_empty() {
            self.aside("no call has changed a file");
        } else {
            self.wire.text(rows[rows.len().saturating_sub(MOST_LISTED)..].join("\n"));
            self.aside("/diff CALL shows all since just before it, and /undo CALL takes that back");
        }
        Ok(())
    }

    /// Unlike `probatum diff`, it takes an undo into account.
    pub(super) fn diff(&self, since: Option<CallId>) -> Result<(), Failure> {
        let (run, state) = (self.run_id()?, self.state()?);
        let start = |call| state.calls.past.get(&call).ok_or(RunError::NoSuchCall(run, call));
        let start = since.map(start).transpose()?.map_or(0, |call| call.began_at);
        let (secrets, mut lines) = (grants::secrets_of(&state, &*self.store), Vec::new());
        let spans = &state.timeline.spans[start..];
        let comments = outside::comments(&outside::of(spans, &*self.store, &secrets)?);
        lines.extend(comments.iter().map(|line| format!("  {line}")));
        for change in changes(spans, &*self.store)? {
            if lines.len() <= MOST_DIFF_LINES {
                let patch = change.masked_patch(&*self.store, &secrets)?.text;
                lines.extend(text::diff(&patch).map(|line| format!("  {line}")));
            }
        }
        if lines.is_empty() {
            self.aside("no file has changed");
            return Ok(());
        }
        self.wire.text(lines[..lines.len().min(MOST_DIFF_LINES)].join("\n"));
        if lines.len() > MOST_DIFF_LINES {
            self.aside(&format!("there is more: probatum diff {run}"));
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, target: &Target, skip_conflicts: bool) -> Result<(), Failure> {
        let restore = match *target {
            Target::Redo => Restore::Redo,
            Target::Start => Restore::Undo { to: None },
            Target::Call(call) => Restore::Undo { to: Some(call) },
            Target::LastMessage => {
                let exchanges = self.exchanges(&self.state()?)?;
                let first = exchanges.iter().rev().find_map(|exchange| {
                    exchange.checkpoints.iter().find(|checkpoint| !checkpoint.is_undone)
                });
                Restore::Undo { to: first.map(|checkpoint| checkpoint.call) }
            }
        };
        let mode = RestoreMode { dry_run: false, skip_conflicts };
        let (account, _) = self.with_gate(None, |gate, _, _| {
            Ok(Account::of(gate.run(), restore, mode)?.to_text("/redo"))
        })?;
        self.wire.text(account);
        Ok(())
    }
}
