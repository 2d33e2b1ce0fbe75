//! Carries a file to another session: directly on this machine, and piece by piece through the server to another.

use std::time::Duration;

use probatum_core::{CallKey, Cancel, Digest, RunId};
use probatum_tools::{Courier, TransferArtifact};
use serde_json::{Value, json};

use crate::desk::call_once;
use crate::link::{Piece, Progress, Shipment};
use crate::sessions::Visit;
use crate::{Desk, Refusal, Scope};

/// Two sessions that send to each other at once must not wait for each other for long.
const WAIT_FOR_DESTINATION: Duration = Duration::from_secs(10);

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
