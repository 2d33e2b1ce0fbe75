//! `finish`: ends the task, and has the runtime judge it.

use probatum_core::{Claim, ErrorKind, Judgement, Place, Reach, Standing, Verdict};
use probatum_gate::{Call, Intent, Output, Run, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::shared::checks;

const MOST_OUTPUTS: usize = 200;
const MOST_TESTS_NAMED: usize = 20;
const ON_A_BROKEN_GUARD: &str = "Put the tests and the runner's settings back as they were, and mend the code. If the test itself was wrong, leave your change, finish with status blocked and say why: the user can accept it";

pub(crate) struct Finish;

/// `finish` within a workflow or a loop, of which only the whole is judged.
pub(crate) struct FinishStep;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    summary: String,
    status: Option<Status>,
    outputs: Option<Vec<String>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Done,
    Blocked,
}

/// `None` leaves the outputs of an earlier `finish` standing.
fn outputs(args: &Args, run: &Run) -> Result<Option<Vec<Place>>, ToolError> {
    let locate = |path: &String| match run.workspace().locate(path)? {
        // The record must name an output exactly.
        place if run.secrets().sanitise(&place.to_string()).as_str() != place.to_string() => {
            Err(ToolError::invalid("an output's name looks like a secret; rename it"))
        }
        place @ Place::Inside(_)
            if place.path().file_name().is_some() && run.policy().may_read(&place) =>
        {
            Ok(place)
        }
        _ => Err(ToolError::invalid(format!(
            "the output {path} must be a readable path inside the project"
        ))),
    };
    match &args.outputs {
        Some(paths) if paths.len() > MOST_OUTPUTS => {
            Err(ToolError::invalid(format!("at most {MOST_OUTPUTS} outputs; name their directory")))
        }
        paths => paths.as_ref().map(|paths| paths.iter().map(locate).collect()).transpose(),
    }
}

fn report(
    run: &Run,
    judgement: &Judgement,
    blocking_reasons: &[String],
) -> Result<Value, ToolError> {
    let blocking = !blocking_reasons.is_empty();
    let status = match judgement.verdict {
        _ if blocking => "fail",
        Verdict::Proven => "pass",
        Verdict::Refuted | Verdict::Unproven => "warn",
    };
    let verified = judgement.outputs.iter().filter(|output| output.sha256.is_some()).count();
    Ok(json!({
        "verdict": judgement.verdict,
        "shown_by": judgement.shown_by[..judgement.shown_by.len().min(MOST_TESTS_NAMED)],
        "task_outcome": { "status": status, "blocking": blocking, "blocking_reasons": blocking_reasons },
        "task_outputs": {
            "items": judgement.outputs,
            "verified_count": verified,
            "missing_count": judgement.outputs.len() - verified,
        },
        "checks": checks::results(run, judgement.tree)?,
    }))
}

impl Tool for Finish {
    type Args = Args;

    fn name(&self) -> &str {
        "finish"
    }

    fn description(&self) -> &str {
        "End the task. outputs: files it was to produce."
    }

    fn reach(&self) -> Reach {
        Reach::Runs
    }

    fn winds_up(&self) -> bool {
        true
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        let brings_outputs = outputs(args, run)?.is_some_and(|outputs| !outputs.is_empty());
        if args.status == Some(Status::Blocked) {
            return Ok(Intent::new("blocked", []));
        }
        // A new output can widen the tree, and so make a pass stale.
        let tree = run.tree_for_checks()?;
        Ok(run.checks_intent(|check| {
            run.applies(check, tree) && (brings_outputs || run.must_run(check, tree))
        }))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        let (run, summary) = (call.run, call.run.keep(&args.summary)?);
        let claim = |standing| Claim { standing, summary };
        if let Some(outputs) = outputs(args, run)? {
            run.declare_outputs(&outputs)?;
        }
        if args.status == Some(Status::Blocked) {
            let fields = report(run, &run.judge()?, &["the task is blocked".to_owned()])?;
            return Ok(Output::new(fields).claiming(claim(Standing::Blocked)));
        }
        run.gather_evidence(call.effects)?;
        if run.cancel().raised().is_some() {
            return Err(ToolError::new(
                ErrorKind::Interrupted,
                "the run was interrupted before its verdict",
            ));
        }
        let judgement = run.judge()?;
        let reasons = judgement.reasons();
        let standing = if judgement.verdict == Verdict::Refuted { "refuted" } else { "unproven" };
        let output = Output::new(report(run, &judgement, &reasons)?);
        Ok(if reasons.is_empty() {
            output.claiming(claim(Standing::Accepted))
        } else {
            // A wrapped command has ended, so there is nobody to advise.
            let is_wrapped = run.read(|state| state.charter.iter().any(|it| it.driver.result_only));
            let advice = judgement
                .breaches()
                .next()
                .filter(|_| !is_wrapped)
                .map(|_| format!(". {ON_A_BROKEN_GUARD}"))
                .unwrap_or_default();
            output
                .claiming(claim(if judgement.awaits_review() {
                    Standing::InReview
                } else {
                    Standing::Refused
                }))
                .failed(ErrorKind::NotProven, format!("{standing}: {}{advice}", reasons.join("; ")))
        })
    }
}

impl Tool for FinishStep {
    type Args = Args;

    fn name(&self) -> &str {
        "finish"
    }

    fn description(&self) -> &str {
        "End your step. summary: your whole reply. outputs: files it was to produce."
    }

    fn reach(&self) -> Reach {
        Reach::Notes
    }

    fn intent(&self, args: &Args, run: &Run) -> Result<Intent, ToolError> {
        outputs(args, run).map(|_| Intent::default())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> Result<Output, ToolError> {
        if let Some(outputs) = outputs(args, call.run)? {
            call.run.add_outputs(&outputs)?;
        }
        let standing = if args.status == Some(Status::Blocked) {
            Standing::Blocked
        } else {
            Standing::Accepted
        };
        Ok(Output::default().claiming(Claim { standing, summary: call.run.keep(&args.summary)? }))
    }
}
