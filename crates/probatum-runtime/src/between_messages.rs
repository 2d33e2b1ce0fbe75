//! What a person can do with a chat's run while no model works on it.

use probatum_core::{Caller, Event, Reason, RunEnding, RuntimeTool, Stop};
use serde_json::{Value, json};

use crate::{CallResult, Failure, OpenRun, RunError};

/// As long as a command may run, so that it is never left behind as a job.
const WAIT_SECS: u64 = 24 * 3600;

impl OpenRun {
    /// Runs the checks, and ends the run again. Only a verdict that had ended it is reached anew.
    pub fn run_checks(&self, ending: &RunEnding) -> Result<(), Failure> {
        if self.call_as_user(RuntimeTool::RunChecks, json!({}))?.failure.is_none()
            && was_judged(ending)
        {
            let summary = self.view().content().get_text(ending.text)?;
            self.call_as_user(RuntimeTool::Finish, json!({ "summary": summary }))?;
        }
        self.end_again(Some(ending))
    }

    /// Runs a command that the person has typed. The model hears of it with their next message.
    pub fn run_typed_command(&self, command: &str) -> Result<CallResult, Failure> {
        let (is_new, ending) =
            self.view().read(|state| (state.terms.is_none(), state.ending.clone()));
        if is_new {
            self.gate.run().start()?;
        }
        let arguments = json!({ "command": command, "wait_secs": WAIT_SECS, "read_only": false });
        let result = self.call_as_user(RuntimeTool::Bash, arguments)?;
        self.end_again(ending.as_ref()).map(|()| result)
    }

    /// Has the model forget all from event `from_seq` on. The record keeps it.
    pub fn rewind(&self, from_seq: u64) -> Result<(), RunError> {
        self.gate.give_up(|_, _| true)?;
        self.gate.run().ledger().record_durably(Event::ConversationRewound { from_seq })
    }

    fn call_as_user(&self, tool: RuntimeTool, arguments: Value) -> Result<CallResult, RunError> {
        self.call(Caller::User, self.tools().clone(), tool.name(), arguments, None)
    }

    fn end_again(&self, ending: Option<&RunEnding>) -> Result<(), Failure> {
        let run = self.gate.run();
        let summary = ending.map(|it| run.content().get_text(it.text)).transpose()?;
        let stop = match (run.cancel().raised(), ending.filter(|it| !was_judged(it))) {
            (Some(cause), _) => cause.into(),
            (None, Some(ending)) => Stop::new(ending.reason, &ending.detail),
            (None, None) => Stop::new(Reason::Completed, ""),
        };
        if run.read(|state| state.ending.is_none()) {
            run.close(stop, &summary.unwrap_or_default())?;
        }
        Ok(())
    }
}

fn was_judged(ending: &RunEnding) -> bool {
    matches!(ending.reason, Reason::Completed | Reason::Refuted | Reason::Unproven)
}
