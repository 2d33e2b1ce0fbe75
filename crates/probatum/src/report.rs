//! What a run came to. The summary and the last line of `--json` both show this.

use std::io;

use probatum_core::{
    CallId, CheckOrigin, CheckResult, CheckState, Content, Outcome, OutputFile, Reason, RunId,
    RunState, Sanitised, Shortfall, Spent, TreeId, Verdict, Waiver,
};
use probatum_workspace::Change;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
pub(crate) struct Report<'a> {
    pub run_id: RunId,
    /// Absent for a run that is still going, or was killed.
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub detail: Sanitised,
    pub verdict: Verdict,
    pub tree: Option<TreeId>,
    #[serde(serialize_with = "paths")]
    pub changed: Vec<Change>,
    pub checks: Vec<CheckReport>,
    /// Checks are judged by their exit codes, so no test is known by name to show the change.
    pub shown_by: [String; 0],
    pub outputs: Vec<OutputFile>,
    pub pending: Vec<Pending>,
    pub text: String,
    pub usage: Spent,
    pub simulated: bool,
    pub waivers: Vec<Waiver>,
    #[serde(skip)]
    pub shortfalls: Vec<Shortfall>,
    #[serde(skip)]
    pub content: &'a dyn Content,
}

#[derive(Serialize)]
pub(crate) struct CheckReport {
    pub name: Sanitised,
    pub command: Sanitised,
    pub origin: CheckOrigin,
    /// On the starting files, if it ran on them.
    pub ok_before: Option<bool>,
    /// On the final files, if it ran on them and has a say.
    pub ok: Option<bool>,
    pub exit_code: Option<i32>,
    pub tree: Option<TreeId>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Pending {
    Approval { call_id: CallId, target: Sanitised },
}

impl<'a> Report<'a> {
    pub(crate) fn of(
        run_id: RunId,
        state: &RunState,
        content: &'a dyn Content,
    ) -> io::Result<Self> {
        let (ending, tree) = (state.ending.as_ref(), state.snapshot.map(|snapshot| snapshot.tree));
        let judgement = state.judgement.as_ref().filter(|_| ending.is_some());
        let check = |check: &CheckState| {
            let counts = |result: &&CheckResult| {
                tree.is_some_and(|tree| {
                    result.speaks_for(tree) && state.applies(check.terms.origin, tree)
                })
            };
            let last = check.latest.as_ref().filter(counts);
            CheckReport {
                name: check.terms.name.clone(),
                command: check.terms.command.clone(),
                origin: check.terms.origin,
                ok_before: check.baseline.as_ref().map(|result| result.ok),
                ok: last.map(|result| result.ok),
                exit_code: last.and_then(|result| result.exit_code),
                tree: last.map(|result| result.tree),
            }
        };
        let pending = state.open_calls.iter().filter_map(|(&call_id, call)| {
            Some(Pending::Approval { call_id, target: call.awaits.as_ref()?.target.clone() })
        });
        Ok(Self {
            run_id,
            outcome: ending.map(|ending| ending.reason.outcome()),
            reason: ending.map(|ending| ending.reason),
            detail: ending.map(|ending| ending.detail.clone()).unwrap_or_default(),
            verdict: judgement.map_or(Verdict::Unproven, |judgement| judgement.verdict),
            tree,
            changed: probatum_workspace::changes(&state.spans, content)?,
            checks: state.checks.iter().map(check).collect(),
            shown_by: [],
            outputs: judgement.map(|judgement| judgement.outputs.clone()).unwrap_or_default(),
            pending: pending.collect(),
            text: ending
                .map(|ending| content.get_text(ending.text))
                .transpose()?
                .unwrap_or_default(),
            usage: state.spent,
            simulated: state.charter.as_ref().is_some_and(|charter| charter.driver.simulated),
            waivers: state
                .charter
                .as_ref()
                .map(|charter| charter.waivers.clone())
                .unwrap_or_default(),
            shortfalls: judgement.map(|judgement| judgement.shortfalls.clone()).unwrap_or_default(),
            content,
        })
    }
}

fn paths<S: Serializer>(changes: &[Change], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(changes.iter().map(|change| change.path.to_string_lossy()))
}
