//! The rules that every tool, function and server declaration follows: its name and its effects.

use std::collections::BTreeSet;

use probatum_core::{EffectKind, Extension, ExtensionKind, SERVER_SEPARATOR};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::{Location, Spanned};

use crate::Result;
use crate::source::SourceFile;

pub(super) const DEFAULT_TIMEOUT_MS: u64 = 60_000;
pub(super) const NO_OPERATION: &str =
    "name at least one of read, write, process, network and external";
const MOST_TOOLS: usize = 100;
const MOST_SERVERS: usize = 20;
const LONGEST_TOOL_NAME: usize = 64;
/// Shorter, to leave room for the names of the server's tools.
const LONGEST_SERVER_NAME: usize = 32;

/// Gives the built-in tools' names. They are costly to find, so it is called only when a config names a tool.
pub type BuiltInTools = fn() -> &'static [String];

pub(super) type Located = (Extension, Location);

pub(super) fn check_name(
    new: &Extension,
    earlier: &[Extension],
    built_in: BuiltInTools,
) -> Result<(), String> {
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
    let mut reserved = built_in().iter().map(String::as_str).chain(["skill", "command"]);
    if !is_well_formed {
        Err(format!(
            "a {kind}'s name starts with a letter, and is up to {longest} ASCII letters and digits, joined by `-` or a single `_`"
        ))
    } else if reserved.any(|own| own.eq_ignore_ascii_case(name)) {
        Err(format!("`{name}` is a built-in tool; give this {kind} another name"))
    } else if earlier.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
        Err("another tool or server has this name; rename one".to_owned())
    } else if earlier.iter().filter(|other| is_tool(other) == is_tool(new)).count() == most {
        Err(format!("a config may have {most} {kind}s at most"))
    } else {
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EffectKeys {
    /// What a call does.
    #[schemars(with = "Vec<EffectKind>", length(min = 1))]
    operations: Spanned<Vec<EffectKind>>,
    /// With false, a call counts as external. By default, true.
    reversible: Option<bool>,
}

impl EffectKeys {
    pub(super) fn to_effects(&self, source: &SourceFile) -> Result<BTreeSet<EffectKind>> {
        let Self { operations, reversible } = self;
        source.require(!operations.value.is_empty(), operations, NO_OPERATION)?;
        let mut effects = implied(&operations.value);
        effects.extend((*reversible == Some(false)).then_some(EffectKind::External));
        Ok(effects)
    }
}

/// Sending data out takes the network.
pub(super) fn implied(operations: &[EffectKind]) -> BTreeSet<EffectKind> {
    let sends = operations.contains(&EffectKind::External);
    operations.iter().copied().chain(sends.then_some(EffectKind::Network)).collect()
}
