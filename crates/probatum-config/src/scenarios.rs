//! A file of scenarios. All that can be known to be wrong with it is refused here, with its line.

mod graders;
mod one_or_many;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use graders::{ExpectedKeys, GraderKeys};
use probatum_core::scenario::{Grader, Rubric, Scenario};
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::checks::{self, CheckKeys, CommandValue};
use crate::extensions::KnownTools;
use crate::number::BoundedInt;
use crate::source::{SizeLimits, SourceFile, absolute};
use crate::{Config, ConfigError, Loader, Result, yaml};

const BOUNDS: SizeLimits =
    SizeLimits { what: "a file of scenarios", bytes: 4 << 20, nodes: 200_000, aliases: 10_000 };
const MOST_GRADERS: usize = 20;
const LONGEST_ID: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SuiteKeys {
    schema_version: BoundedInt<u8, 1, 2>,
    scenarios: Spanned<Vec<ScenarioKeys>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioKeys {
    id: Spanned<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    input: Spanned<String>,
    repetitions: Option<BoundedInt<u32, 1, 100>>,
    fixture: Option<Spanned<String>>,
    setup: Option<Spanned<CommandValue>>,
    checks: Option<Vec<CheckKeys>>,
    script: Option<Spanned<String>>,
    expected: Option<Spanned<ExpectedKeys>>,
    graders: Option<Spanned<Vec<Spanned<GraderKeys>>>>,
}

/// What parsing a scenario needs besides its own keys.
struct ScenarioContext<'a> {
    source: &'a SourceFile,
    project: &'a Path,
    tools: KnownTools<'a>,
    version: u8,
}

/// The loader's project must have every link resolved.
pub fn load_scenarios(file: &Path, loader: &Loader, config: &Config) -> Result<Vec<Scenario>> {
    let source = SourceFile::read_within(&absolute(file)?, BOUNDS)?;
    let Some(SuiteKeys { schema_version, scenarios }) = yaml::parse(&source)? else {
        let why = "the file is empty; it needs `schemaVersion: 2` and `scenarios`";
        return Err(ConfigError::in_file(&source.path, None, why));
    };
    let why = "there is no scenario; list at least one";
    source.require(!scenarios.value.is_empty(), &scenarios, why)?;
    let mut ids = HashSet::new();
    for ScenarioKeys { id, .. } in &scenarios.value {
        source.require(
            ids.insert(id.value.trim()),
            id,
            "another scenario has this id; rename one",
        )?;
    }
    let tools = KnownTools { built_in: loader.built_in_tools, extensions: &config.extensions };
    let (project, version) = (&loader.project, schema_version.0);
    let context = ScenarioContext { source: &source, project, tools, version };
    scenarios.value.iter().map(|scenario| scenario.parse(&context)).collect()
}

impl ScenarioKeys {
    fn parse(&self, context: &ScenarioContext<'_>) -> Result<Scenario> {
        let (source, id) = (context.source, self.id.value.trim());
        let is_valid =
            (1..=LONGEST_ID).contains(&id.chars().count()) && !id.contains(char::is_control);
        let why = format!("an id is one line of up to {LONGEST_ID} characters");
        source.require(is_valid, &self.id, &why)?;
        let why = "the input is empty; say what the agent is to do";
        source.require(!self.input.value.trim().is_empty(), &self.input, why)?;
        let fixture =
            self.fixture.as_ref().map(|path| context.find(path, "directory", Path::is_dir));
        let fixture = fixture.transpose()?.unwrap_or_else(|| context.project.to_owned());
        let checks = self.checks.as_ref().map(|keys| checks::from_file(keys, source, &fixture));
        let script = self.script.as_ref().map(|path| context.find(path, "file", Path::is_file));
        Ok(Scenario {
            id: id.to_owned(),
            input: self.input.value.clone(),
            repetitions: self.repetitions.map_or(1, |n| n.0),
            setup: self.setup.as_ref().map(|command| checks::words(command, source)).transpose()?,
            checks: checks.transpose()?,
            script: script.transpose()?,
            graders: self.graders(context, &fixture)?,
            fixture,
        })
    }

    fn graders(&self, context: &ScenarioContext<'_>, fixture: &Path) -> Result<Vec<Grader>> {
        let source = context.source;
        let listed = match (context.version, &self.expected, &self.graders) {
            (1, _, Some(graders)) => {
                return Err(source.error(graders, "`graders` needs `schemaVersion: 2`"));
            }
            (1, Some(expected), None) => return expected.value.parse(source),
            (1, None, None) => return ExpectedKeys::default().parse(source),
            (_, Some(expected), _) => {
                let why = "`expected` is of `schemaVersion: 1`; use `graders`";
                return Err(source.error(expected, why));
            }
            (_, None, listed) => listed.as_ref().map_or(&[][..], |listed| &listed.value),
        };
        if let Some(extra) = listed.get(MOST_GRADERS) {
            let why = format!("a scenario may have {MOST_GRADERS} graders at most");
            return Err(source.error(extra, &why));
        }
        let mut graders: Vec<Grader> = Vec::new();
        for (number, keys) in (1..).zip(listed) {
            let rubric = graders::parse(keys, source, context.tools, fixture)?;
            let id = keys.value.id.clone().unwrap_or_else(|| format!("{}-{number}", rubric.name()));
            let why = "another grader of this scenario has this id; rename one";
            source.require(graders.iter().all(|grader| grader.id != id), keys, why)?;
            graders.push(Grader { id, rubric });
        }
        let has_outcome = graders.iter().any(|grader| matches!(grader.rubric, Rubric::Outcome(_)));
        let why = "this scenario has no outcome grader; add `{type: outcome}` under `graders`";
        source.require(has_outcome, &self.id, why)?;
        Ok(graders)
    }
}

impl ScenarioContext<'_> {
    /// A file of scenarios needs no trust, so it can name nothing beyond the project and its own folder.
    fn find(
        &self,
        typed: &Spanned<String>,
        kind: &str,
        is_kind: fn(&Path) -> bool,
    ) -> Result<PathBuf> {
        let real = |path: &str| self.source.path.with_file_name(".").join(path).canonicalize().ok();
        let Some(found) = real(&typed.value).filter(|path| is_kind(path)) else {
            let why = format!("there is no such {kind}; the path starts from this file's folder");
            return Err(self.source.error(typed, &why));
        };
        let is_beside = real(".").is_some_and(|folder| found.starts_with(folder));
        let why = "this path leads out of the project, and out of this file's folder";
        self.source.require(found.starts_with(self.project) || is_beside, typed, why)?;
        Ok(found)
    }
}
