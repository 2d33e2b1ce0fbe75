//! Probes Seatbelt from outside: runs one job that attacks targets made for it.

use std::io;
use std::path::Path;

use probatum_core::{Backend, Isolation};

use super::SandboxBackend;
use super::escape_attempts::Targets;
use crate::probe::{Report, confinement, judge, run_attempts};
use crate::system::launcher::Launcher;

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

fn run(launcher: &Launcher, scratch: &Path, grants_port: bool) -> Report {
    let (targets, _handles) = Targets::create(scratch, grants_port)?;
    if !reads_environment(targets.pid) {
        return Err("it cannot tell whether a command could read others' environments".into());
    }
    let confinement = confinement(&targets.root, targets.granted_port);
    run_attempts(launcher, &SandboxBackend, confinement, &targets.root.join("project"), &targets)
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
