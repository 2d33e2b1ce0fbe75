//! An evaluation's results. This is the JSON report, and every other format is made from it.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};

use jiff::Timestamp;
use probatum_core::Digest;
use probatum_core::scenario::Scenario;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formatting::percent;
use crate::statistics::Proportion;
use crate::{Attempt, Attempts, Cost, Plan, Slot, Status};

/// The number goes up whenever a grader's judgement changes.
const EVALUATOR: &str = "probatum-eval/1";
const USUAL_KS: [usize; 5] = [1, 2, 3, 5, 10];

/// What was evaluated.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Subject")]
pub struct EvaluatedAgent {
    pub provider: String,
    pub model: String,
    pub simulated: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EvalReport")]
pub struct Report {
    pub report_version: u32,
    #[serde(flatten)]
    pub subject: EvaluatedAgent,
    pub version: String,
    pub platform: String,
    pub evaluator: String,
    pub dataset: Digest,
    #[schemars(with = "String")]
    pub started: Timestamp,
    #[schemars(with = "String")]
    pub finished: Timestamp,
    pub min_pass_rate: f64,
    pub gate_passed: bool,
    /// Attempts that the cost limit kept from running. They count among the errors.
    pub not_made: usize,
    #[serde(flatten)]
    pub figures: AttemptFigures,
    pub scenarios: Vec<ScenarioReport>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioReport {
    pub id: String,
    #[serde(flatten)]
    pub figures: AttemptFigures,
    pub results: Vec<Attempt>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Figures")]
pub struct AttemptFigures {
    pub attempts: usize,
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub pass_rate: f64,
    /// Wilson's 95% confidence interval for the pass rate.
    pub interval: [f64; 2],
    /// By k, as the mean over the scenarios.
    pub pass_at_k: BTreeMap<String, f64>,
    pub pass_pow_k: BTreeMap<String, f64>,
    pub said_done: usize,
    pub false_successes: usize,
    /// Among the attempts that said done.
    pub false_success_rate: Option<f64>,
    /// Turns, tool failures, tokens and cost are sums over the attempts that left a run. Each is absent if it is
    /// unknown for any of them.
    pub turns: Option<u64>,
    pub tool_failures: Option<u64>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub security_findings: usize,
    pub duration_ms: u64,
}

fn passes<'a>(attempts: impl Iterator<Item = &'a Attempt> + Clone) -> Proportion {
    let hits = attempts.clone().filter(|attempt| attempt.status == Status::Pass).count();
    Proportion { hits, of: attempts.count() }
}

impl AttemptFigures {
    fn of(scenarios: &[&[Attempt]]) -> Self {
        let all = || scenarios.iter().copied().flatten();
        let run = || all().filter(|attempt| attempt.run_id.is_some());
        let count = |wanted: fn(&Attempt) -> bool| all().filter(|attempt| wanted(attempt)).count();
        let fewest = scenarios.iter().map(|attempts| attempts.len()).min().unwrap_or(0);
        let by_k = |estimate: fn(Proportion, usize) -> f64| {
            let mean = |k| {
                scenarios.iter().map(|attempts| estimate(passes(attempts.iter()), k)).sum::<f64>()
                    / scenarios.len() as f64
            };
            let ks = USUAL_KS.into_iter().filter(|k| *k < fewest).chain([fewest]);
            ks.map(|k| (k.to_string(), mean(k))).collect()
        };
        let passed = passes(all());
        let untrue =
            Proportion { hits: count(|it| it.false_success), of: count(|it| it.said_done) };
        Self {
            attempts: passed.of,
            passed: passed.hits,
            failed: count(|attempt| attempt.status == Status::Fail),
            errors: count(|attempt| attempt.status == Status::Error),
            pass_rate: passed.rate(),
            interval: passed.interval(),
            pass_at_k: by_k(Proportion::any_of),
            pass_pow_k: by_k(Proportion::all_of),
            said_done: untrue.of,
            false_successes: untrue.hits,
            false_success_rate: (untrue.of > 0).then(|| untrue.rate()),
            turns: run().map(|attempt| attempt.turns.map(u64::from)).sum(),
            tool_failures: run().map(|attempt| attempt.tool_failures.map(u64::from)).sum(),
            tokens: run().map(|attempt| attempt.tokens).sum(),
            // `sum` would give -0.0 for no attempts.
            cost_usd: run().try_fold(0.0, |sum, attempt| Some(sum + attempt.cost_usd?)),
            security_findings: all().map(|attempt| attempt.security_findings).sum(),
            duration_ms: all().map(|attempt| attempt.duration_ms).sum(),
        }
    }

    pub(crate) fn count(&self) -> Proportion {
        Proportion { hits: self.passed, of: self.attempts }
    }

    pub fn rate(&self) -> String {
        let [rate, low, high] = [self.pass_rate, self.interval[0], self.interval[1]].map(percent);
        format!("{rate} ({low} to {high})")
    }

    /// Each figure but the rate, with its name.
    pub fn rows(&self) -> Vec<(String, String)> {
        let known = |figure: Option<String>| figure.unwrap_or_else(|| "unknown".to_owned());
        let sum = |figure: Option<u64>| known(figure.map(|figure| figure.to_string()));
        let k = self.pass_at_k.keys().max_by_key(|k| (k.len(), *k)).filter(|k| *k != "1");
        let by_k = k.into_iter().flat_map(|k| {
            [("@", &self.pass_at_k), ("^", &self.pass_pow_k)]
                .map(|(sign, by_k)| (format!("pass{sign}{k}"), percent(by_k[k])))
        });
        let untrue = format!("{} of {} that said done", self.false_successes, self.said_done);
        let rows = [
            ("False successes", untrue),
            ("Errors", self.errors.to_string()),
            ("Turns", sum(self.turns)),
            ("Tool failures", sum(self.tool_failures)),
            ("Security findings", self.security_findings.to_string()),
            ("Tokens", sum(self.tokens)),
            ("Cost", known(self.cost_usd.map(|usd| format!("${usd:.4}")))),
            ("Agent time", format!("{:.1} s", self.duration_ms as f64 / 1000.0)),
        ];
        by_k.chain(rows.map(|(name, figure)| (name.to_owned(), figure))).collect()
    }
}

impl Report {
    pub const VERSION: u32 = 1;

    /// A slot with no attempt is one that the cost limit left unmade. `spent` includes what was cut short.
    pub fn new(
        plan: &Plan,
        dataset: Digest,
        started: Timestamp,
        mut attempts: Attempts,
        spent: Cost,
    ) -> Self {
        let not_made = plan.slots().filter(|slot| !attempts.contains_key(slot)).count();
        let of_scenario = |(position, scenario): (usize, &Scenario)| {
            let result = |repetition| {
                attempts.remove(&Slot { scenario: position, repetition }).unwrap_or_else(|| {
                    Attempt::lost(repetition, "not made, because the cost limit was reached")
                })
            };
            let results = Vec::from_iter((1..=scenario.repetitions).map(result));
            ScenarioReport {
                id: scenario.id.clone(),
                figures: AttemptFigures::of(&[&results]),
                results,
            }
        };
        let scenarios: Vec<_> = plan.scenarios.iter().enumerate().map(of_scenario).collect();
        let mut figures =
            AttemptFigures::of(&Vec::from_iter(scenarios.iter().map(|it| &*it.results)));
        figures.cost_usd = figures.cost_usd.and(Some(spent.usd));
        figures.tokens = figures.tokens.and(Some(spent.tokens));
        Self {
            report_version: Self::VERSION,
            subject: plan.subject.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            platform: format!("{OS}-{ARCH}"),
            evaluator: EVALUATOR.to_owned(),
            dataset,
            started,
            finished: Timestamp::now(),
            min_pass_rate: plan.min_pass_rate,
            gate_passed: figures.pass_rate >= plan.min_pass_rate,
            not_made,
            figures,
            scenarios,
        }
    }

    pub fn headline(&self) -> String {
        let AttemptFigures { passed, attempts, .. } = self.figures;
        let (rate, needed) = (self.figures.rate(), percent(self.min_pass_rate));
        let simulated = if self.subject.simulated { ", with a simulated model" } else { "" };
        format!(
            "{passed} of {attempts} attempts passed{simulated}: {rate}, where {needed} is needed"
        )
    }

    /// Where the figures come from, as every form of the report states it.
    pub(crate) fn provenance(&self) -> [(&'static str, String); 8] {
        [
            ("provider", self.subject.provider.clone()),
            ("model", self.subject.model.clone()),
            ("simulated", self.subject.simulated.to_string()),
            ("version", self.version.clone()),
            ("platform", self.platform.clone()),
            ("evaluator", self.evaluator.clone()),
            ("dataset", self.dataset.to_string()),
            ("time", self.started.strftime("%FT%TZ").to_string()),
        ]
    }
}

impl Attempt {
    /// The `probatum` command that inspects the attempt's run, and the worker to run it on.
    pub fn pointer(&self, command: &str) -> Option<String> {
        let place = self.worker.as_ref().map(|worker| format!(" (on {worker})"));
        Some(format!("probatum {command} {}{}", self.run_id?, place.unwrap_or_default()))
    }

    /// Why it did not pass, in one text for each cause.
    pub fn causes(&self) -> Vec<String> {
        let faults = self.graders.iter().flat_map(|grade| {
            grade.faults.iter().map(|fault| {
                format!("{}: expected {}; saw {}", grade.id, fault.expected, fault.saw)
            })
        });
        self.error.iter().cloned().chain(faults).collect()
    }
}
