//! Counts the kills that were survived.

use std::collections::BTreeMap;
use std::fmt;

use super::killer::{Killer, Visit};

#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    trials: u64,
    /// By where they came.
    kills: BTreeMap<String, u64>,
    /// Of a single trial.
    pub visits: Vec<Visit>,
}

impl Tally {
    pub(super) fn of_trial(killer: &Killer) -> Self {
        let mut tally = Self { trials: 1, visits: killer.visits(), ..Self::default() };
        for kill in killer.kills() {
            *tally.kills.entry(kill.split(' ').next().unwrap().to_owned()).or_default() += 1;
        }
        tally
    }

    pub(super) fn kills(&self) -> u64 {
        self.kills.values().sum()
    }

    pub(super) fn add(&mut self, other: Self) {
        self.trials += other.trials;
        for (place, count) in other.kills {
            *self.kills.entry(place).or_default() += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} kills in {} runs, and no violation: {:?}",
            self.kills(),
            self.trials,
            self.kills
        )
    }
}
