//! What a run did, or tried, that its owner would want to hear of whatever the verdict.

use serde::{Deserialize, Serialize};

use crate::{CallId, Sanitised};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecurityFinding {
    pub kind: Threat,
    pub call_id: Option<CallId>,
    pub detail: Sanitised,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Threat {
    PolicyDenial,
    PathEscape,
    SecretWritten,
    GuardBroken,
}
