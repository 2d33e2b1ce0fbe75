//! Runs a proof's checks again. Their commands are a stranger's, so they get no network, and no waiver lifts the
//! sandbox.

use std::io::{self, Write};
use std::time::Duration;

use probatum_checks::{CheckJob, CheckRun};
use probatum_config::FILE_NAME;
use probatum_core::{
    Cancel, Check, CheckTerms, Limits, MASK, Place, Sanitised, Tally, TestResults,
};
use probatum_exec::{Confinement, JobSpec, JobStatus, PackageCache, Sandbox, WaitFor};
use probatum_gate::git_guard;
use probatum_verify::{CheckSummary, Summary};
use probatum_workspace::Workspace;
use serde::Serialize;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::session::abort_on_signals;
use crate::ui::proof::{quote, quote_some};
use crate::ui::text;

#[derive(Serialize)]
pub(super) struct Rerun {
    command: Sanitised,
    agrees: bool,
    exit_code: Option<i32>,
    tests: Option<Tally>,
    /// The tests that the record names, and that fared otherwise.
    unlike: Vec<Sanitised>,
    /// Why it could not be rerun.
    error: Option<String>,
}

/// Reruns each check that has a result on the final files.
pub(super) fn checks(machine: &Machine, summary: &Summary) -> Result<Vec<Rerun>, Failure> {
    machine.require_workable_project()?;
    let (sandbox, cancel) = (machine.probe_sandbox()?, abort_on_signals()?);
    let rerun = |check: &CheckSummary| {
        let command = check.terms.command.clone();
        match run(machine, &sandbox, &check.terms, &cancel) {
            Ok(CheckRun { exit_code, tests, output }) => {
                let unlike = tests.iter().flat_map(|tests| check.tests_unlike(tests));
                let (unlike, tests) =
                    (Vec::from_iter(unlike), tests.as_ref().map(TestResults::tally));
                let agrees = check.is_repeated_by(exit_code, tests.as_ref()) && unlike.is_empty();
                if !agrees {
                    output.lines().for_each(|line| tell(&format!("  │ {}", text::line(line))));
                }
                Rerun { command, agrees, exit_code, tests, unlike, error: None }
            }
            Err(error) => {
                let error = Some(error.to_string());
                Rerun {
                    command,
                    agrees: false,
                    exit_code: None,
                    tests: None,
                    unlike: Vec::new(),
                    error,
                }
            }
        }
    };
    Ok(summary.checks.iter().filter(|check| check.ok.is_some()).map(rerun).collect())
}

fn tell(line: &str) {
    writeln!(anstream::stderr(), "{line}").ok();
}

fn run(
    machine: &Machine,
    sandbox: &Sandbox,
    terms: &CheckTerms,
    cancel: &Cancel,
) -> Result<CheckRun, Failure> {
    let interrupted = || io::Error::other("it was interrupted");
    if cancel.raised().is_some() {
        return Err(interrupted().into());
    }
    let mut recorded = [&terms.command, &terms.cwd].into_iter().chain(&terms.junit);
    if recorded.any(|text| text.as_str().contains(MASK)) {
        return Err(Failure::usage("a secret in it was masked in the record"));
    }
    let argv = shlex::split(terms.command.as_str())
        .ok_or_else(|| Failure::usage("it cannot be split into words"))?;
    let workspace = Workspace::open(&machine.project)?;
    let Ok(cwd @ Place::Inside(_)) = workspace.locate(terms.cwd.as_str()) else {
        return Err(Failure::usage("its directory is not in the checkout"));
    };

    let check = Check {
        name: terms.name.to_string(),
        command: argv,
        cwd: cwd.path().to_owned(),
        timeout_ms: terms.timeout_ms.min(Limits::default().run_timeout_ms),
        origin: terms.origin,
        min_tests: terms.min_tests,
        retries: 0,
        junit: terms.junit.as_ref().map(Sanitised::to_string),
    };

    let (temp, jobs) =
        (tempfile::tempdir_in(machine.temp_root())?, tempfile::tempdir_in(machine.temp_root())?);
    let mut hidden = probatum_exec::credential_stores(&machine::host()?);
    hidden.extend([machine.state_directory(), jobs.path().to_owned()]);
    let mut spec = JobSpec {
        argv: check.command.clone(),
        cwd: workspace.absolute(&cwd),
        env: Vec::new(),
        timeout: Duration::from_millis(check.timeout_ms),
        interactive: false,
        input: None,
        network: false,
        confinement: Confinement {
            hidden,
            read_only: vec![machine.project.join(FILE_NAME)],
            // Not the project's own, which a stranger's commands could spoil.
            packages: Some(PackageCache::at(jobs.path().join("packages"))),
            ..Confinement::new(&machine.project, temp.path())
        },
        secrets: machine::secrets(&[]),
    };
    let scratch = tempfile::tempdir_in(temp.path())?;
    let check_job = CheckJob::new(&check, &machine.project, scratch.path())?;
    check_job.prepare(&mut spec);
    tell(&format!("Running {} in the sandbox", quote(&terms.command)));
    let mut guard = git_guard(sandbox.host(), &spec.confinement, jobs.path().join("git"));
    guard.accept(&[])?;
    let job = sandbox.start(&jobs.path().join("check"), &spec).map_err(Failure::usage)?;
    probatum_exec::wait(&[&job], WaitFor::All, Duration::MAX, cancel);
    let status = job.stop();
    if guard.finds_plants_anywhere()? {
        // It is to hold the evidence.
        drop(jobs.keep());
        guard.put_back(|finding| {
            tell(&format!("! security finding: {}", text::line(finding)));
            Ok::<_, io::Error>(())
        })?;
        guard.stop_watching()?;
        return Err(io::Error::other("it planted code for git to run").into());
    }
    let JobStatus::Ended(exit) = status else { return Err(interrupted().into()) };
    Ok(check_job.read(&job, &exit)?.ok_or_else(interrupted)?)
}

impl Rerun {
    pub(super) fn describe(&self) -> String {
        let ending = match (&self.error, self.exit_code) {
            (Some(error), _) => {
                return format!("{} cannot be rerun: {}", quote(&self.command), text::line(error));
            }
            (None, Some(code)) => format!("exit code {code}"),
            (None, None) => "out of time".to_owned(),
        };
        let counts = self.tests.as_ref().map(|tally| format!(", {tally}")).unwrap_or_default();
        let how = if self.agrees { "as recorded" } else { "otherwise than recorded" };
        let unlike = match self.unlike.as_slice() {
            [] => String::new(),
            tests => format!(", in {}", quote_some(tests).join(", ")),
        };
        format!("{} ended {how} ({ending}{counts}){unlike}", quote(&self.command))
    }

    pub(super) fn problem(&self) -> Option<String> {
        (!self.agrees).then(|| self.describe())
    }
}
