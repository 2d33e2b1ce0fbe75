//! Shared by the tools that run the checks.

use std::collections::BTreeSet;
use std::io;

use probatum_core::{CheckResult, JobId, Sanitised, TestResults, TestStatus, TreeId};
use probatum_gate::{ToolContext, ToolError};
use serde::Serialize;

pub(crate) const MOST_TESTS_NAMED: usize = 20;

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
    /// The failing tests that failed on the starting files too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_at_start: Vec<String>,
}

fn failed_in_both(
    run: &ToolContext,
    results: [Option<&CheckResult>; 2],
) -> Result<Vec<String>, ToolError> {
    let failed = |result: Option<&CheckResult>| {
        let Some(body) = result.filter(|it| !it.ok).and_then(|it| it.results) else {
            return Ok(BTreeSet::new());
        };
        let all: TestResults = serde_json::from_slice(&run.content().get(body.sha256)?)?;
        io::Result::Ok(
            all.tests.into_iter().filter(|it| it.1 == TestStatus::Failed).map(|it| it.0).collect(),
        )
    };
    let [before, now] = results.map(failed);
    Ok(before?.intersection(&now?).take(MOST_TESTS_NAMED).map(|test| test.name.clone()).collect())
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
                failed_at_start: Vec::new(),
            });
            continue;
        }
        results.push(CheckFields {
            failed_at_start: failed_in_both(run, [check.baseline.as_ref(), Some(&result)])?,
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
