//! The pattern in a rule such as `web_fetch(*.example.com)`.

use url::Host;

#[derive(Debug, Clone)]
pub(super) struct HostPattern {
    /// As a URL's parser spells it.
    name: String,
    /// It stands for the names below `name`, and not for that one.
    pub is_wildcard: bool,
    port: Option<u16>,
}

impl HostPattern {
    pub(super) fn parse(pattern: &str) -> Option<Self> {
        let (name, port) = match pattern.rsplit_once(':') {
            Some((name, port)) if !pattern.ends_with(']') => (name, Some(port.parse().ok()?)),
            _ => (pattern, None),
        };
        let below = name.strip_prefix("*.");
        let name = Host::parse(below.unwrap_or(name)).ok()?.to_string();
        (!name.contains(['*', ',', '"', '\'']) && !name.starts_with('.')).then(|| Self {
            name: name.trim_end_matches('.').to_owned(),
            is_wildcard: below.is_some(),
            port,
        })
    }

    pub(super) fn covers(&self, host: &str, port: u16) -> bool {
        let is_match = match host.trim_end_matches('.').strip_suffix(&self.name) {
            Some(start) if self.is_wildcard => start.ends_with('.'),
            start => start == Some(""),
        };
        is_match && self.port.is_none_or(|only| only == port)
    }
}
