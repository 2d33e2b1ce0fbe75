//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use probatum_config::Flags;
use probatum_core::Mode;

const EXIT_CODES: &str = "Exit codes: 0 succeeded, 1 failed, 2 paused, 3 over budget, 124 timed out, 130 aborted, 64 bad usage or config.";

/// Runs a coding agent in a sandbox, and succeeds only when its own checks pass on the final files.
#[derive(Parser)]
#[command(name = "probatum", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    /// The project's directory
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        default_value = ".",
        display_order = 100
    )]
    pub directory: PathBuf,
    /// Print JSON, for programs
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Do one task
    #[command(after_help = EXIT_CODES)]
    Run {
        /// What to do, or - to read that from standard input
        prompt: String,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Watch a simulated model repair a small project; needs no key
    Demo,
    /// List this project's runs, newest first
    Runs {
        /// List the runs of every project
        #[arg(long)]
        all: bool,
        /// List at most this many
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: u32,
    },
    /// Show what happened in a run
    Show(RunName),
    /// Show what a run changed
    Diff(RunName),
    /// Write a probatum.yaml with this project's test command
    Init,
    /// Allow this project's probatum.yaml to be used, as it is now
    Trust,
    /// Say which provider, sandbox and checks a run would use
    Doctor(RunFlags),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct RunName {
    /// A run's id, a unique start of it, or `last`
    pub run: String,
}

#[derive(Args)]
pub(crate) struct RunFlags {
    /// Use and trust this file in place of the project's probatum.yaml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The model to use
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Where the provider's API is
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// What needs no approval: reads (ask, the default), also file edits (assisted), also commands (full)
    #[arg(long, value_name = "MODE", value_parser = mode(), hide_possible_values = true)]
    permission: Option<Mode>,
    /// A command that must pass on the final files; repeatable; no shell reads it
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Check nothing; the run cannot be proven
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// A file that must exist at the end; repeatable
    #[arg(long, value_name = "PATH")]
    output: Vec<PathBuf>,
    /// Stop after this many model turns
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Stop once this much is spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["ask", "assisted", "full"])
        .try_map(|name| serde_json::from_value(name.into()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("not a number of seconds")
}

impl From<RunFlags> for Flags {
    fn from(flags: RunFlags) -> Self {
        Self {
            config: flags.config,
            model: flags.model,
            base_url: flags.base_url,
            mode: flags.permission,
            checks: flags.check,
            no_check: flags.no_check,
            outputs: flags.output,
            max_turns: flags.max_turns,
            max_cost_usd: flags.max_cost,
            timeout: flags.timeout,
        }
    }
}
