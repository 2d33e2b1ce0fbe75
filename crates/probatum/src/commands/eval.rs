//! `probatum eval`

mod plan;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use probatum_config::Flags;
use probatum_core::{Cancel, Outcome};
use probatum_eval::{Comparison, EvalError, Evaluation, Plan, Report, Status, Stories, Story};
use probatum_tools::Program;
use serde::Serialize;

use super::reports::{self, print};
use crate::cli::DriveFlags;
use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::lab::LocalLab;
use crate::machine::Machine;
use crate::signals;
use crate::ui::{ask, evaluation, text};

pub(crate) const MOST_JOBS: u16 = 256;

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

pub(super) fn eval(machine: &Machine, flags: EvalFlags, json: bool) -> Result<ExitCode, Failure> {
    let read = |path: &PathBuf| reports::read::<Report>(path, "eval", Report::VERSION);
    let earlier = flags.compare.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let earlier = match earlier.as_slice() {
        [] => None,
        [report] => Some(report),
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
    let EvalFlags {
        file,
        live,
        jobs,
        agent_command,
        compare,
        fresh,
        junit,
        html,
        temporal,
        store,
        drive,
    } = flags;
    let cluster = temporal.zip(store).map(|(address, store)| Cluster::named(address, &store));
    let cluster = cluster.transpose()?;
    if cluster.is_some() && jobs > 1 {
        ask::say(
            "With --temporal, each worker's own --jobs says how many attempts it makes at once.\n",
        );
    }
    let catch_signals = if cluster.is_some() { signals::abort_or_leave } else { signals::abort };
    let flags = drive.into();
    let order = Order {
        file,
        live,
        jobs,
        agent_command,
        compare,
        fresh,
        junit,
        html,
        flags,
        program: None,
        cluster,
    };
    let prepared = Prepared::new(machine, order)?;
    if let Some(earlier) = earlier {
        let Plan { subject, scenarios, .. } = &prepared.plan;
        Comparison::require_comparable(
            earlier,
            subject,
            scenarios.iter().map(|scenario| scenario.id.as_str()),
        )?;
    }

    let cancel = catch_signals()?;
    let delivered = prepared.carry_out(earlier, &cancel, |report, comparison| {
        let printed = print(json, &Whole { report, comparison }, || {
            let parts = [evaluation::report(report)]
                .into_iter()
                .chain(comparison.map(evaluation::comparison));
            parts.collect::<Vec<_>>().join("\n\n")
        });
        reports::exit_code(printed, report.gate_passed)
    });
    match delivered {
        Err(interrupted) if cancel.raised().is_some() => {
            interrupted.report();
            Ok(Outcome::Aborted.exit_code().into())
        }
        delivered => delivered,
    }
}

/// An evaluation as it is asked for, by [`EvalFlags`] or by a program.
pub(crate) struct Order {
    pub file: Option<PathBuf>,
    pub live: bool,
    pub jobs: u16,
    pub agent_command: Option<String>,
    pub compare: Vec<PathBuf>,
    pub fresh: bool,
    pub junit: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub flags: Flags,
    pub program: Option<Arc<dyn Program>>,
    /// Its workers make the attempts, in place of this machine.
    pub cluster: Option<Cluster>,
}

pub(crate) struct Prepared {
    plan: Plan,
    lab: LocalLab,
    cluster: Option<Cluster>,
    junit: Option<PathBuf>,
    html: Option<PathBuf>,
}

/// Takes a finished evaluation's report. Its attempts are forgotten only once this has succeeded.
pub(crate) trait Conclude<T>: FnOnce(&Report, Stories<'_>) -> Result<T, Failure> {}

impl<T, F: FnOnce(&Report, Stories<'_>) -> Result<T, Failure>> Conclude<T> for F {}

impl Prepared {
    pub(crate) fn new(machine: &Machine, order: Order) -> Result<Self, Failure> {
        order.junit.iter().chain(&order.html).try_for_each(|path| require_writable(path))?;
        let (plan, lab) = plan::make(machine, &order)?;
        Ok(Self { plan, lab, cluster: order.cluster, junit: order.junit, html: order.html })
    }

    pub(crate) fn carry_out<T>(
        self,
        earlier: Option<&Report>,
        cancel: &Cancel,
        deliver: impl FnOnce(&Report, Option<&Comparison>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Self { plan, lab, cluster, junit, html } = self;
        let conclude = |report: &Report, stories: Stories<'_>| {
            let comparison = earlier.map(|earlier| Comparison::of(earlier, report)).transpose()?;
            write_file(junit.as_deref(), |file| probatum_eval::write_junit(report, file))?;
            write_file(html.as_deref(), |file| {
                probatum_eval::write_html(report, comparison.as_ref(), stories, file)
            })?;
            deliver(report, comparison.as_ref())
        };
        match cluster {
            Some(cluster) => cluster.evaluate(plan, &lab, cancel, conclude),
            None => evaluate_here(plan, &lab, cancel, conclude),
        }
    }
}

fn evaluate_here<T>(
    plan: Plan,
    lab: &LocalLab,
    cancel: &Cancel,
    conclude: impl Conclude<T>,
) -> Result<T, Failure> {
    let evaluation = Evaluation::prepare(plan, lab, cancel)?;
    let bar = evaluation::progress_bar(evaluation.progress());
    let report = evaluation.run(cancel, &|scenario, attempt| {
        bar.inc(1);
        if attempt.status != Status::Pass {
            let message = format!("· {} #{} did not pass", scenario.id, attempt.repetition);
            bar.set_message(text::line(&message));
        }
    });
    bar.finish_and_clear();
    let report = report?;
    let concluded = conclude(&report, &|run| Story::of(&lab.store, &lab.secrets, run))?;
    evaluation.close(&report)?;
    Ok(concluded)
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<&'a Comparison>,
}

/// Before the attempts have cost anything.
fn require_writable(path: &Path) -> Result<(), Failure> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let tried = if path.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else {
        tempfile::tempfile_in(folder)
    };
    tried
        .map(drop)
        .map_err(|error| Failure::usage(format!("{} cannot be written: {error}", path.display())))
}

fn write_file(
    path: Option<&Path>,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let Some(path) = path else { return Ok(()) };
    let mut file = BufWriter::new(File::create(path)?);
    write(&mut file).and_then(|()| file.flush())
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Io(error) => error.into(),
            error => Self::usage(error),
        }
    }
}
