//! What is known of a reply while it streams, and the rules that make it a turn.

use probatum_core::{ToolSpec, Usage};

use crate::api_error::{ApiError, ApiErrorKind};
use crate::message::{AuthorModel, TurnPart, TurnPartContent};
use crate::printed_markup::{self, ThinkSplitter};
use crate::{Arguments, ReplyProgress, Turn, Unfinished};

const LARGEST_REPLY: usize = 4 << 20;
const MOST_PARTS: usize = 4096;

pub(super) enum StopReason {
    /// The turn ended normally, with or without tool calls.
    Finished,
    TokenLimit,
    /// The reply has run into the end of the context.
    WindowFull,
    Filtered(String),
    /// The server gave up on the turn, and another attempt may do better.
    Failed(String),
}

pub(crate) struct PartialReply<'a> {
    pub usage: Option<Usage>,
    pub reported_cost: Option<f64>,
    /// The format's last event has come.
    pub is_closed: bool,
    pub(super) stop: Option<StopReason>,
    size: usize,
    parts: usize,
    splitter: ThinkSplitter,
    progress: &'a mut dyn FnMut(ReplyProgress<'_>),
}

impl<'a> PartialReply<'a> {
    pub(crate) fn new(progress: &'a mut dyn FnMut(ReplyProgress<'_>)) -> Self {
        Self {
            usage: None,
            reported_cost: None,
            is_closed: false,
            stop: None,
            size: 0,
            parts: 0,
            splitter: ThinkSplitter::default(),
            progress,
        }
    }

    pub(super) fn text(&mut self, text: &str) {
        let (reasoning, text) = self.splitter.push(text);
        self.reasoning(&reasoning);
        self.show(&text, ReplyProgress::Text(&text));
    }

    pub(super) fn reasoning(&mut self, text: &str) {
        self.show(text, ReplyProgress::Reasoning(text));
    }

    /// Output that is not shown, such as arguments and signatures.
    pub(super) fn count_hidden(&mut self, text: &str) {
        self.size += text.len();
    }

    pub(super) fn begin_part(&mut self) {
        self.parts += 1;
    }

    fn show(&mut self, text: &str, progress: ReplyProgress<'_>) {
        self.size += text.len();
        if !text.is_empty() && self.size <= LARGEST_REPLY {
            (self.progress)(progress);
        }
    }

    /// The bytes that the model has produced. While this grows, it has not stalled.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub(crate) fn is_truncated(&self) -> bool {
        matches!(self.stop, Some(StopReason::TokenLimit))
    }

    pub(super) fn check_size(&self) -> Result<(), ApiError> {
        if self.size <= LARGEST_REPLY && self.parts <= MOST_PARTS {
            return Ok(());
        }
        Err(ApiError::permanent(format!(
            "the reply is larger than {} MiB or {MOST_PARTS} parts; set provider.maxTokens",
            LARGEST_REPLY >> 20
        )))
    }

    pub(crate) fn into_turn(
        self,
        parts: Vec<TurnPart>,
        origin: &AuthorModel,
        tools: &[ToolSpec],
    ) -> Result<Turn, ApiError> {
        let mut turn = Turn { origin: Some(origin.clone()), parts, unfinished: None };
        printed_markup::read(&mut turn, tools);
        match self.stop {
            Some(StopReason::Filtered(reason)) => {
                let message = format!("the provider's content filter stopped the reply ({reason})");
                return Err(ApiError::permanent(message));
            }
            Some(StopReason::Failed(reason)) => {
                let message = format!("the provider broke off the reply ({reason})");
                return Err(ApiError::transient(message));
            }
            Some(StopReason::WindowFull) => {
                return Err(ApiError::new(
                    ApiErrorKind::Overflow,
                    "the reply ran into the end of the window",
                ));
            }
            Some(StopReason::TokenLimit) => mark_cut_off(&mut turn),
            Some(StopReason::Finished) | None => {}
        }
        // Reasoning that led to nothing may lack its signature, and providers refuse it in a history.
        while turn.parts.pop_if(|part| part.content == TurnPartContent::Reasoning).is_some() {}
        if turn.is_empty() {
            let is_cut = matches!(self.stop, Some(StopReason::TokenLimit));
            turn.unfinished = turn.unfinished.filter(|_| !is_cut).or(Some(Unfinished::Empty));
        } else if turn.calls().next().is_none() && turn.answer().trim().is_empty() {
            turn.unfinished = Some(Unfinished::Commentary);
        }
        Ok(turn)
    }
}

/// The last call is cut off even if it parses, since some servers close the open brackets themselves.
fn mark_cut_off(turn: &mut Turn) {
    let last = turn.parts.iter_mut().rfind(|part| part.content != TurnPartContent::text(""));
    if let Some(TurnPart { content: TurnPartContent::Call(call), .. }) = last {
        call.arguments = Arguments::CutOff;
    }
    // Calls can stream side by side, so an earlier one may be unfinished too.
    for call in turn.calls_mut().filter(|call| call.arguments.object().is_none()) {
        call.arguments = Arguments::CutOff;
    }
}
