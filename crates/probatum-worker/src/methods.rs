//! Carries a request out, through the runtime.

use std::path::Path;
use std::sync::Arc;

use probatum_core::Restore;
use probatum_eval::{EvalRequest, MOST_JOBS, PreparedEvaluation};
use probatum_rpc::RpcError;
use probatum_runtime::{
    Environment, Failure, Message, Project, ProofFindings, RestoreMode, RunBuilder, VerifyRequest,
    Work, read_images, require_prompt,
};
use serde_json::{Value, json};

use super::client::Client;
use super::params::{
    self, ApproveOptions, CheckParams, EvalOptions, EvalParams, ExportParams, ReconcileParams,
    RedoOptions, ResumeParams, RunOnlyParams, RunParams, UndoOptions, VerifyOptions, VerifyParams,
};

pub(crate) enum Method {
    Run(RunParams),
    Check(CheckParams),
    Resume(ResumeParams),
    Approve(RunOnlyParams<ApproveOptions>),
    Reconcile(ReconcileParams),
    Undo(RunOnlyParams<UndoOptions>),
    Redo(RunOnlyParams<RedoOptions>),
    Export(ExportParams),
    Verify(VerifyParams),
    Eval(EvalParams),
}

impl Method {
    pub(crate) fn read(name: &str, params: Value) -> Result<Self, RpcError> {
        Ok(match name {
            "run" => Self::Run(params::read(params)?),
            "check" => Self::Check(params::read(params)?),
            "resume" => Self::Resume(params::read(params)?),
            "approve" => Self::Approve(params::read(params)?),
            "reconcile" => Self::Reconcile(params::read(params)?),
            "undo" => Self::Undo(params::read(params)?),
            "redo" => Self::Redo(params::read(params)?),
            "export" => Self::Export(params::read(params)?),
            "verify" => Self::Verify(params::read(params)?),
            "eval" => Self::Eval(params::read(params)?),
            _ => return Err(RpcError::unknown_method(name)),
        })
    }

    pub(crate) fn perform(
        self,
        environment: &Arc<Environment>,
        directory: &Path,
        client: Client,
    ) -> Result<Value, Failure> {
        let (project, client) = (&Project::at(environment, directory)?, &client);
        match self {
            Self::Run(params) => drive(start(project, params, client)?, client),
            Self::Check(CheckParams { options }) => {
                let (request, flags) = options.into_request()?;
                drive(project.check(&request, &flags)?, client)
            }
            Self::Resume(params) => drive(resume(project, params, client)?, client),
            Self::Approve(RunOnlyParams { run, options }) => {
                let (answer, ApproveOptions { call_id, tests, .. }) = (options.answer(), options);
                if call_id.is_some() && !tests.is_empty() {
                    return Err(Failure::usage("name a call or tests, and not both"));
                }
                Ok(json!(project.answer(
                    project.find_run(&run)?,
                    call_id,
                    &tests,
                    answer.into()
                )?))
            }
            Self::Reconcile(ReconcileParams { run, call_id, finding }) => {
                Ok(json!(project.reconcile(project.find_run(&run)?, call_id, finding)?))
            }
            Self::Undo(RunOnlyParams { run, options: UndoOptions { mode, to } }) => {
                restore(project, &run, Restore::Undo { to }, mode.into(), client)
            }
            Self::Redo(RunOnlyParams { run, options }) => {
                restore(project, &run, Restore::Redo, options.into(), client)
            }
            Self::Export(ExportParams { run, path, options }) => {
                let exported = project.export(project.find_run(&run)?, &path)?;
                options.format.write(&exported, &path).map(|()| json!(exported))
            }
            Self::Verify(params) => verify(project, params, client),
            Self::Eval(params) => eval(project, params, client),
        }
    }
}

fn start(project: &Project, params: RunParams, client: &Client) -> Result<RunBuilder, Failure> {
    let RunParams { prompt, options } = params;
    let message = Message { text: require_prompt(prompt)?, images: read_images(&options.images)? };
    let in_worktree = options.worktree;
    let config = project.loader()?.load(&options.into_flags(client.functions())?)?;
    let mut run = project.new_run(config, Work::Model(Some(message)));
    run.in_worktree = in_worktree;
    Ok(run)
}

fn resume(project: &Project, params: ResumeParams, client: &Client) -> Result<RunBuilder, Failure> {
    let ResumeParams { run, message, options } = params;
    if message.is_none() && !options.images.is_empty() {
        return Err(Failure::usage("images are sent with a message; add one"));
    }
    let (text, images) = (message.map(require_prompt).transpose()?, read_images(&options.images)?);
    let flags = options.waivers.over(options.drive.into_flags(client.functions())?);
    let message = text.map(|text| Message { text, images });
    project.recorded_run(project.find_run(&run)?)?.resume(message, &flags, None)
}

/// A run that has begun comes to a result, also where its record could not be kept.
fn drive(mut run: RunBuilder, client: &Client) -> Result<Value, Failure> {
    run.functions = Some(client.as_provider());
    let run = run.open(Arc::new(client.clone()), client.cancel.clone())?;
    let mut result = Value::Null;
    match run.drive_to_report(|report| result = json!(report)) {
        Err(failure) if result.is_null() => Err(failure),
        _ => Ok(result),
    }
}

fn restore(
    project: &Project,
    name: &str,
    restore: Restore,
    mode: RestoreMode,
    client: &Client,
) -> Result<Value, Failure> {
    let run =
        project.recorded_run(project.find_run_to_restore(name)?)?.open(client.cancel.clone())?;
    Ok(json!(run.restore(restore, mode)?.to_result()?))
}

fn verify(project: &Project, params: VerifyParams, client: &Client) -> Result<Value, Failure> {
    let VerifyParams { proof, options: VerifyOptions { key, tree, rerun } } = params;
    let key = key.map(|key| key.parse()).transpose();
    let key = key.map_err(|error| Failure::usage(format!("key: {error}")))?;
    let request = VerifyRequest { proof, key, tree, rerun };
    let findings =
        ProofFindings::of(&project.environment, &project.root, &request, &client.cancel)?;
    Ok(json!(findings.to_result()))
}

fn eval(project: &Project, params: EvalParams, client: &Client) -> Result<Value, Failure> {
    let EvalOptions { drive, live, jobs, fresh, junit, html } = params.options;
    let jobs = Some(jobs.unwrap_or(1)).filter(|jobs| (1..=MOST_JOBS).contains(jobs));
    let request = EvalRequest {
        file: params.file,
        live,
        jobs: jobs.ok_or_else(|| Failure::usage(format!("jobs: expected 1 to {MOST_JOBS}")))?,
        agent_command: None,
        compare: Vec::new(),
        fresh,
        junit,
        html,
        flags: drive.into_flags(client.functions())?,
        program: Some(client.as_provider()),
        is_local: true,
    };
    PreparedEvaluation::new(project, request)?
        .run_locally(&client.cancel, &|_| (), |report, _| Ok(json!(report)))
}
