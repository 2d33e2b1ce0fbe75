//! Where requests go, by which route, and with which key.

use std::fmt;

use probatum_core::{Api, MASK};
use reqwest::{NoProxy, Proxy};
use url::{Host, Position, Url};

use crate::SetupError;
use crate::setup::Env;

/// An HTTP URL without credentials, whose path ends where the format's own begins.
pub(crate) struct BaseUrl {
    url: Url,
    api: Api,
}

impl BaseUrl {
    pub(crate) fn parse(text: &str, api: Api) -> Result<Self, SetupError> {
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
            // Any other path of an OpenAI-compatible server may be whole as it is.
            Api::OpenaiCompletions | Api::OpenaiResponses if path.is_empty() => "/v1",
            Api::Anthropic if !has_version => "/v1",
            Api::Gemini if !has_version => "/v1beta",
            _ => "",
        };
        let path = format!("{path}{version}");
        url.set_path(&path);
        Ok(Self { url, api })
    }

    /// The URL that streams a turn of `model`.
    pub(crate) fn operation(&self, model: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{}", self.url.path(), operation_path(self.api)));
        if self.api == Api::Gemini {
            let model = model.strip_prefix("models/").unwrap_or(model);
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.push(&format!("{model}:streamGenerateContent"));
            }
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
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

/// An API key. It has no `Debug`, so nothing that holds one can print it.
pub(crate) struct ApiKey {
    pub variable: String,
    value: String,
}

impl ApiKey {
    pub(crate) fn new(variable: &str, value: String) -> Result<Self, SetupError> {
        if value.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\'')) {
            Ok(Self { variable: variable.into(), value })
        } else {
            Err(SetupError::MalformedKey { variable: variable.into() })
        }
    }

    pub(crate) fn header(&self, api: Api) -> (&'static str, String) {
        match api {
            Api::OpenaiCompletions | Api::OpenaiResponses => {
                ("authorization", format!("Bearer {}", self.value))
            }
            Api::Anthropic => ("x-api-key", self.value.clone()),
            Api::Gemini => ("x-goog-api-key", self.value.clone()),
        }
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        text.replace(&self.value, MASK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(base: &str, variable: &str) -> bool {
        let env = |name: &str| (name == variable).then(|| "proxy.example:3128".to_owned());
        BaseUrl::parse(base, Api::OpenaiCompletions).unwrap().proxy(&env).unwrap().is_some()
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
