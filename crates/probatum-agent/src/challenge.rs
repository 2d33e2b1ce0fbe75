//! After a pass, an agent with a fresh context tries to write a test that the task demands and the change fails.

use probatum_core::{AgentTask, Place, Template, Verdict};

use crate::ConfiguredAgent;
use crate::steps::StepRunner;
use crate::turn::LoopExit;

const STEP: &str = "challenge";
const LONGEST_DIFF: usize = 60_000;

/// Has the task's change challenged, once. Returns whether that left a test which fails.
pub(crate) fn run(steps: &StepRunner<'_>, challenger: &ConfiguredAgent) -> Result<bool, LoopExit> {
    let run = steps.run();
    let is_due = run.read(|state| {
        let step = state.progress.lanes.get(STEP).and_then(|lane| state.progress.steps.get(lane));
        state.judgement.as_ref().is_some_and(|it| it.verdict == Verdict::Proven)
            && step.is_none_or(|step| step.output.is_none())
    });
    let mut diff = String::new();
    for change in if is_due { run.trees().changes()? } else { Vec::new() } {
        if diff.len() < LONGEST_DIFF && run.policy().may_read(&Place::Inside(change.path.clone())) {
            diff += &change.masked_patch(run.content(), run.secrets())?.text;
        }
    }
    if diff.is_empty() {
        return Ok(false);
    }
    let mut scope = steps.begin()?;
    // Its words are not the run's answer, so they are not streamed as that.
    scope.is_parallel = true;
    scope.set("diff", &diff[..diff.floor_char_boundary(LONGEST_DIFF)]);
    let input = Template::new("The task:\n{{prompt}}\n\nThe change:\n{{diff}}");
    let task = AgentTask { agent: challenger.settings.name.clone(), input, timeout_ms: None };
    steps.ask(STEP, &task, 0, &mut scope)?;
    Ok(run.read(|state| state.code_review.challenge.iter().any(|test| test.failure.is_some())))
}
