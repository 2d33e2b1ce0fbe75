//! Resolves the names that a step may use: agents and variables.

use std::collections::{BTreeSet, HashSet};

use probatum_core::{AgentSettings, AgentTask, Condition, Template};
use serde_saphyr::Spanned;

use crate::number::Millis;
use crate::source::SourceFile;
use crate::{Result, agents, suggest};

pub(super) type Text = Spanned<String>;

/// The agents and variables that are in scope at one step of a workflow or a loop.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub source: &'a SourceFile,
    /// The default one comes first.
    pub agents: &'a [AgentSettings],
    /// The variables that can have a value at this step.
    pub variables: BTreeSet<String>,
    /// The ids of all the steps so far, in any branch.
    pub step_ids: HashSet<String>,
}

impl Scope<'_> {
    pub(super) fn with_variables(&self, names: &[&str]) -> Self {
        let mut scope = self.clone();
        scope.variables.extend(names.iter().map(|name| (*name).to_owned()));
        scope
    }

    pub(super) fn task(
        &self,
        agent: Option<&Text>,
        input: &Text,
        timeout: Option<Millis>,
    ) -> Result<AgentTask> {
        let position =
            |name| self.source.convert(name, |name: &String| agents::position(self.agents, name));
        let agent = self.agents[agent.map_or(Ok(0), position)?].name.clone();
        let template = Template::new(&input.value);
        self.require_known(template.variables(), input)?;
        Ok(AgentTask { agent, input: template, timeout_ms: timeout.map(|n| n.0) })
    }

    pub(super) fn condition(&self, text: &Text) -> Result<Condition> {
        let condition = self.source.convert(text, |text| text.parse::<Condition>())?;
        self.require_known(condition.variables(), text)?;
        Ok(condition)
    }

    pub(super) fn require_known<'a>(
        &self,
        mut names: impl Iterator<Item = &'a str>,
        at: &Text,
    ) -> Result<()> {
        let Some(unknown) = names.find(|name| !self.variables.contains(*name)) else {
            return Ok(());
        };
        let known: Vec<_> = self.variables.iter().map(String::as_str).collect();
        Err(self.source.error(at, &suggest::for_name("variable", unknown, &known)))
    }
}
