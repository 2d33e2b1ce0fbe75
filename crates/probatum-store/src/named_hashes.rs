//! Finds the hashes that an event or a body names, without knowing its format.

use probatum_core::Digest;

const DIGITS: usize = 64;

/// Each stretch of exactly 64 lower-case hex digits.
pub(crate) fn hashes_in(mut rest: &[u8]) -> impl Iterator<Item = Digest> {
    let is_other = |byte: &u8| !matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    std::iter::from_fn(move || {
        loop {
            // Every stored file passes through here. Looking backwards skips most of its bytes unread.
            if let Some(other) = rest.get(..DIGITS)?.iter().rposition(is_other) {
                rest = &rest[other + 1..];
                continue;
            }
            let digits;
            (digits, rest) = rest.split_at(rest.iter().position(is_other).unwrap_or(rest.len()));
            if let Ok(hash) = hex::FromHex::from_hex(digits) {
                return Some(Digest(hash));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_found_at_any_offset_and_a_longer_number_is_not() {
        let (a, b) = (Digest::of("a"), Digest::of("b"));
        for offset in 0..200 {
            let text = format!("{}{a},{a}0 {a:.63}\"{b}", "x".repeat(offset));
            assert_eq!(hashes_in(text.as_bytes()).collect::<Vec<_>>(), [a, b]);
        }
    }
}
