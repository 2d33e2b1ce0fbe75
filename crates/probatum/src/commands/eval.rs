//! `probatum eval`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use probatum_core::Outcome;
use probatum_eval::{Comparison, EvalRequest, MOST_JOBS, Plan, PreparedEvaluation, Report};
use probatum_runtime::{Failure, Project};
use serde::Serialize;

use super::reports::{self, print};
use crate::cli::DriveFlags;
use crate::cluster::Cluster;
use crate::ui::{ask, evaluation};
use crate::{setup, signals};

#[derive(Args)]
pub(crate) struct EvalFlags {
    /// The scenarios; by default, evals/scenarios.yaml in the project
    file: Option<PathBuf>,
    /// Allow a real model, which sees the fixtures and may cost money
    #[arg(long)]
    live: bool,
    /// Make this many attempts at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_JOBS)))]
    jobs: u16,
    /// Evaluate this agent in place of a model; it gets the input last, or for the word {{prompt}}
    #[arg(long, value_name = "CMD", conflicts_with_all = ["model", "base_url", "max_cost", "max_turns", "permission"])]
    agent_command: Option<String>,
    /// Compare with this report of --json; given twice, compare the two and run nothing
    #[arg(long, value_name = "REPORT")]
    compare: Vec<PathBuf>,
    /// Start anew, although this evaluation was left unfinished
    #[arg(long)]
    fresh: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the report as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Have `eval-worker`s make the attempts, through the Temporal server at this address
    #[arg(long, value_name = "ADDRESS", requires = "store")]
    temporal: Option<String>,
    /// Where they share fixtures and results: file:///DIRECTORY or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL", requires = "temporal")]
    store: Option<String>,
    #[command(flatten)]
    drive: DriveFlags,
}

pub(super) fn eval(project: &Project, flags: EvalFlags, json: bool) -> Result<ExitCode, Failure> {
    let read = |path: &PathBuf| reports::read::<Report>(path, "eval", Report::VERSION);
    let mut earlier = flags.compare.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let earlier = match earlier.as_slice() {
        [] | [_] => earlier.pop(),
        [before, after]
            if flags.file.is_none() && flags.junit.is_none() && flags.html.is_none() =>
        {
            let comparison = Comparison::of(before, after)?;
            return print(json, &comparison, || evaluation::comparison(&comparison))
                .map(|()| ExitCode::SUCCESS);
        }
        _ => {
            return Err(Failure::usage(
                "--compare takes one report beside an evaluation, or two and nothing else",
            ));
        }
    };
    let cluster = flags.temporal.zip(flags.store);
    let cluster = cluster.map(|(address, store)| Cluster::named(address, &store)).transpose()?;
    if cluster.is_some() && flags.jobs > 1 {
        ask::say(
            "With --temporal, each worker's own --jobs says how many attempts it makes at once.\n",
        );
    }
    let catch_signals = if cluster.is_some() { signals::abort_or_leave } else { signals::abort };
    let request = EvalRequest {
        file: flags.file,
        live: flags.live,
        jobs: flags.jobs,
        agent_command: flags.agent_command,
        compare: flags.compare,
        fresh: flags.fresh,
        junit: flags.junit,
        html: flags.html,
        flags: flags.drive.into(),
        program: None,
        is_local: cluster.is_none(),
    };
    setup::trusted_config(project, &request.flags)?;
    let prepared = PreparedEvaluation { earlier, ..PreparedEvaluation::new(project, request)? };
    if let Some(earlier) = &prepared.earlier {
        let Plan { subject, scenarios, .. } = &prepared.plan;
        let ids = scenarios.iter().map(|scenario| scenario.id.as_str());
        Comparison::require_comparable(earlier, subject, ids)?;
    }

    let cancel = catch_signals()?;
    let deliver = |report: &Report, comparison: Option<&Comparison>| {
        let printed = print(json, &ReportWithComparison { report, comparison }, || {
            let compared = comparison.map(|it| format!("\n\n{}", evaluation::comparison(it)));
            evaluation::report(report) + &compared.unwrap_or_default()
        });
        reports::exit_code(printed, report.gate_passed)
    };
    let delivered = match cluster {
        Some(cluster) => cluster.evaluate(prepared, &cancel, deliver),
        None => prepared.run_locally(&cancel, &evaluation::show_progress(), deliver),
    };
    match delivered {
        Err(interrupted) if cancel.raised().is_some() => {
            crate::report(&interrupted);
            Ok(Outcome::Aborted.exit_code().into())
        }
        delivered => delivered,
    }
}

#[derive(Serialize)]
struct ReportWithComparison<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<&'a Comparison>,
}
