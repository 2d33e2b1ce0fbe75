//! What the probes of Linux and macOS share: the report of the command that tries to get out, and how it is judged.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use probatum_core::{Backend, Cancel, Enforcement, Isolation, Protection, WriteTracking};
use serde::{Deserialize, Serialize};

use crate::{Ending, Exit, Job, JobStatus, Stream, WaitFor, wait};

pub(crate) const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_REPORT: usize = 16 << 10;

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
        let tried = vital.iter().map(|it| (it, true)).chain(further.iter().map(|it| (it, false)));
        tried
            .map(|(&(protection, action, escaped), is_vital)| Self {
                protection,
                action: action.to_owned(),
                held: !escaped,
                is_vital,
            })
            .collect()
    }
}

/// Waits for the probe's command, and reads what it printed.
pub(crate) fn await_report(job: &Job) -> Result<Vec<EscapeAttempt>, Box<dyn Error>> {
    wait(&[job], WaitFor::All, PROBE_TIMEOUT, &Cancel::default());
    let said = |stream| job.log(stream).excerpt(0, LONGEST_REPORT).map(|excerpt| excerpt.text);
    match job.stop() {
        JobStatus::Ended(Exit { ending: Ending::Exited(0), .. }) => {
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
