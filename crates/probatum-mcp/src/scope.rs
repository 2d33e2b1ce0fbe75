//! Which machine a call is for, and how much of what that offers its caller may use.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::RunnerPath;

const LOCAL: &str = "local";
const LONGEST_NAME: usize = 40;

/// A runner's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ClientId(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "a runner's name is up to {LONGEST_NAME} lower-case letters, digits, dashes and underscores"
)]
pub struct InvalidName;

impl ClientId {
    /// Of the machine that the server itself runs on.
    pub fn local() -> Self {
        Self(LOCAL.to_owned())
    }

    pub fn is_local(&self) -> bool {
        self.0 == LOCAL
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ClientId {
    type Error = InvalidName;

    fn try_from(name: String) -> Result<Self, InvalidName> {
        let is_plain =
            name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        let is_valid = is_plain && (1..=LONGEST_NAME).contains(&name.len());
        if is_valid { Ok(Self(name)) } else { Err(InvalidName) }
    }
}

impl FromStr for ClientId {
    type Err = InvalidName;

    fn from_str(name: &str) -> Result<Self, InvalidName> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for ClientId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// It only takes away from what the runner's owner has offered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallerScope {
    pub client_id: ClientId,
    /// `None` is all.
    pub paths: Option<Vec<String>>,
    pub may_write: bool,
}

impl CallerScope {
    pub fn whole(client_id: ClientId) -> Self {
        Self { client_id, paths: None, may_write: true }
    }

    pub fn covers(&self, directory: &Path) -> bool {
        let shown = directory.to_string_lossy();
        let is_under = |path: &String| {
            let both = RunnerPath::parse(&shown).zip(RunnerPath::parse(path));
            both.is_some_and(|(directory, path)| directory.starts_with(&path))
        };
        self.paths.as_ref().is_none_or(|paths| paths.iter().any(is_under))
    }
}
