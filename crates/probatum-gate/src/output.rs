//! What a tool gives back: its result, and what the gate is to record beside that.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use probatum_core::{Claim, Digest, ErrorKind, Place, StoredImage};
use serde::Serialize;

use crate::{CallFailure, CallResult, RunError, Tool, ToolError};

pub type ToolResult<T> = Result<Output<<T as Tool>::Fields>, ToolError>;

/// `F` is the type of the result's fields.
#[derive(Debug)]
pub struct Output<F = ()> {
    pub(crate) result: CallResult,
    pub(crate) record: FactsToRecord,
    fields: PhantomData<F>,
}

#[derive(Debug, Default)]
pub(crate) struct FactsToRecord {
    pub seen: Vec<(Place, Digest)>,
    pub image: Option<StoredImage>,
    pub took_effect: bool,
    pub is_waiting: bool,
    pub is_left_open: bool,
    pub claim: Option<Claim>,
    pub masks_in_the_way: BTreeSet<String>,
}

impl<F: Serialize> Output<F> {
    pub fn new(fields: F) -> Self {
        Self::of(CallResult::of(fields))
    }

    /// A failure with no fields.
    pub fn failure(kind: ErrorKind, message: impl ToString) -> Self {
        Self::of(CallResult::failed(kind, message))
    }

    /// Passes on the result of a call in another run.
    pub fn relaying(result: CallResult) -> Self {
        let took_effect = result.failure.as_ref().is_none_or(|failure| failure.state_changed);
        Self::of(result).with_effect_if(took_effect)
    }

    fn of(result: CallResult) -> Self {
        Self { result, record: FactsToRecord::default(), fields: PhantomData }
    }

    pub fn failed(mut self, kind: ErrorKind, message: impl ToString) -> Self {
        self.result.failure = CallResult::failed(kind, message).failure;
        self
    }

    pub fn advising(mut self, advice: Option<String>) -> Self {
        self.result.advice = advice;
        self
    }

    /// Later edits of these files are refused unless they still have this content.
    pub fn showing<'a>(mut self, seen: impl IntoIterator<Item = (&'a Place, Digest)>) -> Self {
        self.record.seen =
            seen.into_iter().map(|(place, content)| (place.clone(), content)).collect();
        self
    }

    /// The caller is sent this image with the result.
    pub fn with_image(mut self, image: StoredImage) -> Self {
        self.record.image = Some(image);
        self
    }

    /// The call may have changed something that the tree does not cover.
    pub fn with_effect(self) -> Self {
        self.with_effect_if(true)
    }

    pub fn with_effect_if(mut self, took_effect: bool) -> Self {
        self.record.took_effect |= took_effect;
        self
    }

    /// Asking again about a job that is still running is not a loop.
    pub fn waiting(mut self, is_waiting: bool) -> Self {
        self.record.is_waiting = is_waiting;
        self
    }

    /// The run is stopping, so the call gets no result, and a resume repeats it.
    pub fn left_open(mut self) -> Self {
        self.record.is_left_open = true;
        self
    }

    pub fn claiming(mut self, claim: Claim) -> Self {
        self.record.claim = Some(claim);
        self
    }

    pub fn into_result(mut self) -> CallResult {
        self.result
            .failure
            .iter_mut()
            .for_each(|failure| failure.state_changed = self.record.took_effect);
        self.result
    }

    pub(crate) fn untyped(self) -> Output {
        Output { result: self.result, record: self.record, fields: PhantomData }
    }
}

impl Output {
    pub(crate) fn of_error(error: ToolError) -> Result<Self, RunError> {
        match error {
            ToolError::Failed(kind, message) => Ok(Self::failure(kind, message)),
            ToolError::Masked(message, origins) => {
                let mut output = Self::failure(ErrorKind::InvalidArguments, message);
                output.record.masks_in_the_way = origins;
                Ok(output)
            }
            ToolError::Fatal(error) => Err(error),
        }
    }

    /// For a call that holds a mask: if it was refused, says which secrets that may stand for.
    pub(crate) fn explain_masks(&mut self, guess: impl FnOnce() -> BTreeSet<String>) {
        const MOST_NAMED: usize = 5;
        let Some(CallFailure {
            kind: ErrorKind::InvalidArguments | ErrorKind::NotFound,
            message,
            ..
        }) = &mut self.result.failure
        else {
            return;
        };
        let known = Some(std::mem::take(&mut self.record.masks_in_the_way))
            .filter(|known| !known.is_empty());
        self.record.masks_in_the_way =
            known.unwrap_or_else(guess).into_iter().take(MOST_NAMED).collect();
        if !self.record.masks_in_the_way.is_empty() {
            let named = Vec::from_iter(self.record.masks_in_the_way.iter().map(String::as_str))
                .join(", or ");
            *message += &format!(". The mask stands for {named}");
        }
    }
}
