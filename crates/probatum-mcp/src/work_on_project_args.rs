//! Reads the arguments of `work_on_project`. A refusal never repeats what was sent.

use probatum_core::{ErrorKind, RunId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::ClientId;
use crate::projects::{OfferedProject, OfferedProjects};
use crate::refusal::Refusal;

const LONGEST_INSTRUCTION: usize = 64 << 10;
const DISCOVERY: &str = "Give exactly one of: `project`, as a known project or an issued `project_ref`; `client_id` \
    with `path`, where a path needs its exact `client_id`; or `session_id`. Call list_projects to find them";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    /// The user's request, in their words
    pub instruction: String,
    /// A project or project_ref from list_projects
    project: Option<String>,
    client_id: Option<String>,
    /// With client_id: the absolute path of a listed project, or of a folder in one
    path: Option<String>,
    /// Resumes that session
    session_id: Option<String>,
    /// worktree: work in a separate git worktree, and leave the user's checkout alone
    pub mode: Option<SessionMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SessionMode {
    Checkout,
    Worktree,
}

pub(crate) enum Selection {
    Project(OfferedProject),
    /// On a runner that has projects. Whether it lies in one of them is yet to be seen.
    Path(ClientId, String),
    Session(RunId),
}

/// The same for a directory that does not exist, and for one that may not be entered.
pub(crate) const NOT_OFFERED: &str =
    "That `client_id` and `path` name no directory that is offered here";

pub(crate) fn invalid(problem: &str) -> Refusal {
    Refusal::new(ErrorKind::InvalidSelector, format!("{problem}. {DISCOVERY}"))
}

impl Args {
    pub(crate) fn parse(arguments: &Value) -> Result<Self, Refusal> {
        let refuse = |message: String| Refusal::new(ErrorKind::InvalidArguments, message);
        let args = Self::deserialize(arguments).map_err(|_| {
            refuse(format!(
                "work_on_project takes `instruction`, a selector, and perhaps `mode` (checkout or worktree), each a \
                 string, and nothing else. {DISCOVERY}"
            ))
        })?;
        if args.instruction.trim().is_empty() || args.instruction.len() > LONGEST_INSTRUCTION {
            return Err(refuse(format!(
                "`instruction` must say what to do, in at most {LONGEST_INSTRUCTION} bytes"
            )));
        }
        Ok(args)
    }

    pub(crate) fn resumes(&self) -> bool {
        self.session_id.is_some()
    }

    pub(crate) fn select(&self, projects: &OfferedProjects) -> Result<Selection, Refusal> {
        let selected = match (&self.project, &self.client_id, &self.path, &self.session_id) {
            (None, None, None, Some(id)) => {
                return id.parse().map(Selection::Session).map_err(|_| Refusal::unknown_session());
            }
            (Some(name), None, None, None) => projects
                .named(name)
                .cloned()
                .map(Selection::Project)
                .ok_or("That is no known project"),
            (None, Some(client), Some(path), None) => {
                let known =
                    projects.0.iter().find(|known| known.names.client_id.as_str() == client);
                known
                    .map(|known| Selection::Path(known.names.client_id.clone(), path.clone()))
                    .ok_or(NOT_OFFERED)
            }
            (None, None, Some(_), None) => Err("`path` came without its `client_id`"),
            (None, Some(_), None, None) => Err("`client_id` came without a `path`"),
            (None, None, None, None) => Err("No project was selected"),
            _ => Err("More than one selector was given, and an empty one counts: leave it out"),
        };
        selected.map_err(invalid)
    }
}
