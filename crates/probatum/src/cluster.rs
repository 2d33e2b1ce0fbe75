//! Evaluations on Temporal: `eval --temporal` submits one, and `eval-worker` makes its attempts.

mod site;

use std::collections::HashMap;

use probatum_core::{Cancel, Interrupt};
use probatum_eval::Plan;
use probatum_temporal::{Brief, ClusterError, News, StoreUrl, Submission};

use crate::commands::eval::Conclude;
use crate::failure::Failure;
use crate::lab::LocalLab;
use crate::machine::{self, Machine};
use crate::signals;
use crate::ui::{ask, evaluation};

/// As it was named. Nothing has been asked of it yet.
pub(crate) struct Cluster {
    address: String,
    store: StoreUrl,
}

impl Cluster {
    pub(crate) fn named(address: String, store: &str) -> Result<Self, Failure> {
        Ok(Self { address, store: store.parse()? })
    }

    fn connect(&self) -> Result<probatum_temporal::Cluster, Failure> {
        let variables: HashMap<_, _> = machine::variables()
            .map(|(name, value)| (name, value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let connected = probatum_temporal::Cluster::connect(&self.address, &self.store, &variables);
        // Nothing has happened yet, and an address is what is most often wrong.
        connected.map_err(Failure::usage)
    }

    pub(crate) fn evaluate<T>(
        &self,
        plan: Plan,
        lab: &LocalLab,
        cancel: &Cancel,
        conclude: impl Conclude<T>,
    ) -> Result<T, Failure> {
        if let Some(store) = self.store.directory()
            && plan.scenarios.iter().any(|scenario| store.starts_with(&scenario.fixture))
        {
            return Err(Failure::usage(
                "the store lies in a fixture, where attempts could read the answers; put it elsewhere",
            ));
        }
        let brief = Brief {
            config: lab.config.clone(),
            agent_command: lab.agent_command.clone(),
            scenarios: plan.scenarios.clone(),
            is_scripted: plan.subject.simulated,
            hidden: lab.hidden.clone(),
        };
        let cluster = self.connect()?;
        let mut submission = Submission::prepare(&cluster, plan, brief, lab, cancel)?;
        let bar = evaluation::progress_bar(submission.progress()?);
        let say = |line: &str| bar.suspend(|| ask::say(&format!("{line}\n")));
        let report = submission.run(cancel, &|news| match news {
            News::Running(workflow) => say(&format!(
                "The workflow is {workflow}. Ctrl-C stops it. It outlasts any other end of this command."
            )),
            News::NoWorkers => say("Waiting for a `probatum eval-worker`."),
            News::Made(count) => bar.set_position(count as u64),
        });
        bar.finish_and_clear();
        let report = report?;
        say(&format!("The report is kept at {}", submission.keep(&report)?));
        let concluded = conclude(&report, &|run| submission.story(run))?;
        submission.close(&report)?;
        Ok(concluded)
    }

    pub(crate) fn work(
        &self,
        machine: &Machine,
        jobs: usize,
        allows_unconfined: bool,
    ) -> Result<(), Failure> {
        // A worker has no project, and must work wherever it was started.
        let machine = Machine::at(machine.store()?.directory())?;
        let cluster = self.connect()?;
        let site = site::ThisMachine::new(&machine, &self.store, allows_unconfined)?;
        let stop = signals::raising(Interrupt::Aborted)?;
        Ok(cluster.work(Box::new(site), jobs, machine.temp_root(), &stop)?)
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Eval(error) => error.into(),
            ClusterError::Refused(cause) => Self::Usage(cause),
            error => Self::Runtime(error.to_string()),
        }
    }
}
