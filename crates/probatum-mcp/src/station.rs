//! A runner's side of a link: it carries out a server's orders, within what its own owner has offered.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use probatum_core::{Cancel, ErrorKind, Interrupt, RunId};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::depot::Caller;
use crate::link::{Order, Up, fits};
use crate::oversight::{Matter, Overseer, RunRow};
use crate::{ClientId, Desk, Line, Reception, Refusal, Scope, Turn};

/// Each has a thread.
const MOST_ORDERS: usize = 512;

pub struct Station {
    desk: Desk,
    overseer: Box<dyn Overseer>,
}

type UnderWay = Mutex<HashMap<u64, (Cancel, Line)>>;

/// The orders of one link. Their work goes on when it is dropped, for the next link to take up.
pub struct Shift {
    station: Arc<Station>,
    outbox: UnboundedSender<Up>,
    under_way: Arc<UnderWay>,
}

impl Station {
    pub fn new(desk: Desk, overseer: Box<dyn Overseer>) -> Arc<Self> {
        Arc::new(Self { desk, overseer })
    }

    pub fn projects(&self) -> Vec<String> {
        self.desk.sessions.roots.iter().map(|root| root.to_string_lossy().into_owned()).collect()
    }

    pub fn begin_shift(self: &Arc<Self>, outbox: UnboundedSender<Up>) -> Shift {
        Shift { station: Arc::clone(self), outbox, under_way: Arc::default() }
    }

    /// Takes no more calls, and leaves every session in order for a later process. Jobs go on.
    pub fn close(&self) {
        self.desk.close();
    }

    /// A call comes with its `turn`.
    fn carry_out(
        &self,
        order: &Order,
        turn: Option<Turn>,
        cancel: &Cancel,
        line: &Line,
    ) -> Result<Value, Refusal> {
        let desk = &self.desk;
        Ok(match order {
            Order::Call(errand) => {
                let reply = turn.map(|turn| desk.take(errand.clone(), turn, cancel, line));
                errand.key.inspect(|key| desk.depot.leave(*key, line));
                json!(reply)
            }
            Order::Question { scope, session, call } => {
                json!(desk.question(scope, *session, *call))
            }
            Order::Settle { scope, pending, answer } => json!(desk.settle(scope, pending, *answer)),
            Order::Unload { parcel, offset } => json!(desk.depot.piece(*parcel, *offset)?),
            Order::Deliver { scope, shipment, piece } => {
                json!(desk.receive(scope, shipment, piece)?)
            }
            Order::Receipt { parcel, result } => {
                desk.depot.acknowledge(*parcel, result.clone());
                Value::Null
            }
            Order::Runs => json!(self.runs()?),
            Order::Oversee { run, matter } => self.oversee(*run, matter)?,
        })
    }

    fn runs(&self) -> Result<Vec<RunRow>, Refusal> {
        let mut roots = self.desk.sessions.roots.clone();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        let lists = roots.iter().map(|root| self.overseer.runs(root).map_err(failed));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn oversee(&self, run: RunId, matter: &Matter) -> Result<Value, Refusal> {
        let scope = Scope::whole(ClientId::local());
        let (root, directory) = self.desk.sessions.home(run, &scope)?;
        match matter {
            Matter::Stop => self.desk.stop(&scope, run).map(|()| Value::Null),
            _ => self.overseer.attend(root, &directory, run, matter).map_err(failed),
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

impl Shift {
    /// Never blocks. The calls of one session begin in the order in which they get here.
    pub fn take(&self, number: u64, order: Arc<Order>) {
        if let Err(refusal) = self.begin(number, order) {
            self.outbox.send(Up::Answer { number, answer: Err(refusal) }).ok();
        }
    }

    pub fn cancel(&self, number: u64) {
        self.under_way
            .lock()
            .get(&number)
            .inspect(|(cancel, _)| cancel.raise(Interrupt::Cancelled));
    }

    fn begin(&self, number: u64, order: Arc<Order>) -> Result<(), Refusal> {
        let mut under_way = self.under_way.lock();
        if under_way.len() >= MOST_ORDERS {
            return Err(Refusal::too_many_calls());
        }
        let (cancel, line, mut turn) = (Cancel::default(), Line::default(), None);
        if let Order::Call(errand) = &*order {
            turn = Some(self.station.desk.line_up(&errand.arguments));
            let outbox = self.outbox.clone();
            let announce =
                Box::new(move |shipment| drop(outbox.send(Up::Shipment { number, shipment })));
            if let Some(key) = errand.key {
                self.station.desk.depot.attend(key, Caller { line: line.clone(), announce });
            }
        }
        let (station, outbox, all) =
            (Arc::clone(&self.station), self.outbox.clone(), Arc::clone(&self.under_way));
        let handles = (cancel.clone(), line.clone());
        let work = move || {
            let answer = station.carry_out(&order, turn, &cancel, &line).and_then(sendable);
            all.lock().remove(&number);
            outbox.send(Up::Answer { number, answer }).ok();
        };
        thread::Builder::new().spawn(work).map_err(|error| failed(error.to_string()))?;
        under_way.insert(number, handles);
        Ok(())
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        self.under_way.lock().values().for_each(|(_, line)| line.cut());
    }
}
