//! The editor's side of one session: what it is sent, and what it is asked.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate};
use parking_lot::Mutex;
use probatum_chat::mentions::MentionableFiles;
use probatum_chat::{ChatFrontend, ChatScreen, ChatUpdate, JobContext, Switches, slash_commands};
use probatum_core::{Cancel, Interrupt, RunId};
use probatum_render::text;
use probatum_rpc::{Connection, Reply};

use crate::frontend::EditorFrontend;
use crate::modes;

/// An editor has its own ways to do these.
const NOT_OFFERED: [&str; 4] = ["/help", "/exit", "/permission", "/apply"];

#[derive(Clone)]
pub(crate) struct Editor {
    connection: Arc<Connection>,
    session: acp::SessionId,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    /// What is to be sent once the editor has the session's id.
    held: Option<Vec<SessionUpdate>>,
    files: Option<Arc<MentionableFiles>>,
    is_planning: bool,
    /// As the editor has it.
    mode: Option<acp::SessionModeId>,
}

impl Editor {
    pub(crate) fn new(connection: &Arc<Connection>, run: RunId, is_new: bool) -> Self {
        let known = Known { held: is_new.then(Vec::new), ..Known::default() };
        Self {
            connection: Arc::clone(connection),
            session: run.to_string().into(),
            known: Arc::new(known.into()),
        }
    }

    pub(crate) fn send(&self, update: SessionUpdate) {
        if let Some(held) = &mut self.known.lock().held {
            return held.push(update);
        }
        // It fails only for a path that is not UTF-8, which no editor could open by that name.
        if let Ok(params) =
            serde_json::to_value(acp::SessionNotification::new(self.session.clone(), update))
        {
            self.connection.notify("session/update", params);
        }
    }

    /// `markdown` is rendered, so only the model's own prose and what is quoted may be in it.
    pub(crate) fn say(&self, markdown: impl Into<String>) {
        self.send(SessionUpdate::AgentMessageChunk(acp::ContentChunk::new(markdown.into().into())));
    }

    /// Sends what was held back, and the commands.
    pub(crate) fn welcome(&self) {
        let held = self.known.lock().held.take();
        held.into_iter().flatten().for_each(|update| self.send(update));
        let commands = acp::AvailableCommandsUpdate::new(self.commands());
        self.send(SessionUpdate::AvailableCommandsUpdate(commands));
    }

    pub(crate) fn list_commands(&self) {
        let row = |it: acp::AvailableCommand| format!("/{:12} {}", it.name, it.description);
        self.text(Vec::from_iter(self.commands().into_iter().map(row)).join("\n"));
    }

    fn commands(&self) -> Vec<acp::AvailableCommand> {
        let own = slash_commands::ALL.iter().filter(|(name, ..)| !NOT_OFFERED.contains(name));
        let own = own.map(|&(name, arguments, purpose)| match name {
            "/resume" => command("resume", "", "go on with a paused run"),
            _ => command(&name[1..], arguments, purpose),
        });
        let skills = self.files().map(|files| files.skills.clone()).unwrap_or_default();
        let skills =
            skills.iter().map(|it| command(&it.name, "[TASK]", &text::line(&it.description)));
        own.chain(skills).collect()
    }

    pub(crate) fn files(&self) -> Option<Arc<MentionableFiles>> {
        self.known.lock().files.clone()
    }

    pub(crate) fn set_planning(&self, is_planning: bool) {
        self.known.lock().is_planning = is_planning;
    }

    pub(crate) fn mode(&self, switches: &Switches) -> acp::SessionModeId {
        modes::current(switches, self.known.lock().is_planning)
    }

    pub(crate) fn knows_mode(&self, mode: acp::SessionModeId) {
        self.known.lock().mode = Some(mode);
    }

    pub(crate) fn show_mode(&self, switches: &Switches) {
        let mode = self.mode(switches);
        let before = self.known.lock().mode.replace(mode.clone());
        if before.is_some_and(|before| before != mode) {
            self.send(SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(mode)));
        }
    }

    /// Returns the index of the option that the person has picked. Anything else is no answer.
    pub(crate) fn ask(
        &self,
        about: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
        cancel: &Cancel,
        time_limit: Option<Duration>,
    ) -> Option<usize> {
        let request =
            acp::RequestPermissionRequest::new(self.session.clone(), about, options.clone());
        let (request, time_limit) =
            (serde_json::to_value(request).ok()?, time_limit.unwrap_or(Duration::MAX));
        let reply = self.connection.ask("session/request_permission", request, cancel, time_limit);
        let Reply::Result(reply) = reply else { return None };
        match serde_json::from_value::<acp::RequestPermissionResponse>(reply).ok()?.outcome {
            acp::RequestPermissionOutcome::Selected(picked) => {
                options.iter().position(|option| option.option_id == picked.option_id)
            }
            _ => {
                cancel.raise(Interrupt::Aborted);
                None
            }
        }
    }
}

impl ChatScreen for Editor {
    fn show(&self, update: ChatUpdate) {
        match update {
            ChatUpdate::Text(painted) => self.say(format!("\n\n{}\n\n", fenced(&painted))),
            ChatUpdate::Draft(message) => {
                self.text(format!("Taken back: {}", text::block(&message)))
            }
            ChatUpdate::Files(files) => self.known.lock().files = Some(files),
            ChatUpdate::Status(status) => {
                self.set_planning(status.is_planning);
                if let Some((run, used)) = status.run.and_then(|run| Some((run, run.context?))) {
                    let cost = run.cost_usd.map(|usd| acp::Cost::new(usd, "USD"));
                    self.send(SessionUpdate::UsageUpdate(
                        acp::UsageUpdate::new(used, status.window).cost(cost),
                    ));
                }
            }
        }
    }

    fn frontend(&self, job: JobContext) -> Arc<dyn ChatFrontend> {
        Arc::new(EditorFrontend::new(self.clone(), job))
    }
}

fn command(name: &str, arguments: &str, purpose: &str) -> acp::AvailableCommand {
    let input =
        acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(arguments));
    acp::AvailableCommand::new(name, purpose).input((!arguments.is_empty()).then_some(input))
}

/// Text that stays text in Markdown: in a block that nothing in it can close.
pub(crate) fn fenced(painted: &str) -> String {
    let plain = text::block(text::plain(painted).trim_matches('\n'));
    let longest = plain.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{plain}\n{fence}")
}
