//! What a worker lets an order do on its machine, and what it tells its owner.

use std::path::{Path, PathBuf};

use probatum_core::{ExtensionKind, Grants, McpServer, RunId, Secrets};
use probatum_eval::{AttemptRunner, RuntimeAttemptRunner, models_of};
use probatum_runtime::{Failure, Project};
use probatum_temporal::{EvaluationSpec, StoreUrl, WorkerEvent, WorkerHost};
use serde_json::json;

use crate::ui::log;

/// Each names a file with which an attempt could pass for the worker.
const KEY_FILES: [&str; 3] = [
    "TEMPORAL_TLS_CLIENT_KEY_PATH",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

pub(super) struct LocalWorkerHost {
    project: Project,
    secrets: Secrets,
    hidden: Vec<PathBuf>,
    allows_unconfined: bool,
}

impl LocalWorkerHost {
    pub(super) fn new(project: &Project, shared: &StoreUrl, allows_unconfined: bool) -> Self {
        let keys = KEY_FILES.iter().filter_map(|name| {
            Path::new(project.environment.raw_variable(name)?).canonicalize().ok()
        });
        Self {
            project: project.clone(),
            secrets: project.environment.secrets(&[]),
            hidden: keys.chain(shared.directory()).collect(),
            allows_unconfined,
        }
    }

    fn open_runner(
        &self,
        brief: &EvaluationSpec,
        directory: &Path,
    ) -> Result<RuntimeAttemptRunner, Failure> {
        if let Some(reach) = beyond_the_sandbox(brief).filter(|_| !self.allows_unconfined) {
            return Err(Failure::usage(format!(
                "{reach} reaches beyond the sandbox, which needs `eval-worker --allow-unconfined`"
            )));
        }
        let EvaluationSpec { config, agent_command, scenarios, is_scripted, hidden } =
            brief.clone();
        let environment = &self.project.environment;
        let models = match agent_command {
            Some(_) => Vec::new(),
            None => models_of(environment, &config, &scenarios, probatum_model::connect)?,
        };
        // Only the scripts of a brief that owns to them are held to the order's own files.
        if models.iter().any(|model| model.simulated != is_scripted) {
            return Err(Failure::usage("the order is wrong about its provider"));
        }
        let project = Project::at(environment, directory)?;
        let runner = RuntimeAttemptRunner::new(&project, config, agent_command, &models)?;
        runner.require_grants(&project)?;
        Ok(RuntimeAttemptRunner { hidden: [hidden, self.hidden.clone()].concat(), ..runner })
    }
}

fn beyond_the_sandbox(spec: &EvaluationSpec) -> Option<&'static str> {
    let EvaluationSpec { config, agent_command, .. } = spec;
    let starts_a_server = (config.extensions.iter())
        .any(|extension| matches!(extension.kind, ExtensionKind::Server(McpServer::Stdio { .. })));
    [
        (agent_command.is_some(), "--agent-command"),
        (starts_a_server, "an MCP server with a `command`"),
        (config.grants != Grants::default(), "a grant under `sandbox`"),
        (config.permissions.outside_project, "`workspaceOnly: false`"),
    ]
    .into_iter()
    .find_map(|(is_asked_for, what)| is_asked_for.then_some(what))
}

impl WorkerHost for LocalWorkerHost {
    fn runner(
        &self,
        brief: &EvaluationSpec,
        directory: &Path,
    ) -> Result<Box<dyn AttemptRunner + Send>, String> {
        Ok(Box::new(self.open_runner(brief, directory).map_err(|failure| failure.to_string())?))
    }

    fn prove(&self, run: RunId) -> Result<String, String> {
        let sealed = self.project.store().and_then(|store| Ok(store.sealed(run)?));
        let proof = sealed.and_then(|sealed| self.project.issue_proof(run, sealed));
        proof.map_err(|failure| format!("run {run} has no proof: {failure}"))
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn tell(&self, happening: WorkerEvent<'_>) {
        match happening {
            WorkerEvent::Ready { name, queue } => {
                log::event("ready", json!({ "worker": name, "queue": queue }));
            }
            WorkerEvent::Made(scenario, attempt) => log::event(
                "attempt",
                json!({
                    "scenario": scenario.id,
                    "repetition": attempt.repetition,
                    "status": attempt.status,
                    "run_id": attempt.run_id,
                }),
            ),
            WorkerEvent::CutShort(scenario) => {
                log::event("cut_short", json!({ "scenario": scenario.id }))
            }
            WorkerEvent::Trouble(cause) => log::event("trouble", json!({ "cause": cause })),
        }
    }
}
