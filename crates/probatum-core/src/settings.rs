//! A run's permissions, limits and checks, which are fixed when it starts.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HostPattern, Rule};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    pub mode: Mode,
    /// The opposite of the config's `workspaceOnly`.
    pub outside_project: bool,
    pub network: Network,
    /// What commands, checks and fetches may reach without asking.
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// Nothing may change the project, whatever the mode and the rules allow.
    pub read_only: bool,
}

impl Permissions {
    pub fn has_denied_paths(&self) -> bool {
        self.deny.iter().any(|rule| rule.is_about_reads() || rule.is_about_writes())
    }

    /// With all three limits lifted, which no default does, commands may run where there is no sandbox. Only a
    /// sandbox can keep them read-only.
    pub fn waives_sandbox(&self) -> bool {
        !self.read_only
            && self.mode == Mode::Full
            && self.outside_project
            && self.network == Network::Allow
    }
}

/// What needs no approval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Reads.
    #[default]
    Ask,
    /// Reads and file edits.
    Assisted,
    /// Reads, file edits and commands.
    Full,
}

/// Whether commands get the network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// A command that asks for it prompts, in every mode.
    #[default]
    Ask,
    Allow,
    Deny,
}

/// The bounds under `runtime`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub max_turns: u32,
    pub max_tool_calls: u32,
    pub max_retries: u32,
    pub max_repairs: u32,
    pub run_timeout_ms: u64,
    pub max_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub max_tool_failures: Option<u32>,
    pub max_steps: Option<u32>,
    pub step_timeout_ms: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_turns: 200,
            max_tool_calls: 1000,
            max_retries: 5,
            max_repairs: 3,
            run_timeout_ms: 14_400_000,
            max_tokens: None,
            max_cost_usd: None,
            max_tool_failures: None,
            max_steps: None,
            step_timeout_ms: None,
        }
    }
}

/// What one command or check may use. `None` leaves it to the machine's size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceLimits {
    /// In bytes.
    pub memory: Option<u64>,
    /// Threads count too.
    pub processes: Option<u32>,
    /// The bytes that it may add to the disks.
    pub disk: Option<u64>,
}

/// A command that the runtime runs to decide whether the task is done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// Unique within a run.
    pub name: String,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Relative to the project.
    pub cwd: PathBuf,
    pub timeout_ms: u64,
    pub origin: CheckOrigin,
    /// How many tests must pass. By default one, where the runner is recognised.
    pub min_tests: Option<u32>,
    pub retries: u32,
    /// A glob, from `cwd`, for the JUnit XML reports that it writes.
    pub junit: Option<String>,
    /// Globs for its files, which the model must not read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
}

impl Check {
    pub const DEFAULT_TIMEOUT_MS: u64 = 1_800_000;

    /// The deny rules that keep its hidden files from the model. A directory is hidden whole, names and all.
    pub fn hiding_rules(&self) -> impl Iterator<Item = Rule> {
        let rule = |glob: &String| match glob.strip_suffix("/**") {
            Some(directory) => {
                format!("read(./{})", directory.trim_start_matches("./")).parse().ok()
            }
            None => format!("read({glob})").parse().ok(),
        };
        self.hidden.iter().filter_map(rule)
    }

    pub fn new(name: &str, command: Vec<String>, origin: CheckOrigin) -> Self {
        Self {
            name: name.to_owned(),
            command,
            cwd: ".".into(),
            timeout_ms: Self::DEFAULT_TIMEOUT_MS,
            origin,
            min_tests: None,
            retries: 0,
            junit: None,
            hidden: Vec::new(),
        }
    }
}

/// The settings of the guard, which detects weakened tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuardSettings {
    /// Globs for guarded files, beside the built-in ones.
    pub patterns: Vec<String>,
    pub require_test: bool,
    pub allow_known_failures: bool,
    pub allow_test_changes: bool,
    #[serde(default)]
    pub allow_suspicious_code: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckOrigin {
    /// Named by the user. It always applies and needs no approval.
    Declared,
    /// Guessed from the project. It applies unless the task was only a question, and is approved like any command.
    Detected,
}

/// How much evidence success takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// A run without checks may succeed unproven.
    #[default]
    #[serde(alias = "development")]
    Standard,
    /// Only a proven run succeeds.
    Strict,
}
