//! Judges a trial by what `show --json` prints, what the model was sent, and the files. It uses none of the
//! product's code.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::files::Files;
use super::script::{DELEGATES_TOOL, Effect, Step};
use super::workflow::SCRIPTED_STEP;

pub(super) type Verdict<T = ()> = Result<T, String>;

macro_rules! hold {
    ($condition:expr, $($violation:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($violation)+)),
        }
    };
}

#[derive(Default)]
pub(super) struct Ledger {
    printed: String,
    pub events: Vec<Value>,
}

impl Ledger {
    /// Takes in a newer print, which must be an intact chain that extends the last one.
    pub(super) fn update(&mut self, printed: String) -> Verdict {
        hold!(printed.starts_with(&self.printed), "the ledger has lost or changed an event");
        self.events.clear();
        let mut prev = Value::Null;
        for (seq, line) in (1..).zip(printed.lines()) {
            let event: Value = serde_json::from_str(line).map_err(|error| error.to_string())?;
            hold!(event["seq"] == seq && event["prev"] == prev, "the chain breaks at {line}");
            prev = hex::encode(Sha256::digest(line)).into();
            self.events.push(event);
        }
        self.printed = printed;
        Ok(())
    }

    pub(super) fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["type"] == kind)
    }

    fn about<'a>(&'a self, call: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.all(kind).filter(move |event| event["call_id"] == *call)
    }

    fn has(&self, call: &Value, kind: &str) -> bool {
        self.about(call, kind).next().is_some()
    }

    /// The id of the call that the model made for the step at `index`, or null.
    pub(super) fn call_of(&self, index: usize) -> &Value {
        let mut steps = self.all("step_started");
        let is_a_workflow = self.all("step_started").any(|step| step["assignment"].is_object());
        let lane = steps
            .find(|step| step["assignment"]["name"] == SCRIPTED_STEP)
            .map(|step| format!("s{}", step["step"]));
        let is_the_scripts =
            |call: &&Value| !is_a_workflow || call["lane"].as_str() == lane.as_deref();
        let mut calls = self
            .all("call_requested")
            .filter(|call| call["caller"] == "model" && call["tool"] != DELEGATES_TOOL)
            .filter(is_the_scripts);
        calls.nth(index).map_or(&Value::Null, |call| &call["call_id"])
    }
}

/// How often each part of a step's effect has happened.
fn parts(step: &Step, files: &Files) -> Vec<usize> {
    match &step.effect {
        Effect::None => Vec::new(),
        Effect::Edit { marked, removed } => {
            let marks = marked.iter().map(|path| files.count(path, &step.mark));
            marks.chain(removed.iter().map(|path| usize::from(!files.has(path)))).collect()
        }
        Effect::Command { .. } | Effect::Input => vec![files.count(&step.mark, &step.mark)],
    }
}

fn has_happened(step: &Step, files: &Files) -> bool {
    parts(step, files).iter().any(|&times| times > 0)
}

/// What holds at any moment, even just after a kill. `files` must have been read before `ledger`.
pub(super) fn at_any_moment(steps: &[Step], files: &Files, ledger: &Ledger) -> Verdict {
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| has_happened(step, files)) {
        let (call, mark) = (ledger.call_of(index), &step.mark);
        hold!(parts(step, files).iter().all(|&times| times <= 1), "an effect twice: {mark}");
        hold!(ledger.has(call, "call_started"), "an effect without a receipt: {mark}");
        let mut answers = ledger.about(call, "approval_settled").map(|event| &event["answer"]);
        let is_allowed = match answers.next() {
            Some(first) => first != "no" && answers.all(|answer| answer != "no"),
            None => !ledger.has(call, "approval_requested"),
        };
        hold!(is_allowed, "an effect without approval: {mark}");
    }
    Ok(())
}

/// What holds whenever the run has paused or ended by itself.
pub(super) fn at_rest(steps: &[Step], files: &Files) -> Verdict {
    for step in steps {
        let parts = parts(step, files);
        hold!(
            parts.iter().all(|&times| times == parts[0]),
            "half an edit: {} {parts:?}",
            step.mark
        );
    }
    let litter: Vec<_> = files.paths().filter(|path| path.contains(".probatum")).collect();
    hold!(litter.is_empty(), "temporary files were left: {litter:?}");
    Ok(())
}

/// What holds once the run has succeeded. `histories` are the messages of each request, in order.
pub(super) fn at_the_end(
    steps: &[Step],
    files: &Files,
    ledger: &Ledger,
    histories: &[&[Value]],
) -> Verdict {
    for call in ledger.all("call_requested").map(|call| &call["call_id"]) {
        let answers = ledger.about(call, "call_finished").count();
        hold!(answers == 1, "{call} has {answers} results");
    }
    for (index, pair) in histories.windows(2).enumerate() {
        hold!(pair[1].starts_with(pair[0]), "request {} rewrites the history", index + 1);
    }
    let last = histories.last().copied().unwrap_or_default();
    let results: Vec<&str> = (last.iter().filter(|said| said["role"] == "tool"))
        .map(|said| said["content"].as_str().unwrap())
        .collect();
    hold!(results.len() == steps.len(), "{} results for {} calls", results.len(), steps.len());

    for (index, (step, result)) in steps.iter().zip(&results).enumerate() {
        let is_truthful = is_truthful(steps, index, result, files, ledger);
        hold!(
            is_truthful,
            "{} left {:?}, but the model was told {result}",
            step.mark,
            parts(step, files)
        );
    }
    Ok(())
}

/// Whether a result agrees with what really happened.
fn is_truthful(steps: &[Step], index: usize, result: &str, files: &Files, ledger: &Ledger) -> bool {
    let (step, call) = (&steps[index], ledger.call_of(index));
    let happened = has_happened(step, files);
    let was_lost = |index| ledger.has(ledger.call_of(index), "effect_unknown");
    let error = result.strip_prefix("error (").and_then(|it| Some(it.split_once(')')?.0));
    let says = |line: &str| result.lines().any(|it| it == line);
    if matches!(error, Some("denied" | "blocked" | "io")) {
        return !happened;
    }
    if says("reconciled: committed") {
        let may_be_unread = matches!(step.effect, Effect::Input);
        return ledger.has(call, "effect_reconciled") && (happened || may_be_unread);
    }
    match (&step.effect, step.job) {
        (Effect::Edit { .. }, _) => happened && error.is_none(),
        (Effect::Command { .. }, _) if says("state: pending") => happened || was_lost(index),
        (Effect::Command { .. }, _) => happened && reports_the_end(step, result),
        (_, Some(start)) if was_lost(start) || !has_happened(&steps[start], files) => true,
        (Effect::Input, _) => happened && error.is_none(),
        (_, Some(start)) if step.tool == "job_wait" => reports_the_end(&steps[start], result),
        _ => true,
    }
}

/// Whether `result` has the real exit code and output of the step's command.
fn reports_the_end(step: &Step, result: &str) -> bool {
    let Effect::Command { exit_code } = step.effect else { return false };
    let ends_in = |text: String| result.lines().any(|line| line.ends_with(&text));
    (ends_in(format!("exit_code: {exit_code}")) || ends_in(format!("exit code {exit_code}")))
        && result.lines().filter(|line| line.starts_with("mark-")).eq([&step.mark])
}

pub(super) fn taken_back(steps: &[Step], files: &Files) -> Verdict {
    let left = steps.iter().filter(|step| has_happened(step, files)).map(|step| &step.mark);
    let left: Vec<_> = left.collect();
    hold!(left.is_empty(), "an undo to a call left {left:?}");
    Ok(())
}

/// Takes out a person's files, each of which must still hold its own name.
pub(super) fn apart_from(notes: &[String], mut files: Files) -> Verdict<Files> {
    for note in notes {
        hold!(files.count(note, note) == 1, "the person has lost {note}");
        files.forget(note);
    }
    Ok(files)
}

pub(super) fn restored(files: &Files, wanted: &Files, by: &str) -> Verdict {
    let differences = files.differences(wanted);
    hold!(differences.is_empty(), "after {by}:\n{}", differences.join("\n"));
    Ok(())
}
