//! Shows a run: to a person, or as JSON lines. Both are sinks of the same events.

pub(crate) mod ask;
pub(crate) mod bench;
mod console;
pub(crate) mod evaluation;
pub(crate) mod log;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{ApprovalAnswer, ApprovalReply, Cancel, RunState};
use probatum_render::{EventRenderer, approval, pending};
use probatum_runtime::{
    CallToApprove, Failure, Frontend, Project, Report, Review, RiskDescription, RunBuilder,
    StreamUpdate, text,
};
use probatum_store::{Entry, Store};

use crate::signals;

/// The front end of `run`, `resume` and `wrap`.
pub(crate) struct Terminal {
    /// Absent for `--json`.
    events: Option<Mutex<EventRenderer>>,
    cancel: Cancel,
}

impl Terminal {
    pub(crate) fn new(store: &Arc<Store>, is_live: bool, json: bool) -> Self {
        let events = || {
            EventRenderer::new(Box::new(console::Console::new(is_live)), Arc::clone(store), is_live)
        };
        Self { events: (!json).then(|| events().into()), cancel: Cancel::default() }
    }

    /// Drives a run at this terminal, and returns the exit code.
    pub(crate) fn drive(
        project: &Project,
        run: RunBuilder,
        json: bool,
    ) -> Result<ExitCode, Failure> {
        let terminal = Arc::new(Self::new(project.store()?, true, json));
        let run = run.open(terminal.clone(), terminal.cancel.clone())?;
        signals::abort_by(&terminal.cancel)?;
        Ok(run.drive_to_report(|report| terminal.conclude(report))?.exit_code().into())
    }

    pub(crate) fn conclude(&self, report: &Report<'_>) {
        match &self.events {
            None => print_json(&serde_json::json!(report).to_string()),
            Some(events) => events.lock().conclude(report),
        }
    }

    /// Takes the spinner away first.
    fn show(&self, lines: &[String]) {
        self.events.iter().for_each(|events| events.lock().end_output());
        ask::say(&(lines.join("\n") + "\n"));
    }
}

impl Terminal {
    fn confirm(&self, shown: &[String], question: &str) -> Option<bool> {
        self.show(shown);
        ask::choose(&format!("{question} [y] yes  [n] no"), &self.cancel, |typed| match typed {
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        })
    }
}

impl Frontend for Terminal {
    fn event(&self, entry: &Entry, state: &RunState) {
        match &self.events {
            None => print_json(&entry.json),
            Some(events) => events.lock().event(&entry.record, state),
        }
    }

    fn stream(&self, streamed: StreamUpdate<'_>) {
        self.events.iter().for_each(|events| events.lock().stream(streamed));
    }

    fn warn(&self, warning: &str) {
        ask::say(&format!("warning: {}\n", text::block(warning)));
    }

    fn review(&self, reviews: &[Review]) -> Option<bool> {
        self.confirm(&pending::reviews(reviews), "Is that what you asked for?")
    }

    fn review_code(&self, suspicions: &[probatum_core::Suspicion]) -> Option<bool> {
        self.confirm(&pending::code_review(suspicions), "Accept this code?")
    }

    fn answer(&self, question: &str, options: &[probatum_core::Sanitised]) -> Option<String> {
        self.show(&pending::models_question(question, options));
        ask::line("Your answer", &self.cancel, |typed| {
            let option =
                typed.parse().ok().and_then(|number: usize| options.get(number.checked_sub(1)?));
            (!typed.is_empty()).then(|| option.map_or(typed, |option| option.as_str()).to_owned())
        })
    }

    fn is_present(&self) -> bool {
        ask::is_anyone_there()
    }

    fn approve(
        &self,
        approval: &CallToApprove<'_>,
        risk: &RiskDescription,
    ) -> Option<ApprovalReply> {
        self.show(&approval::question(approval.tool, approval.shown(), &risk.places, &risk.danger));
        let ways = approval::ways_to_allow(risk);
        let labels =
            ways.iter().map(|(_, word, label)| format!("[{word:.1}] {}  ", text::line(label)));
        let question = format!("Allow? {}[n] no, perhaps with a reason", String::from_iter(labels));
        let (waiting, _forwarding) = ask::within(approval.time_limit, &self.cancel);
        ask::line(&question, &waiting, |typed| {
            let answer = match &*typed.to_lowercase() {
                "y" | "yes" | "o" | "once" => ApprovalAnswer::Once,
                "a" | "always" | "r" | "run" => ApprovalAnswer::ForRun,
                "p" | "project" => ApprovalAnswer::ForProject,
                _ => return ApprovalReply::typed_denial(typed),
            };
            ways.iter().any(|way| way.0 == answer).then(|| answer.into())
        })
    }

    fn takes_joint_questions(&self) -> bool {
        true
    }
}

/// A reader that has left does not end the run: the ledger has it all.
fn print_json(json: &str) {
    writeln!(io::stdout().lock(), "{json}").ok();
}
