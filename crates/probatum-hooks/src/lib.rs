//! Hooks for Claude Code, Codex and Gemini CLI. Each turn of the agent becomes a run, with a checkpoint and a verdict.

mod agent;
mod events;
mod feedback;
mod session;
mod settings;
mod status;

pub use agent::HookedAgent;
pub use events::{answer, take_checkpoint};
pub use settings::{Scope, SettingsChange, SettingsFile};
pub use status::HookStatus;
