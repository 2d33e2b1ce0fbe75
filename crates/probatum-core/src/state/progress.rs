//! The part of a run's state that says how far its workflow or loop has come.

use std::collections::{BTreeMap, HashMap};

use crate::{Body, Digest, Event, Lane, LoopPosition, LoopState, Reason, Record};

/// A message to a finished run starts this afresh.
#[derive(Debug, Clone, Default)]
pub struct FlowProgress {
    pub prompt: Option<Body>,
    /// What the user said while no step was there to hear it. The next one does.
    pub advice: Vec<Body>,
    pub steps: BTreeMap<Lane, StepProgress>,
    pub lanes: HashMap<String, Lane>,
    /// The loop's latest state before any outcome.
    pub position: Option<LoopPosition>,
    /// An outcome has been announced since.
    pub has_left_position: bool,
    /// By iteration: what the verification said, and a fingerprint of what it refused.
    pub failures: BTreeMap<u32, (Body, Digest)>,
    /// A person has resumed a loop that had paused for them.
    pub was_resumed_after_pause: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct StepProgress {
    /// The number of its first event.
    pub began_at: u64,
    pub turns: usize,
    pub output: Option<Body>,
}

impl FlowProgress {
    /// `ended` is why the run had last stopped.
    pub(super) fn apply(&mut self, record: &Record, ended: Option<Reason>) {
        let step = record.lane.and_then(|lane| self.steps.get_mut(&lane));
        match (&record.event, step) {
            (Event::RunStarted(terms), _) => self.prompt = Some(terms.prompt),
            (Event::RunResumed { message: prompt @ Some(_), .. }, _)
                if ended.is_some_and(Reason::finishes_the_task) =>
            {
                *self = Self { prompt: *prompt, ..Self::default() }
            }
            (Event::RunResumed { message, .. }, _) => {
                self.was_resumed_after_pause |= ended == Some(Reason::LoopPaused);
                let is_unheard = self.steps.values().all(|step| step.output.is_some());
                let is_new = message.as_ref() != self.advice.last();
                self.advice.extend(message.filter(|_| is_unheard && is_new));
            }
            (Event::StepStarted { step, assignment: Some(assignment), .. }, _) => {
                self.advice.clear();
                self.lanes.insert(assignment.name.clone(), Lane(*step));
                let progress = StepProgress { began_at: record.seq, turns: 0, output: None };
                self.steps.insert(Lane(*step), progress);
            }
            (Event::ModelReplied { .. }, Some(step)) => step.turns += 1,
            (Event::StepFinished { output, .. }, Some(step)) => step.output = Some(*output),
            (Event::LoopState(LoopPosition { state: LoopState::Ended(_), .. }), _) => {
                self.has_left_position = true
            }
            (Event::LoopState(position), _) => {
                self.was_resumed_after_pause &= self.position == Some(*position);
                (self.position, self.has_left_position) = (Some(*position), false);
            }
            (Event::VerificationFailed { iteration, text, fingerprint }, _) => {
                self.failures.insert(*iteration, (*text, *fingerprint));
            }
            // The verdict may be another now.
            (Event::TestsReviewed { .. } | Event::CodeReviewed { .. }, _) => {
                self.failures.remove(&self.position.map_or(0, |position| position.iteration));
            }
            _ => {}
        }
    }
}
