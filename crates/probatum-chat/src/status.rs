//! Where a chat stands, in brief.

use probatum_core::{Event, Mode, RunId, RunState, Verdict};

#[derive(Clone, Default)]
pub struct ChatStatus {
    pub model: String,
    pub is_simulated: bool,
    pub window: u64,
    pub mode: Mode,
    pub is_read_only: bool,
    pub is_planning: bool,
    /// Absent before the first message.
    pub run: Option<RunStatus>,
}

#[derive(Clone, Copy)]
pub struct RunStatus {
    pub id: RunId,
    /// The tokens of the latest request and its reply, where the provider counts them.
    pub context: Option<u64>,
    pub cost_usd: Option<f64>,
    pub verdict: Verdict,
}

impl ChatStatus {
    pub fn follow(&mut self, id: RunId, event: &Event, state: &RunState) {
        let context = match event {
            Event::ModelReplied { usage, .. } => usage.map(|usage| usage.total()),
            Event::ContextCompacted(compaction) => Some(compaction.tokens_after),
            _ => self.run.map_or(Some(0), |run| run.context),
        };
        // A verdict speaks only of the files that it was reached on.
        let now = state.timeline.latest.map(|latest| latest.tree);
        let judgement = state.judgement.as_ref().filter(|judgement| Some(judgement.tree) == now);
        self.is_planning = state.is_planning;
        self.run = Some(RunStatus {
            id,
            context,
            cost_usd: state.spent.cost_usd,
            verdict: judgement.map_or(Verdict::Unproven, |judgement| judgement.verdict),
        });
    }

    pub fn context(&self) -> String {
        match self.run.map_or(Some(0), |run| run.context) {
            Some(tokens) => format!("context {}%", tokens.saturating_mul(100) / self.window.max(1)),
            None => "context unknown".to_owned(),
        }
    }
}
