//! Tells a run's own servers from the host's, where there is no network namespace and the two share a loopback.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::tcp_table::listeners_on;

/// Any of the run's supervisors can add to the directory, and no command can.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OwnPorts {
    directory: OsString,
    pub granted: Vec<u16>,
}

impl OwnPorts {
    pub(super) fn new(loopback: &Path, granted: &[u16]) -> Self {
        Self { directory: loopback.join("ports").into(), granted: granted.to_vec() }
    }

    /// Marks a socket as one of the run's.
    pub(super) fn claim(&self, socket: impl AsFd) -> io::Result<()> {
        self.write(&format!("socket-{}", rustix::fs::fstat(socket)?.st_ino), "")
    }

    /// Notes that a server which asked for one port has got another, since the host had the first.
    pub(super) fn redirect(&self, asked: u16, given: u16) -> io::Result<()> {
        self.write(&format!("port-{asked}"), &given.to_string())
    }

    /// The port that a connection to `port` is to go to, if it may be made.
    pub(super) fn route(&self, port: u16) -> Option<u16> {
        let given = || fs::read_to_string(self.file(&format!("port-{port}"))).ok()?.parse().ok();
        if self.granted.contains(&port) || self.is_own(port) {
            return Some(port);
        }
        given().filter(|given| self.is_own(*given))
    }

    /// Every listener must be the run's, since any of them may take the connection.
    fn is_own(&self, port: u16) -> bool {
        let listeners = listeners_on(port);
        !listeners.is_empty()
            && listeners.iter().all(|it| self.file(&format!("socket-{it}")).exists())
    }

    fn file(&self, name: &str) -> PathBuf {
        Path::new(&self.directory).join(name)
    }

    fn write(&self, name: &str, text: &str) -> io::Result<()> {
        fs::create_dir_all(&self.directory).and_then(|()| fs::write(self.file(name), text))
    }
}
