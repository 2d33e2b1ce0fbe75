//! A check runs as a job like any other, but with hooks for its runners and without the project's Python bytecode.

use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Check, TestId, TestResults};
use probatum_exec::{Exit, Job, JobEnding, JobSpec, Stream};

use crate::results::ResultSources;

/// How much of each stream is kept as evidence. The rest stays in the job's log.
const EVIDENCE_BYTES: usize = 6 << 10;

/// One run of a check, from before its job starts.
pub struct CheckJob {
    scratch: PathBuf,
    /// Where the check runs, as this process can read that.
    directory: PathBuf,
    sources: ResultSources,
    is_forced: bool,
}

/// Where a check works.
#[derive(Clone)]
pub struct CheckSite {
    /// As the job knows it.
    pub project: PathBuf,
    /// Each directory that takes the job's writes, with the place in the project that it stands for.
    pub written: Vec<(PathBuf, PathBuf)>,
}

impl CheckSite {
    pub fn at(project: &Path) -> Self {
        Self { project: project.to_owned(), written: vec![(project.to_owned(), PathBuf::new())] }
    }

    /// Where this process finds the files of a directory of the project.
    pub(crate) fn readable(&self, directory: &Path) -> PathBuf {
        self.written.first().map_or(&self.project, |(files, _)| files).join(directory)
    }
}

/// What a check that ran to its end showed.
#[derive(Debug)]
pub struct FinishedCheck {
    /// Absent when it ran out of time.
    pub exit_code: Option<i32>,
    pub output: String,
    /// Absent where no test runner was recognised.
    pub tests: Option<TestResults>,
    /// Why it could not start, where that is the set-up's fault.
    pub cannot_start: Option<String>,
    /// A build tool found nothing to do, so it has to be [forced](CheckJob::force).
    pub is_up_to_date: bool,
}

impl CheckJob {
    /// `scratch` is a new, empty directory that the job can write.
    pub fn new(check: &Check, site: &CheckSite, scratch: &Path) -> io::Result<Self> {
        let sources = ResultSources::new(check, site, scratch)?;
        Ok(Self {
            scratch: scratch.to_owned(),
            directory: site.readable(&check.cwd),
            sources,
            is_forced: false,
        })
    }

    /// Has the tests run even where a build tool takes their results for up to date.
    pub fn force(&mut self) -> io::Result<()> {
        self.is_forced = true;
        self.sources.remove_reports()
    }

    /// Has the runners that can do so run only these tests.
    pub fn select(&self, tests: &[TestId]) -> io::Result<()> {
        self.sources.select(tests)
    }

    pub fn have_tests_begun(&self, job: &Job) -> bool {
        self.sources.have_tests_begun(job)
    }

    /// Adds the runner hooks to `spec`, and keeps stale Python bytecode from being used.
    pub fn prepare(&self, spec: &mut JobSpec) {
        // Python trusts bytecode whose source has the same size and second, and a snapshot does not cover it.
        spec.env.push(("PYTHONPYCACHEPREFIX".into(), self.scratch.clone().into()));
        spec.env.extend(self.is_forced.then(|| ("MAKEFLAGS".into(), "B".into())));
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
        let excerpt = |stream| match exit_code {
            Some(0) => job.log(stream).excerpt(0, EVIDENCE_BYTES).map(|excerpt| excerpt.text),
            _ => job.log(stream).excerpt_of_failure(EVIDENCE_BYTES).map(|excerpt| excerpt.text),
        };
        let output =
            [excerpt(Stream::Stdout)?.trim_end(), excerpt(Stream::Stderr)?.trim_end()].join("\n");
        let is_idle_make = |line: &str| {
            line.starts_with("make")
                && (line.ends_with("is up to date.") || line.contains("Nothing to be done"))
        };
        let has_done_nothing = self.sources.has_skipped_tests(&output)
            || output.trim().lines().next_back().is_some_and(is_idle_make)
                && output.trim().lines().count() == 1;
        let tests = self.sources.read(job, exit_code == Some(0))?;
        let setup_fault =
            |code| crate::setup_fault::cause(code, tests.as_ref(), &output, &self.directory);
        Ok(Some(FinishedCheck {
            cannot_start: exit_code.and_then(setup_fault),
            is_up_to_date: has_done_nothing && exit_code == Some(0) && !self.is_forced,
            tests,
            exit_code,
            output: output.trim_matches('\n').to_owned() + &ending,
        }))
    }
}
