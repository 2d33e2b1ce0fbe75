//! Makes an evaluation's attempts as `run` or `wrap` would, with nobody to ask and nothing on the screen.

use probatum_runtime::preflight::Connect;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use probatum_config::{CheckSource, Config};
use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Check, Event, RunState, Secrets};
use probatum_exec::{JobEnding, JobSpec, PackageCache, Sandbox, Stream, StreamRouting};
use probatum_model::{ModelInfo, SCRIPTED};
use probatum_runtime::{
    Environment, Failure, Frontend, FunctionProvider, Message, Project, StandaloneCommand, Work,
    grants, paths_named_by, preflight,
};
use probatum_store::{Entry, Store};

use crate::{AttemptOutput, AttemptRunner, CapturedText, CommandOutput, CostMeter};

/// The word of an agent's command that stands for the scenario's input.
const INPUT: &str = "{{prompt}}";

pub struct RuntimeAttemptRunner {
    pub environment: Arc<Environment>,
    pub config: Config,
    /// Another agent does the work.
    pub agent_command: Option<Vec<String>>,
    /// What no attempt may read, such as the answers.
    pub hidden: Vec<PathBuf>,
    pub store: Arc<Store>,
    pub sandbox: Sandbox,
    pub secrets: Secrets,
    /// The variables that hold the provider's key and the servers' secrets.
    pub withheld: Vec<String>,
    /// Runs the config's functions.
    pub program: Option<Arc<dyn FunctionProvider>>,
}

impl RuntimeAttemptRunner {
    pub fn new(
        project: &Project,
        config: Config,
        agent_command: Option<Vec<String>>,
        models_of: &[ModelInfo],
    ) -> Result<Self, Failure> {
        let key = models_of.first().and_then(|model| model.key_variable.clone());
        let withheld = Vec::from_iter(key.into_iter().chain(grants::secret_variables(&config)));
        let secrets = project.environment.secrets(&[&*withheld, &config.grants.env].concat());
        let mut sandbox = project.probe_sandbox();
        if preflight::is_sandbox_waived(&sandbox, &config) {
            sandbox = sandbox.waive();
        }
        let (hidden, program) = (Vec::new(), None);
        let (environment, store) = (Arc::clone(&project.environment), Arc::clone(project.store()?));
        Ok(Self {
            environment,
            config,
            agent_command,
            hidden,
            store,
            sandbox,
            secrets,
            withheld,
            program,
        })
    }

    pub fn require_grants(&self, project: &Project) -> Result<(), Failure> {
        grants::require(project, &self.config, &self.withheld, &self.sandbox)
    }
}

/// Each model that any attempt would use, once. All are of one provider.
pub fn models_of(
    environment: &Environment,
    config: &Config,
    scenarios: &[Scenario],
    connect: Connect,
) -> Result<Vec<ModelInfo>, Failure> {
    let (mut models_of, mut scripts) = (Vec::new(), BTreeSet::new());
    for scenario in scenarios.iter().filter(|scenario| scripts.insert(&scenario.script)) {
        let config = config_for(config, scenario);
        for agent in config.team.working() {
            let model = preflight::model(environment, connect, &config, agent)?.info().clone();
            models_of.extend((!models_of.contains(&model)).then_some(model));
        }
    }
    Ok(models_of)
}

/// The evaluation's config, with what the scenario brings of its own.
fn config_for(config: &Config, scenario: &Scenario) -> Config {
    let mut config = config.clone();
    if let Some(checks) = &scenario.checks {
        config.checks = CheckSource::Declared(checks.clone());
    }
    if let Some(script) = scenario
        .script
        .as_ref()
        .filter(|_| config.provider.as_ref().is_some_and(|provider| provider.id == SCRIPTED))
    {
        config.team.default.model = Some(script.display().to_string());
    }
    config
}

/// An attempt's front end: it bills each reply, and notes the first warning.
struct BillingFrontend {
    meter: Arc<CostMeter>,
    warning: OnceLock<String>,
}

impl Frontend for BillingFrontend {
    fn warn(&self, warning: &str) {
        self.warning.get_or_init(|| warning.to_owned());
    }

    fn event(&self, entry: &Entry, _: &RunState) {
        let (usage, cost_usd) = match entry.record.event {
            Event::ModelReplied { usage, cost_usd, .. }
            | Event::ModelRetried { usage: usage @ Some(_), cost_usd, .. } => (usage, cost_usd),
            Event::ModelAbandoned { usage, cost_usd } => (Some(usage), cost_usd),
            _ => return,
        };
        self.meter.bill(cost_usd, usage.map_or(0, |usage| usage.total()));
    }
}

impl RuntimeAttemptRunner {
    fn attempt_in(
        &self,
        project: &Project,
        scenario: &Scenario,
        meter: &Arc<CostMeter>,
        cancel: &Cancel,
    ) -> Result<AttemptOutput, Failure> {
        let billing =
            Arc::new(BillingFrontend { meter: Arc::clone(meter), warning: OnceLock::new() });
        let builder = |work| {
            let (mut run, hidden) =
                (project.new_run(config_for(&self.config, scenario), work), self.hidden.clone());
            run.functions.clone_from(&self.program);
            run.adjust = Box::new(move |terms| {
                terms.driver.disposable = true;
                terms.policy.private.extend_from_slice(&hidden);
            });
            run
        };
        let input = &scenario.input;
        let (builder, captured) = if let Some(command) = &self.agent_command {
            let words = command.iter().map(|word| if word == INPUT { input } else { word });
            let argv = words
                .chain(command.iter().all(|word| word != INPUT).then_some(input))
                .cloned()
                .collect();
            let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile_in(project.temp_root()));
            let (stdout, stderr) = (stdout?, stderr?);
            let streams = StreamRouting::Captured([stdout.try_clone()?, stderr.try_clone()?]);
            (builder(Work::Command { argv, streams }), Some((stdout, stderr)))
        } else {
            let (_, tools) = builder(Work::Model(None)).check(&*billing)?;
            // Without a tool that it was meant to have, the attempt would measure another agent.
            billing
                .warning
                .get()
                .map_or(Ok(()), |warning| Err(Failure::Runtime(warning.clone())))?;
            let mut run =
                builder(Work::Model(Some(Message { text: input.clone(), images: Vec::new() })));
            run.tools = Some(tools);
            (run, None)
        };
        let run = builder.open(billing, Cancel::default())?;
        let _link = cancel.forward_to(run.view().cancel());
        let driven = run.drive();
        run.abandon();
        driven?;
        let printed = captured
            .map(|(stdout, stderr)| Ok::<_, io::Error>([read_back(stdout)?, read_back(stderr)?]));
        Ok(AttemptOutput { run: run.view().id(), printed: printed.transpose()? })
    }
}

fn read_back(mut file: File) -> io::Result<CapturedText> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(CapturedText::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(CapturedText {
        is_whole: bytes.len() <= CapturedText::MOST_BYTES,
        text: String::from_utf8_lossy(&bytes).into_owned(),
    })
}

impl AttemptRunner for RuntimeAttemptRunner {
    fn store(&self) -> &Store {
        &self.store
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn attempt(
        &self,
        scenario: &Scenario,
        workspace: &Path,
        meter: &Arc<CostMeter>,
        cancel: &Cancel,
    ) -> Result<AttemptOutput, String> {
        let made = Project::at(&self.environment, workspace)
            .and_then(|project| self.attempt_in(&project, scenario, meter, cancel));
        made.map_err(|failure| failure.to_string())
    }

    fn run(
        &self,
        command: &Check,
        workspace: &Path,
        is_frozen: bool,
        cancel: &Cancel,
    ) -> Result<CommandOutput, String> {
        let ran = Project::at(&self.environment, workspace).and_then(|project| {
            // A program that this machine lacks is not the agent's failure. One in the workspace may be.
            let bare = command.command.first().filter(|program| !program.contains('/'));
            if let Some(program) = bare.filter(|program| project.programs().find(program).is_none())
            {
                return Err(Failure::usage(format!(
                    "`{program}` is not installed, or not on the PATH"
                )));
            }
            let aside = StandaloneCommand { project: &project, sandbox: &self.sandbox, cancel };
            let confine = |spec: &mut JobSpec| {
                spec.secrets = self.secrets.clone();
                spec.confinement.is_frozen = is_frozen;
                spec.confinement.packages =
                    (!is_frozen).then(|| PackageCache::at(self.store.package_directory(workspace)));
                spec.confinement.withheld.clone_from(&self.withheld);
                spec.confinement.grants = grants::resolve(&project, &self.config);
                spec.confinement.named = paths_named_by(&spec.argv, &spec.cwd);
                spec.confinement.limits = self.config.resources;
            };
            aside.run(command, confine, |_, job, exit| {
                let printed = |stream| {
                    let excerpt = job.log(stream).excerpt(0, CapturedText::MOST_BYTES)?;
                    Ok::<_, io::Error>(CapturedText {
                        is_whole: excerpt.omitted_bytes == 0,
                        text: excerpt.text,
                    })
                };
                let exit_code = match exit.ending {
                    JobEnding::Exited(code) => Some(code),
                    JobEnding::TimedOut | JobEnding::OverLimit(_) => None,
                    JobEnding::Stopped => return Ok(None),
                };
                Ok(Some(CommandOutput {
                    exit_code,
                    stdout: printed(Stream::Stdout)?,
                    stderr: printed(Stream::Stderr)?,
                }))
            })
        });
        ran.map_err(|failure| failure.to_string())
    }
}
