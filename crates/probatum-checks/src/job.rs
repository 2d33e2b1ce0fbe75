//! A check runs as a job like any other, but without the project's Python bytecode.

use std::io;
use std::path::Path;

use probatum_core::TestResults;
use probatum_exec::{Ending, Exit, Job, JobSpec, Stream};

/// How much of each stream is kept as evidence. The rest stays in the job's log.
const EVIDENCE_BYTES: usize = 6 << 10;

/// Makes `spec` fit to decide a verdict. `scratch` is a new, empty directory that the job can write.
pub fn prepare(spec: &mut JobSpec, scratch: &Path) {
    // Python trusts bytecode whose source has the same size and second, and a snapshot does not cover it.
    spec.env.push(("PYTHONPYCACHEPREFIX".into(), scratch.into()));
}

/// What a check that ran to its end showed.
#[derive(Debug)]
pub struct CheckRun {
    /// Absent when it ran out of time.
    pub exit_code: Option<i32>,
    pub output: String,
    /// Absent where no test runner was recognised.
    pub tests: Option<TestResults>,
}

impl CheckRun {
    /// A check that was stopped shows nothing.
    pub fn of(job: &Job, exit: &Exit) -> io::Result<Option<Self>> {
        let (exit_code, ending) = match exit.ending {
            Ending::Exited(code) => (Some(code), ""),
            Ending::TimedOut => (None, "\n[the check ran out of time]"),
            Ending::Stopped => return Ok(None),
        };
        let excerpt =
            |stream| job.log(stream).excerpt(0, EVIDENCE_BYTES).map(|excerpt| excerpt.text);
        let output =
            [excerpt(Stream::Stdout)?.trim_end(), excerpt(Stream::Stderr)?.trim_end()].join("\n");
        Ok(Some(Self {
            tests: None,
            exit_code,
            output: output.trim_matches('\n').to_owned() + ending,
        }))
    }
}
