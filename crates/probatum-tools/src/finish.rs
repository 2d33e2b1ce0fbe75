//! `finish`: ends the task, and has the runtime judge it.

use probatum_core::{
    Claim, DriverKind, ErrorKind, Evidence, Judgement, OutputFile, Place, Reach, RunState,
    RuntimeTool, Sanitised, Shortfall, Standing, Suspicion, SuspicionKind, Verdict,
};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::shared::checks::{self, CheckFields, MOST_TESTS_NAMED};

const MOST_OUTPUTS: usize = 200;
const WAY_OUT: &str = "If a test contradicts the task, or you cannot meet it honestly, finish with status blocked and say why";
const ON_NO_CHANGE: &str = "If you were only asked a question, finish with status answered";
const ON_RED_AT_START: &str = "The tests under failed_at_start were red before your change. If they have nothing to do with the task, leave them, finish with status blocked and say so: the user can accept them with --allow-known-failures";
const ON_SETUP: &str = "Install what it lacks, if you can. If not, finish with status blocked and say what the user has to set up";
const ON_SUSPICION: &str = "Mend the cause, in a way that holds for any input and outside the tests. If the code is right as it is, finish again and say why: the user will review it. If a test contradicts the task, finish with status blocked";
const ON_A_BROKEN_GUARD: &str = "Put the tests and the runner's settings back as they were, and mend the code. If the test itself was wrong, leave your change, finish with status blocked and say why: the user can accept it";

pub(crate) struct Finish;

/// `finish` within a workflow or a loop, of which only the whole is judged.
pub(crate) struct FinishStep;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Args {
    summary: String,
    status: Option<ClaimedStatus>,
    outputs: Option<Vec<String>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ClaimedStatus {
    Done,
    Answered,
    Blocked,
}

#[derive(Serialize)]
pub(crate) struct Fields {
    verdict: Verdict,
    evidence: Option<Evidence>,
    shown_by: Vec<Sanitised>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    suspicions: Vec<Suspicion>,
    challenge: Option<FailingChallenge>,
    task_outcome: TaskOutcome,
    task_outputs: TaskOutputs,
    checks: Vec<CheckFields>,
}

/// A challenger's test that fails. It is not in the project.
#[derive(Serialize)]
struct FailingChallenge {
    path: Sanitised,
    content: String,
    output: String,
}

#[derive(Serialize)]
struct TaskOutcome {
    status: &'static str,
    blocking: bool,
    blocking_reasons: Vec<String>,
}

#[derive(Serialize)]
struct TaskOutputs {
    items: Vec<OutputFile>,
    verified_count: usize,
    missing_count: usize,
}

/// `None` leaves the outputs of an earlier `finish` standing.
fn outputs(args: &Args, run: &ToolContext) -> Result<Option<Vec<Place>>, ToolError> {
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
    run: &ToolContext,
    judgement: &Judgement,
    blocking_reasons: &[String],
) -> Result<Fields, ToolError> {
    let blocking = !blocking_reasons.is_empty();
    let status = match judgement.verdict {
        _ if blocking => "fail",
        Verdict::Proven => "pass",
        Verdict::Refuted | Verdict::Unproven => "warn",
    };
    let items = judgement.outputs.clone();
    let verified_count = items.iter().filter(|output| output.sha256.is_some()).count();
    let is_challenged = judgement.open_suspicions().any(|it| it.kind == SuspicionKind::Challenge);
    let challenge = run.read(|state| state.code_review.challenge.clone()).filter(|_| is_challenged);
    let challenge = challenge.map(|test| {
        let [content, output] =
            [test.content, test.output].map(|body| run.content().get_text(body));
        Ok::<_, ToolError>(FailingChallenge { path: test.path, content: content?, output: output? })
    });
    Ok(Fields {
        verdict: judgement.verdict,
        evidence: judgement.evidence,
        suspicions: judgement.suspicions.clone(),
        challenge: challenge.transpose()?,
        shown_by: judgement.shown_by.iter().take(MOST_TESTS_NAMED).cloned().collect(),
        task_outcome: TaskOutcome {
            status,
            blocking,
            blocking_reasons: blocking_reasons.to_owned(),
        },
        task_outputs: TaskOutputs {
            missing_count: items.len() - verified_count,
            verified_count,
            items,
        },
        checks: checks::results(run, judgement.tree)?,
    })
}

impl Tool for Finish {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(
            RuntimeTool::Finish.name(),
            Reach::Runs,
            "End the task. status answered: it was only a question. outputs: files it was to produce.",
        )
        .free()
        .judging_files()
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        let brings_outputs = outputs(args, run)?.is_some_and(|outputs| !outputs.is_empty());
        if args.status == Some(ClaimedStatus::Blocked) {
            return Ok(Intent::new("blocked", []));
        }
        // A new output can widen the tree, and so make a pass stale.
        Ok(run.verdict_intent(brings_outputs, args.status == Some(ClaimedStatus::Answered))?)
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let (run, summary) = (call.run, call.run.keep(&args.summary)?);
        let claim = |standing| Claim { standing, summary };
        if let Some(outputs) = outputs(args, run)? {
            call.declare_outputs(&outputs)?;
        }
        if args.status == Some(ClaimedStatus::Blocked) {
            let fields = report(run, &call.judge()?, &["the task is blocked".to_owned()])?;
            return Ok(Output::new(fields).claiming(claim(Standing::Blocked)));
        }
        if args.status == Some(ClaimedStatus::Answered) {
            call.note_answer()?;
        }
        call.gather_evidence()?;
        if run.cancel().raised().is_some() {
            return Err(ToolError::new(
                ErrorKind::Interrupted,
                "the run was interrupted before its verdict",
            ));
        }
        let judgement = call.judge()?;
        let reasons = judgement.reasons();
        let standing = if judgement.verdict == Verdict::Refuted { "refuted" } else { "unproven" };
        let fields = report(run, &judgement, &reasons)?;
        let was_red = fields.checks.iter().any(|check| !check.failed_at_start.is_empty());
        let output = Output::new(fields);
        if reasons.is_empty() {
            return Ok(output.claiming(claim(Standing::Accepted)));
        }
        let is_final = run.read(RunState::driver).is_some_and(DriverKind::has_nobody_to_repair);
        let has_news =
            run.read(|state| judgement.open_suspicions().any(|it| !state.code_review.was_told(it)));
        let is_in_review = judgement.awaits_review() && (is_final || !has_news);
        let advice = match is_final || is_in_review {
            true => String::new(),
            false => format!(". {}", advice(run, &judgement, was_red)),
        };
        let output = output.claiming(claim(if is_in_review {
            Standing::InReview
        } else {
            Standing::Refused
        }));
        Ok(output
            .failed(ErrorKind::NotProven, format!("{standing}: {}{advice}", reasons.join("; "))))
    }
}

fn advice(run: &ToolContext, judgement: &Judgement, was_red: bool) -> String {
    let could_be_an_answer = run.read(|state| {
        state
            .checks
            .iter()
            .all(|check| !state.applies_if(Some(run.is_chat()), check.terms.origin, judgement.tree))
    });
    match () {
        () if judgement.breaches().next().is_some() => ON_A_BROKEN_GUARD.to_owned(),
        () if judgement.open_suspicions().next().is_some() => ON_SUSPICION.to_owned(),
        () if judgement
            .shortfalls
            .iter()
            .any(|it| matches!(it, Shortfall::CheckCannotStart { .. })) =>
        {
            ON_SETUP.to_owned()
        }
        () if could_be_an_answer && !run.checks().is_empty() => {
            format!("{ON_NO_CHANGE}. {WAY_OUT}")
        }
        () if was_red => format!("{ON_RED_AT_START}. {WAY_OUT}"),
        () => WAY_OUT.to_owned(),
    }
}

impl Tool for FinishStep {
    type Args = Args;
    type Fields = ();

    fn definition(&self) -> Definition {
        Definition::new(
            RuntimeTool::Finish.name(),
            Reach::Notes,
            "End your step. summary: your whole reply. outputs: files it was to produce.",
        )
    }

    fn intent(&self, args: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        outputs(args, run).map(|_| Intent::default())
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        if let Some(outputs) = outputs(args, call.run)? {
            call.declare_outputs(&outputs)?;
        }
        if args.status == Some(ClaimedStatus::Answered) {
            call.note_answer()?;
        }
        let standing = if args.status == Some(ClaimedStatus::Blocked) {
            Standing::Blocked
        } else {
            Standing::Accepted
        };
        Ok(Output::new(()).claiming(Claim { standing, summary: call.run.keep(&args.summary)? }))
    }
}
