//! The keys of a config file. Their doc comments are the schema's descriptions.
//!
//! A key that no `apply` reads is dead code, which the compiler reports.

use probatum_core::{HostPattern, Limits, Mode, Network, Permissions, Profile, Rule};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::Config;
use crate::agents::{AgentKeys, Agents};
use crate::checks::CheckKeys;
use crate::extensions::{McpKeys, ToolKeys};
use crate::flow::{LoopKeys, StepKeys};
use crate::merge_rules::{add, set};
use crate::number::{BoundedFloat, BoundedInt, Count, CountOrZero, Dollars, Millis, Tokens};
use crate::path::ProjectGlob;
use crate::provider::{OptionKeys, ProviderKeys};
use crate::sandbox::SandboxKeys;

/// The JSON Schema of a config file.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Keys>().to_value()
}

/// A project's probatum.yaml, or the user's own config file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "Probatum config")]
pub(crate) struct Keys {
    /// The version of this format.
    #[serde(rename = "schemaVersion")]
    _schema_version: Option<BoundedInt<u8, 2, 2>>,
    /// A name for the project, for people to read.
    #[serde(rename = "name")]
    _name: Option<String>,
    /// A note for people to read.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// The model, and where it is served.
    pub(crate) provider: Option<ProviderKeys>,
    /// How the model is asked to answer.
    pub(crate) options: Option<OptionKeys>,
    /// The agents, by name.
    #[schemars(with = "Option<std::collections::BTreeMap<String, Option<AgentKeys>>>")]
    pub(crate) agents: Option<Agents>,
    /// The agent that does what names no other. By default `main`, or else the first.
    #[schemars(with = "Option<String>")]
    pub(crate) default_agent: Option<Spanned<String>>,
    /// Steps in a fixed order.
    #[schemars(with = "Option<Vec<StepKeys>>")]
    pub(crate) workflow: Option<Spanned<Vec<StepKeys>>>,
    /// Generate, verify, repair, and verify again.
    #[serde(rename = "loop")]
    #[schemars(with = "Option<LoopKeys>")]
    pub(crate) verified_loop: Option<Spanned<LoopKeys>>,
    /// The commands that decide whether a task is done.
    pub(crate) checks: Option<Vec<CheckKeys>>,
    /// Globs for more files that count as tests, beside the built-in patterns.
    pub(crate) guard: Option<Vec<ProjectGlob>>,
    /// Paths in the project that must exist when a task is done.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) outputs: Option<Vec<Spanned<String>>>,
    /// What a run may do without asking.
    pub(crate) permissions: Option<PermissionKeys>,
    /// Commands that the model can call as tools.
    pub(crate) tools: Option<Vec<ToolKeys>>,
    /// MCP servers whose tools the model can call.
    pub(crate) mcp: Option<McpKeys>,
    /// What commands and checks get beyond the usual sandbox.
    pub(crate) sandbox: Option<SandboxKeys>,
    /// The bounds of a run.
    pub(crate) runtime: Option<RuntimeKeys>,
    /// How much evidence success takes.
    pub(crate) quality: Option<QualityKeys>,
    /// Accepted and ignored.
    #[serde(rename = "session")]
    #[schemars(with = "Option<Value>")]
    _session: Option<IgnoredAny>,
    /// Accepted and ignored.
    #[serde(rename = "telemetry")]
    #[schemars(with = "Option<Value>")]
    _telemetry: Option<IgnoredAny>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PermissionKeys {
    /// What needs no approval.
    pub(crate) mode: Option<Mode>,
    /// Whether tools are kept inside the project.
    pub(crate) workspace_only: Option<bool>,
    /// Whether commands get the network.
    pub(crate) network: Option<Network>,
    /// Hosts that commands, checks and `web_fetch` may reach without asking, such as `example.com` or `*.example.org:8443`.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) hosts: Option<Vec<HostPattern>>,
    /// Rules for calls that need no approval, such as `bash(cargo test *)`.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) allow: Option<Vec<Spanned<Rule>>>,
    /// Rules for calls that are refused in every mode, such as `read(.env)`.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) deny: Option<Vec<Spanned<Rule>>>,
}

impl PermissionKeys {
    pub(crate) fn apply(&self, to: &mut Permissions) {
        let Self { mode, workspace_only, network, hosts, allow, deny } = self;
        set(&mut to.mode, *mode);
        set(&mut to.outside_project, workspace_only.map(|only| !only));
        set(&mut to.network, *network);
        // Whoever denies the network means the hosts of the layers below too.
        if *network == Some(Network::Deny) {
            to.hosts.clear();
        }
        add(&mut to.hosts, hosts.iter().flatten());
        add(&mut to.allow, allow.iter().flatten().map(|rule| &rule.value));
        add(&mut to.deny, deny.iter().flatten().map(|rule| &rule.value));
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RuntimeKeys {
    /// Model turns in a run.
    pub(crate) max_turns: Option<Count>,
    /// Tool calls in a run.
    pub(crate) max_tool_calls: Option<Count>,
    /// Retries of a model request after a transient fault.
    pub(crate) max_retries: Option<CountOrZero>,
    /// Times that a refuted finish goes back to the model.
    pub(crate) max_repairs: Option<CountOrZero>,
    /// Milliseconds that a run may take.
    pub(crate) run_timeout_ms: Option<Millis>,
    /// Input and output tokens in a run.
    pub(crate) max_tokens: Option<Tokens>,
    /// US dollars that a run may cost.
    pub(crate) max_cost_usd: Option<Dollars>,
    /// Failed tool calls in a run.
    pub(crate) max_tool_failures: Option<CountOrZero>,
    /// Steps in a run. The task is one step, and each repair another.
    pub(crate) max_steps: Option<Count>,
    /// Milliseconds that a step may take.
    pub(crate) step_timeout_ms: Option<Millis>,
}

impl RuntimeKeys {
    pub(crate) fn apply(&self, to: &mut Limits) {
        set(&mut to.max_turns, self.max_turns.map(|n| n.0));
        set(&mut to.max_tool_calls, self.max_tool_calls.map(|n| n.0));
        set(&mut to.max_retries, self.max_retries.map(|n| n.0));
        set(&mut to.max_repairs, self.max_repairs.map(|n| n.0));
        set(&mut to.run_timeout_ms, self.run_timeout_ms.map(|n| n.0));
        set(&mut to.max_tokens, self.max_tokens.map(|n| n.0));
        set(&mut to.max_cost_usd, self.max_cost_usd.map(|n| n.0));
        set(&mut to.max_tool_failures, self.max_tool_failures.map(|n| n.0));
        set(&mut to.max_steps, self.max_steps.map(|n| n.0));
        set(&mut to.step_timeout_ms, self.step_timeout_ms.map(|n| n.0));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct QualityKeys {
    /// Whether a run without checks may succeed.
    profile: Option<Profile>,
    /// The share of attempts that must pass for `probatum eval` to exit 0.
    min_scenario_pass_rate: Option<BoundedFloat<1>>,
    /// Accepted, with no effect on a run.
    #[serde(rename = "allowOverride")]
    _allow_override: Option<bool>,
}

impl QualityKeys {
    pub(crate) fn apply(&self, to: &mut Config) {
        let Self { profile, min_scenario_pass_rate, _allow_override } = self;
        set(&mut to.profile, *profile);
        set(&mut to.min_pass_rate, min_scenario_pass_rate.map(|rate| rate.0));
    }
}
