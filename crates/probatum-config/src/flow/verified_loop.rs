//! The terms of a `loop`.

use probatum_core::{AgentTask, OnExhausted, OnFailure, Template, VerifiedLoop, Verifier};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::scope::{Scope, Text};
use crate::ConfigError;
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
    on_exhausted: Option<OnExhausted>,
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
    pub(super) fn parse(&self, scope: Scope<'_>) -> Result<VerifiedLoop, ConfigError> {
        let Self {
            planning,
            execute,
            verify,
            repair,
            max_iterations,
            max_repairs,
            max_repeated_action,
            on_failure,
            on_exhausted,
        } = self;
        let task = |keys: &AgentTaskKeys, scope: &Scope<'_>| {
            scope.task(keys.agent.as_ref(), &keys.input, keys.timeout_ms)
        };
        let scope = scope.with_variables(&["iteration", "repairs"]);
        let planning = planning.as_ref().map(|keys| task(keys, &scope)).transpose()?;
        let scope = scope.with_variables(planning.as_ref().map_or(&[], |_| &["plan"]));
        let execute = task(execute, &scope)?;
        let scope = scope.with_variables(&["candidate", "verification"]);
        let usual_repair = AgentTask { input: Template::new(REPAIR_INPUT), ..execute.clone() };
        Ok(VerifiedLoop {
            planning,
            execute,
            verifier: verifier(verify, &scope)?,
            repair: repair.as_ref().map_or(Ok(usual_repair), |keys| task(keys, &scope))?,
            max_iterations: max_iterations.map_or(3, |n| n.0),
            max_repairs: max_repairs.map_or(2, |n| n.0),
            max_repeated_action: max_repeated_action.map_or(2, |n| n.0),
            on_failure: on_failure.unwrap_or_default(),
            on_exhausted: on_exhausted.unwrap_or_default(),
        })
    }
}

fn verifier(
    keys: &Spanned<VerifyKeys>,
    scope: &Scope<'_>,
) -> Result<Option<Verifier>, ConfigError> {
    match &keys.value {
        VerifyKeys { agent, input: Some(input), timeout_ms, pass_if: Some(pass_if), .. } => {
            Ok(Some(Verifier {
                task: scope.task(agent.as_ref(), input, *timeout_ms)?,
                pass_if: scope.with_variables(&["text"]).condition(pass_if)?,
            }))
        }
        VerifyKeys {
            agent: None,
            input: None,
            timeout_ms: None,
            pass_if: None,
            checks: Some(true),
        } => Ok(None),
        _ => Err(scope.source.error(
            keys.referenced,
            "`verify` needs `input` and `passIf`, or else `checks: true` alone",
        )),
    }
}
