//! Settles what an evaluation would do, and refuses what is bound to fail or was not agreed to.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::scenario::Scenario;
use probatum_core::{Command, Digest, Limits, Profile};
use probatum_model::ModelInfo;
use probatum_runtime::{Failure, Project};
use serde_json::json;

use super::EvalRequest;
use crate::{EvaluatedAgent, FixtureExclusions, Plan, RuntimeAttemptRunner, models_of};

const USUAL_FILE: &str = "evals/scenarios.yaml";
const STRICT_REPETITIONS: u32 = 3;

pub(super) fn make(
    project: &Project,
    request: &EvalRequest,
) -> Result<(Plan, RuntimeAttemptRunner), Failure> {
    let (loader, mut flags) = (project.loader()?, request.flags.clone());
    // The flag is held to the rules of a limit, but bounds the whole, where the config's bounds each attempt.
    let bounded = loader.load(&flags)?;
    let max_cost_usd = flags.max_cost_usd.take();
    let config = loader.load(&flags)?;
    let file = request.file.clone().unwrap_or_else(|| project.root.join(USUAL_FILE));
    let mut scenarios = probatum_config::load_scenarios(&file, &loader, &config)?;
    for scenario in &mut scenarios {
        Project::at(&project.environment, &scenario.fixture)?.require_workable_project()?;
        if config.profile == Profile::Strict {
            scenario.repetitions = scenario.repetitions.max(STRICT_REPETITIONS);
        }
    }

    let is_here = request.is_local;
    let line = request.agent_command.as_ref();
    let agent_command = line.map(|line| words(project, line, is_here)).transpose()?;
    let connect = if is_here { probatum_model::connect } else { probatum_model::describe };
    let models = match agent_command {
        Some(_) => Vec::new(),
        None => models_of(&project.environment, &bounded, &scenarios, connect)?,
    };
    if let Some(model) = models.first().filter(|model| !model.simulated && !request.live) {
        return Err(needs_live(model, &scenarios, &config.limits, max_cost_usd));
    }
    let min_pass_rate = config.min_pass_rate.unwrap_or(1.0);
    let runner = RuntimeAttemptRunner {
        hidden: vec![file.canonicalize()?],
        program: request.program.clone(),
        ..RuntimeAttemptRunner::new(project, config, agent_command, &models)?
    };
    if is_here || scenarios.iter().any(|scenario| scenario.setup.is_some()) {
        runner.require_grants(project)?;
    }

    let plan = Plan {
        scenarios,
        subject: subject(&runner, &models),
        terms: terms(project, &runner, &models),
        project: project.root.clone(),
        withheld: withheld(project, request, &file),
        starts_anew: request.fresh,
        temp_root: project.temp_root(),
        jobs: request.jobs.into(),
        max_cost_usd,
        min_pass_rate,
    };
    Ok((plan, runner))
}

fn subject(runner: &RuntimeAttemptRunner, models: &[ModelInfo]) -> EvaluatedAgent {
    let Some(ModelInfo { provider, simulated, .. }) = models.first().cloned() else {
        let command = Command::Argv(runner.agent_command.clone().unwrap_or_default());
        let model = runner.secrets.sanitise(&command.to_string()).to_string();
        return EvaluatedAgent { provider: "wrap".to_owned(), model, simulated: false };
    };
    let names = Vec::from_iter(models.iter().map(|model| model.model.as_str()));
    let model = if simulated { "simulated".to_owned() } else { names.join(", ") };
    EvaluatedAgent { provider, model, simulated }
}

fn withheld(project: &Project, request: &EvalRequest, scenarios: &Path) -> FixtureExclusions {
    let reports = request.compare.iter().chain(&request.junit).chain(&request.html);
    let others = [Path::new("/dev/stdout"), Path::new("/dev/stderr"), scenarios];
    let paths = reports.map(PathBuf::as_path).chain(others);
    FixtureExclusions {
        files: paths.filter_map(|path| path.metadata().ok()).collect(),
        directory: request.agent_command.as_ref().map(|_| project.root.clone()),
    }
}

fn terms(project: &Project, runner: &RuntimeAttemptRunner, models: &[ModelInfo]) -> Digest {
    let RuntimeAttemptRunner { config, agent_command, .. } = runner;
    let scripts =
        models.iter().filter(|model| model.simulated).map(|model| PathBuf::from(&model.model));
    let programs = agent_command
        .iter()
        .flatten()
        .map(|word| project.programs().find(word).unwrap_or_else(|| word.into()));
    let stamps: Vec<_> = scripts.chain(programs).map(|path| stamp(&path)).collect();
    Digest::of(json!([env!("CARGO_PKG_VERSION"), config, agent_command, stamps]).to_string())
}

/// Tells whether a script or a program has been changed.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    Some((found.len(), found.modified().ok()?))
}

/// On this machine a program is found from the project, since the attempts are made in copies. A worker finds its own.
fn words(project: &Project, line: &str, is_here: bool) -> Result<Vec<String>, Failure> {
    let mut words = shlex::split(line).unwrap_or_default();
    let program = words
        .first_mut()
        .ok_or_else(|| Failure::usage("--agent-command is empty, or has an unclosed quote"))?;
    if !is_here {
        return Ok(words);
    }
    let found = project.programs().find(program).ok_or_else(|| {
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
