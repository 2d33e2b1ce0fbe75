//! The HTTP client that web requests and MCP servers share.

use reqwest::{Client, ClientBuilder, redirect, retry};
use url::Url;

/// A client that connects to `url`'s own host and to no other, and sends nothing twice.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is far lighter to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder()
        .user_agent(concat!("probatum/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .pool_max_idle_per_host(0)
        .no_proxy();
    // Loading the system's roots is slow, and plain HTTP has no use for them.
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
