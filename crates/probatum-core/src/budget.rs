//! What a run has used, and whether it may go on.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Digest, Limits, Reason, Stop, Usage};

/// The same failure this often, with nothing new in between, stops the run.
const MOST_REPEATED_FAILURES: u32 = 5;
/// Higher than for failures, since repeating a call that works is less surely a loop.
const MOST_REPEATED_SUCCESSES: u32 = 12;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Spent {
    pub turns: u32,
    pub tool_calls: u32,
    pub tool_failures: u32,
    pub steps: u32,
    #[serde(flatten)]
    pub usage: Usage,
    /// False once a reply came without token counts.
    pub tokens_known: bool,
    /// `None` once any reply's cost was unknown.
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    budgeted: BudgetedUsage,
}

/// The usage that budgets are compared with. A resume ignores an earlier reply of unknown size, or the run could never
/// go on.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct BudgetedUsage {
    cost_usd: f64,
    lacks_cost: bool,
    lacks_tokens: bool,
}

impl Default for Spent {
    fn default() -> Self {
        Self {
            turns: 0,
            tool_calls: 0,
            tool_failures: 0,
            steps: 0,
            usage: Usage::default(),
            tokens_known: true,
            cost_usd: Some(0.0),
            budgeted: BudgetedUsage::default(),
        }
    }
}

impl Spent {
    /// With what parallel steps are about to use.
    pub fn reserving(self, turns: u32, tool_calls: u32) -> Self {
        Self { turns: self.turns + turns, tool_calls: self.tool_calls + tool_calls, ..self }
    }

    pub(crate) fn bill(&mut self, usage: Option<Usage>, cost_usd: Option<f64>) {
        self.usage += usage.unwrap_or_default();
        self.tokens_known &= usage.is_some();
        self.cost_usd = self.cost_usd.zip(cost_usd).map(|(so_far, more)| so_far + more);
        self.budgeted.cost_usd += cost_usd.unwrap_or_default();
        self.budgeted.lacks_cost |= cost_usd.is_none();
        self.budgeted.lacks_tokens |= usage.is_none();
    }

    pub(crate) fn forgive_unknowns(&mut self) {
        (self.budgeted.lacks_cost, self.budgeted.lacks_tokens) = (false, false);
    }
}

impl Limits {
    pub fn allow_turn(&self, spent: &Spent) -> Result<(), Stop> {
        self.hold(spent)?;
        let tokens_left = self.max_tokens.is_none_or(|most| spent.usage.total() < most);
        within(tokens_left, Reason::MaxTokens, || "runtime.maxTokens is used up".to_owned())?;
        within(spent.turns < self.max_turns, Reason::MaxTurns, || {
            format!("all {} turns are used (--max-turns)", self.max_turns)
        })
    }

    pub fn allow_call(&self, spent: &Spent) -> Result<(), Stop> {
        self.hold(spent)?;
        within(spent.tool_calls < self.max_tool_calls, Reason::MaxToolCalls, || {
            format!("all {} calls are used (runtime.maxToolCalls)", self.max_tool_calls)
        })
    }

    pub fn allow_step(&self, spent: &Spent) -> Result<(), Stop> {
        within(self.max_steps.is_none_or(|most| spent.steps < most), Reason::MaxSteps, || {
            format!("all {} steps are used (runtime.maxSteps)", spent.steps)
        })
    }

    /// Checks the budgets that can only be seen to be passed afterwards.
    pub fn hold(&self, spent: &Spent) -> Result<(), Stop> {
        let known = |is_lacking: bool, what: &str| {
            within(!is_lacking, Reason::UsageUnknown, || {
                format!("a reply's {what} is unknown, so its budget cannot be kept")
            })
        };
        if let Some(most) = self.max_cost_usd {
            known(spent.budgeted.lacks_cost, "cost")?;
            let cost = spent.budgeted.cost_usd;
            within(cost <= most, Reason::MaxCost, || {
                format!("${cost:.4} is spent, over the ${most} of --max-cost")
            })?;
        }
        if let Some(most) = self.max_tokens {
            known(spent.budgeted.lacks_tokens, "token count")?;
            let tokens = spent.usage.total();
            within(tokens <= most, Reason::MaxTokens, || {
                format!("{tokens} tokens are used, over the {most} of runtime.maxTokens")
            })?;
        }
        let few_failed = self.max_tool_failures.is_none_or(|most| spent.tool_failures <= most);
        within(few_failed, Reason::MaxToolFailures, || {
            format!("{} calls failed, more than runtime.maxToolFailures", spent.tool_failures)
        })
    }
}

fn within(holds: bool, reason: Reason, detail: impl FnOnce() -> String) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::new(reason, detail())) }
}

/// Detects a run that repeats the same calls, singly or in a cycle.
#[derive(Debug, Clone, Default)]
pub struct LoopDetector {
    ever: HashSet<Digest>,
    since_anything_new: HashMap<Digest, u32>,
    stuck_after: Option<u32>,
}

impl LoopDetector {
    pub(crate) fn note(&mut self, fingerprint: Digest, ok: bool) {
        if self.ever.insert(fingerprint) {
            self.since_anything_new.clear();
        }
        let times = self.since_anything_new.entry(fingerprint).or_default();
        *times += 1;
        let most = if ok { MOST_REPEATED_SUCCESSES } else { MOST_REPEATED_FAILURES };
        self.stuck_after = (*times >= most).then_some(*times);
    }

    pub fn allow_more(&self) -> Result<(), Stop> {
        let Some(times) = self.stuck_after else { return Ok(()) };
        let detail = format!("the same call gave the same result on the same files {times} times");
        Err(Stop::new(Reason::NoProgress, detail))
    }
}
