//! Writes to the client, and matches its replies to our own requests.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::Cancel;
use serde::Serialize;
use serde_json::{Value, json};

use crate::RpcError;

pub enum Reply {
    Result(Value),
    Error(String),
    TimedOut,
    Interrupted,
    /// The request was interrupted before it was sent.
    Withheld,
}

pub struct Connection {
    requests: Mutex<Requests>,
    /// The notification that withdraws a request, and its field for the request's id.
    withdrawal: [&'static str; 2],
}

#[derive(Default)]
struct Requests {
    last_id: u64,
    open: HashMap<u64, Sender<Reply>>,
}

impl Connection {
    pub fn withdrawing_by(method: &'static str, id_field: &'static str) -> Self {
        Self { requests: Mutex::default(), withdrawal: [method, id_field] }
    }

    pub fn answer(&self, id: &Value, answer: Result<Value, RpcError>) {
        send(match answer {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        });
    }

    /// `params` is JSON, which goes out as it stands.
    pub fn notify(&self, method: &'static str, params: impl Display) {
        send(format_args!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#));
    }

    pub fn ask(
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
            let mut requests = self.requests.lock();
            requests.last_id += 1;
            let id = requests.last_id;
            requests.open.insert(id, sender.clone());
            id
        };
        let _subscription = cancel.subscribe(move || drop(sender.send(Reply::Interrupted)));
        send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        let reply = replies.recv_timeout(timeout).unwrap_or(Reply::TimedOut);
        if self.requests.lock().open.remove(&id).is_some() {
            let [method, id_field] = self.withdrawal;
            self.notify(method, json!({ id_field: id }));
        }
        reply
    }

    /// A reply that comes too late is dropped.
    pub fn deliver(&self, id: &Value, reply: Reply) {
        if let Some(asker) = id.as_u64().and_then(|id| self.requests.lock().open.remove(&id)) {
            asker.send(reply).ok();
        }
    }
}

/// A client that has left is noticed by its input. The ledger has all that it missed.
fn send(message: impl Display) {
    io::stdout().lock().write_all(format!("{message}\n").as_bytes()).ok();
}
