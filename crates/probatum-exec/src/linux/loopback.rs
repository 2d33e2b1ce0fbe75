//! One network namespace for all the offline jobs of a run.
//!
//! A *holder* process makes it, and lends it to whoever connects to a socket in the run's directory. The connection
//! is the *lease*: the caller keeps it, each job's supervisor gets a copy, and the holder exits when no lease is left.

mod namespace_holder;
mod namespaces;
mod relay;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

pub(crate) use self::namespace_holder::hold_loopback;
use self::namespaces::Namespaces;
pub(crate) use self::namespaces::send_own_namespaces;
use crate::Loopback;
use crate::system::fd_passing::{receive_files, send_files};
use crate::system::helper::{
    NAMESPACE_HOLDER, OpenExecutable, is_ready, poll_until, receive, send, spawn_detached,
};
use crate::system::supervisor::SETUP_TIMEOUT;

const SOCKET: &str = "loopback";

/// The holder's reply to a list of ports. It is sent after the namespaces.
type HolderReply = Result<(), String>;

#[derive(Debug)]
pub(crate) struct LoopbackLease {
    connection: UnixStream,
    namespaces: Namespaces,
    /// The ports that lead to the host's loopback.
    ports: Vec<u16>,
}

impl LoopbackLease {
    /// The handle's own lease, or else a new one from the holder, which is started if there is none.
    pub(super) fn on(
        loopback: &Loopback,
        ports: &[u16],
        helper: &OpenExecutable,
        bubblewrap: &Path,
    ) -> io::Result<Arc<Self>> {
        let mut kept = loopback.lease.lock();
        if let Some(lease) = kept.as_ref().filter(|lease| lease.ports == ports && lease.is_alive())
        {
            return Ok(Arc::clone(lease));
        }
        // One at a time, or two processes could each start a holder.
        let dir = File::open(&loopback.dir)?;
        dir.lock()?;
        // A socket's path must be short, and the directory's need not be.
        let socket = format!("/proc/self/fd/{}/{SOCKET}", dir.as_raw_fd());
        let lease = match UnixStream::connect(&socket).and_then(|it| Self::request(it, ports)) {
            Err(error) if means_no_holder(&error) => {
                fs::remove_file(&socket).ok();
                let listener = UnixListener::bind(&socket)?;
                // Connect first, or the holder would see no lease and exit.
                let connection = UnixStream::connect(&socket)?;
                let mut holder = helper.command(NAMESPACE_HOLDER, listener);
                holder.args([&loopback.dir, bubblewrap]);
                spawn_detached(holder)?;
                Self::request(connection, ports)
            }
            other => other,
        };
        Ok(Arc::clone(kept.insert(Arc::new(lease?))))
    }

    fn request(connection: UnixStream, ports: &[u16]) -> io::Result<Self> {
        connection.set_read_timeout(Some(2 * SETUP_TIMEOUT))?;
        send(&connection, &ports)?;
        let files = receive_files(&connection)?;
        receive::<HolderReply>(&connection)?.map_err(io::Error::other)?;
        Ok(Self { connection, namespaces: files.try_into()?, ports: ports.to_vec() })
    }

    /// The holder sends nothing more, so a readable connection means that it has died.
    fn is_alive(&self) -> bool {
        let mut fds = [PollFd::new(&self.connection, PollFlags::IN)];
        poll_until(&mut fds, Some(Instant::now())).is_ok() && !is_ready(&fds[0])
    }
}

/// Whether the error means that no holder runs: there never was one, it was killed, or it has just exited.
fn means_no_holder(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    [NotFound, ConnectionRefused, ConnectionReset, BrokenPipe, UnexpectedEof]
        .contains(&error.kind())
}

/// Sends a supervisor its copy of the lease, or an empty message if there is none.
pub(crate) fn pass_lease(supervisor: &UnixStream, lease: Option<&LoopbackLease>) -> io::Result<()> {
    let files = lease.map(|it| [&it.namespaces.files()[..], &[it.connection.as_fd()]].concat());
    send_files(supervisor, &files.unwrap_or_default())
}

/// The network of a supervisor's jobs. The supervisor itself stays in the host's, where its proxy connects.
#[derive(Clone)]
pub(crate) struct JobNetwork {
    /// With the lease, which lasts until the last copy is dropped.
    leased: Option<Arc<(Namespaces, OwnedFd)>>,
}

impl JobNetwork {
    /// Does `work` on a thread in that network. A socket or a process that it makes stays there.
    pub(crate) fn inside<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        match &self.leased {
            Some(leased) => leased.0.inside(work),
            None => work(),
        }
    }
}

/// The supervisor must not have started a thread yet.
pub(crate) fn take_lease(caller: &UnixStream) -> io::Result<JobNetwork> {
    let mut files = receive_files(caller)?;
    let Some(connection) = files.pop() else { return Ok(JobNetwork { leased: None }) };
    let namespaces = Namespaces::try_from(files)?;
    namespaces.enter_user()?;
    Ok(JobNetwork { leased: Some(Arc::new((namespaces, connection))) })
}
