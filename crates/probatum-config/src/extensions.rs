//! Custom tools, MCP servers and a program's functions: parsing, layering and looking them up by name.

mod declaration_rules;
mod functions;
mod mcp;
mod tools;

pub use declaration_rules::BuiltInTools;
use declaration_rules::check_name;
pub use functions::Function;
pub(crate) use functions::{from_functions, require_functions};
pub(crate) use mcp::McpKeys;
use probatum_core::{Extension, ExtensionKind, McpServer, RuntimeTool, SERVER_SEPARATOR};
pub(crate) use tools::ToolKeys;

use crate::source::SourceFile;
use crate::{Result, command, suggest};

/// A file's own tools and servers.
pub(crate) fn parse(
    tools: Option<&[ToolKeys]>,
    mcp: Option<&McpKeys>,
    built_in: BuiltInTools,
    source: &SourceFile,
) -> Result<Vec<Extension>> {
    let tools = tools.into_iter().flatten().map(|tool| tool.to_extension(source));
    let servers = mcp.into_iter().flat_map(|mcp| mcp.to_extensions(source));
    let mut all: Vec<Extension> = Vec::new();
    for parsed in tools.chain(servers) {
        let (extension, at) = parsed?;
        check_name(&extension, &all, built_in).map_err(|why| source.error_at(at, &why))?;
        all.push(extension);
    }
    Ok(all)
}

/// Adds a higher layer's extensions, which replace any of the same name.
pub(crate) fn apply(higher: &[Extension], to: &mut Vec<Extension>) {
    to.retain(|lower| !higher.iter().any(|it| it.name.eq_ignore_ascii_case(&lower.name)));
    to.extend_from_slice(higher);
}

/// The tools that a rule, an agent or a grader may name.
#[derive(Clone, Copy)]
pub(crate) struct KnownTools<'a> {
    pub built_in: BuiltInTools,
    pub extensions: &'a [Extension],
}

impl KnownTools<'_> {
    /// Refuses a name that stands for no tool. Which tools a server has is known only once it runs.
    pub(crate) fn require(self, name: &str) -> Result<String, String> {
        let is_extension = self.extensions.iter().any(|extension| extension.answers_to(name));
        if is_extension
            || [RuntimeTool::Ask, RuntimeTool::Delegate].iter().any(|tool| tool.name() == name)
            || (self.built_in)().iter().any(|own| own == name)
        {
            return Ok(name.to_owned());
        }
        let names = (self.built_in)().iter().chain(self.extensions.iter().map(|it| &it.name));
        let names: Vec<_> = names.map(String::as_str).collect();
        let server = name.split(SERVER_SEPARATOR).next().filter(|it| !names.contains(it));
        Err(suggest::for_name("tool", server.unwrap_or(name), &names))
    }
}

/// What trusting a file with this extension grants.
pub(crate) fn trust_line(extension: &Extension) -> String {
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
