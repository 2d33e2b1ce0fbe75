//! Shared by the tools that run the checks.

use probatum_core::{CheckResult, JobId, Sanitised, TreeId};
use probatum_gate::{ToolContext, ToolError};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct CheckFields {
    name: Sanitised,
    command: Sanitised,
    ok: bool,
    exit_code: Option<i32>,
    tree: TreeId,
    #[serde(skip_serializing_if = "Option::is_none")]
    job_id: Option<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tests: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_of_original_tests: Option<String>,
}

/// The results that concern `tree`, with the output of those that failed.
pub(crate) fn results(run: &ToolContext, tree: TreeId) -> Result<Vec<CheckFields>, ToolError> {
    let output_of = |result: Option<&CheckResult>| {
        result.filter(|it| !it.ok).map(|it| run.content().get_text(it.output)).transpose()
    };
    let mut results = Vec::new();
    for check in run.read(|state| state.checks.clone()) {
        let is_contested =
            check.comparison_for(tree).is_some_and(|it| it.objections().next().is_some());
        let Some(result) = check.latest.filter(|result| result.tree_after == tree) else {
            continue;
        };
        if check.terms.is_hidden() {
            let (name, command, ok, tree) =
                (result.name, check.terms.command, result.ok, result.tree);
            let output = (!ok).then(|| "[this check is hidden]".to_owned());
            let (exit_code, job_id, tests, output_of_original_tests) = (None, None, None, None);
            results.push(CheckFields {
                name,
                command,
                ok,
                exit_code,
                tree,
                job_id,
                output,
                tests,
                output_of_original_tests,
            });
            continue;
        }
        results.push(CheckFields {
            output: output_of(Some(&result))?,
            output_of_original_tests: output_of(
                check.original.as_ref().filter(|_| result.ok && is_contested),
            )?,
            tests: result.tests.map(|tally| tally.to_string()),
            name: result.name,
            command: check.terms.command,
            ok: result.ok,
            exit_code: result.exit_code,
            tree: result.tree,
            job_id: Some(result.job_id),
        });
    }
    Ok(results)
}
