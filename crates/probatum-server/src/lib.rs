//! MCP over HTTP, OAuth, routing to runners, and the console. It decides who may call, and knows nothing of models or
//! of a project's files.

mod access;
mod app;
mod console;
mod limits;
mod listener;
mod mcp_route;
mod oauth;
mod on_disconnect;
mod origin_guard;
mod registry;
mod router;
mod runners;
mod secret;
mod web;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use probatum_core::Cancel;
use probatum_mcp::raised;
use probatum_remote::{RunnerService, ServerUrl};
use serde_json::Value;
use tokio::task::spawn_blocking;
use url::Url;

pub use access::{Access, RunnerProject};
pub use registry::{Grant, GrantHolder, Registry, RegistryError};
pub use secret::{InvalidToken, OwnerToken};

pub const MCP_PATH: &str = "/mcp";
pub const CONSOLE_PATH: &str = "/console";

/// Each call in progress occupies one blocking thread.
const MOST_THREADS: usize = 2048;

/// Logs an event, given its name and a JSON object of its fields.
pub type Log = fn(&str, Value);
/// Fetches the document at an untrusted URL, or says why it cannot.
pub type Fetch = fn(&Url) -> Result<Vec<u8>, String>;

pub struct Server {
    pub listener: TcpListener,
    /// The server's address behind a proxy or a tunnel.
    pub public_url: Option<ServerUrl>,
    pub owner: OwnerToken,
    pub registry: Registry,
    /// The runner in this process.
    pub embedded: Option<Arc<RunnerService>>,
    pub fetch: Fetch,
    pub log: Log,
}

impl Server {
    /// Returns once `stop` is raised, with the embedded runner closed.
    pub fn serve(self, stop: &Cancel) -> io::Result<()> {
        // On one thread, calls line up in the order of their arrival.
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(MOST_THREADS).enable_all().build()?;
        let served = runtime.block_on(async {
            let (listener, embedded) = (self.listener.try_clone()?, self.embedded.clone());
            let app = Arc::new(app::App::new(self));
            let closing = async {
                raised(stop).await;
                app.log("stopping", Value::Null);
                // Connections must outlive this, since their end would cancel their calls, and so stop those calls' jobs.
                spawn_blocking(move || embedded.inspect(|service| service.close())).await.ok();
                app.routing.runners.close();
            };
            listener::serve(listener, &app, closing).await?;
            app.routing.registry.forget_delivered_calls().map_err(io::Error::other)
        });
        runtime.shutdown_background();
        served
    }
}
