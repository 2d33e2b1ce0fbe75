//! Makes a script one step of a workflow, with other steps before, beside and after it.

use probatum_testkit::{Answer, ReceivedRequest};
use serde_json::json;

use super::checker::{Ledger, Verdict};
use super::files::Files;
use crate::world::{done, write};

/// The step that plays the script.
pub(super) const SCRIPTED_STEP: &str = "script";
const OTHER_STEPS: [&str; 3] = ["before", "beside", "after"];

pub(super) const CONFIG: &str = "
permissions: {allow: ['edit(steps/**)']}
workflow:
  - {id: before, type: prompt, input: before, saveAs: first}
  - id: both
    type: parallel
    steps:
      - {id: script, type: call, input: '{{prompt}}'}
      - {id: beside, type: call, input: beside}
  - id: route
    type: switch
    on: first
    cases:
      Done.: [{id: sure, type: if, condition: '{{first}} != no', then: [{id: after, type: prompt, input: after}]}]
";

/// `None` for a request of the script's. Each other step writes its file, and looks at all that has changed.
pub(super) fn answer(request: &ReceivedRequest) -> Option<Answer> {
    let input =
        request.user_texts().into_iter().find(|input| OTHER_STEPS.contains(&input.as_str()))?;
    Some(match request.tool_results().len() {
        0 => write(&format!("steps/{input}"), &input),
        1..4 => Answer::call("diff", json!({})),
        _ => done(),
    })
}

pub(super) fn at_the_end(files: &Files, ledger: &Ledger) -> Verdict {
    for step in OTHER_STEPS.into_iter().chain([SCRIPTED_STEP]) {
        let starts =
            ledger.all("step_started").filter(|event| event["assignment"]["name"] == step).count();
        let ends = ledger.all("step_finished").filter(|event| event["name"] == step).count();
        let path = format!("steps/{step}");
        let writes = ledger
            .all("call_finished")
            .filter(|call| call["target"] == path && call["ok"] == true)
            .count();
        let expected = usize::from(step != SCRIPTED_STEP);
        if [starts, ends, writes, files.count(&path, step)] != [1, 1, expected, expected] {
            return Err(format!(
                "the step {step} started {starts} times, ended {ends} times and wrote {writes} times"
            ));
        }
    }
    Ok(())
}
