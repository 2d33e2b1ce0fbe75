//! The excerpt of an attempt's run that a report shows. It is bounded and masked, so that it can leave its machine.

use std::error::Error;

use probatum_core::{ContentStore, RunId, Secrets};
use probatum_store::Store;
use serde::{Deserialize, Serialize};

use crate::ledger_summary::LedgerSummary;

const MOST_CALLS: usize = 200;
const MOST_DIFF_LINES: usize = 400;
const LONGEST_LINE: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct RunExcerpt {
    pub(crate) is_result_only: bool,
    /// Each call's description, and whether it succeeded.
    pub(crate) calls: Vec<(String, bool)>,
    pub(crate) more_calls: usize,
    pub(crate) answer: String,
    pub(crate) diff: Vec<String>,
    pub(crate) has_more_diff: bool,
}

impl RunExcerpt {
    pub fn of(store: &Store, secrets: &Secrets, run: RunId) -> Result<Self, Box<dyn Error>> {
        let line = |text: &str| {
            let text = secrets.mask(text);
            let head = &text[..text.floor_char_boundary(LONGEST_LINE)];
            head.to_owned() + if head.len() < text.len() { "…" } else { "" }
        };
        let ledger = LedgerSummary::of(store, run)?;
        let answer = ledger.state.ending.as_ref().map(|ending| store.get_text(ending.text));
        let mut diff = Vec::new();
        for change in probatum_workspace::changes_by_anyone(ledger.state.spans(), store)? {
            let room = (MOST_DIFF_LINES + 1).saturating_sub(diff.len());
            if room > 0 {
                diff.extend(change.masked_patch(store, secrets)?.text.lines().take(room).map(line));
            }
        }
        let has_more_diff = diff.len() > MOST_DIFF_LINES;
        diff.truncate(MOST_DIFF_LINES);
        let calls = ledger.calls.values().take(MOST_CALLS);
        Ok(Self {
            is_result_only: ledger.is_result_only(),
            calls: calls.map(|call| (line(&call.describe()), call.ended == Some(Ok(())))).collect(),
            more_calls: ledger.calls.len().saturating_sub(MOST_CALLS),
            answer: line(&answer.transpose()?.unwrap_or_default()),
            diff,
            has_more_diff,
        })
    }
}
