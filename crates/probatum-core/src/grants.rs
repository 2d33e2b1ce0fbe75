//! The extra access that commands get in the sandbox, from a config or from a person who was asked.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HostPattern, Sanitised, Secrets};

/// What commands and checks get beyond the usual. A variable's value is never here, only its name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants {
    /// In a config, a path may start with `~`. In a run's terms each is absolute, and outside the project.
    pub writable: Vec<PathBuf>,
    /// Paths in the home directory, which is closed to commands otherwise.
    #[serde(default)]
    pub readable: Vec<PathBuf>,
    pub env: Vec<String>,
    /// TCP ports on the host's loopback.
    pub ports: Vec<u16>,
    /// A config has these among its permissions.
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
}

/// One thing that a person can grant when asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grant {
    Writable(PathBuf),
    Readable(PathBuf),
    Port(u16),
    Host(HostPattern),
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writable(path) => write!(f, "writable {}", path.display()),
            Self::Readable(path) => write!(f, "readable {}", path.display()),
            Self::Port(port) => write!(f, "host port {port}"),
            Self::Host(host) => write!(f, "host {host}"),
        }
    }
}

impl Grants {
    /// Whether `grant` would add nothing.
    pub fn has(&self, grant: &Grant) -> bool {
        match grant {
            Grant::Writable(path) => self.writable.iter().any(|held| path.starts_with(held)),
            Grant::Readable(path) => {
                self.readable.iter().chain(&self.writable).any(|held| path.starts_with(held))
            }
            Grant::Port(port) => self.ports.contains(port),
            Grant::Host(host) => self.hosts.iter().any(|held| held.includes(host)),
        }
    }

    /// All but the variables.
    pub fn iter(&self) -> impl Iterator<Item = Grant> {
        let writable = self.writable.iter().cloned().map(Grant::Writable);
        let readable = self.readable.iter().cloned().map(Grant::Readable);
        let ports = self.ports.iter().copied().map(Grant::Port);
        writable.chain(readable).chain(ports).chain(self.hosts.iter().cloned().map(Grant::Host))
    }

    /// Whether two commands could meet through them, in a directory or at a server.
    pub fn can_be_shared(&self) -> bool {
        !(self.writable.is_empty() && self.ports.is_empty() && self.hosts.is_empty())
    }
}

impl Extend<Grant> for Grants {
    fn extend<I: IntoIterator<Item = Grant>>(&mut self, grants: I) {
        for grant in grants {
            match grant {
                _ if self.has(&grant) => {}
                Grant::Writable(path) => self.writable.push(path),
                Grant::Readable(path) => self.readable.push(path),
                Grant::Port(port) => self.ports.push(port),
                Grant::Host(host) => self.hosts.push(host),
            }
        }
    }
}

impl FromIterator<Grant> for Grants {
    fn from_iter<I: IntoIterator<Item = Grant>>(grants: I) -> Self {
        let mut all = Self::default();
        all.extend(grants);
        all
    }
}

/// [`Grants`], as the record holds them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GrantTerms")]
pub struct RecordedGrants {
    pub writable: Vec<Sanitised>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<Sanitised>,
    pub env: Vec<Sanitised>,
    pub ports: Vec<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Sanitised>,
}

impl RecordedGrants {
    pub fn of(
        Grants { writable, readable, env, ports, hosts }: &Grants,
        secrets: &Secrets,
    ) -> Self {
        let sanitise = |path: &PathBuf| secrets.sanitise(&path.to_string_lossy());
        Self {
            writable: writable.iter().map(sanitise).collect(),
            readable: readable.iter().map(sanitise).collect(),
            // Unmasked, since a later process finds the values to mask by these names.
            env: env.iter().map(|name| Secrets::default().sanitise(name)).collect(),
            ports: ports.clone(),
            hosts: hosts.iter().map(|host| secrets.sanitise(&host.to_string())).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// All but the variables. Only a grant that holds no secret comes back as it was.
    pub fn iter(&self) -> impl Iterator<Item = Grant> {
        let writable = self.writable.iter().map(|path| Grant::Writable(path.as_str().into()));
        let readable = self.readable.iter().map(|path| Grant::Readable(path.as_str().into()));
        let hosts = self.hosts.iter().filter_map(|host| host.as_str().parse().ok());
        let ports = self.ports.iter().copied().map(Grant::Port);
        writable.chain(readable).chain(ports).chain(hosts.map(Grant::Host))
    }

    /// All that any of `parts` grants, in order.
    pub fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        fn merge<T: Ord + Clone>(all: &mut Vec<T>, more: &[T]) {
            all.extend_from_slice(more);
            all.sort();
            all.dedup();
        }
        let mut all = Self::default();
        for Self { writable, readable, env, ports, hosts } in parts {
            merge(&mut all.writable, writable);
            merge(&mut all.readable, readable);
            merge(&mut all.env, env);
            merge(&mut all.ports, ports);
            merge(&mut all.hosts, hosts);
        }
        all
    }

    /// A few words for each grant. They hold paths, so they must be escaped before they are shown.
    pub fn phrases(&self) -> Vec<String> {
        let writable = self.writable.iter().map(|path| format!("writable {path}"));
        let readable = self.readable.iter().map(|path| format!("readable {path}"));
        let env = self.env.iter().map(|name| format!("variable {name}"));
        let ports = self.ports.iter().map(|port| format!("host port {port}"));
        let hosts = self.hosts.iter().map(|host| format!("host {host}"));
        writable.chain(readable).chain(env).chain(ports).chain(hosts).collect()
    }
}
