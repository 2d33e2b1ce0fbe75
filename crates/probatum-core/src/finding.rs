//! Security findings: what a run did or tried that the user must be told of, whatever the verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallId, Event, Sanitised};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecurityFinding {
    pub kind: FindingKind,
    pub call_id: Option<CallId>,
    pub detail: Sanitised,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Threat")]
pub enum FindingKind {
    PolicyDenial,
    PathEscape,
    SecretWritten,
    GuardBroken,
    /// Something that the user's next git command could have run.
    GitPlant,
}

/// What a run must still do about its [`FindingKind::GitPlant`] findings: tell its caller, and pause.
#[derive(Debug, Clone, Default)]
pub struct GitFindingDuties {
    /// The next result that the caller gets names these.
    pub untold: Vec<Sanitised>,
    pub owes_pause: bool,
}

impl GitFindingDuties {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::SecurityFinding(finding) if finding.kind == FindingKind::GitPlant => {
                self.untold.push(finding.detail.clone());
                self.owes_pause = true;
            }
            Event::CallFinished { .. } => self.untold.clear(),
            Event::RunFinished { .. } => self.owes_pause = false,
            _ => {}
        }
    }
}
