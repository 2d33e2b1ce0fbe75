//! Searches a log through a sliding window, so that no line is too long for it.

use std::ops::Range;

use regex::bytes::RegexBuilder;

use super::segments::LogSnapshot;
use super::{decode, without_cut_end, without_cut_start};
use crate::JobError;

const WINDOW: usize = 1 << 20;
/// Windows overlap by this much, so it is the longest match that is sure to be found.
const OVERLAP: usize = 16 << 10;
/// How much of a long line is shown on each side of where a match starts.
const LONGEST_REACH: usize = 400;
/// What a line's offset takes from the budget once it is printed.
const COST_OF_OFFSET: usize = 12;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Matches {
    pub lines: Vec<MatchedLine>,
    /// Where to search on from, if the budget ran out.
    pub next: Option<u64>,
    /// How much of the searched range was no longer kept.
    pub skipped_bytes: u64,
}

/// A line, or the part of a long line around a match.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MatchedLine {
    /// Where `text` starts in the log.
    pub offset: u64,
    pub text: String,
}

pub(super) fn search(
    snapshot: &LogSnapshot,
    pattern: &str,
    mut from: u64,
    budget: usize,
) -> Result<Matches, JobError> {
    let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build()?;
    let reach = (budget / 2).clamp(16, LONGEST_REACH);
    let mut matches = Matches::default();
    let mut spent = 0;
    while from < snapshot.end {
        if snapshot.gap.contains(&from) {
            matches.skipped_bytes = snapshot.gap.end - from;
            from = snapshot.gap.end;
        }
        let run = snapshot.run_at(from);
        let base = from.saturating_sub(reach as u64).max(run.start);
        let window = snapshot.read(base, WINDOW)?;
        let is_last = base + window.len() as u64 == run.end;
        let settled = if is_last { window.len() } else { window.len() - OVERLAP };

        let mut at = (from - base) as usize;
        while let Some(found) = regex.find_at(&window, at).filter(|found| found.start() < settled) {
            let shown = line_around(&window, found.start(), reach);
            spent += shown.len() + COST_OF_OFFSET;
            if spent > budget && !matches.lines.is_empty() {
                matches.next = Some(base + shown.start.max(at) as u64);
                return Ok(matches);
            }
            let text = decode(&window[shown.clone()]).trim_end_matches(['\r', '\n']).to_owned();
            matches.lines.push(MatchedLine { offset: base + shown.start as u64, text });
            at = shown.end.max(found.start() + 1);
        }
        from = base + at.max(settled) as u64;
    }
    Ok(matches)
}

/// The line that holds `at`, with its line end, and no further than `reach` to either side.
fn line_around(window: &[u8], at: usize, reach: usize) -> Range<usize> {
    let before = without_cut_start(&window[at.saturating_sub(reach)..at]);
    let after = without_cut_end(&window[at..window.len().min(at + reach)]);
    let back = before.iter().rev().position(|&byte| byte == b'\n').unwrap_or(before.len());
    let forth = after.iter().position(|&byte| byte == b'\n').map_or(after.len(), |end| end + 1);
    at - back..at + forth
}
