//! Finds the stored result behind each text that a model was sent, so that tests can look at its fields.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use probatum_core::{ContentStore, Event};
use probatum_gate::result_text;
use probatum_store::{Store, StoreError};
use probatum_testkit::ReceivedRequest;
use serde_json::Value;

thread_local! {
    /// The state directory of the last command that this test has made.
    static STATE: RefCell<PathBuf> = RefCell::default();
}

pub(crate) fn look_in(state: &Path) {
    STATE.set(state.to_owned());
}

/// A text that stands for no result, such as a note that one was left out, stays a string.
pub(crate) fn results_in(request: &ReceivedRequest) -> Vec<Value> {
    let texts = request.tool_results();
    let mut stored =
        if texts.is_empty() { Vec::new() } else { STATE.with_borrow(|state| stored(state)) };
    let result_of = |text: String| match stored.iter().rposition(|(shown, _)| *shown == text) {
        Some(position) => serde_json::from_str(&stored.remove(position).1).unwrap(),
        None => Value::String(text),
    };
    let mut results = Vec::from_iter(texts.into_iter().rev().map(result_of));
    results.reverse();
    results
}

/// Each result of the newest runs, oldest first, as text and as JSON.
fn stored(state: &Path) -> Vec<(String, String)> {
    let (Ok(true), mut results) = (state.try_exists(), Vec::new()) else { return Vec::new() };
    let Ok(store) = Store::open(state) else { return results };
    for run in store.runs(None, 8).unwrap_or_default().iter().rev() {
        // A test may have damaged the store.
        let _ = store.read_after(run.id, 0, |entry| {
            if let Event::CallFinished { tool, result, .. } = entry.record.event
                && let Ok(json) = store.get_text(result)
            {
                results.push((result_text(tool.as_str(), &json), json));
            }
            Ok::<_, StoreError>(())
        });
    }
    results
}
