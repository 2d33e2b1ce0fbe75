//! Follows a chain of events link by link, and reaches the run's conclusions anew.

use std::collections::HashMap;
use std::ops::Range;

use probatum_core::{
    Digest, EVENT_VERSION, Event, Judgement, OutputFile, Reason, Record, RecordedTerms, RunId,
    RunState, TreeId,
};
use serde::Deserialize;

use crate::Refusal;
use crate::refusal::{require_known, require_within};

/// These bound what a hostile proof can cost. Parsed JSON is many times larger than its text.
pub(crate) const LARGEST_PART: usize = 4 << 20;
const MOST_EVENTS: usize = 100_000;
const MOST_CHECKS: usize = 256;
/// Up to the year 2248, within which no sum of times overflows.
const TIMES_MS: Range<i64> = 0..1 << 43;

pub(crate) struct FoldedChain {
    pub run_id: RunId,
    pub state: RunState,
    /// The terms at the start, and at each resume.
    pub all_terms: Vec<RecordedTerms>,
    pub judgement: Judgement,
    pub reason: Reason,
}

impl FoldedChain {
    pub(crate) fn follow(events: &[String]) -> Result<Self, Refusal> {
        require_within("the number of events", events.len(), MOST_EVENTS)?;
        let (mut state, mut all_terms) = (RunState::default(), Vec::new());
        let mut last: Option<(Record, Digest)> = None;
        for (seq, text) in (1..).zip(events) {
            let record = parse(text)?;
            let (run_id, prev) =
                last.map_or((record.run_id, None), |(last, hash)| (last.run_id, Some(hash)));
            if (record.run_id, record.seq, record.prev) != (run_id, seq, prev)
                || (seq == 1) != matches!(record.event, Event::RunStarted(_))
                || !TIMES_MS.contains(&record.time_ms)
            {
                return Err(Refusal::BrokenChain(seq));
            }
            match &record.event {
                Event::RunStarted(terms) | Event::RunResumed { terms, .. } => {
                    require_within("the number of checks", terms.checks.len(), MOST_CHECKS)?;
                    all_terms.push(RecordedTerms::clone(terms));
                }
                Event::CheckFinished(result) => {
                    let check = state.checks.iter().find(|check| check.terms.name == result.name);
                    if check.map(|check| check.terms.fault(result).is_none()) != Some(result.ok) {
                        return Err(Refusal::contradicted("check_finished"));
                    }
                }
                _ => {}
            }
            state.apply(&record);
            last = Some((record, Digest::of(text)));
        }

        let (Some((end, _)), Some(tree), Some(terms)) = (last, state.tree(), &state.terms) else {
            return Err(Refusal::Incomplete);
        };
        let Event::RunFinished { outcome, reason, verdict, .. } = end.event else {
            return Err(Refusal::Incomplete);
        };
        let judgement = Judgement::of(&state, tree, outputs(&state, tree));
        if state.judgement.as_ref() != Some(&judgement) {
            return Err(Refusal::contradicted("verdict_reached"));
        }
        if (outcome, verdict) != (reason.outcome(), judgement.verdict)
            || reason == Reason::Completed && !judgement.permits_success(terms.profile)
        {
            return Err(Refusal::contradicted("run_finished"));
        }
        Ok(Self { run_id: end.run_id, state, all_terms, judgement, reason })
    }
}

fn parse(text: &str) -> Result<Record, Refusal> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u64,
    }
    require_within("an event's size in bytes", text.len(), LARGEST_PART)?;
    let Versioned { v } = serde_json::from_str(text).map_err(Refusal::of_json("event"))?;
    require_known("event version", &v.to_string(), &EVENT_VERSION.to_string())?;
    serde_json::from_str(text).map_err(Refusal::of_json("event"))
}

/// Which outputs had to exist follows from the terms. Only their hashes, which are observations, are taken from the
/// recorded verdict.
fn outputs(state: &RunState, tree: TreeId) -> Vec<OutputFile> {
    let recorded = state.judgement.iter().filter(|judgement| judgement.tree == tree);
    let seen: HashMap<_, _> = recorded
        .flat_map(|judgement| &judgement.outputs)
        .map(|output| (output.path.as_str(), output))
        .collect();
    let file = |path: &str| match seen.get(path) {
        Some(&output) => output.clone(),
        None => OutputFile { path: path.to_owned(), sha256: None, bytes: None },
    };
    state.outputs().into_iter().map(file).collect()
}
