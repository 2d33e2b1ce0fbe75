//! Probes a backend from outside: creates targets, runs one job that attacks them and judges the result.

use std::error::Error;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;

use probatum_core::{Backend, Isolation, WriteTracking};
use probatum_writelog::{LogDirectory, LogScope, Record};

use super::escape_attempts::{self, Targets};
use super::{Mechanism, SandboxBackend};
use crate::probe::{Report, confinement, create_target_files, judge, run_attempts};
use crate::system::launcher::Launcher;

const LOG: &str = "probe";

/// What the backend enforces, or a note on why it cannot serve.
pub(super) fn probe(
    mechanism: &Mechanism,
    launcher: &Launcher,
    scratch: &Path,
    grants_port: bool,
) -> Result<Isolation, String> {
    let backend = match mechanism {
        Mechanism::Bubblewrap { .. } => Backend::Bubblewrap,
        Mechanism::Landlock(_) => Backend::Landlock,
    };
    let attempt = |writes| {
        let can_intercept = writes == WriteTracking::Intercepted;
        let candidate = SandboxBackend { mechanism: mechanism.clone(), can_intercept };
        Ok((run(launcher, &candidate, scratch, grants_port)?, writes))
    };
    // Another program may hold the one listener that a process can have, or a command's memory may be closed to us.
    let attempted =
        attempt(WriteTracking::Intercepted).or_else(|_| attempt(WriteTracking::KeptBeforehand));
    let (attempts, writes) = attempted.map_err(|error: Box<dyn Error>| {
        let error = error.to_string();
        let remedy = if backend == Backend::Bubblewrap && error.contains("bwrap:") {
            "; it needs user namespaces, which Ubuntu allows through an AppArmor profile for bwrap, \
             and a container through its seccomp profile"
        } else {
            ""
        };
        format!("{backend} failed its probe ({error}){remedy}")
    })?;
    let isolation = judge(backend, &attempts)
        .map_err(|cause| format!("{backend} failed its probe: {cause}"))?;
    Ok(Isolation { writes: Some(writes), ..isolation })
}

fn run(launcher: &Launcher, backend: &SandboxBackend, scratch: &Path, grants_port: bool) -> Report {
    let directory = fs::create_dir_all(scratch)
        .and_then(|()| tempfile::Builder::new().prefix("probe-").tempdir_in(scratch))
        .map_err(|error| format!("cannot write in {}: {error}", scratch.display()))?;
    let root = directory.path().canonicalize()?;
    create_target_files(&root)?;

    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let granted = grants_port.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
    let granted_port =
        granted.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port());
    // A socket's path must be short, and that of `scratch` need not be.
    let handle = File::open(&root)?;
    let short = |name| format!("/proc/self/fd/{}/{name}", handle.as_raw_fd());
    let _named = UnixListener::bind(short(escape_attempts::SOCKET))?;
    let _datagram = UnixDatagram::bind(short(escape_attempts::DATAGRAM_SOCKET))?;
    let targets = Targets {
        port: tcp.local_addr()?.port(),
        granted_port,
        abstract_socket: format!("probatum-{}", root.file_name().unwrap_or_default().display()),
        pid: rustix::process::getpid().as_raw_pid(),
        pid_namespace: escape_attempts::namespace("pid")?,
        network_namespace: escape_attempts::namespace("net")?,
    };
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&targets.abstract_socket)?)?;

    let logs = LogDirectory::at(root.join("state/writes"));
    let mut confinement = confinement(&root, granted_port);
    if backend.can_intercept {
        let scope = LogScope::new(&root.join("project"), [], []);
        confinement.write_log = Some(logs.create(LOG.to_owned(), scope)?);
    }
    let attempts = run_attempts(launcher, backend, confinement, &root, &targets)?;
    let (records, _) = logs.read(LOG, 0)?;
    let has_seen = matches!(records.first(), Some(Record::Before { path, .. }) if path == "new")
        && !records.iter().any(|record| matches!(record, Record::Unseen { .. }));
    if backend.can_intercept && !has_seen {
        return Err("its writes were not seen".into());
    }
    Ok(attempts)
}
