//! Answers each call within a host's time limit, however long its work takes.
//!
//! The work has a thread of its own. If that outlasts the limit, as a slow check does, the caller is told so, and the
//! identical call waits for the same work in place of starting it again.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use probatum_core::{Cancel, Digest, ErrorKind, Interrupt, RunId};
use serde_json::Value;

use crate::refusal::Refusal;

const MOST_FLIGHTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Identity {
    pub session: Option<RunId>,
    /// Of the tool and its arguments.
    pub call: Digest,
}

struct Flight {
    identity: Identity,
    cancel: Cancel,
    result: Option<Value>,
    /// Someone is waiting for it.
    is_attended: bool,
}

impl Flight {
    fn is_unclaimed(&self) -> bool {
        self.result.is_some() && !self.is_attended
    }
}

#[derive(Default)]
struct Board {
    flights: BTreeMap<u64, Flight>,
    last: u64,
    is_closed: bool,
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

    /// Work that `changes` things makes the session's unclaimed results stale.
    pub(crate) fn fly(
        self: &Arc<Self>,
        identity: Identity,
        changes: bool,
        cancel: &Cancel,
        work: impl FnOnce(&Cancel) -> Value + Send + 'static,
    ) -> Result<Value, Refusal> {
        let deadline = Instant::now() + self.patience;
        let mut board = self.board.lock();
        let overdue = board
            .flights
            .iter_mut()
            .find(|(_, flight)| flight.identity == identity && !flight.is_attended);
        let (number, interrupt) = if let Some((number, flight)) = overdue {
            flight.is_attended = true;
            (*number, flight.cancel.clone())
        } else {
            board.flights.retain(|_, flight| {
                !(changes && flight.is_unclaimed() && flight.identity.session == identity.session)
            });
            self.take_off(&mut board, identity, work)?
        };
        let _link = cancel.forward_to(&interrupt);
        let is_in_the_air = |board: &mut Board| {
            board.flights.get(&number).is_some_and(|flight| flight.result.is_none())
        };
        self.landed.wait_while_until(&mut board, is_in_the_air, deadline);
        if let Some(flight) =
            board.flights.get_mut(&number).filter(|flight| flight.result.is_none())
        {
            flight.is_attended = false;
            let message = "the call goes on, most likely running the project's checks. Make the identical call again \
                for its result; it will not be done twice";
            return Err(Refusal::new(ErrorKind::StillWorking, message));
        }
        Ok(board.flights.remove(&number).and_then(|flight| flight.result).unwrap_or_default())
    }

    fn take_off(
        self: &Arc<Self>,
        board: &mut Board,
        identity: Identity,
        work: impl FnOnce(&Cancel) -> Value + Send + 'static,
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
            let too_many = || {
                Refusal::new(
                    ErrorKind::SessionBusy,
                    "nothing was done: too many calls are under way; try again",
                )
            };
            board.flights.remove(&oldest.ok_or_else(too_many)?);
        }
        board.last += 1;
        let (flights, number, cancel) = (Arc::clone(self), board.last, Cancel::default());
        let interrupt = cancel.clone();
        let pilot = move || {
            let crashed = |_| {
                Refusal::new(ErrorKind::Io, "the call crashed; the session's record is whole")
                    .into_result()
            };
            let result =
                catch_unwind(AssertUnwindSafe(|| work(&interrupt))).unwrap_or_else(crashed);
            flights
                .board
                .lock()
                .flights
                .entry(number)
                .and_modify(|flight| flight.result = Some(result));
            flights.landed.notify_all();
        };
        thread::Builder::new().spawn(pilot).map_err(|error| Refusal::new(ErrorKind::Io, error))?;
        board.flights.insert(
            number,
            Flight { identity, cancel: cancel.clone(), result: None, is_attended: true },
        );
        Ok((number, cancel))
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
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn identity(call: &str) -> Identity {
        Identity { session: Some(RunId([1; 6])), call: Digest::of(call) }
    }

    /// Flights with no patience, and one among them that has been answered late and has landed since.
    fn with_an_unclaimed_result() -> Arc<Flights> {
        let (flights, (release, released)) =
            (Flights::new(Duration::ZERO), mpsc::channel::<Value>());
        let late = flights
            .fly(identity("slow"), true, &Cancel::default(), move |_| released.recv().unwrap());
        assert!(matches!(late, Err(Refusal(ErrorKind::StillWorking, _))));
        let again = flights.fly(identity("slow"), true, &Cancel::default(), |_| "second".into());
        assert!(matches!(again, Err(Refusal(ErrorKind::StillWorking, _))));
        release.send("first".into()).unwrap();
        flights
            .landed
            .wait_while(&mut flights.board.lock(), |board| !board.flights[&1].is_unclaimed());
        flights
    }

    #[test]
    fn the_identical_call_gets_the_result_of_overdue_work() {
        let flights = with_an_unclaimed_result();
        flights.fly(identity("read"), false, &Cancel::default(), |_| Value::Null).ok();
        let result = flights.fly(identity("slow"), true, &Cancel::default(), |_| "third".into());
        assert_eq!(result.unwrap(), "first");
    }

    #[test]
    fn other_work_makes_an_unclaimed_result_stale() {
        let flights = with_an_unclaimed_result();
        flights.fly(identity("edit"), true, &Cancel::default(), |_| Value::Null).ok();
        let result = flights.fly(identity("slow"), true, &Cancel::default(), |_| "third".into());
        assert!(result.ok().is_none_or(|result| result == "third"));
    }
}
