//! Tells a run's events to the editor. Calls, checks and plans have forms of their own there, and the rest is in the
//! words of `run`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    self as acp, SessionUpdate, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use probatum_chat::{JobContext, mentions};
use probatum_core::{
    Body, CallId, CheckResult, ContentStore, Event, FileWrite, Plan, Record, RecoveryMethod,
    RunState, RuntimeTool, Secrets,
};
use probatum_gate::result_text;
use probatum_render::{EventRenderer, TextSink, text};
use probatum_workspace::ChangeSet;

use crate::editor::{Editor, fenced};
use crate::hunks;

const LONGEST_TITLE: usize = 200;
/// What they bring about is shown in other ways.
const SELF_REPORTING: [RuntimeTool; 4] =
    [RuntimeTool::Ask, RuntimeTool::Finish, RuntimeTool::Plan, RuntimeTool::RunChecks];

pub(crate) struct Updates {
    editor: Editor,
    pub words: EventRenderer,
    announced: HashSet<CallId>,
    /// Their diff says more than their result would.
    edits: HashSet<CallId>,
    /// The call that a person is being asked about.
    pub asking: Option<CallId>,
    secrets: Option<Secrets>,
}

impl TextSink for Editor {
    fn line(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.say(format!("\n\n{}\n\n", text::quote(text::plain(line))));
        }
    }

    fn reply(&mut self, reply: &str) {
        self.say(reply);
    }

    fn stream(&mut self, piece: &str) {
        self.say(piece);
    }

    fn status(&mut self, _: &str, _: &str) {}

    fn end_output(&mut self) {}
}

impl Updates {
    pub(crate) fn new(editor: Editor, job: &JobContext) -> Self {
        let words = EventRenderer::new(Box::new(editor.clone()), Arc::clone(&job.store), true);
        Self {
            editor,
            words,
            announced: HashSet::new(),
            edits: HashSet::new(),
            asking: None,
            secrets: None,
        }
    }

    pub(crate) fn event(&mut self, record: &Record, state: &RunState, job: &JobContext) {
        let body = |body: Body| job.store.get_text(body).unwrap_or_default();
        let replay = |message: Body| {
            let typed = mentions::take_apart(&body(message)).0.to_owned();
            if !job.is_live {
                self.editor
                    .send(SessionUpdate::UserMessageChunk(acp::ContentChunk::new(typed.into())));
            }
        };
        match &record.event {
            Event::RunStarted(terms) => {
                replay(terms.prompt);
                self.words.opening("run", record.run_id, terms, None);
            }
            Event::RunResumed { message, .. } => message.iter().copied().for_each(replay),
            Event::MessageQueued { text, .. } => replay(*text),
            Event::ApprovalRequested { call_id, question } => {
                self.asking = Some(*call_id);
                let tool = state.calls.open.get(call_id).map_or("", |call| call.tool.as_str());
                self.announce(*call_id, tool, question.target.as_str(), &job.project.root);
            }
            Event::CallStarted { call_id, tool, target, writes, recovery, .. } => {
                if self.is_shown(*call_id, tool.as_str()) {
                    self.announce(*call_id, tool.as_str(), target.as_str(), &job.project.root);
                    let fields = self.edits_of(*recovery, writes, state, job);
                    self.edits.extend(fields.is_some().then_some(*call_id));
                    self.update(
                        *call_id,
                        fields.unwrap_or_default().status(ToolCallStatus::InProgress),
                    );
                }
            }
            Event::CallFinished { call_id, tool, target, ok, result, .. } => {
                if self.is_shown(*call_id, tool.as_str()) || !ok {
                    self.announce(*call_id, tool.as_str(), target.as_str(), &job.project.root);
                    let output = fenced(&text::block(&result_text(tool.as_str(), &body(*result))));
                    let content =
                        (!ok || !self.edits.contains(call_id)).then(|| vec![output.into()]);
                    self.update(
                        *call_id,
                        ToolCallUpdateFields::new().status(ending(*ok)).content(content),
                    );
                }
            }
            Event::CheckFinished(result) if result.trial.is_none() => {
                self.check(result, &body(result.output))
            }
            Event::CheckFinished(_) | Event::RestoreStarted { .. } => {}
            Event::PlanUpdated { plan, .. } => {
                serde_json::from_str(&body(*plan)).into_iter().for_each(|it| self.plan(it))
            }
            Event::PlanningSet { is_planning } => {
                self.editor.set_planning(*is_planning);
                self.editor.show_mode(&job.switches);
            }
            _ => self.words.event(record, state),
        }
    }

    fn is_shown(&self, call: CallId, tool: &str) -> bool {
        self.announced.contains(&call) || SELF_REPORTING.iter().all(|it| it.name() != tool)
    }

    fn announce(&mut self, call: CallId, tool: &str, target: &str, project: &Path) {
        if self.announced.insert(call) {
            let file = (tool == "read").then(|| acp::ToolCallLocation::new(project.join(target)));
            let call =
                acp::ToolCall::new(call.to_string(), title_of(tool, target)).kind(kind_of(tool));
            self.editor.send(SessionUpdate::ToolCall(call.locations(Vec::from_iter(file))));
        }
    }

    fn update(&self, call: CallId, fields: ToolCallUpdateFields) {
        self.editor.send(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(
            call.to_string(),
            fields,
        )));
    }

    /// From the record, since a result holds only the start of a long diff.
    fn edits_of(
        &mut self,
        recovery: RecoveryMethod,
        writes: &[FileWrite],
        state: &RunState,
        job: &JobContext,
    ) -> Option<ToolCallUpdateFields> {
        let RecoveryMethod::Settle(stored) = recovery else { return None };
        let diff = ChangeSet::load(stored, &*job.store).ok()?.diff();
        let secrets = self
            .secrets
            .get_or_insert_with(|| job.project.environment.secrets_of(state, &*job.store));
        let project = state
            .terms
            .as_ref()
            .map_or(job.project.root.clone(), |it| PathBuf::from(it.project.as_str()));
        Some(hunks::shown(&secrets.mask(&diff), writes, &project))
    }

    fn check(&self, result: &CheckResult, output: &str) {
        let tally = result.tests.as_ref().map(|tally| format!(" ({tally})")).unwrap_or_default();
        let check = acp::ToolCall::new(
            format!("check-{}", result.job_id),
            text::line(&format!("check {}{tally}", result.name)),
        )
        .kind(ToolKind::Execute)
        .status(ending(result.ok))
        .content(Vec::from_iter((!result.ok).then(|| fenced(&text::block(output)).into())));
        self.editor.send(SessionUpdate::ToolCall(check));
    }

    fn plan(&self, Plan { steps, done, .. }: Plan) {
        let entry = |(index, step): (usize, &String)| {
            let status = match index.cmp(&done) {
                std::cmp::Ordering::Less => acp::PlanEntryStatus::Completed,
                std::cmp::Ordering::Equal => acp::PlanEntryStatus::InProgress,
                std::cmp::Ordering::Greater => acp::PlanEntryStatus::Pending,
            };
            acp::PlanEntry::new(text::line(step), acp::PlanEntryPriority::Medium, status)
        };
        self.editor.send(SessionUpdate::Plan(acp::Plan::new(
            steps.iter().enumerate().map(entry).collect(),
        )));
    }
}

pub(crate) fn title_of(tool: &str, target: &str) -> String {
    text::line(&text::shorten(&format!("{tool} {target}"), LONGEST_TITLE))
}

pub(crate) fn ending(is_ok: bool) -> ToolCallStatus {
    if is_ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

pub(crate) fn kind_of(tool: &str) -> ToolKind {
    match tool {
        "read" | "diff" | "job_output" | "skill" => ToolKind::Read,
        "ls" | "find" | "grep" | "delegate" => ToolKind::Search,
        "edit" | "write" | "edit_project_files" => ToolKind::Edit,
        "bash" | "exec" | "run_checks" | "run_code" | "finish" | "job_input" => ToolKind::Execute,
        "web_fetch" => ToolKind::Fetch,
        "plan" => ToolKind::SwitchMode,
        _ => ToolKind::Other,
    }
}
