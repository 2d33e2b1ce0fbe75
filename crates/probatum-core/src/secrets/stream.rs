//! Masks output as it arrives.

use std::sync::Arc;

use super::known::KnownSecrets;
use super::{masked, merged};

/// How much of what was shown is kept, since it may be the prefix or the name that marks a secret.
const CONTEXT: usize = 512;
/// Output that never stops looking like the start of a secret is shown all the same.
const MOST_HELD: usize = 64 << 10;

pub struct StreamMask {
    known: Arc<KnownSecrets>,
    bytes: Vec<u8>,
    /// How many of them have been shown.
    shown: usize,
}

impl StreamMask {
    pub(super) fn new(known: Arc<KnownSecrets>) -> Self {
        Self { known, bytes: Vec::new(), shown: 0 }
    }

    /// Returns what is safe to show. Only an end that may be the start of a secret is held back.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        if piece.is_empty() {
            return Vec::new();
        }
        self.bytes.extend_from_slice(piece);
        let (found, unfinished) = self.known.search_so_far(&self.bytes);
        let (ranges, end) = (merged(found), unfinished.unwrap_or(self.bytes.len()));
        let straddling = ranges.iter().find(|range| range.start < end && end < range.end);
        let end = straddling.map_or(end, |range| range.start);
        let end = end.max(self.shown).max(self.bytes.len().saturating_sub(MOST_HELD));
        let safe = masked(&self.bytes, self.shown..end, &ranges);
        self.shown = end.min(CONTEXT);
        self.bytes.drain(..end - self.shown);
        safe
    }

    pub fn finish(self) -> Vec<u8> {
        if self.shown == self.bytes.len() {
            return Vec::new();
        }
        let ranges = merged(self.known.search_unrevealed(&self.bytes));
        masked(&self.bytes, self.shown..self.bytes.len(), &ranges)
    }
}
