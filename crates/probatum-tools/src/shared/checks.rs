//! Shared by the tools that run the checks.

use probatum_core::TreeId;
use probatum_gate::{Run, ToolError};
use serde_json::{Value, json};

/// The results that concern `tree`, with the output of those that failed.
pub(crate) fn results(run: &Run, tree: TreeId) -> Result<Vec<Value>, ToolError> {
    let mut results = Vec::new();
    for check in run.read(|state| state.checks.clone()) {
        let is_compared = check
            .comparison_for(tree)
            .is_some_and(|comparison| comparison.objections().next().is_some());
        let Some(result) = check.latest.filter(|result| result.tree_after == tree) else {
            continue;
        };
        let mut fields = json!({
            "name": result.name,
            "command": check.terms.command,
            "ok": result.ok,
            "exit_code": result.exit_code,
            "tree": result.tree,
            "job_id": result.job_id,
        });
        if !result.ok {
            fields["output"] = run.content().get_text(result.output)?.into();
        }
        if let Some(tally) = &result.tests {
            fields["tests"] = tally.to_string().into();
        }
        if let Some(original) =
            check.original.filter(|original| result.ok && !original.ok && is_compared)
        {
            fields["output_of_original_tests"] = run.content().get_text(original.output)?.into();
        }
        results.push(fields);
    }
    Ok(results)
}
