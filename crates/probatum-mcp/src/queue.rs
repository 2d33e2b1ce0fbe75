//! Has a session's calls begin in the order in which they arrived, whichever thread gets to run first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use probatum_core::RunId;
use serde_json::{Map, Value};

use crate::refusal::Refusal;
use crate::routing::SESSION_ID;

#[derive(Default)]
pub struct CallQueue {
    /// The session that each turn is for, by its number.
    turns: Mutex<BTreeMap<u64, Option<RunId>>>,
    moved: Condvar,
}

/// A call's place among those of its session. Dropping it lets the next one begin.
pub struct QueuePlace {
    queue: Arc<CallQueue>,
    number: u64,
    session: Option<RunId>,
}

impl CallQueue {
    pub fn line_up(self: &Arc<Self>, arguments: &Map<String, Value>) -> QueuePlace {
        self.join(arguments.get(SESSION_ID).and_then(|id| id.as_str()?.parse().ok()))
    }

    /// A call that names no session waits for no other.
    pub(crate) fn join(self: &Arc<Self>, session: Option<RunId>) -> QueuePlace {
        let mut turns = self.turns.lock();
        let number = turns.last_key_value().map_or(0, |(last, _)| last + 1);
        turns.insert(number, session);
        QueuePlace { queue: Arc::clone(self), number, session }
    }
}

impl QueuePlace {
    /// Waits until no earlier call of the session is left, and returns the rest of `timeout`.
    pub fn wait(&self, timeout: Duration) -> Result<Duration, Refusal> {
        let deadline = Instant::now() + timeout;
        let is_behind = |turns: &mut BTreeMap<u64, Option<RunId>>| {
            self.session.is_some()
                && turns.range(..self.number).any(|(_, session)| *session == self.session)
        };
        let mut turns = self.queue.turns.lock();
        if self.queue.moved.wait_while_until(&mut turns, is_behind, deadline).timed_out() {
            return Err(Refusal::busy());
        }
        Ok(deadline.saturating_duration_since(Instant::now()))
    }
}

impl Drop for QueuePlace {
    fn drop(&mut self) {
        self.queue.turns.lock().remove(&self.number);
        self.queue.moved.notify_all();
    }
}
