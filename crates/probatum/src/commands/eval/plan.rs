//! Settles what an evaluation would do, and refuses what is bound to fail or was not agreed to.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use probatum_core::scenario::Scenario;
use probatum_core::{Command, Digest, Limits, Profile};
use probatum_eval::{Plan, Subject, Withheld};
use probatum_model::ModelInfo;
use serde_json::json;

use super::Order;
use crate::failure::Failure;
use crate::lab::{self, LocalLab};
use crate::machine::Machine;
use crate::setup;

const USUAL_FILE: &str = "evals/scenarios.yaml";
const STRICT_REPETITIONS: u32 = 3;

pub(super) fn make(machine: &Machine, order: &Order) -> Result<(Plan, LocalLab), Failure> {
    let (loader, mut flags) = (machine.loader()?, order.flags.clone());
    // The flag is held to the rules of a limit, but bounds the whole, where the config's bounds each attempt.
    let bounded = setup::trusted_config(&loader, &flags)?;
    let max_cost_usd = flags.max_cost_usd.take();
    let config = loader.load(&flags)?;
    let file = order.file.clone().unwrap_or_else(|| machine.project.join(USUAL_FILE));
    let mut scenarios = probatum_config::load_scenarios(&file, &machine.project, &config)?;
    for scenario in &mut scenarios {
        Machine::at(&scenario.fixture)?.require_workable_project()?;
        if config.profile == Profile::Strict {
            scenario.repetitions = scenario.repetitions.max(STRICT_REPETITIONS);
        }
    }

    let is_here = order.cluster.is_none();
    let line = order.agent_command.as_ref();
    let agent_command = line.map(|line| words(machine, line, is_here)).transpose()?;
    let connect = if is_here { probatum_model::connect } else { probatum_model::describe };
    let models = match agent_command {
        Some(_) => Vec::new(),
        None => lab::models(&bounded, &scenarios, connect)?,
    };
    if let Some(model) = models.first().filter(|model| !model.simulated && !order.live) {
        return Err(needs_live(model, &scenarios, &config.limits, max_cost_usd));
    }
    let min_pass_rate = config.min_pass_rate.unwrap_or(1.0);
    let lab = LocalLab {
        hidden: vec![file.canonicalize()?],
        program: order.program.clone(),
        ..LocalLab::new(machine, config, agent_command, &models, Arc::new(machine.store()?))?
    };
    if is_here || scenarios.iter().any(|scenario| scenario.setup.is_some()) {
        lab.require_grants(machine)?;
    }

    let plan = Plan {
        scenarios,
        subject: subject(&lab, &models),
        terms: terms(machine, &lab, &models),
        project: machine.project.clone(),
        withheld: withheld(machine, order, &file),
        starts_anew: order.fresh,
        temp_root: machine.temp_root(),
        jobs: order.jobs.into(),
        max_cost_usd,
        min_pass_rate,
    };
    Ok((plan, lab))
}

fn subject(lab: &LocalLab, models: &[ModelInfo]) -> Subject {
    let Some(ModelInfo { provider, simulated, .. }) = models.first().cloned() else {
        let command = Command::Argv(lab.agent_command.clone().unwrap_or_default());
        let model = lab.secrets.sanitise(&command.to_string()).to_string();
        return Subject { provider: "wrap".to_owned(), model, simulated: false };
    };
    let names = Vec::from_iter(models.iter().map(|model| model.model.as_str()));
    let model = if simulated { "simulated".to_owned() } else { names.join(", ") };
    Subject { provider, model, simulated }
}

fn withheld(machine: &Machine, order: &Order, scenarios: &Path) -> Withheld {
    let reports = order.compare.iter().chain(&order.junit).chain(&order.html);
    let others = [Path::new("/dev/stdout"), Path::new("/dev/stderr"), scenarios];
    let paths = reports.map(PathBuf::as_path).chain(others);
    Withheld {
        files: paths.filter_map(|path| path.metadata().ok()).collect(),
        directory: order.agent_command.as_ref().map(|_| machine.project.clone()),
    }
}

fn terms(machine: &Machine, lab: &LocalLab, models: &[ModelInfo]) -> Digest {
    let LocalLab { config, agent_command, .. } = lab;
    let scripts =
        models.iter().filter(|model| model.simulated).map(|model| PathBuf::from(&model.model));
    let programs = agent_command
        .iter()
        .flatten()
        .map(|word| machine.programs().find(word).unwrap_or_else(|| word.into()));
    let stamps: Vec<_> = scripts.chain(programs).map(|path| stamp(&path)).collect();
    Digest::of(json!([env!("CARGO_PKG_VERSION"), config, agent_command, stamps]).to_string())
}

/// Tells whether a script or a program has been changed.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    Some((found.len(), found.modified().ok()?))
}

/// On this machine a program is found from the project, since the attempts are made in copies. A worker finds its own.
fn words(machine: &Machine, line: &str, is_here: bool) -> Result<Vec<String>, Failure> {
    let mut words = shlex::split(line).unwrap_or_default();
    let program = words
        .first_mut()
        .ok_or_else(|| Failure::usage("--agent-command is empty, or has an unclosed quote"))?;
    if !is_here {
        return Ok(words);
    }
    let found = machine.programs().find(program).ok_or_else(|| {
        Failure::usage(format!("--agent-command: `{program}` does not exist or is not executable; no shell reads the command"))
    })?;
    if Path::new(program).is_relative() && program.contains('/') {
        *program = found.display().to_string();
    }
    Ok(words)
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
