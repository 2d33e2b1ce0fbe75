//! The tools as a host calls them, whichever way its calls arrive.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{Answer, CallId, CallKey, Cancel, Content, Reach, RunId, ToolSpec};
use probatum_gate::{Catalogue, Gate, Output, RunError};
use probatum_store::Store;
use probatum_tools::{TransferArtifact, Vigil};
use serde_json::{Map, Value, json};

use crate::courier::Messenger;
use crate::depot::Depot;
use crate::flights::{Flights, Identity, OVERTAKEN};
use crate::link::Errand;
use crate::recap::WorkOnProject;
use crate::routing::{self, SESSION_ID, entrance};
use crate::selector::{self, Args, Mode, NOT_OFFERED, Selected};
use crate::sessions::{Sessions, Visit};
use crate::{
    ClientId, Destination, Line, Menu, Opening, Pending, Queue, Reception, Refusal, Reply, Scope,
    Site, Turn,
};

/// Their results hold only for the files that they saw.
const JUDGES: [&str; 2] = ["finish", "run_checks"];

/// Hosts commonly give up on a call after a minute.
const ANSWER_WITHIN: Duration = Duration::from_secs(50);
const WAIT_FOR_SESSION: Duration = Duration::from_secs(48);

#[derive(Clone)]
pub struct Desk {
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) depot: Arc<Depot>,
    flights: Arc<Flights>,
    queue: Arc<Queue>,
    menu: Arc<Menu>,
    /// The tools that are called within a session.
    tools: Catalogue,
}

impl Reception for Desk {
    fn tools(&self) -> Vec<ToolSpec> {
        self.menu.tools(true)
    }

    fn line_up(&self, arguments: &Map<String, Value>) -> Turn {
        self.queue.line_up(arguments)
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
        let (host, tool, scope) =
            (host.to_owned(), tool.to_owned(), Scope::whole(ClientId::local()));
        self.take(Errand { host, tool, arguments, scope, key: None }, turn, cancel, line)
    }

    fn pending(&self, session: RunId, call: CallId) -> Option<Pending> {
        self.question(&Scope::whole(ClientId::local()), session, call)
    }

    fn answer(&self, pending: &Pending, answer: Answer) -> bool {
        self.settle(&Scope::whole(ClientId::local()), pending, answer)
    }
}

impl Desk {
    /// `roots` are absolute, with every link resolved.
    pub fn new(
        roots: Vec<PathBuf>,
        store: Arc<Store>,
        site: Box<dyn Site>,
        tools: Catalogue,
    ) -> Self {
        Self {
            sessions: Arc::new(Sessions::new(roots, store, site)),
            depot: Arc::default(),
            flights: Flights::new(ANSWER_WITHIN),
            queue: Arc::default(),
            menu: Arc::new(Menu::of(tools.clone())),
            tools: routing::in_session(tools),
        }
    }

    /// Takes no more calls, and leaves every session in order for a later process. Jobs go on, so long as this comes
    /// before the end of the callers' connections, which would cancel their calls.
    pub(crate) fn close(&self) {
        self.flights.ground();
        self.sessions.forget_all();
    }

    pub(crate) fn take(&self, errand: Errand, turn: Turn, cancel: &Cancel, line: &Line) -> Reply {
        let Errand { tool, arguments, scope, key, .. } = &errand;
        let projects = || self.sessions.projects(scope);
        let session = match self.menu.route(tool, arguments, scope.may_write, || Ok(projects())) {
            Ok(Destination::List) => {
                return Output::new(json!({ "projects": projects().0 })).to_json().into();
            }
            Ok(Destination::Session(session)) if tool != WorkOnProject::NAME => Some(session),
            Ok(_) => None,
            Err(refusal) => return refusal.into_reply(),
        };
        let call = key.map_or_else(|| routing::identity(tool, arguments), |key| key.0);
        let (identity, desk) = (Identity { session, call }, self.clone());
        let judged =
            JUDGES.contains(&tool.as_str()).then(|| self.flights.collect(identity)).flatten();
        let changes = self.menu.reach(tool) >= Some(Reach::Calls);
        let work = move |cancel: &Cancel| match session {
            Some(session) => desk.call_in_session(session, errand, judged, turn, cancel),
            None => desk.work_on_project(errand, &turn, cancel),
        };
        let flown = self.flights.fly(identity, changes, cancel, line, |cancel| {
            work(cancel).unwrap_or_else(Refusal::into_reply)
        });
        flown.unwrap_or_else(Refusal::into_reply)
    }

    /// What the call asks, if it still waits for approval.
    pub(crate) fn question(&self, scope: &Scope, session: RunId, call: CallId) -> Option<Pending> {
        let question = self.with_gate(scope, session, |gate| {
            Ok(gate.run().read(|state| state.calls.open.get(&call)?.awaits.clone()))
        });
        let question = question.ok()??;
        let shown = self.sessions.store.get_text(question.shown).ok()?;
        Some(Pending { session, call, question, shown })
    }

    pub(crate) fn settle(&self, scope: &Scope, pending: &Pending, answer: Answer) -> bool {
        let settled = self.with_gate(scope, pending.session, |gate| {
            let journal = gate.run().journal();
            let asked = journal
                .read(|state| Some(state.calls.open.get(&pending.call)?.awaits.as_ref()?.subject));
            (scope.may_write && asked == Some(pending.question.subject))
                .then(|| journal.approve(Some(pending.call), answer))
                .transpose()
        });
        matches!(settled, Ok(Some(_)))
    }

    pub(crate) fn stop(&self, scope: &Scope, session: RunId) -> Result<(), Refusal> {
        self.flights.abort(session);
        self.with_gate(scope, session, Gate::stop)
    }

    fn with_gate<T>(
        &self,
        scope: &Scope,
        session: RunId,
        work: impl FnOnce(&Gate) -> Result<T, RunError>,
    ) -> Result<T, Refusal> {
        let cancel = &Cancel::default();
        self.sessions.with(Visit { session, scope, patience: WAIT_FOR_SESSION, cancel }, work)
    }

    fn work_on_project(
        &self,
        errand: Errand,
        turn: &Turn,
        cancel: &Cancel,
    ) -> Result<Reply, Refusal> {
        let Errand { host, arguments, scope, key, .. } = errand;
        let (arguments, projects) = (arguments.into(), self.sessions.projects(&scope));
        let args = Args::parse(&arguments)?;
        let begin = |directory: Option<&Path>| {
            let found = directory
                .and_then(|directory| Some((self.sessions.root_of(directory)?, directory)));
            let (root, directory) = found.ok_or_else(|| selector::invalid(NOT_OFFERED))?;
            self.sessions.begin(&Opening {
                root,
                directory,
                in_worktree: args.mode == Some(Mode::Worktree),
                instruction: &args.instruction,
                host: &host,
                id: key.map(CallKey::session),
            })
        };
        let session = match args.select(&projects)? {
            Selected::Project(project) => begin(Some(&project.root))?,
            Selected::Path(_, path) => begin(projects.enter(Path::new(&path)).as_deref())?,
            Selected::Session(session) => session,
        };

        let (_, directory) = self.sessions.home(session, &scope)?;
        let entered =
            self.sessions.with(visit_in_turn(session, &scope, turn, cancel)?, |gate| {
                let is_checkout = gate.run().workspace().root() == directory;
                if args.mode.is_some_and(|wanted| (wanted == Mode::Checkout) != is_checkout) {
                    return Ok(None);
                }
                if let Some(earlier) = key.map(|key| gate.earlier(key)).transpose()?.flatten() {
                    return Ok(Some(earlier.result));
                }
                if scope.may_write {
                    gate.lift_stop()?;
                }
                gate.offering(entrance(scope.may_write))
                    .call(WorkOnProject::NAME, arguments, key)
                    .map(Some)
            })?;
        let mut result = entered
            .ok_or_else(|| selector::invalid("A session keeps the `mode` that it began with"))?;
        if let (Value::Object(result), Value::Object(names)) =
            (&mut result, json!(projects.holding(&directory)))
        {
            for (name, value) in names {
                result.entry(name).or_insert(value);
            }
        }
        Ok(result.into())
    }

    /// `judged` is the result of the same call of a judge, which its caller never got.
    fn call_in_session(
        &self,
        session: RunId,
        Errand { tool, mut arguments, scope, key, .. }: Errand,
        judged: Option<Reply>,
        mut turn: Turn,
        cancel: &Cancel,
    ) -> Result<Reply, Refusal> {
        arguments.shift_remove(SESSION_ID);
        let (arguments, mut tools) = (Value::from(arguments), self.tools.clone());
        if tools.reach(&tool) == Some(Reach::Calls) || tool == TransferArtifact::NAME {
            let messenger = Messenger { desk: self.clone(), scope: scope.clone(), key };
            tools = tools.with(TransferArtifact { courier: Some(Arc::new(messenger)) });
        }
        // A `job_wait` leaves the session to other calls while it waits, since its job may be waiting for one of them.
        if tool == Vigil::TOOL
            && let Some(vigil) =
                self.sessions.with(visit_in_turn(session, &scope, &turn, cancel)?, |gate| {
                    Ok(Vigil::of(gate.run(), &tools, &arguments))
                })?
        {
            drop(turn);
            tools = vigil.keep(cancel, tools);
            turn = self.queue.join(Some(session));
        }
        self.sessions.with(visit_in_turn(session, &scope, &turn, cancel)?, |gate| {
            if let Some(judged) = judged
                && judged.tree == Some(gate.run().tree()?)
            {
                return Ok(judged);
            }
            let mut result = call_once(&gate.offering(tools), &tool, arguments, key)?;
            if let Some(Value::Object(next)) = result.get_mut("next") {
                next.insert(SESSION_ID.to_owned(), json!(session));
            }
            let tree = gate.run().read(|state| state.timeline.latest.map(|seen| seen.tree));
            let image = gate.run().image_in(&result)?;
            Ok(Reply { tree, ..result.into() }.with_image(image))
        })
    }
}

/// Makes the call, unless the record has a result under its key that still holds.
pub(crate) fn call_once(
    gate: &Gate,
    tool: &str,
    arguments: Value,
    key: Option<CallKey>,
) -> Result<Value, RunError> {
    let is_judge = JUDGES.contains(&tool);
    let known = key.filter(|key| gate.run().read(|state| state.calls.by_key.contains_key(key)));
    if is_judge && known.is_some() {
        gate.run().tree()?;
    }
    match known.map(|key| gate.earlier(key)).transpose()?.flatten() {
        Some(mut earlier) if !is_judge || earlier.has_same_files && !earlier.is_overtaken => {
            if earlier.is_overtaken {
                earlier.result["advice"] = OVERTAKEN.into();
            }
            Ok(earlier.result)
        }
        _ => gate.call(tool, arguments, key),
    }
}

fn visit_in_turn<'a>(
    session: RunId,
    scope: &'a Scope,
    turn: &Turn,
    cancel: &'a Cancel,
) -> Result<Visit<'a>, Refusal> {
    Ok(Visit { session, scope, patience: turn.wait(WAIT_FOR_SESSION)?, cancel })
}
