//! The command line.

mod help;
mod run_flags;

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::{Span, SpanRelativeTo};
use probatum_core::{CallId, EffectFinding};
use probatum_remote::ServerUrl;
use probatum_render::ExportFormat;
use probatum_runtime::RestoreMode;
use probatum_store::PublicKey;
use serde::de::DeserializeOwned;

pub(crate) use self::help::grouped_command;
pub(crate) use self::run_flags::{DriveFlags, HostFlags, RunFlags, WaiverFlags, WrapFlags};
use crate::commands::{
    AccessCommand, BenchFlags, CheckFlags, EvalFlags, EvalWorkerFlags, HookCommand,
};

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
    /// Judge a change that is already there: uncommitted work, a branch, or two refs
    #[command(after_help = EXIT_CODES)]
    Check(CheckFlags),
    /// Give Claude Code, Codex or Gemini CLI a verdict and an undo for each turn
    #[command(subcommand)]
    Hook(HookCommand),
    /// Do one task
    #[command(after_help = EXIT_CODES)]
    Run {
        /// What to do, or - to read that from standard input
        prompt: String,
        /// Show the model this PNG, JPEG, GIF or WebP file; repeatable
        #[arg(long, value_name = "FILE")]
        image: Vec<PathBuf>,
        /// Work on a copy, in a git worktree, while you keep editing; `apply` takes the result
        #[arg(long, conflicts_with = "read_only")]
        worktree: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Talk to the agent, in a terminal UI
    Chat {
        /// Work on a copy, in a git worktree, while you keep editing; `apply` takes the result
        #[arg(long, conflicts_with = "read_only")]
        worktree: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Record, check and prove the work of another agent or script
    #[command(after_help = EXIT_CODES)]
    Wrap {
        /// Work on a copy, in a git worktree, while you keep editing; `apply` takes the result
        #[arg(long)]
        worktree: bool,
        #[command(flatten)]
        flags: WrapFlags,
        /// The program and its arguments; naming it approves it
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Be an editor's agent, over the Agent Client Protocol on standard input and output
    Acp(RunFlags),
    /// Let a chat host work on these projects, over MCP on standard input and output
    Mcp(HostFlags),
    /// Let chat hosts work on these projects and on runners', over MCP at /mcp; you watch at /console
    #[command(
        after_help = "PROBATUM_TOKEN is the owner's token, for the console and for /mcp. Without it, one is made and printed."
    )]
    Serve {
        #[command(flatten)]
        flags: HostFlags,
        /// The address to listen on
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7340")]
        listen: String,
        /// Where a TLS proxy or a tunnel makes it known; then only a DIR that you name is offered
        #[arg(long, value_name = "URL")]
        public_url: Option<ServerUrl>,
    },
    /// Offer these projects through a server, by dialling out to it
    Runner {
        #[command(flatten)]
        flags: HostFlags,
        /// The server's URL; plain HTTP only for loopback
        #[arg(long, value_name = "URL")]
        server: ServerUrl,
        /// What to enrol with, the first time; `probatum access enrol` on the server makes one
        #[arg(long)]
        code: Option<String>,
    },
    /// Add, list and revoke a server's runners and tokens, on the server's machine
    #[command(subcommand)]
    Access(AccessCommand),
    /// Go on with a run that paused, stopped or was killed
    #[command(after_help = EXIT_CODES)]
    Resume {
        #[command(flatten)]
        name: RunName,
        /// More to say, which a finished run needs; - reads it from standard input
        message: Option<String>,
        /// Show the model this image with the message; repeatable
        #[arg(long, value_name = "FILE", requires = "message")]
        image: Vec<PathBuf>,
        #[command(flatten)]
        flags: DriveFlags,
        #[command(flatten)]
        waivers: WaiverFlags,
    },
    /// Approve the call, the changed tests or the suspicious code that a paused run waits on
    Approve {
        #[command(flatten)]
        name: RunName,
        /// Refuse it instead
        #[arg(long)]
        deny: bool,
        /// Why you refuse the call, which the model goes on with
        #[arg(long, value_name = "TEXT", requires = "deny", conflicts_with = "test")]
        reason: Option<String>,
        /// Let the answer hold for the rest of the run
        #[arg(long, conflicts_with_all = ["deny", "test"])]
        for_run: bool,
        /// Allow the project the same paths, ports and hosts, and commands like this one, from now on
        #[arg(long, conflicts_with_all = ["deny", "test", "for_run"])]
        for_project: bool,
        /// The call, such as c7, where a session has several that wait
        #[arg(long, value_name = "CALL", conflicts_with = "test")]
        call: Option<CallId>,
        /// Accept the change to this test, even if it was red; repeatable
        #[arg(long, value_name = "NAME")]
        test: Vec<String>,
    },
    /// Say whether a call that was cut short took effect
    Reconcile {
        #[command(flatten)]
        name: RunName,
        /// The call's id, such as c7
        call: CallId,
        /// committed: it is never run again; not-run: it may be
        #[arg(long = "as", value_name = "FINDING", value_parser = one_of::<EffectFinding>(&["committed", "not-run"]))]
        finding: EffectFinding,
    },
    /// Merge what a --worktree run changed into your own files
    Apply {
        #[command(flatten)]
        name: RunName,
        /// Go ahead despite conflicts: mark them in text files, and leave other files as you have them
        #[arg(long)]
        with_conflicts: bool,
    },
    /// Take back what a run changed
    Undo {
        #[command(flatten)]
        name: RunName,
        /// Go back only to just before this call; `show` lists the ids
        #[arg(long, value_name = "CALL")]
        to: Option<CallId>,
        #[command(flatten)]
        flags: RestoreFlags,
    },
    /// Take back a run's latest undo
    Redo {
        #[command(flatten)]
        name: RunName,
        #[command(flatten)]
        flags: RestoreFlags,
    },
    /// Run scenarios, and grade each attempt by the evidence
    #[command(
        after_help = "Exit codes: 0 the pass rate reaches quality.minScenarioPassRate, 1 it does not, 130 interrupted, 64 bad usage or config."
    )]
    Eval(EvalFlags),
    /// Make the attempts of evaluations that `eval --temporal` submits
    #[command(
        after_help = "Whoever can submit to the queue can run commands in this machine's sandbox, and spend its keys."
    )]
    EvalWorker(EvalWorkerFlags),
    /// Measure a chat host on six cases, each of which passes only on the runtime's own evidence
    #[command(
        after_help = "Exit codes: 0 the report was made, 1 it does not pass --strict, 130 interrupted, 64 bad usage."
    )]
    Bench(BenchFlags),
    #[command(hide = true)]
    InternalBenchDriver,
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
    /// Write a run's signed proof, or a report on it
    Export {
        #[command(flatten)]
        name: RunName,
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// proof: one signed JSON file, for `verify`; markdown: a short report, for a pull request
        #[arg(long, default_value = "proof", value_parser = one_of::<ExportFormat>(&["proof", "markdown"]))]
        format: ExportFormat,
    },
    /// Check a proof, and reach its verdict anew from its events
    #[command(
        after_help = "Exit codes: 0 intact and proven, 1 refused, 2 intact but not proven, 64 bad usage."
    )]
    Verify(VerifyFlags),
    /// Print the public key that your proofs are signed with
    Key {
        /// Print it as PEM, which cosign and openssl take
        #[arg(long)]
        pem: bool,
    },
    /// Remove old runs, and what only they need; never a paused or unfinished one
    Gc(GcFlags),
    /// Write a probatum.yaml with this project's test command
    Init,
    /// Allow this project's probatum.yaml to be used, as it is now
    Trust,
    /// Say which provider, sandbox and checks a run would use
    Doctor {
        /// Also run each check once, as a run would; the project stays as it is
        #[arg(long)]
        run_checks: bool,
        /// Also make one small request to the provider, with a tool call
        #[arg(long)]
        live: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// List the commands, paths, ports and hosts that you have granted this project for good, or take one back
    Grants {
        /// A rule, a path, a port or a host, as it is listed; repeatable
        #[arg(long, value_name = "GRANT")]
        revoke: Vec<String>,
    },
    /// Serve an SDK, over JSON-RPC on standard input and output
    Worker {
        #[arg(long, hide = true)]
        schema: bool,
    },
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct RunName {
    /// A run's id, a unique start of it, or `last`
    pub run: String,
}

#[derive(Args)]
pub(crate) struct VerifyFlags {
    /// A proof's file, or a run's id, a unique start of it, or `last`
    #[arg(value_name = "RUN|FILE")]
    pub proof: PathBuf,
    /// Accept only this signer, as `probatum key` prints it
    #[arg(long, value_name = "PUBLIC_KEY")]
    pub key: Option<PublicKey>,
    /// Require this directory to hold the proof's final files
    #[arg(long, value_name = "DIR")]
    pub tree: Option<PathBuf>,
    /// Run the proof's checks again, in the sandbox, in --tree or else the project
    #[arg(long)]
    pub rerun: bool,
}

#[derive(Args)]
pub(crate) struct RestoreFlags {
    /// Show the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave what someone else has changed since, and restore the rest
    #[arg(long)]
    skip_conflicts: bool,
}

#[derive(Args)]
pub(crate) struct GcFlags {
    /// Remove the runs last used longer ago than this, such as 12h or 2w; 30d if neither limit is given
    #[arg(long, value_name = "AGE", value_parser = age, allow_hyphen_values = true)]
    pub older_than: Option<Duration>,
    /// Remove the oldest runs until the history fits in this, such as 500MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = size, allow_hyphen_values = true)]
    pub max_size: Option<u64>,
    /// Say what would go, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// An enum, by the names that its variants have in JSON, perhaps with dashes for underscores.
pub(crate) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value(name.replace('-', "_").into()))
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("not a number of seconds")
}

pub(crate) fn age(text: &str) -> Result<Duration, &'static str> {
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| "not an age; give a number and one of s, m, h, d and w, as in 30d")
}

/// A bare number is refused: whoever meant megabytes would lose every run.
fn size(text: &str) -> Result<u64, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.map(|size| size.as_u64())
        .ok_or("not a size; give a number and a unit, as in 500MB or 2GiB")
}

impl From<RestoreFlags> for RestoreMode {
    fn from(RestoreFlags { dry_run, skip_conflicts }: RestoreFlags) -> Self {
        Self { dry_run, skip_conflicts }
    }
}
