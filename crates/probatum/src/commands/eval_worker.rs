//! `probatum eval-worker`

use clap::Args;
use probatum_eval::MOST_JOBS;
use probatum_runtime::{Failure, Project};

use crate::cluster::Cluster;
use crate::ui::log;

#[derive(Args)]
pub(crate) struct EvalWorkerFlags {
    /// The Temporal server, such as 127.0.0.1:7233
    #[arg(long, value_name = "ADDRESS")]
    temporal: String,
    /// Where fixtures and results are shared: file:///DIRECTORY or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL")]
    store: String,
    /// Make this many attempts at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_JOBS)))]
    jobs: u16,
    /// Also take evaluations that reach beyond the sandbox, as --agent-command does
    #[arg(long)]
    allow_unconfined: bool,
}

pub(super) fn work(project: &Project, flags: EvalWorkerFlags, json: bool) -> Result<(), Failure> {
    let EvalWorkerFlags { temporal, store, jobs, allow_unconfined } = flags;
    log::use_json(json);
    Cluster::named(temporal, &store)?.work(project, jobs.into(), allow_unconfined)
}
