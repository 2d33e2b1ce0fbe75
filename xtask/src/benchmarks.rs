//! The benchmarks. They read `/proc`, and so need Linux.

mod eval;
mod runners;
mod server;
mod sessions;
mod speed;

use std::path::{Path, PathBuf};

use crate::shell::{Run, cargo};
use crate::{Result, USAGE, repository};

pub(crate) fn run(name: &str, args: &[&str]) -> Result {
    let with_binary = |benchmark: fn(&Path) -> Result| match args {
        [] => benchmark(&build("dev", "debug")?),
        [binary] => benchmark(Path::new(binary)),
        _ => Err(USAGE.into()),
    };
    match name {
        "bench-sessions" => with_binary(sessions::run),
        "bench-runners" => with_binary(runners::run),
        "bench-eval" => with_binary(eval::run),
        "bench-peers" => speed::peers::run(args),
        "bench" => speed::growth::run(args),
        _ => Err(USAGE.into()),
    }
}

/// Cargo puts what `profile` builds in the target's `directory`.
fn build(profile: &str, directory: &str) -> Result<PathBuf> {
    cargo(&["build", "--package", "probatum", "--profile", profile]).run()?;
    Ok(repository::target().join(directory).join("probatum"))
}
