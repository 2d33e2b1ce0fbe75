//! Tells a resumed model what its history does not.

use probatum_core::EffectFinding;
use probatum_gate::RunError;
use probatum_run::Run;

use crate::compaction_summary::{files, plan, section};
use crate::conversation::Conversation;

/// `None` when there is nothing to tell, so that the history goes on exactly as it was.
pub(crate) fn write(
    run: &Run,
    conversation: &Conversation,
    briefed_at: usize,
) -> Result<Option<String>, RunError> {
    let (spans, goal) = run.read(|state| (state.timeline.spans[briefed_at..].to_vec(), state.goal));
    let findings = conversation.findings.iter().map(|(call, finding)| {
        let target =
            run.read(|state| state.calls.past.get(call).map(|call| call.target.to_string()));
        let finding = match finding {
            EffectFinding::Committed => "took effect: do not repeat it",
            EffectFinding::NotRun => "had no effect",
        };
        format!("{:?} {finding}", target.unwrap_or_default())
    });
    let sections = [
        section(
            "Changed by someone else, or by the user's undo; read before you edit",
            files(run, probatum_workspace::changes_by_others(&spans, run.content())?),
        ),
        section("Jobs that were cut short, as the user found them", findings),
        section("Your durable plan, as you last set it", plan(run, goal)?),
    ];
    let news: String = sections.concat();
    Ok((!news.is_empty()).then(|| format!("[From the runtime] This run was resumed.\n{news}")))
}
