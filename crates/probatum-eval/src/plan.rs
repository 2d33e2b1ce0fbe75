//! What an evaluation is to do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use probatum_core::Digest;
use probatum_core::scenario::Scenario;
use serde::{Deserialize, Serialize};

use crate::{Attempt, EvaluatedAgent, FixtureExclusions};

pub struct Plan {
    pub scenarios: Vec<Scenario>,
    pub subject: EvaluatedAgent,
    /// A hash of every other setting that affects an attempt. An evaluation resumes only if it is unchanged.
    pub terms: Digest,
    pub project: PathBuf,
    pub withheld: FixtureExclusions,
    /// Discards the progress of an unfinished run of the same evaluation.
    pub starts_anew: bool,
    pub temp_root: PathBuf,
    pub jobs: usize,
    pub max_cost_usd: Option<f64>,
    pub min_pass_rate: f64,
}

/// An attempt's place in the plan, which one result fills.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    pub scenario: usize,
    pub repetition: u32,
}

pub type Attempts = BTreeMap<Slot, Attempt>;

impl Plan {
    /// Every scenario gets one repetition before any gets the next, so that a cost limit leaves none untried.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + Send {
        let scenarios = &self.scenarios;
        let rounds = 1..=scenarios.iter().map(|scenario| scenario.repetitions).max().unwrap_or(0);
        rounds.flat_map(move |repetition| {
            (0..scenarios.len())
                .filter(move |scenario| repetition <= scenarios[*scenario].repetitions)
                .map(move |scenario| Slot { scenario, repetition })
        })
    }
}
