//! Carries a file to another session: directly on this machine, and piece by piece through the server to another.

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{CallKey, Cancel, Digest, ErrorKind, RunId};
use probatum_tools::{Courier, TransferArtifact};
use serde_json::{Value, json};

use crate::desk::call_once;
use crate::link::{Piece, Progress, SHIPPING_PATIENCE, Shipment};
use crate::sessions::Visit;
use crate::{Desk, Line, Refusal, Scope};

/// Two sessions that send to each other at once must not wait for each other for long.
const WAIT_FOR_DESTINATION: Duration = Duration::from_secs(10);
const PIECE_BYTES: usize = 256 << 10;
/// As much as a file tool takes.
const LARGEST_PARCEL: usize = 64 << 20;
const MOST_ARRIVING: usize = 8;
/// A parcel of which nothing more has come for this long makes room for another.
const STALLED_AFTER: Duration = Duration::from_secs(60);

/// Who waits for each call that came over a link, and the files on their way out and in.
#[derive(Default)]
pub(crate) struct Depot {
    callers: Mutex<HashMap<CallKey, Caller>>,
    leaving: Mutex<HashMap<CallKey, Leaving>>,
    arriving: Mutex<HashMap<CallKey, (Vec<u8>, Instant)>>,
}

pub(crate) struct Caller {
    pub line: Line,
    pub announce: Box<dyn Fn(Shipment) + Send>,
}

struct Leaving {
    call: CallKey,
    shipment: Shipment,
    bytes: Vec<u8>,
    receipt: Sender<Option<Value>>,
}

impl Depot {
    /// `caller` takes the call over from any earlier one, and hears of what that is sending.
    pub(crate) fn attend(&self, call: CallKey, caller: Caller) {
        let mut callers = self.callers.lock();
        let leaving = self.leaving.lock();
        let own = leaving.values().filter(|parcel| parcel.call == call);
        own.for_each(|parcel| (caller.announce)(parcel.shipment.clone()));
        callers.insert(call, caller).inspect(|earlier| earlier.line.cut());
    }

    pub(crate) fn leave(&self, call: CallKey, line: &Line) {
        let mut callers = self.callers.lock();
        if callers.get(&call).is_some_and(|caller| caller.line == *line) {
            callers.remove(&call);
        }
    }

    pub(crate) fn piece(&self, parcel: CallKey, offset: usize) -> Result<Piece, Refusal> {
        let leaving = self.leaving.lock();
        let rest = leaving.get(&parcel).and_then(|parcel| parcel.bytes.get(offset..));
        let rest = rest
            .ok_or_else(|| Refusal::new(ErrorKind::NotFound, "the file is no longer on its way"))?;
        Ok(Piece { offset, bytes: rest[..rest.len().min(PIECE_BYTES)].to_vec() })
    }

    pub(crate) fn acknowledge(&self, parcel: CallKey, result: Value) {
        self.leaving.lock().get(&parcel).map(|parcel| parcel.receipt.send(Some(result)));
    }

    fn ship(
        &self,
        call: CallKey,
        shipment: Shipment,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<Value, Refusal> {
        let ((receipt, received), parcel) = (mpsc::channel(), shipment.parcel);
        let interrupt = receipt.clone();
        let _subscription = cancel.subscribe(move || drop(interrupt.send(None)));
        let callers = self.callers.lock();
        self.leaving
            .lock()
            .insert(parcel, Leaving { call, shipment: shipment.clone(), bytes, receipt });
        callers.get(&call).inspect(|caller| (caller.announce)(shipment));
        drop(callers);
        let result = received.recv_timeout(SHIPPING_PATIENCE);
        self.leaving.lock().remove(&parcel);
        let message = "the transfer was cut short; look whether the file has arrived";
        result.ok().flatten().ok_or_else(|| Refusal::new(ErrorKind::Interrupted, message))
    }

    /// Returns the whole, or else how much is here. A piece that does not follow on is passed over.
    fn gather(
        &self,
        shipment: &Shipment,
        piece: &Piece,
    ) -> Result<Result<Vec<u8>, usize>, Refusal> {
        let mut arriving = self.arriving.lock();
        arriving.retain(|_, (_, latest)| latest.elapsed() < STALLED_AFTER);
        let (mut bytes, _) = arriving.remove(&shipment.parcel).unzip();
        let bytes = bytes.get_or_insert_default();
        if shipment.bytes > LARGEST_PARCEL || arriving.len() >= MOST_ARRIVING {
            let message = "nothing was written: too much is on its way to that runner";
            return Err(Refusal::new(ErrorKind::TooLarge, message));
        }
        if piece.offset == bytes.len() {
            bytes.extend_from_slice(&piece.bytes);
        }
        let (here, bytes) = (bytes.len(), std::mem::take(bytes));
        if here >= shipment.bytes {
            return Ok(Ok(bytes));
        }
        arriving.insert(shipment.parcel, (bytes, Instant::now()));
        Ok(Err(here))
    }
}

impl Desk {
    pub(crate) fn receive(
        &self,
        scope: &Scope,
        shipment: &Shipment,
        piece: &Piece,
    ) -> Result<Progress, Refusal> {
        let Shipment { session, parcel, waybill, .. } = shipment;
        self.sessions
            .home(*session, scope)
            .ok()
            .filter(|_| scope.may_write)
            .ok_or_else(Refusal::unknown_session)?;
        Ok(match self.depot.gather(shipment, piece)? {
            Err(offset) => Progress::Wants(offset),
            Ok(bytes) => {
                let cancel = &Cancel::default();
                Progress::Done(self.deliver(
                    scope,
                    *session,
                    Some(*parcel),
                    waybill.clone(),
                    bytes,
                    cancel,
                )?)
            }
        })
    }

    fn deliver(
        &self,
        scope: &Scope,
        session: RunId,
        parcel: Option<CallKey>,
        waybill: Value,
        bytes: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<Value, Refusal> {
        self.sessions.with(
            Visit { session, scope, patience: WAIT_FOR_DESTINATION, cancel },
            |gate| {
                let gate = gate.offering(TransferArtifact::delivery(bytes));
                call_once(&gate, TransferArtifact::NAME, waybill, parcel)
            },
        )
    }
}

/// The courier of one call.
pub(crate) struct Messenger {
    pub desk: Desk,
    pub scope: Scope,
    pub key: Option<CallKey>,
}

impl Courier for Messenger {
    fn deliver(&self, session: &str, waybill: Value, bytes: Vec<u8>, cancel: &Cancel) -> Value {
        let Self { desk, scope, key } = self;
        let parcel =
            key.map(|call| CallKey(Digest::of(json!([call, session, waybill]).to_string())));
        let deliver = |session| match key.zip(parcel) {
            Some((call, parcel)) if desk.sessions.home(session, scope).is_err() => {
                let shipment = Shipment { parcel, session, bytes: bytes.len(), waybill };
                desk.depot.ship(call, shipment, bytes, cancel)
            }
            _ => desk.deliver(scope, session, parcel, waybill, bytes, cancel),
        };
        let session = session.parse().map_err(|_| Refusal::unknown_session());
        session.and_then(deliver).unwrap_or_else(|refusal| refusal.into_reply().result)
    }
}
