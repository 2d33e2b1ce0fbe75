//! What can be told of a call before it reaches any session: whether it may be made, and where it has to go.

use probatum_core::{Digest, ErrorKind, Reach, RunId, ToolSpec};
use probatum_gate::Catalogue;
use serde_json::{Map, Value, json};

use crate::recap::WorkOnProject;
use crate::selector::{Args, Mode, Selected};
use crate::{ClientId, Projects, Refusal, notes};

const LIST_PROJECTS: &str = "list_projects";
pub(crate) const SESSION_ID: &str = "session_id";

pub enum Destination {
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
pub struct Menu(Vec<ToolSpec>);

/// `tools`, and those that only a session has.
pub(crate) fn in_session(tools: Catalogue) -> Catalogue {
    tools.with(notes::Post).with(notes::Summary)
}

pub(crate) fn entrance(may_write: bool) -> Catalogue {
    Catalogue::default().with(WorkOnProject { may_write })
}

/// Equal for identical calls.
pub fn identity(tool: &str, arguments: &Map<String, Value>) -> Digest {
    let mut call = json!([tool, arguments]);
    call.sort_all_objects();
    Digest::of(call.to_string())
}

impl Menu {
    /// The tool that begins or resumes a session.
    pub const ENTRANCE: &str = WorkOnProject::NAME;

    pub fn of(tools: Catalogue) -> Self {
        let list_projects = ToolSpec {
            name: LIST_PROJECTS.to_owned(),
            description: "List the projects that can be worked on.".to_owned(),
            parameters: json!({ "type": "object", "properties": {}, "additionalProperties": false }),
            reach: Reach::Looks,
        };
        let in_session = in_session(tools).specs().into_iter().map(|mut tool| {
            tool.parameters["properties"][SESSION_ID] = json!({ "type": "string" });
            let others = tool.parameters["required"].as_array().into_iter().flatten().cloned();
            tool.parameters["required"] =
                Value::from_iter([SESSION_ID.into()].into_iter().chain(others));
            tool
        });
        Self([list_projects].into_iter().chain(entrance(true).specs()).chain(in_session).collect())
    }

    pub fn tools(&self, may_write: bool) -> Vec<ToolSpec> {
        self.0.iter().filter(|tool| may_write || only_reads(tool)).cloned().collect()
    }

    pub fn reach(&self, tool: &str) -> Option<Reach> {
        self.find(tool).map(|tool| tool.reach)
    }

    fn find(&self, name: &str) -> Option<&ToolSpec> {
        self.0.iter().find(|tool| tool.name == name)
    }

    /// `projects` are those that the caller may see.
    pub fn route(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        may_write: bool,
        projects: impl FnOnce() -> Result<Projects, Refusal>,
    ) -> Result<Destination, Refusal> {
        let spec = self.find(tool).ok_or_else(|| {
            let names = Vec::from_iter(self.tools(may_write).into_iter().map(|tool| tool.name));
            Refusal::new(
                ErrorKind::UnknownTool,
                format!("no such tool; there are: {}", names.join(", ")),
            )
        })?;
        let invalid = |message| Err(Refusal::new(ErrorKind::InvalidArguments, message));
        let read_only = || {
            let message = "nothing was done: this connection may only read. The owner can connect it anew, to write";
            Err(Refusal::new(ErrorKind::Denied, message))
        };
        match (tool, arguments.get(SESSION_ID)) {
            _ if !may_write && !only_reads(spec) => read_only(),
            (LIST_PROJECTS, _) if arguments.is_empty() => Ok(Destination::List),
            (LIST_PROJECTS, _) => invalid("list_projects takes no arguments"),
            (WorkOnProject::NAME, _) => {
                let args = Args::parse(&arguments.clone().into())?;
                match args.select(&projects()?)? {
                    Selected::Session(session) => Ok(Destination::Session(session)),
                    _ if !may_write && args.mode == Some(Mode::Worktree) => read_only(),
                    Selected::Project(it) => {
                        Ok(Destination::New { client_id: it.client_id, project: Some(it.path) })
                    }
                    Selected::Path(client_id, _) => {
                        Ok(Destination::New { client_id, project: None })
                    }
                }
            }
            (_, Some(Value::String(session))) => {
                session.parse().map(Destination::Session).map_err(|_| Refusal::unknown_session())
            }
            _ => invalid("`session_id` is required, as the string that work_on_project returned"),
        }
    }
}

fn only_reads(tool: &ToolSpec) -> bool {
    tool.reach == Reach::Looks || tool.name == WorkOnProject::NAME
}
