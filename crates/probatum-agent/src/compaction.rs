//! Decides when to shorten the history, and by how much. It acts rarely and in big steps, because each time costs
//! the provider's prompt cache.

use probatum_core::{Compaction, Event, Reason, Stop, ToolSpec};
use probatum_gate::RunError;
use probatum_run::Run;
use serde_json::json;

use crate::compaction_summary;
use crate::conversation::Conversation;
use crate::history::{BYTES_PER_TOKEN, MessageSize, MessageSource, tokens_in, tokens_of_text};

/// Shares of the window, in percent: when to act, what to aim for, and how much of the newest turns to leave whole.
const FULL: u64 = 80;
const ROOMY: u64 = 40;
const RECENT: u64 = 15;

pub(crate) struct Compactor {
    window: u64,
    tool_tokens: u64,
    /// After a failure, the size that is worth another attempt.
    next_attempt: u64,
}

/// The history's size in the provider's tokens, as near as can be told.
struct HistorySize<'a> {
    labels: &'a [MessageSize],
    /// The system prompt and the tools.
    fixed: u64,
    /// By how much the provider counts more than we estimate.
    scale: f64,
}

/// One way to shorten the history.
struct CompactionPlan {
    elided: usize,
    dropped: usize,
    clipped_to: Option<usize>,
    summary: Option<String>,
}

impl Compactor {
    pub(crate) fn new(window: u64, tools: &[ToolSpec]) -> Self {
        Self { window, tool_tokens: tokens_in(json!(tools).to_string().len()), next_attempt: 0 }
    }

    /// Takes the window that a server gives. Some cut a longer request without a word, so none is sent.
    pub(crate) fn limit_to(
        &mut self,
        window: u64,
        conversation: &Conversation,
    ) -> Result<(), Stop> {
        self.window = window;
        let fixed = self.size(conversation).fixed;
        if fixed <= window * FULL / 100 {
            return Ok(());
        }
        Err(Stop::new(
            Reason::ContextOverflow,
            format!(
                "the server gives this model {window} tokens, and the prompt and the tools take about {fixed}. Start it with a \
             larger context, as with OLLAMA_CONTEXT_LENGTH=32768 or llama-server -c 32768"
            ),
        ))
    }

    /// Records a compaction if one is due, or that none was possible.
    pub(crate) fn make_room(
        &mut self,
        run: &Run,
        conversation: &Conversation,
        after_overflow: bool,
    ) -> Result<(), RunError> {
        let size = self.size(conversation);
        let tokens_before = size.with(conversation.history.tokens());
        // The provider's refusal outweighs the configured window.
        let refused = if after_overflow { Some(tokens_before) } else { conversation.overflowed_at };
        let window = refused.map_or(self.window, |refused| refused.min(self.window));
        let share = |percent: u64| window.saturating_mul(percent) / 100;
        if !after_overflow && tokens_before <= share(FULL).max(self.next_attempt) {
            return Ok(());
        }

        let cut =
            size.choose(share, |dropped| compaction_summary::write(run, conversation, dropped))?;
        let tokens_after = size.after(&cut);
        let is_enough =
            if after_overflow { tokens_after < tokens_before } else { tokens_after <= share(FULL) };
        if !is_enough {
            self.next_attempt = tokens_before + tokens_before / 4;
            let reason = format!(
                "the prompt, the tools and what must be kept take about {tokens_after} tokens, and the window holds {window}"
            );
            return run.ledger().record(Event::ContextCompactionFailed {
                tokens: tokens_before,
                reason: run.secrets().sanitise(&reason),
            });
        }
        self.next_attempt = 0;
        cut.record(run, [tokens_before, tokens_after], after_overflow)
    }

    /// Drops all but the last turn, due or not. Returns whether that was worth recording.
    pub(crate) fn summarise(
        &self,
        run: &Run,
        conversation: &Conversation,
    ) -> Result<bool, RunError> {
        let size = self.size(conversation);
        let dropped = size.start_of_recent(0);
        let summary = Some(compaction_summary::write(run, conversation, dropped)?);
        let cut = CompactionPlan { elided: dropped, dropped, clipped_to: None, summary };
        let (before, after) = (size.with(conversation.history.tokens()), size.after(&cut));
        if after < before {
            cut.record(run, [before, after], false)?;
        }
        Ok(after < before)
    }

    fn size<'a>(&self, conversation: &'a Conversation) -> HistorySize<'a> {
        let fixed =
            self.tool_tokens + tokens_of_text(conversation.system.as_deref().unwrap_or_default());
        let scale = conversation
            .measured
            .map_or(1.0, |(estimated, counted)| counted as f64 / (fixed + estimated) as f64);
        HistorySize { labels: conversation.history.labels(), fixed, scale: scale.max(1.0) }
    }
}

impl CompactionPlan {
    fn record(
        self,
        run: &Run,
        [tokens_before, tokens_after]: [u64; 2],
        after_overflow: bool,
    ) -> Result<(), RunError> {
        let Self { elided, dropped, clipped_to, summary } = self;
        let summary = summary.map(|summary| run.keep(&summary)).transpose()?;
        run.ledger().record(Event::ContextCompacted(Compaction {
            elided,
            dropped,
            summary,
            clipped_to,
            tokens_before,
            tokens_after,
            after_overflow,
        }))
    }
}

impl HistorySize<'_> {
    fn with(&self, history: u64) -> u64 {
        ((self.fixed + history) as f64 * self.scale) as u64
    }

    fn after(&self, cut: &CompactionPlan) -> u64 {
        let kept: u64 = (self.labels.iter().enumerate())
            .map(|(position, label)| {
                if position < cut.dropped {
                    label.tokens_if_dropped()
                } else if position < cut.elided {
                    label.tokens_if_elided()
                } else {
                    label.tokens_if_clipped(cut.clipped_to)
                }
            })
            .sum();
        self.with(kept + cut.summary.as_deref().map_or(0, tokens_of_text))
    }

    /// The gentlest cut that makes room, or else the one that leaves least.
    fn choose(
        &self,
        share: impl Fn(u64) -> u64,
        summarise: impl Fn(usize) -> Result<String, RunError>,
    ) -> Result<CompactionPlan, RunError> {
        let (recent, all) = (self.start_of_recent(share(RECENT)), self.labels.len());
        // The model has yet to see the newest results, so they are cut short and never taken away.
        let results = self.labels[recent..]
            .iter()
            .filter(|label| matches!(label.source, MessageSource::Result(_)))
            .count();
        let clip = (share(RECENT) as f64 / self.scale) as usize * BYTES_PER_TOKEN / results.max(1);
        // Each is where dropping ends, the length of a result, and the share of the window that is good enough.
        let ladder =
            [(0, None, ROOMY), (recent, None, FULL), (recent, Some(clip), FULL), (all, None, FULL)];
        let mut least = CompactionPlan { elided: 0, dropped: 0, clipped_to: None, summary: None };
        for (dropped, clipped_to, percent) in ladder {
            let summary = (dropped > 0).then(|| summarise(dropped)).transpose()?;
            let cut = CompactionPlan { elided: recent, dropped, clipped_to, summary };
            if self.after(&cut) <= share(percent) {
                return Ok(cut);
            }
            least = std::cmp::min_by_key(least, cut, |cut| self.after(cut));
        }
        Ok(least)
    }

    /// Where the newest turns begin that fit in `budget`. The last one is always among them.
    fn start_of_recent(&self, budget: u64) -> usize {
        let (mut start, mut tokens) = (None, 0);
        for (position, label) in self.labels.iter().enumerate().rev() {
            tokens += label.tokens;
            if start.is_some() && tokens as f64 * self.scale > budget as f64 {
                break;
            }
            if label.source == MessageSource::Model {
                start = Some(position);
            }
        }
        start.unwrap_or(0)
    }
}
