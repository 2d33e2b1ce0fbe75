//! What can be told of a call before it reaches any session: whether it may be made, and where it has to go.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use probatum_core::{Digest, ErrorKind, Reach, RunId, ToolSpec};
use probatum_gate::Catalogue;
use serde_json::{Map, Value, json};

use crate::session_briefing::WorkOnProject;
use crate::work_on_project_args::{Args, Selection, SessionMode};
use crate::{CallerScope, ClientId, OfferedProjects, Refusal, session_note_tools};

const LIST_PROJECTS: &str = "list_projects";
pub(crate) const SESSION_ID: &str = "session_id";

pub enum CallDestination {
    /// It asks for the list of projects.
    List,
    /// It begins a session on a runner, in the project at this path if it has named one.
    New {
        client_id: ClientId,
        project: Option<String>,
    },
    Session(RunId),
}

/// The tools, as a host is shown them.
#[derive(Clone)]
pub struct ToolMenu {
    built_in: Vec<ToolSpec>,
    /// Each with the local project whose config adds it.
    custom: Vec<(PathBuf, ToolSpec)>,
}

/// The built-in tools, and those that only a session has.
pub(crate) fn session_tools() -> Catalogue {
    probatum_tools::catalogue()
        .with(session_note_tools::PostNote)
        .with(session_note_tools::ReadNotes)
}

/// Equal for identical calls.
pub fn identity(tool: &str, arguments: &Map<String, Value>) -> Digest {
    let mut call = json!([tool, arguments]);
    call.sort_all_objects();
    Digest::of(call.to_string())
}

impl Default for ToolMenu {
    fn default() -> Self {
        let list_projects = ToolSpec {
            name: LIST_PROJECTS.to_owned(),
            description: "List the projects that can be worked on.".to_owned(),
            parameters: json!({ "type": "object", "properties": {}, "additionalProperties": false }),
            reach: Reach::Looks,
        };
        let work_on_project = Catalogue::default().with(WorkOnProject { may_write: true }).specs();
        let in_session = session_tools().specs().into_iter().map(with_session_id);
        let built_in = [list_projects].into_iter().chain(work_on_project).chain(in_session);
        Self { built_in: built_in.collect(), custom: Vec::new() }
    }
}

fn with_session_id(mut tool: ToolSpec) -> ToolSpec {
    tool.parameters["properties"][SESSION_ID] = json!({ "type": "string" });
    let others = tool.parameters["required"].as_array().into_iter().flatten().cloned();
    tool.parameters["required"] = Value::from_iter([SESSION_ID.into()].into_iter().chain(others));
    tool
}

impl ToolMenu {
    /// The tool that begins or resumes a session.
    pub const WORK_ON_PROJECT: &str = WorkOnProject::NAME;

    pub(crate) fn add_custom(&mut self, root: &Path, tools: &Catalogue) {
        self.custom
            .extend(tools.specs().into_iter().map(|tool| (root.to_owned(), with_session_id(tool))));
    }

    /// Those that a caller may use. Of several with one name, the first is shown.
    pub fn tools(&self, scope: &CallerScope) -> Vec<ToolSpec> {
        let mut names = HashSet::new();
        let usable = self
            .seen_in(scope)
            .filter(|tool| names.insert(&tool.name) && (scope.may_write || only_reads(tool)));
        usable.cloned().collect()
    }

    pub fn reach(&self, tool: &str, scope: &CallerScope) -> Option<Reach> {
        self.seen_in(scope).find(|known| known.name == tool).map(|tool| tool.reach)
    }

    fn seen_in(&self, scope: &CallerScope) -> impl Iterator<Item = &ToolSpec> {
        let custom = self.custom.iter().filter(|(root, _)| scope.covers(root));
        self.built_in.iter().chain(custom.map(|(_, tool)| tool))
    }

    /// `projects` are those that the caller may see.
    pub fn route(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        scope: &CallerScope,
        projects: impl FnOnce() -> Result<OfferedProjects, Refusal>,
    ) -> Result<CallDestination, Refusal> {
        let may_write = scope.may_write;
        let spec = self.seen_in(scope).find(|known| known.name == tool).ok_or_else(|| {
            let names = Vec::from_iter(self.tools(scope).into_iter().map(|tool| tool.name));
            let message = format!("no such tool; there are: {}", names.join(", "));
            Refusal::new(ErrorKind::UnknownTool, message)
        })?;
        let invalid = |message| Err(Refusal::new(ErrorKind::InvalidArguments, message));
        let read_only = || {
            let message = "nothing was done: this connection may only read. The owner can connect it anew, to write";
            Err(Refusal::new(ErrorKind::Denied, message))
        };
        match (tool, arguments.get(SESSION_ID)) {
            _ if !may_write && !only_reads(spec) => read_only(),
            (LIST_PROJECTS, _) if arguments.is_empty() => Ok(CallDestination::List),
            (LIST_PROJECTS, _) => invalid("list_projects takes no arguments"),
            (WorkOnProject::NAME, _) => {
                let args = Args::parse(&arguments.clone().into())?;
                match args.select(&projects()?)? {
                    Selection::Session(session) => Ok(CallDestination::Session(session)),
                    _ if !may_write && args.mode == Some(SessionMode::Worktree) => read_only(),
                    Selection::Project(it) => Ok(CallDestination::New {
                        client_id: it.names.client_id,
                        project: Some(it.path),
                    }),
                    Selection::Path(client_id, _) => {
                        Ok(CallDestination::New { client_id, project: None })
                    }
                }
            }
            (_, Some(Value::String(session))) => session
                .parse()
                .map(CallDestination::Session)
                .map_err(|_| Refusal::unknown_session()),
            _ => invalid("`session_id` is required, as the string that work_on_project returned"),
        }
    }
}

fn only_reads(tool: &ToolSpec) -> bool {
    tool.reach == Reach::Looks || tool.name == WorkOnProject::NAME
}
