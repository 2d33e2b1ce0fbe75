//! The terminal as the chat and the runtime know it: shows their news, puts their questions, and hands over what has
//! been typed.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use probatum_chat::{ChatFrontend, ChatScreen, ChatUpdate, JobContext, Switches};
use probatum_core::{ApprovalReply, Cancel, EffectFinding, Mode, RunState, Sanitised, Suspicion};
use probatum_render::text::{self, FAINT, paint};
use probatum_render::{approval, pending};
use probatum_runtime::{
    CallToApprove, Frontend, Message, Pending, Report, Review, RiskDescription, StreamUpdate,
};
use probatum_store::Entry;

use crate::question::{OtherWords, Question, Reply};
use crate::renderer::ChatRenderer;
use crate::{UiEvent, UiSender};

struct TerminalFrontend {
    ui: UiSender,
    cancel: Cancel,
    switches: Switches,
    renderer: ChatRenderer,
}

impl ChatScreen for UiSender {
    fn show(&self, update: ChatUpdate) {
        self.send(UiEvent::Chat(update));
    }

    fn frontend(&self, job: JobContext) -> Arc<dyn ChatFrontend> {
        let JobContext { store, status, switches, cancel, is_live, .. } = job;
        let renderer = ChatRenderer::new(self, &store, status, is_live);
        Arc::new(TerminalFrontend { ui: self.clone(), cancel, switches, renderer })
    }
}

impl TerminalFrontend {
    /// `None` when the run is interrupted first, or the time is up.
    fn choose(
        &self,
        shown: &[String],
        (prompt, takes): (&'static str, OtherWords),
        choices: Vec<(String, String)>,
        time_limit: Option<Duration>,
    ) -> Option<Reply> {
        let (reply, replies) = mpsc::channel();
        let waker = reply.clone();
        let _subscription = self.cancel.subscribe(move || drop(waker.send(None)));
        self.ui.text(shown.join("\n"));
        time_limit.into_iter().for_each(|limit| self.ui.text(approval::time_limit(limit)));
        self.ui.send(UiEvent::Question(Question {
            prompt,
            choices: choices.clone(),
            takes,
            reply,
        }));
        let reply = replies.recv_timeout(time_limit.unwrap_or(Duration::MAX));
        let reply = reply.inspect_err(|_| self.ui.send(UiEvent::QuestionWithdrawn)).ok()??;
        let label = match &reply {
            Reply::Chosen(chosen) => choices[*chosen].1.clone(),
            Reply::Denied(denial) => {
                denial.reason.as_ref().map_or("no".into(), |why| format!("no: {why}"))
            }
        };
        if takes != OtherWords::Answer {
            self.ui.text(paint(FAINT, format!("  {prompt} {}", text::line(&label))) + "\n");
        }
        Some(reply)
    }

    fn confirm(&self, shown: &[String], prompt: &'static str) -> Option<bool> {
        let choices = ["yes", "no"].map(|word| (word.to_owned(), word.to_owned()));
        let reply = self.choose(shown, (prompt, OtherWords::Message), choices.into(), None)?;
        Some(matches!(reply, Reply::Chosen(0)))
    }
}

impl ChatFrontend for TerminalFrontend {
    fn final_answer(&self, report: &Report<'_>) {
        self.renderer.answer(report);
    }
}

impl Frontend for TerminalFrontend {
    fn event(&self, entry: &Entry, state: &RunState) {
        self.renderer.event(entry, state);
    }

    fn stream(&self, streamed: StreamUpdate<'_>) {
        self.renderer.stream(streamed);
    }

    fn warn(&self, warning: &str) {
        self.ui.note(warning);
    }

    fn reconcile(&self, call: &Pending) -> Option<EffectFinding> {
        let took_effect = self.confirm(&pending::describe(call), "Did it take effect?")?;
        Some(if took_effect { EffectFinding::Committed } else { EffectFinding::NotRun })
    }

    fn is_present(&self) -> bool {
        true
    }

    fn approve(
        &self,
        approval: &CallToApprove<'_>,
        risk: &RiskDescription,
    ) -> Option<ApprovalReply> {
        let (mut ways, mut prompt) = (approval::ways_to_allow(risk), "Allow?");
        let mut shown =
            approval::question(approval.tool, approval.shown(), &risk.places, &risk.danger);
        if approval.is_a_plan() {
            shown = [
                vec![format!("\n{}", paint(text::WARY, "The plan:"))],
                approval::quoted(approval.shown()),
            ]
            .concat();
            (ways[0].2, prompt) = ("yes".to_owned(), "Go ahead?");
        }
        let choices = ways.iter().map(|(_, word, label)| ((*word).to_owned(), label.clone()));
        let choices = choices.chain([("no".to_owned(), "no".to_owned())]).collect();
        match self.choose(&shown, (prompt, OtherWords::Reason), choices, approval.time_limit)? {
            Reply::Chosen(chosen) => ways.get(chosen).map(|way| way.0.into()),
            Reply::Denied(denial) => Some(denial),
        }
    }

    fn takes_joint_questions(&self) -> bool {
        true
    }

    fn mode(&self) -> Option<Mode> {
        Some(self.switches.mode())
    }

    fn planning(&self) -> Option<bool> {
        self.switches.take_planning()
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.confirm(&pending::reviews(reviews), "Is that what you asked for?")
    }

    fn review_code(&self, suspicions: &[Suspicion]) -> Option<bool> {
        self.confirm(&pending::code_review(suspicions), "Accept this code?")
    }

    fn answer(&self, question: &str, options: &[Sanitised]) -> Option<String> {
        let choices =
            (1..).zip(options).map(|(number, it): (u8, _)| (number.to_string(), it.to_string()));
        let (shown, asking) =
            (pending::models_question(question, &[]), ("Your answer", OtherWords::Answer));
        match self.choose(&shown, asking, choices.collect(), None)? {
            Reply::Chosen(chosen) => options.get(chosen).map(Sanitised::to_string),
            Reply::Denied(_) => None,
        }
    }

    fn message(&self) -> Option<Message> {
        self.cancel.raised().is_none().then(|| self.ui.queued.lock().pop_front()).flatten()
    }
}
