//! Takes colour codes out of a stream. Many programs print them even into a pipe, and they can be most of the bytes.

const ESCAPE: u8 = 0x1b;
const LONGEST_CODE: usize = 64;

#[derive(Default)]
pub(super) struct ColourFilter {
    /// What may be the start of a code.
    held: Vec<u8>,
}

impl ColourFilter {
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        if self.held.is_empty() && !bytes.contains(&ESCAPE) {
            return bytes.to_vec();
        }
        let mut plain = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            match (self.held.len(), byte) {
                (1, b'[' | b'(') | (2..LONGEST_CODE, b'0'..=b';') => self.held.push(byte),
                // `tput sgr0` also selects the usual character set.
                (2, b'B') if self.held[1] == b'(' => self.held.clear(),
                // grep and GCC erase the rest of the line after each colour.
                (2.., b'm') | (2 | 3, b'K') => self.held.clear(),
                _ => {
                    plain.append(&mut self.held);
                    if byte == ESCAPE { &mut self.held } else { &mut plain }.push(byte);
                }
            }
        }
        plain
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.held
    }
}
