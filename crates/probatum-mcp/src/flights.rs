//! Answers each call within a host's time limit, however long its work takes.
//!
//! The work has a thread of its own. If that outlasts the limit, as a slow check does, the caller is told so, and the
//! identical call waits for the same work in place of starting it again. The same goes for a caller whose line is cut.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use probatum_core::{Cancel, Digest, ErrorKind, Interrupt, RunId};
use serde_json::json;

use crate::refusal::Refusal;
use crate::{Line, Reply};

const MOST_FLIGHTS: usize = 256;
/// A caller that comes back later than this means "again", since the files may be others by then.
const KEPT_FOR: Duration = Duration::from_secs(300);
const COME_BACK: &str = "the call goes on, as a slow check or script does. Make the identical call again now for \
    its result; it will not be done twice";
pub(crate) const OVERTAKEN: &str = "This is the result of your earlier, identical call, and other work has been done since. \
    Nothing was done twice; to do it again, make the call once more";

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Identity {
    pub session: Option<RunId>,
    /// The call's key, or else a hash of its tool and its arguments.
    pub call: Digest,
}

struct Flight {
    identity: Identity,
    cancel: Cancel,
    /// And when it landed.
    result: Option<(Reply, Instant)>,
    /// Of whoever is waiting for it.
    line: Option<Line>,
    changes: bool,
    /// Later work has changed things, while its result lay unclaimed.
    is_overtaken: bool,
}

impl Flight {
    fn is_attended(&self) -> bool {
        self.line.as_ref().is_some_and(|line| !line.is_cut())
    }

    fn is_unclaimed(&self) -> bool {
        self.result.is_some() && !self.is_attended()
    }

    fn awaits(&self, identity: Identity) -> bool {
        self.identity == identity && !self.is_attended() && self.cancel.raised().is_none()
    }

    fn into_reply(self) -> Option<Reply> {
        let (mut reply, _) = self.result?;
        if self.is_overtaken {
            reply.result["advice"] = OVERTAKEN.into();
        }
        Some(reply)
    }
}

#[derive(Default)]
struct Board {
    flights: BTreeMap<u64, Flight>,
    last: u64,
    is_closed: bool,
}

impl Board {
    fn land(&mut self, number: u64, changes: bool, reply: Reply) {
        let Some(session) = self.flights.get(&number).map(|flight| flight.identity.session) else {
            return;
        };
        if changes && reply.result["error_kind"] != json!(ErrorKind::SessionBusy) {
            // A look is simply made again. A change must not be.
            self.flights.retain(|_, flight| {
                flight.is_overtaken |= flight.is_unclaimed() && flight.identity.session == session;
                flight.changes || !flight.is_overtaken
            });
        }
        self.flights
            .entry(number)
            .and_modify(|flight| flight.result = Some((reply, Instant::now())));
    }

    fn drop_expired(&mut self) {
        self.flights.retain(|_, flight| {
            flight.is_attended()
                || flight.result.as_ref().is_none_or(|(_, at)| at.elapsed() < KEPT_FOR)
        });
    }
}

pub(crate) struct Flights {
    board: Mutex<Board>,
    landed: Condvar,
    patience: Duration,
}

impl Flights {
    pub(crate) fn new(patience: Duration) -> Arc<Self> {
        Arc::new(Self { board: Mutex::default(), landed: Condvar::new(), patience })
    }

    /// Takes away an unclaimed result, and returns it unless it is overtaken.
    pub(crate) fn collect(&self, identity: Identity) -> Option<Reply> {
        let mut board = self.board.lock();
        board.drop_expired();
        let lies_ready =
            |_: &u64, flight: &mut Flight| flight.awaits(identity) && flight.result.is_some();
        let (_, flight) = board.flights.extract_if(.., lies_ready).last()?;
        Some(flight).filter(|flight| !flight.is_overtaken)?.into_reply()
    }

    /// Work that `changes` things overtakes the session's unclaimed results that landed before it.
    pub(crate) fn fly(
        self: &Arc<Self>,
        identity: Identity,
        changes: bool,
        cancel: &Cancel,
        line: &Line,
        work: impl FnOnce(&Cancel) -> Reply + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let deadline = Instant::now() + self.patience;
        let mut board = self.board.lock();
        board.drop_expired();
        let overdue = board.flights.iter_mut().find(|(_, flight)| flight.awaits(identity));
        let (number, interrupt) = if let Some((number, flight)) = overdue {
            flight.line = Some(line.clone());
            // It holds a turn, which other calls wait for.
            drop(work);
            (*number, flight.cancel.clone())
        } else {
            self.take_off(&mut board, identity, changes, line, work)?
        };
        let _link = cancel.forward_to(&interrupt);
        let is_in_the_air = |board: &mut Board| {
            board.flights.get(&number).is_some_and(|flight| flight.result.is_none())
        };
        self.landed.wait_while_until(&mut board, is_in_the_air, deadline);
        // The flight may be another's by now. A host that resumes the cut stream is told to come back too.
        if line.is_cut() {
            return Err(Refusal::new(ErrorKind::StillWorking, COME_BACK));
        }
        if let Some(flight) =
            board.flights.get_mut(&number).filter(|flight| flight.result.is_none())
        {
            flight.line = None;
            return Err(Refusal::new(ErrorKind::StillWorking, COME_BACK));
        }
        Ok(board.flights.remove(&number).and_then(Flight::into_reply).unwrap_or_default())
    }

    fn take_off(
        self: &Arc<Self>,
        board: &mut Board,
        identity: Identity,
        changes: bool,
        line: &Line,
        work: impl FnOnce(&Cancel) -> Reply + Send + 'static,
    ) -> Result<(u64, Cancel), Refusal> {
        if board.is_closed {
            return Err(Refusal::new(
                ErrorKind::Interrupted,
                "nothing was done: the server is shutting down",
            ));
        }
        if board.flights.len() >= MOST_FLIGHTS {
            let oldest = board
                .flights
                .iter()
                .find(|(_, flight)| flight.is_unclaimed())
                .map(|(number, _)| *number);
            board.flights.remove(&oldest.ok_or_else(Refusal::too_many_calls)?);
        }
        board.last += 1;
        let (flights, number, cancel) = (Arc::clone(self), board.last, Cancel::default());
        let interrupt = cancel.clone();
        let pilot = move || {
            let crashed = |_| {
                Refusal::new(ErrorKind::Io, "the call crashed; the session's record is whole")
                    .into_reply()
            };
            let result =
                catch_unwind(AssertUnwindSafe(|| work(&interrupt))).unwrap_or_else(crashed);
            flights.board.lock().land(number, changes, result);
            flights.landed.notify_all();
        };
        thread::Builder::new().spawn(pilot).map_err(|error| Refusal::new(ErrorKind::Io, error))?;
        board.flights.insert(
            number,
            Flight {
                identity,
                cancel: cancel.clone(),
                result: None,
                line: Some(line.clone()),
                changes,
                is_overtaken: false,
            },
        );
        Ok((number, cancel))
    }

    pub(crate) fn abort(&self, session: RunId) {
        let board = self.board.lock();
        let own = board.flights.values().filter(|flight| flight.identity.session == Some(session));
        own.for_each(|flight| flight.cancel.raise(Interrupt::Aborted));
    }

    /// Interrupts all work, waits for it to leave its session in order, and takes no more.
    pub(crate) fn ground(&self) {
        let mut board = self.board.lock();
        board.is_closed = true;
        board.flights.values().for_each(|flight| flight.cancel.raise(Interrupt::ShutDown));
        let any_in_the_air =
            |board: &mut Board| board.flights.values().any(|flight| flight.result.is_none());
        self.landed.wait_while_for(&mut board, any_in_the_air, self.patience);
    }
}

#[cfg(test)]
mod tests;
