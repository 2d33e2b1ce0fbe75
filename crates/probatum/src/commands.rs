//! A file for each command.

mod demo;
mod diff;
mod doctor;
mod init;
mod run;
mod runs;
mod show;
mod trust;

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::cli::{Cli, Command};
use crate::failure::Failure;
use crate::machine::Machine;

pub(crate) fn dispatch(Cli { directory, json, command }: Cli) -> Result<ExitCode, Failure> {
    let machine = || Machine::at(&directory);
    match command {
        Command::Run { prompt, flags } => {
            return run::run(&machine()?, prompt, &flags.into(), json);
        }
        Command::Demo => return demo::demo(json),
        Command::Doctor(flags) => return doctor::doctor(&machine()?, &flags.into(), json),
        Command::Runs { all, limit } => runs::runs(&machine()?, all, limit, json)?,
        Command::Show(name) => show::show(&machine()?, &name.run, json)?,
        Command::Diff(name) => diff::diff(&machine()?, &name.run, json)?,
        Command::Init => init::init(&machine()?, json)?,
        Command::Trust => trust::trust(&machine()?, json)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "probatum", &mut script);
            std::io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
