//! Makes an evaluation's attempts as `run` or `wrap` would, with nobody to ask and nothing on the screen.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use probatum_config::{CheckSource, Config};
use probatum_core::scenario::Scenario;
use probatum_core::{Cancel, Check, Event, RunState, Secrets};
use probatum_eval::{Lab, Made, Meter, Printed, Ran};
use probatum_exec::{Ending, Guest, JobSpec, PackageCache, Sandbox, Stream, Streams};
use probatum_gate::{Gate, Journal, Nobody, Observer, Run, RunError};
use probatum_model::{ModelInfo, SCRIPTED};
use probatum_store::{Entry, Store};
use probatum_tools::{Program, Wrapped};

use crate::aside::Aside;
use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::session::Session;
use crate::setup::{self, Connect};
use crate::terms::{self, Task};
use crate::{crew, grants};

/// The word of an agent's command that stands for the scenario's input.
const INPUT: &str = "{{prompt}}";

pub(crate) struct LocalLab {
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
    /// It has the config's functions.
    pub program: Option<Arc<dyn Program>>,
}

impl LocalLab {
    pub(crate) fn new(
        machine: &Machine,
        config: Config,
        agent_command: Option<Vec<String>>,
        models: &[ModelInfo],
        store: Arc<Store>,
    ) -> Result<Self, Failure> {
        let key = models.first().and_then(|model| model.key_variable.clone());
        let withheld = Vec::from_iter(key.into_iter().chain(grants::secret_variables(&config)));
        let secrets = grants::secrets(&withheld, &config.grants);
        let mut sandbox = machine.probe_sandbox()?;
        if setup::is_sandbox_waived(&sandbox, &config) {
            sandbox = sandbox.waive();
        }
        let (hidden, program) = (Vec::new(), None);
        Ok(Self { config, agent_command, hidden, store, sandbox, secrets, withheld, program })
    }

    pub(crate) fn require_grants(&self, machine: &Machine) -> Result<(), Failure> {
        grants::require(machine, &self.config, &self.withheld, &self.sandbox)
    }
}

/// Each model that any attempt would use, once. All are of one provider.
pub(crate) fn models(
    config: &Config,
    scenarios: &[Scenario],
    connect: Connect,
) -> Result<Vec<ModelInfo>, Failure> {
    let (mut models, mut scripts) = (Vec::new(), BTreeSet::new());
    for scenario in scenarios.iter().filter(|scenario| scripts.insert(&scenario.script)) {
        let config = config_for(config, scenario);
        for agent in config.team.working() {
            let model = setup::model_by(connect, &config, agent)?.info().clone();
            models.extend((!models.contains(&model)).then_some(model));
        }
    }
    Ok(models)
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

struct Billing(Arc<Meter>);

impl Observer for Billing {
    fn event(&self, entry: &Entry, _: &RunState) {
        let (usage, cost_usd) = match entry.record.event {
            Event::ModelReplied { usage, cost_usd, .. }
            | Event::ModelRetried { usage: usage @ Some(_), cost_usd, .. } => (usage, cost_usd),
            Event::ModelAbandoned { usage, cost_usd } => (Some(usage), cost_usd),
            _ => return,
        };
        self.0.bill(cost_usd, usage.map_or(0, |usage| usage.total()));
    }
}

/// One attempt's share of the evaluation.
struct Bench<'a> {
    lab: &'a LocalLab,
    machine: Machine,
    config: Config,
    meter: &'a Arc<Meter>,
    cancel: &'a Cancel,
}

impl Bench<'_> {
    fn prepare(&self, mut task: Task) -> Result<Session, Failure> {
        task.driver.disposable = true;
        let session = Session::prepare(&self.machine, &self.config, task, &self.lab.store)?;
        session.require_checks(&self.machine, &self.config).map(|()| session)
    }

    fn drive(
        &self,
        session: Session,
        driver: impl FnOnce(&Gate) -> Result<(), RunError>,
    ) -> Result<Made, Failure> {
        let (store, (mut terms, sandbox, tools)) = (&self.lab.store, session.into_parts());
        terms.policy.private.extend_from_slice(&self.lab.hidden);
        let journal = Journal::open(Arc::clone(store), store.create_run(&self.machine.project)?)?;
        let run = Run::open(
            journal.observed_by(Arc::new(Billing(Arc::clone(self.meter)))),
            terms,
            sandbox,
            Cancel::default(),
        )?;
        let _link = self.cancel.forward_to(run.cancel());
        let gate = Gate::new(run, tools, Box::new(Nobody));
        let driven = driver(&gate);
        gate.run().abandon();
        driven?;
        Ok(Made { run: gate.run().id(), printed: None })
    }

    fn with_models(&self, input: &str) -> Result<Made, Failure> {
        let crew = crew::hire(&self.config)?;
        let session =
            self.prepare(Task::for_model(input.to_owned(), Vec::new(), &*crew.default.model))?;
        // Without a tool that it was meant to have, the attempt would measure another agent.
        let warning = OnceLock::new();
        let mut session = session
            .extended(&self.machine, &self.config, &|text| drop(warning.set(text.to_owned())))?;
        warning.into_inner().map_or(Ok(()), |warning| Err(Failure::Runtime(warning)))?;
        if let Some(program) = &self.lab.program {
            session = session.calling(&self.config, program)?;
        }
        self.drive(session, |gate| {
            probatum_agent::start(gate, &crew::equip(crew, gate.catalogue()), &|_| ())
        })
    }

    fn with_command(&self, command: &[String], input: &str) -> Result<Made, Failure> {
        let is_placed = command.iter().any(|word| word == INPUT);
        let words = command.iter().map(|word| if word == INPUT { input } else { word });
        let argv: Vec<_> = words.chain((!is_placed).then_some(input)).map(str::to_owned).collect();
        let session = self.prepare(Task::for_command(&argv))?;
        let temp_root = self.machine.temp_root();
        let guest = Guest::probe(
            machine::host()?,
            &self.machine.project,
            self.lab.store.directory(),
            &temp_root,
        );
        let (stdout, stderr) =
            (tempfile::tempfile_in(&temp_root)?, tempfile::tempfile_in(&temp_root)?);
        let (streams, is_exposed) =
            (Streams::Captured([stdout.try_clone()?, stderr.try_clone()?]), !guest.is_shielded());
        let session = session.wrapping(Wrapped { argv, guest, streams }, is_exposed);
        let made = self.drive(session, probatum_agent::wrap::start)?;
        Ok(Made { printed: Some([read_back(stdout)?, read_back(stderr)?]), ..made })
    }
}

fn read_back(mut file: File) -> io::Result<Printed> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(Printed::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(Printed {
        is_whole: bytes.len() <= Printed::MOST_BYTES,
        text: String::from_utf8_lossy(&bytes).into_owned(),
    })
}

impl Lab for LocalLab {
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
        meter: &Arc<Meter>,
        cancel: &Cancel,
    ) -> Result<Made, String> {
        let made = Machine::at(workspace).and_then(|machine| {
            let bench = Bench {
                lab: self,
                machine,
                config: config_for(&self.config, scenario),
                meter,
                cancel,
            };
            match &self.agent_command {
                Some(command) => bench.with_command(command, &scenario.input),
                None => bench.with_models(&scenario.input),
            }
        });
        made.map_err(|failure| failure.to_string())
    }

    fn run(
        &self,
        command: &Check,
        workspace: &Path,
        is_frozen: bool,
        cancel: &Cancel,
    ) -> Result<Ran, String> {
        let ran = Machine::at(workspace).and_then(|machine| {
            // A program that this machine lacks is not the agent's failure. One in the workspace may be.
            let bare = command.command.first().filter(|program| !program.contains('/'));
            if let Some(program) = bare.filter(|program| machine.programs().find(program).is_none())
            {
                return Err(Failure::usage(format!(
                    "`{program}` is not installed, or not on the PATH"
                )));
            }
            let aside = Aside { machine: &machine, sandbox: &self.sandbox, cancel };
            let confine = |spec: &mut JobSpec| {
                spec.secrets = self.secrets.clone();
                spec.confinement.is_frozen = is_frozen;
                spec.confinement.packages =
                    (!is_frozen).then(|| PackageCache::at(self.store.package_directory(workspace)));
                spec.confinement.withheld.clone_from(&self.withheld);
                spec.confinement.grants = grants::resolve(&machine, &self.config.grants);
                spec.confinement.named = terms::paths_named_by(&spec.argv, &spec.cwd);
                spec.confinement.limits = self.config.resources;
            };
            aside.run(command, confine, |_, job, exit| {
                let printed = |stream| {
                    let excerpt = job.log(stream).excerpt(0, Printed::MOST_BYTES)?;
                    Ok::<_, io::Error>(Printed {
                        is_whole: excerpt.omitted_bytes == 0,
                        text: excerpt.text,
                    })
                };
                let exit_code = match exit.ending {
                    Ending::Exited(code) => Some(code),
                    Ending::TimedOut | Ending::OverLimit(_) => None,
                    Ending::Stopped => return Ok(None),
                };
                Ok(Some(Ran {
                    exit_code,
                    stdout: printed(Stream::Stdout)?,
                    stderr: printed(Stream::Stderr)?,
                }))
            })
        });
        ran.map_err(|failure| failure.to_string())
    }
}
