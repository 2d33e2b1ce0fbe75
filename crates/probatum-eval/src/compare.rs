//! Compares two reports on the scenarios that both have.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::statistics::Proportion;
use crate::{EvalError, EvaluatedAgent, Report};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub before: EvaluatedAgent,
    pub after: EvaluatedAgent,
    #[serde(flatten)]
    pub overall: Difference,
    pub scenarios: BTreeMap<String, Difference>,
    /// What else differs, and may account for the difference.
    pub caveats: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    /// Passes, and attempts.
    pub passed_before: [usize; 2],
    pub passed_after: [usize; 2],
    pub difference: f64,
    /// Newcombe's 95% confidence interval for the difference.
    pub interval: [f64; 2],
    pub exceeds_noise: bool,
}

impl Difference {
    fn of(before: Proportion, after: Proportion) -> Self {
        let interval @ [low, high] = after.interval_over(before);
        Self {
            passed_before: [before.hits, before.of],
            passed_after: [after.hits, after.of],
            difference: after.rate() - before.rate(),
            interval,
            exceeds_noise: low > 0.0 || high < 0.0,
        }
    }

    pub fn in_words(&self) -> String {
        let [difference, low, high] =
            [self.difference, self.interval[0], self.interval[1]].map(|rate| 100.0 * rate);
        let judgement = match self.exceeds_noise {
            true if difference > 0.0 => "better, beyond the noise",
            true => "worse, beyond the noise",
            false => "within the noise",
        };
        format!("{difference:+.0} points ({low:+.0} to {high:+.0}): {judgement}")
    }
}

impl Comparison {
    /// Refuses a meaningless comparison before the second evaluation has cost anything.
    pub fn require_comparable<'a>(
        before: &Report,
        subject: &EvaluatedAgent,
        mut ids: impl Iterator<Item = &'a str>,
    ) -> Result<(), EvalError> {
        if before.subject.simulated != subject.simulated {
            return Err(EvalError::Mixed);
        }
        let is_shared = |id| before.scenarios.iter().any(|scenario| scenario.id == id);
        if ids.any(is_shared) { Ok(()) } else { Err(EvalError::Disjoint) }
    }

    pub fn of(before: &Report, after: &Report) -> Result<Self, EvalError> {
        let ids = after.scenarios.iter().map(|scenario| scenario.id.as_str());
        Self::require_comparable(before, &after.subject, ids)?;
        let pairs = after.scenarios.iter().filter_map(|new| {
            let old = before.scenarios.iter().find(|old| old.id == new.id)?;
            Some((&new.id, [old.figures.count(), new.figures.count()]))
        });
        let pairs: Vec<_> = pairs.collect();
        let total = |side: usize| Proportion {
            hits: pairs.iter().map(|(_, counts)| counts[side].hits).sum(),
            of: pairs.iter().map(|(_, counts)| counts[side].of).sum(),
        };
        let mut caveats = Vec::new();
        if before.dataset != after.dataset {
            caveats.push("the datasets differ: scenarios, repetitions or fixtures have changed");
        }
        if pairs.len() < before.scenarios.len().max(after.scenarios.len()) {
            caveats.push("only the scenarios that both reports have are compared");
        }
        if before.evaluator != after.evaluator {
            caveats.push("the evaluators differ");
        }
        if before.not_made + after.not_made > 0 {
            caveats.push("a cost limit left attempts unmade, and they count as errors");
        }
        let scenarios =
            pairs.iter().map(|&(id, [old, new])| (id.clone(), Difference::of(old, new)));
        Ok(Self {
            before: before.subject.clone(),
            after: after.subject.clone(),
            overall: Difference::of(total(0), total(1)),
            scenarios: scenarios.collect(),
            caveats: caveats.into_iter().map(str::to_owned).collect(),
        })
    }
}
