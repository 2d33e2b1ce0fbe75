//! Reads JSON-RPC a message a line, in bounded memory, for every front door on standard input.

use encoding_rs::{Encoding, UTF_8};
use std::io::{self, BufRead, BufReader, Read};

use serde::de::DeserializeOwned;

/// How much more of an oversized line is searched for its id.
const SEARCHED: u64 = 256 << 20;

pub enum JsonLine<E> {
    /// Never blank.
    Whole(Vec<u8>),
    /// With as much of it as `E` asks for.
    TooLong(E),
}

/// `None` at the end of the input.
pub fn read_json_line<E: DeserializeOwned + Default>(
    input: &mut impl BufRead,
    largest: usize,
) -> io::Result<Option<JsonLine<E>>> {
    while !input.fill_buf()?.is_empty() {
        let (mut line, mut bytes) = (UpToLineEnd { input, has_ended: false }, Vec::new());
        line.by_ref().take(largest as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > largest {
            let whole = BufReader::new(bytes.chain(line.by_ref().take(SEARCHED)));
            let envelope = serde_json::from_reader(whole).unwrap_or_default();
            io::copy(&mut line, &mut io::sink())?;
            return Ok(Some(JsonLine::TooLong(envelope)));
        }
        let mark = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding == UTF_8);
        bytes.drain(..mark.map_or(0, |(_, length)| length));
        if !bytes.trim_ascii().is_empty() {
            return Ok(Some(JsonLine::Whole(bytes)));
        }
    }
    Ok(None)
}

/// The input, up to the end of its current line.
struct UpToLineEnd<'a, R> {
    input: &'a mut R,
    has_ended: bool,
}

impl<R: BufRead> Read for UpToLineEnd<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let newline = available.iter().position(|byte| *byte == b'\n');
        let length = newline.unwrap_or(available.len());
        buffer[..length].copy_from_slice(&available[..length]);
        self.has_ended = newline.is_some();
        self.input.consume(length + usize::from(self.has_ended));
        Ok(length)
    }
}
