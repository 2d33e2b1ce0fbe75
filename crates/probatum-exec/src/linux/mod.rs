//! The two Linux backends: bubblewrap, and Landlock with seccomp.

mod bubblewrap;
mod compute_filter;
mod escape_attempts;
mod host_tmp;
mod intercept;
mod landlock;
mod limits;
mod loopback;
mod own_ports;
mod probe;
mod process;
pub(crate) mod proxy;
mod seccomp;
mod state_dir_guard;
mod tcp_table;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_core::{Isolation, WriteTracking};
use serde::{Deserialize, Serialize};

pub(crate) use self::compute_filter::isolate;
pub(crate) use self::escape_attempts::attempt_escapes;
use self::host_tmp::{TMP, VisibleTmpEntries};
pub(crate) use self::intercept::{Interceptor, intercept_wrapped};
use self::landlock::Abi;
pub(crate) use self::limits::{Cgroup, LimitMonitor, bound_forks, raise_oom_score};
pub(crate) use self::loopback::{
    JobNetwork, LoopbackLease, hold_loopback, pass_lease, send_own_namespaces, take_lease,
};
use self::own_ports::OwnPorts;
pub(crate) use self::process::{adopt_orphans, become_helper, children};
pub(crate) use self::proxy::Proxy;
pub(crate) use self::state_dir_guard::{WrappedCommandConfinement, probe_state_dir_guard};
pub(crate) use self::tcp_table::has_listener;
use crate::fs_view::{Access, FsView};
use crate::host::Environment;
use crate::packages::{BackendAbilities, Mirror, PackageAccess};
use crate::system::helper::OpenExecutable;
use crate::system::launcher::Launcher;
use crate::{HostEnvironment, JobSpec, Loopback, StartError, ViewSupport};

/// All that a command gets of the host's `/dev`. The rest would let root read the disk, and anyone
/// read their own terminal.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"];

#[derive(Clone)]
enum Mechanism {
    /// Landlock, where the kernel has it, guards what mounts cannot: sockets and named pipes.
    Bubblewrap {
        program: PathBuf,
        abi: Option<Abi>,
    },
    Landlock(Abi),
}

pub(crate) struct SandboxBackend {
    mechanism: Mechanism,
    /// Intercepting a command's calls guards what the mechanism cannot.
    can_intercept: bool,
}

/// Probes each backend in turn, and notes why one is passed over.
pub(crate) fn choose(
    launcher: &Launcher,
    project: &Path,
    scratch: &Path,
    newest_abi: u8,
    notes: &mut Vec<String>,
) -> Option<(SandboxBackend, Isolation)> {
    let abi = Abi::detect(newest_abi);
    let bubblewrap = bubblewrap::find(&launcher.host, project)
        .map(|program| Mechanism::Bubblewrap { program, abi })
        .ok_or(
            "bubblewrap is not on PATH; it gives the stronger sandbox (`apt-get install bubblewrap`)",
        );
    let landlock = abi.map(Mechanism::Landlock).ok_or(
        "this kernel does not offer Landlock ABI 3; that takes Linux 6.2 or later, with `landlock` \
         in its `lsm=` list",
    );
    for candidate in [bubblewrap, landlock] {
        let probed = candidate.map_err(str::to_owned).and_then(|mechanism| {
            let (abi, wrapper) = match &mechanism {
                Mechanism::Bubblewrap { program, abi } => (*abi, Some(program.as_path())),
                Mechanism::Landlock(abi) => (Some(*abi), None),
            };
            let programs = Vec::from_iter(wrapper.into_iter().chain([&*launcher.host.helper]));
            let probe = || probe::probe(&mechanism, launcher, scratch, false);
            let isolation =
                launcher.probe_cache.get_or_probe(&format!("{abi:?}"), &programs, probe)?;
            let can_intercept = isolation.writes == Some(WriteTracking::Intercepted);
            Ok((SandboxBackend { mechanism, can_intercept }, isolation))
        });
        match probed {
            Ok((sandbox_backend, isolation)) => {
                notes.extend(sandbox_backend.shortfalls().into_iter().map(str::to_owned));
                return Some((sandbox_backend, isolation));
            }
            Err(note) => notes.push(note),
        }
    }
    None
}

impl SandboxBackend {
    fn shortfalls(&self) -> Vec<&'static str> {
        let mut notes = Vec::new();
        match self.mechanism {
            Mechanism::Bubblewrap { abi, .. } if abi.is_some_and(Abi::guards_sockets) => {}
            Mechanism::Bubblewrap { .. } => notes.push(
                "the host's Unix datagram sockets are hidden only in /run, /tmp and your home directory; \
                 blocking them all takes Landlock ABI 9 (Linux 7.1)",
            ),
            Mechanism::Landlock(_) => {
                notes.push(match self.has_loopback() {
                    true => "with Landlock, other programs of this machine can connect to a command's server; bubblewrap keeps them out",
                    false => "Landlock cannot give a run a loopback here, and so no hosts either; bubblewrap can",
                });
                notes.extend((!self.can_intercept).then_some(
                    "commands' calls cannot be intercepted here, so Landlock cannot protect files inside \
                     the project, modes and times outside it, or other programs' arguments. Install \
                     bubblewrap, or set kernel.yama.ptrace_scope to 1",
                ));
            }
        }
        notes
    }

    pub(crate) fn abilities(&self) -> BackendAbilities {
        BackendAbilities { can_mount: self.can_mount(), can_intercept: self.can_intercept }
    }

    /// Whether an offline job can reach its own servers, and so a proxy.
    pub(crate) fn has_loopback(&self) -> bool {
        match self.mechanism {
            Mechanism::Bubblewrap { .. } => true,
            Mechanism::Landlock(abi) => abi.guards_ports() && self.can_intercept,
        }
    }

    fn can_mount(&self) -> bool {
        matches!(self.mechanism, Mechanism::Bubblewrap { .. })
    }

    pub(crate) fn view_support(&self, scratch: &Path) -> ViewSupport {
        match &self.mechanism {
            Mechanism::Bubblewrap { program, .. } if bubblewrap::can_layer(program, scratch) => {
                ViewSupport::Layered
            }
            Mechanism::Bubblewrap { .. } => ViewSupport::InPlace,
            Mechanism::Landlock(_) => ViewSupport::Elsewhere,
        }
    }

    pub(crate) fn probe_ports(&self, launcher: &Launcher, scratch: &Path) -> Result<(), String> {
        probe::probe(&self.mechanism, launcher, scratch, true).map(drop)
    }

    /// The network that the job's supervisor must start the sandbox's init in.
    pub(crate) fn lease(
        &self,
        helper: &OpenExecutable,
        spec: &JobSpec,
        job_dir: &Path,
    ) -> Result<Option<Arc<LoopbackLease>>, StartError> {
        let (Mechanism::Bubblewrap { program, .. }, false) = (&self.mechanism, spec.network) else {
            return Ok(None);
        };
        let loopback = spec.confinement.loopback.clone().unwrap_or_else(|| Loopback::at(job_dir));
        let lease = LoopbackLease::on(&loopback, &spec.confinement.grants.ports, helper, program);
        lease.map(Some).map_err(|error| StartError::Setup(error.to_string()))
    }

    /// The command line to run the sandbox's init under, and the restrictions that the init then applies itself.
    pub(crate) fn plan(
        &self,
        host: &HostEnvironment,
        spec: &JobSpec,
        env: &Environment,
        packages: &PackageAccess,
        job_dir: &Path,
    ) -> Result<(Vec<OsString>, Restrictions), StartError> {
        let mut view = FsView::new(host, &spec.confinement, job_dir)?;
        view.add_packages(packages, self.can_mount());
        view.add_view(&spec.confinement, self.can_mount());
        let mut writable: Vec<OsString> = view.paths(Access::Write).map(Into::into).collect();
        let ports = &spec.confinement.grants.ports;
        let (wrapper, abi, offline, view) = match self.mechanism {
            Mechanism::Bubblewrap { ref program, abi } => {
                let hide_sockets = !spec.network && !abi.is_some_and(Abi::guards_sockets);
                let wrapper = bubblewrap::command(program, &view, host, spec, env, hide_sockets)?;
                writable.push("/dev".into());
                (wrapper, abi, Network::Private, None)
            }
            Mechanism::Landlock(abi) => {
                writable.extend(DEVICES.map(Into::into));
                if let Some(root) = writable.iter().find(|root| job_dir.starts_with(root)) {
                    return Err(StartError::ExposedState(root.into()));
                }
                if let Some(shown) = VisibleTmpEntries::of(&view, host, spec, env) {
                    view.hide_but_for(TMP.as_ref(), &shown.names);
                }
                if !spec.network && !ports.is_empty() && !abi.guards_ports() {
                    let cause = "granting a port takes bubblewrap, or Landlock ABI 4 (Linux 6.7)";
                    return Err(StartError::Setup(cause.to_owned()));
                }
                let has_none = ports.is_empty() && !self.has_loopback();
                let offline = if has_none { Network::None } else { Network::Ports(ports.clone()) };
                (Vec::new(), Some(abi), offline, Some(view))
            }
        };
        let network = if spec.network { Network::Host } else { offline };
        let (can_intercept, logs_writes) =
            (self.can_intercept, spec.confinement.write_log.is_some());
        let loopback = spec.confinement.loopback.as_ref().map_or(job_dir, |it| &it.dir);
        let own_ports = (matches!(network, Network::Ports(_)) && self.has_loopback())
            .then(|| OwnPorts::new(loopback, ports));
        let mirrors = packages.mirrors.clone();
        Ok((
            wrapper,
            Restrictions {
                abi,
                network,
                own_ports,
                writable,
                view,
                mirrors,
                can_intercept,
                logs_writes,
            },
        ))
    }
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
enum Network {
    Host,
    /// A network namespace that holds only a loopback.
    Private,
    /// Only TCP connections to these ports on the host's loopback, and to the run's own if those can be told.
    Ports(Vec<u16>),
    None,
}

/// What the sandbox's init imposes on the command.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restrictions {
    abi: Option<Abi>,
    network: Network,
    own_ports: Option<OwnPorts>,
    writable: Vec<OsString>,
    /// Absent where mounts have shaped the file system already.
    view: Option<FsView>,
    mirrors: Vec<Mirror>,
    can_intercept: bool,
    logs_writes: bool,
}

impl Restrictions {
    /// Whether the interceptor has to keep the command from the host's sockets, which read-only mounts do not.
    fn guards_sockets(&self) -> bool {
        self.network == Network::Private && !self.abi.is_some_and(Abi::guards_sockets)
    }

    /// Restricts the calling thread and all that it starts, irreversibly. Returns the listener for an [`Interceptor`],
    /// if any of their calls are intercepted.
    pub(crate) fn apply(&self) -> io::Result<Option<OwnedFd>> {
        // The rules name files that may be out of reach once the capabilities are gone.
        if let Some(abi) = self.abi {
            landlock::restrict(abi, self).map_err(io::Error::other)?;
        }
        process::drop_privileges()?;
        let own_unix_sockets =
            self.network == Network::Private || self.abi.is_some_and(Abi::guards_sockets);
        let refusals =
            seccomp::refusals(&self.network, own_unix_sockets).map_err(io::Error::other)?;
        let has_access_check = self.can_intercept && self.view.is_some();
        let calls = intercept::SyscallSet {
            writes: self.can_intercept,
            access_check: has_access_check,
            listings: self.mirrors.iter().any(|it| it.has_walked),
            signals: has_access_check && !self.abi.is_some_and(Abi::guards_signals),
            connections: self.logs_writes && self.network == Network::Host
                || self.guards_sockets() && self.can_intercept
                || self.own_ports.is_some(),
            servers: self.own_ports.is_some(),
            sockets: matches!(self.network, Network::Ports(_)),
        };
        intercept::listen(refusals, calls)
    }
}
