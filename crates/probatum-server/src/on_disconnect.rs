//! Tells a call that its connection is gone, so that its result is kept for the host's next try.

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::BodyExt;
use probatum_mcp::ReplyChannel;

struct MarkCallerGoneOnDrop(ReplyChannel);

impl Drop for MarkCallerGoneOnDrop {
    fn drop(&mut self) {
        self.0.cut();
    }
}

pub(crate) async fn notice(mut request: Request, next: Next) -> Response {
    let channel = MarkCallerGoneOnDrop(ReplyChannel::default());
    request.extensions_mut().insert(channel.0.clone());
    // The body lives for as long as the connection can take it. Mapping its errors, and not its frames, keeps its
    // length known.
    let holding_the_channel = move |error| {
        let _held = &channel;
        error
    };
    next.run(request).await.map(|body| Body::new(body.map_err(holding_the_channel)))
}
