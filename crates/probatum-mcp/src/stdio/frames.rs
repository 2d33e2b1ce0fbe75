//! Reads one message a line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use probatum_core::require_few_values;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::LARGEST_REQUEST;

/// How much more of an oversized line is searched for its id.
const SEARCHED: u64 = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) enum Frame {
    Message(Box<ClientJsonRpcMessage>),
    /// The error to send back.
    Refused(Value),
    /// A blank line, or a bad message of a kind that gets no answer.
    Ignored,
}

/// What can be told of a message that cannot be used.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

impl Envelope {
    fn refuse(self, error: ErrorData) -> Frame {
        let is_notification = self.method.is_some() && self.id.is_none();
        if is_notification || self.result.is_some() || self.error.is_some() {
            return Frame::Ignored;
        }
        let id = self.id.filter(|id| id.is_string() || id.is_number());
        Frame::Refused(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    }
}

/// `None` at the end of the input.
pub(super) fn next(input: &mut impl BufRead) -> io::Result<Option<Frame>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let (mut line, mut bytes) = (Line { input, has_ended: false }, Vec::new());
    line.by_ref().take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() <= LARGEST_REQUEST {
        return Ok(Some(parse(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes))));
    }
    let whole = BufReader::new(bytes.chain(line.by_ref().take(SEARCHED)));
    let envelope: Envelope = serde_json::from_reader(whole).unwrap_or_default();
    io::copy(&mut line, &mut io::sink())?;
    let message = format!(
        "nothing was done: a request may have at most {LARGEST_REQUEST} bytes; send less at a time"
    );
    Ok(Some(envelope.refuse(ErrorData::invalid_request(message, None))))
}

fn parse(line: &[u8]) -> Frame {
    if line.trim_ascii().is_empty() {
        return Frame::Ignored;
    }
    let envelope = || serde_json::from_slice::<Envelope>(line).unwrap_or_default();
    if let Err(error) = require_few_values(line) {
        let message = format!("nothing was done: {error}");
        return envelope().refuse(ErrorData::invalid_request(message, None));
    }
    match serde_json::from_slice(line) {
        // A request whose id is of no valid type would pass for a notification.
        Ok(JsonRpcMessage::Notification(_)) if envelope().id.is_some() => {}
        Ok(message) => return Frame::Message(Box::new(message)),
        Err(error) if error.is_data() => {}
        Err(error) => {
            return envelope()
                .refuse(ErrorData::parse_error(format!("the line is not JSON: {error}"), None));
        }
    }
    envelope().refuse(ErrorData::invalid_request("the line is not one JSON-RPC 2.0 request", None))
}

/// The input, up to the end of its current line.
struct Line<'a, R> {
    input: &'a mut R,
    has_ended: bool,
}

impl<R: BufRead> Read for Line<'_, R> {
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
