//! What the server says to one request.

use serde_json::Value;

/// One response: a model's turn, which is rendered in the server's format, or exact bytes.
#[derive(Debug, Clone)]
#[must_use]
pub struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) turn: Turn,
    /// Sent in place of the turn.
    pub(crate) bytes: Option<Vec<u8>>,
    pub(crate) packet_size: usize,
    pub(crate) ending: StreamEnding,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Turn {
    pub reasoning: Option<Reasoning>,
    pub text: String,
    pub calls: Vec<Call>,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub stop: Stop,
}

#[derive(Debug, Clone)]
pub(crate) struct Reasoning {
    pub text: String,
    pub signature: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Stop {
    #[default]
    Finished,
    TokenLimit,
    Filtered,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum StreamEnding {
    Clean,
    HangUp,
    Stall,
    KeepAlive,
}

impl Answer {
    /// A turn that says nothing. Like every turn, it reports 10 tokens in and 5 out unless told otherwise.
    pub fn empty() -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            turn: Turn { input_tokens: 10, output_tokens: 5, ..Turn::default() },
            bytes: None,
            packet_size: usize::MAX,
            ending: StreamEnding::Clean,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().with_text(text)
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        calls.into_iter().fold(Self::empty(), |answer, (tool, arguments)| {
            answer.with_raw_call(tool, &arguments.to_string())
        })
    }

    /// A call whose arguments are this exact text. Gemini has only objects, and sends `{}` for anything else.
    pub fn raw_call(tool: &str, arguments: &str) -> Self {
        Self::empty().with_raw_call(tool, arguments)
    }

    /// A plain response, labelled as JSON.
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self { status, ..Self::raw(body.to_string()) }
            .with_header("content-type", "application/json")
    }

    /// An event stream of these exact bytes.
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: Some(bytes.into()), ..Self::empty() }
    }

    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(crate::events::frame(events))
    }

    /// Headers, then silence until the client gives up.
    pub fn stall() -> Self {
        Self::raw("").then_stall()
    }

    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.turn.text = text.into();
        self
    }

    pub fn with_raw_call(mut self, tool: &str, arguments: &str) -> Self {
        self.turn.calls.push(Call { id: None, name: tool.into(), arguments: arguments.into() });
        self
    }

    /// Gives every call so far this id, in place of a unique one.
    pub fn with_call_id(mut self, id: &str) -> Self {
        self.turn.calls.iter_mut().for_each(|call| call.id = Some(id.into()));
        self
    }

    /// Chat completions has no signature, and leaves it out.
    pub fn with_reasoning(mut self, text: &str, signature: &str) -> Self {
        self.turn.reasoning = Some(Reasoning { text: text.into(), signature: signature.into() });
        self
    }

    pub fn with_usage(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        self.turn.input_tokens = input_tokens;
        self.turn.output_tokens = output_tokens;
        self
    }

    /// How many of the input tokens were read from the cache.
    pub fn with_cached(mut self, tokens: u64) -> Self {
        self.turn.cached_tokens = tokens;
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The turn stops at the token limit.
    pub fn truncated(self) -> Self {
        self.stopping(Stop::TokenLimit)
    }

    pub fn filtered(self) -> Self {
        self.stopping(Stop::Filtered)
    }

    /// The stream ends before its stop reason.
    pub fn without_stop(self) -> Self {
        self.stopping(Stop::Missing)
    }

    /// Sends the body in chunks of this many bytes, wherever that cuts.
    pub fn in_packets(self, packet_size: usize) -> Self {
        Self { packet_size, ..self }
    }

    /// Closes the connection without ending the body.
    pub fn then_hang_up(self) -> Self {
        Self { ending: StreamEnding::HangUp, ..self }
    }

    pub fn then_stall(self) -> Self {
        Self { ending: StreamEnding::Stall, ..self }
    }

    /// Sends the format's keep-alives for as long as the client listens.
    pub fn then_keep_alive(self) -> Self {
        Self { ending: StreamEnding::KeepAlive, ..self }
    }

    fn stopping(mut self, stop: Stop) -> Self {
        self.turn.stop = stop;
        self
    }
}
