//! Probes Seatbelt from outside: runs one job that attacks targets made for it.

use std::error::Error;
use std::io;
use std::path::Path;

use probatum_core::{Backend, Grants, Isolation};

use super::SandboxBackend;
use super::escape_attempts::{self, Targets};
use crate::probe::{EscapeAttempt, PROBE_TIMEOUT, await_report, judge};
use crate::system::helper::PROBE;
use crate::system::launcher::Launcher;
use crate::{Confinement, HomeAccess, JobSpec};

/// What Seatbelt enforces here, or a note on why it cannot serve.
pub(super) fn probe(
    launcher: &Launcher,
    scratch: &Path,
    grants_port: bool,
) -> Result<Isolation, String> {
    let attempts = run(launcher, scratch, grants_port).map_err(|error| error.to_string());
    let isolation = attempts.and_then(|attempts| judge(Backend::Seatbelt, &attempts));
    isolation.map_err(|cause| format!("seatbelt failed its probe: {cause}"))
}

fn run(
    launcher: &Launcher,
    scratch: &Path,
    grants_port: bool,
) -> Result<Vec<EscapeAttempt>, Box<dyn Error>> {
    let (targets, _handles) = Targets::create(scratch, grants_port)?;
    if !reads_environment(targets.pid) {
        return Err("it cannot tell whether a command could read others' environments".into());
    }
    let helper = launcher.host.helper.to_str().ok_or("the path of this program is not UTF-8")?;
    let at = |path: &str| targets.root.join(path);
    let confinement = Confinement {
        read_only: vec![at(escape_attempts::SETTINGS)],
        hidden: vec![at("state"), at(escape_attempts::DENIED)],
        grants: Grants { ports: Vec::from_iter(targets.granted_port), ..Grants::default() },
        home: HomeAccess::open(),
        ..Confinement::new(at("project"), at("temp"))
    };
    let argv = vec![helper.into(), PROBE.into(), serde_json::to_string(&targets)?];
    let spec = JobSpec::new(argv, at("project"), PROBE_TIMEOUT, confinement);
    let job = probatum_fault::sparing(|| {
        launcher.start(Some(&SandboxBackend), &at("state/job"), &spec, &mut || true)
    })?;
    await_report(&job)
}

pub(crate) fn attempt_escapes(targets: &str) -> io::Result<()> {
    let attempts = serde_json::from_str::<Targets>(targets)?.attempt(reads_environment)?;
    Ok(serde_json::to_writer(io::stdout(), &attempts)?)
}

/// Asks as `ps` does, but only for the size.
#[expect(unsafe_code, reason = "neither std nor rustix has sysctl")]
fn reads_environment(pid: i32) -> bool {
    let (mut name, mut size) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid], 0);
    let nothing = std::ptr::null_mut();
    // SAFETY: `name` has the three items that the call is told of, and with no buffer it only writes `size`.
    unsafe { libc::sysctl(name.as_mut_ptr(), 3, nothing, &raw mut size, nothing, 0) == 0 }
}
