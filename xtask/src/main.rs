//! `cargo xtask`: tasks for working on Probatum.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench_eval;
mod bench_runners;
mod bench_sessions;
mod server;
mod speed;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage:
  cargo xtask bench-peers [OPTIONS] [start|turn|memory]...
  cargo xtask bench [OPTIONS] [turns|large-turn|first-start|second-start|grep|output|history]...
      --binary PATH  what to measure; without it, a release build is made
      --rounds N     how often to measure (5)
      --quick        small sizes, to try the benchmark itself
  cargo xtask bench-sessions|bench-runners|bench-eval [BINARY]
      without BINARY, a debug build is made";

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let done = match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["bench-sessions"] => build("dev", "debug").and_then(|binary| bench_sessions::run(&binary)),
        ["bench-sessions", binary] => bench_sessions::run(Path::new(binary)),
        ["bench-runners"] => build("dev", "debug").and_then(|binary| bench_runners::run(&binary)),
        ["bench-runners", binary] => bench_runners::run(Path::new(binary)),
        ["bench-eval"] => build("dev", "debug").and_then(|binary| bench_eval::run(&binary)),
        ["bench-eval", binary] => bench_eval::run(Path::new(binary)),
        ["bench-peers", ref args @ ..] => speed::peers::run(args),
        ["bench", ref args @ ..] => speed::growth::run(args),
        _ => Err(USAGE.into()),
    };
    done.inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Cargo puts what `profile` builds in the target's `directory`.
fn build(profile: &str, directory: &str) -> Result<PathBuf> {
    let args = ["build", "--package", "probatum", "--profile", profile];
    if !Command::new(env!("CARGO")).args(args).status()?.success() {
        return Err("the build failed".into());
    }
    let xtask = env::current_exe()?;
    let target = xtask.ancestors().nth(2).ok_or("xtask is not in a target directory")?;
    Ok(target.join(directory).join("probatum"))
}
