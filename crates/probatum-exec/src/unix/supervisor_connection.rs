//! The caller's connection to a supervisor, whose sandbox can take one job after another.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use crate::platform::{self, LoopbackLease};
use crate::system::fd_passing::send_files;
use crate::system::helper::{
    OpenExecutable, SUPERVISOR, receive, receive_byte, send, spawn_detached, timed_socket_pair,
};
use crate::system::supervisor::{JobRequest, SETUP_TIMEOUT, StartRefusal};
use crate::{Job, JobStatus};

/// All that a sandbox is made from. Two jobs with the same layout would get the same sandbox.
#[derive(Clone)]
pub(crate) struct SandboxLayout {
    pub(crate) wrapper: Vec<OsString>,
    /// The device and inode of each path that the wrapper names. A mounted inode's number cannot be reused.
    inodes: Vec<Option<(u64, u64)>>,
    lease: Option<Arc<LoopbackLease>>,
}

impl SandboxLayout {
    pub(crate) fn new(wrapper: Vec<OsString>, lease: Option<Arc<LoopbackLease>>) -> Self {
        let mut paths =
            Vec::from_iter(wrapper.iter().map(Path::new).filter(|word| word.is_absolute()));
        paths.dedup();
        let inode = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        Self { inodes: paths.into_iter().map(inode).collect(), wrapper, lease }
    }
}

impl PartialEq for SandboxLayout {
    fn eq(&self, other: &Self) -> bool {
        (&self.wrapper, &self.inodes) == (&other.wrapper, &other.inodes)
            && self.lease.as_ref().map(Arc::as_ptr) == other.lease.as_ref().map(Arc::as_ptr)
    }
}

/// Once this is dropped, the supervisor exits when its job has ended.
pub(crate) struct SupervisorConnection {
    channel: UnixStream,
    layout: SandboxLayout,
    latest: Option<Job>,
}

impl SupervisorConnection {
    /// `first_job` only names the supervisor for `ps`.
    pub(crate) fn open(
        helper: &OpenExecutable,
        layout: SandboxLayout,
        first_job: &Path,
    ) -> io::Result<Self> {
        let (channel, theirs) = timed_socket_pair(2 * SETUP_TIMEOUT)?;
        let mut supervisor = helper.command(SUPERVISOR, theirs);
        probatum_fault::pass_on(supervisor.arg(first_job).current_dir("/"));
        spawn_detached(supervisor)?;
        platform::pass_lease(&channel, layout.lease.as_deref())?;
        Ok(Self { channel, layout, latest: None })
    }

    pub(crate) fn is_free_for(&self, layout: &SandboxLayout) -> bool {
        self.layout == *layout
            && self.latest.as_ref().is_none_or(|job| job.status() != JobStatus::Running)
    }

    /// `files` are the job's control pipe, and its own stdin and stdout if it has those.
    ///
    /// Returns once the sandbox is set up. After a refusal the command has not run, and never will.
    pub(crate) fn assign(
        &mut self,
        files: &[BorrowedFd<'_>],
        request: &JobRequest,
    ) -> Result<(), StartRefusal> {
        self.latest = Some(Job::attach(request.dir.as_ref()));
        send_files(&self.channel, files).map_err(|_| StartRefusal::NotReusable)?;
        probatum_fault::point("job.spawned");
        send(&self.channel, request).map_err(|_| StartRefusal::NotReusable)?;
        probatum_fault::point("job.assigned");
        let closed = [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset];
        let answer = match receive_byte(&self.channel) {
            Err(error) if closed.contains(&error.kind()) => return Err(StartRefusal::NotReusable),
            taken => taken.and_then(|_| receive::<Result<(), StartRefusal>>(&self.channel)),
        };
        if let Ok(Err(StartRefusal::NotReusable)) = answer {
            // Wait for the supervisor to exit, since until then it could consume the job's input.
            let _ = receive_byte(&self.channel);
        }
        // The command may have started even without an answer, so this counts as a job, though it may prove lost.
        answer.unwrap_or(Ok(()))
    }
}
