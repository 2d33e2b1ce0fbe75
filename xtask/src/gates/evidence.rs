//! What a gate leaves in `target/evidence` for `acceptance`, bound to the version and the commit.

use std::env::{self, consts::OS};
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::repository::{self, Revision};

#[derive(Serialize, Deserialize)]
pub(super) struct Evidence {
    #[serde(flatten)]
    pub revision: Revision,
    /// What was tried, for a reader.
    pub subject: String,
    /// The titles of what passed.
    pub passed: Vec<String>,
    /// An asciicast. It is in here so that it cannot be parted from its commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
}

fn file(name: &str) -> PathBuf {
    repository::target().join(format!("evidence/{name}.json"))
}

/// Call this first in a gate, so that a failure leaves no earlier pass on record.
pub(super) fn withdraw(name: &str) -> Result {
    fs::create_dir_all(file(name).with_file_name(""))?;
    if file(name).exists() {
        fs::remove_file(file(name))?;
    }
    Ok(())
}

impl Evidence {
    pub(super) fn keep(&self, name: &str) -> Result {
        fs::write(file(name), serde_json::to_string_pretty(self)? + "\n")?;
        println!("wrote {}", file(name).display());
        Ok(())
    }

    pub(super) fn load(name: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(name)).ok()?).ok()
    }
}

pub(crate) fn note_ci_job() -> Result {
    let run = env::var("GITHUB_RUN_ID")
        .map_err(|_| "--ci is for the last step of the GitHub workflow")?;
    let passed = vec!["the workflow's job passes".to_owned()];
    Evidence {
        revision: Revision::current()?,
        subject: format!("GitHub Actions run {run}"),
        passed,
        recording: None,
    }
    .keep(&format!("ci-{OS}"))
}
