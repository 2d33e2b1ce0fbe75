//! What passes between the benchmark and a driver.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use probatum_core::{Cancel, RunId};
use probatum_prover::{CallMode, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PREFIX: &str = "PROBATUM_BENCH_";
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// What a driver is told, in a variable for each field.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub struct DriverInstructions {
    pub case_id: String,
    pub target: String,
    pub lane: CallMode,
    pub prompt: String,
    pub workspace: PathBuf,
    pub trace_root: PathBuf,
    pub driver_result: PathBuf,
    /// A JSON object.
    pub fixture_environment: String,
    pub fixture_command: String,
    pub fixture_repair: String,
    pub fixture_coordination: PathBuf,
}

impl DriverInstructions {
    /// Fails if a path is not text.
    pub fn to_variables(&self) -> io::Result<BTreeMap<String, String>> {
        let fields = BTreeMap::<String, String>::deserialize(serde_json::to_value(self)?)?;
        Ok(fields.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value)).collect())
    }

    pub fn from_variables(variables: impl Iterator<Item = (String, String)>) -> io::Result<Self> {
        let own = variables.filter_map(|(name, value)| {
            Some((name.strip_prefix(PREFIX)?.to_owned(), json!(value)))
        });
        Ok(Self::deserialize(Value::Object(own.collect()))?)
    }
}

/// What a driver says of its sample. A claim can fail a sample, but is never enough to pass it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct DriverClaim {
    pub status: Status,
    #[serde(default)]
    pub session_id: Option<RunId>,
}

/// The files by which a driver and the concurrent writer take turns, in the order that they appear.
#[derive(Clone, Copy)]
pub enum HandOverFile {
    FirstRead,
    ExternalWritten,
    StaleRejected,
    RejectionChecked,
}

impl HandOverFile {
    fn path(self, directory: &Path) -> PathBuf {
        directory.join(match self {
            Self::FirstRead => "first-read",
            Self::ExternalWritten => "external-written",
            Self::StaleRejected => "stale-rejected",
            Self::RejectionChecked => "rejection-checked",
        })
    }

    /// Fails if the marker exists, since it could be a link.
    pub fn signal(self, directory: &Path) -> io::Result<()> {
        File::create_new(self.path(directory)).map(drop)
    }

    /// Returns whether the marker appeared before `stop` was raised.
    pub fn wait(self, directory: &Path, stop: &Cancel) -> bool {
        while stop.raised().is_none() {
            if self.path(directory).symlink_metadata().is_ok() {
                return true;
            }
            thread::sleep(LOOK_EVERY);
        }
        false
    }
}
