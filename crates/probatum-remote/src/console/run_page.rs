//! A run's page, as data.

use std::collections::HashMap;
use std::io;

use probatum_core::{
    ApprovalAnswer, Body, CallId, CheckResult, ContentStore, DriverKind, Event, LateAnswer, Record,
    RunId, RunState,
};
use probatum_mcp::PendingApproval;
use probatum_render::{pending, summary, text};
use probatum_runtime::{Failure, Pending, Report};
use probatum_store::{RunInfo, StoreError};

use super::{ConsoleRun, outside_rows, timeline};
use crate::console_api::{Answered, CheckRow, CheckRun, Review, RunPage};

const MOST_MOMENTS: usize = 200;
const LONGEST_TASK: usize = 200;
const MOST_ANSWERS: usize = 20;
/// Of all of a page's requests together. One alone can have half of it.
const MOST_REQUEST_BYTES: u64 = 2 << 20;

/// What the person has said and answered.
#[derive(Default)]
struct Exchange {
    requests: Vec<Body>,
    asked: HashMap<CallId, String>,
    answered: Vec<Answered>,
}

impl Exchange {
    fn note(&mut self, event: &Event) {
        let (call, is_approved) = match event {
            Event::RunStarted(terms) => return self.requests.push(terms.prompt),
            Event::RunResumed { message: Some(text), .. } | Event::MessageQueued { text, .. } => {
                return self.requests.push(*text);
            }
            Event::ApprovalRequested { call_id, question } => {
                return drop(
                    self.asked
                        .insert(*call_id, text::shorten(question.target.as_str(), LONGEST_TASK)),
                );
            }
            Event::ApprovalSettled { call_id, answer, .. } => {
                (Some(*call_id), *answer != ApprovalAnswer::No)
            }
            Event::TestsReviewed { accepted, .. } | Event::CodeReviewed { accepted, .. } => {
                (None, *accepted)
            }
            _ => return,
        };
        let target = call.and_then(|call| self.asked.remove(&call)).map(|it| format!(": {it}"));
        let in_words =
            summary::late_answer(LateAnswer { call, is_approved }) + &target.unwrap_or_default();
        self.answered.push(Answered { call, in_words });
    }

    /// The first, and as many of the newest as fit.
    fn requests(&self, content: &dyn ContentStore) -> io::Result<Vec<String>> {
        let Some((first, later)) = self.requests.split_first() else { return Ok(Vec::new()) };
        let mut bytes = first.bytes;
        let fitting = later.iter().rev().take_while(|it| {
            bytes += it.bytes;
            bytes <= MOST_REQUEST_BYTES
        });
        let newest = &later[later.len() - fitting.count()..];
        [first].into_iter().chain(newest).map(|body| content.get_text(*body)).collect()
    }
}

fn way_on(run: RunId, state: &RunState) -> String {
    match state.driver() {
        Some(DriverKind::Host) => "Tell the chat to go on.".to_owned(),
        Some(DriverKind::Check) => {
            "The next probatum check of the same files honours that.".to_owned()
        }
        _ => format!("To go on, run this on its machine: probatum resume {run}"),
    }
}

impl ConsoleRun<'_> {
    /// With the timeline up to event `before`, or to its end.
    pub(super) fn view(&self, before: Option<u64>) -> Result<RunPage, Failure> {
        let (store, run) = (&*self.console.store, self.recorder.id());
        let state = self.recorder.read(RunState::clone);
        let (mut info, mut moments) = (RunInfo { id: run, first: None, last: None }, Vec::new());
        let mut exchange = Exchange::default();
        store.read_after(run, 0, |entry| {
            let record: Record = entry.record;
            exchange.note(&record.event);
            let is_shown = before.is_none_or(|before| record.seq < before);
            moments.extend(timeline::moment(&record).filter(|_| is_shown));
            if matches!(
                record.event,
                Event::RunStarted(_) | Event::RunResumed { .. } | Event::RunFinished { .. }
            ) {
                info.first.get_or_insert_with(|| record.clone());
                info.last = Some(record);
            }
            Ok::<_, StoreError>(())
        })?;
        let timeline = moments.split_off(moments.len().saturating_sub(MOST_MOMENTS));

        let (report, mut row) =
            (Report::of(&self.project.environment, run, &state, store)?, self.console.row(info)?);
        if let Some(terms) = &state.terms {
            row.task = text::shorten(&store.get_text(terms.prompt)?, LONGEST_TASK);
        }
        let questions = state.calls.awaiting_approval().map(|(call, question)| {
            let shown = store.get_text(question.shown)?;
            Ok(PendingApproval { session: run, call, shown, question: question.clone() })
        });
        let reviews = probatum_runtime::Review::pending(&state, store)?.into_iter();
        let tests = Vec::from_iter(
            reviews.map(|it| (it.test.to_string(), pending::on_old_code(&it).to_owned(), it.diff)),
        );
        let (mut challenge, mut models_questions) = (None, Vec::new());
        for waiting in &report.pending {
            match waiting {
                Pending::CodeReview { challenge: test, .. } => challenge.clone_from(test),
                Pending::Question { question, options, .. } => models_questions
                    .push((question.clone(), options.iter().map(ToString::to_string).collect())),
                _ => {}
            }
        }
        let suspicions = state.code_under_review().into_iter();
        let suspicions = Vec::from_iter(
            suspicions.map(|it| (format!("{}:{}", it.path, it.line), it.detail.to_string())),
        );
        let judged =
            state.judgement.as_ref().filter(|_| !tests.is_empty() || !suspicions.is_empty());
        let running = state.running_jobs.iter().map(|(id, job)| (*id, job.command.to_string()));
        let mut changed = self.files(&report.changed, false)?;
        changed.extend(outside_rows(&report.outside));
        Ok(RunPage {
            row,
            version: self.version.clone(),
            requests: exchange.requests(store)?,
            answer: report.text.clone(),
            way_on: way_on(run, &state),
            answered: exchange
                .answered
                .split_off(exchange.answered.len().saturating_sub(MOST_ANSWERS)),
            models_questions,
            headline: summary::gist(&report),
            facts: facts(&report),
            checks: checks(&state),
            changed,
            questions: questions.collect::<Result<_, Failure>>()?,
            review: judged.map(|judgement| Review {
                tree: judgement.tree,
                tests,
                suspicions,
                challenge,
            }),
            running_jobs: running.collect(),
            timeline,
            has_earlier: !moments.is_empty(),
            can_redo: !state.timeline.undos.is_empty(),
            can_stop: state.is_hosted()
                && (state.ending.is_none() || !state.running_jobs.is_empty()),
        })
    }
}

fn checks(state: &RunState) -> Vec<CheckRow> {
    let run = |result: &CheckResult| CheckRun {
        ok: result.ok,
        tests: result.tests.as_ref().map(ToString::to_string),
        job: result.job_id,
    };
    let is_current =
        |result: &&CheckResult| state.tree().is_some_and(|tree| result.applies_to(tree));
    let rows = state.checks.iter().map(|check| CheckRow {
        command: check.terms.command.to_string(),
        before: check.baseline.as_ref().map(run),
        after: check.latest.as_ref().filter(is_current).map(run),
    });
    rows.collect()
}

/// The terminal's summary, but for the parts that the page has its own way to show.
fn facts(report: &Report<'_>) -> Vec<(String, Vec<String>)> {
    let waiting = report.pending.iter().filter_map(|pending| match pending {
        Pending::UnknownEffect { call_id, target, .. } => Some(format!(
            "{call_id} ({target}) was cut short. On its machine, look at `probatum show {0}`, and then run `probatum reconcile {0} {call_id}`",
            report.run_id
        )),
        _ => None,
    });
    let undone =
        Vec::from_iter(report.is_undone.then(|| "the changes have been taken back".to_owned()));
    let sections = summary::sections(report).into_iter().filter(|(title, _)| {
        !["Checks", "Changed", "Ignored", "Git", "Waiting", "Jobs"].contains(title)
    });
    let all = [("Undone", undone), ("Waiting", waiting.collect())].into_iter().chain(sections);
    let plain = |(title, lines): (&str, Vec<String>)| {
        (title.to_owned(), Vec::from_iter(lines.iter().map(|line| text::plain(line))))
    };
    all.filter(|(_, lines)| !lines.is_empty()).map(plain).collect()
}
