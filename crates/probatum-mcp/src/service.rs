//! The tools as a host calls them, whichever way its calls arrive.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use probatum_core::{
    ApprovalAnswer, CallId, CallKey, Caller, Cancel, ContentStore, Reach, RunId, StoredImage,
    ToolSpec,
};
use probatum_runtime::{
    CallResult, Catalogue, Failure, NewSession, OpenRun, RunError, SessionOpener,
};
use probatum_store::Store;
use probatum_tools::{DetachedWait, TransferArtifact};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::in_flight::InFlightCalls;
use crate::routing::{self, SESSION_ID};
use crate::session_briefing::WorkOnProject;
use crate::session_cache::SessionAccess;
use crate::transfer::SessionTransfers;
use crate::work_on_project_args::{self, Args, NOT_OFFERED, Selection, SessionMode};
use crate::{
    CallDestination, CallHandler, CallQueue, CallerScope, ClientId, HostCall, HostReply,
    OfferedProject, PendingApproval, QueuePlace, Refusal, RemoteSessions, ReplyChannel,
    SessionCache, ToolMenu,
};

/// Hosts commonly give up on a call after a minute.
const ANSWER_WITHIN: Duration = Duration::from_secs(50);
const WAIT_FOR_SESSION: Duration = Duration::from_secs(48);

#[derive(Clone)]
pub struct SessionService {
    pub cache: Arc<SessionCache>,
    pub menu: Arc<ToolMenu>,
    in_flight: Arc<InFlightCalls>,
    queue: Arc<CallQueue>,
    /// The built-in tools that are called within a session.
    tools: Catalogue,
}

#[derive(Serialize)]
struct ProjectList {
    projects: Vec<OfferedProject>,
}

/// The fields of a result that has another page, and of one that has an image.
#[derive(Serialize, Deserialize)]
struct PagingFields {
    next: Map<String, Value>,
}

#[derive(Deserialize)]
struct ImageField {
    image: StoredImage,
}

impl CallHandler for SessionService {
    fn tools(&self) -> Vec<ToolSpec> {
        self.menu.tools(&CallerScope::whole(ClientId::local()))
    }

    fn line_up(&self, arguments: &Map<String, Value>) -> QueuePlace {
        self.queue.line_up(arguments)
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
        let (host, tool, scope) =
            (host.to_owned(), tool.to_owned(), CallerScope::whole(ClientId::local()));
        self.take(HostCall { host, tool, arguments, scope, key: None }, turn, cancel, channel, None)
    }

    fn pending(&self, session: RunId, call: CallId) -> Option<PendingApproval> {
        self.question(&CallerScope::whole(ClientId::local()), session, call)
    }

    fn answer(&self, pending: &PendingApproval, answer: ApprovalAnswer) -> bool {
        self.settle(&CallerScope::whole(ClientId::local()), pending, answer)
    }
}

impl SessionService {
    /// Refuses a project in which no session could begin.
    pub fn new(
        hosting: SessionOpener,
        projects: &[probatum_runtime::Project],
        store: Arc<Store>,
    ) -> Result<Self, Failure> {
        let mut menu = ToolMenu::default();
        for project in projects {
            menu.add_custom(&project.root, &hosting.check(project)?);
        }
        let roots = projects.iter().map(|project| project.root.clone()).collect();
        Ok(Self {
            cache: Arc::new(SessionCache::new(roots, store, hosting)),
            menu: menu.into(),
            in_flight: InFlightCalls::new(ANSWER_WITHIN),
            queue: Arc::default(),
            tools: routing::session_tools(),
        })
    }

    /// Takes no more calls, and leaves every session in order for a later process. Jobs go on, so long as this comes
    /// before the end of the callers' connections, which would cancel their calls.
    pub fn close(&self) {
        self.in_flight.close();
        self.cache.forget_all();
    }

    /// `remote` reaches the sessions on other machines, for a call that came through a server.
    pub fn take(
        &self,
        call: HostCall,
        turn: QueuePlace,
        cancel: &Cancel,
        channel: &ReplyChannel,
        remote: Option<Arc<dyn RemoteSessions>>,
    ) -> HostReply {
        let projects = || self.cache.projects(&call.scope);
        let session =
            match self.menu.route(&call.tool, &call.arguments, &call.scope, || Ok(projects())) {
                Ok(CallDestination::List) => {
                    return CallResult::of(ProjectList { projects: projects().0 }).into();
                }
                Ok(CallDestination::Session(session)) if call.tool != WorkOnProject::NAME => {
                    Some(session)
                }
                Ok(_) => None,
                Err(refusal) => return refusal.into_reply(),
            };
        let service = self.clone();
        let reply = self.in_flight.run(call, session, cancel, channel, move |call, key, cancel| {
            let reply = match session {
                Some(session) => {
                    let scope = call.scope.clone();
                    let transfers =
                        SessionTransfers { service: service.clone(), scope, key, remote };
                    service.call_in_session(session, call, transfers, turn, cancel)
                }
                None => service.work_on_project(call, key, &turn, cancel),
            };
            reply.unwrap_or_else(Refusal::into_reply)
        });
        reply.unwrap_or_else(Refusal::into_reply)
    }

    /// What the call asks, if it still waits for approval.
    pub fn question(
        &self,
        scope: &CallerScope,
        session: RunId,
        call: CallId,
    ) -> Option<PendingApproval> {
        let question = self.with_run(scope, session, |run| {
            Ok(run.view().read(|state| state.calls.open.get(&call)?.awaits.clone()))
        });
        let question = question.ok()??;
        let shown = self.cache.store.get_text(question.shown).ok()?;
        Some(PendingApproval { session, call, question, shown })
    }

    pub fn settle(
        &self,
        scope: &CallerScope,
        pending: &PendingApproval,
        answer: ApprovalAnswer,
    ) -> bool {
        let PendingApproval { session, call, ref question, .. } = *pending;
        let settle = |run: &OpenRun| {
            Ok(run.project.answer_exactly(session, call, question.subject, answer.into()))
        };
        scope.may_write && matches!(self.with_run(scope, session, settle), Ok(Ok(true)))
    }

    pub fn stop(&self, scope: &CallerScope, session: RunId) -> Result<(), Refusal> {
        self.in_flight.abort(session);
        self.with_run(scope, session, OpenRun::stop)
    }

    fn with_run<T>(
        &self,
        scope: &CallerScope,
        session: RunId,
        work: impl FnOnce(&OpenRun) -> Result<T, RunError>,
    ) -> Result<T, Refusal> {
        let cancel = &Cancel::default();
        self.cache.with(SessionAccess { session, scope, timeout: WAIT_FOR_SESSION, cancel }, work)
    }

    fn work_on_project(
        &self,
        HostCall { host, arguments, scope, .. }: HostCall,
        key: CallKey,
        turn: &QueuePlace,
        cancel: &Cancel,
    ) -> Result<HostReply, Refusal> {
        let (arguments, projects) = (arguments.into(), self.cache.projects(&scope));
        let args = Args::parse(&arguments)?;
        let begin = |directory: Option<&Path>| {
            let found =
                directory.and_then(|directory| Some((self.cache.root_of(directory)?, directory)));
            let (root, directory) =
                found.ok_or_else(|| work_on_project_args::invalid(NOT_OFFERED))?;
            self.cache.begin(&NewSession {
                root,
                directory,
                in_worktree: args.mode == Some(SessionMode::Worktree),
                instruction: &args.instruction,
                host: &host,
                id: Some(key.session()),
            })
        };
        let session = match args.select(&projects)? {
            Selection::Project(project) => begin(Some(&project.root))?,
            Selection::Path(_, path) => begin(projects.enter(Path::new(&path)).as_deref())?,
            Selection::Session(session) => session,
        };

        let (_, directory) = self.cache.home(session, &scope)?;
        let entered = self.cache.with(access_in_turn(session, &scope, turn, cancel)?, |run| {
            if args.mode.is_some_and(|wanted| {
                (wanted == SessionMode::Checkout) != run.project.worktree.is_none()
            }) {
                return Ok(None);
            }
            // A repeat of an earlier call must not lift a stop that came after that.
            if scope.may_write && !run.view().read(|state| state.calls.by_key.contains_key(&key)) {
                run.lift_stop()?;
            }
            let tools = Catalogue::default().with(WorkOnProject { may_write: scope.may_write });
            run.call(Caller::Host, tools, WorkOnProject::NAME, arguments, Some(key)).map(Some)
        })?;
        let result = entered.ok_or_else(|| {
            work_on_project_args::invalid("A session keeps the `mode` that it began with")
        })?;
        Ok(result.with(projects.holding(&directory).map(|project| &project.names)).into())
    }

    fn call_in_session(
        &self,
        session: RunId,
        HostCall { tool, mut arguments, scope, .. }: HostCall,
        transfers: SessionTransfers,
        mut turn: QueuePlace,
        cancel: &Cancel,
    ) -> Result<HostReply, Refusal> {
        arguments.shift_remove(SESSION_ID);
        let (arguments, mut tools, key) =
            (Value::from(arguments), self.tools.clone(), transfers.key);
        if tools.reach(&tool) == Some(Reach::Calls) || tool == TransferArtifact::NAME {
            tools = tools.with(TransferArtifact { transfer: Some(Arc::new(transfers)) });
        }
        // A `job_wait` leaves the session to other calls while it waits, since its job may be waiting for one of them.
        if DetachedWait::is_possible_for(&tool)
            && let Some(wait) =
                self.cache.with(access_in_turn(session, &scope, &turn, cancel)?, |run| {
                    Ok(DetachedWait::of(run.view(), &tools, &arguments))
                })?
        {
            drop(turn);
            tools = wait.wait(cancel, tools);
            turn = self.queue.join(Some(session));
        }
        self.cache.with(access_in_turn(session, &scope, &turn, cancel)?, |run| {
            // The menu has judged a tool of this name, which may be another project's.
            let custom =
                run.tools().clone().only(|tool| scope.may_write || tool.reach == Reach::Looks);
            let mut result =
                run.call(Caller::Host, tools.and(custom), &tool, arguments, Some(key))?;
            if let Some(PagingFields { mut next }) = result.fields() {
                next.insert(SESSION_ID.to_owned(), json!(session));
                result = result.with(PagingFields { next });
            }
            // Only an image that is on this run's record counts.
            let named = result.fields().map(|ImageField { image }| image.body.sha256);
            let stored =
                named.and_then(|hash| run.view().read(|state| state.images.get(&hash).copied()));
            let image = stored.map(|image| image.load(run.view().content())).transpose()?;
            Ok(HostReply::from(result).with_image(image))
        })
    }
}

fn access_in_turn<'a>(
    session: RunId,
    scope: &'a CallerScope,
    turn: &QueuePlace,
    cancel: &'a Cancel,
) -> Result<SessionAccess<'a>, Refusal> {
    Ok(SessionAccess { session, scope, timeout: turn.wait(WAIT_FOR_SESSION)?, cancel })
}
