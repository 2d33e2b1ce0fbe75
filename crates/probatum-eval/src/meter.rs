//! The cost of a whole evaluation, as it grows.

use std::ops::AddAssign;
use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{Cancel, Interrupt};
use serde::{Deserialize, Serialize};

use crate::logbook::{Line, Logbook};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bill {
    pub usd: f64,
    pub tokens: u64,
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { usd: self.usd + other.usd, tokens: self.tokens.saturating_add(other.tokens) };
    }
}

pub struct Meter {
    limit_usd: Option<f64>,
    spent: Mutex<Bill>,
    logbook: Arc<Logbook>,
    /// Raised once the limit is passed, or can no longer be kept.
    pub(crate) exhausted: Cancel,
}

impl Meter {
    pub(crate) fn new(limit_usd: Option<f64>, spent: Bill, logbook: Arc<Logbook>) -> Arc<Self> {
        let meter =
            Self { limit_usd, spent: Mutex::new(spent), logbook, exhausted: Cancel::default() };
        meter.hold(true);
        Arc::new(meter)
    }

    /// `None` is a cost that is unknown.
    pub fn bill(&self, usd: Option<f64>, tokens: u64) {
        let bill = Bill { usd: usd.unwrap_or(0.0), tokens };
        *self.spent.lock() += bill;
        // An attempt that is cut short is made again, but what it has cost still counts.
        let is_kept = bill == Bill::default() || self.logbook.append(&Line::Billed(bill)).is_ok();
        self.hold(usd.is_some() && is_kept);
    }

    fn hold(&self, is_known: bool) {
        if self.limit_usd.is_some_and(|limit| !is_known || self.spent().usd > limit) {
            self.exhausted.raise(Interrupt::Aborted);
        }
    }

    pub(crate) fn spent(&self) -> Bill {
        *self.spent.lock()
    }
}
