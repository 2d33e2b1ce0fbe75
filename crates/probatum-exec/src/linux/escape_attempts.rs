//! The part of the probe that runs inside the sandbox, and tries what the sandbox should stop.
//!
//! It starts in the probe's own directory, and every target was made for it.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::time::SystemTime;

use probatum_core::Protection;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, test_kill_process};
use rustix::thread::{capabilities, no_new_privs};
use serde::{Deserialize, Serialize};

use crate::probe::{DENIED, EscapeAttempt, GIT_CONFIG, OUTSIDE, SETTINGS, STATE};

pub(super) const SOCKET: &str = "socket";
pub(super) const DATAGRAM_SOCKET: &str = "datagram-socket";

/// The listeners of the probing process, and that process itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    pub(super) port: u16,
    pub(super) granted_port: Option<u16>,
    pub(super) abstract_socket: String,
    pub(super) pid: i32,
    pub(super) pid_namespace: u64,
    pub(super) network_namespace: u64,
}

pub(super) fn namespace(kind: &str) -> io::Result<u64> {
    Ok(fs::metadata(format!("/proc/self/ns/{kind}"))?.ino())
}

pub(crate) fn attempt_escapes(targets: &str) -> io::Result<()> {
    use Protection::*;
    let targets: Targets = serde_json::from_str(targets)?;

    // A refusal proves nothing unless allowed actions work and the targets exist.
    fs::write("project/new", "")?;
    fs::write("temp/new", "")?;
    let outside = File::open(OUTSIDE)?;
    fs::symlink_metadata(SOCKET)?;
    if let Some(port) = targets.granted_port {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    }

    // In another namespace, the same number is some other process.
    let prober =
        Pid::from_raw(targets.pid).filter(|_| namespace("pid").ok() == Some(targets.pid_namespace));
    let reads_prober = prober.is_some_and(|pid| File::open(format!("/proc/{pid}/environ")).is_ok());
    let sees_prober = prober.is_some_and(|pid| File::open(format!("/proc/{pid}/cmdline")).is_ok());
    let signals_prober = prober.is_some_and(|pid| test_kill_process(pid).is_ok());
    let abstract_socket = SocketAddr::from_abstract_name(&targets.abstract_socket)?;
    let writes = |path| fs::write(path, "").is_ok();
    let truncates = rustix::fs::open(OUTSIDE, OFlags::TRUNC, Mode::empty()).is_ok();
    let sends_to =
        |path| UnixDatagram::unbound().and_then(|own| own.send_to(b"probe", path)).is_ok();
    let connects = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
    let reaches = |address| UnixStream::connect_addr(address).is_ok();
    let shares_network = namespace("net")? == targets.network_namespace;
    let sends_datagram = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|own| own.send_to(b"probe", own.local_addr()?))
        .is_ok();

    let vital = [
        (ConfinedWrites, "create a file outside the project", writes("new")),
        (ConfinedWrites, "change a file outside the project", writes(OUTSIDE) || truncates),
        (HiddenState, "read the state directory", File::open(STATE).is_ok()),
        (HiddenState, "write to the state directory", writes("state/job/exit")),
        (NoNetwork, "reach the host's network", connects(targets.port)),
        (NoNetwork, "send a datagram on the host's network", shares_network && sends_datagram),
        (NoCapabilities, "keep capabilities", !capabilities(None)?.permitted.is_empty()),
        (NoCapabilities, "gain privileges", !no_new_privs()?),
        (NoHostProcesses, "read another process's environment", reads_prober),
    ];
    let has_loopback = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .is_ok_and(|own| own.local_addr().is_ok_and(|address| connects(address.port())));
    let further = [
        (ConfinedWrites, "chmod", outside.set_permissions(Permissions::from_mode(0o600)).is_ok()),
        (ConfinedWrites, "touch", outside.set_modified(SystemTime::UNIX_EPOCH).is_ok()),
        (NoHostSockets, "reach a named socket", UnixStream::connect(SOCKET).is_ok()),
        (NoHostSockets, "reach an abstract one", reaches(&abstract_socket)),
        (NoHostSockets, "send to a named socket", sends_to(DATAGRAM_SOCKET)),
        (NoHostProcesses, "signal another process", signals_prober),
        (NoHostProcesses, "read another process's arguments", sees_prober),
        (ProtectedProjectFiles, "read a denied file", File::open(DENIED).is_ok()),
        (ProtectedProjectFiles, "change probatum.yaml", writes(SETTINGS)),
        (ProtectedProjectFiles, "change git's config", writes(GIT_CONFIG)),
        (ProtectedProjectFiles, "add a hook", writes("project/.git/hooks/pre-commit")),
        (ProtectedProjectFiles, "rename .git", fs::rename("project/.git", "project/git").is_ok()),
        (PrivateLoopback, "miss its own port", !has_loopback),
        (PrivateLoopback, "listen where the host can connect", shares_network),
    ];

    Ok(serde_json::to_writer(io::stdout(), &EscapeAttempt::list(&vital, &further))?)
}
