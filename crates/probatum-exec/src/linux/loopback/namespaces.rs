//! A network namespace and the user namespace that owns it, as two open files that pass from process to process.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::thread::move_into_link_name_space;

use crate::system::fd_passing::{receive_files, send_files};
use crate::system::helper::{NAMESPACES, OpenExecutable, timed_socket_pair};
use crate::system::supervisor::SETUP_TIMEOUT;

const USER: &str = "/proc/thread-self/ns/user";
const NETWORK: &str = "/proc/thread-self/ns/net";

#[derive(Debug)]
pub(super) struct Namespaces {
    user: File,
    network: File,
}

impl Namespaces {
    /// Bubblewrap makes them, since some systems allow that to no other program.
    pub(super) fn make(bubblewrap: &Path) -> io::Result<Self> {
        let (ours, theirs) = timed_socket_pair(SETUP_TIMEOUT)?;
        let binary = OpenExecutable::current()?;
        fcntl_setfd(&binary.file, FdFlags::empty())?;
        // No `--dev`: for that it nests a second user namespace, from which the network cannot be joined.
        let mut maker = Command::new(bubblewrap)
            .args(["--unshare-user-try", "--unshare-net", "--die-with-parent"])
            .args(["--dev-bind", "/", "/", "--"])
            .arg(binary.path())
            .args([NAMESPACES, "-"])
            .stdin(Stdio::null())
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn()?;
        let files = receive_files(&ours);
        if files.is_err() {
            maker.kill()?;
        }
        maker.wait()?;
        match (files, maker.stderr) {
            (Err(error), Some(stderr)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(io::Error::other(io::read_to_string(stderr.take(4096))?.trim()))
            }
            (files, _) => files?.try_into(),
        }
    }

    pub(super) fn files(&self) -> [BorrowedFd<'_>; 2] {
        [self.user.as_fd(), self.network.as_fd()]
    }

    /// Enters the user namespace, which gives the right to enter the network. The process must have only one thread.
    pub(super) fn enter_user(&self) -> io::Result<()> {
        enter(&self.user, USER)
    }

    /// Does `work` on a thread in the network. The rest of the process stays where it is.
    pub(super) fn inside<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let enter_and_work = || enter(&self.network, NETWORK).and_then(|()| work());
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, enter_and_work)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl TryFrom<Vec<OwnedFd>> for Namespaces {
    type Error = io::Error;

    fn try_from(files: Vec<OwnedFd>) -> io::Result<Self> {
        let [user, network] = <[OwnedFd; 2]>::try_from(files)
            .map_err(|_| io::Error::other("the namespaces did not arrive"))?;
        Ok(Self { user: user.into(), network: network.into() })
    }
}

/// Root can do without a user namespace, and the kernel refuses a move into one's own.
fn enter(namespace: &File, own: &str) -> io::Result<()> {
    if namespace.metadata()?.ino() != fs::metadata(own)?.ino() {
        move_into_link_name_space(namespace.as_fd(), None)?;
    }
    Ok(())
}

/// Runs under bubblewrap, and sends its own namespaces to the socket that is its stdout.
pub(crate) fn send_own_namespaces() -> io::Result<()> {
    let own = Namespaces { user: File::open(USER)?, network: File::open(NETWORK)? };
    send_files(io::stdout(), &own.files())
}
