//! A run's page, as data.

use probatum_core::{CheckResult, ContentStore, Event, Record, RunState};
use probatum_mcp::PendingApproval;
use probatum_render::summary;
use probatum_render::text;
use probatum_runtime::{Failure, Report};
use probatum_store::{RunInfo, StoreError};

use super::{ConsoleRun, outside_rows, timeline};
use crate::console_api::{CheckRow, CheckRun, Review, RunPage};

const MOST_MOMENTS: usize = 200;
const LONGEST_TASK: usize = 200;

impl ConsoleRun<'_> {
    /// With the timeline up to event `before`, or to its end.
    pub(super) fn view(&self, before: Option<u64>) -> Result<RunPage, Failure> {
        let (store, run) = (&*self.console.store, self.recorder.id());
        let state = self.recorder.read(RunState::clone);
        let (mut info, mut moments) = (RunInfo { id: run, first: None, last: None }, Vec::new());
        store.read_after(run, 0, |entry| {
            let record: Record = entry.record;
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
        let tests = Vec::from_iter(reviews.map(|review| (review.test.to_string(), review.diff)));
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
            seq: state.seq,
            headline: summary::gist(&report),
            facts: facts(&report),
            checks: checks(&state),
            changed,
            questions: questions.collect::<Result<_, Failure>>()?,
            review: judged.map(|judgement| Review { tree: judgement.tree, tests, suspicions }),
            running_jobs: running.collect(),
            timeline,
            has_earlier: !moments.is_empty(),
            is_undone: !state.timeline.undos.is_empty(),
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
        probatum_runtime::Pending::UnknownEffect { call_id, target, .. } => Some(format!(
            "{call_id} ({target}) was cut short. On its machine, look at `probatum show {0}`, and then run `probatum reconcile {0} {call_id}`",
            report.run_id
        )),
        probatum_runtime::Pending::Question { question, .. } => Some(format!(
            "The model asks: {question} On its machine, answer with `probatum resume {} \"...\"`",
            report.run_id
        )),
        _ => None,
    });
    let answer = Vec::from_iter(report.text.lines().take(40).map(str::to_owned));
    let undone =
        Vec::from_iter(report.is_undone.then(|| "the changes have been taken back".to_owned()));
    let sections = summary::sections(report).into_iter().filter(|(title, _)| {
        !["Checks", "Changed", "Ignored", "Git", "Waiting", "Jobs"].contains(title)
    });
    let all = [("Undone", undone), ("Waiting", waiting.collect()), ("Answer", answer)]
        .into_iter()
        .chain(sections);
    let plain = |(title, lines): (&str, Vec<String>)| {
        (title.to_owned(), Vec::from_iter(lines.iter().map(|line| text::plain(line))))
    };
    all.filter(|(_, lines)| !lines.is_empty()).map(plain).collect()
}
