//! The agents that a config describes, and the order in which they work.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Outcome, ProviderSettings, Template, ThinkingLevel};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub default: AgentSettings,
    pub others: Vec<AgentSettings>,
    /// Without one, the default agent does the whole task.
    pub flow: Option<Flow>,
}

impl Default for Team {
    fn default() -> Self {
        let default = AgentSettings { name: "main".to_owned(), ..AgentSettings::default() };
        Self { default, others: Vec::new(), flow: None }
    }
}

impl Team {
    pub fn agents(&self) -> impl Iterator<Item = &AgentSettings> {
        [&self.default].into_iter().chain(&self.others)
    }

    /// The default agent, and then the others if there is a workflow or a loop to call on them.
    pub fn working(&self) -> impl Iterator<Item = &AgentSettings> {
        self.agents().take(if self.flow.is_some() { usize::MAX } else { 1 })
    }

    pub fn agents_mut(&mut self) -> impl Iterator<Item = &mut AgentSettings> {
        [&mut self.default].into_iter().chain(&mut self.others)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSettings {
    pub name: String,
    pub system_prompt: Option<String>,
    /// A model of the run's provider. These three are the run's own where they are absent.
    pub model: Option<String>,
    pub temperature: Option<f64>,
    pub thinking_level: Option<ThinkingLevel>,
    /// `None` is all of them.
    pub tools: Option<Vec<String>>,
    pub skills: Vec<Skill>,
    /// Its config has a list of them, even if that is empty.
    #[serde(default)]
    pub names_skills: bool,
}

impl AgentSettings {
    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|own| crate::names_tool(own, name)))
    }

    /// The run's provider, with this agent's model and options.
    pub fn provider(&self, run: &ProviderSettings) -> ProviderSettings {
        let mut settings = ProviderSettings {
            temperature: self.temperature.or(run.temperature),
            thinking_level: self.thinking_level.or(run.thinking_level),
            ..run.clone()
        };
        self.model.iter().for_each(|model| settings.set_model(model.clone()));
        settings
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Absolute, with every link resolved.
    pub folder: PathBuf,
}

impl Skill {
    pub const FILE_NAME: &str = "SKILL.md";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    Workflow(Vec<Step>),
    Loop(Box<VerifiedLoop>),
}

/// What one agent is asked, in a conversation of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentTask {
    pub agent: String,
    pub input: Template,
    /// In place of `runtime.stepTimeoutMs`.
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub action: StepAction,
    pub save_as: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepAction {
    Ask {
        #[serde(rename = "errand")]
        task: AgentTask,
        retry: Retry,
    },
    Parallel(Vec<Step>),
    If {
        condition: Condition,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Switch {
        on: Template,
        cases: Vec<(String, Vec<Step>)>,
        otherwise: Vec<Step>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub max: u32,
    /// A reply for which this holds is not accepted.
    pub condition: Option<Condition>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerifiedLoop {
    pub planning: Option<AgentTask>,
    pub execute: AgentTask,
    /// Absent where the checks alone are the verifier.
    pub verifier: Option<LoopVerifier>,
    pub repair: AgentTask,
    pub max_iterations: u32,
    pub max_repairs: u32,
    pub max_repeated_action: u32,
    pub on_failure: OnFailure,
    pub on_exhausted: OnRepairsExhausted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopVerifier {
    #[serde(rename = "errand")]
    pub task: AgentTask,
    pub pass_if: Condition,
}

/// What follows a failed verification.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Repair,
    Pause,
    Fail,
}

/// What follows when no repair is left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "OnExhausted")]
pub enum OnRepairsExhausted {
    #[default]
    Fail,
    Pause,
}

/// Where a verified loop is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoopState {
    Planning,
    Executing,
    Verifying,
    Repairing,
    #[serde(untagged)]
    Ended(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoopPosition {
    pub state: LoopState,
    /// The number of the candidate that is being made or verified, from 1.
    pub iteration: u32,
    pub repairs: u32,
}
