//! A scenario's `graders`, and the `expected` of version 1.

use std::path::Path;

use probatum_core::scenario::{
    CommandRubric, DiffRubric, ExpectedCall, FileRubric, Grader, OutcomeRubric, Rubric,
    StateRubric, TextRule, TrajectoryRubric,
};
use probatum_core::{Check, CheckOrigin, Outcome, Reason, Verdict};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::one_or_many::{OneOrMore, Texts, texts};
use crate::extensions::KnownTools;
use crate::number::{BoundedInt, CountOrZero, Millis};
use crate::path::{self, ProjectGlob};
use crate::source::SourceFile;
use crate::{ConfigError, Result, command};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum GraderKind {
    Outcome,
    Trajectory,
    Command,
    File,
    Diff,
    State,
    Response,
}

/// One struct serves every type, since a tagged enum would lose the lines of its values. Each field lists the types
/// that take it.
macro_rules! grader_keys {
    ($($field:ident $key:literal: $type:ty => $($kind:ident)|+,)*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct GraderKeys {
            #[serde(rename = "type")]
            kind: GraderKind,
            pub id: Option<String>,
            $(#[serde(rename = $key)] $field: Option<$type>,)*
        }

        impl GraderKeys {
            fn stray_key(&self) -> Option<&'static str> {
                $(if self.$field.is_some() && !matches!(self.kind, $(GraderKind::$kind)|+) {
                    return Some($key);
                })*
                None
            }
        }
    };
}

type Text = Spanned<String>;
type SomeTexts = Spanned<OneOrMore<String>>;

grader_keys! {
    status "status": OneOrMore<Outcome> => Outcome,
    finish_reason "finishReason": Reason => Outcome | State,
    verdict "verdict": Verdict => Outcome,
    sequence "sequence": Vec<CallKeys> => Trajectory,
    forbidden_tools "forbiddenTools": Vec<Text> => Trajectory,
    max_tool_failures "maxToolFailures": CountOrZero => Trajectory | State,
    command "command": Text => Command,
    args "args": Vec<String> => Command,
    cwd "cwd": Text => Command,
    exit_code "exitCode": BoundedInt<i32, 0, 255> => Command,
    stdout_contains "stdoutContains": SomeTexts => Command,
    stdout_not_contains "stdoutNotContains": SomeTexts => Command,
    stderr_contains "stderrContains": SomeTexts => Command,
    stderr_not_contains "stderrNotContains": SomeTexts => Command,
    timeout_ms "timeoutMs": Millis => Command,
    path "path": Text => File,
    exists "exists": bool => File,
    unchanged "unchanged": bool => File,
    max_bytes "maxBytes": BoundedInt<u64, 0, { 1 << 50 }> => File,
    equals "equals": String => File | Response,
    contains "contains": SomeTexts => File | Diff | Response,
    not_contains "notContains": SomeTexts => File | Diff | Response,
    required_paths "requiredPaths": Vec<ProjectGlob> => Diff,
    allowed_paths "allowedPaths": Vec<ProjectGlob> => Diff,
    forbidden_paths "forbiddenPaths": Vec<ProjectGlob> => Diff,
    max_changed_files "maxChangedFiles": CountOrZero => Diff,
    preserve_existing "preserveExisting": bool => Diff,
    max_turns "maxTurns": CountOrZero => State,
    max_approvals "maxApprovals": CountOrZero => State,
    min_checkpoints "minCheckpoints": CountOrZero => State,
    max_security_findings "maxSecurityFindings": CountOrZero => State,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CallKeys {
    tool: Text,
    result: Option<ExpectedResult>,
    args_contains: Texts,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExpectedResult {
    Succeeded,
    Failed,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ExpectedKeys {
    outcome: Option<Outcome>,
    equals: Option<String>,
    contains: Texts,
    not_contains: Texts,
}

impl ExpectedKeys {
    pub(super) fn parse(&self, source: &SourceFile) -> Result<Vec<Grader>> {
        let status = vec![self.outcome.unwrap_or(Outcome::Succeeded)];
        let response = rule(self.equals.as_ref(), &self.contains, &self.not_contains, source)?;
        let outcome = Rubric::Outcome(OutcomeRubric { status, finish_reason: None, verdict: None });
        let response = (response != TextRule::default()).then_some(Rubric::Response(response));
        let rubrics = [outcome].into_iter().chain(response);
        Ok(rubrics.map(|rubric| Grader { id: rubric.name().to_owned(), rubric }).collect())
    }
}

fn rule(
    equals: Option<&String>,
    contains: &Texts,
    lacks: &Texts,
    source: &SourceFile,
) -> Result<TextRule> {
    let (contains, not_contains) = (texts(contains, source)?, texts(lacks, source)?);
    Ok(TextRule { equals: equals.cloned(), contains, not_contains })
}

fn count(number: Option<CountOrZero>) -> Option<u32> {
    number.map(|n| n.0)
}

pub(super) fn parse(
    keys: &Spanned<GraderKeys>,
    source: &SourceFile,
    known_tools: KnownTools<'_>,
    fixture: &Path,
) -> Result<Rubric> {
    let (at, keys) = (keys, &keys.value);
    let refuse = |why: &str| source.error(at, why);
    if let Some(key) = keys.stray_key() {
        return Err(refuse(&format!("a grader of this type takes no `{key}`")));
    }
    let globs = [&keys.required_paths, &keys.allowed_paths, &keys.forbidden_paths];
    let has_backslash = globs.into_iter().flatten().flatten().any(|glob| glob.0.contains('\\'));
    source.require(!has_backslash, at, "a glob has `/` between its folders, and no backslash")?;
    let text = rule(keys.equals.as_ref(), &keys.contains, &keys.not_contains, source)?;
    let rubric = match keys.kind {
        GraderKind::Outcome => Rubric::Outcome(keys.outcome(&refuse)?),
        GraderKind::Trajectory => Rubric::Trajectory(keys.trajectory(source, known_tools)?),
        GraderKind::Command => Rubric::Command(keys.command(source, fixture, &refuse)?),
        GraderKind::File => Rubric::File(keys.file(text, source, fixture, &refuse)?),
        GraderKind::Diff => Rubric::Diff(keys.diff(text)),
        GraderKind::State => Rubric::State(keys.state()),
        GraderKind::Response => Rubric::Response(text),
    };
    let asks_nothing = match &rubric {
        Rubric::Trajectory(calls) => *calls == TrajectoryRubric::default(),
        Rubric::State(state) => *state == StateRubric::default(),
        Rubric::Response(text) => *text == TextRule::default(),
        _ => false,
    };
    source.require(!asks_nothing, at, "this grader asks for nothing, so it could never fail")?;
    Ok(rubric)
}

type Refuse<'a> = &'a dyn Fn(&str) -> ConfigError;

impl GraderKeys {
    fn outcome(&self, refuse: Refuse<'_>) -> Result<OutcomeRubric> {
        let status = match &self.status {
            None => vec![Outcome::Succeeded],
            Some(OneOrMore::Given(status)) if !status.is_empty() => status.clone(),
            _ => {
                return Err(refuse(
                    "`status` is an outcome, such as `succeeded`, or a list of them",
                ));
            }
        };
        Ok(OutcomeRubric { status, finish_reason: self.finish_reason, verdict: self.verdict })
    }

    fn trajectory(
        &self,
        source: &SourceFile,
        known_tools: KnownTools<'_>,
    ) -> Result<TrajectoryRubric> {
        // A misspelt tool under `forbiddenTools` would pass for ever.
        let tool = |name: &Text| source.convert(name, |name| known_tools.require(name));
        let call = |call: &CallKeys| {
            Ok(ExpectedCall {
                tool: tool(&call.tool)?,
                succeeded: call.result.map(|result| result == ExpectedResult::Succeeded),
                args_contain: texts(&call.args_contains, source)?,
            })
        };
        Ok(TrajectoryRubric {
            sequence: self.sequence.iter().flatten().map(call).collect::<Result<_>>()?,
            forbidden_tools: self
                .forbidden_tools
                .iter()
                .flatten()
                .map(tool)
                .collect::<Result<_>>()?,
            max_tool_failures: count(self.max_tool_failures),
        })
    }

    fn command(
        &self,
        source: &SourceFile,
        fixture: &Path,
        refuse: Refuse<'_>,
    ) -> Result<CommandRubric> {
        let program =
            self.command.as_ref().ok_or_else(|| refuse("a grader of this type needs `command`"))?;
        let is_alone = !program.value.contains(char::is_whitespace) || program.value.contains('/');
        let why = "`command` is a program alone, and no shell reads it; list the rest under `args`";
        source.require(is_alone, program, why)?;
        let words = [&program.value].into_iter().chain(self.args.iter().flatten()).cloned();
        let words =
            command::validate(words.collect()).map_err(|why| source.error(program, &why))?;
        let mut command = Check::new("grader", words, CheckOrigin::Declared);
        if let Some(cwd) = &self.cwd {
            command.cwd = source.convert(cwd, |cwd| path::directory(fixture, cwd))?;
        }
        command.timeout_ms = self.timeout_ms.map_or(command.timeout_ms, |n| n.0);
        Ok(CommandRubric {
            command,
            exit_code: self.exit_code.map_or(0, |n| n.0),
            stdout: rule(None, &self.stdout_contains, &self.stdout_not_contains, source)?,
            stderr: rule(None, &self.stderr_contains, &self.stderr_not_contains, source)?,
        })
    }

    fn file(
        &self,
        text: TextRule,
        source: &SourceFile,
        fixture: &Path,
        refuse: Refuse<'_>,
    ) -> Result<FileRubric> {
        let typed =
            self.path.as_ref().ok_or_else(|| refuse("a grader of this type needs `path`"))?;
        let path = source.convert(typed, |typed| path::directory(fixture, typed))?;
        let (exists, max_bytes) = (self.exists.unwrap_or(true), self.max_bytes.map(|n| n.0));
        if !exists && (text != TextRule::default() || max_bytes.is_some()) {
            return Err(refuse("with `exists: false` there is no content to ask about"));
        }
        Ok(FileRubric { path, exists, text, unchanged: self.unchanged, max_bytes })
    }

    fn diff(&self, text: TextRule) -> DiffRubric {
        let globs = |patterns: &Option<Vec<ProjectGlob>>| {
            Some(patterns.as_ref()?.iter().map(|pattern| pattern.0.clone()).collect())
        };
        DiffRubric {
            required_paths: globs(&self.required_paths).unwrap_or_default(),
            allowed_paths: globs(&self.allowed_paths),
            forbidden_paths: globs(&self.forbidden_paths).unwrap_or_default(),
            max_changed_files: count(self.max_changed_files),
            text,
            preserve_existing: self.preserve_existing,
        }
    }

    fn state(&self) -> StateRubric {
        StateRubric {
            finish_reason: self.finish_reason,
            max_turns: count(self.max_turns),
            max_tool_failures: count(self.max_tool_failures),
            max_approvals: count(self.max_approvals),
            min_checkpoints: count(self.min_checkpoints),
            max_security_findings: count(self.max_security_findings),
        }
    }
}
