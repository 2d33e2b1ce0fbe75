//! Runs a proof's checks again. Their commands are a stranger's, so they get no network, and no waiver lifts the
//! sandbox.

use probatum_checks::{CheckJob, FinishedCheck};
use probatum_core::{Cancel, Check, CheckTerms, Limits, MASK, Sanitised, Tally, TestResults};
use probatum_exec::Sandbox;
use probatum_verify::{CheckSummary, Summary};
use schemars::JsonSchema;
use serde::Serialize;

use crate::StandaloneCommand;
use crate::failure::Failure;
use crate::project::Project;
use crate::text::{self, quote, quote_some};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rerun")]
pub struct RerunResult {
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
pub(super) fn checks(
    project: &Project,
    summary: &Summary,
    cancel: &Cancel,
) -> Result<Vec<RerunResult>, Failure> {
    project.require_workable_project()?;
    let sandbox = project.probe_sandbox();
    let rerun = |check: &CheckSummary| {
        let command = check.terms.command.clone();
        match run(project, &sandbox, &check.terms, cancel) {
            Ok(FinishedCheck { exit_code, tests, output, .. }) => {
                let unlike = tests.iter().flat_map(|tests| check.tests_unlike(tests));
                let (unlike, tests) =
                    (Vec::from_iter(unlike), tests.as_ref().map(TestResults::tally));
                let agrees = check.is_repeated_by(exit_code, tests.as_ref()) && unlike.is_empty();
                if !agrees {
                    output.lines().for_each(|line| {
                        (project.environment.notify)(&format!("  │ {}", text::line(line)))
                    });
                }
                RerunResult { command, agrees, exit_code, tests, unlike, error: None }
            }
            Err(error) => {
                let error = Some(error.to_string());
                RerunResult {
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

fn run(
    project: &Project,
    sandbox: &Sandbox,
    terms: &CheckTerms,
    cancel: &Cancel,
) -> Result<FinishedCheck, Failure> {
    let mut recorded = [&terms.command, &terms.cwd].into_iter().chain(&terms.junit);
    if recorded.any(|text| text.as_str().contains(MASK)) {
        return Err(Failure::usage("a secret in it was masked in the record"));
    }
    let argv = shlex::split(terms.command.as_str())
        .ok_or_else(|| Failure::usage("it cannot be split into words"))?;
    let check = Check {
        name: terms.name.to_string(),
        command: argv,
        cwd: terms.cwd.as_str().into(),
        timeout_ms: terms.timeout_ms.min(Limits::default().run_timeout_ms),
        origin: terms.origin,
        min_tests: terms.min_tests,
        retries: 0,
        hidden: Vec::new(),
        junit: terms.junit.as_ref().map(Sanitised::to_string),
    };

    let announce = |_: &mut _| {
        (project.environment.notify)(&format!("Running {} in the sandbox", quote(&terms.command)))
    };
    StandaloneCommand { project, sandbox, cancel }.run(&check, announce, CheckJob::read)
}

impl RerunResult {
    pub fn describe(&self) -> String {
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
