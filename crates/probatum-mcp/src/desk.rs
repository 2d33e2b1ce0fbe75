//! The tools as a host calls them, whichever way its calls arrive.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Answer, CallId, Cancel, Content, Digest, ErrorKind, Reach, RunId, ToolSpec};
use probatum_gate::{Catalogue, Journal, Output};
use probatum_store::Store;
use probatum_tools::{Courier, TransferArtifact, Vigil};
use serde_json::{Map, Value, json};

use crate::flights::{Flights, Identity};
use crate::notes;
use crate::projects::Projects;
use crate::queue::{Queue, Turn};
use crate::recap::WorkOnProject;
use crate::reception::{Line, Pending, Reception, Reply};
use crate::refusal::Refusal;
use crate::selector::{self, Args, Mode, Selected};
use crate::sessions::{Sessions, Visit};
use crate::site::{Opening, Site};

const LIST_PROJECTS: &str = "list_projects";
const SESSION_ID: &str = "session_id";
/// Their results hold only for the files that they saw.
const JUDGES: [&str; 2] = ["finish", "run_checks"];

/// Hosts commonly give up on a call after a minute.
const ANSWER_WITHIN: Duration = Duration::from_secs(50);
const WAIT_FOR_SESSION: Duration = Duration::from_secs(48);
/// Two sessions that send to each other at once must not wait for each other for long.
const WAIT_FOR_DESTINATION: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Desk {
    sessions: Arc<Sessions>,
    flights: Arc<Flights>,
    queue: Arc<Queue>,
    /// The tools that are called within a session.
    tools: Catalogue,
}

impl Desk {
    /// `roots` are absolute, with every link resolved.
    pub fn new(
        roots: Vec<PathBuf>,
        store: Arc<Store>,
        site: Box<dyn Site>,
        tools: Catalogue,
    ) -> Self {
        let sessions = Arc::new(Sessions::new(Projects::new(roots), store, site));
        let courier = TransferArtifact { courier: Some(sessions.clone()) };
        let tools = tools.with(courier).with(notes::Post).with(notes::Summary);
        Self { sessions, flights: Flights::new(ANSWER_WITHIN), queue: Arc::default(), tools }
    }
}

impl Reception for Desk {
    fn tools(&self) -> Vec<ToolSpec> {
        let list_projects = ToolSpec {
            name: LIST_PROJECTS.to_owned(),
            description: "List the projects that can be worked on.".to_owned(),
            parameters: json!({ "type": "object", "properties": {}, "additionalProperties": false }),
            reach: Reach::Looks,
        };
        let in_session = self.tools.specs().into_iter().map(|mut tool| {
            tool.parameters["properties"][SESSION_ID] = json!({ "type": "string" });
            let others = tool.parameters["required"].as_array().into_iter().flatten().cloned();
            tool.parameters["required"] =
                [SESSION_ID.into()].into_iter().chain(others).collect::<Vec<Value>>().into();
            tool
        });
        [list_projects].into_iter().chain(entrance().specs()).chain(in_session).collect()
    }

    fn line_up(&self, arguments: &Map<String, Value>) -> Turn {
        self.queue.join(arguments.get(SESSION_ID).and_then(|id| id.as_str()?.parse().ok()))
    }

    fn call(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: Turn,
        cancel: &Cancel,
        line: &Line,
    ) -> Reply {
        let result = match tool {
            LIST_PROJECTS if arguments.is_empty() => {
                Ok(Output::new(json!({ "projects": self.sessions.projects })).to_json().into())
            }
            LIST_PROJECTS => {
                Err(Refusal::new(ErrorKind::InvalidArguments, "list_projects takes no arguments"))
            }
            WorkOnProject::NAME => self.work_on_project(host, arguments.into(), turn, cancel, line),
            _ => self.call_in_session(tool, arguments, turn, cancel, line),
        };
        result.unwrap_or_else(Refusal::into_reply)
    }

    fn pending(&self, session: RunId, call: CallId) -> Option<Pending> {
        let question = self.with_journal(session, |journal| {
            Ok(journal.read(|state| state.calls.open.get(&call)?.awaits.clone()))
        });
        let question = question.ok()??;
        Some(Pending {
            session,
            call,
            shown: self.sessions.store.get_text(question.shown).ok()?,
            question,
        })
    }

    fn answer(&self, pending: &Pending, answer: Answer) -> bool {
        let settled = self.with_journal(pending.session, |journal| {
            let asked = journal
                .read(|state| Some(state.calls.open.get(&pending.call)?.awaits.as_ref()?.subject));
            (asked == Some(pending.question.subject))
                .then(|| journal.approve(Some(pending.call), answer))
                .transpose()
        });
        matches!(settled, Ok(Some(_)))
    }

    fn close(&self) {
        self.flights.ground();
        self.sessions.forget_all();
    }
}

impl Desk {
    fn with_journal<T>(
        &self,
        session: RunId,
        work: impl FnOnce(&Journal) -> Result<T, probatum_gate::RunError>,
    ) -> Result<T, Refusal> {
        let visit = Visit { session, patience: WAIT_FOR_SESSION, cancel: &Cancel::default() };
        self.sessions.with(visit, |gate| work(gate.run().journal()))
    }

    fn work_on_project(
        &self,
        host: &str,
        arguments: Value,
        turn: Turn,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Reply, Refusal> {
        let args = Args::parse(&arguments)?;
        let selected = args.select(&self.sessions.projects)?;
        let (sessions, host) = (Arc::clone(&self.sessions), host.to_owned());
        self.flights.fly(
            identity(None, WorkOnProject::NAME, &arguments),
            false,
            cancel,
            line,
            move |cancel| {
                let session = match selected {
                    Selected::Directory(directory) => begin(&sessions, &host, &args, &directory),
                    Selected::Session(session) => Ok(session),
                };
                session
                    .and_then(|session| visit_in_turn(session, &turn, cancel))
                    .and_then(|visit| enter(&sessions, visit, args.mode, arguments))
                    .unwrap_or_else(Refusal::into_reply)
            },
        )
    }

    fn call_in_session(
        &self,
        tool: &str,
        mut arguments: Map<String, Value>,
        turn: Turn,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Reply, Refusal> {
        let reach = self.tools.reach(tool).ok_or_else(|| {
            let names: Vec<_> = self.tools().into_iter().map(|tool| tool.name).collect();
            Refusal::new(
                ErrorKind::UnknownTool,
                format!("no such tool; there are: {}", names.join(", ")),
            )
        })?;
        let Some(Value::String(session)) = arguments.shift_remove(SESSION_ID) else {
            let message = "`session_id` is required, as the string that work_on_project returned";
            return Err(Refusal::new(ErrorKind::InvalidArguments, message));
        };
        let session: RunId = session.parse().map_err(|_| Refusal::unknown_session())?;
        let (desk, tool, arguments) = (self.clone(), tool.to_owned(), Value::from(arguments));
        let identity = identity(Some(session), &tool, &arguments);
        let judged =
            JUDGES.contains(&tool.as_str()).then(|| self.flights.collect(identity)).flatten();
        let work = move |cancel: &Cancel| {
            let (turn, tools) = desk.wait_outside(session, &tool, &arguments, turn, cancel)?;
            desk.sessions.with(visit_in_turn(session, &turn, cancel)?, |gate| {
                if let Some(judged) = judged
                    && judged.tree == Some(gate.run().tree()?)
                {
                    return Ok(judged);
                }
                let mut result = gate.offering(tools).call(&tool, arguments)?;
                if let Some(Value::Object(next)) = result.get_mut("next") {
                    next.insert(SESSION_ID.to_owned(), json!(session));
                }
                let tree = gate.run().read(|state| state.timeline.latest.map(|seen| seen.tree));
                Ok(Reply { image: gate.run().image_in(&result)?, result, tree })
            })
        };
        self.flights.fly(identity, reach >= Reach::Calls, cancel, line, |cancel| {
            work(cancel).unwrap_or_else(Refusal::into_reply)
        })
    }

    /// A `job_wait` leaves the session to other calls while it waits, since its job may be waiting for one of them.
    /// Returns the turn and the tools that the call is then made with.
    fn wait_outside(
        &self,
        session: RunId,
        tool: &str,
        arguments: &Value,
        turn: Turn,
        cancel: &Cancel,
    ) -> Result<(Turn, Catalogue), Refusal> {
        let tools = self.tools.clone();
        if tool == Vigil::TOOL
            && let Some(vigil) =
                self.sessions.with(visit_in_turn(session, &turn, cancel)?, |gate| {
                    Ok(Vigil::of(gate.run(), &tools, arguments))
                })?
        {
            drop(turn);
            let tools = vigil.keep(cancel, tools);
            return Ok((self.queue.join(Some(session)), tools));
        }
        Ok((turn, tools))
    }
}

fn visit_in_turn<'a>(
    session: RunId,
    turn: &Turn,
    cancel: &'a Cancel,
) -> Result<Visit<'a>, Refusal> {
    Ok(Visit { session, patience: turn.wait(WAIT_FOR_SESSION)?, cancel })
}

fn entrance() -> Catalogue {
    Catalogue::default().with(WorkOnProject)
}

fn identity(session: Option<RunId>, tool: &str, arguments: &Value) -> Identity {
    let mut call = json!([tool, arguments]);
    call.sort_all_objects();
    Identity { session, call: Digest::of(call.to_string()) }
}

fn begin(sessions: &Sessions, host: &str, args: &Args, directory: &Path) -> Result<RunId, Refusal> {
    let project = sessions
        .projects
        .holding(directory)
        .ok_or_else(|| selector::invalid("That is no known project"))?;
    let in_worktree = args.mode == Some(Mode::Worktree);
    sessions.begin(&Opening {
        root: &project.root,
        directory,
        in_worktree,
        instruction: &args.instruction,
        host,
    })
}

fn enter(
    sessions: &Sessions,
    visit: Visit<'_>,
    wanted: Option<Mode>,
    arguments: Value,
) -> Result<Reply, Refusal> {
    let (project, directory) = sessions.home(visit.session)?;
    let entered = sessions.with(visit, |gate| {
        let mode = if gate.run().workspace().root() == directory {
            Mode::Checkout
        } else {
            Mode::Worktree
        };
        let is_as_wanted = wanted.is_none_or(|wanted| wanted == mode);
        is_as_wanted
            .then(|| gate.offering(entrance()).call(WorkOnProject::NAME, arguments))
            .transpose()
    })?;
    let mut result = entered
        .ok_or_else(|| selector::invalid("A session keeps the `mode` that it began with"))?;
    if let (Value::Object(result), Value::Object(names)) = (&mut result, json!(project)) {
        for (name, value) in names {
            result.entry(name).or_insert(value);
        }
    }
    Ok(result.into())
}

impl Courier for Sessions {
    fn call(
        &self,
        session: &str,
        tools: Catalogue,
        tool: &str,
        arguments: Value,
        cancel: &Cancel,
    ) -> Value {
        let deliver = |session| {
            let visit = Visit { session, patience: WAIT_FOR_DESTINATION, cancel };
            self.with(visit, |gate| gate.offering(tools).call(tool, arguments))
        };
        let session = session.parse().map_err(|_| Refusal::unknown_session());
        session.and_then(deliver).unwrap_or_else(|refusal| refusal.into_reply().result)
    }
}
