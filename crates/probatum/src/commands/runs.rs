//! `probatum runs`

use std::io::Write;

use jiff::tz::TimeZone;
use probatum_render::text::{self, FAINT, name_of, paint};
use probatum_runtime::{Failure, ListedRun, Project};

pub(super) fn runs(project: &Project, all: bool, limit: u32, json: bool) -> Result<(), Failure> {
    let store = project.store()?;
    let runs = store.runs((!all).then_some(&project.root), limit)?;
    let rows: Vec<_> = runs.into_iter().map(|run| ListedRun::of(run, store)).collect();
    let mut out = anstream::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", serde_json::json!(rows))?);
    }
    if rows.is_empty() {
        let hint = if all { "" } else { " in this project; --all lists every project's" };
        return Ok(writeln!(out, "No runs yet{hint}.")?);
    }
    let head = format!("{:12}  {:16}  {:15}  {:8}  TASK", "RUN", "STARTED", "OUTCOME", "VERDICT");
    writeln!(out, "{}", paint(FAINT, head))?;
    let zone = TimeZone::system();
    for row in rows {
        let started = row.started.map(|time| time.to_zoned_datetime(zone.clone()));
        let started = started.map(|time| time.strftime("%F %R").to_string()).unwrap_or_default();
        let outcome = match row.outcome {
            Some(outcome) => name_of(outcome),
            None if row.open => "open".to_owned(),
            None => if row.running { "running" } else { "killed" }.to_owned(),
        };
        let verdict = row.verdict.map(name_of).unwrap_or_default();
        let simulated = if row.simulated { " (simulated)" } else { "" };
        let project = if all { format!("  {}", text::line(&row.project)) } else { String::new() };
        let notes = paint(FAINT, format!("{simulated}{project}"));
        let (id, prompt) = (&row.run_id, text::line(&row.prompt));
        writeln!(out, "{id}  {started:16}  {outcome:15}  {verdict:8}  {prompt}{notes}")?;
    }
    Ok(())
}
