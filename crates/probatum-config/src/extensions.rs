//! What the `tools` and `mcp` keys and a program's functions have in common: names, declared effects, and the rules that name them.

mod functions;
mod mcp;
mod tools;

use std::collections::BTreeSet;

pub use functions::Function;
pub(crate) use functions::{from_functions, require_functions};
pub(crate) use mcp::McpKeys;
use probatum_core::{
    BUILT_IN_TOOLS, EffectKind, Extension, ExtensionKind, McpServer, SERVER_SEPARATOR,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::{Location, Spanned};
pub(crate) use tools::ToolKeys;

use crate::keys::Keys;
use crate::source::Source;
use crate::{ConfigError, command, suggest};

const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const NO_OPERATION: &str = "name at least one of read, write, process, network and external";
const MOST_TOOLS: usize = 100;
const MOST_SERVERS: usize = 20;
const LONGEST_TOOL_NAME: usize = 64;
/// It leaves room for the names of its tools.
const LONGEST_SERVER_NAME: usize = 32;

/// A file's own tools and servers.
pub(crate) fn parse(keys: &Keys, source: &Source) -> Result<Vec<Extension>, ConfigError> {
    let tools = keys.tools.iter().flatten().map(|tool| tool.to_extension(source));
    let servers = keys.mcp.iter().flat_map(|mcp| mcp.to_extensions(source));
    let mut all: Vec<Extension> = Vec::new();
    for parsed in tools.chain(servers) {
        let (extension, at) = parsed?;
        check_name(&extension, &all).map_err(|why| source.error(at, &why))?;
        all.push(extension);
    }
    Ok(all)
}

type Located = (Extension, Location);

fn check_name(new: &Extension, earlier: &[Extension]) -> Result<(), String> {
    let is_tool = |extension: &Extension| !matches!(extension.kind, ExtensionKind::Server(_));
    let (kind, longest, most) = if is_tool(new) {
        ("tool", LONGEST_TOOL_NAME, MOST_TOOLS)
    } else {
        ("server", LONGEST_SERVER_NAME, MOST_SERVERS)
    };
    let name = new.name.as_str();
    let is_well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && !name.ends_with('_')
        && !name.contains(SERVER_SEPARATOR)
        && name.len() <= longest;
    if !is_well_formed {
        Err(format!(
            "a {kind}'s name starts with a letter, and is up to {longest} ASCII letters and digits, joined by `-` or a single `_`"
        ))
    } else if BUILT_IN_TOOLS
        .iter()
        .chain(&["skill", "command"])
        .any(|own| own.eq_ignore_ascii_case(name))
    {
        Err(format!("`{name}` is a built-in tool; give this {kind} another name"))
    } else if earlier.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
        Err("another tool or server has this name; rename one".to_owned())
    } else if earlier.iter().filter(|other| is_tool(other) == is_tool(new)).count() == most {
        Err(format!("a config may have {most} {kind}s at most"))
    } else {
        Ok(())
    }
}

/// A higher layer's join the lower layer's, and replace any of the same name.
pub(crate) fn apply(higher: &[Extension], to: &mut Vec<Extension>) {
    to.retain(|lower| !higher.iter().any(|it| it.name.eq_ignore_ascii_case(&lower.name)));
    to.extend_from_slice(higher);
}

/// Refuses a name that stands for no tool. Which tools a server has is known only once it runs.
pub(crate) fn require_known(
    name: &str,
    at: Location,
    known: &[Extension],
    source: &Source,
) -> Result<(), ConfigError> {
    if BUILT_IN_TOOLS.contains(&name) || known.iter().any(|extension| extension.answers_to(name)) {
        return Ok(());
    }
    let names: Vec<_> =
        BUILT_IN_TOOLS.into_iter().chain(known.iter().map(|it| &*it.name)).collect();
    let typed =
        name.split(SERVER_SEPARATOR).next().filter(|it| !names.contains(it)).unwrap_or(name);
    Err(source.error(at, &suggest::for_name("tool", typed, &names)))
}

pub(crate) fn check_rules(
    keys: &Keys,
    known: &[Extension],
    source: &Source,
) -> Result<(), ConfigError> {
    let lists = keys.permissions.iter().flat_map(|keys| [&keys.allow, &keys.deny]);
    lists.flatten().flatten().try_for_each(|rule| match rule.value.tool() {
        Some(name) => require_known(name, rule.referenced, known, source),
        None => Ok(()),
    })
}

/// What trusting a file with this extension grants.
pub(crate) fn power(extension: &Extension) -> String {
    let (name, command) = (&extension.name, command::join(extension.command()));
    let effects = extension.effects.iter().map(|kind| format!("{kind:?}").to_lowercase());
    let effects = effects.collect::<Vec<_>>().join(", ");
    let secrets = |names: &[String]| {
        names.iter().map(|name| format!(", with the secret in ${name}")).collect::<String>()
    };
    match &extension.kind {
        ExtensionKind::Tool(_) => {
            format!("offer the tool {name} ({effects}), which runs in the sandbox: {command}")
        }
        ExtensionKind::Function { .. } => format!("offer the function {name} ({effects})"),
        ExtensionKind::Server(McpServer::Stdio { env, is_unconfined, .. }) => format!(
            "start the MCP server {name} ({effects}) without asking, {} the sandbox{}: {command}",
            if *is_unconfined { "OUTSIDE" } else { "in" },
            secrets(env)
        ),
        ExtensionKind::Server(McpServer::Http { url, token_env }) => format!(
            "connect to the MCP server {name} ({effects}) at {url}{}",
            secrets(token_env.as_slice())
        ),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EffectKeys {
    /// What a call does.
    #[schemars(with = "Vec<EffectKind>", length(min = 1))]
    operations: Spanned<Vec<EffectKind>>,
    /// With false, a call counts as external. By default, true.
    reversible: Option<bool>,
}

impl EffectKeys {
    fn to_effects(&self, source: &Source) -> Result<BTreeSet<EffectKind>, ConfigError> {
        let Self { operations, reversible } = self;
        if operations.value.is_empty() {
            return Err(source.error(operations.referenced, NO_OPERATION));
        }
        let mut effects = implied(&operations.value);
        effects.extend((*reversible == Some(false)).then_some(EffectKind::External));
        Ok(effects)
    }
}

/// Sending data out takes the network.
fn implied(operations: &[EffectKind]) -> BTreeSet<EffectKind> {
    let sends = operations.contains(&EffectKind::External);
    operations.iter().copied().chain(sends.then_some(EffectKind::Network)).collect()
}
