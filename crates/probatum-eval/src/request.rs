//! An evaluation, from the request for it to its report files.

mod planning;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_config::Flags;
use probatum_core::Cancel;
use probatum_core::scenario::Scenario;
use probatum_runtime::{Failure, FunctionProvider, Project};

use crate::{
    Attempt, Comparison, Evaluation, ExcerptLookup, Plan, Report, RunExcerpt, RuntimeAttemptRunner,
};

pub const MOST_JOBS: u16 = 256;

/// An evaluation as it is asked for, at the command line or by a program.
pub struct EvalRequest {
    pub file: Option<PathBuf>,
    pub live: bool,
    pub jobs: u16,
    pub agent_command: Option<String>,
    pub compare: Vec<PathBuf>,
    pub fresh: bool,
    pub junit: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub flags: Flags,
    pub program: Option<Arc<dyn FunctionProvider>>,
    /// This machine makes the attempts, and no Temporal worker.
    pub is_local: bool,
}

pub struct PreparedEvaluation {
    pub plan: Plan,
    pub runner: RuntimeAttemptRunner,
    pub files: ReportFiles,
    /// The report to compare with.
    pub earlier: Option<Report>,
}

pub struct ReportFiles {
    junit: Option<PathBuf>,
    html: Option<PathBuf>,
}

pub enum EvalProgress<'a> {
    /// How many attempts are made already, and how many there are.
    Began(usize, usize),
    Made(&'a Scenario, &'a Attempt),
    Ended,
}

impl PreparedEvaluation {
    pub fn new(project: &Project, request: EvalRequest) -> Result<Self, Failure> {
        request.junit.iter().chain(&request.html).try_for_each(|path| require_writable(path))?;
        let (plan, runner) = planning::make(project, &request)?;
        let files = ReportFiles { junit: request.junit, html: request.html };
        Ok(Self { plan, runner, files, earlier: None })
    }

    /// The attempts are forgotten only once `deliver` has succeeded.
    pub fn run_locally<T>(
        self,
        cancel: &Cancel,
        progress: &(dyn Fn(EvalProgress<'_>) + Sync),
        deliver: impl FnOnce(&Report, Option<&Comparison>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Self { plan, runner, files, earlier } = self;
        let evaluation = Evaluation::prepare(plan, &runner, cancel)?;
        let (made, all) = evaluation.progress();
        progress(EvalProgress::Began(made, all));
        let report = evaluation
            .run(cancel, &|scenario, attempt| progress(EvalProgress::Made(scenario, attempt)));
        progress(EvalProgress::Ended);
        let report = report?;
        let comparison = files.write(&report, earlier.as_ref(), &|run| {
            RunExcerpt::of(&runner.store, &runner.secrets, run)
        })?;
        let delivered = deliver(&report, comparison.as_ref())?;
        evaluation.close(&report)?;
        Ok(delivered)
    }
}

impl ReportFiles {
    /// Returns the comparison with `earlier`.
    pub fn write(
        &self,
        report: &Report,
        earlier: Option<&Report>,
        excerpts: ExcerptLookup<'_>,
    ) -> Result<Option<Comparison>, Failure> {
        let comparison = earlier.map(|earlier| Comparison::of(earlier, report)).transpose()?;
        write_file(self.junit.as_deref(), |file| crate::write_junit(report, file))?;
        write_file(self.html.as_deref(), |file| {
            crate::write_html(report, comparison.as_ref(), excerpts, file)
        })?;
        Ok(comparison)
    }
}

/// Refuses a report's path before the attempts have cost anything.
fn require_writable(path: &Path) -> Result<(), Failure> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let refuse = |error| Failure::usage(format!("{} cannot be written: {error}", path.display()));
    if path.is_dir() {
        return Err(refuse(io::Error::from(io::ErrorKind::IsADirectory)));
    }
    tempfile::tempfile_in(folder).map(drop).map_err(refuse)
}

fn write_file(
    path: Option<&Path>,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let Some(path) = path else { return Ok(()) };
    let mut file = BufWriter::new(File::create(path)?);
    write(&mut file).and_then(|()| file.flush())
}
