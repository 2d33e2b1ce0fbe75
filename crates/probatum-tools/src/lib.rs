//! The tool catalogue, a file for each tool.
//!
//! Descriptions and the doc comments on arguments are sent with every request, so they say only what the names
//! do not.

mod ask;
mod bash;
mod check_workspace_hygiene;
mod command;
mod custom;
mod diff;
mod edit;
mod edit_project_files;
mod exec;
mod find;
mod finish;
mod function;
mod grep;
mod helper_processes;
mod job_input;
mod job_output;
mod job_stop;
mod job_wait;
mod ls;
mod plan;
mod read;
mod run_checks;
mod run_code;
mod server_tool;
mod shared;
mod skill;
mod transfer_artifact;
mod try_test;
mod web_fetch;
mod write;

use std::sync::LazyLock;

pub use command::WrapTool;
pub use custom::CommandTool;
pub use function::{FunctionProvider, FunctionResult, FunctionTool};
pub use helper_processes::run_helper;
pub use job_wait::DetachedWait;
use probatum_core::{AgentSettings, RuntimeTool};
use probatum_gate::Catalogue;
pub use server_tool::{ServerTool, ServerTools};
pub use transfer_artifact::{FileTransfer, TransferArtifact};

pub fn catalogue() -> Catalogue {
    Catalogue::default()
        .with(read::Read)
        .with(ls::Ls)
        .with(find::Find)
        .with(grep::Grep)
        .with(edit::Edit)
        .with(write::Write)
        .with(edit_project_files::EditProjectFiles)
        .with(TransferArtifact::default())
        .with(bash::Bash)
        .with(exec::Exec)
        .with(job_input::JobInput)
        .with(job_wait::JobWait::default())
        .with(job_output::JobOutput)
        .with(job_stop::JobStop)
        .with(diff::Diff)
        .with(plan::Plan)
        .with(run_checks::RunChecks)
        .with(check_workspace_hygiene::CheckWorkspaceHygiene)
        .with(run_code::RunCode)
        .with(web_fetch::WebFetch)
        .with(finish::Finish)
}

/// The names in [`catalogue`]. Building it derives every schema, so that is done once, on first use.
pub fn built_in_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> =
        LazyLock::new(|| catalogue().definitions().map(|tool| tool.spec.name.clone()).collect());
    &NAMES
}

/// The part of `all` that is this agent's, to do a whole task or else a step of one.
pub fn for_agent(all: &Catalogue, agent: &AgentSettings, does_steps: bool) -> Catalogue {
    let all = if does_steps { all.clone().with(finish::FinishStep) } else { all.clone() };
    // A host has a user of its own to ask, so only an agent gets this. A config's tool may have the name already.
    let is_taken = all.definitions().any(|tool| tool.spec.name == RuntimeTool::Ask.name());
    let all = if is_taken { all } else { all.with(ask::Ask) };
    let own = all.only(|tool| agent.has_tool(&tool.name));
    if agent.skills.is_empty() { own } else { own.with(skill::SkillTool(agent.skills.clone())) }
}

/// The tools of a challenger, which can change nothing.
pub fn for_challenger() -> Catalogue {
    Catalogue::default()
        .with(read::Read)
        .with(ls::Ls)
        .with(find::Find)
        .with(grep::Grep)
        .with(try_test::TryTest)
}

/// The tools of a wrapped run.
pub fn for_wrap(command: WrapTool) -> Catalogue {
    for_verdict().with(command)
}

/// For a run whose work is done elsewhere.
pub fn for_verdict() -> Catalogue {
    Catalogue::default().with(finish::Finish)
}
