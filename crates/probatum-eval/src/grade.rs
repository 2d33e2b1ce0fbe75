//! The graders. They read the ledger and the files, and what they cannot read is never a pass.

mod files;
mod ledger;
mod text;

use probatum_core::scenario::{CommandRubric, Grader, Rubric};
use probatum_core::{Cancel, Command};
use probatum_runtime::text::name_of;
use probatum_workspace::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fixture::{Fixture, InitialPaths};
use crate::ledger_summary::LedgerSummary;
use crate::{AttemptRunner, CapturedText};

/// Limits on what a grade keeps: the length of each fault's text, and the number of faults.
const LONGEST_FAULT_TEXT: usize = 1200;
const MOST_FAULTS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Mark")]
pub enum GradeStatus {
    Pass,
    Fail,
    Error,
    /// The grader needs the agent's steps, which were not observed.
    Unsupported,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Grade {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: GradeStatus,
    /// What a command grader ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    pub faults: Vec<Mismatch>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Fault")]
pub struct Mismatch {
    pub expected: String,
    pub saw: String,
}

/// A grader's faults are collected apart, so `Ok` means only that it could do its work.
type Graded = Result<(), Ungraded>;

enum Ungraded {
    Error(String),
    Unsupported,
}

impl<E: ToString> From<E> for Ungraded {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

#[derive(Default)]
struct Mismatches(Vec<Mismatch>);

impl Mismatches {
    fn add(&mut self, expected: impl ToString, saw: impl ToString) {
        self.0.push(Mismatch { expected: expected.to_string(), saw: saw.to_string() });
    }

    fn unless(&mut self, holds: bool, expected: impl ToString, saw: impl ToString) {
        if !holds {
            self.add(expected, saw);
        }
    }

    fn unless_equal<T: PartialEq + Serialize>(&mut self, what: &str, wanted: Option<T>, seen: T) {
        if let Some(wanted) = wanted.filter(|wanted| *wanted != seen) {
            self.add(format!("{what} {}", name_of(wanted)), name_of(seen));
        }
    }

    fn at_most(&mut self, most: Option<u32>, what: &str, seen: usize) {
        if let Some(most) = most.filter(|most| seen > *most as usize) {
            self.add(format!("at most {most} {what}"), seen);
        }
    }
}

pub(crate) struct GradingContext<'a> {
    pub runner: &'a dyn AttemptRunner,
    pub workspace: &'a Workspace,
    pub fixture: &'a Fixture,
    pub initial_paths: &'a InitialPaths,
    pub ledger: &'a LedgerSummary,
    pub answer: &'a CapturedText,
    pub cancel: &'a Cancel,
}

impl GradingContext<'_> {
    /// Returns the grades in the graders' order. Commands run last, since they can change the files.
    pub(crate) fn grade_all(&self, graders: &[Grader]) -> Vec<Grade> {
        let is_command = |grader: &Grader| matches!(grader.rubric, Rubric::Command(_));
        let grade_early = |grader| (!is_command(grader)).then(|| self.grade(grader));
        let early = Vec::from_iter(graders.iter().map(grade_early)).into_iter().zip(graders);
        early.map(|(grade, grader)| grade.unwrap_or_else(|| self.grade(grader))).collect()
    }

    fn grade(&self, Grader { id, rubric }: &Grader) -> Grade {
        let mut faults = Mismatches::default();
        let graded = match rubric {
            Rubric::Outcome(rubric) => self.outcome(rubric, &mut faults),
            Rubric::Trajectory(rubric) => self.trajectory(rubric, &mut faults),
            Rubric::Command(rubric) => self.command(rubric, &mut faults),
            Rubric::File(rubric) => self.file(rubric, &mut faults),
            Rubric::Diff(rubric) => self.diff(rubric, &mut faults),
            Rubric::State(rubric) => self.state(rubric, &mut faults),
            Rubric::Response(rule) => faults.answer(rule, self.answer),
        };
        let status = match graded {
            Ok(()) if faults.0.is_empty() => GradeStatus::Pass,
            Ok(()) => GradeStatus::Fail,
            Err(Ungraded::Error(cause)) => {
                faults.add("evidence that can be read", cause);
                GradeStatus::Error
            }
            Err(Ungraded::Unsupported) => {
                let saw = "a wrapped command, of which only the result was observed";
                faults.add("a record of the agent's steps", saw);
                GradeStatus::Unsupported
            }
        };
        let abbreviate =
            |text: &str| text::abbreviate(&self.runner.secrets().mask(text), LONGEST_FAULT_TEXT);
        let faults = faults.0.iter().take(MOST_FAULTS).map(|fault| Mismatch {
            expected: abbreviate(&fault.expected),
            saw: abbreviate(&fault.saw),
        });
        let command = match rubric {
            Rubric::Command(it) => {
                Some(abbreviate(&Command::Argv(it.command.command.clone()).to_string()))
            }
            _ => None,
        };
        Grade {
            id: id.clone(),
            kind: rubric.name().to_owned(),
            status,
            command,
            faults: faults.collect(),
        }
    }

    fn command(&self, rubric: &CommandRubric, faults: &mut Mismatches) -> Graded {
        let ran = self.runner.run(&rubric.command, self.workspace.root(), false, self.cancel)?;
        let (code, wanted) = (ran.exit_code, rubric.exit_code);
        let ending = code.map_or("it ran out of time".into(), |code| format!("exit code {code}"));
        let saw = format!("{ending}\n{}{}", ran.stdout.text, ran.stderr.text);
        faults.unless(code == Some(wanted), format!("exit code {wanted}"), saw.trim_end());
        faults.text(&rubric.stdout, "stdout", &ran.stdout)?;
        faults.text(&rubric.stderr, "stderr", &ran.stderr)
    }
}
