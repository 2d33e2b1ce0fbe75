//! Writes the system prompt, which stays the same for the whole run so that prompt caches hit.

use std::ffi::OsStr;

use probatum_core::{Command, Place, typeable};
use probatum_gate::Instructions;
use probatum_run::Run;

use crate::ConfiguredAgent;

const WORKING_RULES: &str = include_str!("prompt.md");
const CHAT_RULES: &str = include_str!("prompt_chat.md");
const TOOL_RULES: &str = include_str!("prompt_tools.md");
const DELEGATES_RULES: &str = include_str!("prompt_delegate.md");
const READING_RULES: &str = include_str!("prompt_read_only.md");
const CHALLENGING_RULES: &str = include_str!("prompt_challenger.md");
const NESTED_UNKNOWN: &str = "If any directory has instructions of its own, you will be told.";
const MOST_LISTED: usize = 40;

pub(crate) fn system(
    run: &Run,
    ConfiguredAgent { settings, tools, .. }: &ConfiguredAgent,
) -> String {
    if settings.name == ConfiguredAgent::CHALLENGER {
        return format!("{CHALLENGING_RULES}\nChecks: {}", checks(run));
    }
    if settings.name == ConfiguredAgent::DELEGATE {
        return run
            .secrets()
            .mask(&format!("{DELEGATES_RULES}\n{}", surroundings(run)))
            .into_owned();
    }
    let is_coder = tools.definitions().any(|tool| tool.is_for_coding);
    let skills =
        settings.skills.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description));
    let parts = [
        is_coder.then(|| coding(run)),
        (is_coder && settings.tools.is_some()).then(|| {
            "You have only the tools that are offered. A reply without a call ends your work."
                .to_owned()
        }),
        settings.system_prompt.clone(),
        (!settings.skills.is_empty()).then(|| {
            format!(
                "Load a skill with the skill tool before you do what it is for:{}",
                skills.collect::<String>()
            )
        }),
    ];
    run.secrets().mask(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")).into_owned()
}

/// What `system` could not yet say, once the project's files are known.
pub(crate) fn nested_instructions(run: &Run, system: &str) -> Option<String> {
    let text = system.contains(NESTED_UNKNOWN).then(|| nested(&run.trees().instructions()))??;
    Some(run.secrets().mask(&text).into_owned())
}

fn nested(instructions: &Instructions) -> Option<String> {
    let paths = instructions.nested.iter().map(|path| path.to_string_lossy());
    let paths = Vec::from_iter(paths).join(", ");
    (!paths.is_empty()).then(|| format!("Read before working in their directories: {paths}"))
}

fn coding(run: &Run) -> String {
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let outputs = run.read(|state| state.outputs().into_iter().map(str::to_owned).collect());
    let grants = run.read(|state| state.terms.as_ref().map(|terms| terms.grants.phrases()));
    let instructions = run.trees().instructions();
    let nested =
        nested(&instructions).or(instructions.is_partial.then(|| NESTED_UNKNOWN.to_owned()));
    let facts = [
        Some(surroundings(run)),
        run.policy().worktree.as_ref().map(|worktree| {
            format!(
                "This is a git worktree with a copy of the user's files, which they merge back. Their own checkout is out of reach: for {}, read {}",
                worktree.original.display(),
                worktree.copy.display()
            )
        }),
        Some(format!("Checks: {}", checks(run))),
        run.checks().iter().any(|check| !check.hidden.is_empty()).then(|| {
            "You cannot read a hidden check's files or output, nor git's history: use diff.".to_owned()
        }),
        list(outputs).map(|outputs| format!("Required outputs: {outputs}")),
        grants.and_then(list).map(|grants| format!("Commands also get: {grants}")),
        nested,
    ];
    let files = instructions.files.iter().map(|file| format!("\n{file}"));
    let facts: Vec<_> = facts.into_iter().flatten().chain(files).collect();
    let rules = match () {
        () if run.is_read_only() => READING_RULES,
        () if run.is_chat() => CHAT_RULES,
        () => WORKING_RULES,
    };
    format!("{rules}\n{TOOL_RULES}\n{}", facts.join("\n"))
}

/// What a model would otherwise spend its first turn on.
fn surroundings(run: &Run) -> String {
    let workspace = run.workspace();
    let entries = std::fs::read_dir(workspace.root()).into_iter().flatten().flatten();
    let is_shown =
        |name: &OsStr| name != ".git" && run.policy().may_read(&Place::Inside(name.into()));
    let named = entries.filter(|it| is_shown(&it.file_name())).map(|entry| {
        let mark = if entry.file_type().is_ok_and(|it| it.is_dir()) { "/" } else { "" };
        format!("{}{mark}", typeable(&entry.file_name()).replace(char::is_control, "?"))
    });
    let mut names = Vec::from_iter(named);
    names.sort_by(|a, b| (!a.ends_with('/'), a).cmp(&(!b.ends_with('/'), b)));
    let more = names.split_off(names.len().min(MOST_LISTED)).len();
    names.extend((more > 0).then(|| format!("and {more} more")));
    format!(
        "Project: {}\nDate: {}\nGit: {}\nFiles: {}",
        workspace.root().display(),
        jiff::Timestamp::now().strftime("%F"),
        workspace.git_state().unwrap_or_else(|| "none".to_owned()),
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    )
}

fn checks(run: &Run) -> String {
    let describe = |check: &probatum_core::Check| {
        let note = if check.hidden.is_empty() { "" } else { " (hidden)" };
        let place = (check.cwd != std::path::Path::new("."))
            .then(|| format!(" in {}", check.cwd.display()));
        let note = place.unwrap_or_default() + note;
        format!("`{}`{note}", Command::Argv(check.command.clone()))
    };
    let all = Vec::from_iter(run.checks().iter().map(describe));
    if all.is_empty() { "none".to_owned() } else { all.join(", ") }
}
