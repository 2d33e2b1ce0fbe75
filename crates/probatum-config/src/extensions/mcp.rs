//! The `mcp` key.

use std::collections::BTreeMap;

use probatum_core::{EffectKind, Extension, ExtensionKind, McpServer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::declaration_rules::{DEFAULT_TIMEOUT_MS, EffectKeys, Located, implied};
use crate::Result;
use crate::checks::{CommandValue, command_schema, list_of_words, words};
use crate::excerpt::has_credential;
use crate::number::Millis;
use crate::provider::{BaseUrl, KeyVariable};
use crate::source::SourceFile;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpKeys {
    /// By name. A server's tools are offered as SERVER__TOOL.
    #[schemars(with = "Option<BTreeMap<String, ServerKeys>>")]
    servers: Option<BTreeMap<String, Spanned<ServerKeys>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ServerKeys {
    /// A program that speaks MCP on stdio. It runs in the project, and the sandbox holds it to its `effect`.
    #[serde(default)]
    #[schemars(schema_with = "command_schema")]
    command: Option<Spanned<CommandValue>>,
    /// More words for the command.
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    args: Option<Vec<Spanned<String>>>,
    /// The names of the secret variables that the command gets.
    #[schemars(with = "Option<Vec<String>>")]
    env: Option<Vec<Spanned<String>>>,
    /// With false, the command runs with your own rights. The summary and the proof name that waiver.
    sandbox: Option<bool>,
    /// In place of a command: where it speaks Streamable HTTP.
    #[schemars(with = "Option<String>")]
    url: Option<Spanned<String>>,
    /// The name of the variable that holds the URL's bearer token.
    #[schemars(with = "Option<String>")]
    token_env: Option<Spanned<String>>,
    /// What a call of any of its tools does. By default it is external.
    effect: Option<EffectKeys>,
    /// Milliseconds that a call may take.
    timeout_ms: Option<Millis>,
}

impl McpKeys {
    pub(super) fn to_extensions(&self, source: &SourceFile) -> Vec<Result<Located>> {
        let locate = |(name, server): (&String, &Spanned<ServerKeys>)| {
            Ok((to_extension(name, server, source)?, server.referenced))
        };
        self.servers.iter().flatten().map(locate).collect()
    }
}

fn to_extension(name: &str, keys: &Spanned<ServerKeys>, source: &SourceFile) -> Result<Extension> {
    let ServerKeys { command, args, env, sandbox, url, token_env, effect, timeout_ms } =
        &keys.value;
    let refuse = |message| Err(source.error(keys, message));
    let variable = |name| source.convert(name, |name: &String| variable_name(name));
    let server = match (command, url) {
        (Some(_), None) if token_env.is_some() => {
            return refuse("`tokenEnv` is for a `url`; give a command its secrets under `env`");
        }
        (None, Some(_)) if args.is_some() || env.is_some() => {
            return refuse("`args` and `env` are for a `command`; a `url` takes `tokenEnv`");
        }
        (None, Some(_)) if sandbox.is_some() => {
            return refuse("`sandbox` is for a `command`; a `url` runs nothing on this machine");
        }
        (Some(command), None) => {
            let mut command = words(command, source)?;
            command.extend(list_of_words(args.as_deref().unwrap_or_default(), source)?);
            let env = env.iter().flatten().map(variable).collect::<Result<_>>()?;
            McpServer::Stdio { command, env, is_unconfined: *sandbox == Some(false) }
        }
        (None, Some(url)) => McpServer::Http {
            url: source.convert(url, |url| address(url))?,
            token_env: token_env.as_ref().map(variable).transpose()?,
        },
        _ => return refuse("a server has either a `command` or a `url`"),
    };
    let effects = effect.as_ref().map(|effect| effect.to_effects(source)).transpose()?;
    Ok(Extension {
        name: name.to_owned(),
        kind: ExtensionKind::Server(server),
        effects: effects.unwrap_or_else(|| implied(&[EffectKind::External])),
        timeout_ms: timeout_ms.map_or(DEFAULT_TIMEOUT_MS, |n| n.0),
    })
}

fn variable_name(name: &str) -> Result<String, &'static str> {
    const EXPECTED: &str =
        "expected a variable's bare name, such as DOCS_TOKEN; a config must not hold its value";
    KeyVariable::try_from(name.to_owned()).map(|name| name.0).map_err(|_| EXPECTED)
}

fn address(url: &str) -> Result<String, &'static str> {
    const CREDENTIALS: &str = "a URL must not hold credentials; put the token in an environment variable, \
        and name that, as in `tokenEnv: DOCS_TOKEN`";
    let valid = BaseUrl::try_from(url.to_owned()).map(|url| url.0);
    valid.map_err(|why| if has_credential(url) { CREDENTIALS } else { why })
}
