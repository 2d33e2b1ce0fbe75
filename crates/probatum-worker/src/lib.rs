//! `probatum worker`: JSON-RPC 2.0 on standard input and output, a message a line. `docs/reference/worker.md` is its reference.

mod client;
mod messages;
mod methods;
mod params;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use client::Client;
use messages::{Hello, LONGEST_LINE, PROTOCOL};
use methods::Method;
use params::InitializeParams;
use parking_lot::Mutex;
use probatum_core::{Cancel, Interrupt};
use probatum_rpc::{Connection, Message, RpcError, next_message};
use probatum_runtime::Environment;
use serde_json::{Value, json};

pub use messages::schema;

/// A request that has been taken on.
struct AcceptedRequest {
    id: Value,
    method: Method,
    client: Client,
}

/// Takes the client's lines in, while the main thread works.
struct RequestReader {
    connection: Arc<Connection>,
    capabilities: Option<Arc<InitializeParams>>,
    /// Of the request at hand. There is one at a time.
    current: Arc<Mutex<Option<Cancel>>>,
    /// `None` says that no more will come.
    jobs: Sender<Option<AcceptedRequest>>,
}

/// Returns once the input has ended, or `leaving` is raised.
pub fn serve(environment: &Arc<Environment>, project: &Path, leaving: &Cancel) {
    let (connection, current) =
        (Arc::new(Connection::withdrawing_by("cancel", "id")), Arc::default());
    let (sender, jobs) = mpsc::channel();
    let reader = RequestReader {
        connection: Arc::clone(&connection),
        capabilities: None,
        current: Arc::clone(&current),
        jobs: sender.clone(),
    };
    let _last = leaving.subscribe(move || drop(sender.send(None)));
    let left = leaving.clone();
    thread::spawn(move || {
        reader.listen();
        left.raise(Interrupt::Aborted);
    });

    while let Ok(Some(AcceptedRequest { id, method, client })) = jobs.recv() {
        let _link = leaving.forward_to(&client.cancel);
        let answer = method.perform(environment, project, client).map_err(messages::failed);
        current.lock().take();
        connection.answer(&id, answer);
    }
}

impl RequestReader {
    fn listen(mut self) {
        let mut input = io::stdin().lock();
        while let Some(message) = next_message(&mut input, LONGEST_LINE) {
            match message {
                Ok(Message::Request { id, method, params }) => {
                    if let Err(error) = self.accept(&id, &method, params) {
                        self.connection.answer(&id, Err(error));
                    }
                }
                Ok(Message::Notification { method, .. }) if method == "abort" => {
                    self.current.lock().iter().for_each(|cancel| cancel.raise(Interrupt::Aborted));
                }
                Ok(Message::Notification { .. }) => {}
                Ok(Message::Reply { id, reply }) => self.connection.deliver(&id, reply),
                Err((id, error)) => self.connection.answer(&id, Err(error)),
            }
        }
    }

    fn accept(&mut self, id: &Value, method: &str, params: Value) -> Result<(), RpcError> {
        if method == "initialize" {
            // Before the rest, which another version may shape otherwise.
            if params["protocol"] != PROTOCOL {
                return Err(messages::other_protocol(&params["protocol"]));
            }
            self.capabilities = Some(Arc::new(params::read(params)?));
            self.connection.answer(id, Ok(json!(Hello::default())));
            return Ok(());
        }
        let method = Method::read(method, params)?;
        let capabilities = self.capabilities.clone().ok_or_else(messages::uninitialised)?;
        let mut current = self.current.lock();
        if current.is_some() {
            return Err(messages::busy());
        }
        let cancel = current.insert(Cancel::default()).clone();
        let client = Client { connection: Arc::clone(&self.connection), capabilities, cancel };
        self.jobs.send(Some(AcceptedRequest { id: id.clone(), method, client })).ok();
        Ok(())
    }
}
