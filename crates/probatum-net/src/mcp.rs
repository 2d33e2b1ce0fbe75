//! A client for one MCP server. A call that breaks the connection fails alone: the next one makes another.

mod connection;
mod process;

use std::io::{self, PipeWriter};
use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use parking_lot::Mutex;
use probatum_core::{Cancel, UserProxy};
use probatum_exec::{Pipes, StreamRouting, WrappedCommand};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientRequest, ListToolsRequest,
    PaginatedRequestParams,
};
use serde_json::{Map, Value, json};
use url::Url;

use crate::NetError;

const MOST_PAGES: usize = 20;

pub enum Endpoint {
    Stdio(Arc<dyn StdioServer>),
    Http { url: Url, token: Option<String>, headers: Vec<(String, String)>, proxy: UserProxy },
}

/// A program that speaks MCP on its standard streams.
pub trait StdioServer: Send + Sync {
    /// Runs it until it ends or `stop` is raised, and says how it ended, as in "ended with exit code 1".
    fn run(&self, pipes: Pipes, stderr: PipeWriter, stop: &Cancel) -> io::Result<String>;
}

/// A server that has the user's own rights.
pub struct UnconfinedServer {
    pub wrapped: WrappedCommand,
    pub argv: Vec<String>,
}

impl StdioServer for UnconfinedServer {
    fn run(&self, pipes: Pipes, stderr: PipeWriter, stop: &Cancel) -> io::Result<String> {
        let streams = StreamRouting::Piped { stdin: pipes.stdin, stdout: pipes.stdout, stderr };
        Ok(format!("ended with exit code {}", self.wrapped.run(&self.argv, &streams, stop)?))
    }
}

pub struct RemoteTool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

pub struct ToolReply {
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
}

/// Dropping it stops the server that it started.
pub struct McpClient {
    endpoint: Endpoint,
    /// The time limit for a call, and for connecting.
    timeout: Duration,
    /// Calls take turns, so that none is lost to a crash that another has caused.
    connection: Mutex<Option<Connection>>,
}

impl McpClient {
    pub fn new(endpoint: Endpoint, timeout: Duration) -> Self {
        Self { endpoint, timeout, connection: Mutex::default() }
    }

    /// What the server tells a host about using it.
    pub fn instructions(&self, cancel: &Cancel) -> Result<Option<String>, NetError> {
        self.with_connection(cancel, |connection| {
            Ok(connection.peer().peer_info().and_then(|info| info.instructions.clone()))
        })
    }

    pub fn tools(&self, cancel: &Cancel) -> Result<Vec<RemoteTool>, NetError> {
        self.with_connection(cancel, |connection| {
            let (mut tools, mut cursor) = (Vec::new(), None);
            for _ in 0..MOST_PAGES {
                let request = ListToolsRequest::with_param(
                    PaginatedRequestParams::default().with_cursor(cursor),
                );
                let asking =
                    connection.peer().send_request(ClientRequest::ListToolsRequest(request));
                // As plain JSON, since the library's type fails the whole list for one tool without a schema.
                let page = json!(connection.ask(self.timeout, cancel, asking)?);
                let listed = page["tools"]
                    .as_array()
                    .ok_or(NetError::Failed("it sent no list of tools".into()))?;
                tools.extend(listed.iter().filter_map(|tool| {
                    Some(RemoteTool {
                        name: tool["name"].as_str()?.to_owned(),
                        description: tool["description"].as_str().unwrap_or_default().to_owned(),
                        parameters: Some(tool["inputSchema"].clone())
                            .filter(|it| !it.is_null())
                            .unwrap_or(json!({})),
                    })
                }));
                cursor = page["nextCursor"].as_str().map(str::to_owned);
                if cursor.is_none() {
                    return Ok(tools);
                }
            }
            Err(NetError::Failed(format!("its list of tools has over {MOST_PAGES} pages")))
        })
    }

    /// Sends the call once. After an error, the server may or may not have acted on it.
    pub fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        cancel: &Cancel,
    ) -> Result<ToolReply, NetError> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let refusal = |text| ToolReply { text, structured: None, is_error: true };
        self.with_connection(cancel, |connection| {
            connection.ask(self.timeout, cancel, async {
                match connection.peer().call_tool_once(request).await {
                    Ok(CallToolResponse::Complete(result)) => Ok(result.into()),
                    Ok(_) => {
                        Ok(refusal("the server wants more input, which nobody can give".into()))
                    }
                    Err(ServiceError::McpError(error)) => Ok(refusal(error.message.into_owned())),
                    Err(error) => Err(error),
                }
            })
        })
    }

    fn with_connection<T>(
        &self,
        cancel: &Cancel,
        work: impl FnOnce(&Connection) -> Result<T, NetError>,
    ) -> Result<T, NetError> {
        let mut kept = self.connection.lock();
        let connection = match kept.take().filter(Connection::is_alive) {
            Some(connection) => connection,
            None => Connection::open(&self.endpoint, self.timeout, cancel)?,
        };
        let done = work(&connection)?;
        *kept = Some(connection);
        Ok(done)
    }
}

impl From<CallToolResult> for ToolReply {
    fn from(result: CallToolResult) -> Self {
        let blocks = result.content.iter().map(|block| {
            let block = json!(block);
            let text = [&block["text"], &block["resource"]["text"], &block["uri"]];
            match text.into_iter().find_map(Value::as_str) {
                Some(text) => text.to_owned(),
                None => format!("[{} not shown]", block["type"].as_str().unwrap_or("content")),
            }
        });
        Self {
            text: blocks.collect::<Vec<_>>().join("\n"),
            structured: result.structured_content,
            is_error: result.is_error == Some(true),
        }
    }
}
