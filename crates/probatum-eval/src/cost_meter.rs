//! Enforces the cost limit of a whole evaluation.

use std::io;
use std::ops::AddAssign;
use std::sync::Arc;

use probatum_core::{Cancel, Interrupt};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub usd: f64,
    pub tokens: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { usd: self.usd + other.usd, tokens: self.tokens.saturating_add(other.tokens) };
    }
}

pub struct CostMeter {
    limit_usd: Option<f64>,
    record_cost: Box<dyn Fn(Cost) -> io::Result<Cost> + Send + Sync>,
    exhausted: Cancel,
}

impl CostMeter {
    /// `record_cost` stores each cost as it arises, since an unfinished attempt is paid for too. It returns the total.
    pub fn new(
        limit_usd: Option<f64>,
        record_cost: impl Fn(Cost) -> io::Result<Cost> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let meter =
            Self { limit_usd, record_cost: Box::new(record_cost), exhausted: Cancel::default() };
        // A resumed evaluation may be over the limit already.
        meter.bill(Some(0.0), 0);
        Arc::new(meter)
    }

    /// `None` is a cost that is unknown.
    pub fn bill(&self, usd: Option<f64>, tokens: u64) {
        let spent = (self.record_cost)(Cost { usd: usd.unwrap_or(0.0), tokens });
        let is_within = |limit| usd.is_some() && spent.is_ok_and(|spent| spent.usd <= limit);
        if !self.limit_usd.is_none_or(is_within) {
            self.exhausted.raise(Interrupt::Aborted);
        }
    }

    /// Raised once the limit is exceeded, or an unknown cost makes it unenforceable.
    pub fn exhausted(&self) -> &Cancel {
        &self.exhausted
    }
}
