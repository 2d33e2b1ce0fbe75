//! Takes one caller's calls to the runners that are to make them.

mod idempotency;
mod transfers;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use idempotency::AssignedKey;
use parking_lot::Mutex;
use probatum_core::{ApprovalAnswer, CallId, CallKey, Cancel, ErrorKind, Reach, RunId, ToolSpec};
use probatum_gate::CallResult;
use probatum_mcp::{
    CallDestination, CallHandler, CallQueue, CallerScope, ClientId, HostCall, HostReply,
    OfferedProject, PendingApproval, ProjectNames, QueuePlace, Refusal, ReplyChannel, ToolMenu,
    raised,
};
use probatum_remote::link::{RunnerRequest, fits};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;

use crate::runners::{NoAnswer, Runner, RunnerMessage, Runners, SentRequest};
use crate::{Access, Log, Registry, RegistryError, RunnerProject};

/// A runner answers within 50 seconds, and hosts commonly give up after 60.
const ANSWER_WITHIN: Duration = Duration::from_secs(55);
const INHERITED: &str = "An identical call was the last that the server had before it restarted, and this is its \
    result. It was done once; to do it again, make the call once more";

/// What all callers share.
pub(crate) struct SharedByRouters {
    pub registry: Arc<Registry>,
    pub runners: Runners,
    pub log: Log,
    menu: ToolMenu,
    queue: Arc<CallQueue>,
    /// The channel on which each call's result is awaited.
    awaited: Mutex<HashMap<CallKey, ReplyChannel>>,
    transfers: Mutex<HashSet<CallKey>>,
    runtime: Handle,
}

#[derive(Clone)]
pub(crate) struct CallRouter {
    pub routing: Arc<SharedByRouters>,
    /// The id of its grant.
    pub caller: String,
    pub access: Access,
}

#[derive(Serialize)]
struct ProjectList {
    projects: Vec<ListedProject>,
}

#[derive(Serialize)]
struct ListedProject {
    #[serde(flatten)]
    project: OfferedProject,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    offline: bool,
}

#[derive(Serialize)]
struct SessionReplyFields<'a> {
    session_id: RunId,
    project: &'a str,
}

impl SharedByRouters {
    pub(crate) fn new(registry: Arc<Registry>, runners: Runners, menu: ToolMenu, log: Log) -> Self {
        let (queue, awaited, transfers) = Default::default();
        Self { registry, runners, log, menu, queue, awaited, transfers, runtime: Handle::current() }
    }
}

impl CallHandler for CallRouter {
    fn tools(&self) -> Vec<ToolSpec> {
        self.routing.menu.tools(&self.local_scope())
    }

    fn line_up(&self, arguments: &Map<String, Value>) -> QueuePlace {
        self.routing.queue.line_up(arguments)
    }

    fn call(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: QueuePlace,
        cancel: &Cancel,
        channel: &ReplyChannel,
    ) -> HostReply {
        let began = Instant::now();
        let session = arguments.get("session_id").and_then(|id| id.as_str()?.parse::<RunId>().ok());
        let reply = self
            .route(host, tool, arguments, turn, cancel, channel)
            .unwrap_or_else(Refusal::into_reply);
        let error = reply.result.error_kind();
        let tool = self.routing.menu.reach(tool, &self.local_scope()).map(|_| tool);
        let ms = began.elapsed().as_millis();
        let fields = json!({ "caller": self.caller, "tool": tool, "session": session, "error": error, "ms": ms });
        (self.routing.log)("call", fields);
        reply
    }

    fn pending(&self, session: RunId, call: CallId) -> Option<PendingApproval> {
        let runner = self.runner_of(session).ok()?;
        let scope = self.access.on(&runner.client_id);
        let pending: PendingApproval =
            self.ask::<Option<_>>(&runner, RunnerRequest::Question { scope, session, call })??;
        // Otherwise a runner could trick a person into answering another runner's question.
        Some(pending).filter(|pending| (pending.session, pending.call) == (session, call))
    }

    fn answer(&self, pending: &PendingApproval, answer: ApprovalAnswer) -> bool {
        self.runner_of(pending.session).is_ok_and(|runner| {
            let scope = self.access.on(&runner.client_id);
            self.ask(&runner, RunnerRequest::Settle { scope, pending: pending.clone(), answer })
                == Some(true)
        })
    }
}

impl CallRouter {
    /// Only the server's own projects add tools to its menu.
    fn local_scope(&self) -> CallerScope {
        self.access.on(&ClientId::local())
    }

    fn ask<T: DeserializeOwned>(&self, runner: &Arc<Runner>, order: RunnerRequest) -> Option<T> {
        self.routing.runtime.block_on(runner.ask(order, ANSWER_WITHIN)).ok()
    }

    /// A session outside the caller's access gets the same refusal as one that does not exist.
    fn runner_of(&self, session: RunId) -> Result<Arc<Runner>, Refusal> {
        let client_id = match self.routing.registry.project_of(session)? {
            Some(it) if self.access.on(&it.client_id).covers(Path::new(&it.path)) => it.client_id,
            Some(_) => return Err(Refusal::unknown_session()),
            // Any process on this machine may have begun it.
            None => ClientId::local(),
        };
        self.runner(&client_id)
    }

    fn runner(&self, client_id: &ClientId) -> Result<Arc<Runner>, Refusal> {
        self.routing.runners.runner(client_id)?.ok_or_else(Refusal::unknown_session)
    }

    fn route(
        &self,
        host: &str,
        tool: &str,
        arguments: Map<String, Value>,
        turn: QueuePlace,
        cancel: &Cancel,
        channel: &ReplyChannel,
    ) -> Result<HostReply, Refusal> {
        let SharedByRouters { runners, menu, runtime, .. } = &*self.routing;
        if !fits(&arguments) {
            let message = "nothing was done: the arguments are too large or nested too deeply";
            return Err(Refusal::new(ErrorKind::TooLarge, message));
        }
        let projects = || Ok(runners.projects(&self.access)?);
        let destination = menu.route(tool, &arguments, &self.local_scope(), projects)?;
        let (runner, session, project) = match destination {
            CallDestination::List => return self.list(),
            CallDestination::Session(session) => (self.runner_of(session)?, Some(session), None),
            CallDestination::New { client_id, project } => {
                (self.runner(&client_id)?, None, project)
            }
        };
        let mut scope = self.access.on(&runner.client_id);
        scope.paths = project.map(|path| vec![path]).or(scope.paths);

        let can_change = menu.reach(tool, &self.local_scope()) >= Some(Reach::Calls);
        let timeout = turn.wait(ANSWER_WITHIN)?;
        let assigned = AssignedKey::open(self, tool, &arguments, session, channel)?;
        let key = Some(assigned.key);
        let call = HostCall { host: host.to_owned(), tool: tool.to_owned(), arguments, scope, key };
        let mut sent = runner.post(RunnerRequest::Call(call), timeout);
        // The runner keeps the order from here on.
        drop(turn);
        let mut reply =
            runtime.block_on(self.attend(&runner, &mut sent, cancel)).unwrap_or_else(|cause| {
                let may_have_acted = sent.was_sent && can_change;
                let mut reply = refusal(&runner, cause).into_reply();
                reply.result.failure.iter_mut().for_each(|it| it.state_changed = may_have_acted);
                reply
            });
        if tool == ToolMenu::WORK_ON_PROJECT && reply.result.failure.is_none() {
            reply.result =
                self.note_entry(&runner, session.unwrap_or(assigned.key.session()), reply.result)?;
        }
        if assigned.is_inherited && !reply.is_refusal && can_change {
            reply.result.advice = Some(INHERITED.to_owned());
        }
        assigned.close(&reply, cancel)?;
        Ok(reply)
    }

    async fn attend(
        &self,
        runner: &Arc<Runner>,
        sent: &mut SentRequest,
        cancel: &Cancel,
    ) -> Result<HostReply, NoAnswer> {
        let (mut cancelled, mut is_cancelled) = (pin!(raised(cancel)), false);
        loop {
            tokio::select! {
                heard = sent.next() => match heard? {
                    RunnerMessage::Answer(reply) => return Ok(reply),
                    RunnerMessage::Transfer(transfer) => self.start_transfer(runner, transfer),
                },
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    if !sent.cancel() {
                        return Err(NoAnswer::Offline);
                    }
                }
            }
        }
    }

    fn list(&self) -> Result<HostReply, Refusal> {
        let runners = &self.routing.runners;
        let offline = runners.all()?.into_iter().filter(|(runner, _)| !runner.is_online());
        let offline = HashSet::<_>::from_iter(offline.map(|(runner, _)| runner.client_id.clone()));
        let projects = runners.projects(&self.access)?.0.into_iter().map(|project| ListedProject {
            offline: offline.contains(&project.names.client_id),
            project,
        });
        Ok(CallResult::of(ProjectList { projects: projects.collect() }).into())
    }

    /// Notes where the session is, and names its project as this caller's list does. The id is the server's own, so
    /// that no runner can claim another's session.
    fn note_entry(
        &self,
        runner: &Runner,
        session: RunId,
        result: CallResult,
    ) -> Result<CallResult, Refusal> {
        let projects = self.routing.runners.projects(&self.access)?;
        let project =
            result.fields().and_then(|names: ProjectNames| projects.named(&names.project_ref));
        let project = project.filter(|project| project.names.client_id == runner.client_id);
        let project = project.ok_or_else(Refusal::unknown_session)?;

        if !runner.client_id.is_local() {
            let place =
                RunnerProject { client_id: runner.client_id.clone(), path: project.path.clone() };
            self.routing.registry.note_session(session, &place)?;
        }
        Ok(result.with(SessionReplyFields { session_id: session, project: &project.names.project }))
    }
}

fn refusal(runner: &Runner, cause: NoAnswer) -> Refusal {
    let again = "The identical call gets its result, and never does it twice";
    let name = &runner.client_id;
    let (kind, problem) = match cause {
        NoAnswer::Refused(refusal) => return refusal,
        NoAnswer::Offline => (
            ErrorKind::RunnerOffline,
            format!("the runner `{name}` is offline, so ask the user to bring it back"),
        ),
        NoAnswer::Late => (ErrorKind::StillWorking, "the call goes on".to_owned()),
        NoAnswer::Dropped => (ErrorKind::Interrupted, "the server is restarting".to_owned()),
    };
    Refusal::new(kind, format!("{problem}. {again}"))
}

impl From<RegistryError> for Refusal {
    fn from(error: RegistryError) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}
