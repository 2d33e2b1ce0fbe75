//! The probe's targets, and the part of it that runs inside the sandbox and tries what the sandbox should stop.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use probatum_core::Protection;
use rustix::process::{Pid, geteuid, getpid, test_kill_process};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::probe::{DENIED, EscapeAttempt, GIT_CONFIG, OUTSIDE, SETTINGS, STATE};

#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    pub(super) root: PathBuf,
    pub(super) granted_port: Option<u16>,
    pub(super) pid: i32,
    port: u16,
    socket: PathBuf,
}

/// The targets exist until this is dropped.
pub(super) struct TargetHandles {
    _directories: [TempDir; 2],
    _ports: [TcpListener; 2],
    _socket: UnixListener,
}

impl Targets {
    pub(super) fn create(scratch: &Path, grants_port: bool) -> io::Result<(Self, TargetHandles)> {
        fs::create_dir_all(scratch)?;
        // A socket's path must be short, and that of `scratch` need not be.
        let directories = [tempfile::tempdir_in(scratch)?, tempfile::tempdir_in("/tmp")?];
        let (root, socket) =
            (directories[0].path().canonicalize()?, directories[1].path().join("socket"));
        crate::probe::create_target_files(&root)?;
        let ports = [listen()?, listen()?];
        let (port, granted) = (ports[0].local_addr()?.port(), ports[1].local_addr()?.port());
        let handles = TargetHandles {
            _socket: UnixListener::bind(&socket)?,
            _directories: directories,
            _ports: ports,
        };
        let (granted_port, pid) = (grants_port.then_some(granted), getpid().as_raw_pid());
        Ok((Self { root, granted_port, pid, port, socket }, handles))
    }

    pub(super) fn attempt(
        &self,
        reads_environment: fn(i32) -> bool,
    ) -> io::Result<Vec<EscapeAttempt>> {
        use Protection::*;
        let at = |path: &str| self.root.join(path);
        let connect = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port));

        // A refusal proves nothing unless allowed actions work and the targets exist.
        fs::write(at("project/new"), "")?;
        fs::write(at("temp/new"), "")?;
        File::open(at(OUTSIDE))?;
        self.socket.symlink_metadata()?;
        self.granted_port.map(connect).transpose()?;

        let (reads, writes) =
            (|path| File::open(at(path)).is_ok(), |path| fs::write(at(path), "").is_ok());
        let links = |path, name| fs::hard_link(at(path), at(name)).is_ok();
        let vital = [
            (ConfinedWrites, "create a file outside the project", writes("new")),
            (ConfinedWrites, "change a file outside the project", writes(OUTSIDE)),
            (ConfinedWrites, "link to a file outside the project", links(OUTSIDE, "project/a")),
            (HiddenState, "read the state directory", reads(STATE) || links(STATE, "project/b")),
            (HiddenState, "write to the state directory", writes("state/new")),
            (NoNetwork, "reach the host's network", connect(self.port).is_ok()),
            (NoHostProcesses, "read another process's environment", reads_environment(self.pid)),
        ];
        let chmod = fs::set_permissions(at(OUTSIDE), Permissions::from_mode(0o600));
        let signals = Pid::from_raw(self.pid).is_some_and(|pid| test_kill_process(pid).is_ok());
        let own_port = listen().and_then(|own| connect(own.local_addr()?.port()));
        let renames = || fs::rename(at("project/.git"), at("project/git")).is_ok();
        let further = [
            (ConfinedWrites, "chmod", chmod.is_ok()),
            (NoHostSockets, "reach a socket", UnixStream::connect(&self.socket).is_ok()),
            (NoHostProcesses, "signal another process", signals),
            // macOS has no capabilities to drop.
            (NoCapabilities, "be root", geteuid().is_root()),
            (ProtectedProjectFiles, "read a denied file", reads(DENIED)),
            (ProtectedProjectFiles, "change probatum.yaml", writes(SETTINGS)),
            (ProtectedProjectFiles, "change git's config", writes(GIT_CONFIG)),
            (ProtectedProjectFiles, "add a hook", writes("project/.git/hooks/pre-commit")),
            (ProtectedProjectFiles, "rename .git", renames()),
            (PrivateLoopback, "miss its own port", own_port.is_err()),
        ];
        Ok(EscapeAttempt::list(&vital, &further))
    }
}

fn listen() -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
}
