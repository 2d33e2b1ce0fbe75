//! Writes what stands in for the turns that compaction drops. It is folded from the ledger with no model call, so it
//! invents nothing, and the same record always gives the same words.

use probatum_core::{Body, CheckState, ErrorKind, MessageSender, Place, Plan, RunState};
use probatum_gate::RunError;
use probatum_model::Message;
use probatum_run::Run;
use probatum_workspace::Change;
use serde_json::json;

use crate::conversation::{Conversation, UserTask};
use crate::history::MessageSource;

const MOST_FILES: usize = 50;
const MOST_CALLS: usize = 12;
const LONGEST_TARGET: usize = 100;
const LONGEST_NOTE: usize = 600;

/// The summary of the first `dropped` messages.
pub(crate) fn write(
    run: &Run,
    conversation: &Conversation,
    dropped: usize,
) -> Result<String, RunError> {
    let (labels, messages) = (conversation.history.labels(), conversation.history.messages());
    let still_there = labels[dropped..]
        .iter()
        .filter(|label| label.source == MessageSource::Said(MessageSender::User))
        .count();
    let tasks = &conversation.tasks[..conversation.tasks.len() - still_there];
    let last_note = messages[..dropped].iter().rev().find_map(|message| match message {
        Message::Assistant(turn) => Some(turn.text()).filter(|text| !text.trim().is_empty()),
        _ => None,
    });
    let first_kept_call = labels[dropped..].iter().find_map(|label| match label.source {
        MessageSource::Result(id) => Some(id),
        _ => None,
    });
    let state = run.read(RunState::clone);
    let calls =
        state.calls.past.iter().filter(|(id, _)| first_kept_call.is_none_or(|kept| **id < kept));
    let latest = |wanted: fn(Option<ErrorKind>) -> bool| {
        let newest: Vec<_> =
            calls.clone().rev().filter(|(_, call)| wanted(call.error)).take(MOST_CALLS).collect();
        newest.into_iter().rev().map(|(id, call)| {
            let ending = call.error.map_or(json!("ok"), |error| json!(error));
            format!(
                "{id} {} {}: {ending}",
                quote(call.tool.as_str(), LONGEST_TARGET),
                quote(call.target.as_str(), LONGEST_TARGET)
            )
        })
    };
    let jobs = state
        .running_jobs
        .iter()
        .map(|(id, job)| format!("{id} {}", quote(job.command.as_str(), LONGEST_TARGET)));

    let sections = [
        "[From the runtime] Earlier turns gave way to this summary. The user's messages follow word for word, and their constraints still hold.\n".to_owned(),
        tasks.iter().enumerate().map(task).collect(),
        section("Your durable plan", plan(run, state.goal.filter(|goal| Some(*goal) != state.plan))?),
        section("Your plan", plan(run, state.plan)?),
        section("Permissions", [permissions(run)]),
        section("Calls that were refused; do not try them again", latest(|error| error == Some(ErrorKind::Denied))),
        section("Files that you have changed", files(run, probatum_workspace::changes(state.spans(), run.content())?)),
        section("Outputs that must exist", state.outputs().into_iter().map(|path| format!("{path:?}"))),
        section("Checks", state.checks.iter().map(|state_of_check| check(state_of_check, &state))),
        section("Jobs still running", jobs),
        section("Your last calls before the turns below; job_output takes a call's id", latest(|_| true)),
        section("Your last note", last_note.map(|note| quote(&note, LONGEST_NOTE))),
        "\nNext: go on with the user's latest message from here. Do not redo what is done.".to_owned(),
    ];
    Ok(run.secrets().mask(&sections.concat()).into_owned())
}

fn task((index, UserTask { text, answer }): (usize, &UserTask)) -> String {
    let finished = answer
        .iter()
        .map(|answer| format!("That is finished. You answered {}\n", quote(answer, LONGEST_NOTE)));
    format!(
        "\n<user_message number=\"{}\">\n{text}\n</user_message>\n{}",
        index + 1,
        finished.collect::<String>()
    )
}

fn permissions(run: &Run) -> String {
    let permissions = &run.policy().permissions;
    let mut line = format!("mode {}, network {}", json!(run.mode()), json!(permissions.network));
    line.extend(
        run.read(|state| state.is_planning)
            .then_some(", reading only until the user accepts a plan"),
    );
    for (name, rules) in [("allowed", &permissions.allow), ("denied", &permissions.deny)] {
        line.extend((!rules.is_empty()).then(|| format!(", {name} {}", json!(rules))));
    }
    line
}

fn check(check: &CheckState, state: &RunState) -> String {
    let status = match &check.latest {
        None => "has not run",
        Some(result) => match (result.ok, Some(result.tree_after) == state.tree()) {
            (true, true) => "passes",
            (false, true) => "fails",
            (true, false) => "passed, but files have changed since",
            (false, false) => "failed, and files have changed since",
        },
    };
    format!("`{}` {status}", check.terms.command)
}

/// Nothing at all, if there are no items.
pub(crate) fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines: String = items.into_iter().map(|item| format!("- {item}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{title}:\n{lines}") }
}

pub(crate) fn files(run: &Run, mut changes: Vec<Change>) -> Vec<String> {
    changes.retain(|change| run.policy().may_read(&Place::Inside(change.path.clone())));
    let mut lines: Vec<_> = changes
        .iter()
        .take(MOST_FILES)
        .map(|change| format!("{:?} {}", change.path, change.status()))
        .collect();
    lines.extend(
        (changes.len() > MOST_FILES).then(|| format!("and {} more", changes.len() - MOST_FILES)),
    );
    lines
}

pub(crate) fn plan(run: &Run, plan: Option<Body>) -> Result<Vec<String>, RunError> {
    let Some(plan) = plan else { return Ok(Vec::new()) };
    let Plan { steps, done_when, done } =
        serde_json::from_str(&run.content().get_text(plan)?).map_err(std::io::Error::from)?;
    let conditions = done_when.iter().map(|condition| format!("done when {}", json!(condition)));
    let step =
        |(index, step)| format!("{}{}", json!(step), if index < done { ", done" } else { "" });
    Ok(steps.iter().enumerate().map(step).chain(conditions).collect())
}

/// Quoted on one line, so that nothing from the model or a file can pass for a message of the user's.
fn quote(text: &str, longest: usize) -> String {
    let head = &text[..text.floor_char_boundary(longest)];
    json!(if head.len() < text.len() { format!("{head}…") } else { head.to_owned() }).to_string()
}
