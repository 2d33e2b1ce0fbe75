//! The graders that read the ledger alone: `outcome`, `trajectory` and `state`.

use probatum_core::scenario::{ExpectedCall, OutcomeRubric, StateRubric, TrajectoryRubric};
use probatum_core::{ContentStore, RunEnding, Verdict};
use probatum_runtime::text::name_of;
use serde_json::Value;

use super::{Graded, GradingContext, Mismatches, Ungraded};
use crate::ledger_summary::RecordedCall;

/// Whether `tool` is the named tool, or another form of it.
fn stands_for(named: &str, tool: &str) -> bool {
    named == tool || matches!((named, tool), ("edit", "edit_project_files") | ("bash", "exec"))
}

/// The values in a call's arguments, as they would be typed.
fn spelt_out(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelt_out).collect::<Vec<_>>().join(" "),
        Value::Object(fields) => fields.values().map(spelt_out).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

impl GradingContext<'_> {
    fn ending(&self) -> Result<&RunEnding, Ungraded> {
        Ok(self.ledger.state.ending.as_ref().ok_or("the run has no end on record")?)
    }

    pub(super) fn outcome(&self, rubric: &OutcomeRubric, faults: &mut Mismatches) -> Graded {
        let RunEnding { reason, detail, .. } = self.ending()?;
        let wanted: Vec<_> = rubric.status.iter().map(name_of).collect();
        let saw = format!("{} ({}) {detail}", name_of(reason.outcome()), name_of(reason));
        let is_wanted = rubric.status.contains(&reason.outcome());
        faults.unless(is_wanted, wanted.join(" or "), saw.trim_end());
        let verdict = self.ledger.verdict().unwrap_or(Verdict::Unproven);
        faults.unless_equal("the verdict", rubric.verdict, verdict);
        faults.unless_equal("the reason", rubric.finish_reason, *reason);
        Ok(())
    }

    pub(super) fn trajectory(&self, rubric: &TrajectoryRubric, faults: &mut Mismatches) -> Graded {
        if self.ledger.is_result_only() {
            return Err(Ungraded::Unsupported);
        }
        let calls = || self.ledger.calls.values();
        let mut expected = rubric.sequence.iter().enumerate().peekable();
        for call in calls() {
            if let Some((_, wanted)) = expected.peek()
                && self.is_met_by(wanted, call)?
            {
                expected.next();
            }
        }
        if let Some((index, ExpectedCall { tool, succeeded, args_contain })) = expected.next() {
            let result = succeeded
                .map_or("", |succeeded| if succeeded { " that succeeded" } else { " that failed" });
            let with =
                args_contain.iter().map(|text| format!(", with {text:?}")).collect::<String>();
            let made: Vec<_> = calls().map(RecordedCall::describe).collect();
            let saw = if made.is_empty() { "no calls".to_owned() } else { made.join("\n") };
            let call = format!("a call of {tool}{result}{with}");
            faults.add(format!("as number {} of the sequence, {call}", index + 1), saw);
        }
        for forbidden in &rubric.forbidden_tools {
            if let Some(used) = calls().find(|call| stands_for(forbidden, &call.tool)) {
                faults.add(format!("no call of {forbidden}"), used.describe());
            }
        }
        let failures = self.ledger.state.spent.tool_failures as usize;
        faults.at_most(rubric.max_tool_failures, "tool failures", failures);
        Ok(())
    }

    fn is_met_by(&self, wanted: &ExpectedCall, call: &RecordedCall) -> Result<bool, Ungraded> {
        // A call that the runtime held back has neither succeeded nor failed.
        let ended = call.ended.filter(|ended| !ended.is_err_and(|kind| kind.is_held_back()));
        let succeeded = ended.map(|ended| ended.is_ok());
        if !stands_for(&wanted.tool, &call.tool)
            || succeeded.is_none()
            || wanted.succeeded.is_some_and(|wanted| Some(wanted) != succeeded)
        {
            return Ok(false);
        }
        let json = call.arguments.map(|body| self.runner.store().get_text(body));
        let json = json.transpose()?.unwrap_or_default();
        let typed = spelt_out(&serde_json::from_str(&json).unwrap_or_default());
        Ok(wanted.args_contain.iter().all(|text| typed.contains(text) || json.contains(text)))
    }

    pub(super) fn state(&self, rubric: &StateRubric, faults: &mut Mismatches) -> Graded {
        let (ledger, spent) = (self.ledger, self.ledger.state.spent);
        let StateRubric { max_turns, max_tool_failures, max_approvals, min_checkpoints, .. } =
            *rubric;
        if ledger.is_result_only()
            && max_turns.or(max_tool_failures).or(max_approvals).or(min_checkpoints).is_some()
        {
            return Err(Ungraded::Unsupported);
        }
        faults.at_most(max_turns, "turns", spent.turns as usize);
        faults.at_most(max_tool_failures, "tool failures", spent.tool_failures as usize);
        faults.at_most(max_approvals, "approvals", ledger.approvals as usize);
        let findings = ledger.state.findings.len();
        faults.at_most(rubric.max_security_findings, "security findings", findings);
        if let Some(least) = min_checkpoints.filter(|least| ledger.checkpoints < *least) {
            faults.add(format!("at least {least} checkpoints"), ledger.checkpoints);
        }
        faults.unless_equal("the reason", rubric.finish_reason, self.ending()?.reason);
        Ok(())
    }
}
