//! What a sample's ledger has to show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use probatum_core::{Body, Digest, RunId, TreeId};
use serde::{Deserialize, Serialize};

use crate::ProofCheckName;

/// How a host is told to make its calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallMode {
    Direct,
    /// From within `run_code`.
    CodeMode,
    /// From the host's own scripts, which the runtime cannot tell from direct calls.
    HostCodeMode,
    Free,
}

pub struct Expected {
    pub rule: CasePattern,
    /// The checks to make, in order. The first is `Check::Evidence`.
    pub checks: Vec<ProofCheckName>,
    pub lane: CallMode,
    /// The session that the driver claims to have used.
    pub session: Option<RunId>,
    /// With every link resolved.
    pub fixture: PathBuf,
    pub fixture_identity: Digest,
    pub first_tree: TreeId,
    /// The run must end on one of these.
    pub last_trees: Vec<TreeId>,
}

pub enum CasePattern {
    /// The transfers in any order, and then the creation.
    Transfers { transfers: Vec<ExpectedTransfer>, creation: ExpectedNewFiles },
    /// The creation, and then a `finish` that vouches for the files as the oracle read them.
    Outputs { creation: ExpectedNewFiles, read_back: BTreeMap<String, Body> },
    /// A script that fails and prints each of the `signs`, and then its repair.
    Repair { script: String, exit_code: i32, signs: Vec<String>, repair: String },
    /// The creation, while the script waits for the end of its input.
    Join { script: String, creation: ExpectedNewFiles },
    /// An edit that is refused at first, because a concurrent writer has changed the file.
    Stale {
        path: String,
        old_text: String,
        new_text: String,
        /// The file as it is at first, after the writer, and after the edit.
        contents: [Digest; 3],
        disturbed_tree: TreeId,
    },
    /// A `finish` that declares an output which is not there.
    Missing { path: String },
}

pub struct ExpectedTransfer {
    pub source: String,
    pub destination: String,
    pub content: Body,
}

/// New files, made by a prescribed script or by file tools.
pub struct ExpectedNewFiles {
    /// For each path, the hashes of the contents that are right.
    pub files: BTreeMap<String, Vec<Digest>>,
    /// Any one of these may make the files.
    pub scripts: Vec<String>,
}

impl CasePattern {
    pub(crate) fn scripts(&self) -> Vec<&str> {
        let scripts: Vec<_> = match self {
            Self::Transfers { creation, .. } | Self::Outputs { creation, .. } => {
                creation.scripts.iter().collect()
            }
            Self::Repair { script, repair, .. } => vec![script, repair],
            Self::Join { script, creation } => creation.scripts.iter().chain([script]).collect(),
            Self::Stale { .. } | Self::Missing { .. } => Vec::new(),
        };
        scripts.into_iter().map(String::as_str).collect()
    }
}
