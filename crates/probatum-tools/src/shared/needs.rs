//! What a command can ask for beyond the usual sandbox.

use probatum_core::{Effect, Grant, Grants};
use probatum_gate::{ToolContext, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_NEEDS: usize = 16;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Needs {
    #[serde(skip_serializing_if = "Option::is_none")]
    hosts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ports: Option<Vec<u16>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    readable: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writable: Option<Vec<String>>,
}

impl Needs {
    /// An effect for each need that the run's commands lack.
    pub(crate) fn effects(
        &self,
        run: &ToolContext,
        has_network: bool,
    ) -> Result<Vec<Effect>, ToolError> {
        let host = |typed: &String| {
            typed
                .parse()
                .map(Grant::Host)
                .map_err(|why| ToolError::invalid(format!("`{typed}`: {why}")))
        };
        let mut asked = self.hosts.iter().flatten().map(host).collect::<Result<Vec<_>, _>>()?;
        asked.extend(self.ports.iter().flatten().copied().map(Grant::Port));
        asked.retain(|_| !has_network);
        asked.extend(self.readable.iter().flatten().map(|path| Grant::Readable(path.into())));
        asked.extend(self.writable.iter().flatten().map(|path| Grant::Writable(path.into())));
        if asked.len() > MOST_NEEDS {
            return Err(ToolError::invalid(format!(
                "a command can have {MOST_NEEDS} needs at most"
            )));
        }
        let resolve = |asked: Grant| {
            run.resolve_grant(asked.clone())
                .map_err(|why| ToolError::invalid(format!("{asked} cannot be granted: {why}")))
        };
        let (asked, held) =
            (asked.into_iter().map(resolve).collect::<Result<Grants, _>>()?, run.grants(None));
        Ok(asked.iter().filter(|grant| !held.has(grant)).map(Effect::Use).collect())
    }

    pub(crate) fn of(grants: &Grants) -> Self {
        fn listed<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
            Some(Vec::from_iter(items)).filter(|list| !list.is_empty())
        }
        Self {
            hosts: listed(grants.hosts.iter().map(ToString::to_string)),
            ports: listed(grants.ports.iter().copied()),
            readable: listed(grants.readable.iter().map(|path| path.display().to_string())),
            writable: listed(grants.writable.iter().map(|path| path.display().to_string())),
        }
    }
}
