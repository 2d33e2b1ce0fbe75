//! `work_on_project`, as a call in the session that it opened or resumed: what a chat must know before it works.

use std::io;

use probatum_core::{Body, CheckState, Place, Reach, RunId, RunState, TreeId};
use probatum_gate::{Call, Definition, Intent, Output, Tool, ToolContext, ToolError, ToolResult};
use serde::Serialize;
use serde_json::{Value, json};

use crate::session_note_tools;
use crate::work_on_project_args::Args;

const MOST_FILES: usize = 200;

pub(crate) struct WorkOnProject {
    /// Without it, a resume leaves no instruction for the session's other callers.
    pub may_write: bool,
}

impl WorkOnProject {
    pub(crate) const NAME: &str = "work_on_project";
}

#[derive(Serialize)]
pub(crate) struct Fields {
    session_id: RunId,
    path: String,
    permission: probatum_core::Mode,
    instructions: Option<String>,
    nested_instructions: Vec<String>,
    checks: Vec<Value>,
    outputs: Vec<String>,
    /// For a session that is resumed.
    state: Option<Value>,
}

impl Tool for WorkOnProject {
    type Args = Args;
    type Fields = Fields;

    fn definition(&self) -> Definition {
        Definition::new(Self::NAME, Reach::Notes, "Call this first. It starts a session, whose session_id every other tool takes, or resumes one. \
         Give exactly one of: project; client_id with path; session_id.").free()
    }

    fn intent(&self, _: &Args, run: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent::new(run.workspace().root().display(), []))
    }

    fn run(&self, args: &Args, call: &Call<'_>) -> ToolResult<Self> {
        let run = call.run;
        let state = args.resumes().then(|| recorded_state(run)).transpose()?;
        if args.resumes() && self.may_write {
            call.post_note("instruction", &args.instruction)?;
        }
        let instructions = run.instructions();
        let nested = instructions.nested.iter().map(|path| path.to_string_lossy());
        let files = Vec::from_iter(instructions.files.iter().map(ToString::to_string));
        let check = |check: &CheckState| json!({ "name": check.terms.name, "command": check.terms.command });
        let (checks, outputs) = run.read(|state| {
            let outputs = state.outputs().into_iter().map(str::to_owned).collect();
            (Vec::from_iter(state.checks.iter().map(check)), outputs)
        });
        Ok(Output::new(Fields {
            session_id: run.id(),
            path: run.workspace().root().to_string_lossy().into(),
            permission: run.policy().permissions.mode,
            instructions: (!files.is_empty()).then(|| files.join("\n\n")),
            nested_instructions: nested.map(String::from).collect(),
            checks,
            outputs,
            state,
        }))
    }
}

/// What the session has on record. `stale` marks each fact that the files no longer bear out.
fn recorded_state(run: &ToolContext) -> Result<Value, ToolError> {
    let (tree, mut changes) = (run.tree()?, run.changes()?);
    changes.retain(|change| run.policy().may_read(&Place::Inside(change.path.clone())));
    let state = run.read(RunState::clone);
    let text = |body: Option<Body>| body.map(|body| run.content().get_text(body)).transpose();
    let plan = |body| -> io::Result<Option<Value>> {
        Ok(text(body)?.map(|plan| serde_json::from_str(&plan)).transpose()?)
    };
    let files = changes.iter().take(MOST_FILES).map(|change| {
        json!({ "path": change.path.to_string_lossy(), "status": change.status(), "stale": !run.is_as_left_by(change) })
    });
    let finish = state.calls.claim.zip(state.judgement.as_ref()).map(|((_, claim), judgement)| {
        Ok::<_, io::Error>(json!({
            "summary": text(Some(claim.summary))?,
            "verdict": judgement.verdict,
            "stale": judgement.tree != tree,
        }))
    });
    let (notes, earlier_notes) = session_note_tools::page(run, None)?;
    Ok(json!({
        "instruction": text(state.terms.as_ref().map(|terms| terms.prompt))?,
        "plan": plan(state.plan)?,
        "goal": plan(state.goal)?,
        "notes": notes,
        "earlier_notes": earlier_notes.map_or(0, |first| first - 1),
        "changed": files.collect::<Vec<_>>(),
        "changed_count": changes.len(),
        "jobs": jobs(&state),
        "checks": state.checks.iter().map(|check| check_status(check, tree)).collect::<Vec<_>>(),
        "finish": finish.transpose()?,
        "pending": pending(&state),
    }))
}

fn jobs(state: &RunState) -> Vec<Value> {
    let ended = state.ended_jobs.iter().map(|job| {
        let state = if job.exit_code.is_some() { "exited" } else { "stopped" };
        json!({ "job_id": job.id, "command": job.command, "state": state, "exit_code": job.exit_code })
    });
    let running = state.running_jobs.iter();
    let running = running
        .map(|(id, job)| json!({ "job_id": id, "command": job.command, "state": "pending" }));
    ended.chain(running).collect()
}

fn check_status(check: &CheckState, tree: TreeId) -> Value {
    let (status, stale) = match &check.latest {
        Some(result) => (if result.ok { "passed" } else { "failed" }, !result.applies_to(tree)),
        None => ("not_run", false),
    };
    json!({ "name": check.terms.name, "status": status, "stale": stale })
}

fn pending(state: &RunState) -> Vec<Value> {
    let approvals =
        state.calls.awaiting_approval().map(|(id, question)| ("approval", id, &question.target));
    let unknown =
        state.calls.unknown.iter().map(|(id, effect)| ("unknown_effect", *id, &effect.target));
    let calls = approvals
        .chain(unknown)
        .map(|(kind, id, target)| json!({ "kind": kind, "call_id": id, "target": target }));
    let tests: Vec<_> = state.under_review().into_iter().map(|test| &test.name).collect();
    let suspicions = state.code_under_review();
    calls
        .chain(
            (!suspicions.is_empty())
                .then(|| json!({ "kind": "code_review", "suspicions": suspicions })),
        )
        .chain((!tests.is_empty()).then(|| json!({ "kind": "test_review", "tests": tests })))
        .collect()
}
