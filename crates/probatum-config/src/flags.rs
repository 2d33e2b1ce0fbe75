//! The command line's settings, held to the same rules as a file's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use probatum_core::{Mode, Network};

use crate::Config;
use crate::keys::{Keys, PermissionKeys, RuntimeKeys};
use crate::layer::{Layer, resolve_provider};
use crate::number::{Count, Dollars, Millis};
use crate::provider::{BaseUrl, ModelName, ProviderId, ProviderKeys};
use crate::{BuiltInTools, CheckSource, ConfigError, Function, Result, checks, extensions, path};
use probatum_core::ProviderSettings;

/// The highest layer.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    /// Used in place of the project's file, and trusted because it was named.
    pub config: Option<PathBuf>,
    /// `PROVIDER/MODEL`, split at the first slash, or a bare `PROVIDER`.
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub mode: Option<Mode>,
    pub network: Option<Network>,
    pub hosts: Vec<String>,
    /// Each is split into words. No shell reads them.
    pub checks: Vec<String>,
    pub no_check: bool,
    pub read_only: bool,
    /// Relative to the project, or absolute and inside it.
    pub outputs: Vec<PathBuf>,
    pub require_test: bool,
    pub allow_known_failures: bool,
    pub allow_test_changes: bool,
    pub allow_suspicious_code: bool,
    pub challenge: bool,
    /// As `model`, for the challenger. It implies `challenge`.
    pub challenge_model: Option<String>,
    pub max_turns: Option<u32>,
    pub max_cost_usd: Option<f64>,
    pub timeout: Option<Duration>,
    /// The functions that an SDK program offers as tools.
    pub functions: Vec<Function>,
}

impl Flags {
    pub(crate) fn to_layer(&self, project: &Path, built_in: BuiltInTools) -> Result<Layer> {
        self.refuse_contradictions()?;
        let mut keys = Keys::default();
        keys.provider = Some(self.provider()?);
        let host = |typed: &String| typed.parse().map_err(|why| format!("`{typed}`: {why}"));
        let hosts = checked("--allow-host", Some(self.hosts.iter().map(host).collect()))?;
        keys.permissions = Some(PermissionKeys {
            mode: self.mode,
            network: self.network,
            hosts,
            ..Default::default()
        });
        keys.runtime = Some(self.runtime()?);
        let outputs = self.outputs.iter().map(|output| {
            path::output(project, output).map_err(|why| format!("`{}`: {why}", output.display()))
        });
        let outputs = checked("--output", Some(outputs.collect()))?;
        let extensions = extensions::from_functions(&self.functions, built_in)?;
        Ok(Layer { keys, checks: self.check_source()?, outputs, extensions, ..Layer::default() })
    }

    /// Adds the waivers and the challenge to those that `config` has. `layers` are the ones that chose its provider.
    pub(crate) fn add_judging(&self, config: &mut Config, layers: &[&Layer]) -> Result<()> {
        config.guard.allow_known_failures |= self.allow_known_failures;
        config.guard.allow_test_changes |= self.allow_test_changes;
        config.guard.allow_suspicious_code |= self.allow_suspicious_code;
        config.challenge |= self.challenge || self.challenge_model.is_some();
        if self.challenge_model.is_some() {
            let mut own = Layer::default();
            own.keys.provider =
                Some(Self { model: self.challenge_model.clone(), ..Self::default() }.provider()?);
            let settings = resolve_provider(&[layers, &[&own]].concat());
            config.challenger =
                Some(match config.provider.clone().filter(|it| it.id == settings.id) {
                    Some(same) => ProviderSettings {
                        model: settings.model,
                        price: None,
                        context_window: None,
                        thinking_levels: None,
                        takes_temperature: None,
                        ..same
                    },
                    None => settings,
                });
        }
        Ok(())
    }

    fn refuse_contradictions(&self) -> Result<()> {
        let (has_checks, has_outputs) = (!self.checks.is_empty(), !self.outputs.is_empty());
        let pairs = [
            (self.challenge && self.no_check, "--challenge", "--no-check"),
            (self.challenge && self.read_only, "--challenge", "--read-only"),
            (has_checks && self.no_check, "--check", "--no-check"),
            (self.require_test && self.no_check, "--require-test", "--no-check"),
            (has_checks && self.read_only, "--check", "--read-only"),
            (has_outputs && self.read_only, "--output", "--read-only"),
            (self.require_test && self.read_only, "--require-test", "--read-only"),
        ];
        pairs.into_iter().find(|(clash, ..)| *clash).map_or(Ok(()), |(_, one, other)| {
            let message = format!("it contradicts {other}; give one of the two");
            Err(ConfigError::in_setting(one, &message))
        })
    }

    fn provider(&self) -> Result<ProviderKeys> {
        let mut parts = self.model.iter().flat_map(|text| text.splitn(2, '/')).map(str::to_owned);
        let id = parts.next().map(|id| {
            ProviderId::try_from(id)
                .map_err(|_| "expected PROVIDER/MODEL or PROVIDER, such as `ollama/qwen3:8b`")
        });
        Ok(ProviderKeys {
            id: checked("--model", id)?,
            model: checked("--model", parts.next().map(ModelName::try_from))?,
            base_url: checked("--base-url", self.base_url.clone().map(BaseUrl::try_from))?,
            ..Default::default()
        })
    }

    fn runtime(&self) -> Result<RuntimeKeys> {
        let timeout = self.timeout.map(|timeout| {
            Millis::new(timeout.as_millis() as f64)
                .map_err(|_| "expected a time from a millisecond to a year (31536000 seconds)")
        });
        Ok(RuntimeKeys {
            max_turns: checked("--max-turns", self.max_turns.map(|n| Count::new(n.into())))?,
            max_cost_usd: checked("--max-cost", self.max_cost_usd.map(Dollars::new))?,
            run_timeout_ms: checked("--timeout", timeout)?,
            ..Default::default()
        })
    }

    fn check_source(&self) -> Result<Option<CheckSource>> {
        let source = match (self.checks.as_slice(), self.no_check) {
            ([], false) => None,
            ([], true) => Some(Ok(CheckSource::Waived)),
            (lines, _) => Some(checks::from_lines(lines).map(CheckSource::Declared)),
        };
        checked("--check", source)
    }
}

fn checked<T>(flag: &str, value: Option<Result<T, impl AsRef<str>>>) -> Result<Option<T>> {
    value.transpose().map_err(|why| ConfigError::in_setting(flag, why.as_ref()))
}
