//! MCP over HTTP. It decides who may call, and knows nothing of models or files.

mod bearer;
mod hang_up;
mod origin;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::serve::ListenerExt;
use probatum_core::Cancel;
use probatum_mcp::{Handler, LARGEST_REQUEST, Reception, closed};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use bearer::{InvalidToken, Token};

pub const MCP_PATH: &str = "/mcp";

/// After this a host has to `initialize` again. Its sessions stay.
const IDLE_CONNECTION: Duration = Duration::from_secs(3600);
/// For the last answers to be sent.
const GRACE: Duration = Duration::from_secs(1);

/// Returns once `stop` is raised, with `reception` closed.
pub fn serve(
    listener: TcpListener,
    reception: Arc<dyn Reception>,
    token: &Token,
    stop: &Cancel,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        // An answer is several small writes, and none may wait for the last to be acknowledged.
        let listener = tokio::net::TcpListener::from_std(listener)?
            .tap_io(|stream| drop(stream.set_nodelay(true)));
        let hang_up = CancellationToken::new();
        let serving = axum::serve(listener, routes(Handler(Arc::clone(&reception)), token))
            .with_graceful_shutdown(hang_up.clone().cancelled_owned());
        let serving = tokio::spawn(serving.into_future());
        closed(reception, stop.clone()).await;
        hang_up.cancel();
        timeout(GRACE, serving).await.ok();
        io::Result::Ok(())
    })?;
    runtime.shutdown_background();
    Ok(())
}

fn routes(handler: Handler, token: &Token) -> Router {
    let mut connections = LocalSessionManager::default();
    connections.session_config.keep_alive = Some(IDLE_CONNECTION);
    // `origin` does these checks, for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_REQUEST);
    let mcp =
        StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(connections), config);
    Router::new()
        .route_service(MCP_PATH, mcp)
        .route_layer(from_fn(hang_up::notice))
        .route_layer(from_fn_with_state(token.digest(), bearer::require))
        .fallback((StatusCode::NOT_FOUND, "Not found\n"))
        .layer(from_fn(origin::require_own))
}
