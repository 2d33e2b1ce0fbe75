//! `probatum hook`

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Subcommand};
use probatum_hooks::{HookStatus, HookedAgent, Scope, SettingsFile};
use probatum_runtime::{Environment, Failure, Project};

use super::reports;
use crate::cli::one_of;
use crate::signals;

#[derive(Subcommand)]
pub(crate) enum HookCommand {
    /// Have each of this agent's turns checkpointed and judged
    Install(HookPlace),
    /// Take the hooks out of its settings again
    Uninstall(HookPlace),
    /// Say for each agent whether its hooks would fire here
    Status,
    /// What the agent calls: one event on standard input, one answer on standard output
    Run(AgentName),
    #[command(hide = true)]
    Checkpoint(AgentName),
}

#[derive(Args)]
pub(crate) struct AgentName {
    #[arg(value_parser = one_of::<HookedAgent>(&["claude", "codex", "gemini"]))]
    agent: HookedAgent,
}

#[derive(Args)]
pub(crate) struct HookPlace {
    #[command(flatten)]
    name: AgentName,
    /// Use this project's settings, and not your own
    #[arg(long)]
    project: bool,
}

pub(super) fn hook(
    environment: &Arc<Environment>,
    directory: &Path,
    command: HookCommand,
    json: bool,
) -> Result<ExitCode, Failure> {
    let project = || Project::at(environment, directory);
    let settings = |HookPlace { name, project: is_projects }| {
        SettingsFile::of(
            &project()?,
            name.agent,
            if is_projects { Scope::Project } else { Scope::User },
        )
    };
    match command {
        HookCommand::Install(place) => {
            let installed = settings(place)?.install()?;
            reports::print(json, &installed, || installed.in_words())?
        }
        HookCommand::Uninstall(place) => {
            let removed = settings(place)?.uninstall()?;
            reports::print(json, &removed, || removed.in_words())?
        }
        HookCommand::Status => {
            let all = HookStatus::of_all(&project()?);
            reports::print(json, &all, || {
                Vec::from_iter(all.iter().map(HookStatus::in_words)).join("\n")
            })?
        }
        HookCommand::Run(AgentName { agent }) => {
            let cancel = signals::abort().unwrap_or_default();
            let answer = probatum_hooks::answer(environment, agent, io::stdin(), &cancel);
            writeln!(io::stdout(), "{answer}").ok();
        }
        HookCommand::Checkpoint(AgentName { agent }) => {
            probatum_hooks::take_checkpoint(environment, agent, io::stdin())?
        }
    }
    Ok(ExitCode::SUCCESS)
}
