//! What to run, and what it may touch.

use std::ffi::OsString;
use std::io::{PipeReader, PipeWriter};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Grants, ResourceLimits, Secrets};
use probatum_writelog::WriteLogSpec;

use crate::{CachedReadableHome, GitDirs, Loopback, PackageCache};

#[derive(Clone, Default)]
pub struct JobSpec {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// Added, as it is, to the filtered host environment.
    pub env: Vec<(OsString, OsString)>,
    pub timeout: Duration,
    /// Whether stdin stays open for [`Job::input`](crate::Job::input). Otherwise it is `/dev/null`.
    pub interactive: bool,
    /// The whole of stdin. It overrides `interactive`.
    pub input: Option<String>,
    /// The caller's pipes for stdin and stdout. They override `input`, `interactive` and the stdout log.
    pub pipes: Option<Arc<Pipes>>,
    pub network: bool,
    /// The job is stopped once the other end of this pipe is closed, as when the caller has died.
    pub lifeline: Option<Arc<PipeWriter>>,
    /// Other work gets the processors first.
    pub is_low_priority: bool,
    pub confinement: Confinement,
    /// Masked in the logs.
    pub secrets: Secrets,
}

/// For a command that the caller talks to. It is stopped once nobody reads its output, as when the caller has died.
pub struct Pipes {
    pub stdin: PipeReader,
    pub stdout: PipeWriter,
}

impl JobSpec {
    /// For an offline command with no input, and no secret to mask but by its shape.
    pub fn new(
        argv: Vec<String>,
        cwd: PathBuf,
        timeout: Duration,
        confinement: Confinement,
    ) -> Self {
        Self { argv, cwd, timeout, confinement, ..Self::default() }
    }
}

/// What the jobs of one run may touch.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    pub project: PathBuf,
    /// Exists, lasts for the run, and lies outside the state directory.
    pub temp: PathBuf,
    pub git: GitDirs,
    /// Neither the project nor its git directory can be written.
    pub is_frozen: bool,
    /// Paths that commands must not change. They need not exist.
    pub read_only: Vec<PathBuf>,
    /// Paths that commands must not read. They need not exist.
    pub hidden: Vec<PathBuf>,
    /// Variables to keep from commands, beyond those with a secret's name.
    pub withheld: Vec<String>,
    /// A writable path is real. If nothing is there, it is made as a directory.
    pub grants: Grants,
    /// The programs and files that the user's own commands name. They are readable, wherever they lie.
    pub named: Vec<PathBuf>,
    pub home: CachedReadableHome,
    pub limits: ResourceLimits,
    /// The loopback that the run's jobs share. Without one, each job has its own.
    pub loopback: Option<Loopback>,
    /// The project's package cache. Without one, commands have only the user's caches, read-only.
    pub packages: Option<PackageCache>,
    /// Where the job's writes are logged. Only for a sandbox whose probe showed that they can be intercepted.
    pub write_log: Option<WriteLogSpec>,
    /// Stands in for the project.
    pub view: Option<crate::View>,
}

impl Confinement {
    /// Resolves what is writable. Call it once, when the run starts, so that no link or `.git` file
    /// planted by one command can widen what the next may write.
    pub fn new(project: impl Into<PathBuf>, temp: impl Into<PathBuf>) -> Self {
        // A directory that cannot be resolved is reported when a job starts.
        let resolve = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let project = resolve(project.into());
        Self {
            git: GitDirs::find(&project),
            project,
            temp: resolve(temp.into()),
            ..Self::default()
        }
    }
}
