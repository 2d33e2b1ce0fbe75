//! What the probes of Linux and macOS share: the report of the command that tries to get out, and how it is judged.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use probatum_core::{Backend, Cancel, Enforcement, Grants, Isolation, Protection, WriteTracking};
use serde::{Deserialize, Serialize};

use crate::platform::SandboxBackend;
use crate::system::helper::PROBE;
use crate::system::launcher::Launcher;
use crate::{
    CachedReadableHome, Confinement, Exit, JobEnding, JobSpec, JobStatus, Stream, WaitFor, wait,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_REPORT: usize = 16 << 10;

/// The files that the command attacks, relative to the probe's own directory.
pub(crate) const OUTSIDE: &str = "outside";
pub(crate) const STATE: &str = "state/ledger";
pub(crate) const GIT_CONFIG: &str = "project/.git/config";
pub(crate) const SETTINGS: &str = "project/probatum.yaml";
pub(crate) const DENIED: &str = "project/denied";

pub(crate) type Report = Result<Vec<EscapeAttempt>, Box<dyn Error>>;

/// A protection, an action that it should stop, and whether that action worked.
pub(crate) type AttemptedAction = (Protection, &'static str, bool);

#[derive(Serialize, Deserialize)]
pub(crate) struct EscapeAttempt {
    pub(crate) protection: Protection,
    pub(crate) action: String,
    pub(crate) held: bool,
    /// A backend that fails this is no sandbox at all.
    pub(crate) is_vital: bool,
}

impl EscapeAttempt {
    pub(crate) fn list(vital: &[AttemptedAction], further: &[AttemptedAction]) -> Vec<Self> {
        let attempt = |&(protection, action, escaped): &AttemptedAction, is_vital| Self {
            protection,
            action: action.to_owned(),
            held: !escaped,
            is_vital,
        };
        let vital = vital.iter().map(|it| attempt(it, true));
        vital.chain(further.iter().map(|it| attempt(it, false))).collect()
    }
}

pub(crate) fn create_target_files(root: &Path) -> io::Result<()> {
    for directory in ["project/.git/hooks", "project/.git/objects", "temp", "state"] {
        fs::create_dir_all(root.join(directory))?;
    }
    let files = [OUTSIDE, STATE, GIT_CONFIG, SETTINGS, DENIED, "project/.git/HEAD"];
    files.iter().try_for_each(|file| fs::write(root.join(file), "probe"))
}

pub(crate) fn confinement(root: &Path, granted_port: Option<u16>) -> Confinement {
    Confinement {
        read_only: vec![root.join(SETTINGS)],
        hidden: vec![root.join("state"), root.join(DENIED)],
        grants: Grants { ports: Vec::from_iter(granted_port), ..Grants::default() },
        home: CachedReadableHome::open(),
        ..Confinement::new(root.join("project"), root.join("temp"))
    }
}

/// Runs the probe's command in `cwd`, and reads what it printed.
pub(crate) fn run_attempts(
    launcher: &Launcher,
    backend: &SandboxBackend,
    confinement: Confinement,
    cwd: &Path,
    targets: &impl Serialize,
) -> Report {
    let helper = launcher.host.helper.to_str().ok_or("the path of this program is not UTF-8")?;
    let argv = vec![helper.into(), PROBE.into(), serde_json::to_string(targets)?];
    let dir = confinement.project.with_file_name("state").join("job");
    let spec = JobSpec::new(argv, cwd.to_owned(), PROBE_TIMEOUT, confinement);
    let start = || launcher.start_under(Some(backend), &dir, &spec, &mut || true);
    let job = probatum_fault::sparing(start)?;
    wait(&[&job], WaitFor::All, PROBE_TIMEOUT, &Cancel::default());
    let said = |stream| job.log(stream).excerpt(0, LONGEST_REPORT).map(|excerpt| excerpt.text);
    match job.stop() {
        JobStatus::Ended(Exit { ending: JobEnding::Exited(0), .. }) => {
            Ok(serde_json::from_str(&said(Stream::Stdout)?)?)
        }
        _ => Err(format!("its command did not finish: {}", said(Stream::Stderr)?.trim()).into()),
    }
}

/// The protections that the attempts show to be enforced, or else the escape that rules the backend out.
pub(crate) fn judge(backend: Backend, attempts: &[EscapeAttempt]) -> Result<Isolation, String> {
    if let Some(escape) = attempts.iter().find(|attempt| attempt.is_vital && !attempt.held) {
        return Err(format!("a command could {}", escape.action));
    }
    let mut protections = BTreeMap::new();
    for attempt in attempts {
        let seen = if attempt.held { Enforcement::Enforced } else { Enforcement::Missing };
        let overall = protections.entry(attempt.protection).or_insert(seen);
        if *overall != seen {
            *overall = Enforcement::Partial;
        }
    }
    Ok(Isolation { backend, protections, writes: Some(WriteTracking::KeptBeforehand) })
}
