//! The excerpt of an attempt's run that a report shows. It is bounded and masked, so that it can leave its machine.

use std::error::Error;

use probatum_core::{ContentStore, RunId, Secrets, TestResults, TestStatus};
use probatum_runtime::text::at_most;
use probatum_store::Store;
use serde::{Deserialize, Serialize};

use crate::ledger_summary::LedgerSummary;

const MOST_CALLS: usize = 200;
const MOST_DIFF_LINES: usize = 400;
const MOST_TESTS: usize = 20;
const LONGEST_TEXT: usize = 16 << 10;
const LONGEST_LINE: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct RunExcerpt {
    #[serde(default)]
    pub(crate) prompt: String,
    /// Each check that failed on the final files, and its failing tests.
    #[serde(default)]
    pub(crate) failed_checks: Vec<(String, Vec<String>)>,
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
        let clip = |text: &str, longest| {
            let text = secrets.mask(text);
            let head = &text[..text.floor_char_boundary(longest)];
            head.to_owned() + if head.len() < text.len() { "…" } else { "" }
        };
        let line = |text: &str| clip(text, LONGEST_LINE);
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
        let prompt = ledger.state.terms.as_ref().map(|terms| store.get_text(terms.prompt));
        let mut failed_checks = Vec::new();
        for result in
            ledger.state.checks.iter().filter_map(|it| it.latest.as_ref()).filter(|it| !it.ok)
        {
            let results = result.results.map(|body| store.get(body.sha256)).transpose()?;
            let results =
                results.map(|json| serde_json::from_slice::<TestResults>(&json)).transpose()?;
            let failed =
                results.iter().flat_map(|it| &it.tests).filter(|it| it.1 == TestStatus::Failed);
            let names = failed.map(|(test, _)| line(&test.name)).collect();
            failed_checks.push((line(result.name.as_str()), at_most(MOST_TESTS, names)));
        }
        Ok(Self {
            prompt: clip(&prompt.transpose()?.unwrap_or_default(), LONGEST_TEXT),
            failed_checks,
            is_result_only: ledger.is_result_only(),
            calls: calls.map(|call| (line(&call.describe()), call.ended == Some(Ok(())))).collect(),
            more_calls: ledger.calls.len().saturating_sub(MOST_CALLS),
            answer: clip(&answer.transpose()?.unwrap_or_default(), LONGEST_TEXT),
            diff,
            has_more_diff,
        })
    }
}
