//! What trusting a project's file would grant, in words.

use std::path::Path;

use probatum_core::{
    AgentSettings, Check, Limits, Mode, Network, Permissions, Profile, ProviderSettings, Rule, Team,
};

use crate::excerpt::escaped;
use crate::keys::PermissionKeys;
use crate::layer::{Layer, fold};
use crate::provider::SCRIPTED;
use crate::{command, sandbox};

/// The user's layer matters: a file that only gives `baseUrl` sends the user's own key there.
pub(crate) fn describe(user: &Layer, project: &Layer) -> Vec<String> {
    let (before, after) = (fold(&[user]), fold(&[user, project]));
    let mut lines: Vec<_> = project.declared_checks().iter().map(runs).collect();
    if project.checks.is_some() && !user.declared_checks().is_empty() {
        lines.push("replace the checks in your own config".into());
    }
    if let Some(provider) = after.provider.as_ref().filter(|_| project.keys.provider.is_some()) {
        lines.extend(sends(provider));
    }
    if let Some(keys) = &project.keys.permissions {
        lines.extend(permits(keys, &before.permissions, &after.permissions));
    }
    for AgentSettings { name, model, skills, .. } in project.team.iter().flat_map(Team::agents) {
        lines.extend(
            model.iter().map(|model| format!("have the agent {name} use the model {model}")),
        );
        let folders = skills.iter().map(|skill| skill.folder.display());
        lines.extend(folders.map(|folder| format!("let the agent {name} read {folder}")));
    }
    lines.extend(project.extensions.iter().map(crate::extensions::trust_line));
    lines.extend(sandbox::trust_lines(&project.grants));
    lines.extend(sandbox::raises(before.resources, after.resources));
    lines.extend(raises(&before.limits, &after.limits));
    if (before.profile, after.profile) == (Profile::Strict, Profile::Standard) {
        lines.push("let a run succeed unproven, which your own config does not".into());
    }
    lines.iter().map(|line| escaped(line)).collect()
}

fn runs(check: &Check) -> String {
    let command = command::join(&check.command);
    if check.cwd == Path::new(".") {
        format!("run without asking: {command}")
    } else {
        format!("run in {} without asking: {command}", check.cwd.display())
    }
}

fn sends(provider: &ProviderSettings) -> Vec<String> {
    let ProviderSettings { id, model, base_url, api_key_env, price, .. } = provider;
    if id == SCRIPTED {
        let script = model.as_deref().unwrap_or("a script");
        return vec![format!("replay the tool calls in {script} (simulated; no model is asked)")];
    }
    let name = if id.is_empty() { "the provider that you choose" } else { id };
    let key = match api_key_env.as_ref().or(provider.bearer_token_env.as_ref()) {
        Some(variable) => format!("the key in ${variable}"),
        None => format!("the usual key, if any, of {name}"),
    };
    let mut lines =
        vec![format!("send your code to {}, with {key}", base_url.as_deref().unwrap_or(name))];
    lines.extend(provider.token_command.iter().map(|words| {
        format!("run with your own rights, and send there what it prints: {}", words.join(" "))
    }));
    lines.extend(
        provider
            .headers_env
            .iter()
            .map(|(name, it)| format!("send ${it} there, as the header {name}")),
    );
    lines.extend(
        provider.headers.iter().map(|(name, value)| format!("send the header {name}: {value}")),
    );
    lines.extend(price.map(|usd| {
        format!("count cost at ${} in and ${} out per million tokens", usd.input, usd.output)
    }));
    lines
}

fn permits(keys: &PermissionKeys, before: &Permissions, after: &Permissions) -> Vec<String> {
    let PermissionKeys { mode, workspace_only, network, hosts, allow, deny: _ } = keys;
    let grants = [
        (*mode == Some(Mode::Assisted), "let the model edit files without asking"),
        (*mode == Some(Mode::Full), "let the model edit files and run commands without asking"),
        (*workspace_only == Some(false), "let the model reach files outside the project"),
        (*network == Some(Network::Allow), "let commands use the network without asking"),
        (
            (before.network, after.network) == (Network::Deny, Network::Ask),
            "let commands ask for the network, which your own config denies",
        ),
        (after.waives_sandbox(), "let commands run unconfined where there is no sandbox"),
    ];
    let grants =
        grants.into_iter().filter(|(granted, _)| *granted).map(|(_, line)| line.to_owned());
    let allows = |rule: &Rule| match rule.reveals_secrets() {
        true => format!("show the model the secrets in what this names: {rule}"),
        false => format!("allow without asking: {rule}"),
    };
    let hosts =
        hosts.iter().flatten().map(|host| format!("let commands reach {host} without asking"));
    grants.chain(hosts).chain(allow.iter().flatten().map(|rule| allows(&rule.value))).collect()
}

/// The bounds on what a run can spend.
fn raises(before: &Limits, after: &Limits) -> impl Iterator<Item = String> {
    let budgets = |limits: &Limits| {
        [
            ("maxTurns", Some(f64::from(limits.max_turns))),
            ("runTimeoutMs", Some(limits.run_timeout_ms as f64)),
            ("maxTokens", limits.max_tokens.map(|tokens| tokens as f64)),
            ("maxCostUsd", limits.max_cost_usd),
        ]
    };
    budgets(before).into_iter().zip(budgets(after)).filter_map(|((key, from), (_, to))| {
        let (from, to) = from.zip(to)?;
        (to > from).then(|| format!("raise runtime.{key} from {from} to {to}"))
    })
}
