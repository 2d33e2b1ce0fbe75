//! The built-in drivers. Each is a process of its own, under the same contract as any other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use probatum_config::Config;
use probatum_core::{Cancel, ProviderSettings};
use probatum_exec::WrappedCommand;
use probatum_net::{Endpoint, McpClient, UnconfinedServer};
use probatum_runtime::{Environment, Failure, preflight};
use serde_json::{Value, json};

use crate::launcher::Driver;
use crate::{DriverInstructions, HandOverFile, model_host, simulated_host};

pub const SIMULATED: &str = "builtin:simulated";
pub const MODEL: &str = "builtin:model";
/// The variable that holds the model's settings, or `null` for the simulated host.
const MODEL_SETTINGS: &str = "PROBATUM_BENCH_INTERNAL_PLAYER";
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn simulated(environment: &Environment) -> Driver {
    driver(environment, SIMULATED.to_owned(), true, None)
}

pub fn model(environment: &Environment, config: &Config) -> Result<Driver, Failure> {
    let model =
        preflight::model(environment, probatum_model::connect, config, &config.team.default)?;
    let info = model.info();
    let settings = config.provider.as_ref().map(|provider| config.team.default.provider(provider));
    let name = format!("{MODEL} {}/{}", info.provider, info.model);
    Ok(driver(environment, name, info.simulated, settings))
}

fn driver(
    environment: &Environment,
    name: String,
    is_simulated: bool,
    settings: Option<ProviderSettings>,
) -> Driver {
    let argv =
        vec![environment.host.helper.display().to_string(), "internal-bench-driver".to_owned()];
    let env = vec![(MODEL_SETTINGS.to_owned(), json!(settings).to_string())];
    Driver { name, is_simulated, argv, env }
}

pub fn drive(environment: &Environment) -> Result<(), Failure> {
    let instructions = DriverInstructions::from_variables(environment.variables())?;
    let settings = environment.variable(MODEL_SETTINGS).unwrap_or_default();
    let claim = match serde_json::from_str(&settings).map_err(io::Error::from)? {
        Some(settings) => {
            let model = probatum_model::connect(&settings, &|name| environment.variable(name))?;
            let key_variable = model.info().key_variable.as_deref();
            let server = McpServerProcess::start(environment, &instructions, key_variable)?;
            model_host::play(&*model, &server)?
        }
        None => simulated_host::play(&McpServerProcess::start(environment, &instructions, None)?)?,
    };
    Ok(fs::write(&instructions.driver_result, json!(claim).to_string())?)
}

/// A `probatum mcp` for one sample. Dropping it stops the server.
pub(crate) struct McpServerProcess<'a> {
    pub instructions: &'a DriverInstructions,
    pub client: McpClient,
}

impl<'a> McpServerProcess<'a> {
    /// No command gets the `withheld` variable.
    fn start(
        environment: &Environment,
        instructions: &'a DriverInstructions,
        withheld: Option<&str>,
    ) -> Result<Self, Failure> {
        let fixed: BTreeMap<String, String> =
            serde_json::from_str(&instructions.fixture_environment).map_err(io::Error::from)?;
        let mut host = environment.host.clone();
        host.env.retain(|(name, _)| name != MODEL_SETTINGS && name.to_str() != withheld);
        host.env.extend(fixed.into_iter().map(|(name, value)| (name.into(), value.into())));
        host.env.push(("PROBATUM_HOME".into(), instructions.trace_root.clone().into()));
        let program = host.helper.to_string_lossy();
        let argv = [&*program, "mcp", "--permission", "full"].map(str::to_owned).into();
        let wrapped = WrappedCommand::unguarded(host, &instructions.workspace);
        let server = Endpoint::Stdio(Arc::new(UnconfinedServer { wrapped, argv }));
        Ok(Self { instructions, client: McpClient::new(server, CALL_TIMEOUT) })
    }

    pub(crate) fn call(&self, tool: &str, arguments: &Value) -> Result<Value, Failure> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let reply = self.client.call(tool, arguments, &Cancel::default())?;
        Ok(reply.structured.unwrap_or_else(|| json!({ "ok": false, "message": reply.text })))
    }

    /// Signals the concurrent writer, and waits for its answer.
    pub(crate) fn hand_over(&self, signal: HandOverFile, answer: HandOverFile) -> io::Result<()> {
        signal.signal(&self.instructions.fixture_coordination)?;
        // The benchmark ends a driver that takes too long.
        answer.wait(&self.instructions.fixture_coordination, &Cancel::default());
        Ok(())
    }
}
