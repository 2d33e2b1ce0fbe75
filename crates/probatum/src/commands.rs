//! A file for each command.

mod access;
mod apply;
mod bench;
mod chat;
mod demo;
mod diff;
mod doctor;
pub(crate) mod eval;
mod eval_worker;
pub(crate) mod export;
mod gc;
mod init;
mod key;
mod reports;
pub(crate) mod restore;
mod resume;
mod run;
mod runner;
pub(crate) mod runs;
mod serve;
pub(crate) mod settle;
mod show;
mod trust;
pub(crate) mod verify;
mod wrap;

use std::io::Write;
use std::process::ExitCode;

pub(crate) use access::AccessCommand;
pub(crate) use bench::BenchFlags;
use clap::CommandFactory;
pub(crate) use eval::EvalFlags;
pub(crate) use eval_worker::EvalWorkerFlags;
use probatum_core::Restore;

use crate::cli::{Cli, Command};
use crate::failure::Failure;
use crate::machine::Machine;

pub(crate) fn dispatch(Cli { directory, json, command }: Cli) -> Result<ExitCode, Failure> {
    let machine = || Machine::at(&directory);
    match command {
        Command::Run { prompt, image, worktree, flags } => {
            return run::run(&machine()?, prompt, &image, worktree, &flags.into(), json);
        }
        Command::Chat(flags) => return chat::chat(machine()?, flags.into(), json),
        Command::Wrap { flags, command } => {
            return wrap::wrap(&machine()?, command, &flags.into(), json);
        }
        Command::Resume { name, message, image, flags } => {
            return resume::resume(&machine()?, &name.run, message, &image, &flags.into(), json);
        }
        Command::Undo { name, to, flags } => {
            return restore::restore(
                &machine()?,
                &name.run,
                Restore::Undo { to },
                flags.into(),
                json,
            );
        }
        Command::Redo { name, flags } => {
            return restore::restore(&machine()?, &name.run, Restore::Redo, flags.into(), json);
        }
        Command::Apply { name, with_conflicts } => {
            return apply::apply(&machine()?, &name.run, with_conflicts, json);
        }
        Command::Approve { name, deny, call, test } => {
            settle::Settled::record(&machine()?, &name.run, call, &test, !deny)?.print(json)?
        }
        Command::Reconcile { name, call, finding } => {
            settle::Reconciled::record(&machine()?, &name.run, call, finding)?.print(json)?
        }
        Command::Mcp(flags) => serve::on_stdio(&directory, flags, json)?,
        Command::Serve { flags, listen, public_url } => {
            serve::over_http(&directory, flags, &listen, public_url, json)?
        }
        Command::Runner { flags, server, code } => {
            runner::runner(&directory, flags, &server, code, json)?
        }
        Command::Access(command) => access::access(&machine()?, command, json)?,
        Command::Eval(flags) => return eval::eval(&machine()?, flags, json),
        Command::EvalWorker(flags) => eval_worker::work(&machine()?, flags, json)?,
        Command::Bench(flags) => return bench::bench(&directory, flags, json),
        Command::InternalBenchDriver => bench::built_in::drive()?,
        Command::Demo => return demo::demo(json),
        Command::Doctor(flags) => return doctor::doctor(&machine()?, &flags.into(), json),
        Command::Runs { all, limit } => runs::runs(&machine()?, all, limit, json)?,
        Command::Show(name) => show::show(&machine()?, &name.run, json)?,
        Command::Diff(name) => diff::diff(&machine()?, &name.run, json)?,
        Command::Export { name, output, format } => {
            export::export(&machine()?, &name.run, &output, format, json)?
        }
        Command::Verify(flags) => return verify::verify(&directory, &flags, json),
        Command::Key => key::key(&machine()?, json)?,
        Command::Gc(flags) => gc::gc(&machine()?, &flags, json)?,
        Command::Init => init::init(&machine()?, json)?,
        Command::Trust => trust::trust(&machine()?, json)?,
        Command::Worker { schema: false } => crate::worker::serve(&directory)?,
        Command::Worker { schema: true } => {
            writeln!(std::io::stdout(), "{}", crate::worker::schema())?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "probatum", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
