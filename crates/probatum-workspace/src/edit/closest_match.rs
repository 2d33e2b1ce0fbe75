//! Finds the block that an `old_text` was probably meant to match.

use std::collections::HashMap;

use crate::project::decode;

/// Bounds on the search, which only improves an error message.
const MOST_LINES_SEARCHED: usize = 50_000;
const MOST_LINES_SHOWN: usize = 40;
const LONGEST_LINE: usize = 1000;
const LEAST_SIMILARITY: f64 = 0.5;

/// The hint that ends the "no match" error.
pub(super) fn hint(bytes: &[u8], old: &str) -> String {
    let text = decode(bytes);
    let lines = text.lines().take(MOST_LINES_SEARCHED);
    let lines = Vec::from_iter(lines.map(|line| if line.len() > LONGEST_LINE { "" } else { line }));
    let wanted: Vec<_> = old.lines().take(MOST_LINES_SHOWN).collect();
    let Some(start) = by_whole_lines(&lines, &wanted).or_else(|| by_likeness(&lines, &wanted))
    else {
        return ", and nothing in it is close; read it again".to_owned();
    };
    let block = lines[start..lines.len().min(start + wanted.len())].join("\n");
    format!("; whitespace must match too. The nearest block, at line {}, is:\n{block}", start + 1)
}

/// The start at which most text agrees, whitespace aside.
fn by_whole_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let squeeze = |line: &&str| line.split_whitespace().collect::<String>();
    let wanted: Vec<_> = wanted.iter().map(squeeze).collect();
    let mut votes = HashMap::<usize, usize>::new();
    for (number, line) in lines.iter().map(squeeze).enumerate().filter(|(_, line)| !line.is_empty())
    {
        for (offset, _) in wanted.iter().enumerate().filter(|(_, candidate)| **candidate == line) {
            *votes.entry(number.saturating_sub(offset)).or_default() += line.len();
        }
    }
    let best = votes.into_iter().max_by_key(|&(start, votes)| (votes, std::cmp::Reverse(start)));
    best.map(|(start, _)| start)
}

/// The start at which the longest wanted line looks most alike.
fn by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let short = wanted.iter().enumerate().filter(|(_, line)| line.len() <= LONGEST_LINE);
    let (offset, longest) = short.max_by_key(|(_, line)| line.trim().len())?;
    let scored = lines.iter().map(|line| strsim::sorensen_dice(line, longest)).enumerate().rev();
    let alike = scored.filter(|(_, score)| *score >= LEAST_SIMILARITY);
    let (number, _) = alike.max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(number.saturating_sub(offset))
}
