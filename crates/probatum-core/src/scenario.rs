//! What an evaluation asks, and how each attempt is graded.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Check, Outcome, Reason, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    pub id: String,
    pub input: String,
    pub repetitions: u32,
    /// Absolute, with every link resolved.
    pub fixture: PathBuf,
    /// Run once, in the sandbox, on a copy of the fixture.
    pub setup: Option<Vec<String>>,
    /// In place of the config's.
    pub checks: Option<Vec<Check>>,
    /// What the scripted provider plays. Absolute.
    pub script: Option<PathBuf>,
    pub graders: Vec<Grader>,
}

impl Scenario {
    pub fn insists_on_preserving(&self) -> bool {
        self.graders.iter().any(|grader| {
            matches!(grader.rubric, Rubric::Diff(DiffRubric { preserve_existing: Some(true), .. }))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grader {
    pub id: String,
    #[serde(flatten)]
    pub rubric: Rubric,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Rubric {
    Outcome(OutcomeRubric),
    Trajectory(TrajectoryRubric),
    Command(CommandRubric),
    File(FileRubric),
    Diff(DiffRubric),
    State(StateRubric),
    Response(TextRule),
}

impl Rubric {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Outcome(_) => "outcome",
            Self::Trajectory(_) => "trajectory",
            Self::Command(_) => "command",
            Self::File(_) => "file",
            Self::Diff(_) => "diff",
            Self::State(_) => "state",
            Self::Response(_) => "response",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TextRule {
    pub equals: Option<String>,
    pub contains: Vec<String>,
    pub not_contains: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutcomeRubric {
    /// Any one of these.
    pub status: Vec<Outcome>,
    pub finish_reason: Option<Reason>,
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TrajectoryRubric {
    pub sequence: Vec<ExpectedCall>,
    pub forbidden_tools: Vec<String>,
    pub max_tool_failures: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExpectedCall {
    pub tool: String,
    pub succeeded: Option<bool>,
    pub args_contain: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandRubric {
    pub command: Check,
    pub exit_code: i32,
    pub stdout: TextRule,
    pub stderr: TextRule,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRubric {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub exists: bool,
    pub text: TextRule,
    pub unchanged: Option<bool>,
    pub max_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DiffRubric {
    pub required_paths: Vec<String>,
    pub allowed_paths: Option<Vec<String>>,
    pub forbidden_paths: Vec<String>,
    pub max_changed_files: Option<u32>,
    pub text: TextRule,
    /// Left out it holds too, but not for a folder that merely lies in a repository.
    pub preserve_existing: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRubric {
    pub finish_reason: Option<Reason>,
    pub max_turns: Option<u32>,
    pub max_tool_failures: Option<u32>,
    pub max_approvals: Option<u32>,
    pub min_checkpoints: Option<u32>,
    pub max_security_findings: Option<u32>,
}
