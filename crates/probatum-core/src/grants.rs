//! The extra access that a config gives commands in the sandbox.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Sanitised, Secrets};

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
}

impl RecordedGrants {
    pub fn of(Grants { writable, readable, env, ports }: &Grants, secrets: &Secrets) -> Self {
        let sanitise = |path: &PathBuf| secrets.sanitise(&path.to_string_lossy());
        Self {
            writable: writable.iter().map(sanitise).collect(),
            readable: readable.iter().map(sanitise).collect(),
            // Unmasked, since a later process finds the values to mask by these names.
            env: env.iter().map(|name| Secrets::default().sanitise(name)).collect(),
            ports: ports.clone(),
        }
    }

    /// All that any of `parts` grants, in order.
    pub fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        fn merge<T: Ord + Clone>(all: &mut Vec<T>, more: &[T]) {
            all.extend_from_slice(more);
            all.sort();
            all.dedup();
        }
        let mut all = Self::default();
        for Self { writable, readable, env, ports } in parts {
            merge(&mut all.writable, writable);
            merge(&mut all.readable, readable);
            merge(&mut all.env, env);
            merge(&mut all.ports, ports);
        }
        all
    }

    /// A few words for each grant. They hold paths, so they must be escaped before they are shown.
    pub fn phrases(&self) -> Vec<String> {
        let writable = self.writable.iter().map(|path| format!("writable {path}"));
        let readable = self.readable.iter().map(|path| format!("readable {path}"));
        let env = self.env.iter().map(|name| format!("variable {name}"));
        let ports = self.ports.iter().map(|port| format!("host port {port}"));
        writable.chain(readable).chain(env).chain(ports).collect()
    }
}
