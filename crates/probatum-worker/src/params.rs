//! What the client sends. The doc comments here become those of the SDKs' types.

use std::path::PathBuf;
use std::time::Duration;

use probatum_config::{Flags, Function};
use probatum_core::{ApprovalAnswer, CallId, EffectFinding, Mode, Network};
use probatum_render::ExportFormat;
use probatum_rpc::RpcError;
use probatum_runtime::{CheckRequest, Failure, RestoreMode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) fn read<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    let params = if params.is_null() { Value::Object(Default::default()) } else { params };
    // Through `flatten`, an error would lose the name of its field.
    if params["options"].is_object() {
        let drive = serde_path_to_error::deserialize::<_, DriveOptions>(&params["options"]);
        let judge = serde_path_to_error::deserialize::<_, JudgeOptions>(&params["options"]);
        let waivers = serde_path_to_error::deserialize::<_, WaiverOptions>(&params["options"]);
        let all = drive.and(judge).and(waivers);
        all.map_err(|error| RpcError::invalid_params(format_args!("options.{error}")))?;
    }
    serde_path_to_error::deserialize(params).map_err(RpcError::invalid_params)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InitializeParams {
    #[serde(rename = "protocol")]
    _protocol: u32,
    #[serde(default)]
    pub tools: Vec<Function>,
    /// The client answers `approval` requests.
    #[serde(default)]
    pub approves: bool,
    /// The client answers `review` requests.
    #[serde(default)]
    pub reviews: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct DriveOptions {
    /// Use and trust this file in place of the project's probatum.yaml.
    config: Option<PathBuf>,
    /// PROVIDER/MODEL.
    model: Option<String>,
    /// Where the provider's API is.
    base_url: Option<String>,
    permission: Option<Mode>,
    /// Whether commands get the whole network.
    network: Option<Network>,
    /// Hosts that commands and checks may reach without asking.
    allow_hosts: Option<Vec<String>>,
    /// After a pass, have a second agent try to write a test that the change fails.
    challenge: Option<bool>,
    /// PROVIDER/MODEL for that agent. It implies `challenge`.
    challenge_model: Option<String>,
    /// Stop after this many model turns.
    max_turns: Option<u32>,
    /// Stop once this many US dollars are spent.
    max_cost: Option<f64>,
    /// Stop after this many seconds.
    timeout: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RunOptions {
    #[serde(flatten)]
    drive: DriveOptions,
    #[serde(flatten)]
    judge: JudgeOptions,
    #[serde(flatten)]
    waivers: WaiverOptions,
    /// Change nothing, and check nothing.
    read_only: bool,
    /// Work on a copy, in a git worktree.
    pub worktree: bool,
    /// Files to show the model.
    pub images: Vec<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CheckOptions {
    /// Judge against the merge base with this ref. By default, against HEAD.
    base: Option<String>,
    /// Judge this commit. By default, the files as they are.
    head: Option<String>,
    /// Use and trust this file in place of the base's probatum.yaml.
    config: Option<PathBuf>,
    /// Stop after this many seconds.
    timeout: Option<f64>,
    #[serde(flatten)]
    judge: JudgeOptions,
    #[serde(flatten)]
    waivers: WaiverOptions,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct JudgeOptions {
    /// Commands that must pass on the final files. Each is split into words, and no shell reads it.
    checks: Vec<String>,
    /// Check nothing, so that the run cannot be proven.
    no_check: bool,
    /// Files that must exist at the end.
    outputs: Vec<PathBuf>,
    /// Prove the run only if a test fails on the old code and passes on the new.
    require_test: bool,
}

impl JudgeOptions {
    fn over(self, others: Flags) -> Flags {
        let Self { checks, no_check, outputs, require_test } = self;
        Flags { checks, no_check, outputs, require_test, ..others }
    }
}

impl CheckOptions {
    pub(crate) fn into_request(self) -> Result<(CheckRequest, Flags), Failure> {
        let Self { base, head, config, timeout, judge, waivers } = self;
        let flags =
            DriveOptions { config, timeout, ..DriveOptions::default() }.into_flags(Vec::new())?;
        Ok((CheckRequest { base, head }, judge.over(waivers.over(flags))))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CheckParams {
    #[serde(default)]
    pub options: CheckOptions,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct WaiverOptions {
    /// Let tests that were red at the start stay red.
    allow_known_failures: bool,
    /// Accept any change to the tests.
    allow_test_changes: bool,
    /// Accept code that may be written to fool the checks.
    allow_suspicious_code: bool,
}

impl WaiverOptions {
    pub(crate) fn over(self, others: Flags) -> Flags {
        let Self { allow_known_failures, allow_test_changes, allow_suspicious_code } = self;
        Flags { allow_known_failures, allow_test_changes, allow_suspicious_code, ..others }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ResumeOptions {
    #[serde(flatten)]
    pub waivers: WaiverOptions,
    #[serde(flatten)]
    pub drive: DriveOptions,
    /// Files to show the model with the message.
    pub images: Vec<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApproveOptions {
    /// Refuse it instead.
    deny: bool,
    /// Let the answer hold for the rest of the run.
    for_run: bool,
    /// As `for_run`, and give the project's later runs the same paths, ports and hosts, and commands like this one.
    for_project: bool,
    /// The call, where several wait.
    pub call_id: Option<CallId>,
    /// Accept the changes to these tests, even if they were red.
    pub tests: Vec<String>,
}

impl ApproveOptions {
    pub(crate) fn answer(&self) -> ApprovalAnswer {
        ApprovalAnswer::of_flags(self.deny, self.for_run, self.for_project)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RedoOptions {
    /// Give each file's diff, and change nothing.
    dry_run: bool,
    /// Leave what someone else has changed since, and restore the rest.
    skip_conflicts: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct UndoOptions {
    #[serde(flatten)]
    pub mode: RedoOptions,
    /// Go back only to just before this call.
    pub to: Option<CallId>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ExportOptions {
    pub format: ExportFormat,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VerifyOptions {
    /// Accept only the signer with this public key.
    pub key: Option<String>,
    /// Require this directory to hold the proof's final files.
    pub tree: Option<PathBuf>,
    /// Run the proof's checks again, in the sandbox.
    pub rerun: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EvalOptions {
    #[serde(flatten)]
    pub drive: DriveOptions,
    /// Allow a real model, which sees the fixtures and may cost money.
    pub live: bool,
    /// Make this many attempts at once.
    pub jobs: Option<u16>,
    /// Start anew, although this evaluation was left unfinished.
    pub fresh: bool,
    /// Also write the report here, as JUnit XML.
    pub junit: Option<PathBuf>,
    /// Also write the report here, as a web page.
    pub html: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunParams {
    pub prompt: String,
    #[serde(default)]
    pub options: RunOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResumeParams {
    pub run: String,
    pub message: Option<String>,
    #[serde(default)]
    pub options: ResumeOptions,
}

/// For the methods that take a run and nothing more.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunOnlyParams<Options: Default> {
    pub run: String,
    #[serde(default)]
    pub options: Options,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReconcileParams {
    pub run: String,
    pub call_id: CallId,
    pub finding: EffectFinding,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExportParams {
    pub run: String,
    pub path: PathBuf,
    #[serde(default)]
    pub options: ExportOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerifyParams {
    pub proof: PathBuf,
    #[serde(default)]
    pub options: VerifyOptions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EvalParams {
    pub file: Option<PathBuf>,
    #[serde(default)]
    pub options: EvalOptions,
}

impl DriveOptions {
    pub(crate) fn into_flags(self, functions: Vec<Function>) -> Result<Flags, Failure> {
        let timeout = self.timeout.map(Duration::try_from_secs_f64).transpose();
        Ok(Flags {
            config: self.config,
            model: self.model,
            base_url: self.base_url,
            mode: self.permission,
            network: self.network,
            hosts: self.allow_hosts.unwrap_or_default(),
            challenge: self.challenge == Some(true),
            challenge_model: self.challenge_model,
            max_turns: self.max_turns,
            max_cost_usd: self.max_cost,
            timeout: timeout.map_err(|_| Failure::usage("timeout: not a number of seconds"))?,
            functions,
            ..Flags::default()
        })
    }
}

impl RunOptions {
    pub(crate) fn into_flags(self, functions: Vec<Function>) -> Result<Flags, Failure> {
        if self.worktree && self.read_only {
            return Err(Failure::usage("a read-only run needs no worktree; give one of the two"));
        }
        let flags = self.judge.over(self.waivers.over(self.drive.into_flags(functions)?));
        Ok(Flags { read_only: self.read_only, ..flags })
    }
}

impl From<RedoOptions> for RestoreMode {
    fn from(RedoOptions { dry_run, skip_conflicts }: RedoOptions) -> Self {
        Self { dry_run, skip_conflicts }
    }
}
