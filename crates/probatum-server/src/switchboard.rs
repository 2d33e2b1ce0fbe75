//! Takes one caller's calls to the runners that are to make them.

mod dockets;
mod shipping;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dockets::Docket;
use parking_lot::Mutex;
use probatum_core::{Answer, CallId, CallKey, Cancel, ErrorKind, Reach, RunId, ToolSpec};
use probatum_mcp::link::{Errand, Order, fits};
use probatum_mcp::{
    Destination, Line, Menu, Pending, Queue, Reception, Refusal, Reply, Turn, raised,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;

use crate::fleet::{Fleet, Heard, Posted, Runner, Unanswered};
use crate::{Access, Log, Place, Registry, RegistryError};

/// A runner answers within 50 seconds, and hosts commonly give up after 60.
const ANSWER_WITHIN: Duration = Duration::from_secs(55);
const INHERITED: &str = "An identical call was the last that the server had before it restarted, and this is its \
    result. It was done once; to do it again, make the call once more";

/// What all callers share.
pub(crate) struct Exchange {
    pub registry: Arc<Registry>,
    pub fleet: Fleet,
    pub log: Log,
    menu: Menu,
    queue: Arc<Queue>,
    /// The line on which each call's result is awaited.
    attended: Mutex<HashMap<CallKey, Line>>,
    parcels: Mutex<HashSet<CallKey>>,
    runtime: Handle,
}

#[derive(Clone)]
pub(crate) struct Switchboard {
    pub exchange: Arc<Exchange>,
    /// The id of its grant.
    pub caller: String,
    pub access: Access,
}

impl Exchange {
    pub(crate) fn new(registry: Arc<Registry>, fleet: Fleet, menu: Menu, log: Log) -> Self {
        let (queue, attended, parcels) = Default::default();
        Self { registry, fleet, log, menu, queue, attended, parcels, runtime: Handle::current() }
    }
}

impl Reception for Switchboard {
    fn tools(&self) -> Vec<ToolSpec> {
        self.exchange.menu.tools(self.access.may_write)
    }

    fn line_up(&self, arguments: &Map<String, Value>) -> Turn {
        self.exchange.queue.line_up(arguments)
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
        let began = Instant::now();
        let session = arguments.get("session_id").and_then(|id| id.as_str()?.parse::<RunId>().ok());
        let reply = self
            .route(host, tool, arguments, turn, cancel, line)
            .unwrap_or_else(Refusal::into_reply);
        let error = serde_json::from_value::<ErrorKind>(reply.result["error_kind"].clone()).ok();
        let (tool, ms) =
            (self.exchange.menu.reach(tool).map(|_| tool), began.elapsed().as_millis());
        let fields = json!({ "caller": self.caller, "tool": tool, "session": session, "error": error, "ms": ms });
        (self.exchange.log)("call", fields);
        reply
    }

    fn pending(&self, session: RunId, call: CallId) -> Option<Pending> {
        let runner = self.runner_of(session).ok()?;
        let scope = self.access.on(&runner.client_id);
        let pending: Pending =
            self.ask::<Option<_>>(&runner, Order::Question { scope, session, call })??;
        // Else one runner could have a person answer another's question.
        Some(pending).filter(|pending| (pending.session, pending.call) == (session, call))
    }

    fn answer(&self, pending: &Pending, answer: Answer) -> bool {
        self.runner_of(pending.session).is_ok_and(|runner| {
            let scope = self.access.on(&runner.client_id);
            self.ask(&runner, Order::Settle { scope, pending: pending.clone(), answer })
                == Some(true)
        })
    }
}

impl Switchboard {
    fn ask<T: DeserializeOwned>(&self, runner: &Arc<Runner>, order: Order) -> Option<T> {
        self.exchange.runtime.block_on(runner.ask(order, ANSWER_WITHIN)).ok()
    }

    /// A session that is not this caller's to see is as unknown as one that does not exist.
    fn runner_of(&self, session: RunId) -> Result<Arc<Runner>, Refusal> {
        let Exchange { registry, fleet, .. } = &*self.exchange;
        let client_id = match registry.project_of(session)? {
            Some(Place { client_id, path })
                if self.access.on(&client_id).covers(Path::new(&path)) =>
            {
                client_id
            }
            Some(_) => return Err(Refusal::unknown_session()),
            // Any process on this machine may have begun it.
            None => probatum_mcp::ClientId::local(),
        };
        fleet.runner(&client_id)?.ok_or_else(Refusal::unknown_session)
    }

    fn route(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: Turn,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Reply, Refusal> {
        let Exchange { fleet, menu, runtime, .. } = &*self.exchange;
        if !fits(&arguments) {
            let message = "nothing was done: the arguments are too large or nested too deeply";
            return Err(Refusal::new(ErrorKind::TooLarge, message));
        }
        let projects = || Ok(fleet.projects(&self.access)?);
        let (runner, session, project) =
            match menu.route(tool, &arguments, self.access.may_write, projects)? {
                Destination::List => return self.list(),
                Destination::Session(session) => (self.runner_of(session)?, Some(session), None),
                Destination::New { client_id, project } => {
                    (fleet.runner(&client_id)?.ok_or_else(Refusal::unknown_session)?, None, project)
                }
            };
        let mut scope = self.access.on(&runner.client_id);
        scope.paths = project.map(|path| vec![path]).or(scope.paths);

        let patience = turn.wait(ANSWER_WITHIN)?;
        let docket = Docket::open(self, tool, &arguments, session, line)?;
        let errand = Errand {
            host: host.to_owned(),
            tool: tool.to_owned(),
            arguments,
            scope,
            key: Some(docket.key),
        };
        let mut posted = runner.post(Order::Call(errand), patience);
        // The runner keeps the order from here on.
        drop(turn);
        let mut reply =
            runtime.block_on(self.attend(&runner, &mut posted, cancel)).unwrap_or_else(|cause| {
                let may_have_acted = posted.was_sent() && menu.reach(tool) >= Some(Reach::Calls);
                let mut reply = refusal(&runner, cause).into_reply();
                reply.result["state_changed"] = may_have_acted.into();
                reply
            });
        if !reply.result.is_object() {
            return Err(Refusal::new(ErrorKind::RemoteFailed, "the runner's answer made no sense"));
        }
        if tool == Menu::ENTRANCE && reply.result["ok"] == true {
            self.note_entry(&runner, session.unwrap_or(docket.key.session()), &mut reply.result)?;
        }
        if docket.is_inherited && !reply.is_refusal && menu.reach(tool) >= Some(Reach::Calls) {
            reply.result["advice"] = INHERITED.into();
        }
        docket.close(&reply, cancel)?;
        Ok(reply)
    }

    async fn attend(
        &self,
        runner: &Arc<Runner>,
        posted: &mut Posted,
        cancel: &Cancel,
    ) -> Result<Reply, Unanswered> {
        let (mut cancelled, mut is_cancelled) = (pin!(raised(cancel)), false);
        loop {
            tokio::select! {
                heard = posted.next() => match heard? {
                    Heard::Answer(reply) => return Ok(reply),
                    Heard::Shipment(shipment) => self.ship(runner, shipment),
                },
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    if !posted.cancel() {
                        return Err(Unanswered::Offline);
                    }
                }
            }
        }
    }

    fn list(&self) -> Result<Reply, Refusal> {
        let fleet = &self.exchange.fleet;
        let offline = fleet.all()?.into_iter().filter(|(runner, _)| !runner.is_online());
        let offline = HashSet::<_>::from_iter(offline.map(|(runner, _)| runner.client_id.clone()));
        let projects = fleet.projects(&self.access)?.0.into_iter().map(|project| {
            let mut listed = json!(project);
            if offline.contains(&project.client_id) {
                listed["offline"] = true.into();
            }
            listed
        });
        Ok(json!({ "ok": true, "projects": Value::from_iter(projects) }).into())
    }

    /// Notes where the session is, and names its project as this caller's list does. The id is the server's own, so
    /// that no runner can claim another's session.
    fn note_entry(
        &self,
        runner: &Runner,
        session: RunId,
        result: &mut Value,
    ) -> Result<(), Refusal> {
        let projects = self.exchange.fleet.projects(&self.access)?;
        let project = projects.named(result["project_ref"].as_str().unwrap_or_default());
        let project = project.filter(|project| project.client_id == runner.client_id);
        let project = project.ok_or_else(Refusal::unknown_session)?;
        (result["session_id"], result["project"]) = (json!(session), json!(project.project));
        if !runner.client_id.is_local() {
            let place = Place { client_id: runner.client_id.clone(), path: project.path.clone() };
            self.exchange.registry.note_session(session, &place)?;
        }
        Ok(())
    }
}

fn refusal(runner: &Runner, cause: Unanswered) -> Refusal {
    let again = "The identical call gets its result, and never does it twice";
    match cause {
        Unanswered::Refused(refusal) => refusal,
        Unanswered::Offline => Refusal::new(
            ErrorKind::RunnerOffline,
            format!(
                "the runner `{}` is offline, so ask the user to bring it back. {again}",
                runner.client_id
            ),
        ),
        Unanswered::Late => {
            Refusal::new(ErrorKind::StillWorking, format!("the call goes on. {again}"))
        }
        Unanswered::Dropped => {
            Refusal::new(ErrorKind::Interrupted, format!("the server is restarting. {again}"))
        }
    }
}

impl From<RegistryError> for Refusal {
    fn from(error: RegistryError) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}
