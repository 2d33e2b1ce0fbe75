//! One runner as the server sees it. A request is sent again on each new link until it is answered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::ErrorKind;
use probatum_mcp::{ClientId, FileInTransit, Refusal};
use probatum_remote::link::{RunnerRequest, ToRunner, ToServer};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// How long to wait for a runner that has lost its link to reconnect.
const GRACE: Duration = Duration::from_secs(15);

pub(crate) struct Runner {
    pub client_id: ClientId,
    state: Mutex<State>,
    /// Until when it is waited for. `None` while it is connected.
    awaited: watch::Sender<Option<Instant>>,
    closing: CancellationToken,
}

#[derive(Default)]
struct State {
    link: Option<(LinkId, mpsc::UnboundedSender<ToRunner>)>,
    /// Links and requests are numbered from this one counter.
    last_number: u64,
    unanswered: BTreeMap<u64, (Arc<RunnerRequest>, mpsc::Sender<ToServer>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct LinkId(u64);

pub(crate) enum RunnerMessage<T> {
    Answer(T),
    Transfer(FileInTransit),
}

pub(crate) enum NoAnswer {
    Offline,
    /// It is connected, and has taken too long.
    Late,
    /// The server is stopping, or the link dropped under a request that must not be sent twice.
    Dropped,
    Refused(Refusal),
}

/// A request that awaits its answer. Dropping it gives up on the answer.
pub(crate) struct SentRequest {
    runner: Arc<Runner>,
    number: u64,
    heard: mpsc::Receiver<ToServer>,
    deadline: Instant,
    pub was_sent: bool,
}

impl Runner {
    /// The runner counts as disconnected from `since` on.
    pub(super) fn new(
        client_id: ClientId,
        since: Instant,
        closing: CancellationToken,
    ) -> Arc<Self> {
        let awaited = watch::Sender::new(Some(since + GRACE));
        Arc::new(Self { client_id, state: Mutex::default(), awaited, closing })
    }

    pub(crate) fn is_online(&self) -> bool {
        self.awaited.borrow().is_none()
    }

    /// The new link takes the place of any other. Returns what is to be sent over it.
    pub(super) fn connect(&self) -> (LinkId, mpsc::UnboundedReceiver<ToRunner>) {
        self.dismiss("another process has connected as this runner");
        let (mut state, (outbox, orders)) = (self.state.lock(), mpsc::unbounded_channel());
        for (&number, (order, _)) in &state.unanswered {
            outbox.send(ToRunner::Order { number, order: Arc::clone(order) }).ok();
        }
        state.last_number += 1;
        let link = LinkId(state.last_number);
        state.link = Some((link, outbox));
        self.awaited.send_replace(None);
        (link, orders)
    }

    pub(super) fn disconnect(&self, link: LinkId, may_return: bool) {
        let mut state = self.state.lock();
        if state.link.as_ref().is_some_and(|(current, _)| *current == link) {
            state.drop_link();
            let grace = if may_return { GRACE } else { Duration::ZERO };
            self.awaited.send_replace(Some(Instant::now() + grace));
        }
    }

    /// Its link ends once the reason is sent.
    pub(super) fn dismiss(&self, reason: &str) {
        let mut state = self.state.lock();
        if state.link.is_some() {
            state.send(ToRunner::Dismissed(reason.to_owned()));
            state.drop_link();
            self.awaited.send_replace(Some(Instant::now()));
        }
    }

    pub(super) fn hear(&self, message: ToServer) {
        let mut state = self.state.lock();
        let asker = match message {
            ToServer::Answer { number, .. } => state.unanswered.remove(&number),
            ToServer::Transfer { number, .. } => state.unanswered.get(&number).cloned(),
            ToServer::Leaving => None,
        };
        if let Some((_, tell)) = asker {
            tell.try_send(message).ok();
        }
    }

    /// Requests are sent in the order in which they are posted.
    pub(crate) fn post(self: &Arc<Self>, order: RunnerRequest, timeout: Duration) -> SentRequest {
        // A call transfers one file at a time, so only a runner that misbehaves can fill this channel.
        let (mut state, (tell, heard)) = (self.state.lock(), mpsc::channel(16));
        state.last_number += 1;
        let (number, order) = (state.last_number, Arc::new(order));
        state.send(ToRunner::Order { number, order: Arc::clone(&order) });
        state.unanswered.insert(number, (order, tell));
        let (deadline, was_sent) = (Instant::now() + timeout, state.link.is_some());
        SentRequest { runner: Arc::clone(self), number, heard, deadline, was_sent }
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        self: &Arc<Self>,
        order: RunnerRequest,
        timeout: Duration,
    ) -> Result<T, NoAnswer> {
        let mut sent = self.post(order, timeout);
        loop {
            if let RunnerMessage::Answer(answer) = sent.next().await? {
                return Ok(answer);
            }
        }
    }
}

impl State {
    fn send(&self, message: ToRunner) {
        self.link.as_ref().map(|(_, outbox)| outbox.send(message));
    }

    fn drop_link(&mut self) {
        self.link = None;
        self.unanswered.retain(|_, (order, _)| order.is_repeatable());
    }
}

impl SentRequest {
    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> Result<RunnerMessage<T>, NoAnswer> {
        let mut awaited = self.runner.awaited.subscribe();
        let message = loop {
            let until = *awaited.borrow_and_update();
            tokio::select! {
                biased;
                message = self.heard.recv() => break message,
                () = self.runner.closing.cancelled() => break None,
                // A link has come or gone, so there was one.
                _ = awaited.changed() => self.was_sent = true,
                () = sleep_until(until.map_or(self.deadline, |until| until.min(self.deadline))) => {
                    return Err(if until.is_some() { NoAnswer::Offline } else { NoAnswer::Late });
                }
            }
        };
        match message {
            Some(ToServer::Transfer { transfer, .. }) => Ok(RunnerMessage::Transfer(transfer)),
            Some(ToServer::Answer { answer, .. }) => {
                let garbled =
                    |_| Refusal::new(ErrorKind::RemoteFailed, "the runner's answer made no sense");
                let answer =
                    answer.and_then(|answer| serde_json::from_value(answer).map_err(garbled));
                answer.map(RunnerMessage::Answer).map_err(NoAnswer::Refused)
            }
            Some(ToServer::Leaving) | None => Err(NoAnswer::Dropped),
        }
    }

    /// Returns whether the runner could be told. If not, the request is not sent again.
    pub(crate) fn cancel(&self) -> bool {
        let state = self.runner.state.lock();
        state.send(ToRunner::Cancel(self.number));
        state.link.is_some()
    }
}

impl Drop for SentRequest {
    fn drop(&mut self) {
        self.runner.state.lock().unanswered.remove(&self.number);
    }
}
