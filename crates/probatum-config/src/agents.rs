//! The `agents` key.

use indexmap::IndexMap;
use probatum_core::AgentSettings;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::extensions::KnownTools;
use crate::provider::{ModelName, OptionKeys};
use crate::source::SourceFile;
use crate::{Result, skills, suggest};

pub(crate) type Agents = IndexMap<String, Option<AgentKeys>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct AgentKeys {
    /// A note for people to read.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// What the agent is told first. An agent with file or command tools gets the coding prompt before it.
    system_prompt: Option<String>,
    /// Another model of the provider. For the scripted provider, a script's path, relative to this file.
    model: Option<ModelName>,
    /// In place of the top-level options.
    options: Option<OptionKeys>,
    /// The only tools that it is offered. By default, all of them.
    tools: Option<Vec<ToolReferenceKeys>>,
    /// Folders with a SKILL.md: each a path from this file, or a name under `skills/` beside it.
    #[schemars(with = "Option<Vec<String>>")]
    skills: Option<Vec<Spanned<String>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ToolReferenceKeys {
    /// A tool's name, or an MCP server's for all of its tools.
    #[schemars(with = "String")]
    id: Spanned<String>,
}

pub(crate) fn position(agents: &[AgentSettings], name: &str) -> Result<usize, String> {
    let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
    let found = names.iter().position(|known| *known == name);
    found.ok_or_else(|| suggest::for_name("agent", name, &names))
}

impl AgentKeys {
    pub(crate) fn to_settings(
        &self,
        name: &str,
        source: &SourceFile,
        known_tools: KnownTools<'_>,
    ) -> Result<AgentSettings> {
        let Self { _description, system_prompt, model, options, tools, skills } = self;
        let tool =
            |keys: &ToolReferenceKeys| source.convert(&keys.id, |id| known_tools.require(id));
        Ok(AgentSettings {
            name: name.to_owned(),
            system_prompt: system_prompt.clone(),
            model: model.as_ref().map(|model| model.0.clone()),
            temperature: options.as_ref().and_then(|options| options.temperature).map(|n| n.0),
            thinking_level: options.as_ref().and_then(|options| options.thinking_level),
            tools: tools.as_ref().map(|tools| tools.iter().map(tool).collect()).transpose()?,
            names_skills: skills.is_some(),
            skills: skills::find(skills.as_deref().unwrap_or_default(), source)?,
        })
    }
}
