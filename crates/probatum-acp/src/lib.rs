//! `probatum acp`: version 1 of the Agent Client Protocol, on standard input and output. A session is a chat, with a
//! thread of its own, and its id is the run's. `docs/reference/editors.md` is the reference.

mod agent;
mod editor;
mod frontend;
mod hunks;
mod modes;
mod prompt;
mod session;
mod updates;

use std::sync::{Arc, mpsc};
use std::{io, thread};

use agent::Agent;
use probatum_config::Flags;
use probatum_core::{Cancel, Interrupt};
use probatum_rpc::{Connection, Message, next_message};
use probatum_runtime::Environment;
#[doc(hidden)]
pub use prompt::read as read_prompt;

/// Room for a message's images, in Base64.
const LONGEST_LINE: usize = 64 << 20;

/// Returns once the editor has gone or `leaving` is raised, and each run's end is on record.
pub fn serve(environment: &Arc<Environment>, flags: Flags, leaving: &Cancel) {
    let connection = Arc::new(Connection::withdrawing_by("$/cancel_request", "requestId"));
    let agent = Arc::new(Agent::new(environment, flags, &connection, leaving));
    let (leave, left) = mpsc::channel::<()>();
    let _subscription = leaving.subscribe(move || drop(leave));
    let (listener, gone) = (Arc::clone(&agent), leaving.clone());
    thread::spawn(move || {
        listen(&listener, &connection);
        gone.raise(Interrupt::Aborted);
    });
    left.recv().ok();
    agent.close();
}

fn listen(agent: &Arc<Agent>, connection: &Connection) {
    let mut input = io::stdin().lock();
    while let Some(message) = next_message(&mut input, LONGEST_LINE) {
        match message {
            Ok(Message::Request { id, method, params }) => {
                if let Some(answer) = agent.request(&id, &method, params).transpose() {
                    connection.answer(&id, answer);
                }
            }
            Ok(Message::Notification { method, params }) => agent.notification(&method, params),
            Ok(Message::Reply { id, reply }) => connection.deliver(&id, reply),
            Err((id, error)) => connection.answer(&id, Err(error)),
        }
    }
}
