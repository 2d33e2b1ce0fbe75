//! Takes connections, and lets none of them hold the server up.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::app::App;
use crate::limits::READ_TIMEOUT;
use crate::origin_guard::{Peer, network_of};

/// The limit for one address. Loopback is exempt, since a proxy connects from there.
const MOST_CONNECTIONS: usize = 256;
const LARGEST_HEAD: usize = 64 << 10;
/// How long a shutdown waits for the last answers to be sent.
const GRACE: Duration = Duration::from_secs(1);
/// The wait after a failure to accept, such as when file descriptors have run out.
const PAUSE: Duration = Duration::from_millis(100);

/// Returns soon after `closing` does.
pub(crate) async fn serve(
    listener: std::net::TcpListener,
    app: &Arc<App>,
    closing: impl Future,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, routes) = (TcpListener::from_std(listener)?, app.routes());
    let (connections, disconnect, mut closing) =
        (TaskTracker::new(), CancellationToken::new(), pin!(closing));
    let open = Arc::new(Mutex::new(HashMap::<IpAddr, usize>::new()));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut closing => break,
        };
        let (stream, address) = match accepted {
            Ok((stream, address)) => (stream, address.ip().to_canonical()),
            Err(error) => {
                app.log("error", json!({ "cause": error.to_string() }));
                sleep(PAUSE).await;
                continue;
            }
        };
        let network = network_of(address);
        if !address.is_loopback() && open.lock().get(&network) >= Some(&MOST_CONNECTIONS) {
            continue;
        }
        *open.lock().entry(network).or_default() += 1;
        let open = Arc::clone(&open);
        let served = serve_one(stream, Peer(address), routes.clone(), disconnect.clone());
        connections.spawn(async move {
            served.await;
            let mut open = open.lock();
            if let Some(others @ 1..) = open.remove(&network).map(|count| count - 1) {
                open.insert(network, others);
            }
        });
    }
    drop(listener);
    disconnect.cancel();
    connections.close();
    timeout(GRACE, connections.wait()).await.ok();
    Ok(())
}

async fn serve_one(stream: TcpStream, peer: Peer, routes: Router, disconnect: CancellationToken) {
    // An answer is several small writes, and none may wait for the last to be acknowledged.
    stream.set_nodelay(true).ok();
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(peer);
        routes.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(LARGEST_HEAD);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        _ = &mut connection => return,
        () = disconnect.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}
