//! Encodes a request's body. Each request extends the last, so the messages that are already encoded are cached.

use probatum_core::Api;
use serde_json::Value;

use crate::wire::{self, ModelParams};
use crate::{Message, Request, history_repair};

pub(crate) struct RequestBodyCache {
    pub params: ModelParams,
    settled: Vec<Message>,
    /// The settled messages as items of the format's list, each followed by a comma.
    encoded: String,
}

impl RequestBodyCache {
    pub(crate) fn new(params: ModelParams) -> Self {
        Self { params, settled: Vec::new(), encoded: String::new() }
    }

    /// Leaves out of later requests what the server has refused in these words. Returns the body as it now is.
    pub(crate) fn adapted(&mut self, request: Request<'_>, refusal: &str) -> String {
        let (mut params, refusal) = (self.params.clone(), refusal.to_lowercase());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| refusal.contains(phrase));
        params.asks_for_usage &= !says(&["stream_options"]);
        params.alternates_roles |= says(&["role 'user' after role 'tool'", "roles must alternate"]);
        params.temperature.take_if(|_| says(&["temperature"]) && says(&["deprecated", "support"]));
        if params != self.params {
            *self = Self::new(params);
        }
        self.body(request)
    }

    pub(crate) fn body(&mut self, request: Request<'_>) -> String {
        let params = &self.params;
        // How a message is sent can depend on those after it, but never beyond the model's next turn.
        let is_turn =
            |message: &Message| matches!(message, Message::Assistant(turn) if !turn.is_empty());
        let (settled, recent) =
            request.messages.split_at(request.messages.iter().rposition(is_turn).unwrap_or(0));
        let is_extension = settled.starts_with(&self.settled)
            && request.messages.get(self.settled.len()).is_some_and(is_turn);
        if !is_extension {
            (self.settled, self.encoded) = Default::default();
        }
        let added = &settled[self.settled.len()..];
        self.encoded += &items_of(params, added);
        self.settled.extend_from_slice(added);

        let mut frame = wire::encode(params, Request { messages: &[], ..request });
        let opening = take_items(params, &mut frame);
        let (frame, recent) = (frame.to_string(), items_of(params, recent));
        let (head, name) = (&frame[..frame.len() - 1], list_name(params.origin.api));
        let mut body = [head, ",\"", name, "\":[", &opening, &self.encoded, &recent, "]}"].concat();
        if body.ends_with(",]}") {
            body.remove(body.len() - ",]}".len());
        }
        body
    }
}

fn list_name(api: Api) -> &'static str {
    match api {
        Api::OpenaiCompletions | Api::Anthropic => "messages",
        Api::OpenaiResponses => "input",
        Api::Gemini => "contents",
    }
}

fn items_of(params: &ModelParams, messages: &[Message]) -> String {
    let messages = &history_repair::for_model(messages, &params.origin);
    let request = Request { system: "", tools: &[], messages, dropped_turns: 0 };
    take_items(params, &mut wire::encode(params, request))
}

fn take_items(params: &ModelParams, body: &mut Value) -> String {
    let items =
        body.as_object_mut().and_then(|fields| fields.shift_remove(list_name(params.origin.api)));
    wire::list(&items.unwrap_or_default()).iter().map(|item| item.to_string() + ",").collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::AuthorModel;
    use crate::{Arguments, ToolCall, Turn};

    #[test]
    fn every_body_is_the_one_that_encoding_the_whole_would_give() {
        let call = |id: &str| ToolCall {
            id: id.into(),
            name: "read".into(),
            arguments: Arguments::Complete("{}".into()),
        };
        let result = |id: &str| Message::ToolResult {
            call_id: id.into(),
            tool: "read".into(),
            content: "a,]}".into(),
            is_error: false,
            image: None,
        };
        let all = [
            Message::user("go"),
            Message::Assistant(Turn::new("", [call("a b"), call("c")])),
            result("a b"),
            Message::Assistant(Turn::new("", [])),
            result("c"),
            Message::Assistant(Turn::new("done", [])),
            Message::user("more"),
            Message::Assistant(Turn::new("done again", [])),
        ];
        for api in [Api::OpenaiCompletions, Api::OpenaiResponses, Api::Anthropic, Api::Gemini] {
            let origin = AuthorModel { api, provider: "p".into(), model: "m".into() };
            let (mut params, _) = crate::options::fit(&Default::default(), None, origin);
            params.alternates_roles = true;
            let mut body_cache = RequestBodyCache::new(params.clone());
            // Growing, then cut short as a compaction does, then shorter.
            for range in (0..=all.len()).map(|end| 0..end).chain([5..8, 0..8, 0..3]) {
                let request = Request {
                    system: "rules",
                    tools: &[],
                    messages: &all[range],
                    dropped_turns: 0,
                };
                let messages = &history_repair::for_model(request.messages, &params.origin);
                let body = serde_json::from_str::<Value>(&body_cache.body(request)).ok();
                assert_eq!(body, Some(wire::encode(&params, Request { messages, ..request })));
            }
        }
    }
}
