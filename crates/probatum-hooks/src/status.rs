//! Says whether an agent's hooks would fire in a project. An agent skips a hook in silence for many reasons.

use std::path::{Path, PathBuf};

use probatum_core::Digest;
use probatum_runtime::{Failure, Project, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::Moment;
use crate::settings::{HOOK_NAME, InstalledHook, load, read};
use crate::{HookedAgent, Scope, SettingsFile};

const CLAUDE_POLICIES: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];
const GEMINI_POLICIES: [&str; 2] =
    ["/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json"];

#[derive(Serialize)]
pub struct HookStatus {
    agent: HookedAgent,
    /// The settings files that have the hooks.
    installed_in: Vec<PathBuf>,
    would_fire: bool,
    /// Why not, each with its remedy.
    problems: Vec<String>,
}

impl HookStatus {
    pub fn of_all(project: &Project) -> [Self; 3] {
        HookedAgent::ALL.map(|agent| Self::of(project, agent))
    }

    pub(crate) fn of(project: &Project, agent: HookedAgent) -> Self {
        let mut status =
            Self { agent, installed_in: Vec::new(), would_fire: false, problems: Vec::new() };
        let mut files = Vec::from_iter(
            [Scope::User, Scope::Project]
                .into_iter()
                .flat_map(|it| SettingsFile::of(project, agent, it)),
        );
        files.dedup_by_key(|file| file.path.clone());
        for file in &files {
            let hooks = Moment::ALL.into_iter().map(|it| Ok((it, file.hooks(it)?.pop())));
            let obstacle = hooks.collect::<Result<Vec<_>, Failure>>().and_then(|hooks| {
                if hooks.iter().any(|(_, hook)| hook.is_some()) {
                    status.installed_in.push(file.path.clone());
                    require_firing(project, file, &files, &hooks)?;
                    status.would_fire = true;
                }
                Ok(())
            });
            status.problems.extend(obstacle.err().map(|failure| failure.to_string()));
        }
        status.problems.dedup();
        status
    }

    pub fn in_words(&self) -> String {
        let (name, problems) = (self.agent.name(), text::line(&self.problems.join("; ")));
        match self.installed_in.first() {
            Some(file) if self.would_fire => {
                format!("{name}: would fire, from {}", text::path(file))
            }
            _ if !problems.is_empty() => format!("{name}: would not fire: {problems}"),
            _ => format!("{name}: not installed; `probatum hook install {name}` adds the hooks"),
        }
    }
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Usage(otherwise())) }
}

/// `all` are the agent's settings files, from the lowest rank up.
fn require_firing(
    project: &Project,
    file: &SettingsFile,
    all: &[SettingsFile],
    hooks: &[(Moment, Option<InstalledHook>)],
) -> Result<(), Failure> {
    let (agent, path) = (file.agent, file.path.display());
    let again = format!(
        "run `probatum hook install {}{}`",
        agent.name(),
        if file.scope == Scope::Project { " --project" } else { "" }
    );
    let mut present = Vec::new();
    for (moment, hook) in hooks {
        let lacks = || {
            Failure::usage(format!("{path} lacks the hook for {}; {again}", agent.event(*moment)))
        };
        let hook = hook.as_ref().ok_or_else(lacks)?;
        let exists = project.programs().find(&hook.program).is_some();
        require(exists, || format!("{path} names {}, which is not there; {again}", hook.program))?;
        present.push((*moment, hook));
    }
    let own = all.iter().map(|file| file.path.clone());
    match agent {
        HookedAgent::Claude => {
            let local = project.root.join(".claude/settings.local.json");
            require_for_claude(&Vec::from_iter(
                own.chain([local]).chain(CLAUDE_POLICIES.map(PathBuf::from)),
            ))
        }
        HookedAgent::Codex => require_for_codex(project, file, &present),
        HookedAgent::Gemini => require_for_gemini(
            project,
            &Vec::from_iter(own.chain(GEMINI_POLICIES.map(PathBuf::from))),
        ),
    }
}

/// The value that the highest of `files` gives the setting, and that file.
fn setting<'a>(
    files: &'a [PathBuf],
    agent: HookedAgent,
    pointer: &str,
) -> Option<(Value, &'a Path)> {
    let value = |path: &'a PathBuf| {
        Some((load(path, agent).ok()?.pointer(pointer)?.clone(), path.as_path()))
    };
    files.iter().rev().find_map(value)
}

fn require_for_claude(files: &[PathBuf]) -> Result<(), Failure> {
    let policies = &files[files.len() - CLAUDE_POLICIES.len()..];
    for (files, name) in [(files, "disableAllHooks"), (policies, "allowManagedHooksOnly")] {
        if let Some((value, path)) = setting(files, HookedAgent::Claude, &format!("/{name}")) {
            require(value != true, || format!("{} sets {name}; remove that", path.display()))?;
        }
    }
    Ok(())
}

fn require_for_gemini(project: &Project, files: &[PathBuf]) -> Result<(), Failure> {
    let agent = HookedAgent::Gemini;
    if let Some((value, path)) = setting(files, agent, "/hooksConfig/enabled") {
        require(value != false, || {
            format!("{} sets hooksConfig.enabled to false; remove that", path.display())
        })?;
    }
    for (names, path) in
        files.chunks(1).filter_map(|file| setting(file, agent, "/hooksConfig/disabled"))
    {
        let is_listed = names.as_array().is_some_and(|all| all.contains(&HOOK_NAME.into()));
        require(!is_listed, || {
            format!(
                "{} disables the hook; in Gemini, run `/hooks enable {HOOK_NAME}`",
                path.display()
            )
        })?;
    }
    let trusts_all = setting(files, agent, "/security/folderTrust/enabled")
        .is_some_and(|(it, _)| it == false)
        || project.environment.variable("GEMINI_CLI_TRUST_WORKSPACE").as_deref() == Some("true");
    let directory = agent.user_directory(&project.environment).unwrap_or_default();
    let folders = load(&directory.join("trustedFolders.json"), agent)?;
    let rule = |(folder, level): (&String, &Value)| {
        let reach =
            if level == "TRUST_PARENT" { Path::new(folder).parent()? } else { Path::new(folder) };
        project.root.starts_with(reach).then(|| (folder.len(), level != "DO_NOT_TRUST"))
    };
    let nearest = folders.as_object().into_iter().flatten().filter_map(rule).max();
    require(trusts_all || nearest.is_some_and(|(_, is_trusted)| is_trusted), || {
        "Gemini runs no hook in a folder that you have not trusted; start it here, and trust this one".to_owned()
    })
}

fn require_for_codex(
    project: &Project,
    file: &SettingsFile,
    hooks: &[(Moment, &InstalledHook)],
) -> Result<(), Failure> {
    let path = HookedAgent::Codex
        .user_directory(&project.environment)
        .unwrap_or_default()
        .join("config.toml");
    let config: Value = toml::from_str(&read(&path)?.unwrap_or_default()).map_err(|error| {
        Failure::usage(format!("{} does not parse: {}", path.display(), error.message()))
    })?;
    let is_on = ["hooks", "codex_hooks"].iter().all(|name| config["features"][name] != false);
    require(is_on, || format!("{} switches the feature `hooks` off; remove that", path.display()))?;
    let is_trusted =
        |folder: &Path| config["projects"][&*folder.to_string_lossy()]["trust_level"] == "trusted";
    require(file.scope == Scope::User || project.root.ancestors().any(is_trusted), || {
        "Codex reads a project's hooks only once you trust the project; start it here, and do so"
            .to_owned()
    })?;
    let directory = file.path.with_file_name("");
    let source = directory.canonicalize().unwrap_or(directory).join(HookedAgent::Codex.file_name());
    hooks.iter().try_for_each(|(moment, hook)| {
        let event = match moment {
            Moment::Prompt => "user_prompt_submit",
            Moment::BeforeTool => "pre_tool_use",
            Moment::AfterTool => "post_tool_use",
            Moment::Stop => "stop",
        };
        let state = &config["hooks"]["state"][format!("{}:{event}:{}:{}", source.display(), hook.group, hook.position)];
        // Codex trusts a hash of the hook as JSON, with its keys in order.
        let (command, timeout) = (&hook.settings["command"], &hook.settings["timeout"]);
        let handler = json!({ "async": false, "command": command, "timeout": timeout, "type": "command" });
        let hash = format!("sha256:{}", Digest::of(json!({ "event_name": event, "hooks": [handler] }).to_string()));
        require(state["trusted_hash"] == *hash && state["enabled"] != false, || {
            "Codex skips a hook until you trust it; start Codex, run `/hooks`, and trust Probatum's four".to_owned()
        })
    })
}
