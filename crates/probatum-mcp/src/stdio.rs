//! MCP on standard input and output.
//!
//! The SDK's own transport says nothing to a line that is not JSON, nor to an oversized request whose id comes last.
//! A host would wait for those answers until its time ran out.

mod frames;

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use frames::Frame;
use probatum_core::{Cancel, Interrupt};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::{McpServer, SessionService, raised};

/// Requests that were piped in just before the input ended still get their answers.
const GRACE: Duration = Duration::from_secs(1);

/// Returns once the input has ended or `stop` is raised, with `sessions` closed.
pub fn serve_stdio(sessions: &SessionService, stop: &Cancel) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (deliver, incoming) = mpsc::channel(1);
    let ended = stop.clone();
    thread::Builder::new().spawn(move || {
        read_input(deliver).ok();
        thread::sleep(GRACE);
        ended.raise(Interrupt::ShutDown);
    })?;
    let (hang_up, stop, closing) = (CancellationToken::new(), stop.clone(), sessions.clone());
    let serving = McpServer(Arc::new(sessions.clone()))
        .serve_with_ct(StdioTransport { incoming, has_asked: false }, hang_up.clone());
    runtime.spawn(async move {
        raised(&stop).await;
        spawn_blocking(move || closing.close()).await.ok();
        hang_up.cancel();
    });
    runtime.block_on(async {
        // It fails only if the host leaves before its first request is answered.
        if let Ok(service) = serving.await {
            service.waiting().await.ok();
        }
    });
    sessions.close();
    runtime.shutdown_background();
    Ok(())
}

fn read_input(deliver: mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    while let Some(frame) = frames::next(&mut input)? {
        match frame {
            Frame::Message(message) => {
                deliver.blocking_send(*message).map_err(|_| io::ErrorKind::BrokenPipe)?
            }
            Frame::Refused(error) => write_line(&error)?,
            Frame::Ignored => {}
        }
    }
    Ok(())
}

fn write_line(message: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    let mut output = io::stdout().lock();
    output.write_all(line.as_bytes()).and_then(|()| output.flush())
}

struct StdioTransport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    /// The SDK hangs up on a response that comes before the first request.
    has_asked: bool,
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        async move { spawn_blocking(move || write_line(&message)).await? }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.incoming.recv().await? {
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => {}
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
