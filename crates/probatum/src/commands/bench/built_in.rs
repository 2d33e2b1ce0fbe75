//! The built-in drivers. Each is a process of its own, under the same contract as any other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use probatum_config::Flags;
use probatum_core::{Cancel, ProviderSettings};
use probatum_eval::bench::{Brief, Marker};
use probatum_exec::Guest;
use probatum_net::{Endpoint, McpClient, NetError, Unconfined};
use serde_json::{Value, json};

use super::rig::Driver;
use super::{model_host, simulated_host};
use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::setup;

pub(super) const SIMULATED: &str = "builtin:simulated";
pub(super) const MODEL: &str = "builtin:model";
/// Holds the model's settings, or `null`.
const PLAYER: &str = "PROBATUM_BENCH_INTERNAL_PLAYER";
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn simulated() -> Result<Driver, Failure> {
    driver(SIMULATED.to_owned(), true, None)
}

pub(super) fn model(machine: &Machine, flags: &Flags) -> Result<Driver, Failure> {
    let config = setup::config(&machine.loader()?, flags)?;
    let model = setup::model(&config, &config.team.default)?;
    let info = model.info();
    let settings = config.provider.as_ref().map(|provider| config.team.default.provider(provider));
    driver(format!("{MODEL} {}/{}", info.provider, info.model), info.simulated, settings)
}

fn driver(
    name: String,
    is_simulated: bool,
    player: Option<ProviderSettings>,
) -> Result<Driver, Failure> {
    let argv = vec![env::current_exe()?.display().to_string(), "internal-bench-driver".to_owned()];
    Ok(Driver {
        name,
        is_simulated,
        argv,
        env: vec![(PLAYER.to_owned(), json!(player).to_string())],
    })
}

pub(crate) fn drive() -> Result<(), Failure> {
    let brief = Brief::from_variables(machine::variables())?;
    let player = serde_json::from_str(&machine::variable(PLAYER).unwrap_or_default())
        .map_err(io::Error::from)?;
    let claim = match player {
        Some(settings) => {
            let model = probatum_model::connect(&settings, &machine::variable)?;
            model_host::play(
                &*model,
                &Server::start(&brief, model.info().key_variable.as_deref())?,
            )?
        }
        None => simulated_host::play(&Server::start(&brief, None)?)?,
    };
    Ok(fs::write(&brief.driver_result, json!(claim).to_string())?)
}

/// A `probatum mcp` for one sample. Dropping it stops the server.
pub(super) struct Server<'a> {
    pub brief: &'a Brief,
    pub client: McpClient,
}

impl<'a> Server<'a> {
    /// No command gets the `withheld` variable.
    fn start(brief: &'a Brief, withheld: Option<&str>) -> Result<Self, Failure> {
        let fixed: BTreeMap<String, String> =
            serde_json::from_str(&brief.fixture_environment).map_err(io::Error::from)?;
        let mut host = machine::host()?;
        host.env.retain(|(name, _)| name != PLAYER && name.to_str() != withheld);
        host.env.extend(fixed.into_iter().map(|(name, value)| (name.into(), value.into())));
        host.env.push(("PROBATUM_HOME".into(), brief.trace_root.clone().into()));
        let argv = [&*host.helper.to_string_lossy(), "mcp", "--permission", "full"]
            .map(str::to_owned)
            .into();
        let guest = Guest::unshielded(host, &brief.workspace);
        let server = Endpoint::Stdio(Arc::new(Unconfined { guest, argv }));
        Ok(Self { brief, client: McpClient::new(server, PATIENCE) })
    }

    pub(super) fn call(&self, tool: &str, arguments: &Value) -> Result<Value, Failure> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let reply = self.client.call(tool, arguments, &Cancel::default())?;
        Ok(reply.structured.unwrap_or_else(|| json!({ "ok": false, "message": reply.text })))
    }

    /// Lets the outside writer have its turn.
    pub(super) fn hand_over(&self, signal: Marker, answer: Marker) -> io::Result<()> {
        signal.signal(&self.brief.fixture_coordination)?;
        // The benchmark ends a driver that takes too long.
        answer.wait(&self.brief.fixture_coordination, &Cancel::default());
        Ok(())
    }
}

impl From<NetError> for Failure {
    fn from(error: NetError) -> Self {
        Self::Runtime(error.to_string())
    }
}
