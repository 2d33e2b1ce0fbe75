//! Granted ports where there is no network namespace.
//!
//! Landlock limits a connection's port, but not its host. So each of the command's TCP sockets is made for it, tied to
//! the loopback device. Without capabilities, the command cannot undo that.

use std::io;

use libc::c_int;
use socket2::{Domain, Socket, Type};

use super::listener::{Listener, Notification};

pub(super) fn give_loopback_socket(listener: &Listener, notif: &Notification) {
    let [family, kind, ..] = notif.args.map(|argument| argument as c_int);
    let has = |flag| kind & flag != 0;
    let flags = if has(libc::SOCK_CLOEXEC) { libc::O_CLOEXEC as u32 } else { 0 };
    let socket = loopback_socket(family, has(libc::SOCK_NONBLOCK));
    let given = socket.and_then(|socket| listener.give(notif, socket, flags));
    if given.is_err() {
        listener.reply(notif, given);
    }
}

fn loopback_socket(family: c_int, is_nonblocking: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::from(family), Type::STREAM, None)?;
    socket.bind_device(Some(b"lo"))?;
    socket.set_nonblocking(is_nonblocking)?;
    Ok(socket)
}
