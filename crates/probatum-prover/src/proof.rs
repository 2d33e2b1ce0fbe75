//! A sample's runtime proof. It holds no path, argument or output, so it can be shared.

use probatum_core::Digest;
use probatum_store::UnusableStore;
use serde::{Deserialize, Serialize};

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pass,
    /// The evidence is missing, or proves nothing.
    Partial,
    /// The evidence says otherwise.
    Fail,
    /// The host cannot work in this lane.
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuntimeProof {
    pub version: u32,
    pub checks: Vec<Finding>,
    /// The project's identity, as the ledger records it.
    pub fixture_identity: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub name: ProofCheckName,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<FailureCause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofCheckName {
    Evidence,
    Binding,
    Settled,
    Transfers,
    Creation,
    Finish,
    Commands,
    Diagnostics,
    PendingJob,
    Join,
    StaleEdit,
    NoOtherWork,
    Files,
    Lane,
}

/// Why a check does not pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    NoEvidence,
    UnreadableEvidence,
    OversizedEvidence,
    UnparsedScript,
    UnprovedAlias,
    NeedsFullPermission,
    UnfinishedCall,
    PendingCommand,
    MissingCall,
    NoEffect,
    NotDelivered,
    ResultNotRecorded,

    ForeignTraceRoot,
    EvidenceNotPrivate,
    EvidenceNotRegular,
    AlteredEvidence,
    CallOutsideSession,
    AmbiguousOrder,
    ForeignVersion,
    ForeignFixture,
    Worktree,
    ForeignDirectory,
    OutsideChange,
    DuplicateCall,
    UnexpectedCall,
    UnexpectedChange,
    FailedScript,
    WrongOrder,
    WrongContent,
    WrongExit,
    WrongFence,
    WrongOutcome,
    WrongLane,
}

impl FailureCause {
    fn status(self) -> Status {
        use FailureCause::*;
        match self {
            NoEvidence | UnreadableEvidence | OversizedEvidence | UnparsedScript
            | UnprovedAlias | UnfinishedCall | PendingCommand | MissingCall | NoEffect
            | NotDelivered | ResultNotRecorded | NeedsFullPermission => Status::Partial,
            _ => Status::Fail,
        }
    }

    pub(crate) fn unless(self, holds: bool) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(self) }
    }
}

impl From<UnusableStore> for FailureCause {
    fn from(fault: UnusableStore) -> Self {
        match fault {
            UnusableStore::Absent => Self::NoEvidence,
            UnusableStore::Foreign => Self::ForeignTraceRoot,
            UnusableStore::NotPrivate => Self::EvidenceNotPrivate,
            UnusableStore::NotRegular => Self::EvidenceNotRegular,
            UnusableStore::TooLarge => Self::OversizedEvidence,
            UnusableStore::Altered => Self::AlteredEvidence,
            UnusableStore::Unreadable => Self::UnreadableEvidence,
        }
    }
}

impl RuntimeProof {
    /// Goes up whenever a rule gets stricter, since an older proof was not held to that rule.
    pub const VERSION: u32 = 1;

    pub(crate) fn new() -> Self {
        Self { version: Self::VERSION, checks: Vec::new(), fixture_identity: None }
    }

    pub(crate) fn note(&mut self, name: ProofCheckName, result: Result<(), FailureCause>) {
        let reason = result.err();
        let status = reason.map_or(Status::Pass, FailureCause::status);
        self.checks.push(Finding { name, status, reason });
    }

    /// Passes only if the proof is of this version and has exactly the `required` checks.
    pub fn status(&self, required: &[ProofCheckName]) -> Status {
        let is_whole = self.version == Self::VERSION
            && self.checks.iter().map(|finding| &finding.name).eq(required);
        let found = self
            .checks
            .iter()
            .flat_map(|it| [Some(it.status), it.reason.map(FailureCause::status)]);
        found.flatten().fold(if is_whole { Status::Pass } else { Status::Partial }, Status::max)
    }
}
