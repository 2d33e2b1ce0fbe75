//! The tools that a user's config, or program, adds to the built-in ones.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, EffectKind, Reach};

/// Stands between a server's name and its tool's.
pub const SERVER_SEPARATOR: &str = "__";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    pub name: String,
    pub kind: ExtensionKind,
    pub effects: BTreeSet<EffectKind>,
    /// For one call.
    pub timeout_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExtensionKind {
    Tool(CustomTool),
    Server(McpServer),
    /// It runs in the program that drives the run through an SDK.
    Function {
        description: String,
        parameters: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CustomTool {
    pub description: String,
    pub command: Vec<String>,
    /// A JSON Schema for an object.
    pub parameters: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpServer {
    Stdio {
        command: Vec<String>,
        /// The secret variables that it gets.
        env: Vec<String>,
        /// The config says `sandbox: false`.
        #[serde(default)]
        is_unconfined: bool,
    },
    Http {
        url: String,
        token_env: Option<String>,
    },
}

impl Extension {
    /// The effects of a call of `tool`, which is this extension or one of its tools.
    pub fn effects_of(&self, tool: &str) -> Vec<Effect> {
        self.effects.iter().map(|&kind| Effect::Declared { tool: tool.to_owned(), kind }).collect()
    }

    pub fn has(&self, kind: EffectKind) -> bool {
        self.effects.contains(&kind)
    }

    pub fn reach(&self) -> Reach {
        // Only the sandbox keeps a command from the project's files.
        let is_confined = matches!(
            self.kind,
            ExtensionKind::Tool(_)
                | ExtensionKind::Server(McpServer::Stdio { is_unconfined: false, .. })
        );
        let runs_unconfined = self.has(EffectKind::Process) && !is_confined;
        if self.has(EffectKind::Write) || self.has(EffectKind::External) || runs_unconfined {
            Reach::Edits
        } else if self.has(EffectKind::Process) {
            Reach::Runs
        } else {
            Reach::Looks
        }
    }

    /// Empty for what runs elsewhere.
    pub fn command(&self) -> &[String] {
        match &self.kind {
            ExtensionKind::Tool(CustomTool { command, .. })
            | ExtensionKind::Server(McpServer::Stdio { command, .. }) => command,
            ExtensionKind::Server(McpServer::Http { .. }) | ExtensionKind::Function { .. } => &[],
        }
    }

    /// Whether `name`, in a rule or an agent's list, stands for this extension or for a tool of it.
    pub fn answers_to(&self, name: &str) -> bool {
        match self.kind {
            ExtensionKind::Server(_) => names_tool(&self.name, name),
            _ => self.name.eq_ignore_ascii_case(name),
        }
    }
}

/// Whether `name` is the tool's, or its server's.
pub fn names_tool(name: &str, tool: &str) -> bool {
    let server = tool.split_once(SERVER_SEPARATOR).map(|(server, _)| server);
    [tool].into_iter().chain(server).any(|known| known.eq_ignore_ascii_case(name))
}
