//! `probatum runs`

use std::io::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use probatum_core::{Content, Event, Outcome, Reason, RunId, Verdict};
use probatum_store::{RunInfo, Store};
use serde::Serialize;

use crate::failure::Failure;
use crate::machine::Machine;
use crate::ui::text::{self, FAINT, name_of, paint};

#[derive(Serialize)]
pub(crate) struct Row {
    pub run_id: RunId,
    pub started: Option<Timestamp>,
    pub project: String,
    pub prompt: String,
    simulated: bool,
    /// A process is working on it now.
    pub running: bool,
    /// It is an MCP session that has not finished.
    pub open: bool,
    /// These three are absent for a run that is open, is still going, or was killed.
    pub outcome: Option<Outcome>,
    reason: Option<Reason>,
    pub verdict: Option<Verdict>,
}

impl Row {
    pub(crate) fn of(run: RunInfo, store: &Store) -> Self {
        let started =
            run.first.as_ref().and_then(|first| Timestamp::from_millisecond(first.time_ms).ok());
        let charter = match run.first.map(|first| first.event) {
            Some(Event::RunStarted(charter)) => Some(charter),
            _ => None,
        };
        let (outcome, reason, verdict) = match run.last.map(|last| last.event) {
            Some(Event::RunFinished { outcome, reason, verdict, .. }) => {
                (Some(outcome), Some(reason), Some(verdict))
            }
            _ => (None, None, None),
        };
        let prompt = charter.as_ref().and_then(|charter| store.get_text(charter.prompt).ok());
        Self {
            run_id: run.id,
            started,
            project: charter
                .as_ref()
                .map(|charter| charter.project.to_string())
                .unwrap_or_default(),
            prompt: prompt
                .map_or("(the record is damaged)".to_owned(), |prompt| text::shorten(&prompt, 60)),
            open: outcome.is_none()
                && charter.as_ref().is_some_and(|charter| charter.driver.hosted),
            simulated: charter.is_some_and(|charter| charter.driver.simulated),
            running: store.is_owned(run.id),
            outcome,
            reason,
            verdict,
        }
    }
}

pub(super) fn runs(machine: &Machine, all: bool, limit: u32, json: bool) -> Result<(), Failure> {
    let store = machine.store()?;
    let runs = store.runs((!all).then_some(&machine.project), limit)?;
    let rows: Vec<_> = runs.into_iter().map(|run| Row::of(run, &store)).collect();
    let mut out = anstream::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", serde_json::json!(rows))?);
    }
    if rows.is_empty() {
        let hint = if all { "" } else { " in this project; --all lists every project's" };
        return Ok(writeln!(out, "No runs yet{hint}.")?);
    }
    writeln!(
        out,
        "{}",
        paint(
            FAINT,
            format!("{:12}  {:16}  {:15}  {:8}  TASK", "RUN", "STARTED", "OUTCOME", "VERDICT")
        )
    )?;
    let zone = TimeZone::system();
    for row in rows {
        let started = row
            .started
            .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string())
            .unwrap_or_default();
        let outcome = match row.outcome {
            Some(outcome) => name_of(outcome),
            None if row.open => "open".to_owned(),
            None => if row.running { "running" } else { "killed" }.to_owned(),
        };
        let verdict = row.verdict.map(name_of).unwrap_or_default();
        let simulated = if row.simulated { " (simulated)" } else { "" };
        let project = if all { format!("  {}", text::line(&row.project)) } else { String::new() };
        let notes = paint(FAINT, format!("{simulated}{project}"));
        writeln!(
            out,
            "{}  {started:16}  {outcome:15}  {verdict:8}  {}{notes}",
            row.run_id,
            text::line(&row.prompt)
        )?;
    }
    Ok(())
}
