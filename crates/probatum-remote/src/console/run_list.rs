//! The rows of the console's list of runs.

use std::collections::HashMap;
use std::path::Path;

use parking_lot::Mutex;
use probatum_core::{Event, Outcome, RunId, RunState};
use probatum_render::text::name_of;
use probatum_runtime::{Failure, ListedRun};
use probatum_store::RunInfo;

use super::Console;
use crate::console_api::{RUNS_IN_A_PAGE, RunQuery, RunRow, Status};

const SHORTEST_PART_OF_AN_ID: usize = 6;

/// What only a run's whole record tells, with the number of the last event that went into it.
pub(crate) type MarkCache = Mutex<HashMap<RunId, (u64, Marks)>>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    waits: bool,
    is_undone: bool,
}

impl Console {
    /// Those in `root` and its folders. An error is in words for the owner.
    pub(crate) fn runs(&self, root: &Path, query: &RunQuery) -> Result<Vec<RunRow>, String> {
        let is_offered =
            |directory: &Path| directory == root || self.hosting.policy(root, directory).is_ok();
        let list = || {
            let key = |run: &RunInfo| (run.first.as_ref().map_or(0, |it| it.time_ms), run.id);
            let mut runs = self.store.runs_under(root, u32::MAX)?;
            runs.sort_by_key(|run| std::cmp::Reverse(key(run)));
            let (mut rows, mut room) = (Vec::new(), RUNS_IN_A_PAGE + 1);
            for run in runs {
                let waits = self.marks_of(&run)?.waits;
                let is_due = match query.after {
                    None => waits || room > 0,
                    Some(after) => !waits && room > 0 && key(&run) < after,
                };
                if is_due && self.store.project_of(run.id).is_ok_and(|it| is_offered(&it)) {
                    let row = Some(self.row(run)?).filter(|row| self.matches(row, &query.filter));
                    room -= usize::from(row.is_some() && !waits);
                    rows.extend(row);
                }
            }
            Ok(rows)
        };
        list().map_err(|failure: Failure| failure.to_string())
    }

    pub(super) fn row(&self, run: RunInfo) -> Result<RunRow, Failure> {
        let Marks { waits, is_undone } = self.marks_of(&run)?;
        let row = ListedRun::of(run, &self.store);
        Ok(RunRow {
            id: row.run_id,
            started_ms: row.started.unwrap_or_default().as_millisecond(),
            project: row.project,
            task: row.prompt,
            status: match row.outcome {
                Some(outcome) => Status::Ended(outcome),
                None if row.open => Status::Open,
                None if row.running => Status::Running,
                None => Status::Killed,
            },
            verdict: row.verdict,
            waits,
            is_undone,
        })
    }

    fn matches(&self, row: &RunRow, filter: &str) -> bool {
        let all = std::cell::LazyCell::new(|| {
            let terms = self.store.terms(row.id).ok().flatten();
            let task = terms
                .and_then(|it| probatum_core::ContentStore::get_text(&*self.store, it.prompt).ok());
            format!("{} {}", task.unwrap_or_default(), row.project).to_lowercase()
        });
        // As whole words, or "proven" would find the unproven.
        let marks = [(row.waits, "waits"), (row.is_undone, "undone")]
            .map(|(is, word)| is.then(|| word.to_owned()));
        let badges = Vec::from_iter(
            marks.into_iter().flatten().chain([name_of(row.status), name_of(row.verdict)]),
        );
        // A short word would be found in some id by chance.
        let id = row.id.to_string().to_lowercase();
        let names_run = |word: &str| word.len() >= SHORTEST_PART_OF_AN_ID && id.contains(word);
        filter
            .to_lowercase()
            .split_whitespace()
            .all(|word| badges.iter().any(|it| it == word) || names_run(word) || all.contains(word))
    }

    fn marks_of(&self, run: &RunInfo) -> Result<Marks, Failure> {
        let seq = self.store.last_seq(run.id)?;
        if let Some((_, marks)) = self.marks.lock().get(&run.id).filter(|(known, _)| *known == seq)
        {
            return Ok(*marks);
        }
        let is_paused = matches!(
            run.last.as_ref().map(|it| &it.event),
            Some(Event::RunFinished { outcome: Outcome::Paused, .. })
        );
        let may_have_any =
            is_paused || self.store.may_be_asking(run.id)? || self.store.was_restored(run.id)?;
        let state = may_have_any.then(|| self.store.state(run.id).ok()).flatten();
        let marks = state
            .map_or(Marks::default(), |it| Marks { waits: waits(&it), is_undone: it.is_undone() });
        self.marks.lock().insert(run.id, (seq, marks));
        Ok(marks)
    }
}

fn waits(state: &RunState) -> bool {
    state.calls.awaiting_approval().next().is_some()
        || !state.under_review().is_empty()
        || !state.code_under_review().is_empty()
        || !state.calls.unknown.is_empty()
        || !state.questions.is_empty()
}
