//! MCP itself: the versions that begin with `initialize`, and the stateless one.

mod elicitation;
mod results;

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use probatum_core::{Cancel, Interrupt};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::{CallHandler, HostReply, ReplyChannel};
use elicitation::ElicitationStyle;

type Result<T> = std::result::Result<T, ErrorData>;

/// In bytes, on any transport.
pub const LARGEST_REQUEST: usize = 16 << 20;

const INSTRUCTIONS: &str = include_str!("protocol/instructions.md");
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// An approved edit asks again if its file has changed meanwhile.
const MOST_QUESTIONS: usize = 3;

/// Serves any number of connections, and keeps nothing of any.
#[derive(Clone)]
pub struct McpServer(pub Arc<dyn CallHandler>);

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("probatum", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS.trim_end())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult> {
        let tools = self.0.tools().into_iter().map(results::tool);
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        let tool_request = ToolRequest { handler: &self.0, request: &request, context: &context };
        tokio::select! {
            response = tool_request.respond() => response,
            never = tool_request.report_progress() => never,
        }
    }
}

/// One `tools/call`.
struct ToolRequest<'a> {
    handler: &'a Arc<dyn CallHandler>,
    request: &'a CallToolRequestParams,
    context: &'a RequestContext<RoleServer>,
}

impl ToolRequest<'_> {
    async fn respond(&self) -> Result<CallToolResponse> {
        let mut asking = ElicitationStyle::of(self.context);
        if self.request.request_state.is_some() && !self.settle_earlier_question().await? {
            asking = None;
        }
        let mut reply = self.call().await?;
        for _ in 0..MOST_QUESTIONS {
            let Some(asking) = asking else { break };
            let Some(pending) = self.question_in(&reply.result).await? else { break };
            match asking {
                ElicitationStyle::ByResult => {
                    return Ok(elicitation::input_required(&pending).into());
                }
                ElicitationStyle::ByRequest if self.settle_now(pending).await? => {
                    reply = self.call().await?
                }
                ElicitationStyle::ByRequest => break,
            }
        }
        Ok(results::result(reply).into())
    }

    async fn call(&self) -> Result<HostReply> {
        let host = self.context.client_info().map_or("unnamed".to_owned(), |host| host.name);
        let tool = self.request.name.clone();
        let arguments = self.request.arguments.clone().unwrap_or_default();
        // Requests are first polled in the order of their arrival, on one thread. So nothing may be awaited before this.
        let turn = self.handler.line_up(&arguments);
        let cancel = Cancel::default();
        let (watched, channel) = (cancel.clone(), self.channel());
        let call = self.with_handler(move |handler| {
            handler.call(&host, &tool, arguments, turn, &watched, &channel)
        });
        tokio::pin!(call);
        tokio::select! {
            biased;
            () = self.context.ct.cancelled() => cancel.raise(Interrupt::Cancelled),
            reply = &mut call => return reply,
        }
        call.await
    }

    /// In the stateless version, hanging up cancels the call, so there is no result to keep.
    fn channel(&self) -> ReplyChannel {
        let outlasts_it =
            self.context.protocol_version().is_some_and(|version| version.has_initialize());
        let request = self.context.extensions.get::<Parts>().filter(|_| outlasts_it);
        request.and_then(|request| request.extensions.get().cloned()).unwrap_or_default()
    }

    async fn with_handler<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn CallHandler) -> T + Send + 'static,
    ) -> Result<T> {
        let handler = Arc::clone(self.handler);
        let done = spawn_blocking(move || work(&*handler)).await;
        done.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    /// Never returns. A host may wait longer for a call that shows signs of life.
    async fn report_progress<T>(&self) -> T {
        if let Some(token) = self.context.meta.get_progress_token() {
            for beat in 1.. {
                sleep(PROGRESS_EVERY).await;
                let progress = ProgressNotificationParam::new(token.clone(), f64::from(beat))
                    .with_message(format!("{} is still at work", self.request.name));
                self.context.peer.notify_progress(progress).await.ok();
            }
        }
        std::future::pending().await
    }
}
