//! `probatum bench`

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Args};
use probatum_bench::{
    CallMode, Driver, LocalLauncher, Manifest, Matrix, MatrixDesign, Report, SampleTaker,
    built_in_drivers,
};
use probatum_config::Flags;
use probatum_core::{Hasher, Outcome};
use probatum_runtime::{Failure, Project};
use probatum_workspace::Workspace;

use super::reports;
use crate::cli::{one_of, seconds};
use crate::{setup, signals, ui};

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true)), group(ArgGroup::new("design")))]
pub(crate) struct BenchFlags {
    /// The program that plays the host, started once a sample; or builtin:simulated, or builtin:model
    #[arg(long, value_name = "PROGRAM", group = "source")]
    driver: Option<String>,
    /// Judge this saved report of --json again, and run nothing
    #[arg(long, value_name = "REPORT", group = "source", conflicts_with_all = ["timeout", "model", "base_url", "config"])]
    from: Option<PathBuf>,
    /// The cases to run; by default, all six
    #[arg(long, value_name = "ID", num_args = 1..)]
    case_id: Vec<String>,
    /// Take this many pairs of each case: direct calls against the candidate
    #[arg(long, value_name = "N", group = "design", value_parser = repetitions())]
    pairs: Option<u32>,
    /// The other lane of a pair; by default, code_mode
    #[arg(long, value_name = "LANE", requires = "pairs", value_parser = one_of::<CallMode>(&["code_mode", "host_code_mode"]))]
    candidate: Option<CallMode>,
    /// Let the host choose how it calls, and report the choice
    #[arg(long, group = "design", requires = "samples", conflicts_with = "candidate", value_parser = ["tool_selection"])]
    experiment: Option<String>,
    /// Take this many samples of each case in the experiment
    #[arg(long, value_name = "N", requires = "experiment", conflicts_with = "pairs", value_parser = repetitions())]
    samples: Option<u32>,
    /// Exit 1 unless exactly the requested samples are there, and each has passed
    #[arg(long, requires_all = ["case_id", "design"])]
    strict: bool,
    /// End a driver after this long
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    timeout: Duration,
    /// For builtin:model: the model that plays the host
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// For builtin:model: where the provider's API is
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// For builtin:model: use and trust this file in place of the project's probatum.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn repetitions() -> RangedU64ValueParser<u32> {
    (1..=1000).into()
}

pub(super) fn bench(
    project: impl FnOnce() -> Result<Project, Failure>,
    flags: BenchFlags,
    json: bool,
) -> Result<ExitCode, Failure> {
    let matrix = matrix(&flags)?;
    let report = match (&flags.from, &matrix) {
        (Some(saved), _) => reports::read(saved, "bench", Report::VERSION)?,
        (None, Some(matrix)) => match measure(&project()?, &flags, matrix)? {
            Some(report) => report,
            None => return Ok(Outcome::Aborted.exit_code().into()),
        },
        (None, None) => {
            return Err(Failure::usage(
                "there is nothing to sample; give --pairs N, or --experiment tool_selection --samples N",
            ));
        }
    };
    let strict = matrix.as_ref().filter(|_| flags.strict);
    let report = report.concluded(strict);
    let printed = reports::print(json, &report, || ui::bench::report(&report, strict));
    reports::exit_code(printed, report.strict_passed != Some(false))
}

fn matrix(flags: &BenchFlags) -> Result<Option<Matrix>, Failure> {
    let manifest = Manifest::get();
    if let Some(unknown) = flags.case_id.iter().find(|id| manifest.case(id).is_none()) {
        let known = Vec::from_iter(manifest.cases.iter().map(|case| case.id.as_str())).join(", ");
        return Err(Failure::usage(format!("there is no case `{unknown}`; there are: {known}")));
    }
    let wanted = &flags.case_id;
    let cases = manifest.cases.iter().filter(|case| wanted.is_empty() || wanted.contains(&case.id));
    let candidate = flags.candidate.unwrap_or(CallMode::CodeMode);
    let pairs = flags.pairs.map(|pairs| (MatrixDesign::Pairs(candidate), pairs));
    let design = pairs.or(flags.samples.map(|samples| (MatrixDesign::ToolSelection, samples)));
    Ok(design.map(|(design, repetitions)| Matrix { cases: cases.collect(), design, repetitions }))
}

/// Returns `None` if it is interrupted.
fn measure(
    project: &Project,
    flags: &BenchFlags,
    matrix: &Matrix,
) -> Result<Option<Report>, Failure> {
    let for_model = Flags {
        config: flags.config.clone(),
        model: flags.model.clone(),
        base_url: flags.base_url.clone(),
        ..Flags::default()
    };
    let driver = match flags.driver.as_deref().unwrap_or_default() {
        built_in_drivers::MODEL => {
            built_in_drivers::model(&project.environment, &setup::config(project, &for_model)?)?
        }
        name => Driver::named(name, project, &for_model)?,
    };
    let launcher = LocalLauncher::new(driver, project, flags.timeout, signals::abort()?)?;
    let (source_revision, temp_root) = (source_revision()?, temp_root()?);
    let bench = SampleTaker { launcher: &launcher, source_revision, temp_root };
    let (cells, mut samples) = (matrix.cells(), Vec::new());
    for (case, lane, repetition) in &cells {
        let sample = bench.sample(case, *lane, *repetition)?;
        if launcher.cancel.raised().is_some() {
            return Ok(None);
        }
        let progress = ui::bench::progress(&sample, samples.len() + 1, cells.len());
        ui::ask::say(&format!("{progress}\n"));
        samples.push(sample);
    }
    let driver = &launcher.driver;
    Ok(Some(Report::new(bench.source_revision, driver.name.clone(), driver.is_simulated, samples)))
}

/// The binary's own hash, which unlike a commit also tells a build with uncommitted changes.
fn source_revision() -> io::Result<String> {
    let mut hasher = Hasher::default();
    io::copy(&mut File::open(std::env::current_exe()?)?, &mut hasher)?;
    Ok(format!("{}+{:.16}", env!("CARGO_PKG_VERSION"), hasher.finish()))
}

fn temp_root() -> Result<PathBuf, Failure> {
    let path = std::env::temp_dir();
    let refuse = |cause: &str| {
        let path = path.display();
        Failure::usage(format!("the temporary directory {path} {cause}; set TMPDIR to another"))
    };
    let temp =
        Workspace::open(&path).map_err(|error| refuse(&format!("cannot be used: {error}")))?;
    if temp.is_in_git() {
        return Err(refuse("is in a git checkout, whose ignore rules would apply to the fixtures"));
    }
    Ok(temp.root().to_owned())
}
