//! The `probatum` command: arguments and the terminal. The libraries do the rest.

mod cli;
#[cfg_attr(not(feature = "temporal"), path = "cluster/absent.rs")]
mod cluster;
mod commands;
mod setup;
mod signals;
mod ui;

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::Parser;
use etcetera::BaseStrategy;
use probatum_exec::HostEnvironment;
use probatum_render::text::{self, BAD, paint};
use probatum_runtime::{Environment, Failure, StateAndConfigPaths};

use crate::cli::Cli;

fn main() -> ExitCode {
    if let Some(code) = probatum_exec::run_helper().or_else(probatum_tools::run_helper) {
        return code;
    }
    match Cli::try_parse() {
        Ok(cli) => environment()
            .and_then(|it| commands::dispatch(&it.into(), cli))
            .unwrap_or_else(|failure| report(&failure)),
        Err(message) => {
            // Grouping the commands takes time, so it is done only where help may be shown.
            let message = cli::grouped_command().try_get_matches().err().unwrap_or(message);
            message.print().ok();
            // clap's own code for bad usage is the one that means "paused" here.
            if message.use_stderr() { Failure::USAGE.into() } else { ExitCode::SUCCESS }
        }
    }
}

fn environment() -> Result<Environment, Failure> {
    let home = env::var_os("PROBATUM_HOME").filter(|home| !home.is_empty());
    let own_files = match home.map(std::path::absolute).transpose()? {
        Some(state) => Some(StateAndConfigPaths { user_config: state.join("config.yaml"), state }),
        None => etcetera::choose_base_strategy().ok().map(|base| StateAndConfigPaths {
            state: base.state_dir().unwrap_or_else(|| base.data_dir()).join("probatum"),
            user_config: base.config_dir().join("probatum/config.yaml"),
        }),
    };
    Ok(Environment {
        host: HostEnvironment {
            helper: env::current_exe()?,
            home: env::home_dir(),
            env: env::vars_os().map(with_usual_case).collect(),
        },
        temp_dir: env::temp_dir(),
        user_ignores: ignore::gitignore::gitconfig_excludes_path(),
        own_files,
        notify: |line| ui::ask::say(&format!("{line}\n")),
        store: OnceLock::new(),
    })
}

/// Windows ignores the case of a variable's name, and spells one of them `Path`.
fn with_usual_case((name, value): (OsString, OsString)) -> (OsString, OsString) {
    (if cfg!(windows) { name.to_ascii_uppercase() } else { name }, value)
}

fn report(failure: &Failure) -> ExitCode {
    let message = match failure {
        Failure::OutputClosed => return ExitCode::SUCCESS,
        Failure::Config(error) => error.render(true),
        _ => format!("{} {}", paint(BAD, "error:"), text::block(&failure.to_string())),
    };
    writeln!(anstream::stderr(), "{message}").ok();
    failure.exit_code().into()
}
