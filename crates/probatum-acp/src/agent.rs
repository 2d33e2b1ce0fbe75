//! The requests that an editor can make. None of them blocks, so a cancellation is always heard.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;
use probatum_chat::{ChatController, ChatOptions};
use probatum_config::Flags;
use probatum_core::{Cancel, RunId};
use probatum_rpc::{Connection, RpcError};
use probatum_runtime::{Environment, Failure, GivenServer, Project, text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::session::{Opening, Session};

const MOST_SESSIONS: usize = 64;
const MOST_LISTED: u32 = 200;
const LONGEST_TITLE: usize = 120;
const NOT_FOUND: i32 = -32002;

pub(crate) struct Agent {
    environment: Arc<Environment>,
    flags: Flags,
    pub connection: Arc<Connection>,
    pub leaving: Cancel,
    is_initialised: AtomicBool,
    pub sessions: Mutex<HashMap<RunId, Session>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Agent {
    pub(crate) fn new(
        environment: &Arc<Environment>,
        flags: Flags,
        connection: &Arc<Connection>,
        leaving: &Cancel,
    ) -> Self {
        Self {
            environment: Arc::clone(environment),
            flags,
            connection: Arc::clone(connection),
            leaving: leaving.clone(),
            is_initialised: AtomicBool::new(false),
            sessions: Mutex::default(),
            threads: Mutex::default(),
        }
    }

    /// `None` where a session's thread is to answer.
    pub(crate) fn request(
        self: &Arc<Self>,
        id: &Value,
        method: &str,
        params: Value,
    ) -> Result<Option<Value>, RpcError> {
        if method == "initialize" {
            read::<acp::InitializeRequest>(params)?;
            self.is_initialised.store(true, Ordering::Relaxed);
            return Ok(Some(json!(introduction())));
        } else if !self.is_initialised.load(Ordering::Relaxed) {
            return Err(RpcError::invalid_request("send `initialize` first"));
        }
        match method {
            "session/new" => {
                let acp::NewSessionRequest { cwd, mcp_servers, .. } = read(params)?;
                self.open(id, &cwd, None, mcp_servers).map(|()| None)
            }
            "session/load" => {
                let acp::LoadSessionRequest { cwd, mcp_servers, session_id, .. } = read(params)?;
                self.open(id, &cwd, Some(&session_id), mcp_servers).map(|()| None)
            }
            "session/list" => self.list(read(params)?).map(Some),
            "session/prompt" => {
                let acp::PromptRequest { session_id, prompt, .. } = read(params)?;
                self.with_session(&session_id, |it| it.prompt(id, prompt)).map(|()| None)
            }
            "session/set_mode" => {
                let acp::SetSessionModeRequest { session_id, mode_id, .. } = read(params)?;
                self.with_session(&session_id, |it| it.set_mode(&mode_id)).map(|()| Some(json!({})))
            }
            "session/close" => {
                let acp::CloseSessionRequest { session_id, .. } = read(params)?;
                let closed = self.sessions.lock().remove(&run_of(&session_id)?);
                closed.map(|_| Some(json!({}))).ok_or_else(|| unknown(&session_id))
            }
            _ => Err(RpcError::unknown_method(method)),
        }
    }

    /// A notification gets no answer, not even an error.
    pub(crate) fn notification(&self, method: &str, params: Value) {
        if method == "session/cancel"
            && let Ok(acp::CancelNotification { session_id, .. }) = read(params)
        {
            let cancel = |session: &Session| {
                session.cancel();
                Ok(())
            };
            self.with_session(&session_id, cancel).ok();
        }
    }

    /// Waits until each session has ended its work and its servers.
    pub(crate) fn close(&self) {
        self.sessions.lock().clear();
        let threads = std::mem::take(&mut *self.threads.lock());
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    fn with_session(
        &self,
        id: &acp::SessionId,
        act: impl FnOnce(&Session) -> Result<(), RpcError>,
    ) -> Result<(), RpcError> {
        act(self.sessions.lock().get(&run_of(id)?).ok_or_else(|| unknown(id))?)
    }

    fn project(&self, directory: &Path) -> Result<Project, RpcError> {
        if !directory.is_absolute() {
            return Err(RpcError::invalid_params("cwd must be an absolute path"));
        }
        let project =
            Project::at(&self.environment, directory).map_err(RpcError::invalid_params)?;
        project.require_workable_project().map(|()| project).map_err(RpcError::invalid_params)
    }

    fn open(
        self: &Arc<Self>,
        request: &Value,
        directory: &Path,
        known: Option<&acp::SessionId>,
        servers: Vec<acp::McpServer>,
    ) -> Result<(), RpcError> {
        let (project, mut threads) = (self.project(directory)?, self.threads.lock());
        threads.retain(|thread| !thread.is_finished());
        if threads.len() >= MOST_SESSIONS {
            return Err(RpcError::invalid_request(format!(
                "{MOST_SESSIONS} sessions are open; close one"
            )));
        }
        let store = project.store().map_err(failed)?;
        let run = match known {
            None => store.create_run(&project.root).map_err(RpcError::internal)?,
            Some(id) => {
                let is_here =
                    |run: &RunId| store.project_of(*run).is_ok_and(|it| it == project.root);
                Some(run_of(id)?).filter(is_here).ok_or_else(|| unknown(id))?
            }
        };
        let servers = servers.into_iter().filter_map(given_server).collect();
        let options =
            ChatOptions { flags: self.flags.clone(), in_worktree: false, id: Some(run), servers };
        let opening =
            Opening { request: request.clone(), project, run, options, is_new: known.is_none() };
        let agent = Arc::clone(self);
        threads.push(thread::spawn(move || opening.serve(&agent)));
        Ok(())
    }

    fn list(&self, request: acp::ListSessionsRequest) -> Result<Value, RpcError> {
        let project = self.project(
            &request.cwd.unwrap_or(std::path::absolute(".").map_err(RpcError::internal)?),
        )?;
        let listed = |(run, prompt): (RunId, String)| {
            let title = text::line(&text::shorten(&prompt, LONGEST_TITLE));
            acp::SessionInfo::new(run.to_string(), &project.root).title(title)
        };
        let runs = ChatController::runs_of(&project, MOST_LISTED).map_err(failed)?;
        serde_json::to_value(acp::ListSessionsResponse::new(runs.into_iter().map(listed).collect()))
            .map_err(RpcError::internal)
    }
}

/// Whatever version the editor asks for, this is the one that is spoken.
fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .close(acp::SessionCloseCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(
        acp::Implementation::new("probatum", env!("CARGO_PKG_VERSION")).title("Probatum"),
    )
}

/// `None` for a transport that [`introduction`] does not offer.
fn given_server(server: acp::McpServer) -> Option<GivenServer> {
    match server {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let command = [command.to_string_lossy().into_owned()].into_iter().chain(args);
            let variables = env.into_iter().map(|it| (it.name, it.value));
            Some(GivenServer::command(&name, command.collect(), variables.collect()))
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            Some(GivenServer::url(
                &name,
                url,
                headers.into_iter().map(|it| (it.name, it.value)).collect(),
            ))
        }
        _ => None,
    }
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    serde_json::from_value(if params.is_null() { json!({}) } else { params })
        .map_err(RpcError::invalid_params)
}

fn run_of(id: &acp::SessionId) -> Result<RunId, RpcError> {
    id.0.parse().map_err(|_| unknown(id))
}

fn unknown(id: &acp::SessionId) -> RpcError {
    RpcError::new(NOT_FOUND, format!("there is no session `{:.64}` here", id.0))
}

pub(crate) fn failed(failure: Failure) -> RpcError {
    RpcError::internal(failure)
}
