//! The user's own HTTP proxy, such as a company's, as the usual variables name it.

use serde::{Deserialize, Serialize};

use crate::{Destination, HostPattern};

/// An address can hold a login, so this has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UserProxy {
    http: Option<String>,
    https: Option<String>,
    exceptions: String,
}

impl UserProxy {
    pub fn of(variable: impl Fn(&str) -> Option<String>) -> Self {
        let setting = |name: &str| {
            let spellings = [name.to_owned(), name.to_ascii_uppercase()];
            spellings
                .iter()
                .find_map(|it| Some(variable(it)?.trim().to_owned()).filter(|it| !it.is_empty()))
        };
        let proxy = |name| setting(name).or_else(|| setting("all_proxy"));
        Self {
            http: proxy("http_proxy"),
            https: proxy("https_proxy"),
            exceptions: setting("no_proxy").unwrap_or_default(),
        }
    }

    /// The proxy's address. `None` where the user's own programs would connect directly.
    pub fn for_destination(&self, destination: &Destination, is_tls: bool) -> Option<&str> {
        let is_excepted = |entry: &str| {
            let name = entry.trim_start_matches(['*', '.']);
            let patterns = [name.to_owned(), format!("*.{name}")];
            let mut patterns = patterns.iter().filter_map(|it| it.parse::<HostPattern>().ok());
            entry == "*" || patterns.any(|pattern| pattern.covers(destination))
        };
        let is_direct = destination.to_pattern().is_loopback()
            || self.exceptions.split([',', ' ']).any(is_excepted);
        if is_tls { &self.https } else { &self.http }.as_deref().filter(|_| !is_direct)
    }
}
