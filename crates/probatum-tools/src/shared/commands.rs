//! Shared by the tools that start and watch jobs.

use std::convert::identity;
use std::time::Duration;

use probatum_core::{Command, Decision, Effect, ErrorKind, Grants, Interrupt, JobId, MASK};
use probatum_exec::{Job, JobEnding, JobError, JobStatus, Stream, WaitFor};
use probatum_gate::{Call, CommandReach, Intent, LaunchRequest, Output, ToolContext, ToolError};
use serde::Serialize;

use super::locate;
use super::needs::Needs;

const DEFAULT_TIMEOUT_SECS: u64 = 3600;
const LONGEST_SECS: u64 = 24 * 3600;
const DEFAULT_WAIT_SECS: u64 = 120;
/// Hosts commonly give up on a call after a minute.
const HOSTS_DEFAULT_WAIT_SECS: u64 = 30;
const HOSTS_LONGEST_WAIT_SECS: u64 = 45;
/// A command that waits for input will not end by itself.
const INTERACTIVE_WAIT_SECS: u64 = 1;
/// The kernel's limit on one argument.
const LONGEST_COMMAND: usize = 128 * 1024 - 1;
/// How much of each stream a result shows. A pending job's is shown again and again, so it gets less.
const ENDED_OUTPUT_BYTES: usize = 12 << 10;
const PENDING_OUTPUT_BYTES: usize = 3 << 10;

/// The last is what git says of a file that is hidden.
const REFUSALS: [&str; 5] = [
    "read-only file system",
    "permission denied",
    "not permitted",
    "no such file",
    "unsupported file type",
];
const HELD_TO_READING: &str = "It ran read-only, without secret files, the network or grants. If it needs those, set read_only to false";

/// The arguments that `bash` and `exec` share.
pub(crate) struct JobOptions<'a> {
    pub cwd: Option<&'a str>,
    pub timeout_secs: Option<u64>,
    pub wait_secs: Option<u64>,
    pub interactive: bool,
    pub read_only: Option<bool>,
    pub network: Option<bool>,
    pub needs: Option<&'a Needs>,
}

pub(crate) fn intent(
    run: &ToolContext,
    command: Command,
    options: &JobOptions<'_>,
) -> Result<Intent, ToolError> {
    let typed = command.to_string();
    let fault = if typed.trim().is_empty() {
        "the command is empty".to_owned()
    } else if typed.contains('\0') {
        "the command holds a NUL character".to_owned()
    } else if typed.len() > LONGEST_COMMAND {
        format!("the command is over {LONGEST_COMMAND} bytes; write it to a file and run that")
    } else if typed.contains(MASK) {
        format!("the command holds {MASK}, which only stands for a secret")
    } else if options.timeout_secs.is_some_and(|secs| !(1..=LONGEST_SECS).contains(&secs)) {
        format!("timeout_secs must be from 1 to {LONGEST_SECS}")
    } else {
        return Ok(Intent::new(typed, effects(run, command, options)?));
    };
    Err(ToolError::invalid(fault))
}

fn effects(
    run: &ToolContext,
    command: Command,
    options: &JobOptions<'_>,
) -> Result<Vec<Effect>, ToolError> {
    let (cwd, network) =
        (locate(run, options.cwd)?, options.network.unwrap_or(run.has_open_network()));
    let needs = options.needs.map(|needs| needs.effects(run, network)).transpose()?;
    let start = Effect::Start { command: command.clone(), cwd: cwd.clone(), network };
    let usual = Vec::from_iter([start].into_iter().chain(needs.into_iter().flatten()));
    let asks_for_more = options.network == Some(true) || usual.len() > 1;
    let only_reads = options.read_only.unwrap_or_else(|| {
        let would_ask = || run.decide("", &usual) == Decision::Ask && !run.is_granted(&usual);
        run.read(|state| state.is_planning) || command.seems_to_only_read() && would_ask()
    });
    Ok(match only_reads && !asks_for_more && run.can_hold_to_reading(&command) {
        true => vec![Effect::Inspect { command, cwd }],
        false => usual,
    })
}

/// Starts the command that policy judged, and waits a while for it.
pub(crate) fn start(
    call: &Call<'_>,
    options: &JobOptions<'_>,
) -> Result<Output<JobFields>, ToolError> {
    let (command, cwd, reach) = match call.effects {
        [Effect::Start { command, cwd, network }, ..] => {
            (command, cwd, CommandReach::online_if(*network))
        }
        [Effect::Inspect { command, cwd }] => (command, cwd, CommandReach::Reading),
        _ => return Err(ToolError::invalid("the call declared no command")),
    };
    let timeout = Duration::from_secs(options.timeout_secs.unwrap_or(DEFAULT_TIMEOUT_SECS));
    let interactive = options.interactive;
    let launch = LaunchRequest { command, cwd, timeout, interactive, reach };
    let wait_secs = options.wait_secs.or(interactive.then_some(INTERACTIVE_WAIT_SECS));
    // Each round takes a person's yes to something that the last one lacked.
    loop {
        let (id, job) = call.launch(&launch, |_| ())?;
        wait(call, &[&job], WaitFor::All, wait_secs);
        if call.run.cancel().raised() == Some(Interrupt::Cancelled) {
            job.stop();
        }
        let result = JobToolResult::of(call.run, id, &job)?;
        if reach == CommandReach::Reading {
            return Ok(result.of_a_reader().into_output(identity));
        }
        let may_offer = result.missing != Grants::default() && call.run.cancel().raised().is_none();
        if !may_offer || !call.offer_grants(&command.to_string(), &result.missing)? {
            return Ok(result.into_output(identity).with_effect());
        }
    }
}

/// How long a call that asks for `secs` may wait.
pub(crate) fn longest_wait(run: &ToolContext, secs: Option<u64>) -> Duration {
    Duration::from_secs(if run.is_hosted() {
        secs.unwrap_or(HOSTS_DEFAULT_WAIT_SECS).min(HOSTS_LONGEST_WAIT_SECS)
    } else {
        secs.unwrap_or(DEFAULT_WAIT_SECS).min(LONGEST_SECS)
    })
}

/// An interrupt that ends the run ends the jobs as well as the wait.
pub(crate) fn wait(call: &Call<'_>, jobs: &[&Job], until: WaitFor, secs: Option<u64>) {
    let run = call.run;
    probatum_exec::wait(jobs, until, longest_wait(run, secs), run.cancel());
    if run.cancel().raised().is_some_and(Interrupt::ends_the_run) {
        call.stop_jobs();
    }
}

pub(crate) fn job_error(error: JobError) -> ToolError {
    let kind =
        if matches!(error, JobError::Io(_)) { ErrorKind::Io } else { ErrorKind::InvalidArguments };
    ToolError::new(kind, error)
}

/// A job as a result shows it.
#[derive(Serialize)]
pub struct JobFields {
    job_id: JobId,
    state: &'static str,
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
    omitted_bytes: Option<u64>,
}

pub(crate) struct JobToolResult {
    pub fields: JobFields,
    failure: Option<(ErrorKind, String)>,
    pub advice: Option<String>,
    pub is_pending: bool,
    /// What the sandbox seems to have kept from it, and a person could grant.
    missing: Grants,
}

impl JobToolResult {
    pub(crate) fn of(run: &ToolContext, id: JobId, job: &Job) -> Result<Self, ToolError> {
        let status = job.status();
        let is_pending = status == JobStatus::Running;
        let budget = if is_pending { PENDING_OUTPUT_BYTES } else { ENDED_OUTPUT_BYTES };
        let has_failed = matches!(status, JobStatus::Ended(exit) if matches!(exit.ending, JobEnding::Exited(1..)));
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr].map(|stream| match has_failed {
            true => job.log(stream).excerpt_of_failure(budget),
            false => job.log(stream).excerpt(0, budget),
        });
        let (stdout, stderr) = (stdout?, stderr?);
        let missing = match has_failed {
            true => missing_grants(run, id, [&stderr.text, &stdout.text]),
            false => Grants::default(),
        };
        let failed = |kind, message: &str| Some((kind, message.to_owned()));
        let (state, exit_code, failure) = match status {
            JobStatus::Running => ("pending", None, None),
            JobStatus::Lost => (
                "lost",
                None,
                failed(ErrorKind::Io, "the job's supervisor died, so how it ended is unknown"),
            ),
            JobStatus::Ended(exit) => match exit.ending {
                JobEnding::Exited(0) => ("exited", Some(0), None),
                JobEnding::Exited(code) => {
                    let hint =
                        run.explain(id, &stderr.text).or_else(|| run.explain(id, &stdout.text));
                    let way = (missing != Grants::default()).then(|| {
                        format!(
                            "To ask the user, run it with needs: {}",
                            serde_json::json!(Needs::of(&missing))
                        )
                    });
                    let advice = Vec::from_iter(hint.into_iter().chain(way)).join(" ");
                    let separator = if advice.is_empty() { "" } else { ". " };
                    let message = format!("exit code {code}{separator}{advice}");
                    ("exited", Some(code), failed(ErrorKind::CommandFailed, &message))
                }
                JobEnding::TimedOut => (
                    "timeout",
                    None,
                    failed(ErrorKind::Timeout, "it ran past timeout_secs, and was ended"),
                ),
                JobEnding::OverLimit(reached) => {
                    ("stopped", None, failed(ErrorKind::LimitReached, &format!("it {reached}")))
                }
                JobEnding::Stopped => {
                    ("stopped", None, failed(ErrorKind::Interrupted, "it was stopped"))
                }
            },
        };
        let hint = (exit_code == Some(0))
            .then(|| hidden_failure(run, id, &stdout.text, &stderr.text))
            .flatten();
        let advice = hint.map(|hint| {
            format!("A pipe or a later command can hide a failure. If there was one: {hint}")
        });
        let omitted_bytes =
            Some(stdout.omitted_bytes + stderr.omitted_bytes).filter(|bytes| *bytes > 0);
        let (stdout, stderr) = (stdout.text, stderr.text);
        let fields = JobFields { job_id: id, state, exit_code, stdout, stderr, omitted_bytes };
        Ok(Self { fields, failure, advice, is_pending, missing })
    }

    /// The usual hints would send a command that only reads after grants, which it cannot have.
    fn of_a_reader(mut self) -> Self {
        let output = format!("{}{}", self.fields.stderr, self.fields.stdout).to_ascii_lowercase();
        let has_failed = self.fields.exit_code.is_some_and(|code| code != 0);
        let was_stopped = self.advice.is_some()
            || self.missing != Grants::default()
            || (has_failed || !self.fields.stderr.is_empty())
                && REFUSALS.iter().any(|sign| output.contains(sign));
        self.advice = was_stopped.then(|| HELD_TO_READING.to_owned());
        if let Some((ErrorKind::CommandFailed, message)) = &mut self.failure {
            *message = format!("exit code {}", self.fields.exit_code.unwrap_or_default());
        }
        self
    }

    pub(crate) fn into_output<F: Serialize>(self, wrap: fn(JobFields) -> F) -> Output<F> {
        let output = Output::new(wrap(self.fields)).waiting(self.is_pending).advising(self.advice);
        self.failure
            .into_iter()
            .fold(output, |output, (kind, message)| output.failed(kind, message))
    }
}

/// Leaves out what policy would deny, since asking for that would pause the run.
fn missing_grants(run: &ToolContext, id: JobId, streams: [&str; 2]) -> Grants {
    let may_ask =
        |grant: &_| run.policy().decide("", &[Effect::Use(Clone::clone(grant))]) == Decision::Ask;
    run.missing_grants(id, &streams.join("\n")).iter().filter(may_ask).collect()
}

/// Only errors count here, since a command that worked may well print a file or a log that speaks of one.
fn hidden_failure(run: &ToolContext, id: JobId, stdout: &str, stderr: &str) -> Option<String> {
    let command = run.read(|state| state.command_of(id).cloned());
    let merges_errors = command
        .is_some_and(|command| ["2>&1", "|&"].iter().any(|sign| command.as_str().contains(sign)));
    let explain = |errors: &str| (!errors.is_empty()).then(|| run.explain(id, errors))?;
    explain(stderr).or_else(|| merges_errors.then(|| explain(stdout))?)
}
