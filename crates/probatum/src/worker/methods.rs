//! Carries a request out, through what the commands use.

use std::path::Path;

use probatum_core::Restore;
use probatum_gate::RestoreMode;
use serde_json::{Value, json};

use super::client::Client;
use super::params::{
    self, ApproveOptions, EvalOptions, EvalParams, ExportParams, OnRun, ReconcileParams,
    RedoOptions, ResumeParams, RunParams, UndoOptions, VerifyOptions, VerifyParams,
};
use super::wire::Fault;
use crate::cli::VerifyFlags;
use crate::commands::eval::{MOST_JOBS, Order, Prepared};
use crate::commands::export::Exported;
use crate::commands::restore::Account;
use crate::commands::settle::{Reconciled, Settled};
use crate::commands::verify::Findings;
use crate::errand::{self, Errand};
use crate::failure::Failure;
use crate::machine::Machine;
use crate::recorded::Recorded;
use crate::terms::Task;
use crate::{crew, images};

pub(super) enum Method {
    Run(RunParams),
    Resume(ResumeParams),
    Approve(OnRun<ApproveOptions>),
    Reconcile(ReconcileParams),
    Undo(OnRun<UndoOptions>),
    Redo(OnRun<RedoOptions>),
    Export(ExportParams),
    Verify(VerifyParams),
    Eval(EvalParams),
}

impl Method {
    pub(super) fn read(name: &str, params: Value) -> Result<Self, Fault> {
        Ok(match name {
            "run" => Self::Run(params::read(params)?),
            "resume" => Self::Resume(params::read(params)?),
            "approve" => Self::Approve(params::read(params)?),
            "reconcile" => Self::Reconcile(params::read(params)?),
            "undo" => Self::Undo(params::read(params)?),
            "redo" => Self::Redo(params::read(params)?),
            "export" => Self::Export(params::read(params)?),
            "verify" => Self::Verify(params::read(params)?),
            "eval" => Self::Eval(params::read(params)?),
            _ => return Err(Fault::unknown_method(name)),
        })
    }

    pub(super) fn perform(self, project: &Path, client: Client) -> Result<Value, Failure> {
        let (machine, client) = (&Machine::at(project)?, &client);
        match self {
            Self::Run(params) => drive(start(machine, params, client)?, client),
            Self::Resume(params) => drive(resume(machine, params, client)?, client),
            Self::Approve(OnRun { run, options: ApproveOptions { deny, call_id, tests } }) => {
                if call_id.is_some() && !tests.is_empty() {
                    return Err(Failure::usage("name a call or tests, and not both"));
                }
                Ok(json!(Settled::record(machine, &run, call_id, &tests, !deny)?))
            }
            Self::Reconcile(ReconcileParams { run, call_id, finding }) => {
                Ok(json!(Reconciled::record(machine, &run, call_id, finding)?))
            }
            Self::Undo(OnRun { run, options: UndoOptions { mode, to } }) => {
                restore(machine, &run, Restore::Undo { to }, mode.into(), client)
            }
            Self::Redo(OnRun { run, options }) => {
                restore(machine, &run, Restore::Redo, options.into(), client)
            }
            Self::Export(ExportParams { run, path, options }) => {
                Ok(json!(Exported::write(machine, &run, &path, options.format)?))
            }
            Self::Verify(params) => verify(project, params, client),
            Self::Eval(params) => eval(machine, params, client),
        }
    }
}

fn start(
    machine: &Machine,
    RunParams { prompt, options }: RunParams,
    client: &Client,
) -> Result<Errand, Failure> {
    let (prompt, images) = (errand::require_prompt(prompt)?, images::read(&options.images)?);
    let in_worktree = options.worktree;
    let config = machine.loader()?.load(&options.into_flags(client.functions())?)?;
    let crew = crew::hire(&config)?;
    let task = Task::for_model(prompt, images, &*crew.default.model);
    Errand::start(machine, config, crew, task, in_worktree, &|warning| client.warn(warning))
}

fn resume(machine: &Machine, params: ResumeParams, client: &Client) -> Result<Errand, Failure> {
    let ResumeParams { run, message, options } = params;
    if message.is_none() && !options.images.is_empty() {
        return Err(Failure::usage("images are sent with a message; add one"));
    }
    let message = message.map(errand::require_prompt).transpose()?;
    let (images, flags) =
        (images::read(&options.images)?, options.drive.into_flags(client.functions())?);
    Errand::resume(Recorded::open(machine, &run)?, message, images, &flags, &|warning| {
        client.warn(warning)
    })
}

/// A run that has begun comes to a result, also where its record could not be kept.
fn drive(errand: Errand, client: &Client) -> Result<Value, Failure> {
    let mut result = Value::Null;
    let driven = errand.for_program(
        &client.as_program(),
        client.as_audience(),
        &|streamed| client.stream(streamed),
        |report| result = json!(report),
    );
    match driven {
        Err(failure) if result.is_null() => Err(failure),
        _ => Ok(result),
    }
}

fn restore(
    machine: &Machine,
    name: &str,
    restore: Restore,
    mode: RestoreMode,
    client: &Client,
) -> Result<Value, Failure> {
    let run = Recorded::open(machine, name)?.into_run(client.cancel().clone())?;
    Ok(json!(Account::of(&run, restore, mode)?.to_result()?))
}

fn verify(project: &Path, params: VerifyParams, client: &Client) -> Result<Value, Failure> {
    let VerifyParams { proof, options: VerifyOptions { key, tree, rerun } } = params;
    let key = key.map(|key| key.parse()).transpose();
    let key = key.map_err(|error| Failure::usage(format!("key: {error}")))?;
    let findings =
        Findings::of(project, &VerifyFlags { proof, key, tree, rerun }, client.cancel())?;
    Ok(json!(findings.to_result()))
}

fn eval(
    machine: &Machine,
    EvalParams { file, options }: EvalParams,
    client: &Client,
) -> Result<Value, Failure> {
    let EvalOptions { drive, live, jobs, fresh, junit, html } = options;
    let jobs = Some(jobs.unwrap_or(1)).filter(|jobs| (1..=MOST_JOBS).contains(jobs));
    let order = Order {
        file,
        live,
        jobs: jobs.ok_or_else(|| Failure::usage(format!("jobs: expected 1 to {MOST_JOBS}")))?,
        agent_command: None,
        compare: Vec::new(),
        fresh,
        junit,
        html,
        flags: drive.into_flags(client.functions())?,
        program: Some(client.as_program()),
        cluster: None,
    };
    Prepared::new(machine, order)?.carry_out(None, client.cancel(), |report, _| Ok(json!(report)))
}
