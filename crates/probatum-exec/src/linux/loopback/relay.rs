//! Carries connections from a granted port of the run's loopback to the same port of the host's.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::net::sockopt::set_socket_linger;

use super::namespaces::Namespaces;

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// Each connection takes two threads and two descriptors. Connections beyond this many are reset.
const MOST_CONNECTIONS: usize = 256;

#[derive(Default)]
pub(super) struct Relay {
    listeners: BTreeMap<u16, Vec<TcpListener>>,
    connections: Vec<JoinHandle<io::Result<()>>>,
}

impl Relay {
    /// Listens inside the run's network on those of `ports` that are not open yet.
    pub(super) fn open(&mut self, ports: &[u16], namespaces: &Namespaces) -> io::Result<()> {
        namespaces.inside(|| {
            for &port in ports {
                if let Entry::Vacant(slot) = self.listeners.entry(port) {
                    slot.insert(listen(port)?);
                }
            }
            Ok(())
        })
    }

    pub(super) fn listeners(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.values().flatten().map(AsFd::as_fd)
    }

    /// Takes one waiting connection from each listener that has any.
    pub(super) fn accept(&mut self) {
        self.connections.retain(|connection| !connection.is_finished());
        for (inner, _) in self.listeners.values().flatten().flat_map(TcpListener::accept) {
            if self.connections.len() < MOST_CONNECTIONS {
                self.connections
                    .extend(thread::Builder::new().spawn(move || relay_connection(&inner)));
            } else {
                reset(&inner);
            }
        }
    }
}

fn listen(port: u16) -> io::Result<Vec<TcpListener>> {
    let mut listeners = Vec::new();
    for address in LOOPBACKS {
        match TcpListener::bind((address, port)) {
            Ok(listener) => {
                listener.set_nonblocking(true)?;
                listeners.push(listener);
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                let cause =
                    format!("a job of this run listens on the granted port {port}; stop it");
                return Err(io::Error::other(cause));
            }
            // IPv6 may be switched off.
            Err(_) if address.is_ipv6() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(listeners)
}

fn relay_connection(inner: &TcpStream) -> io::Result<()> {
    // The client is connected already, so it will not try `localhost`'s other address itself.
    let asked = inner.local_addr()?;
    let mut addresses = LOOPBACKS.map(|address| SocketAddr::new(address, asked.port()));
    addresses.sort_by_key(|&address| address != asked);
    let outer = TcpStream::connect(&addresses[..]).inspect_err(|_| reset(inner))?;
    inner.set_nodelay(true)?;
    outer.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || copy_until_eof(inner, &outer))?;
        copy_until_eof(&outer, inner);
        Ok(())
    })
}

/// An end of input is passed on, and leaves the other direction open. A failure ends both.
fn copy_until_eof(mut from: &TcpStream, mut to: &TcpStream) {
    if io::copy(&mut from, &mut to).is_ok() {
        to.shutdown(Shutdown::Write).ok();
    } else {
        for end in [from, to] {
            reset(end);
            end.shutdown(Shutdown::Read).ok();
        }
    }
}

/// Makes the close an error for the peer, which could otherwise take it for a complete answer.
fn reset(stream: &TcpStream) {
    set_socket_linger(stream, Some(Duration::ZERO)).ok();
}
