//! A runner's side of a link: it carries out a server's orders, within what its own owner has offered.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use probatum_core::{Cancel, ErrorKind, Interrupt, RunId};
use probatum_mcp::{
    CallHandler, CallerScope, ClientId, QueuePlace, Refusal, ReplyChannel, SessionCache,
    SessionService, ToolMenu,
};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::console::Console;
use crate::console_api::{ConsoleRequest, RunQuery, RunRow};
use crate::link::{RunnerRequest, ToServer, TransferProgress, fits};
use crate::transfer_buffer::{CallTransfers, TransferBuffer, WaitingCaller};

/// Each has a thread.
const MOST_ORDERS: usize = 512;

pub struct RunnerService {
    sessions: SessionService,
    transfers: Arc<TransferBuffer>,
    console: Console,
}

type UnderWay = Mutex<HashMap<u64, (Cancel, ReplyChannel)>>;

/// The orders of one link. Their work goes on when it is dropped, for the next link to take up.
pub struct RequestsOnLink {
    service: Arc<RunnerService>,
    outbox: UnboundedSender<ToServer>,
    under_way: Arc<UnderWay>,
}

impl RunnerService {
    pub fn new(sessions: SessionService) -> Arc<Self> {
        let SessionCache { hosting, store, .. } = &*sessions.cache;
        let console = Console {
            hosting: hosting.clone(),
            store: Arc::clone(store),
            marks: Default::default(),
        };
        Arc::new(Self { sessions, transfers: Arc::default(), console })
    }

    pub fn menu(&self) -> ToolMenu {
        ToolMenu::clone(&self.sessions.menu)
    }

    pub fn projects(&self) -> Vec<String> {
        let roots = self.sessions.cache.roots.iter();
        roots.map(|root| dunce::simplified(root).to_string_lossy().into_owned()).collect()
    }

    pub fn serve_link(self: &Arc<Self>, outbox: UnboundedSender<ToServer>) -> RequestsOnLink {
        RequestsOnLink { service: Arc::clone(self), outbox, under_way: Arc::default() }
    }

    /// Takes no more calls, and leaves every session in order for a later process. Jobs go on.
    pub fn close(&self) {
        self.sessions.close();
    }

    /// A call comes with its `turn`.
    fn carry_out(
        &self,
        order: &RunnerRequest,
        turn: Option<QueuePlace>,
        cancel: &Cancel,
        channel: &ReplyChannel,
    ) -> Result<Value, Refusal> {
        let sessions = &self.sessions;
        Ok(match order {
            RunnerRequest::Call(call) => {
                let remote = call.key.map(|call| {
                    Arc::new(CallTransfers { buffer: Arc::clone(&self.transfers), call }) as _
                });
                let reply =
                    turn.map(|turn| sessions.take(call.clone(), turn, cancel, channel, remote));
                call.key.inspect(|key| self.transfers.leave(*key, channel));
                json!(reply)
            }
            RunnerRequest::Question { scope, session, call } => {
                json!(sessions.question(scope, *session, *call))
            }
            RunnerRequest::Settle { scope, pending, answer } => {
                json!(sessions.settle(scope, pending, *answer))
            }
            RunnerRequest::ReadChunk { transfer_id, offset } => {
                json!(self.transfers.piece(*transfer_id, *offset)?)
            }
            RunnerRequest::Deliver { scope, transfer, piece } => {
                let is_offered =
                    scope.may_write && sessions.cache.home(transfer.session, scope).is_ok();
                is_offered.then_some(()).ok_or_else(Refusal::unknown_session)?;
                let bytes = match self.transfers.gather(transfer, piece)? {
                    Ok(bytes) => bytes,
                    Err(offset) => return Ok(json!(TransferProgress::Wants(offset))),
                };
                let result =
                    sessions.deliver(scope, transfer.clone(), bytes, &Cancel::default())?;
                json!(TransferProgress::Done(result))
            }
            RunnerRequest::Receipt { transfer_id, result } => {
                self.transfers.acknowledge(*transfer_id, result.clone());
                Value::Null
            }
            RunnerRequest::Runs(query) => json!(self.runs(query)?),
            RunnerRequest::Console { run, request } => self.answer_console(*run, request)?,
        })
    }

    fn runs(&self, query: &RunQuery) -> Result<Vec<RunRow>, Refusal> {
        let mut roots = self.sessions.cache.roots.clone();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        let lists = roots.iter().map(|root| self.console.runs(root, query).map_err(failed));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn answer_console(&self, run: RunId, request: &ConsoleRequest) -> Result<Value, Refusal> {
        let scope = CallerScope::whole(ClientId::local());
        let (root, directory) = self.sessions.cache.home(run, &scope)?;
        match request {
            ConsoleRequest::Stop => self.sessions.stop(&scope, run).map(|()| Value::Null),
            _ => self.console.respond(root, &directory, run, request).map_err(failed),
        }
    }
}

fn sendable(answer: Value) -> Result<Value, Refusal> {
    let message = "it was done, but its result is too large or nested too deeply to send";
    fits(&answer).then_some(answer).ok_or_else(|| Refusal::new(ErrorKind::TooLarge, message))
}

fn failed(cause: String) -> Refusal {
    Refusal(ErrorKind::Io, cause)
}

impl RequestsOnLink {
    /// Never blocks. The calls of one session begin in the order in which they get here.
    pub fn take(&self, number: u64, order: Arc<RunnerRequest>) {
        if let Err(refusal) = self.begin(number, order) {
            self.outbox.send(ToServer::Answer { number, answer: Err(refusal) }).ok();
        }
    }

    pub fn cancel(&self, number: u64) {
        let under_way = self.under_way.lock();
        under_way.get(&number).inspect(|(cancel, _)| cancel.raise(Interrupt::Cancelled));
    }

    fn begin(&self, number: u64, order: Arc<RunnerRequest>) -> Result<(), Refusal> {
        let mut under_way = self.under_way.lock();
        if under_way.len() >= MOST_ORDERS {
            return Err(Refusal::too_many_calls());
        }
        let (cancel, channel, mut turn) = (Cancel::default(), ReplyChannel::default(), None);
        if let RunnerRequest::Call(call) = &*order {
            turn = Some(self.service.sessions.line_up(&call.arguments));
            let outbox = self.outbox.clone();
            let announce = Box::new(move |transfer| {
                drop(outbox.send(ToServer::Transfer { number, transfer }))
            });
            if let Some(key) = call.key {
                let caller = WaitingCaller { channel: channel.clone(), announce };
                self.service.transfers.register(key, caller);
            }
        }
        let (service, outbox, all) =
            (Arc::clone(&self.service), self.outbox.clone(), Arc::clone(&self.under_way));
        let handles = (cancel.clone(), channel.clone());
        let work = move || {
            let answer = service.carry_out(&order, turn, &cancel, &channel).and_then(sendable);
            all.lock().remove(&number);
            outbox.send(ToServer::Answer { number, answer }).ok();
        };
        thread::Builder::new().spawn(work).map_err(|error| failed(error.to_string()))?;
        under_way.insert(number, handles);
        Ok(())
    }
}

impl Drop for RequestsOnLink {
    fn drop(&mut self) {
        self.under_way.lock().values().for_each(|(_, channel)| channel.cut());
    }
}
