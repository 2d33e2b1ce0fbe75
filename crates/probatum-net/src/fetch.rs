//! One guarded GET. It follows no redirect, so each hop is a request that the guard judges afresh.

use std::net::SocketAddr;
use std::time::Duration;

use probatum_core::{Cancel, UserProxy};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use url::Url;

use crate::blocking_runtime::BlockingRuntime;
use crate::{AllowedAddresses, NetError, http_client};

pub struct GetRequest<'a> {
    pub url: &'a Url,
    pub addresses: AllowedAddresses,
    pub proxy: &'a UserProxy,
    pub accept: &'a str,
    pub most_bytes: usize,
    pub timeout: Duration,
}

pub struct GetResponse {
    pub status: u16,
    /// Where a redirect leads.
    pub location: Option<Url>,
    pub content_type: String,
    pub body: Vec<u8>,
}

impl GetRequest<'_> {
    pub fn send(&self, cancel: &Cancel) -> Result<GetResponse, NetError> {
        BlockingRuntime::new()?.wait(self.timeout, cancel, self.exchange())
    }

    async fn exchange(&self) -> Result<GetResponse, NetError> {
        self.addresses.admit_literal(self.url)?;
        let proxy = http_client::proxy_for(self.url, self.proxy);
        let mut client = http_client::client_for(self.url, proxy)?;
        if let Some(name) = self.url.domain() {
            let found = match tokio::net::lookup_host((name, 0)).await {
                // Behind a proxy, only that may be able to look a public name up.
                Err(_) if proxy.is_some() => Vec::new(),
                found => Vec::from_iter(found?),
            };
            self.addresses.admit(found.iter().map(SocketAddr::ip))?;
            // A second lookup could give another answer.
            client = client.resolve_to_addrs(name, &found);
        }
        let request = client.build()?.get(self.url.clone());
        let mut response =
            request.header(ACCEPT, self.accept).header(ACCEPT_ENCODING, "identity").send().await?;

        let header = |name| {
            let value = response.headers().get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let location = header(LOCATION).filter(|_| response.status().is_redirection());
        let location = location.map(|location| self.url.join(&location)).transpose();
        let mut fetched = GetResponse {
            status: response.status().as_u16(),
            location: location
                .map_err(|error| NetError::Failed(format!("it redirects to no URL: {error}")))?,
            content_type: header(CONTENT_TYPE).unwrap_or_default(),
            body: Vec::new(),
        };
        if fetched.location.is_some() {
            return Ok(fetched);
        }
        if header(CONTENT_ENCODING).is_some_and(|coding| !["", "identity"].contains(&&*coding)) {
            return Err(NetError::Failed("it sent a compressed body, unasked".to_owned()));
        }
        while let Some(chunk) = response.chunk().await? {
            if fetched.body.len() + chunk.len() > self.most_bytes {
                return Err(NetError::TooLarge(self.most_bytes));
            }
            fetched.body.extend_from_slice(&chunk);
        }
        Ok(fetched)
    }
}
