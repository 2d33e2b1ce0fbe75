//! The built-in drivers. Each is a process of its own, under the same contract as any other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use probatum_config::Config;
use probatum_core::{Cancel, ProviderSettings};
use probatum_exec::WrappedCommand;
use probatum_net::{Endpoint, McpClient, Unconfined};
use probatum_runtime::{Environment, Failure, preflight};
use serde_json::{Value, json};

use crate::launcher::Driver;
use crate::{DriverInstructions, Marker, model_host, simulated_host};

pub const SIMULATED: &str = "builtin:simulated";
pub const MODEL: &str = "builtin:model";
/// Holds the model's settings, or `null`.
const PLAYER: &str = "PROBATUM_BENCH_INTERNAL_PLAYER";
const PATIENCE: Duration = Duration::from_secs(120);

pub fn simulated(environment: &Environment) -> Result<Driver, Failure> {
    driver(environment, SIMULATED.to_owned(), true, None)
}

pub fn model(environment: &Environment, config: &Config) -> Result<Driver, Failure> {
    let model =
        preflight::model(environment, probatum_model::connect, config, &config.team.default)?;
    let info = model.info();
    let settings = config.provider.as_ref().map(|provider| config.team.default.provider(provider));
    driver(
        environment,
        format!("{MODEL} {}/{}", info.provider, info.model),
        info.simulated,
        settings,
    )
}

fn driver(
    environment: &Environment,
    name: String,
    is_simulated: bool,
    player: Option<ProviderSettings>,
) -> Result<Driver, Failure> {
    let argv =
        vec![environment.host.helper.display().to_string(), "internal-bench-driver".to_owned()];
    Ok(Driver {
        name,
        is_simulated,
        argv,
        env: vec![(PLAYER.to_owned(), json!(player).to_string())],
    })
}

pub fn drive(environment: &Environment) -> Result<(), Failure> {
    let instructions = DriverInstructions::from_variables(environment.variables())?;
    let player = serde_json::from_str(&environment.variable(PLAYER).unwrap_or_default())
        .map_err(io::Error::from)?;
    let claim = match player {
        Some(settings) => {
            let model = probatum_model::connect(&settings, &|name| environment.variable(name))?;
            model_host::play(
                &*model,
                &Server::start(environment, &instructions, model.info().key_variable.as_deref())?,
            )?
        }
        None => simulated_host::play(&Server::start(environment, &instructions, None)?)?,
    };
    Ok(fs::write(&instructions.driver_result, json!(claim).to_string())?)
}

/// A `probatum mcp` for one sample. Dropping it stops the server.
pub(crate) struct Server<'a> {
    pub instructions: &'a DriverInstructions,
    pub client: McpClient,
}

impl<'a> Server<'a> {
    /// No command gets the `withheld` variable.
    fn start(
        environment: &Environment,
        instructions: &'a DriverInstructions,
        withheld: Option<&str>,
    ) -> Result<Self, Failure> {
        let fixed: BTreeMap<String, String> =
            serde_json::from_str(&instructions.fixture_environment).map_err(io::Error::from)?;
        let mut host = environment.host.clone();
        host.env.retain(|(name, _)| name != PLAYER && name.to_str() != withheld);
        host.env.extend(fixed.into_iter().map(|(name, value)| (name.into(), value.into())));
        host.env.push(("PROBATUM_HOME".into(), instructions.trace_root.clone().into()));
        let argv = [&*host.helper.to_string_lossy(), "mcp", "--permission", "full"]
            .map(str::to_owned)
            .into();
        let wrapped = WrappedCommand::unguarded(host, &instructions.workspace);
        let server = Endpoint::Stdio(Arc::new(Unconfined { wrapped, argv }));
        Ok(Self { instructions, client: McpClient::new(server, PATIENCE) })
    }

    pub(crate) fn call(&self, tool: &str, arguments: &Value) -> Result<Value, Failure> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let reply = self.client.call(tool, arguments, &Cancel::default())?;
        Ok(reply.structured.unwrap_or_else(|| json!({ "ok": false, "message": reply.text })))
    }

    /// Lets the outside writer have its turn.
    pub(crate) fn hand_over(&self, signal: Marker, answer: Marker) -> io::Result<()> {
        signal.signal(&self.instructions.fixture_coordination)?;
        // The benchmark ends a driver that takes too long.
        answer.wait(&self.instructions.fixture_coordination, &Cancel::default());
        Ok(())
    }
}
