//! What the worker sends, and the schema that the SDKs' types are generated from.

use probatum_core::{ApprovalAnswer, CallId, EffectFinding, Record, RunId};
use probatum_rpc::RpcError;
use probatum_runtime::{
    ExportResult, Failure, RecordedAnswer, RecordedFinding, Report, RestoreResult, Review,
    Verification,
};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::params::{
    ApproveOptions, CheckOptions, EvalOptions, ExportOptions, InitializeParams, RedoOptions,
    ResumeOptions, RunOptions, UndoOptions, VerifyOptions,
};

/// It goes up when a client of the one before would no longer work.
pub(crate) const PROTOCOL: u32 = 1;
pub(crate) const LONGEST_LINE: usize = 16 << 20;
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, JsonSchema)]
pub(crate) struct Hello {
    protocol: u32,
    version: &'static str,
    /// The most bytes that a line from the client may have.
    longest_line: usize,
}

impl Default for Hello {
    fn default() -> Self {
        Self { protocol: PROTOCOL, version: VERSION, longest_line: LONGEST_LINE }
    }
}

/// What comes between the recorded events.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "Notice")]
pub(crate) enum StreamNotice<'a> {
    /// A piece of what the model is saying. A `model_retried` event takes back the pieces of its turn.
    Text { text: &'a str },
    /// Something went amiss, and the run goes on without it.
    Warning { message: &'a str },
}

/// A call that waits for an answer.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ApprovalRequest<'a> {
    pub tool: &'a str,
    /// A path, a command or the arguments.
    pub target: &'a str,
    /// The whole diff, or else the whole target.
    pub shown: &'a str,
    /// Where the call would act.
    pub places: &'a str,
    /// What it could do there.
    pub risk: &'a str,
    /// What an answer of `for_run` would cover.
    pub scope: &'a str,
}

/// Changed tests that wait for an answer.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ReviewRequest<'a> {
    pub changes: &'a [Review],
}

/// A call of a function, which the gate has let through.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ToolRequest<'a> {
    pub tool: &'a str,
    pub arguments: &'a Map<String, Value>,
    pub run_id: RunId,
    pub call_id: CallId,
    /// Where the run works, which in a worktree or an evaluation is a copy.
    pub project: &'a str,
}

pub(crate) fn other_protocol(asked: &Value) -> RpcError {
    let asked = asked.to_string();
    let why = format!(
        "the worker of Probatum {VERSION} speaks protocol {PROTOCOL}, and the client {asked:.16}; install one version of both"
    );
    RpcError::new(-32000, why)
}

pub(crate) fn uninitialised() -> RpcError {
    RpcError::new(-32001, "send `initialize` first")
}

pub(crate) fn busy() -> RpcError {
    let why = "a worker serves one request at a time; wait for the answer, or start another worker";
    RpcError::new(-32002, why)
}

/// Its code is the one that the command would exit with.
pub(crate) fn failed(failure: Failure) -> RpcError {
    RpcError::new(failure.exit_code().max(1).into(), failure)
}

/// The definitions of what each side sends.
pub fn schema() -> Value {
    fn definitions<Types: JsonSchema>(settings: SchemaSettings) -> Map<String, Value> {
        let mut generator = settings.into_generator();
        generator.subschema_for::<Types>();
        generator.take_definitions(true)
    }
    type Options = (
        RunOptions,
        CheckOptions,
        ResumeOptions,
        ApproveOptions,
        UndoOptions,
        RedoOptions,
        ExportOptions,
        VerifyOptions,
        EvalOptions,
    );
    type Results<'a> = (
        Hello,
        Report<'a>,
        RecordedAnswer,
        RecordedFinding,
        RestoreResult,
        ExportResult,
        Verification<'a>,
        probatum_eval::Report,
    );
    type Requests<'a> = (ApprovalRequest<'a>, ReviewRequest<'a>, ToolRequest<'a>);
    let settings = SchemaSettings::draft2020_12;
    json!({
        "protocol": PROTOCOL,
        "client": definitions::<(InitializeParams, Options, ApprovalAnswer, EffectFinding)>(settings().for_deserialize()),
        "worker": definitions::<(Results, Requests, Record, StreamNotice)>(settings().for_serialize()),
    })
}
