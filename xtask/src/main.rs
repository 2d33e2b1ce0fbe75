//! `cargo xtask`: tasks for working on Probatum.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench_eval;
mod bench_sessions;
mod server;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str =
    "usage: cargo xtask bench-sessions|bench-eval [BINARY]; without BINARY, a debug build is made";

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let done = match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["bench-sessions"] => debug_build().and_then(|binary| bench_sessions::run(&binary)),
        ["bench-sessions", binary] => bench_sessions::run(Path::new(binary)),
        ["bench-eval"] => debug_build().and_then(|binary| bench_eval::run(&binary)),
        ["bench-eval", binary] => bench_eval::run(Path::new(binary)),
        _ => Err(USAGE.into()),
    };
    done.inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn debug_build() -> Result<PathBuf> {
    if !Command::new(env!("CARGO")).args(["build", "--package", "probatum"]).status()?.success() {
        return Err("the build failed".into());
    }
    Ok(env::current_exe()?.with_file_name("probatum"))
}
