//! Puts the real values back into a file that was edited as its masked text.

use std::collections::{BTreeSet, HashMap, VecDeque};

use memchr::memmem;

use super::{MASK, Secrets};

/// A mask stands where the file has none, so nothing says which value belongs there.
#[derive(Debug)]
pub struct MaskMisplaced {
    /// The secrets that it may stand for.
    pub origins: BTreeSet<String>,
}

/// A line of the original that has masks.
struct MaskedLine<'a> {
    shown: &'a [u8],
    values: Vec<&'a [u8]>,
}

impl Secrets {
    /// `edited`, with each mask replaced by the value that it stood for in `original`.
    ///
    /// A line is known by its whole text or, once that has changed, by the word before its first mask.
    pub fn unmask(&self, edited: &[u8], original: &[u8]) -> Result<Vec<u8>, MaskMisplaced> {
        if count_masks(edited) == 0 {
            return Ok(edited.to_owned());
        }
        let shown = self.mask_bytes(original);
        let mut unused = self.masked_lines(original, &shown);
        let lines = Vec::from_iter(edited.split_inclusive(|&byte| byte == b'\n'));
        let mut values = vec![None; lines.len()];
        for key in [<[u8]>::trim_ascii_end, word_before_mask] {
            let mut candidates = HashMap::<&[u8], VecDeque<MaskedLine<'_>>>::new();
            unused
                .into_iter()
                .for_each(|line| candidates.entry(key(line.shown)).or_default().push_back(line));
            let mut uses = HashMap::<&[u8], Vec<usize>>::new();
            for (number, line) in lines.iter().enumerate() {
                if values[number].is_none() && count_masks(line) > 0 {
                    uses.entry(key(line)).or_default().push(number);
                }
            }
            for (key, numbers) in uses {
                let Some(alike) = candidates.get(key) else { continue };
                // Lines that look the same when masked are matched in order, which is safe only if none was dropped or
                // copied.
                if alike.len() == numbers.len()
                    || alike.iter().all(|line| line.values == alike[0].values)
                {
                    for (line, number) in alike.iter().cycle().zip(numbers) {
                        let fits = line.values.len() == count_masks(lines[number]);
                        values[number] = fits.then(|| line.values.clone());
                    }
                    candidates.remove(key);
                }
            }
            unused = candidates.into_values().flatten().collect();
        }

        let restored = Vec::from_iter(lines.iter().zip(values).flat_map(|(line, values)| {
            values.map_or_else(|| line.to_vec(), |values| filled(line, &values))
        }));
        if count_masks(&restored) <= count_masks(original) {
            return Ok(restored);
        }
        let (all, kept) = (self.origins_in(original), self.origins_in(&restored));
        let lost = all.difference(&kept).cloned().collect();
        let origins = [lost, all].into_iter().find(|origins: &BTreeSet<_>| !origins.is_empty());
        Err(MaskMisplaced { origins: origins.unwrap_or_default() })
    }

    /// Masking keeps a text's lines, so `original` and `shown` are in step.
    fn masked_lines<'a>(&self, original: &'a [u8], shown: &'a [u8]) -> Vec<MaskedLine<'a>> {
        let (mut ranges, mut end) = (self.masked_ranges(original).into_iter().peekable(), 0);
        let lines = |text: &'a [u8]| text.split_inclusive(|&byte| byte == b'\n');
        let masked = lines(original).zip(lines(shown)).map(|(real, shown)| {
            end += real.len();
            let within = std::iter::from_fn(|| ranges.next_if(|range| range.start < end));
            MaskedLine { shown, values: within.map(|range| &original[range]).collect() }
        });
        masked.filter(|line| !line.values.is_empty()).collect()
    }
}

fn count_masks(text: &[u8]) -> usize {
    memmem::find_iter(text, MASK).count()
}

/// As `STRIPE_KEY=` or `app:`, with the spaces and quotes that follow it.
fn word_before_mask(line: &[u8]) -> &[u8] {
    let before = &line[..memmem::find(line, MASK.as_bytes()).unwrap_or(0)];
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let end = before.iter().rposition(is_in_word).unwrap_or(0);
    &before[before[..end].iter().rposition(|byte| !is_in_word(byte)).map_or(0, |at| at + 1)..]
}

fn filled(line: &[u8], values: &[&[u8]]) -> Vec<u8> {
    let (mut filled, mut done) = (Vec::new(), 0);
    for (at, value) in memmem::find_iter(line, MASK).zip(values) {
        filled.extend([&line[done..at], value].concat());
        done = at + MASK.len();
    }
    [&filled, &line[done..]].concat()
}
