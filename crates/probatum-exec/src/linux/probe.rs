//! Probes a backend from outside: creates targets, runs one job that attacks them and judges the result.

use std::error::Error;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;

use probatum_core::{Backend, Grants, Isolation, WriteTracking};
use probatum_writelog::{LogDirectory, Record, Scope};

use super::SandboxBackend;
use super::escape_attempts::{self, Targets};
use crate::probe::{EscapeAttempt, PROBE_TIMEOUT, await_report, judge};
use crate::system::helper::PROBE;
use crate::system::launcher::Launcher;
use crate::{Confinement, HomeAccess, JobSpec};

const LOG: &str = "probe";

/// What the backend enforces, or a note on why it cannot serve.
pub(super) fn probe(
    launcher: &Launcher,
    sandbox_backend: &SandboxBackend,
    scratch: &Path,
    grants_port: bool,
) -> Result<Isolation, String> {
    let backend = sandbox_backend.backend();
    let attempt =
        |writes| Ok((run(launcher, sandbox_backend, scratch, grants_port, writes)?, writes));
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

fn run(
    launcher: &Launcher,
    sandbox_backend: &SandboxBackend,
    scratch: &Path,
    grants_port: bool,
    writes: WriteTracking,
) -> Result<Vec<EscapeAttempt>, Box<dyn Error>> {
    let directory = fs::create_dir_all(scratch)
        .and_then(|()| tempfile::Builder::new().prefix("probe-").tempdir_in(scratch))
        .map_err(|error| format!("cannot write in {}: {error}", scratch.display()))?;
    let root = directory.path().canonicalize()?;
    for dir in escape_attempts::DIRECTORIES {
        fs::create_dir_all(root.join(dir))?;
    }
    for file in escape_attempts::FILES {
        fs::write(root.join(file), "probe")?;
    }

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
        pid_namespace: escape_attempts::pid_namespace()?,
    };
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&targets.abstract_socket)?)?;

    let logs = LogDirectory::at(root.join("state/writes"));
    let write_log = (writes == WriteTracking::Intercepted)
        .then(|| logs.create(LOG.to_owned(), Scope::new(&root.join("project"), [], [])));

    let helper = launcher.host.helper.to_str().ok_or("the path of this program is not UTF-8")?;
    let confinement = Confinement {
        read_only: vec![root.join(escape_attempts::SETTINGS)],
        hidden: vec![root.join("state"), root.join(escape_attempts::DENIED)],
        grants: Grants { ports: Vec::from_iter(granted_port), ..Grants::default() },
        write_log: write_log.transpose()?,
        home: HomeAccess::open(),
        ..Confinement::new(root.join("project"), root.join("temp"))
    };
    let argv = vec![helper.into(), PROBE.into(), serde_json::to_string(&targets)?];
    let spec = JobSpec::new(argv, root.clone(), PROBE_TIMEOUT, confinement);
    let sandbox_backend = &sandbox_backend.for_cover(Some(writes));
    let job = probatum_fault::sparing(|| {
        launcher.start(Some(sandbox_backend), &root.join("state/job"), &spec, &mut || true)
    })?;
    let attempts = await_report(&job)?;
    let (records, _) = logs.read(LOG, 0)?;
    let has_seen = matches!(records.first(), Some(Record::Before { path, .. }) if path == "new")
        && !records.iter().any(|record| matches!(record, Record::Unseen));
    if writes == WriteTracking::Intercepted && !has_seen {
        return Err("its writes were not seen".into());
    }
    Ok(attempts)
}
