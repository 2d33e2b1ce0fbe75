//! What a job's proxy is told, and what it leaves on record.

use std::collections::BTreeSet;

use probatum_core::{Destination, HostPattern, UserProxy};
use serde::{Deserialize, Serialize};

use crate::Job;

/// The file in a job's directory. Each line is a word and a destination.
pub(crate) const HOST_LOG: &str = "hosts";
pub(crate) const REACHED: &str = "reached";
pub(crate) const REFUSED: &str = "refused";

#[derive(Serialize, Deserialize)]
#[cfg_attr(windows, expect(dead_code, reason = "there is no proxy there"))]
pub(crate) struct ProxySpec {
    /// Never empty: a job with no host has no proxy.
    pub allowed: Vec<HostPattern>,
    pub upstream: UserProxy,
}

/// Where a job's connections went. Each is `HOST:PORT`.
#[derive(Debug, Default)]
pub struct HostLog {
    pub reached: BTreeSet<String>,
    /// For a name that leads to a private address, that address.
    pub refused: BTreeSet<String>,
}

impl HostLog {
    pub fn is_empty(&self) -> bool {
        self.reached.is_empty() && self.refused.is_empty()
    }

    pub(crate) fn missing(&self) -> impl Iterator<Item = HostPattern> {
        self.refused.iter().filter_map(|it| Some(Destination::parse(it, 0).ok()?.to_pattern()))
    }
}

impl crate::HostEnvironment {
    pub fn proxy(&self) -> UserProxy {
        UserProxy::of(|name| self.var(name)?.to_str().map(str::to_owned))
    }
}

impl Job {
    pub fn hosts(&self) -> HostLog {
        let text = std::fs::read_to_string(self.dir.0.join(HOST_LOG)).unwrap_or_default();
        let after = |word: &str| {
            let lines = text.lines().filter_map(|line| line.split_once(' '));
            lines.filter(|it| it.0 == word).map(|it| it.1.to_owned()).collect()
        };
        HostLog { reached: after(REACHED), refused: after(REFUSED) }
    }
}

#[cfg(unix)]
impl ProxySpec {
    pub(crate) fn of(host: &crate::HostEnvironment, spec: &crate::JobSpec) -> Option<Self> {
        let allowed = &spec.confinement.grants.hosts;
        (!spec.network && !allowed.is_empty())
            .then(|| Self { allowed: allowed.clone(), upstream: host.proxy() })
    }
}
