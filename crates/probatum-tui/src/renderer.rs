//! Tells a run's events in the chat. The words are those of `run`; this leaves out what a conversation has no need of.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_chat::{ChatScreen, ChatStatus, ChatUpdate};
use probatum_core::{
    Body, CallId, Caller, ContentStore, Event, RecordedTerms, RunState, RuntimeTool,
};
use probatum_render::text::{STRONG, paint};
use probatum_render::{EventRenderer, TextSink};
use probatum_runtime::{Report, StreamUpdate};
use probatum_store::{Entry, Store};

use super::{UiEvent, UiSender};
use crate::call_details;

/// Each of these has lines of its own, which say all that its result does.
const SELF_REPORTING: [RuntimeTool; 3] =
    [RuntimeTool::Finish, RuntimeTool::Plan, RuntimeTool::RunChecks];

pub(crate) struct ChatRenderer {
    ui: UiSender,
    store: Arc<Store>,
    rendering: Mutex<RenderState>,
}

struct RenderState {
    events: EventRenderer,
    status: ChatStatus,
    /// The call that the person has just made themselves.
    users_call: Option<CallId>,
    is_live: bool,
}

impl TextSink for UiSender {
    fn line(&mut self, line: &str) {
        self.text(line.to_owned());
    }

    fn reply(&mut self, reply: &str) {
        self.stream(reply);
        self.end_output();
    }

    fn stream(&mut self, piece: &str) {
        self.send(UiEvent::Prose(piece.to_owned()));
    }

    fn status(&mut self, _: &str, doing: &str) {
        self.send(UiEvent::Doing(doing.to_owned()));
    }

    fn end_output(&mut self) {
        self.send(UiEvent::ProseEnded);
    }
}

impl ChatRenderer {
    pub(crate) fn new(
        ui: &UiSender,
        store: &Arc<Store>,
        status: ChatStatus,
        is_live: bool,
    ) -> Self {
        let events = EventRenderer::new(Box::new(ui.clone()), Arc::clone(store), is_live);
        let rendering = Mutex::new(RenderState { events, status, users_call: None, is_live });
        Self { ui: ui.clone(), store: Arc::clone(store), rendering }
    }

    pub(crate) fn stream(&self, streamed: StreamUpdate<'_>) {
        self.rendering.lock().events.stream(streamed);
    }

    pub(crate) fn answer(&self, report: &Report<'_>) {
        self.rendering.lock().events.answer(report);
    }

    fn body(&self, body: Body) -> String {
        self.store.get_text(body).unwrap_or_else(|error| format!("[{error}]"))
    }

    pub(crate) fn event(&self, Entry { record, .. }: &Entry, state: &RunState) {
        let RenderState { events, status, users_call, is_live } = &mut *self.rendering.lock();
        status.follow(record.run_id, &record.event, state);
        match &record.event {
            Event::RunStarted(terms) => {
                // The message names its images.
                let terms = RecordedTerms { images: Vec::new(), ..RecordedTerms::clone(terms) };
                events.opening("run", record.run_id, &terms, None);
                self.ui.send(UiEvent::Said(self.body(terms.prompt)));
            }
            Event::RunResumed { message: Some(text), .. } | Event::MessageQueued { text, .. } => {
                self.ui.send(UiEvent::Said(self.body(*text)))
            }
            Event::RunResumed { .. } | Event::RestoreStarted { .. } => {}
            Event::CallRequested { call_id, caller: Caller::User, tool, .. }
                if *is_live && tool.as_str() == RuntimeTool::Bash.name() =>
            {
                *users_call = Some(*call_id)
            }
            // The chat shows all that it printed.
            Event::CallFinished { call_id, result, .. } if *users_call == Some(*call_id) => {
                let result: serde_json::Value =
                    serde_json::from_str(&self.body(*result)).unwrap_or_default();
                result["message"].as_str().inspect(|failure| self.ui.note(failure));
            }
            Event::PlanUpdated { .. } => {
                self.ui.text(paint(STRONG, "Plan"));
                events.event(record, state);
            }
            Event::CallFinished { tool, ok: true, .. }
                if SELF_REPORTING.iter().any(|it| it.name() == tool.as_str()) => {}
            Event::CallFinished { call_id, tool, target, ok, result, .. } => {
                events.event(record, state);
                let result = serde_json::from_str(&self.body(*result)).unwrap_or_default();
                if *ok && let Some(preview) = call_details::preview(&result) {
                    self.ui.text(preview);
                }
                let title = format!("{call_id} {tool} {target}");
                self.ui.send(UiEvent::Folded(call_details::whole(&title, &result)));
            }
            Event::ModelReplied { .. } => {
                events.event(record, state);
                events.end_output();
            }
            _ => events.event(record, state),
        }
        self.ui.show(ChatUpdate::Status(status.clone()));
    }
}
