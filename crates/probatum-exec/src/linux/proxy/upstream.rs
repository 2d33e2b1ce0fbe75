//! The user's own proxy, such as a company's. The job never learns its address or its login.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use probatum_core::{Destination, UserProxy};

use super::request::{Refusal, Request};

pub(super) struct Upstream {
    pub address: Destination,
    /// With its line end. Empty where there is no login.
    pub login_header: String,
}

impl Upstream {
    /// `None` where the user's own programs would connect directly. `addresses` are the destination's, if they are known.
    pub(super) fn choose(
        proxy: &UserProxy,
        request: &Request,
        addresses: &[IpAddr],
    ) -> Result<Option<Self>, Refusal> {
        let url = proxy.for_destination(&request.destination, request.is_tunnel());
        let Some(url) = url.filter(|_| !addresses.iter().any(IpAddr::is_loopback)) else {
            return Ok(None);
        };
        let unusable =
            || Refusal::bad_gateway("your own proxy must be given as http://HOST:PORT".to_owned());
        Self::parse(url).map(Some).ok_or_else(unusable)
    }

    fn parse(url: &str) -> Option<Self> {
        let authority = url.strip_prefix("http://").unwrap_or(url).trim_end_matches('/');
        let (login, host) = authority.rsplit_once('@').unzip();
        let header = |login: &str| {
            let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(login)));
            format!("Proxy-Authorization: Basic {encoded}\r\n")
        };
        let address = Destination::parse(host.unwrap_or(authority), 80).ok()?;
        (!authority.contains("://"))
            .then(|| Self { address, login_header: login.map(header).unwrap_or_default() })
    }
}
