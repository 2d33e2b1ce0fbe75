//! The cost of a whole evaluation, as it grows.

use std::sync::Arc;

use parking_lot::Mutex;
use probatum_core::{Cancel, Interrupt};

use crate::logbook::{Line, Logbook};

pub struct Meter {
    limit_usd: Option<f64>,
    spent_usd: Mutex<f64>,
    logbook: Arc<Logbook>,
    /// Raised once the limit is passed, or can no longer be kept.
    pub(crate) exhausted: Cancel,
}

impl Meter {
    pub(crate) fn new(limit_usd: Option<f64>, spent_usd: f64, logbook: Arc<Logbook>) -> Arc<Self> {
        let meter = Self {
            limit_usd,
            spent_usd: Mutex::new(spent_usd),
            logbook,
            exhausted: Cancel::default(),
        };
        meter.hold(true);
        Arc::new(meter)
    }

    /// `None` is a cost that is unknown.
    pub fn bill(&self, usd: Option<f64>) {
        let billed = usd.filter(|usd| *usd > 0.0);
        *self.spent_usd.lock() += billed.unwrap_or(0.0);
        // An attempt that is cut short is made again, but what it has cost still counts.
        let is_kept = billed.is_none_or(|usd| self.logbook.append(&Line::Billed { usd }).is_ok());
        self.hold(usd.is_some() && is_kept);
    }

    fn hold(&self, is_known: bool) {
        if self.limit_usd.is_some_and(|limit| !is_known || self.spent_usd() > limit) {
            self.exhausted.raise(Interrupt::Aborted);
        }
    }

    pub(crate) fn spent_usd(&self) -> f64 {
        *self.spent_usd.lock()
    }
}
