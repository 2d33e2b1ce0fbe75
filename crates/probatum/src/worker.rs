//! `probatum worker`: JSON-RPC 2.0 on standard input and output, a message a line. `docs/worker.md` is its reference.

mod client;
mod line;
mod methods;
mod params;
mod peer;
mod wire;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use client::Client;
use line::Message;
use methods::Method;
use params::InitializeParams;
use parking_lot::Mutex;
use peer::Peer;
use probatum_core::{Cancel, Interrupt};
use serde_json::{Value, json};
pub(crate) use wire::schema;
use wire::{Fault, Hello, PROTOCOL};

use crate::failure::Failure;
use crate::signals;

/// A request that has been taken on.
struct Job {
    id: Value,
    method: Method,
    client: Client,
}

/// Takes the client's lines in, while the main thread works.
struct Reception {
    peer: Arc<Peer>,
    offer: Option<Arc<InitializeParams>>,
    /// Of the request at hand. There is one at a time.
    at_work: Arc<Mutex<Option<Cancel>>>,
    /// `None` says that no more will come.
    jobs: Sender<Option<Job>>,
}

pub(crate) fn serve(project: &Path) -> Result<(), Failure> {
    let (peer, leaving, at_work) = (Arc::new(Peer::default()), signals::abort()?, Arc::default());
    let (sender, jobs) = mpsc::channel();
    let reception = Reception {
        peer: Arc::clone(&peer),
        offer: None,
        at_work: Arc::clone(&at_work),
        jobs: sender.clone(),
    };
    let _last = leaving.subscribe(move || drop(sender.send(None)));
    let left = leaving.clone();
    thread::spawn(move || {
        reception.listen();
        left.raise(Interrupt::Aborted);
    });

    while let Ok(Some(Job { id, method, client })) = jobs.recv() {
        let _link = leaving.forward_to(client.cancel());
        let answer = method.perform(project, client).map_err(Fault::from);
        at_work.lock().take();
        peer.answer(&id, answer);
    }
    Ok(())
}

impl Reception {
    fn listen(mut self) {
        let mut input = io::stdin().lock();
        while let Some(message) = line::next(&mut input) {
            match message {
                Ok(Message::Request { id, method, params }) => {
                    if let Err(fault) = self.take_on(&id, &method, params) {
                        self.peer.answer(&id, Err(fault));
                    }
                }
                Ok(Message::Notification { method }) if method == "abort" => {
                    self.at_work.lock().iter().for_each(|cancel| cancel.raise(Interrupt::Aborted));
                }
                Ok(Message::Notification { .. }) => {}
                Ok(Message::Reply { id, reply }) => self.peer.deliver(&id, reply),
                Err((id, fault)) => self.peer.answer(&id, Err(fault)),
            }
        }
    }

    fn take_on(&mut self, id: &Value, method: &str, params: Value) -> Result<(), Fault> {
        if method == "initialize" {
            // Before the rest, which another version may shape otherwise.
            if params["protocol"] != PROTOCOL {
                return Err(Fault::other_protocol(&params["protocol"]));
            }
            self.offer = Some(Arc::new(params::read(params)?));
            self.peer.answer(id, Ok(json!(Hello::default())));
            return Ok(());
        }
        let method = Method::read(method, params)?;
        let offer = self.offer.clone().ok_or_else(Fault::uninitialised)?;
        let mut at_work = self.at_work.lock();
        if at_work.is_some() {
            return Err(Fault::busy());
        }
        let client = Client::new(&self.peer, offer, at_work.insert(Cancel::default()));
        self.jobs.send(Some(Job { id: id.clone(), method, client })).ok();
        Ok(())
    }
}
