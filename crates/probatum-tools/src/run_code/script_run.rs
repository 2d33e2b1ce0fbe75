//! The parent's side of a cell: it makes the script's calls, and holds the script to its limits.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::time::Duration;

use probatum_core::{ErrorKind, Reach, Stop, ToolSpec};
use probatum_exec::{Channel, ComputeProcess};
use probatum_gate::{Call, CallFailure, CallResult, NestedCall, Output, RunError, ToolError};
use serde::Serialize;
use serde_json::{Value, json};

use super::engine::{self, MEMORY_MIB, PROCESSOR_SECS};
use super::messages::{EngineMessage, ScriptToRun};
use crate::shared::clip;
use crate::shared::json_lines::{self, LONGEST_MESSAGE};

const MOST_CALLS: usize = 200;
const RESULT_BYTES: usize = 32 << 10;
const LOG_BYTES: usize = 8 << 10;
/// How much is shown of an error's text, or of a result that is too large.
const EXCERPT_BYTES: usize = 2 << 10;
/// For an engine that is stuck without using the processor.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub(super) struct ScriptRun<'a> {
    call: &'a Call<'a>,
    source: &'a str,
    tools: Vec<ToolSpec>,
    calls_made: usize,
    state_changed: bool,
    log: String,
    log_bytes_omitted: usize,
    /// The call that the gate held back, where that is what ended the cell.
    stopped_at: Option<StoppedAt>,
}

#[derive(Default, Serialize)]
pub(crate) struct ScriptFields {
    result: Option<Value>,
    calls: Option<Vec<NestedCall>>,
    stopped_at: Option<StoppedAt>,
    log: Option<String>,
    log_bytes_omitted: Option<usize>,
}

#[derive(Serialize)]
struct StoppedAt {
    tool: String,
    /// Absent where they are long.
    arguments: Option<Value>,
}

/// Why a cell has no result.
enum ScriptError {
    Failed(ErrorKind, String),
    /// The line to the engine broke.
    Lost(io::Error),
    Fatal(RunError),
}

impl From<io::Error> for ScriptError {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl<'a> ScriptRun<'a> {
    pub(super) fn new(call: &'a Call<'a>, source: &'a str) -> Self {
        Self {
            call,
            source,
            tools: call.tools(),
            calls_made: 0,
            state_changed: false,
            log: String::new(),
            log_bytes_omitted: 0,
            stopped_at: None,
        }
    }

    pub(super) fn run(mut self) -> Result<Output<ScriptFields>, ToolError> {
        let (engine, channel) = ComputeProcess::start(engine::ROLE)?;
        channel.set_read_timeout(Some(LONGEST_SILENCE))?;
        channel.set_write_timeout(Some(LONGEST_SILENCE))?;
        let line = channel.try_clone()?;
        let _hang_up =
            self.call.run.cancel().subscribe(move || drop(line.shutdown(Shutdown::Both)));
        let (kind, message) = match self.converse(&channel) {
            Ok(result) => {
                return Ok(self.output(ScriptFields { result, ..ScriptFields::default() }));
            }
            Err(ScriptError::Failed(kind, message)) => (kind, message),
            Err(ScriptError::Lost(error)) => self.explain(&error, engine),
            Err(ScriptError::Fatal(error)) => return Err(error.into()),
        };
        let (calls, stopped_at) = (Some(self.call.made()), self.stopped_at.take());
        let fields = ScriptFields { calls, stopped_at, ..ScriptFields::default() };
        Ok(self.output(fields).failed(kind, message))
    }

    fn converse(&mut self, channel: &Channel) -> Result<Option<Value>, ScriptError> {
        let mut heard = BufReader::new(channel);
        loop {
            match json_lines::receive(&mut heard)? {
                EngineMessage::Ready => {
                    let tools = self.tools.iter().map(|tool| tool.name.clone()).collect();
                    let script = ScriptToRun { source: self.source.to_owned(), tools };
                    json_lines::send(channel, &script)?;
                }
                EngineMessage::Call { tool, arguments, line } => {
                    json_lines::send(channel, &self.make(&tool, &arguments, line)?)?;
                }
                EngineMessage::Log { text } => self.note(&text),
                EngineMessage::Returned { value } => {
                    return value.as_deref().map(result).transpose();
                }
                EngineMessage::Threw { message, line } => {
                    let message = clip(&message, EXCERPT_BYTES);
                    return Err(self.at(line, ErrorKind::ScriptFailed, message));
                }
                EngineMessage::OutOfMemory => {
                    let message = format!("the script ran out of its {MEMORY_MIB} MiB of memory");
                    return Err(ScriptError::Failed(ErrorKind::TooLarge, message));
                }
            }
        }
    }

    fn make(
        &mut self,
        tool: &str,
        json: &str,
        line: Option<usize>,
    ) -> Result<CallResult, ScriptError> {
        if self.calls_made == MOST_CALLS {
            let message = format!("a script may make {MOST_CALLS} calls; go on in another");
            return Err(self.at(line, ErrorKind::TooLarge, &message));
        }
        self.calls_made += 1;
        let mut arguments: Value = serde_json::from_str(json).map_err(|error| {
            let message = format!("the arguments of {tool} cannot be sent as JSON: {error}");
            self.at(line, ErrorKind::ScriptFailed, &message)
        })?;
        if let Value::Object(fields) = &mut arguments {
            fields
                .retain(|name, value| name != "session_id" || *value != json!(self.call.run.id()));
        }
        let acts = arguments["dry_run"] != true
            && self.tools.iter().any(|known| known.name == tool && known.reach >= Reach::Edits);
        let retry = (json.len() <= LOG_BYTES).then(|| arguments.clone());

        let result = self.call.make(tool, arguments).map_err(ScriptError::Fatal)?;
        self.state_changed |= result.failure.as_ref().map_or(acts, |failure| failure.state_changed);
        let ending = result.failure.as_ref().filter(|failure| self.ends_the_cell(failure.kind));
        let Some(&CallFailure { kind, message: ref cause, .. }) = ending else { return Ok(result) };
        self.stopped_at = Some(StoppedAt { tool: tool.to_owned(), arguments: retry });
        let message = format!(
            "the script ended at its call of {tool}. Repeat no earlier call. Of this one: {cause}"
        );
        Err(self.at(line, kind, &message))
    }

    /// A script must not be able to go on past a refusal, or to probe for one.
    fn ends_the_cell(&self, kind: ErrorKind) -> bool {
        match kind {
            ErrorKind::Denied | ErrorKind::ApprovalRequired => true,
            // It is also how a job ends that the script itself has stopped.
            ErrorKind::Interrupted => self.call.run.cancel().raised().is_some(),
            kind => kind.is_held_back(),
        }
    }

    fn note(&mut self, text: &str) {
        let line = format!("{}\n", self.call.run.secrets().mask(text));
        let room = if self.log_bytes_omitted > 0 { 0 } else { LOG_BYTES - self.log.len() };
        let kept = clip(&line, room);
        self.log += kept;
        self.log_bytes_omitted += line.len() - kept.len();
    }

    fn at(&self, line: Option<usize>, kind: ErrorKind, message: &str) -> ScriptError {
        // An unclosed bracket is found only on the line that wraps the source.
        let line = line.map(|line| format!("line {}: ", line.min(self.source.lines().count())));
        ScriptError::Failed(kind, line.unwrap_or_default() + message)
    }

    fn explain(&self, error: &io::Error, engine: ComputeProcess) -> (ErrorKind, String) {
        if let Some(cause) = self.call.run.cancel().raised() {
            (ErrorKind::Interrupted, Stop::from(cause).detail)
        } else if error.kind() == io::ErrorKind::FileTooLarge {
            let most = LONGEST_MESSAGE >> 20;
            (ErrorKind::TooLarge, format!("a script cannot pass on more than {most} MiB at once"))
        } else if error.kind() == io::ErrorKind::WouldBlock || engine.ran_out_of_time() {
            (ErrorKind::Timeout, format!("the script computed for over {PROCESSOR_SECS} seconds"))
        } else {
            (ErrorKind::ScriptFailed, format!("the script's engine ended early: {error}"))
        }
    }

    fn output(self, fields: ScriptFields) -> Output<ScriptFields> {
        let log = Some(self.log).filter(|log| !log.is_empty());
        let log_bytes_omitted = Some(self.log_bytes_omitted).filter(|bytes| *bytes > 0);
        Output::new(ScriptFields { log, log_bytes_omitted, ..fields })
            .with_effect_if(self.state_changed)
    }
}

fn result(json: &str) -> Result<Value, ScriptError> {
    if json.len() > RESULT_BYTES {
        let message = format!(
            "the script ran to its end, but returned {} bytes, and the limit is {RESULT_BYTES}. They begin: {}",
            json.len(),
            clip(json, EXCERPT_BYTES)
        );
        return Err(ScriptError::Failed(ErrorKind::TooLarge, message));
    }
    json_lines::nestable(json).map_err(|error| {
        let message = format!("the script ran to its end, but its result cannot be sent: {error}");
        ScriptError::Failed(ErrorKind::ScriptFailed, message)
    })
}
