//! A tool of an MCP server that the user's config names.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Cancel, Digest, ErrorKind, Extension, Reach, SERVER_SEPARATOR};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use probatum_net::{Endpoint, McpClient, NetError, RemoteTool, ToolReply};

use crate::shared::clip;
use crate::shared::extensions::{Arguments, DataOrText, RuntimeSchema};

const MOST_TOOLS: usize = 100;
/// What every provider takes.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 2 << 10;
const LONGEST_GIST: usize = 200;
const LARGEST_SCHEMA: usize = 16 << 10;

pub struct ServerTool {
    server: Extension,
    client: Arc<McpClient>,
    name: String,
    /// What the server calls it.
    own_name: String,
    description: String,
    parameters: RuntimeSchema,
}

/// What a server has to offer.
#[derive(Default)]
pub struct ServerTools {
    pub tools: Vec<ServerTool>,
    /// Why each of the others cannot be offered.
    pub left_out: Vec<String>,
}

impl ServerTool {
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl ServerTools {
    /// Starts the server, or connects to it. It lasts as long as any of its tools.
    pub fn of(server: &Extension, endpoint: Endpoint, cancel: &Cancel) -> Result<Self, NetError> {
        let client = Arc::new(McpClient::new(endpoint, Duration::from_millis(server.timeout_ms)));
        let listed = client.tools(cancel)?;
        let (mut offer, mut taken) = (Self::default(), HashSet::new());
        if listed.len() > MOST_TOOLS {
            let rest = format!("all but the first {MOST_TOOLS} of its {} tools", listed.len());
            offer.left_out.push(rest);
        }
        for RemoteTool { name: own_name, description, parameters } in
            listed.into_iter().take(MOST_TOOLS)
        {
            let name = offered_name(&server.name, &own_name, &mut taken);
            let parameters = match parameters.to_string().len() {
                ..=LARGEST_SCHEMA => RuntimeSchema::new(parameters),
                _ => Err(format!("it is over {LARGEST_SCHEMA} bytes")),
            };
            match parameters {
                Ok(parameters) => offer.tools.push(ServerTool {
                    server: server.clone(),
                    client: Arc::clone(&client),
                    name,
                    own_name,
                    description: clip(&description, LONGEST_DESCRIPTION).to_owned(),
                    parameters,
                }),
                Err(why) => {
                    offer.left_out.push(format!("{name}, whose schema cannot be used: {why}"))
                }
            }
        }
        Ok(offer)
    }
}

/// A name that every provider takes. One that is too long, or that a rule could not tell from another, ends in a hash.
fn offered_name(server: &str, own_name: &str, taken: &mut HashSet<String>) -> String {
    let plain = own_name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut name = format!("{server}{SERVER_SEPARATOR}{plain}");
    if name.len() > LONGEST_NAME || !taken.insert(name.to_ascii_lowercase()) {
        let hash = format!("_{:.8}", Digest::of(own_name).to_string());
        name.truncate(LONGEST_NAME - hash.len());
        name += &hash;
    }
    name
}

impl Tool for ServerTool {
    type Args = Arguments;
    type Fields = DataOrText;

    fn definition(&self) -> Definition {
        Definition::new(&self.name, self.server.reach(), &self.description)
            .with_schema(self.parameters.schema.clone())
    }

    fn intent(&self, args: &Arguments, _: &ToolContext) -> Result<Intent, ToolError> {
        self.parameters.intent(&self.server, &self.name, args)
    }

    fn run(&self, args: &Arguments, call: &Call<'_>) -> ToolResult<Self> {
        let run = call.run;
        let send = || self.client.call(&self.own_name, args.clone(), run.cancel());
        let acts = self.server.reach() != Reach::Looks;
        let output = match if acts { call.cover(|| Ok(send()))? } else { send() } {
            Ok(reply) => output(run, &reply),
            Err(error) => {
                let doubt = if acts { "the call may have taken effect, but " } else { "" };
                let cause = run.secrets().mask(&error.to_string()).into_owned();
                let message = format!("{doubt}{}", clip(&cause, LONGEST_DESCRIPTION));
                Output::failure(error.kind(), message)
            }
        };
        Ok(output.with_effect_if(acts))
    }
}

fn output(run: &ToolContext, reply: &ToolReply) -> Output<DataOrText> {
    let ToolReply { text, structured, is_error } = reply;
    let mut fields = DataOrText::of(run, text);
    if let Some(structured) = structured {
        let given = DataOrText::of(run, &structured.to_string());
        if text.is_empty() {
            fields = given;
        } else {
            fields.data = fields.data.or(given.data);
        }
    }
    let gist = fields.content.as_ref().and_then(|text| text.lines().next()).unwrap_or("it failed");
    let message = format!("the server says: {}", clip(gist, LONGEST_GIST));
    let output = Output::new(fields);
    if *is_error { output.failed(ErrorKind::RemoteFailed, message) } else { output }
}
