//! Decompresses content. Reading and comparing share one decoder, so content that compares equal can also be read.

use std::cell::RefCell;
use std::io::{self, Read};

use zstd::stream::read::Decoder;
use zstd::zstd_safe::DCtx;

const CHUNK_BYTES: usize = 16 << 10;

thread_local! {
    /// Making a context takes longer than unpacking a small body.
    static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(super) fn whole(compressed: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decode(compressed, |chunk| {
        bytes.extend_from_slice(chunk);
        true
    })?;
    Ok(bytes)
}

/// Whether `compressed` unpacks to exactly `bytes`. It makes no copy of them.
pub(super) fn equals(compressed: &[u8], mut bytes: &[u8]) -> bool {
    let agrees = decode(compressed, |chunk| bytes.split_off(..chunk.len()) == Some(chunk));
    agrees.is_ok_and(|agrees| agrees && bytes.is_empty())
}

/// Returns `false` as soon as `accept` does.
fn decode(compressed: &[u8], mut accept: impl FnMut(&[u8]) -> bool) -> io::Result<bool> {
    CONTEXT.with_borrow_mut(|context| {
        let (mut decoder, mut chunk) =
            (Decoder::with_context(compressed, context), [0; CHUNK_BYTES]);
        loop {
            match decoder.read(&mut chunk)? {
                0 => return Ok(true),
                length if accept(&chunk[..length]) => {}
                _ => return Ok(false),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(count: usize) -> Vec<u8> {
        String::from_iter((0..count).map(|line| format!("line {line}\n"))).into_bytes()
    }

    #[test]
    fn only_the_same_bytes_are_equal() {
        for bytes in [lines(0), lines(1), lines(10_000)] {
            let compressed = zstd::bulk::compress(&bytes, 1).unwrap();
            let longer = [&bytes[..], b"x"].concat();
            assert!(equals(&compressed, &bytes) && !equals(&compressed, &longer));
            assert!(!equals(&zstd::bulk::compress(&longer, 1).unwrap(), &bytes));
            assert!(!equals(&compressed[..compressed.len() - 1], &bytes));
        }
    }

    #[test]
    fn a_body_with_a_flipped_bit_is_equal_only_if_it_still_reads_back() {
        // Only a large body's header names a window, which a flip can put beyond the decoder's limit.
        for (bytes, flipped_bytes) in [(lines(40), usize::MAX), (lines(60_000), 10)] {
            let sound = zstd::bulk::compress(&bytes, 1).unwrap();
            for bit in 0..8 * sound.len().min(flipped_bytes) {
                let mut damaged = sound.clone();
                damaged[bit / 8] ^= 1 << (bit % 8);
                let reads_back = zstd::decode_all(&damaged[..]).is_ok_and(|read| read == bytes);
                assert_eq!(equals(&damaged, &bytes), reads_back, "bit {bit}");
            }
            assert!(whole(&sound).unwrap() == bytes);
        }
    }
}
