//! A check runs as a job like any other, but with hooks for its runners and without the project's Python bytecode.

use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Check, TestResults};
use probatum_exec::{Exit, Job, JobEnding, JobSpec, Stream};

use crate::results::ResultSources;

/// How much of each stream is kept as evidence. The rest stays in the job's log.
const EVIDENCE_BYTES: usize = 6 << 10;

/// One run of a check, from before its job starts.
pub struct CheckJob {
    scratch: PathBuf,
    sources: ResultSources,
}

/// What a check that ran to its end showed.
#[derive(Debug)]
pub struct FinishedCheck {
    /// Absent when it ran out of time.
    pub exit_code: Option<i32>,
    pub output: String,
    /// Absent where no test runner was recognised.
    pub tests: Option<TestResults>,
}

impl CheckJob {
    /// `scratch` is a new, empty directory that the job can write.
    pub fn new(check: &Check, project: &Path, scratch: &Path) -> io::Result<Self> {
        let sources = ResultSources::new(check, project, scratch)?;
        Ok(Self { scratch: scratch.to_owned(), sources })
    }

    /// Adds the runner hooks to `spec`, and keeps stale Python bytecode from being used.
    pub fn prepare(&self, spec: &mut JobSpec) {
        // Python trusts bytecode whose source has the same size and second, and a snapshot does not cover it.
        spec.env.push(("PYTHONPYCACHEPREFIX".into(), self.scratch.clone().into()));
        self.sources.ask(spec);
    }

    /// A check that was stopped shows nothing.
    pub fn read(self, job: &Job, exit: &Exit) -> io::Result<Option<FinishedCheck>> {
        let (exit_code, ending) = match exit.ending {
            JobEnding::Exited(code) => (Some(code), String::new()),
            JobEnding::TimedOut => (None, "\n[the check ran out of time]".to_owned()),
            JobEnding::OverLimit(reached) => (None, format!("\n[the check {reached}]")),
            JobEnding::Stopped => return Ok(None),
        };
        let excerpt =
            |stream| job.log(stream).excerpt(0, EVIDENCE_BYTES).map(|excerpt| excerpt.text);
        let output =
            [excerpt(Stream::Stdout)?.trim_end(), excerpt(Stream::Stderr)?.trim_end()].join("\n");
        Ok(Some(FinishedCheck {
            tests: self.sources.read(job, exit_code == Some(0))?,
            exit_code,
            output: output.trim_matches('\n').to_owned() + &ending,
        }))
    }
}
