//! Gives each of the run's writers a write log, and finds the logs again.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use parking_lot::Mutex;
use probatum_core::{Author, JobId, RunId, WriteTracking};
use probatum_exec::JobStatus;
use probatum_store::Store;
use probatum_workspace::{KeptContentStore, LogProgress, LoggedWrites, TreeTracker, WriterLog};
use probatum_writelog::{LogDirectory, LogScope, Recorder, WriteLogSpec, nanos};

use super::jobs::OpenJob;
use crate::{Jobs, RunView};

/// How often work that no job holds marks that it is still going on.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(250);
/// Room for heartbeats that came late.
const SLACK: Duration = HEARTBEAT.saturating_mul(4);

/// Whose log it is. A number is the moment at which the writer began.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogOwner {
    Command(JobId),
    Check(JobId),
    /// Work that no job holds.
    Call(i64),
    Restore(i64),
}

impl LogOwner {
    fn name(self) -> String {
        match self {
            Self::Command(job) => format!("command-{job}"),
            Self::Check(job) => format!("check-{job}"),
            Self::Call(began) => format!("call-{began}"),
            Self::Restore(began) => format!("restore-{began}"),
        }
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name.split_once('-')? {
            ("command", job) => Self::Command(job.parse().ok()?),
            ("check", job) => Self::Check(job.parse().ok()?),
            ("call", began) => Self::Call(began.parse().ok()?),
            ("restore", began) => Self::Restore(began.parse().ok()?),
            _ => return None,
        })
    }

    pub(crate) fn job(self) -> Option<JobId> {
        match self {
            Self::Command(job) | Self::Check(job) => Some(job),
            Self::Call(_) | Self::Restore(_) => None,
        }
    }

    pub(crate) fn author(self) -> Author {
        match self {
            Self::Command(_) | Self::Call(_) => Author::Run,
            Self::Check(_) => Author::Check,
            Self::Restore(_) => Author::Restore,
        }
    }
}

/// Its time says until when work that no job holds has gone on.
pub fn heartbeat_file(store: &Store, run: RunId) -> PathBuf {
    store.run_directory(run).join("pulse")
}

pub(crate) fn now() -> i64 {
    nanos(SystemTime::now())
}

#[derive(Clone, Copy)]
pub(crate) struct WriteLogs<'a> {
    pub(crate) run: &'a RunView,
    pub(crate) jobs: Jobs<'a>,
    pub(crate) tracker: &'a Mutex<TreeTracker>,
    pub(crate) directory: &'a LogDirectory,
    pub(crate) git_roots: &'a [PathBuf],
}

impl WriteLogs<'_> {
    pub(crate) fn archive(&self) -> KeptContentStore<'_> {
        KeptContentStore { content: self.run.content(), logs: self.directory }
    }

    pub(crate) fn scope(&self, tracker: &TreeTracker) -> LogScope {
        let git_roots = self.git_roots.iter().cloned();
        LogScope::new(self.run.workspace.root(), git_roots, tracker.build_directories())
    }

    pub(crate) fn intercepts_writes(&self) -> bool {
        self.jobs.state.sandbox.isolation().writes == Some(WriteTracking::Intercepted)
    }

    pub(crate) fn create_log(&self, writer: LogOwner) -> io::Result<WriteLogSpec> {
        self.directory.create(writer.name(), self.scope(&self.tracker.lock()))
    }

    /// For changes that this process makes itself.
    pub(crate) fn recorder(&self, writer: LogOwner) -> io::Result<Recorder> {
        Recorder::open(self.create_log(writer)?)
    }

    /// Makes a job's log. Returns it if the job's supervisor is to write it.
    pub(crate) fn log_job(
        &self,
        writer: LogOwner,
        is_frozen: bool,
    ) -> io::Result<Option<WriteLogSpec>> {
        if self.intercepts_writes() {
            let mut log = self.create_log(writer)?;
            log.is_frozen = is_frozen;
            Ok(Some(log))
        } else if is_frozen {
            Ok(None)
        } else {
            self.keep_beforehand(writer).map(|()| None)
        }
    }

    pub(crate) fn keep_beforehand(&self, writer: LogOwner) -> io::Result<()> {
        let mut recorder = self.recorder(writer)?;
        let tracker = self.tracker.lock();
        let kept = recorder.keep_beforehand(|path| tracker.has_kept(path));
        Ok(kept.inspect_err(|_| self.directory.remove(&writer.name()))?)
    }

    /// The latest possible end of the last work outside a job.
    pub(crate) fn heartbeat_ended(&self) -> Option<SystemTime> {
        Some(fs::metadata(self.heartbeat_file()).ok()?.modified().ok()? + SLACK)
    }

    pub(crate) fn heartbeat_file(&self) -> PathBuf {
        heartbeat_file(&self.run.recorder.store, self.run.id())
    }

    /// What the logs have to say. `jobs` are as they stood before the logs are read.
    pub(crate) fn read_logs(
        &self,
        tracker: &TreeTracker,
        jobs: &[OpenJob],
        last_scan: SystemTime,
    ) -> io::Result<(Vec<LogOwner>, LoggedWrites)> {
        let directory = &self.directory;
        let writers =
            Vec::from_iter(directory.names().iter().filter_map(|name| LogOwner::named(name)));
        let log = |writer: &LogOwner| {
            let last_record = || directory.last_written(&writer.name()).map(|time| time + SLACK);
            let ended = match (writer.job(), writer) {
                (Some(id), _)
                    if jobs.iter().any(|job| job.id == id && job.status == JobStatus::Running) =>
                {
                    None
                }
                // A job with no directory never began.
                (Some(id), _) => Some(self.jobs.attach(id).ended_at().unwrap_or(UNIX_EPOCH)),
                (None, LogOwner::Call(_)) => {
                    Some(last_record().max(self.heartbeat_ended()).unwrap_or(UNIX_EPOCH))
                }
                (None, _) => Some(last_record().unwrap_or(UNIX_EPOCH)),
            };
            WriterLog { name: writer.name(), ended }
        };
        let stored =
            self.run.read(|state| state.timeline.log_progress).filter(|_| !writers.is_empty());
        let progress =
            stored.map(|stored| LogProgress::load(stored, self.run.content())).transpose()?;
        let logs = writers.iter().map(log).collect();
        let (scope, progress) = (self.scope(tracker), progress.unwrap_or_default());
        Ok((writers, LoggedWrites::read(directory, scope, logs, progress, last_scan)?))
    }
}
