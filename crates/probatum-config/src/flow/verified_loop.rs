//! The terms of a `loop`.

use probatum_core::{
    AgentTask, LoopVerifier, OnFailure, OnRepairsExhausted, Template, VerifiedLoop,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::scope::{Scope, Text};
use crate::Result;
use crate::number::{Count, CountOrZero, Millis};

const REPAIR_INPUT: &str = "{{prompt}}\n\nThe last attempt answered:\n{{candidate}}\n\nIt failed verification. Mend what this shows:\n{{verification}}";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LoopKeys {
    /// Makes `plan.text`, once.
    planning: Option<AgentTaskKeys>,
    /// Makes the first `candidate.text`.
    execute: AgentTaskKeys,
    /// An agent with `passIf`, or `checks: true`.
    #[schemars(with = "VerifyKeys")]
    verify: Spanned<VerifyKeys>,
    /// Makes the next candidate. By default, the agent of `execute` is shown the failure.
    repair: Option<AgentTaskKeys>,
    /// Candidates that may be verified.
    max_iterations: Option<Count>,
    /// Repairs that may be made.
    max_repairs: Option<CountOrZero>,
    /// Times that the same candidate may fail on the same files.
    max_repeated_action: Option<Count>,
    on_failure: Option<OnFailure>,
    on_exhausted: Option<OnRepairsExhausted>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AgentTaskKeys {
    /// By default, the default agent.
    #[schemars(with = "Option<String>")]
    agent: Option<Text>,
    /// What it is asked, as a template.
    #[schemars(with = "String")]
    input: Text,
    /// Milliseconds that it may take.
    timeout_ms: Option<Millis>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct VerifyKeys {
    /// By default, the default agent.
    #[schemars(with = "Option<String>")]
    agent: Option<Text>,
    /// What it is asked, as a template.
    #[schemars(with = "Option<String>")]
    input: Option<Text>,
    /// Milliseconds that it may take.
    timeout_ms: Option<Millis>,
    /// The condition for a pass, with `{{text}}` for its reply.
    #[schemars(with = "Option<String>")]
    pass_if: Option<Text>,
    /// The checks alone are the verifier.
    checks: Option<bool>,
}

impl LoopKeys {
    pub(super) fn parse(&self, scope: Scope<'_>) -> Result<VerifiedLoop> {
        let task = |keys: &AgentTaskKeys, scope: &Scope<'_>| {
            scope.task(keys.agent.as_ref(), &keys.input, keys.timeout_ms)
        };
        let scope = scope.with_variables(&["iteration", "repairs"]);
        let planning = self.planning.as_ref().map(|keys| task(keys, &scope)).transpose()?;
        let scope = scope.with_variables(planning.as_ref().map_or(&[], |_| &["plan"]));
        let execute = task(&self.execute, &scope)?;
        let scope = scope.with_variables(&["candidate", "verification"]);
        let usual_repair = AgentTask { input: Template::new(REPAIR_INPUT), ..execute.clone() };
        Ok(VerifiedLoop {
            planning,
            execute,
            verifier: verifier(&self.verify, &scope)?,
            repair: self.repair.as_ref().map_or(Ok(usual_repair), |keys| task(keys, &scope))?,
            max_iterations: self.max_iterations.map_or(3, |n| n.0),
            max_repairs: self.max_repairs.map_or(2, |n| n.0),
            max_repeated_action: self.max_repeated_action.map_or(2, |n| n.0),
            on_failure: self.on_failure.unwrap_or_default(),
            on_exhausted: self.on_exhausted.unwrap_or_default(),
        })
    }
}

fn verifier(keys: &Spanned<VerifyKeys>, scope: &Scope<'_>) -> Result<Option<LoopVerifier>> {
    let VerifyKeys { agent, input, timeout_ms, pass_if, checks } = &keys.value;
    match (input, pass_if) {
        (Some(input), Some(pass_if)) => Ok(Some(LoopVerifier {
            task: scope.task(agent.as_ref(), input, *timeout_ms)?,
            pass_if: scope.with_variables(&["text"]).condition(pass_if)?,
        })),
        (None, None) if *checks == Some(true) && agent.is_none() && timeout_ms.is_none() => {
            Ok(None)
        }
        _ => {
            let why = "`verify` needs `input` and `passIf`, or else `checks: true` alone";
            Err(scope.source.error(keys, why))
        }
    }
}
