//! The speed benchmarks. They need Linux, and their model is simulated.

mod agent;
pub(crate) mod growth;
pub(super) mod model;
pub(crate) mod peers;
mod process;
mod project;
mod report;
mod workload;

use std::path::PathBuf;
use std::{env, fs};

use super::release_build;
use crate::{Result, USAGE};

struct Options {
    binary: PathBuf,
    rounds: usize,
    quick: bool,
    /// None stands for all.
    rows: Vec<String>,
}

impl Options {
    fn parse(mut args: &[&str], known_rows: &[&str]) -> Result<Self> {
        let (mut binary, mut rounds, mut quick, mut rows) = (None, 5, false, Vec::new());
        while let Some((&arg, rest)) = args.split_first() {
            args = rest;
            let mut value = || args.split_off_first().ok_or(USAGE);
            match arg {
                "--binary" => binary = Some(PathBuf::from(value()?)),
                "--rounds" => rounds = value()?.parse().ok().filter(|&n| n > 0).ok_or(USAGE)?,
                "--quick" => quick = true,
                row if known_rows.contains(&row) => rows.push(row.to_owned()),
                _ => return Err(USAGE.into()),
            }
        }
        let binary = binary.map_or_else(release_build, Ok)?;
        let binary =
            binary.canonicalize().map_err(|error| format!("{}: {error}", binary.display()))?;
        Ok(Self { binary, rounds, quick, rows })
    }

    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|wanted| wanted == row)
    }

    fn size(&self, full: usize) -> usize {
        if self.quick { full / 10 } else { full }
    }
}

/// Holds the peers, the generated project and each run's files. It is not under `/tmp`, which may
/// be memory, and which sandboxes let commands write to.
fn cache() -> Result<PathBuf> {
    let directory = env::home_dir().ok_or("HOME is not set")?.join(".cache/probatum-bench");
    fs::create_dir_all(&directory)?;
    Ok(directory)
}
