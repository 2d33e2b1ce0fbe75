//! The HTTP client that web requests and MCP servers share.

use probatum_core::{Destination, UserProxy};
use reqwest::{Client, ClientBuilder, Proxy, redirect, retry};
use url::Url;

/// The address of the user's proxy, if requests for `url` go through one.
pub(crate) fn proxy_for<'a>(url: &Url, proxy: &'a UserProxy) -> Option<&'a str> {
    let destination = Destination::parse(url.host_str()?, url.port_or_known_default()?).ok()?;
    proxy.for_destination(&destination, url.scheme() == "https")
}

/// A client that connects to `url`'s own host or to `proxy`, and sends nothing twice.
pub(crate) fn client_for(url: &Url, proxy: Option<&str>) -> reqwest::Result<ClientBuilder> {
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
    let client = proxy.map(Proxy::all).transpose()?.into_iter().fold(client, ClientBuilder::proxy);
    // Loading the system's roots is slow, and plain HTTP has no use for them.
    let is_plain = url.scheme() == "http" && !proxy.is_some_and(|it| it.starts_with("https:"));
    Ok(if is_plain { client.tls_certs_only([]) } else { client })
}
