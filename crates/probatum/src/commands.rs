//! A file for each command.

mod access;
mod apply;
mod bench;
mod chat;
mod check;
mod demo;
mod diff;
mod doctor;
mod eval;
mod eval_worker;
mod export;
mod gc;
mod hook;
mod init;
mod key;
mod reports;
mod restore;
mod resume;
mod run;
mod runner;
mod runs;
mod serve;
mod show;
mod trust;
mod verify;
mod wrap;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;
use probatum_core::{ApprovalAnswer, ApprovalReply, Restore};
use probatum_runtime::{Environment, Failure, Project};

use crate::cli::{Cli, Command};
use crate::signals;

pub(crate) use access::AccessCommand;
pub(crate) use bench::BenchFlags;
pub(crate) use check::CheckFlags;
pub(crate) use eval::EvalFlags;
pub(crate) use eval_worker::EvalWorkerFlags;
pub(crate) use hook::HookCommand;

pub(crate) fn dispatch(
    environment: &Arc<Environment>,
    Cli { directory, json, command }: Cli,
) -> Result<ExitCode, Failure> {
    let project = || Project::at(environment, &directory);
    match command {
        Command::Run { prompt, image, worktree, flags } => {
            return run::run(&project()?, prompt, &image, worktree, &flags.into(), json);
        }
        Command::Chat { worktree, flags } => {
            return chat::chat(project()?, flags.into(), worktree, json);
        }
        Command::Wrap { worktree, flags, command } => {
            return wrap::wrap(&project()?, command, worktree, &flags.into(), json);
        }
        Command::Check(flags) => return check::check(&project()?, flags, json),
        Command::Hook(command) => return hook::hook(environment, &directory, command, json),
        Command::Resume { name, message, image, flags, waivers } => {
            let flags = waivers.over(flags.into());
            return resume::resume(&project()?, &name.run, message, &image, &flags, json);
        }
        Command::Undo { name, to, flags } => {
            let undo = Restore::Undo { to };
            return restore::restore(&project()?, &name.run, undo, flags.into(), json);
        }
        Command::Redo { name, flags } => {
            return restore::restore(&project()?, &name.run, Restore::Redo, flags.into(), json);
        }
        Command::Apply { name, with_conflicts } => {
            return apply::apply(&project()?, &name.run, with_conflicts, json);
        }
        Command::Approve { name, deny, reason, for_run, for_project, call, test } => {
            let answer = ApprovalAnswer::of_flags(deny, for_run, for_project);
            let reply = reason.as_deref().map_or(answer.into(), ApprovalReply::denial);
            let project = project()?;
            let settled = project.answer(project.find_run(&name.run)?, call, &test, reply)?;
            reports::print(json, &settled, || settled.in_words.clone())?
        }
        Command::Reconcile { name, call, finding } => {
            let project = project()?;
            let reconciled = project.reconcile(project.find_run(&name.run)?, call, finding)?;
            reports::print(json, &reconciled, || reconciled.in_words.clone())?
        }
        Command::Acp(flags) => probatum_acp::serve(environment, flags.into(), &signals::abort()?),
        Command::Mcp(flags) => serve::on_stdio(&project()?, flags, json)?,
        Command::Serve { flags, listen, public_url } => {
            serve::over_http(&project()?, flags, &listen, public_url, json)?
        }
        Command::Runner { flags, server, code } => {
            runner::runner(&project()?, flags, &server, code, json)?
        }
        Command::Access(command) => access::access(&project()?, command, json)?,
        Command::Eval(flags) => return eval::eval(&project()?, flags, json),
        Command::EvalWorker(flags) => eval_worker::work(&project()?, flags, json)?,
        Command::Bench(flags) => return bench::bench(project, flags, json),
        Command::InternalBenchDriver => probatum_bench::built_in_drivers::drive(environment)?,
        Command::Demo => return demo::demo(environment, json),
        Command::Doctor { run_checks, live, flags } => {
            return doctor::doctor(&project()?, &flags.into(), [run_checks, live], json);
        }
        Command::Grants { revoke } => {
            let answers = project()?.lasting_answers(&revoke)?;
            reports::print(json, &answers, || answers.in_words())?
        }
        Command::Runs { all, limit } => runs::runs(&project()?, all, limit, json)?,
        Command::Show(name) => show::show(&project()?, &name.run, json)?,
        Command::Diff(name) => diff::diff(&project()?, &name.run, json)?,
        Command::Export { name, output, format } => {
            export::export(&project()?, &name.run, &output, format, json)?
        }
        Command::Verify(flags) => return verify::verify(environment, &directory, flags, json),
        Command::Key { pem } => key::key(&project()?, pem, json)?,
        Command::Gc(flags) => gc::gc(&project()?, &flags, json)?,
        Command::Init => init::init(&project()?, json)?,
        Command::Trust => trust::trust(&project()?, json)?,
        Command::Worker { schema: false } => {
            probatum_worker::serve(environment, &directory, &signals::abort()?)
        }
        Command::Worker { schema: true } => {
            writeln!(std::io::stdout(), "{}", probatum_worker::schema())?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "probatum", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
