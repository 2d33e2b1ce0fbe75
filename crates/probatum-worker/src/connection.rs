//! Writes to the client, and matches its replies to the worker's own requests.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::Cancel;
use serde::Serialize;
use serde_json::{Value, json};

use super::messages::RpcError;

pub(crate) enum Reply {
    Result(Value),
    Error(String),
    TimedOut,
    Interrupted,
    /// The request was interrupted before it was sent.
    Withheld,
}

#[derive(Default)]
pub(crate) struct Connection(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    last_id: u64,
    open: HashMap<u64, Sender<Reply>>,
}

impl Connection {
    pub(crate) fn answer(&self, id: &Value, answer: Result<Value, RpcError>) {
        send(match answer {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        });
    }

    /// `event` is JSON, which goes out as it stands.
    pub(crate) fn notify(&self, event: impl Display) {
        send(format_args!(r#"{{"jsonrpc":"2.0","method":"event","params":{event}}}"#));
    }

    pub(crate) fn ask(
        &self,
        method: &str,
        params: impl Serialize,
        cancel: &Cancel,
        timeout: Duration,
    ) -> Reply {
        if cancel.raised().is_some() {
            return Reply::Withheld;
        }
        let (sender, replies) = mpsc::channel();
        let id = {
            let mut requests = self.0.lock();
            requests.last_id += 1;
            let id = requests.last_id;
            requests.open.insert(id, sender.clone());
            id
        };
        let _subscription = cancel.subscribe(move || drop(sender.send(Reply::Interrupted)));
        send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        let reply = replies.recv_timeout(timeout).unwrap_or(Reply::TimedOut);
        if self.0.lock().open.remove(&id).is_some() {
            send(json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": id } }));
        }
        reply
    }

    /// A reply that comes too late is dropped.
    pub(crate) fn deliver(&self, id: &Value, reply: Reply) {
        if let Some(asker) = id.as_u64().and_then(|id| self.0.lock().open.remove(&id)) {
            asker.send(reply).ok();
        }
    }
}

/// A client that has left is noticed by its input. The ledger has all that it missed.
fn send(message: impl Display) {
    io::stdout().lock().write_all(format!("{message}\n").as_bytes()).ok();
}
