//! The process that keeps a run's loopback. Its stdin is the listening socket.
//!
//! It stays in the host's network, where it connects to the granted ports.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use rustix::event::{PollFd, PollFlags};

use super::namespaces::Namespaces;
use super::relay::Relay;
use super::{HolderReply, SOCKET};
use crate::platform::become_helper;
use crate::system::fd_passing::send_files;
use crate::system::helper::{detach, is_ready, poll_until, receive, send};
use crate::system::supervisor::SETUP_TIMEOUT;

pub(crate) fn hold_loopback(dir: &Path, bubblewrap: &Path) -> io::Result<()> {
    let listener = UnixListener::from(detach()?);
    std::env::set_current_dir(dir)?;
    let namespaces = Namespaces::make(bubblewrap)
        .and_then(|namespaces| namespaces.enter_user().map(|()| namespaces))
        .map_err(|error| error.to_string());
    become_helper(c"probatum-net")?;
    let served = NamespaceHolder { namespaces, relay: Relay::default() }.serve(&listener);
    // Removed while the socket is still open, so that this cannot remove a successor's socket.
    fs::remove_file(SOCKET).and(served)
}

struct NamespaceHolder {
    /// A failure is kept, to be reported to each client.
    namespaces: Result<Namespaces, String>,
    relay: Relay,
}

impl NamespaceHolder {
    fn serve(mut self, listener: &UnixListener) -> io::Result<()> {
        let mut leases = Vec::from_iter(self.admit(listener).ok());
        while !leases.is_empty() {
            let watched = leases.iter().map(AsFd::as_fd).chain([listener.as_fd()]);
            let watched = watched.chain(self.relay.listeners());
            let mut fds: Vec<_> =
                watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            poll_until(&mut fds, None)?;
            let mut is_readable = fds.iter().map(is_ready).collect::<Vec<_>>().into_iter();

            // A client sends nothing more, so a readable lease has been closed.
            leases.retain(|_| is_readable.next() == Some(false));
            if is_readable.next() == Some(true) {
                leases.extend(self.admit(listener).ok());
            }
            self.relay.accept();
        }
        Ok(())
    }

    fn admit(&mut self, listener: &UnixListener) -> io::Result<UnixStream> {
        let (lease, _) = listener.accept()?;
        lease.set_read_timeout(Some(SETUP_TIMEOUT))?;
        let ports: Vec<u16> = receive(&lease)?;
        let namespaces = self.namespaces.as_ref().map_err(String::clone);
        let open = |namespaces| self.relay.open(&ports, namespaces).map_err(|it| it.to_string());
        let reply: HolderReply = namespaces.and_then(open);
        send_files(&lease, &Vec::from_iter(self.namespaces.iter().flat_map(Namespaces::files)))?;
        send(&lease, &reply)?;
        Ok(lease)
    }
}
