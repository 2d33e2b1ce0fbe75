//! Makes tools of what the config's `tools` and `mcp` keys name, and of a program's functions.

mod given_server;
mod package_runners;
mod stdio;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use probatum_config::Config;
use probatum_core::{Cancel, Decision, Extension, ExtensionKind, McpServer, Rule, names_tool};
use probatum_exec::{CommandAdmission, Sandbox};
use probatum_gate::Catalogue;
use probatum_net::Endpoint;
use probatum_tools::{CommandTool, FunctionProvider, FunctionTool, ServerTool, ServerTools};

use crate::Terms;
use crate::failure::Failure;
use crate::project::Project;

pub use given_server::GivenServer;

const SCRIPT_ENDINGS: [&str; 11] =
    ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl", "php", "lua", "jar"];
/// `run` is as in `uv run` and `deno run`.
const INTERPRETERS: [&str; 13] = [
    "sh", "bash", "dash", "zsh", "python", "node", "bun", "tsx", "ruby", "perl", "php", "lua",
    "run",
];

/// Adds the config's `tools`.
pub fn add_commands(mut tools: Catalogue, config: &Config) -> Result<Catalogue, Failure> {
    for extension in &config.extensions {
        if let ExtensionKind::Tool(tool) = &extension.kind {
            tools = tools.with(CommandTool::new(extension, tool).map_err(Failure::Usage)?);
        }
    }
    Ok(tools)
}

/// Adds the tools of each server that an agent could use. A server lasts as long as its tools.
pub(crate) fn add_servers(
    mut tools: Catalogue,
    project: &Project,
    config: &Config,
    given: &[GivenServer],
    terms: &Terms,
    warn: &dyn Fn(&str),
) -> Result<Catalogue, Failure> {
    let is_free = |given: &&GivenServer| {
        !config.extensions.iter().any(|it| it.answers_to(&given.extension.name))
    };
    let given = given.iter().filter(is_free).map(|it| (&it.extension, it.settings.as_slice()));
    let all = config.extensions.iter().map(|extension| (extension, &[][..])).chain(given);
    let servers = Vec::from_iter(all.filter_map(|(extension, settings)| match &extension.kind {
        ExtensionKind::Server(server) if is_usable(extension, config, terms) => {
            Some((extension, server, settings))
        }
        _ => None,
    }));
    let offers = thread::scope(|scope| {
        let connect = |&(extension, server, settings)| {
            scope.spawn(move || connect(extension, server, settings, project, terms))
        };
        let threads: Vec<_> = servers.iter().map(connect).collect();
        let join = |thread: thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect::<Vec<_>>()
    });
    let warn = |warning: String| warn(&terms.secrets.mask(&warning));
    for ((server, ..), offer) in servers.into_iter().zip(offers) {
        let name = &server.name;
        match offer {
            Ok(offer) => {
                require_named_tools(server, &offer, config)?;
                offer
                    .left_out
                    .iter()
                    .for_each(|tool| warn(format!("the MCP server {name} is used without {tool}")));
                tools = offer.tools.into_iter().fold(tools, Catalogue::with);
            }
            Err(cause) if agents_tools(config).any(|tool| server.answers_to(tool)) => {
                let message =
                    format!("an agent needs the MCP server {name}, which cannot be used: {cause}");
                return Err(Failure::usage(terms.secrets.mask(&message)));
            }
            Err(cause) => warn(format!("going on without the MCP server {name}: {cause}")),
        }
    }
    Ok(tools)
}

pub(crate) fn add_functions(
    mut tools: Catalogue,
    config: &Config,
    program: &Arc<dyn FunctionProvider>,
) -> Result<Catalogue, Failure> {
    for extension in &config.extensions {
        if let ExtensionKind::Function { description, parameters } = &extension.kind {
            let function = FunctionTool::new(extension, description, parameters, program);
            tools = tools.with(function.map_err(Failure::Usage)?);
        }
    }
    Ok(tools)
}

/// The stdio servers that would run outside the sandbox: by their own waiver, or for want of any sandbox.
pub(crate) fn unconfined_servers(config: &Config, sandbox: &Sandbox) -> Vec<String> {
    let is_waived = sandbox.admission(&config.permissions) == CommandAdmission::Unconfined;
    let is_unconfined = |extension: &&Extension| match extension.kind {
        ExtensionKind::Server(McpServer::Stdio { is_unconfined, .. }) => is_unconfined || is_waived,
        _ => false,
    };
    config.extensions.iter().filter(is_unconfined).map(|server| server.name.clone()).collect()
}

fn is_usable(server: &Extension, config: &Config, terms: &Terms) -> bool {
    let decision = terms.policy.decide(&server.name, &server.effects_of(&server.name));
    let is_wanted = config.team.working().any(|agent| agent.tools.is_none())
        || agents_tools(config).any(|tool| server.answers_to(tool));
    is_wanted && !matches!(decision, Decision::Deny(_))
}

fn agents_tools(config: &Config) -> impl Iterator<Item = &str> {
    config.team.working().flat_map(|agent| agent.tools.iter().flatten()).map(String::as_str)
}

/// A rule that denies a misspelt tool would deny nothing.
fn require_named_tools(
    server: &Extension,
    offer: &ServerTools,
    config: &Config,
) -> Result<(), Failure> {
    let rules = config.permissions.allow.iter().chain(&config.permissions.deny);
    let offered: Vec<_> = offer.tools.iter().map(ServerTool::name).collect();
    let unknown = rules.filter_map(Rule::tool).chain(agents_tools(config)).find(|name| {
        server.answers_to(name)
            && !server.name.eq_ignore_ascii_case(name)
            && !offered.iter().any(|tool| names_tool(name, tool))
    });
    unknown.map_or(Ok(()), |name| {
        Err(Failure::usage(format!(
            "the config names `{name}`, but the MCP server {} has no such tool; it has: {}",
            server.name,
            offered.join(", ")
        )))
    })
}

fn connect(
    extension: &Extension,
    server: &McpServer,
    settings: &[(String, String)],
    project: &Project,
    terms: &Terms,
) -> Result<ServerTools, Failure> {
    let value = |name: &String| {
        let value = project.environment.variable(name).map(|value| value.trim().to_owned());
        value
            .filter(|value| !value.is_empty())
            .ok_or_else(|| Failure::usage(format!("{name} is not set")))
    };
    let endpoint = match server {
        McpServer::Http { url, token_env } => Endpoint::Http {
            url: url.parse().map_err(|error| Failure::usage(format!("{url}: {error}")))?,
            token: token_env.as_ref().map(value).transpose()?,
            headers: settings.to_vec(),
            proxy: project.environment.host.proxy(),
        },
        McpServer::Stdio { env, .. } => {
            let secrets = env.iter().map(|name| Ok((name.into(), value(name)?.into())));
            let given = settings.iter().map(|(name, value)| Ok((name.into(), value.into())));
            let secrets = secrets.chain(given).collect::<Result<_, Failure>>()?;
            Endpoint::Stdio(stdio::server(extension, secrets, project, terms)?)
        }
    };
    ServerTools::of(extension, endpoint, &Cancel::default()).map_err(Failure::usage)
}

/// The project's files that the commands run. Whoever could edit one would have all that its tool is allowed.
pub(crate) fn programs(config: &Config, project: &Path) -> Vec<PathBuf> {
    let words = config.extensions.iter().flat_map(|it| code_in(it.command()));
    let paths = words.filter_map(|word| project.join(word).canonicalize().ok());
    paths.filter(|path| path.starts_with(project) && path.is_file()).collect()
}

/// The words that name a program or a script: by their place, by their ending, or by the interpreter before them.
fn code_in(command: &[String]) -> impl Iterator<Item = &String> {
    let is_interpreter = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let is_code = move |&(index, word): &(usize, &String)| {
        let ending = word.rsplit_once('.').map(|(_, ending)| ending);
        let before = command[..index].iter().rfind(|word| !word.starts_with('-'));
        before.map_or(word.contains('/'), |before| is_interpreter(before))
            || ending.is_some_and(|it| SCRIPT_ENDINGS.contains(&it))
    };
    command.iter().enumerate().filter(is_code).map(|(_, word)| word)
}
