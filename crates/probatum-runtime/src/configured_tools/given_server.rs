//! An MCP server that a front door brings, as an editor does. Its settings are values, so it is no part of the
//! recorded config.

use probatum_core::{EffectKind, Extension, ExtensionKind, McpServer, Secrets};
use probatum_model::parts_of_header;

const TIMEOUT_MS: u64 = 60_000;
const LONGEST_NAME: usize = 32;

#[derive(Clone)]
pub struct GivenServer {
    pub(super) extension: Extension,
    /// A command's variables, or a URL's headers.
    pub(super) settings: Vec<(String, String)>,
}

impl GivenServer {
    pub fn command(name: &str, command: Vec<String>, variables: Vec<(String, String)>) -> Self {
        let server = McpServer::Stdio { command, env: Vec::new(), is_unconfined: false };
        Self::new(name, server, variables)
    }

    pub fn url(name: &str, url: String, headers: Vec<(String, String)>) -> Self {
        Self::new(name, McpServer::Http { url, token_env: None }, headers)
    }

    /// It is held to what a config's server is that declares no effect.
    fn new(name: &str, server: McpServer, settings: Vec<(String, String)>) -> Self {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let name = Vec::from_iter(words).join("-");
        let start = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "mcp" };
        let extension = Extension {
            name: format!("{:.LONGEST_NAME$}", start.to_owned() + &name),
            kind: ExtensionKind::Server(server),
            effects: [EffectKind::External, EffectKind::Network].into(),
            timeout_ms: TIMEOUT_MS,
        };
        Self { extension, settings }
    }

    pub(crate) fn teach(&self, secrets: &Secrets) {
        for (name, value) in &self.settings {
            parts_of_header(value)
                .for_each(|part| secrets.learn_variable(&name.replace('-', "_"), part));
        }
    }
}
