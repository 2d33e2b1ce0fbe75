//! Reads the kernel's table of TCP sockets, to tell whose a port or a connection is.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use super::process::descendants;

const LISTENING: &str = "0A";

struct TcpSocket {
    local_port: u16,
    remote_port: u16,
    is_listening: bool,
    inode: u64,
}

/// A table for each kind of address, of the network that `process` is in. Listeners come first in each.
fn tables(process: &Path) -> impl Iterator<Item = impl Iterator<Item = TcpSocket> + use<>> {
    let parse = |line: String| {
        let fields = Vec::from_iter(line.split_whitespace());
        let port =
            |index: usize| u16::from_str_radix(fields.get(index)?.rsplit(':').next()?, 16).ok();
        Some(TcpSocket {
            local_port: port(1)?,
            remote_port: port(2)?,
            is_listening: *fields.get(3)? == LISTENING,
            inode: fields.get(9)?.parse().ok()?,
        })
    };
    let files =
        ["net/tcp", "net/tcp6"].into_iter().filter_map(|it| File::open(process.join(it)).ok());
    files.map(move |file| BufReader::new(file).lines().map_while(Result::ok).filter_map(parse))
}

/// The inodes of the sockets that listen on `port`, at any address of this thread's network.
pub(super) fn listeners_on(port: u16) -> Vec<u64> {
    let tables = tables("/proc/thread-self".as_ref());
    let listeners = tables.flat_map(|table| table.take_while(|it| it.is_listening));
    listeners.filter(|it| it.local_port == port).map(|it| it.inode).collect()
}

pub(crate) fn has_listener(port: u16) -> bool {
    !listeners_on(port).is_empty()
}

/// Whether the other end of a loopback connection is held by a process below this one.
pub(super) fn is_from_descendant(connection: &TcpStream) -> io::Result<bool> {
    let ports = (connection.peer_addr()?.port(), connection.local_addr()?.port());
    let processes =
        Vec::from_iter(descendants().map(|(id, _)| PathBuf::from(format!("/proc/{id}"))));
    let Some(first) = processes.first() else { return Ok(false) };
    let find = || {
        tables(first).flatten().find(|it| (it.local_port, it.remote_port) == ports && it.inode != 0)
    };
    // A reading can skip a line while other sockets come and go.
    let Some(socket) = (0..3).find_map(|_| find()) else { return Ok(false) };
    let name = PathBuf::from(format!("socket:[{}]", socket.inode));
    let mut files =
        processes.iter().rev().flat_map(|it| fs::read_dir(it.join("fd"))).flatten().flatten();
    Ok(files.any(|file| file.path().read_link().is_ok_and(|target| target == name)))
}
