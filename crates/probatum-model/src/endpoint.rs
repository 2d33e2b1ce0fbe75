//! Where requests go, and by which route.

use std::fmt;

use probatum_core::Api;
use reqwest::{NoProxy, Proxy};
use url::{Host, Position, Url};

use crate::SetupError;
use crate::cloud::Cloud;
use crate::setup::Env;

/// An HTTP URL without credentials, whose path ends where the format's own begins.
pub(crate) struct BaseUrl {
    url: Url,
    api: Api,
    cloud: Option<Cloud>,
}

impl BaseUrl {
    pub(crate) fn parse(text: &str, api: Api, cloud: Option<Cloud>) -> Result<Self, SetupError> {
        let bad = |problem: &str| SetupError::BadUrl { problem: problem.into() };
        let no_scheme = || bad("does not start with http:// or https://");
        let mut url = Url::parse(text).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => no_scheme(),
            error => bad(&format!("is not valid ({error})")),
        })?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(no_scheme());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(bad(
                "holds a credential, which belongs in the variable that provider.apiKeyEnv names",
            ));
        }

        let path = url.path().trim_end_matches('/');
        let path = path.strip_suffix(operation_path(api)).unwrap_or(path);
        let has_version = path.rsplit('/').next().is_some_and(is_version);
        let version = match api {
            _ if let Some(cloud) = cloud.filter(|_| path.is_empty()) => cloud.usual_path(api),
            _ if cloud == Some(Cloud::Vertex) => "",
            // Any other path of an OpenAI-compatible server may be whole as it is.
            Api::OpenaiCompletions | Api::OpenaiResponses if path.is_empty() => "/v1",
            Api::Anthropic if !has_version => "/v1",
            Api::Gemini if !has_version => "/v1beta",
            _ => "",
        };
        let path = format!("{path}{version}");
        url.set_path(&path);
        Ok(Self { url, api, cloud })
    }

    /// The URL that streams a turn of `model`.
    pub(crate) fn operation(&self, model: &str) -> Url {
        let mut url = self.url.clone();
        let is_vertex = self.cloud == Some(Cloud::Vertex);
        let (path, verb) = match self.api {
            Api::Anthropic if is_vertex => {
                ("/publishers/anthropic/models", Some("streamRawPredict"))
            }
            Api::Gemini if is_vertex => {
                ("/publishers/google/models", Some("streamGenerateContent"))
            }
            api => (operation_path(api), (api == Api::Gemini).then_some("streamGenerateContent")),
        };
        url.set_path(&format!("{}{path}", self.url.path()));
        if let (Some(verb), Ok(mut segments)) = (verb, url.path_segments_mut()) {
            segments.push(&format!("{}:{verb}", model.strip_prefix("models/").unwrap_or(model)));
        }
        if self.api == Api::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    /// Where a local server's own paths begin.
    pub(crate) fn top(&self) -> String {
        let url = without_query(&self.url).trim_end_matches('/');
        url.strip_suffix("/v1").unwrap_or(url).to_owned()
    }

    pub(crate) fn has_host_of(&self, other: &str) -> bool {
        Url::parse(other).is_ok_and(|other| other.origin() == self.url.origin())
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Domain(name)) => {
                name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            }
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => {
                address.to_canonical().is_loopback() || address.is_unspecified()
            }
            None => false,
        }
    }

    /// The proxy that the usual variables name for this URL.
    pub(crate) fn proxy(&self, env: Env<'_>) -> Result<Option<ProxyRoute>, SetupError> {
        let lookup = |kind: &str| {
            let name = format!("{kind}_proxy");
            let names = [name.clone(), name.to_uppercase()];
            names.into_iter().find_map(|name| Some((env(&name)?, name)))
        };
        let named = lookup(self.url.scheme()).or_else(|| lookup("all"));
        let Some((address, variable)) = named.filter(|_| !self.is_loopback()) else {
            return Ok(None);
        };
        let scheme =
            address.split_once("://").map_or("http".into(), |(scheme, _)| scheme.to_lowercase());
        let proxy = Proxy::all(&address).ok().filter(|_| scheme == "http" || scheme == "https");
        let expected = "the URL of an http or https proxy";
        let proxy = proxy.ok_or(SetupError::BadVariable { variable, expected })?;
        let exceptions = lookup("no").and_then(|(hosts, _)| NoProxy::from_string(&hosts));
        Ok(Some(ProxyRoute { proxy: proxy.no_proxy(exceptions), uses_tls: scheme == "https" }))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(without_query(&self.url))
    }
}

/// The URL that a value of `OLLAMA_HOST` stands for. The server binds to it too, so it may be `0.0.0.0`.
pub(crate) fn of_ollama_host(value: &str) -> String {
    let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = match host.parse::<std::net::Ipv6Addr>() {
        Ok(address) => format!("[{address}]"),
        Err(_) if host.starts_with(':') => format!("127.0.0.1{host}"),
        Err(_) => host.to_owned(),
    };
    let host = host
        .strip_prefix("0.0.0.0")
        .map_or(host.replace("[::]", "[::1]"), |port| format!("127.0.0.1{port}"));
    let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
    let (scheme, port) = match scheme {
        "" if has_port => ("http", ""),
        "" => ("http", ":11434"),
        scheme => (scheme, ""),
    };
    let path = format!("/{path}");
    format!("{scheme}://{host}{port}{}/v1", path.trim_end_matches('/').trim_end_matches("/v1"))
}

/// A query can hold a credential.
pub(crate) fn without_query(url: &Url) -> &str {
    &url[..Position::AfterPath]
}

fn operation_path(api: Api) -> &'static str {
    match api {
        Api::OpenaiCompletions => "/chat/completions",
        Api::OpenaiResponses => "/responses",
        Api::Anthropic => "/messages",
        Api::Gemini => "/models",
    }
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

pub(crate) struct ProxyRoute {
    pub proxy: Proxy,
    pub uses_tls: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(base: &str, variable: &str) -> bool {
        let env = |name: &str| (name == variable).then(|| "proxy.example:3128".to_owned());
        BaseUrl::parse(base, Api::OpenaiCompletions, None).unwrap().proxy(&env).unwrap().is_some()
    }

    #[test]
    fn only_other_hosts_go_through_a_proxy() {
        for host in [
            "localhost",
            "LocalHost.",
            "a.localhost",
            "127.9.0.1",
            "0.0.0.0",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(!is_proxied(&format!("http://{host}:1"), "ALL_PROXY"), "{host}");
        }
        assert!(is_proxied("http://localhost.example", "http_proxy"));
        assert!(is_proxied("https://models.example", "HTTPS_PROXY"));
        assert!(!is_proxied("https://models.example", "HTTP_PROXY"));
    }
}
