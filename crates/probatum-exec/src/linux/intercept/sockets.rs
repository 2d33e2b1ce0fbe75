//! Gives a job a loopback where there is no network namespace.
//!
//! Each of its internet sockets is made for it, tied to the loopback device. Landlock lets it connect only to the
//! granted ports, so a connection to one of the run's own servers is made for it too. That is done on a copy of the
//! socket and of the address, which the job cannot change once they are judged.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr};
use std::thread;

use libc::c_int;
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use super::calling_thread::Thread;
use super::listener::{Listener, Notification};
use crate::platform::own_ports::OwnPorts;

/// A lower port takes a capability, which the job must not borrow from its supervisor.
const FIRST_FREE_PORT: u16 = 1024;

/// Returns whether it has answered the call.
pub(super) fn answer(listener: &Listener, notif: &Notification, ports: Option<&OwnPorts>) -> bool {
    if notif.call == libc::SYS_socket {
        give_loopback_socket(listener, notif);
        return true;
    }
    let is_ours = [libc::SYS_bind, libc::SYS_listen, libc::SYS_connect].contains(&notif.call);
    let Some(ports) = ports.filter(|_| is_ours) else { return false };
    match (notif.call, tcp_socket_of(notif), address_of(notif)) {
        (libc::SYS_connect, Some(socket), Some(address)) => {
            connect(listener, notif, socket, address, ports)
        }
        (libc::SYS_connect, ..) => return false,
        (libc::SYS_listen, Some(socket), _) => listener.reply(notif, ports.claim(&socket)),
        (libc::SYS_bind, Some(socket), Some(address)) if address.port() >= FIRST_FREE_PORT => {
            listener.finish(notif, bind(&socket, address, ports))
        }
        _ => listener.reply(notif, Ok(())),
    }
    true
}

fn give_loopback_socket(listener: &Listener, notif: &Notification) {
    let [family, kind, ..] = notif.args.map(|argument| argument as c_int);
    let flags = if kind & libc::SOCK_CLOEXEC != 0 { libc::O_CLOEXEC as u32 } else { 0 };
    let given =
        loopback_socket(family, kind).and_then(|socket| listener.give(notif, socket, flags));
    if given.is_err() {
        listener.reply(notif, given);
    }
}

fn loopback_socket(family: c_int, kind: c_int) -> io::Result<Socket> {
    let is_stream = kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) == libc::SOCK_STREAM;
    let socket = Socket::new(
        Domain::from(family),
        if is_stream { Type::STREAM } else { Type::DGRAM },
        None,
    )?;
    socket.bind_device(Some(b"lo"))?;
    socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
    if !is_stream {
        // Some programs do not start without a UDP socket. This one can never send, or it could ask the host's
        // resolver. The call takes effect although it reports that nothing is connected.
        socket.shutdown(Shutdown::Write).ok();
    }
    Ok(socket)
}

fn tcp_socket_of(notif: &Notification) -> Option<Socket> {
    let socket = Socket::from(Thread(notif.thread).file(notif.args[0] as c_int)?);
    let is_internet = [Domain::IPV4, Domain::IPV6].contains(&socket.domain().ok()?);
    (is_internet && socket.r#type().ok()? == Type::STREAM).then_some(socket)
}

fn address_of(notif: &Notification) -> Option<SocketAddr> {
    let length = (notif.args[2] as u32 as usize).min(size_of::<libc::sockaddr_in6>());
    let bytes = Thread(notif.thread).read(notif.args[1], length).ok()??;
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let address = match c_int::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes(*port)))
}

/// A port that the host or another run has taken is free as far as this run knows, so its server gets another.
fn bind(socket: &Socket, address: SocketAddr, ports: &OwnPorts) -> io::Result<()> {
    if ports.granted.contains(&address.port()) {
        return Err(Errno::ADDRINUSE.into());
    }
    match socket.bind(&address.into()) {
        Err(error)
            if error.kind() == ErrorKind::AddrInUse && ports.route(address.port()).is_none() =>
        {
            socket.bind(&SocketAddr::new(address.ip(), 0).into())?;
            let given = socket.local_addr()?.as_socket().ok_or(error)?;
            ports.redirect(address.port(), given.port())
        }
        bound => bound,
    }
}

fn connect(
    listener: &Listener,
    notif: &Notification,
    socket: Socket,
    address: SocketAddr,
    ports: &OwnPorts,
) {
    let host = address.ip().to_canonical();
    if !host.is_loopback() && !host.is_unspecified() {
        return listener.finish(notif, Err(Errno::NETUNREACH.into()));
    }
    let Some(port) = ports.route(address.port()) else {
        return listener.finish(notif, Err(Errno::CONNREFUSED.into()));
    };
    // It can block until the server accepts, and the server's own calls may need answers first.
    let (notif, address) = (*notif, SocketAddr::new(address.ip(), port));
    let spawned = listener.try_clone().and_then(|listener| {
        thread::Builder::new().spawn(move || {
            let connected = socket.connect(&address.into());
            drop(socket);
            listener.finish(&notif, connected);
        })
    });
    if let Err(error) = spawned {
        listener.finish(&notif, Err(error));
    }
}
