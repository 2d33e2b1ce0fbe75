//! Puts the real values back into a file that was edited as its masked text.

use std::collections::{BTreeSet, HashMap};

use super::{MASK, Secrets};

/// A mask stands on a line that the file does not have, so nothing says which value belongs there.
#[derive(Debug)]
pub struct MaskMisplaced {
    /// The secrets that it may stand for.
    pub origins: BTreeSet<String>,
}

impl Secrets {
    /// `edited`, in which each line that is a masked line of `original` is the real one again.
    pub fn unmask(&self, edited: &[u8], original: &[u8]) -> Result<Vec<u8>, MaskMisplaced> {
        if count_masks(edited) == 0 {
            return Ok(edited.to_owned());
        }
        // Masking keeps a text's lines, so the two are in step. Lines that look alike are listed last to first.
        let shown = self.mask_bytes(original);
        let mut hidden = HashMap::<&[u8], Vec<&[u8]>>::new();
        for ((shown, _), (real, _)) in lines(&shown).rev().zip(lines(original).rev()) {
            if shown != real {
                hidden.entry(shown).or_default().push(real);
            }
        }
        let mut uses = HashMap::<&[u8], usize>::new();
        for (line, _) in lines(edited).filter(|(line, _)| hidden.contains_key(line)) {
            *uses.entry(line).or_default() += 1;
        }
        // Of lines that look alike and differ, nothing says which one was dropped or copied.
        hidden.retain(|shown, real| {
            uses.get(shown) == Some(&real.len()) || real.iter().all(|line| *line == real[0])
        });

        let mut restored = Vec::with_capacity(edited.len());
        for (line, ending) in lines(edited) {
            let real = hidden.get_mut(line).and_then(|real| match real[..] {
                [only] => Some(only),
                _ => real.pop(),
            });
            restored.extend_from_slice(real.unwrap_or(line));
            restored.extend_from_slice(ending);
        }
        if count_masks(&restored) <= count_masks(original) {
            return Ok(restored);
        }
        let kept = self.origins_in(&restored);
        let lost = BTreeSet::from_iter(self.origins_in(original).difference(&kept).cloned());
        let misplaced = lines(&restored).filter(|(line, _)| count_masks(line) > 0);
        let misplaced = String::from_iter(misplaced.map(|(line, _)| String::from_utf8_lossy(line)));
        Err(MaskMisplaced {
            origins: if lost.is_empty() { self.origins_for(&misplaced) } else { lost },
        })
    }
}

fn count_masks(text: &[u8]) -> usize {
    memchr::memmem::find_iter(text, MASK).count()
}

/// Each with its ending.
fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> {
    text.split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.split_at(line.trim_ascii_end().len()))
}
