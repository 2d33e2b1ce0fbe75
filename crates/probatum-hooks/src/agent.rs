//! What differs between the agents: their files, the names of their events, and their answers.

use std::path::PathBuf;
use std::time::Duration;

use probatum_runtime::Environment;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookedAgent {
    Claude,
    Codex,
    Gemini,
}

/// A point in a turn at which the agent calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
}

impl Moment {
    pub(crate) const ALL: [Self; 4] = [Self::Prompt, Self::BeforeTool, Self::AfterTool, Self::Stop];

    /// The timeout in the agent's settings.
    pub(crate) fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Prompt | Self::AfterTool => 30,
            Self::BeforeTool => 600,
            Self::Stop => 1800,
        })
    }

    /// An agent ignores an answer that comes after the timeout, so the work ends well before.
    pub(crate) fn time_for_work(self) -> Duration {
        self.timeout() - (self.timeout() / 3).min(Duration::from_secs(60))
    }
}

impl HookedAgent {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub(crate) fn event(self, moment: Moment) -> &'static str {
        match (self, moment) {
            (Self::Gemini, Moment::Prompt) => "BeforeAgent",
            (Self::Gemini, Moment::BeforeTool) => "BeforeTool",
            (Self::Gemini, Moment::AfterTool) => "AfterTool",
            (Self::Gemini, Moment::Stop) => "AfterAgent",
            (_, Moment::Prompt) => "UserPromptSubmit",
            (_, Moment::BeforeTool) => "PreToolUse",
            (_, Moment::AfterTool) => "PostToolUse",
            (_, Moment::Stop) => "Stop",
        }
    }

    /// In the unit of its settings.
    pub(crate) fn timeout(self, moment: Moment) -> u64 {
        moment.timeout().as_secs() * if self == Self::Gemini { 1000 } else { 1 }
    }

    /// The `decision` that sends it back to work.
    pub(crate) fn refusal(self) -> &'static str {
        if self == Self::Gemini { "deny" } else { "block" }
    }

    /// In the home directory, and in a project.
    pub(crate) fn directory_name(self) -> String {
        format!(".{}", self.name())
    }

    pub(crate) fn file_name(self) -> &'static str {
        if self == Self::Codex { "hooks.json" } else { "settings.json" }
    }

    /// Where it has the user's own settings.
    pub(crate) fn user_directory(self, environment: &Environment) -> Option<PathBuf> {
        let variable =
            |name| environment.raw_variable(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let moved = match self {
            Self::Claude => variable("CLAUDE_CONFIG_DIR"),
            Self::Codex => variable("CODEX_HOME"),
            Self::Gemini => variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
        };
        moved.or_else(|| Some(environment.host.home.as_ref()?.join(self.directory_name())))
    }

    /// The variable that names the project, wherever the agent's shell has gone since.
    pub(crate) fn project_variable(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("CLAUDE_PROJECT_DIR"),
            Self::Codex => None,
            Self::Gemini => Some("GEMINI_PROJECT_DIR"),
        }
    }
}
