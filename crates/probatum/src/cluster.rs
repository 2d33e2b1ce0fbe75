//! Evaluations on Temporal: `eval --temporal` submits one, and `eval-worker` makes its attempts.

mod worker_host;

use std::collections::HashMap;

use probatum_core::{Cancel, Interrupt};
use probatum_eval::{Comparison, PreparedEvaluation, Report};
use probatum_runtime::{Environment, Failure, Project};
use probatum_temporal::{EvaluationSpec, StoreUrl, Submission, SubmissionEvent};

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

    fn connect(&self, environment: &Environment) -> Result<probatum_temporal::Cluster, Failure> {
        let variables: HashMap<_, _> = environment
            .variables()
            .map(|(name, value)| (name, value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let connected = probatum_temporal::Cluster::connect(&self.address, &self.store, &variables);
        // Nothing has happened yet, and an address is what is most often wrong.
        connected.map_err(Failure::usage)
    }

    pub(crate) fn evaluate<T>(
        &self,
        PreparedEvaluation { plan, runner, files, earlier }: PreparedEvaluation,
        cancel: &Cancel,
        deliver: impl FnOnce(&Report, Option<&Comparison>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if let Some(store) = self.store.directory()
            && plan.scenarios.iter().any(|scenario| store.starts_with(&scenario.fixture))
        {
            return Err(Failure::usage(
                "the store lies in a fixture, where attempts could read the answers; put it elsewhere",
            ));
        }
        let brief = EvaluationSpec {
            config: runner.config.clone(),
            agent_command: runner.agent_command.clone(),
            scenarios: plan.scenarios.clone(),
            is_scripted: plan.subject.simulated,
            hidden: runner.hidden.clone(),
        };
        let cluster = self.connect(&runner.environment)?;
        let mut submission = Submission::prepare(&cluster, plan, brief, &runner, cancel)?;
        let bar = evaluation::progress_bar(submission.progress()?);
        let say = |line: &str| bar.suspend(|| ask::say(&format!("{line}\n")));
        let report = submission.run(cancel, &|news| match news {
            SubmissionEvent::Running(workflow) => say(&format!(
                "The workflow is {workflow}. Ctrl-C stops it. It outlasts any other end of this command."
            )),
            SubmissionEvent::NoWorkers => say("Waiting for a `probatum eval-worker`."),
            SubmissionEvent::Made(count) => bar.set_position(count as u64),
        });
        bar.finish_and_clear();
        let report = report?;
        say(&format!("The report is kept at {}", submission.keep(&report)?));
        let comparison = files.write(&report, earlier.as_ref(), &|run| submission.excerpt(run))?;
        let concluded = deliver(&report, comparison.as_ref())?;
        submission.close(&report)?;
        Ok(concluded)
    }

    pub(crate) fn work(
        &self,
        project: &Project,
        jobs: usize,
        allows_unconfined: bool,
    ) -> Result<(), Failure> {
        // A worker has no project, and must work wherever it was started.
        let project = Project::at(&project.environment, project.store()?.directory())?;
        let cluster = self.connect(&project.environment)?;
        let site = worker_host::LocalWorkerHost::new(&project, &self.store, allows_unconfined);
        let stop = signals::raising(Interrupt::Aborted)?;
        Ok(cluster.work(Box::new(site), jobs, project.temp_root(), &stop)?)
    }
}
