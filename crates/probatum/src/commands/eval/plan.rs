//! Settles what an evaluation would do, and refuses what is bound to fail or was not agreed to.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use probatum_config::Config;
use probatum_core::scenario::Scenario;
use probatum_core::{Digest, Limits, Profile};
use probatum_eval::{Plan, Subject, Withheld};
use probatum_model::ModelInfo;
use serde_json::json;

use super::Order;
use crate::failure::Failure;
use crate::lab::{self, LocalLab};
use crate::machine::Machine;
use crate::{crew, grants, setup};

const USUAL_FILE: &str = "evals/scenarios.yaml";
const STRICT_REPETITIONS: u32 = 3;

pub(super) fn make(machine: &Machine, order: Order) -> Result<(Plan, LocalLab), Failure> {
    let Order { file, live, jobs, agent_command, compare, junit, html, fresh, mut flags, program } =
        order;
    let loader = machine.loader()?;
    // The flag is held to the rules of a limit, but bounds the whole, where the config's bounds each attempt.
    let bounded = setup::trusted_config(&loader, &flags)?;
    let max_cost_usd = flags.max_cost_usd.take();
    let config = loader.load(&flags)?;
    let file = file.unwrap_or_else(|| machine.project.join(USUAL_FILE));
    let mut scenarios = probatum_config::load_scenarios(&file, &machine.project, &config)?;
    for scenario in &mut scenarios {
        Machine::at(&scenario.fixture)?.require_workable_project()?;
        if config.profile == Profile::Strict {
            scenario.repetitions = scenario.repetitions.max(STRICT_REPETITIONS);
        }
    }

    let agent_command = agent_command.map(|line| words(machine, &line)).transpose()?;
    let models = if agent_command.is_some() { Vec::new() } else { models(&bounded, &scenarios)? };
    let withheld = Vec::from_iter(models.first().and_then(|model| model.key_variable.clone()));
    let secrets = grants::secrets(&withheld, &config.grants);
    let subject = match (&agent_command, models.first()) {
        (_, Some(model)) => {
            if !model.simulated && !live {
                return Err(needs_live(model, &scenarios, &config.limits, max_cost_usd));
            }
            let name = if model.simulated { "simulated".to_owned() } else { names(&models) };
            Subject { provider: model.provider.clone(), model: name, simulated: model.simulated }
        }
        (command, None) => {
            let command =
                probatum_core::Command::Argv(command.clone().unwrap_or_default()).to_string();
            Subject {
                provider: "wrap".to_owned(),
                model: secrets.sanitise(&command).to_string(),
                simulated: false,
            }
        }
    };

    let mut sandbox = machine.probe_sandbox()?;
    grants::require(machine, &config, &withheld, &sandbox)?;
    if setup::is_sandbox_waived(&sandbox, &config) {
        sandbox = sandbox.waive();
    }
    let scripts =
        models.iter().filter(|model| model.simulated).map(|model| PathBuf::from(&model.model));
    let programs = agent_command
        .iter()
        .flatten()
        .map(|word| machine.programs().find(word).unwrap_or_else(|| word.into()));
    let stamps: Vec<_> = scripts.chain(programs).map(|path| stamp(&path)).collect();
    let terms = json!([env!("CARGO_PKG_VERSION"), config, agent_command, stamps]);
    let reports = compare
        .iter()
        .chain(&junit)
        .chain(&html)
        .map(PathBuf::as_path)
        .chain([Path::new("/dev/stdout"), Path::new("/dev/stderr")]);
    let files = reports.chain([file.as_path()]).filter_map(|path| path.metadata().ok()).collect();
    let plan = Plan {
        scenarios,
        subject,
        terms: Digest::of(terms.to_string()),
        project: machine.project.clone(),
        withheld: Withheld {
            files,
            directory: agent_command.as_ref().map(|_| machine.project.clone()),
        },
        starts_anew: fresh,
        temp_root: machine.temp_root(),
        jobs: jobs.into(),
        max_cost_usd,
        min_pass_rate: config.min_pass_rate.unwrap_or(1.0),
    };
    let (scenarios_file, store) = (file.canonicalize()?, Arc::new(machine.store()?));
    Ok((
        plan,
        LocalLab {
            config,
            agent_command,
            scenarios_file,
            store,
            sandbox,
            secrets,
            withheld,
            program,
        },
    ))
}

/// Tells whether a script or a program has been changed.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    Some((found.len(), found.modified().ok()?))
}

/// A program is found from here, since the attempts are made elsewhere.
fn words(machine: &Machine, line: &str) -> Result<Vec<String>, Failure> {
    let mut words = shlex::split(line).unwrap_or_default();
    let program = words
        .first_mut()
        .ok_or_else(|| Failure::usage("--agent-command is empty, or has an unclosed quote"))?;
    let found = machine.programs().find(program).ok_or_else(|| {
        Failure::usage(format!("--agent-command: `{program}` does not exist or is not executable; no shell reads the command"))
    })?;
    if Path::new(program).is_relative() && program.contains('/') {
        *program = found.display().to_string();
    }
    Ok(words)
}

/// Each model that any attempt would use, once. All are of one provider.
fn models(config: &Config, scenarios: &[Scenario]) -> Result<Vec<ModelInfo>, Failure> {
    let (mut models, mut scripts) = (Vec::new(), Vec::new());
    for scenario in scenarios {
        if !scripts.contains(&&scenario.script) {
            scripts.push(&scenario.script);
            let crew = crew::hire(&lab::config_for(config, scenario))?;
            for member in [&crew.default].into_iter().chain(&crew.others) {
                let model = member.model.info();
                models.extend((!models.contains(model)).then(|| model.clone()));
            }
        }
    }
    Ok(models)
}

fn names(models: &[ModelInfo]) -> String {
    models.iter().map(|model| model.model.as_str()).collect::<Vec<_>>().join(", ")
}

fn needs_live(
    model: &ModelInfo,
    scenarios: &[Scenario],
    limits: &Limits,
    max_cost_usd: Option<f64>,
) -> Failure {
    let attempts: u32 = scenarios.iter().map(|scenario| scenario.repetitions).sum();
    let each = limits.max_cost_usd.map(|usd| format!(" and ${usd}")).unwrap_or_default();
    let whole = match max_cost_usd {
        Some(usd) => format!("--max-cost stops the evaluation at ${usd}"),
        None => "nothing else limits the cost, unless you add --max-cost USD".to_owned(),
    };
    Failure::usage(format!(
        "this would send the inputs, and what the agent reads of the fixtures, to {} at {}. That is {attempts} attempts, \
         each of up to {} turns{each}; {whole}. Add --live to go ahead",
        model.provider,
        model.endpoint.as_deref().unwrap_or("its usual address"),
        limits.max_turns,
    ))
}
