//! The editor as the runtime knows it. Each question is a request for permission there.

use std::sync::atomic::{AtomicU64, Ordering};

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOption, PermissionOptionKind as Kind, SessionUpdate, ToolCallUpdate,
    ToolCallUpdateFields,
};
use parking_lot::Mutex;
use probatum_chat::{ChatFrontend, ChatScreen, JobContext};
use probatum_core::{
    ApprovalAnswer, ApprovalReply, EffectFinding, Mode, RunState, Sanitised, Suspicion,
};
use probatum_render::{approval, pending, text};
use probatum_runtime::{
    CallToApprove, Frontend, Pending, Report, Review, RiskDescription, StreamUpdate,
};
use probatum_store::Entry;

use crate::editor::{Editor, fenced};
use crate::hunks;
use crate::updates::{Updates, ending, kind_of, title_of};

pub(crate) struct EditorFrontend {
    editor: Editor,
    job: JobContext,
    updates: Mutex<Updates>,
    /// Of the last event. It gives a question that belongs to no call an id.
    seq: AtomicU64,
    questions: AtomicU64,
}

impl EditorFrontend {
    pub(crate) fn new(editor: Editor, job: JobContext) -> Self {
        let updates = Updates::new(editor.clone(), &job).into();
        Self { editor, job, updates, seq: 0.into(), questions: 0.into() }
    }

    /// Puts a question of the runtime's own. Returns the index of the answer, where `refusal` comes last.
    fn choose(
        &self,
        title: &str,
        shown: &[String],
        answers: &[&str],
        refusal: &str,
    ) -> Option<usize> {
        let (seq, count) =
            (self.seq.load(Ordering::Relaxed), self.questions.fetch_add(1, Ordering::Relaxed));
        let (id, content) =
            (format!("question-{seq}-{count}"), vec![fenced(&shown.join("\n")).into()]);
        self.editor.send(SessionUpdate::ToolCall(
            acp::ToolCall::new(id.clone(), title).content(content.clone()),
        ));
        let options =
            answers.iter().map(|it| (*it, Kind::AllowOnce)).chain([(refusal, Kind::RejectOnce)]);
        let options = options.enumerate().map(|(index, (label, kind))| {
            PermissionOption::new(index.to_string(), text::line(label), kind)
        });
        let about = ToolCallUpdate::new(
            id.clone(),
            ToolCallUpdateFields::new().title(title).content(content),
        );
        let chosen = self.editor.ask(about, options.collect(), &self.job.cancel, None);
        let status =
            ToolCallUpdateFields::new().status(ending(chosen.is_some_and(|it| it < answers.len())));
        self.editor.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, status)));
        chosen
    }
}

impl ChatFrontend for EditorFrontend {
    fn final_answer(&self, report: &Report<'_>) {
        self.updates.lock().words.answer(report);
    }
}

impl Frontend for EditorFrontend {
    fn event(&self, entry: &Entry, state: &RunState) {
        self.seq.store(state.seq, Ordering::Relaxed);
        self.updates.lock().event(&entry.record, state, &self.job);
    }

    fn stream(&self, streamed: StreamUpdate<'_>) {
        if let StreamUpdate::Reasoning(piece) = streamed {
            self.editor.send(SessionUpdate::AgentThoughtChunk(acp::ContentChunk::new(
                text::block(piece).into(),
            )));
        }
        self.updates.lock().words.stream(streamed);
    }

    fn warn(&self, warning: &str) {
        self.editor.note(warning);
    }

    fn is_present(&self) -> bool {
        true
    }

    fn takes_joint_questions(&self) -> bool {
        true
    }

    fn mode(&self) -> Option<Mode> {
        Some(self.job.switches.mode())
    }

    fn planning(&self) -> Option<bool> {
        self.job.switches.take_planning()
    }

    fn approve(&self, call: &CallToApprove<'_>, risk: &RiskDescription) -> Option<ApprovalReply> {
        let id = self.updates.lock().asking?;
        let mut fields = hunks::shown(call.shown(), call.writes, &self.job.project.root)
            .kind(kind_of(call.tool));
        let content = fields.content.get_or_insert_default();
        let says_it_all = !content.is_empty() && !hunks::has_invisible_parts(call.shown());
        let whole = if says_it_all { call.target } else { call.shown() };
        let shown = approval::question(call.tool, whole, &risk.places, &risk.danger);
        content.push(fenced(&shown.join("\n")).into());
        fields.title = Some(title_of(call.tool, call.target));

        let ways = approval::ways_to_allow(risk);
        let options = ways.iter().map(|(answer, _, label)| {
            let kind =
                if *answer == ApprovalAnswer::Once { Kind::AllowOnce } else { Kind::AllowAlways };
            PermissionOption::new(
                text::name_of(answer),
                format!("Allow {}", text::line(label)),
                kind,
            )
        });
        let options =
            options.chain([PermissionOption::new("no", "Deny", Kind::RejectOnce)]).collect();
        let about = ToolCallUpdate::new(id.to_string(), fields);
        let chosen = self.editor.ask(about, options, &self.job.cancel, call.time_limit)?;
        Some(ways.get(chosen).map_or(ApprovalAnswer::No, |way| way.0).into())
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        let title = "Review: tests were changed. Is that what you asked for?";
        self.choose(title, &pending::reviews(reviews), &["Accept"], "Reject").map(|it| it == 0)
    }

    fn review_code(&self, suspicions: &[Suspicion]) -> Option<bool> {
        let title = "Review: this code may only fool the checks. Accept it?";
        self.choose(title, &pending::code_review(suspicions), &["Accept"], "Reject")
            .map(|it| it == 0)
    }

    fn reconcile(&self, call: &Pending) -> Option<EffectFinding> {
        let title = "A call was cut short. Did it take effect?";
        let chosen = self.choose(
            title,
            &pending::describe(call),
            &["It did", "It did not"],
            "Decide later",
        )?;
        [EffectFinding::Committed, EffectFinding::NotRun].get(chosen).copied()
    }

    /// With no option picked, the turn ends, and the next prompt is the answer.
    fn answer(&self, question: &str, options: &[Sanitised]) -> Option<String> {
        let shown = pending::models_question(question, &[]);
        if options.is_empty() {
            self.editor.text(shown.join("\n"));
            return None;
        }
        let options = Vec::from_iter(options.iter().map(Sanitised::as_str));
        let chosen = self.choose("The model asks", &shown, &options, "Answer in my own words")?;
        options.get(chosen).map(|option| (*option).to_owned())
    }
}
