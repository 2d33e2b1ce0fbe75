//! Bounded views of a job's output. Offsets and budgets count bytes of the masked log.

mod colours;
mod search;
mod segments;

use std::io;
use std::ops::Range;

pub use search::{MatchedLine, Matches};
use segments::LogSnapshot;
pub(crate) use segments::LogWriter;

use crate::JobError;
use crate::job_dir::JobDir;

const LONGEST_CHARACTER: usize = 4;
/// How compilers, test runners and interpreters begin to say what is wrong.
const CAUSE: &str = r"(?-u)(?:^|: )(?:fatal )?error(?:\[E\d+\]| TS\d+)?:|^\s*(?:--- FAIL|FAIL(?:ED)?\b|not ok|E   |\[ERROR\]|panic:|Traceback |[\w.]*(?:Error|Exception)\b:)|panicked at ";
const BEFORE_CAUSE: u64 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// One stream of a job's output. It can be read while the job runs.
#[derive(Debug, Clone)]
pub struct Log {
    pub(crate) dir: JobDir,
    pub(crate) stream: Stream,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogExcerpt {
    pub text: String,
    pub omitted_bytes: u64,
    /// Where the next excerpt starts.
    pub end: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogPage {
    pub text: String,
    /// Where the next page starts, if there is more.
    pub next: Option<u64>,
}

impl Log {
    /// How much the command has written, including what is no longer kept.
    pub fn total_bytes(&self) -> u64 {
        LogSnapshot::open(&self.dir, self.stream).map_or(0, |snapshot| snapshot.end)
    }

    /// What came after `from`: all of it, or `budget` bytes of head and tail around a marker.
    pub fn excerpt(&self, from: u64, budget: usize) -> io::Result<LogExcerpt> {
        let snapshot = self.snapshot()?;
        let (from, end) = (from.min(snapshot.end), snapshot.end);
        if end - from <= budget as u64 && snapshot.run_at(from).end == end {
            let text = decode(&snapshot.read(from, budget)?);
            return Ok(LogExcerpt { text, omitted_bytes: 0, end });
        }
        let head = snapshot.read(from, budget / 2)?;
        let head = without_cut_end(&head);
        let tail_start = end.saturating_sub((budget - head.len()) as u64).max(snapshot.gap.end);
        let tail = snapshot.read(tail_start, budget)?;
        let tail = without_cut_start(&tail);
        let omitted = from + head.len() as u64..end - tail.len() as u64;
        Ok(LogExcerpt {
            text: format!("{}\n{}\n{}", decode(head), marker(&omitted, "omitted"), decode(tail)),
            omitted_bytes: omitted.end - omitted.start,
            end,
        })
    }

    /// As [`Self::excerpt`], for a command that failed. If its first error lies in between, a third of `budget` shows that.
    pub fn excerpt_of_failure(&self, budget: usize) -> io::Result<LogExcerpt> {
        let (whole, third) = (self.excerpt(0, budget)?, budget as u64 / 3);
        let errors = (whole.omitted_bytes > 0).then(|| self.search(CAUSE, 0, 1).ok()).flatten();
        let first = errors.and_then(|found| Some(found.lines.first()?.offset));
        let Some(first) =
            first.filter(|at| (third..whole.end.saturating_sub(budget as u64 / 2)).contains(at))
        else {
            return Ok(whole);
        };
        let snapshot = self.snapshot()?;
        let (mut text, mut omitted_bytes, mut shown_to) = (String::new(), 0, 0);
        for start in
            [0, first.saturating_sub(BEFORE_CAUSE), (whole.end - third).max(snapshot.gap.end)]
        {
            let start = start.max(shown_to);
            if start > shown_to {
                text += &format!("\n{}\n", marker(&(shown_to..start), "omitted"));
            }
            let part = snapshot.read(start, third as usize)?;
            text += &decode(without_cut_end(without_cut_start(&part)));
            (omitted_bytes, shown_to) =
                (omitted_bytes + start - shown_to, start + part.len() as u64);
        }
        Ok(LogExcerpt { text, omitted_bytes, end: whole.end })
    }

    /// Up to `budget` bytes from `from`. Where the log was capped, a page says what is missing.
    pub fn read(&self, from: u64, budget: usize) -> io::Result<LogPage> {
        let snapshot = self.snapshot()?;
        if snapshot.gap.contains(&from) {
            let text = marker(&(from..snapshot.gap.end), "not kept");
            return Ok(LogPage { text, next: Some(snapshot.gap.end) });
        }
        let bytes = snapshot.read(from, budget.max(LONGEST_CHARACTER))?;
        let is_cut = from + (bytes.len() as u64) < snapshot.run_at(from).end;
        let bytes = if is_cut { without_cut_end(&bytes) } else { &bytes };
        let next = Some(from + bytes.len() as u64).filter(|&next| next < snapshot.end);
        Ok(LogPage { text: decode(bytes), next })
    }

    /// The lines from `from` on that match a regular expression, up to about `budget` bytes of them.
    pub fn search(&self, pattern: &str, from: u64, budget: usize) -> Result<Matches, JobError> {
        search::search(&self.snapshot()?, pattern, from, budget)
    }

    /// The log as it is now, less a character that a running job has written only in part.
    fn snapshot(&self) -> io::Result<LogSnapshot> {
        let is_growing = self.dir.is_supervised();
        let mut snapshot = LogSnapshot::open(&self.dir, self.stream)?;
        if is_growing {
            let start = snapshot.end.saturating_sub(LONGEST_CHARACTER as u64);
            snapshot.end =
                start + without_cut_end(&snapshot.read(start, LONGEST_CHARACTER)?).len() as u64;
        }
        Ok(snapshot)
    }
}

fn marker(range: &Range<u64>, fate: &str) -> String {
    format!("[... {} bytes {fate}, from byte {} ...]", range.end - range.start, range.start)
}

fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn is_continuation(byte: u8) -> bool {
    byte.leading_ones() == 1
}

fn without_cut_start(bytes: &[u8]) -> &[u8] {
    let cut = bytes.iter().take(LONGEST_CHARACTER - 1).take_while(|&&byte| is_continuation(byte));
    &bytes[cut.count()..]
}

fn without_cut_end(bytes: &[u8]) -> &[u8] {
    let mut last_bytes = bytes.iter().enumerate().rev().take(LONGEST_CHARACTER - 1);
    match last_bytes.find(|&(_, &byte)| !is_continuation(byte)) {
        // A character's first byte has as many leading ones as the character has bytes.
        Some((at, first)) if first.leading_ones() as usize > bytes.len() - at => &bytes[..at],
        _ => bytes,
    }
}
