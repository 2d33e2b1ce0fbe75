//! Answers each call within a host's time limit, however long its work takes.
//!
//! The work has a thread of its own. If it outlasts the limit, or the caller's channel is cut, the identical call waits
//! for the same work. Once that has ended, the identical call gets the same key, and the gate decides what it means.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use probatum_core::{CallKey, Cancel, Digest, ErrorKind, Interrupt, RunId};

use crate::routing::identity;
use crate::{HostCall, HostReply, Refusal, ReplyChannel};

const MOST_CALLS: usize = 256;
/// A caller that comes back later than this means "again", since the files may be others by then.
const KEPT_FOR: Duration = Duration::from_secs(300);
const COME_BACK: &str = "the call goes on, as a slow check or script does. Make the identical call again now for \
                         its result; it will not be done twice";

struct InFlightCall {
    session: Option<RunId>,
    /// The key that it came with, or else a hash of its tool and its arguments.
    identity: Digest,
    key: CallKey,
    cancel: Cancel,
    /// The reply, and when it arrived.
    reply: Option<(HostReply, Instant)>,
    /// Of whoever is waiting for it.
    channel: Option<ReplyChannel>,
}

impl InFlightCall {
    fn is_awaited(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| !channel.is_cut())
    }
}

#[derive(Default)]
struct CallTable {
    calls: BTreeMap<u64, InFlightCall>,
    last: u64,
    is_closed: bool,
}

pub(crate) struct InFlightCalls {
    table: Mutex<CallTable>,
    ended: Condvar,
    time_limit: Duration,
}

impl InFlightCalls {
    pub(crate) fn new(time_limit: Duration) -> Arc<Self> {
        Arc::new(Self { table: Mutex::default(), ended: Condvar::new(), time_limit })
    }

    /// `work` gets the call's key: its own, that of an identical call whose result nobody got, or a new one.
    pub(crate) fn run(
        self: &Arc<Self>,
        call: HostCall,
        session: Option<RunId>,
        cancel: &Cancel,
        channel: &ReplyChannel,
        work: impl FnOnce(HostCall, CallKey, &Cancel) -> HostReply + Send + 'static,
    ) -> Result<HostReply, Refusal> {
        let deadline = Instant::now() + self.time_limit;
        let identity = call.key.map_or_else(|| identity(&call.tool, &call.arguments), |key| key.0);
        let mut table = self.table.lock();
        table.calls.retain(|_, it| {
            it.is_awaited() || it.reply.as_ref().is_none_or(|(_, at)| at.elapsed() < KEPT_FOR)
        });
        let is_unheard = |_: &u64, it: &mut InFlightCall| {
            it.identity == identity && !it.is_awaited() && it.cancel.raised().is_none()
        };
        let earlier = table.calls.extract_if(.., is_unheard).next();
        let (number, mut entry) = match earlier {
            Some(running) if running.1.reply.is_none() => {
                // It holds a place in the queue, which other calls wait behind.
                drop(work);
                running
            }
            ended => {
                let key = call.key.or(ended.map(|(_, it)| it.key)).map_or_else(random_key, Ok)?;
                let (number, cancel) =
                    self.spawn(&mut table, move |cancel| work(call, key, cancel))?;
                let entry =
                    InFlightCall { session, identity, key, cancel, reply: None, channel: None };
                (number, entry)
            }
        };
        entry.channel = Some(channel.clone());
        let _link = cancel.forward_to(&entry.cancel);
        table.calls.insert(number, entry);
        let is_running =
            |table: &mut CallTable| table.calls.get(&number).is_some_and(|it| it.reply.is_none());
        self.ended.wait_while_until(&mut table, is_running, deadline);

        // With its channel cut, the call may be another caller's by now.
        if let Entry::Occupied(mut entry) = table.calls.entry(number)
            && !channel.is_cut()
        {
            entry.get_mut().channel = None;
            if let Some((reply, _)) = entry.get_mut().reply.take() {
                entry.remove();
                return Ok(reply);
            }
        }
        Err(Refusal::new(ErrorKind::StillWorking, COME_BACK))
    }

    fn spawn(
        self: &Arc<Self>,
        table: &mut CallTable,
        work: impl FnOnce(&Cancel) -> HostReply + Send + 'static,
    ) -> Result<(u64, Cancel), Refusal> {
        if table.is_closed {
            let message = "nothing was done: the server is shutting down";
            return Err(Refusal::new(ErrorKind::Interrupted, message));
        }
        if table.calls.len() >= MOST_CALLS {
            let mut unheard =
                table.calls.extract_if(.., |_, it| it.reply.is_some() && !it.is_awaited());
            unheard.next().ok_or_else(Refusal::too_many_calls)?;
        }
        table.last += 1;
        let (calls, number, cancel) = (Arc::clone(self), table.last, Cancel::default());
        let interrupt = cancel.clone();
        let work = move || {
            let crashed = |_| {
                Refusal::new(ErrorKind::Io, "the call crashed; the session's record is whole")
                    .into_reply()
            };
            let reply = catch_unwind(AssertUnwindSafe(|| work(&interrupt))).unwrap_or_else(crashed);
            if let Some(call) = calls.table.lock().calls.get_mut(&number) {
                call.reply = Some((reply, Instant::now()));
            }
            calls.ended.notify_all();
        };
        thread::Builder::new().spawn(work).map_err(|error| Refusal::new(ErrorKind::Io, error))?;
        Ok((number, cancel))
    }

    pub(crate) fn abort(&self, session: RunId) {
        let table = self.table.lock();
        let own = table.calls.values().filter(|call| call.session == Some(session));
        own.for_each(|call| call.cancel.raise(Interrupt::Aborted));
    }

    /// Interrupts all work, waits for it to leave its session in order, and takes no more.
    pub(crate) fn close(&self) {
        let mut table = self.table.lock();
        table.is_closed = true;
        table.calls.values().for_each(|call| call.cancel.raise(Interrupt::ShutDown));
        let is_any_running =
            |table: &mut CallTable| table.calls.values().any(|call| call.reply.is_none());
        self.ended.wait_while_for(&mut table, is_any_running, self.time_limit);
    }
}

fn random_key() -> Result<CallKey, Refusal> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Refusal::new(ErrorKind::Io, error))?;
    Ok(CallKey(Digest(bytes)))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Starts work that reports its key, and ends when the sender is dropped.
    fn call(calls: &Arc<InFlightCalls>, tool: &str) -> (mpsc::Receiver<CallKey>, mpsc::Sender<()>) {
        let ((tell, key), (end, ended)) = (mpsc::channel(), mpsc::channel());
        let scope = crate::CallerScope::whole(crate::ClientId::local());
        let call = HostCall {
            host: String::new(),
            tool: tool.into(),
            arguments: Default::default(),
            scope,
            key: None,
        };
        let late = calls.run(
            call,
            None,
            &Cancel::default(),
            &ReplyChannel::default(),
            move |_, key, _| {
                tell.send(key).unwrap();
                ended.recv().unwrap_err();
                HostReply::default()
            },
        );
        assert!(matches!(late, Err(Refusal(ErrorKind::StillWorking, _))));
        (key, end)
    }

    #[test]
    fn the_identical_call_joins_overdue_work_and_afterwards_gets_its_key() {
        let calls = InFlightCalls::new(Duration::ZERO);
        let (key, end) = call(&calls, "finish");
        let key = key.recv().unwrap();
        assert!(call(&calls, "finish").0.recv().is_err(), "the work was started twice");
        assert_ne!(call(&calls, "edit").0.recv().unwrap(), key);
        drop(end);
        calls.ended.wait_while(&mut calls.table.lock(), |table| table.calls[&1].reply.is_none());
        assert_eq!(call(&calls, "finish").0.recv().unwrap(), key);
    }
}
