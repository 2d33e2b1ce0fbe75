//! The `checks` key.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use probatum_core::{Check, CheckOrigin};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use crate::number::{BoundedInt, CountOrZero, Millis};
use crate::path::ProjectGlob;
use crate::source::SourceFile;
use crate::{Result, command, path};

const MAX_CHECKS: usize = 100;
const MAX_DEFAULT_NAME_CHARS: usize = 60;
const DROPPED: &str = "YAML drops a bare `!` or `&&`, and an empty word; put it in quotes, \
    or use `sh -c` if it is meant for a shell";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CheckKeys {
    /// Unique among the checks. By default, the command.
    #[schemars(with = "Option<String>")]
    name: Option<Spanned<String>>,
    /// A program and its arguments: a list, or a line that is split into words. No shell reads them.
    #[schemars(schema_with = "command_schema")]
    command: Spanned<CommandValue>,
    /// The directory to run it in, inside the project.
    #[schemars(with = "Option<String>")]
    cwd: Option<Spanned<String>>,
    /// Milliseconds that it may take.
    timeout_ms: Option<Millis>,
    /// How many tests must pass. By default one, where the test runner is recognised.
    min_tests: Option<CountOrZero>,
    /// Times that it is run again after a failure. A pass on a retry is recorded as flaky.
    retries: Option<BoundedInt<u32, 0, 10>>,
    /// A path or a glob, from `cwd`, for the JUnit XML reports that it writes.
    junit: Option<ProjectGlob>,
    /// Globs for its files. The model can then read neither those nor the check's output.
    hidden: Option<Vec<ProjectGlob>>,
}

impl CheckKeys {
    fn to_check(&self, source: &SourceFile, project: &Path) -> Result<Check> {
        let Self { name, command, cwd, timeout_ms, min_tests, retries, junit, hidden } = self;
        let mut check = unnamed(words(command, source)?);
        if let Some(name) = name {
            check.name.clone_from(&name.value);
        }
        if let Some(cwd) = cwd {
            check.cwd = source.convert(cwd, |cwd| path::directory(project, cwd))?;
        }
        check.timeout_ms = timeout_ms.map_or(check.timeout_ms, |n| n.0);
        check.min_tests = min_tests.map(|n| n.0);
        check.retries = retries.map_or(0, |n| n.0);
        check.junit = junit.clone().map(|pattern| pattern.0);
        check.hidden = hidden.iter().flatten().map(|pattern| pattern.0.clone()).collect();
        let is_usable = check.hiding_rules().count() == check.hidden.len();
        source.require(is_usable, command, "`hidden` takes globs for paths in the project")?;
        Ok(check)
    }
}

pub(crate) fn from_file(
    entries: &[CheckKeys],
    source: &SourceFile,
    project: &Path,
) -> Result<Vec<Check>> {
    if let Some(extra) = entries.get(MAX_CHECKS) {
        let message = format!("a config may have {MAX_CHECKS} checks at most");
        return Err(source.error(&extra.command, &message));
    }
    let mut names = HashSet::new();
    for name in entries.iter().flat_map(|entry| &entry.name) {
        let is_new = name.value.is_empty() || names.insert(&name.value);
        source.require(is_new, name, "another check has this name; rename one")?;
    }
    let checks = entries.iter().map(|entry| entry.to_check(source, project));
    checks.collect::<Result<_, _>>().map(with_names)
}

pub(crate) fn from_lines(lines: &[String]) -> Result<Vec<Check>, String> {
    let checks = lines.iter().map(|line| command::split(line).map(unnamed));
    checks.collect::<Result<_, _>>().map(with_names)
}

fn unnamed(command: Vec<String>) -> Check {
    Check::new("", command, CheckOrigin::Declared)
}

/// Names each unnamed check after its command, with a number where that name is taken.
fn with_names(mut checks: Vec<Check>) -> Vec<Check> {
    let mut taken: HashSet<_> = checks.iter().map(|check| check.name.clone()).collect();
    for check in checks.iter_mut().filter(|check| check.name.is_empty()) {
        let words: Vec<_> = check.command.iter().flat_map(|word| word.split_whitespace()).collect();
        let line: String = words.join(" ").chars().take(MAX_DEFAULT_NAME_CHARS).collect();
        check.name = line.trim_end().to_owned();
        let mut number = 1;
        while !taken.insert(check.name.clone()) {
            number += 1;
            check.name = format!("{} ({number})", line.trim_end());
        }
    }
    checks
}

pub(crate) enum CommandValue {
    List(Vec<Spanned<String>>),
    Line(String),
    /// One word that YAML took for a boolean, so only the source has its spelling.
    Word,
}

pub(crate) fn words(command: &Spanned<CommandValue>, source: &SourceFile) -> Result<Vec<String>> {
    let words = match &command.value {
        _ if source.follows_bang(command.defined) => Err(DROPPED.to_owned()),
        CommandValue::Line(line) => command::split(line),
        CommandValue::Word => command::split(source.typed(command.defined)),
        CommandValue::List(words) => command::validate(list_of_words(words, source)?),
    };
    words.map_err(|why| source.error(command, &why))
}

pub(crate) fn list_of_words(words: &[Spanned<String>], source: &SourceFile) -> Result<Vec<String>> {
    words.iter().try_for_each(|word| source.require(!lost_text(word, source), word, DROPPED))?;
    Ok(words.iter().map(|word| word.value.clone()).collect())
}

/// YAML reads `!` as a tag, and `&&` as an anchor on a value that is not there.
fn lost_text(word: &Spanned<String>, source: &SourceFile) -> bool {
    source.follows_bang(word.defined)
        || word.value.is_empty() && !source.typed(word.defined).starts_with(['"', '\''])
}

pub(crate) fn command_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": ["array", "string", "boolean"],
        "items": {"type": ["string", "number", "boolean", "null"]},
        "minItems": 1,
    })
}

impl<'de> Deserialize<'de> for CommandValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CommandVisitor)
    }
}

/// An untagged enum would buffer the words as values, which turns `1.10` into `1.1`.
struct CommandVisitor;

impl<'de> Visitor<'de> for CommandVisitor {
    type Value = CommandValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command, such as `[cargo, test]`")
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<CommandValue, E> {
        Ok(CommandValue::Line(line.to_owned()))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<CommandValue, E> {
        Ok(CommandValue::Word)
    }

    fn visit_unit<E: de::Error>(self) -> Result<CommandValue, E> {
        Ok(CommandValue::List(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<CommandValue, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(words)).map(CommandValue::List)
    }
}
