//! Tells a line that is a message from one that must be refused.

use probatum_rpc::{JsonLine, read_json_line};
use std::io::{self, BufRead};

use probatum_core::require_few_values;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::LARGEST_REQUEST;

pub(super) enum Frame {
    Message(Box<ClientJsonRpcMessage>),
    /// The error to send back.
    Refused(Value),
    /// A bad message of a kind that gets no answer.
    Ignored,
}

/// What can be told of a message that cannot be used.
#[derive(Default, Deserialize)]
struct UnusableMessage {
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

impl UnusableMessage {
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
    Ok(read_json_line::<UnusableMessage>(input, LARGEST_REQUEST)?.map(|line| match line {
JsonLine::Whole(line) => parse(&line),
JsonLine::TooLong(envelope) => {
let message = format!("nothing was done: a request may have at most {LARGEST_REQUEST} bytes; send less at a time");
envelope.refuse(ErrorData::invalid_request(message, None))
}
}))
}

fn parse(line: &[u8]) -> Frame {
    let envelope = || serde_json::from_slice::<UnusableMessage>(line).unwrap_or_default();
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
