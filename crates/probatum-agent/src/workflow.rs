//! A workflow: steps in a fixed order, of which only the whole is judged.

use std::thread;

use probatum_core::{AgentTask, Reason, Retry, Step, StepAction, Stop};

use crate::steps::{StepRunner, StepVariables};
use crate::turn::LoopExit;

/// Returns how the workflow ended, and its last reply.
pub(crate) fn run(steps: &StepRunner<'_>, workflow: &[Step]) -> (Result<(), LoopExit>, String) {
    let mut scope = StepVariables::default();
    let mut work = || {
        scope = steps.begin()?;
        in_order(steps, workflow, &mut scope)?;
        // What a refusal means for the outcome is decided when the run is closed.
        steps.judge(&scope.reply()).map(drop)
    };
    (work(), scope.reply())
}

fn in_order(
    steps: &StepRunner<'_>,
    list: &[Step],
    scope: &mut StepVariables,
) -> Result<(), LoopExit> {
    list.iter()
        .try_for_each(|step| take(steps, step, scope).inspect_err(|halt| steps.stop_for(halt)))
}

fn take(steps: &StepRunner<'_>, step: &Step, scope: &mut StepVariables) -> Result<(), LoopExit> {
    match &step.action {
        StepAction::Ask { task, retry } => ask(steps, &step.id, task, retry, scope)?,
        StepAction::Parallel(branches) => at_once(steps, branches, scope)?,
        StepAction::If { condition, then, otherwise } => in_order(
            steps,
            if condition.holds(&|name| scope.get(name)) { then } else { otherwise },
            scope,
        )?,
        StepAction::Switch { on, cases, otherwise } => {
            let value = on.render(&|name| scope.get(name)).trim().to_lowercase();
            let case = cases.iter().find(|(label, _)| *label == value);
            in_order(steps, case.map_or(otherwise, |(_, case)| case), scope)?
        }
    }
    if let Some(name) = &step.save_as {
        scope.set(name, scope.reply());
    }
    Ok(())
}

fn ask(
    steps: &StepRunner<'_>,
    id: &str,
    task: &AgentTask,
    retry: &Retry,
    scope: &mut StepVariables,
) -> Result<(), LoopExit> {
    let (earlier_reply, advice) = (scope.reply(), scope.advice.clone());
    for attempt in 1..=retry.max + 1 {
        // Each attempt is asked the same.
        scope.set_reply(&earlier_reply);
        scope.advice.clone_from(&advice);
        let name = if attempt == 1 { id.to_owned() } else { format!("{id}#{attempt}") };
        steps.ask(&name, task, retry.max, scope)?;
        if retry
            .condition
            .as_ref()
            .is_none_or(|condition| !condition.holds(&|name| scope.get(name)))
        {
            return Ok(());
        }
        steps.refuse_to_repeat_external(&name)?;
    }
    let detail = format!(
        "the step `{id}` has used its {} attempts, and its retry.if still holds",
        retry.max + 1
    );
    Err(Stop::new(Reason::StepFailed, detail).into())
}

/// Each branch starts from the same scope. Their variables are joined in the order of the config, as their replies are.
fn at_once(
    steps: &StepRunner<'_>,
    branches: &[Step],
    scope: &mut StepVariables,
) -> Result<(), LoopExit> {
    let before = scope.clone();
    let branch = |step| {
        let mut own = StepVariables { is_parallel: true, has_replied: false, ..before.clone() };
        in_order(steps, std::slice::from_ref(step), &mut own).map(|()| own)
    };
    let ends: Vec<_> = thread::scope(|threads| {
        let running: Vec<_> =
            branches.iter().map(|step| threads.spawn(move || branch(step))).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let (mut replies, mut halts) = (Vec::new(), Vec::new());
    for end in ends {
        match end {
            Ok(own) => {
                replies.extend(own.has_replied.then(|| own.reply()));
                scope.has_replied |= own.has_replied;
                scope.advice.retain(|unheard| own.advice.contains(unheard));
                for (model, turns) in own.turns {
                    let taken = turns - before.turns.get(&model).copied().unwrap_or(0);
                    *scope.turns.entry(model).or_default() += taken;
                }
                scope.variables.extend(
                    own.variables
                        .into_iter()
                        .filter(|(name, value)| before.get(name) != Some(value)),
                );
            }
            Err(halt) => halts.push(halt),
        }
    }
    // A branch that can go on comes before one that has failed for good, which will say so again on a resume.
    let urgency = |halt: &LoopExit| match halt {
        LoopExit::Fatal(_) => 0,
        LoopExit::Stop(stop) => 1 + u8::from(stop.reason.finishes_the_task()),
    };
    halts.into_iter().min_by_key(urgency).map_or(Ok(()), Err)?;
    scope.set_reply(replies.join("\n\n"));
    Ok(())
}
