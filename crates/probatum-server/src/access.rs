//! What a token lets its holder do.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use probatum_mcp::{CallerScope, ClientId};
use serde::{Deserialize, Serialize};

/// A project, written as `laptop:/home/me/shop`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunnerProject {
    pub client_id: ClientId,
    pub path: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// `None` means every project, including those of runners that enrol later.
    pub projects: Option<BTreeSet<RunnerProject>>,
    pub may_write: bool,
}

impl Access {
    pub(crate) const ALL: Self = Self { projects: None, may_write: true };

    /// The part of this access that concerns one runner, which must not learn of another's projects.
    pub(crate) fn on(&self, client_id: &ClientId) -> CallerScope {
        let own = |places: &BTreeSet<RunnerProject>| {
            let own = places.iter().filter(|place| place.client_id == *client_id);
            own.map(|place| place.path.clone()).collect()
        };
        CallerScope {
            client_id: client_id.clone(),
            paths: self.projects.as_ref().map(own),
            may_write: self.may_write,
        }
    }

    /// The value of OAuth's `scope`.
    pub(crate) fn scopes(&self) -> &'static str {
        if self.may_write { "read write" } else { "read" }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.may_write { "reads and writes" } else { "reads" };
        let Some(projects) = &self.projects else { return write!(f, "{verb} every project") };
        write!(f, "{verb} {}", Vec::from_iter(projects.iter().map(ToString::to_string)).join(", "))
    }
}

impl fmt::Display for RunnerProject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.client_id, self.path)
    }
}

impl FromStr for RunnerProject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, path) = text
            .split_once(':')
            .filter(|(_, path)| probatum_mcp::RunnerPath::parse(path).is_some())
            .unzip();
        let place = name
            .and_then(|name| Some(Self { client_id: name.parse().ok()?, path: path?.to_owned() }));
        place.ok_or("a project is a runner's name and an absolute path, as in laptop:/home/me/shop")
    }
}
