//! One session: opening its chat, and taking each prompt through it.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use agent_client_protocol_schema::v1 as acp;
use parking_lot::Mutex;
use probatum_chat::slash_commands::{ChatInput, CommandOnRun};
use probatum_chat::{ChatController, ChatOptions, ChatScreen, ChatWork, Switches, describe_mode};
use probatum_core::{Cancel, Interrupt, Reason, RunId};
use probatum_rpc::RpcError;
use probatum_runtime::{Failure, Project, text};
use serde_json::{Value, json};

use crate::agent::{Agent, failed};
use crate::editor::Editor;
use crate::{modes, prompt};

/// What the reader keeps of a session. Dropping it ends the session.
pub(crate) struct Session {
    turns: Sender<Turn>,
    /// Of the turn at hand.
    cancel: Arc<Mutex<Option<Cancel>>>,
    switches: Switches,
    editor: Editor,
}

struct Turn {
    request: Value,
    blocks: Vec<acp::ContentBlock>,
    cancel: Cancel,
}

impl Session {
    pub(crate) fn prompt(
        &self,
        request: &Value,
        blocks: Vec<acp::ContentBlock>,
    ) -> Result<(), RpcError> {
        let mut current = self.cancel.lock();
        if current.is_some() {
            return Err(RpcError::invalid_request(
                "the session is at work; wait, or cancel that first",
            ));
        }
        let cancel = current.insert(Cancel::default()).clone();
        self.turns
            .send(Turn { request: request.clone(), blocks, cancel })
            .map_err(RpcError::internal)
    }

    pub(crate) fn cancel(&self) {
        self.cancel.lock().iter().for_each(|cancel| cancel.raise(Interrupt::Aborted));
    }

    pub(crate) fn set_mode(&self, id: &acp::SessionModeId) -> Result<(), RpcError> {
        modes::switch_to(id, &self.switches).map(|()| self.editor.knows_mode(id.clone()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.cancel();
    }
}

pub(crate) struct Opening {
    pub request: Value,
    pub project: Project,
    pub run: RunId,
    pub options: ChatOptions,
    /// The editor does not know the session's id yet.
    pub is_new: bool,
}

impl Opening {
    /// Answers the request, and then works on the session's prompts until it is closed.
    pub(crate) fn serve(self, agent: &Agent) {
        let Self { request, project, run, options, is_new } = self;
        let editor = Editor::new(&agent.connection, run, is_new);
        let mut chat = match open(project, run, options, &editor) {
            Ok(chat) => chat,
            Err(failure) => return agent.connection.answer(&request, Err(failed(failure))),
        };
        let ((sender, turns), current) = (mpsc::channel(), Arc::<Mutex<_>>::default());
        let session = Session {
            turns: sender,
            cancel: Arc::clone(&current),
            switches: chat.switches.clone(),
            editor: editor.clone(),
        };
        let mut sessions = agent.sessions.lock();
        if agent.leaving.raised().is_some() {
            return;
        }
        sessions.insert(run, session);
        drop(sessions);
        let modes = modes::all(editor.mode(&chat.switches));
        editor.knows_mode(modes.current_mode_id.clone());
        let answer = match is_new {
            true => json!(acp::NewSessionResponse::new(run.to_string()).modes(modes)),
            false => json!(acp::LoadSessionResponse::new().modes(modes)),
        };
        agent.connection.answer(&request, Ok(answer));
        editor.welcome();

        for Turn { request, blocks, cancel } in turns {
            let stop = take_turn(&mut chat, &editor, blocks, &cancel);
            editor.show_mode(&chat.switches);
            current.lock().take();
            agent
                .connection
                .answer(&request, stop.map(|stop| json!(acp::PromptResponse::new(stop))));
        }
    }
}

fn open(
    project: Project,
    run: RunId,
    options: ChatOptions,
    editor: &Editor,
) -> Result<ChatController, Failure> {
    let screen = Arc::new(editor.clone());
    if project.store()?.terms(run)?.is_some() {
        return ChatController::reopen(project, run, options, screen);
    }
    let config = project.loader()?.load(&options.flags)?;
    ChatController::open(project, config, options, screen)
}

fn take_turn(
    chat: &mut ChatController,
    editor: &Editor,
    blocks: Vec<acp::ContentBlock>,
    cancel: &Cancel,
) -> Result<acp::StopReason, RpcError> {
    let files =
        editor.files().ok_or_else(|| RpcError::internal("the session is still starting"))?;
    let work = match prompt::read(blocks, &files).map_err(RpcError::invalid_params)? {
        ChatInput::Work(ChatWork::Command(CommandOnRun::Resume(Some(_)))) => {
            editor.note(
                "a session stays with its run; open the other from the editor's list of sessions",
            );
            None
        }
        ChatInput::Work(work) => Some(work),
        ChatInput::Plan(task) => {
            chat.switches
                .set_planning(task.is_some() || !modes::is_planning(&editor.mode(&chat.switches)));
            editor.show_mode(&chat.switches);
            task.map(ChatWork::Send)
        }
        ChatInput::Permission(mode) => {
            let mode = mode.unwrap_or(chat.switches.mode());
            chat.switches.set_mode(mode);
            editor.note(&format!("in mode {}: {}", text::name_of(mode), describe_mode(mode)));
            None
        }
        ChatInput::Help => {
            editor.list_commands();
            None
        }
        ChatInput::Exit => {
            editor.note("the editor itself ends a session");
            None
        }
    };
    Ok(match work.and_then(|work| chat.work(work, cancel.clone())) {
        _ if cancel.raised() == Some(Interrupt::Aborted) => acp::StopReason::Cancelled,
        Some(Reason::MaxTurns) => acp::StopReason::MaxTurnRequests,
        Some(Reason::MaxTokens) => acp::StopReason::MaxTokens,
        _ => acp::StopReason::EndTurn,
    })
}
