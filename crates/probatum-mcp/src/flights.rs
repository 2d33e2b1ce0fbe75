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
use serde_json::json;

use crate::Reply;
use crate::refusal::Refusal;

const MOST_FLIGHTS: usize = 256;
/// A caller that comes back later than this means "again", since the files may be others by then.
const KEPT_FOR: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Identity {
    pub session: Option<RunId>,
    /// Of the tool and its arguments.
    pub call: Digest,
}

struct Flight {
    identity: Identity,
    cancel: Cancel,
    /// And when it landed.
    result: Option<(Reply, Instant)>,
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

impl Board {
    fn land(&mut self, number: u64, changes: bool, reply: Reply) {
        let Some(session) = self.flights.get(&number).map(|flight| flight.identity.session) else {
            return;
        };
        if changes && reply.result["error_kind"] != json!(ErrorKind::SessionBusy) {
            self.flights
                .retain(|_, flight| !(flight.is_unclaimed() && flight.identity.session == session));
        }
        self.flights
            .entry(number)
            .and_modify(|flight| flight.result = Some((reply, Instant::now())));
    }

    fn drop_expired(&mut self) {
        self.flights.retain(|_, flight| {
            flight.is_attended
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

    /// Work that `changes` things makes stale the session's unclaimed results that landed before it.
    pub(crate) fn fly(
        self: &Arc<Self>,
        identity: Identity,
        changes: bool,
        cancel: &Cancel,
        work: impl FnOnce(&Cancel) -> Reply + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let deadline = Instant::now() + self.patience;
        let mut board = self.board.lock();
        board.drop_expired();
        let overdue = board
            .flights
            .iter_mut()
            .find(|(_, flight)| flight.identity == identity && !flight.is_attended);
        let (number, interrupt) = if let Some((number, flight)) = overdue {
            flight.is_attended = true;
            (*number, flight.cancel.clone())
        } else {
            self.take_off(&mut board, identity, changes, work)?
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
        let landed = board.flights.remove(&number).and_then(|flight| flight.result);
        Ok(landed.map(|(result, _)| result).unwrap_or_default())
    }

    fn take_off(
        self: &Arc<Self>,
        board: &mut Board,
        identity: Identity,
        changes: bool,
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

    use serde_json::Value;

    use super::*;

    /// Starts work that outlasts its caller's patience, and returns what lands it with a result.
    fn overdue(flights: &Arc<Flights>, call: &str, changes: bool) -> impl FnOnce(Value) {
        let (release, released) = mpsc::channel();
        let late = flights
            .fly(identity(call), changes, &Cancel::default(), move |_| released.recv().unwrap());
        assert!(matches!(late, Err(Refusal(ErrorKind::StillWorking, _))), "{late:?}");
        let number = flights.board.lock().last;
        move |result| {
            release.send(Reply::from(result)).unwrap();
            let mut board = flights.board.lock();
            flights.landed.wait_while(&mut board, |board| !board.flights[&number].is_unclaimed());
        }
    }

    fn identity(call: &str) -> Identity {
        Identity { session: Some(RunId([1; 6])), call: Digest::of(call) }
    }

    fn join(flights: &Arc<Flights>, call: &str) -> Option<Value> {
        flights
            .fly(identity(call), true, &Cancel::default(), |_| json!("started again").into())
            .ok()
            .map(|reply| reply.result)
    }

    #[test]
    fn the_identical_call_gets_the_result_of_overdue_work() {
        let flights = Flights::new(Duration::ZERO);
        let finish = overdue(&flights, "finish", true);
        assert_eq!(join(&flights, "finish"), None);
        assert_eq!(flights.board.lock().last, 1);
        finish("pass".into());
        overdue(&flights, "read", false)(Value::Null);
        overdue(&flights, "edit", true)(Refusal::busy().into_reply().result);
        assert_eq!(join(&flights, "finish"), Some("pass".into()));
    }

    #[test]
    fn a_change_that_waited_behind_overdue_work_makes_its_result_stale() {
        let flights = Flights::new(Duration::ZERO);
        let (finish, edit) = (overdue(&flights, "finish", true), overdue(&flights, "edit", true));
        finish("pass".into());
        edit(Value::Null);
        overdue(&flights, "finish", true)("fail".into());
        assert_eq!(join(&flights, "finish"), Some("fail".into()));
    }
}
