//! The benchmarks. They read `/proc`, and so need Linux.

mod eval;
mod runners;
mod server;
mod sessions;
mod speed;
mod verdicts;
mod workers;

use std::path::{Path, PathBuf};

use crate::shell::{Run, cargo};
use crate::{Result, USAGE, repository};

pub(crate) fn run(name: &str, args: &[&str]) -> Result {
    let with_binary = |benchmark: fn(&Path) -> Result| match args {
        [] => benchmark(&repository::binary()?),
        [binary] => benchmark(Path::new(binary)),
        _ => Err(USAGE.into()),
    };
    match name {
        "bench-sessions" => with_binary(sessions::run),
        "bench-runners" => with_binary(runners::run),
        "bench-eval" => with_binary(eval::run),
        "bench-workers" => with_binary(workers::run),
        "bench-peers" => speed::peers::run(args),
        "bench-verdicts" => verdicts::run(args),
        "bench" => speed::growth::run(args),
        _ => Err(USAGE.into()),
    }
}

fn release_build() -> Result<PathBuf> {
    cargo(&["build", "--locked", "--release", "--package=probatum"]).run()?;
    Ok(repository::target().join("release/probatum"))
}
