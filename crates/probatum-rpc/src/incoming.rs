//! Tells a request, a notification and a reply apart.

use std::io::BufRead;

use serde::Deserialize;
use serde_json::Value;

use crate::{JsonLine, Reply, RpcError, read_json_line};

pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Reply { id: Value, reply: Reply },
}

/// What is read of a line that is too long.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<serde::de::IgnoredAny>,
}

/// What is wrong with a line, and its id as far as that can be told.
type BadLine = (Value, RpcError);

/// `None` at the end of the input, and once it cannot be read.
pub fn next_message(input: &mut impl BufRead, longest: usize) -> Option<Result<Message, BadLine>> {
    Some(match read_json_line::<Envelope>(input, longest).ok()?? {
        JsonLine::Whole(line) => parse(&line),
        JsonLine::TooLong(Envelope { id, method }) => {
            let why = format!("a line may have at most {longest} bytes");
            Err((
                id.filter(|_| method.is_some()).unwrap_or_default(),
                RpcError::invalid_request(why),
            ))
        }
    })
}

fn parse(line: &[u8]) -> Result<Message, BadLine> {
    let message =
        serde_json::from_slice(line).map_err(|error| (Value::Null, RpcError::not_json(&error)))?;
    let Value::Object(mut fields) = message else {
        return Err((Value::Null, RpcError::not_a_message()));
    };
    let [version, id, method, params, result, error] =
        ["jsonrpc", "id", "method", "params", "result", "error"]
            .map(|name| fields.shift_remove(name));
    let is_usable = |id: &Value| id.is_string() || id.is_number();
    let is_sound =
        version.is_some_and(|version| version == "2.0") && id.as_ref().is_none_or(is_usable);
    match (id, method, result, error) {
        (Some(id), Some(Value::String(method)), None, None) if is_sound => {
            Ok(Message::Request { id, method, params: params.unwrap_or_default() })
        }
        (None, Some(Value::String(method)), None, None) if is_sound => {
            Ok(Message::Notification { method, params: params.unwrap_or_default() })
        }
        (Some(id), None, Some(result), None) if is_sound => {
            Ok(Message::Reply { id, reply: Reply::Result(result) })
        }
        (Some(id), None, None, Some(error)) if is_sound => {
            let message = error["message"].as_str().unwrap_or("it failed").to_owned();
            Ok(Message::Reply { id, reply: Reply::Error(message) })
        }
        // The id of a reply is one of our own, so an error under it would mislead.
        (id, method, ..) => {
            let id = id.filter(|id| is_usable(id) && method.is_some());
            Err((id.unwrap_or_default(), RpcError::not_a_message()))
        }
    }
}
