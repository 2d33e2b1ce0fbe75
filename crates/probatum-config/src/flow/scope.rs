//! Resolves the names that a step may use: agents and variables.

use std::collections::BTreeSet;

use probatum_core::{AgentSettings, AgentTask, Condition, Template};
use serde_saphyr::{Location, Spanned};

use crate::number::Millis;
use crate::source::SourceFile;
use crate::{ConfigError, agents, suggest};

pub(super) type Text = Spanned<String>;

/// The agents and variables that are in scope at one step of a workflow or a loop.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub source: &'a SourceFile,
    /// The default one comes first.
    pub agents: &'a [AgentSettings],
    /// The variables that can have a value at this step.
    pub variables: BTreeSet<String>,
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
    ) -> Result<AgentTask, ConfigError> {
        let agent = agent.map_or(Ok(0), |name| agents::position(self.agents, name, self.source))?;
        let template = Template::new(&input.value);
        self.require_known(template.variables(), input.referenced)?;
        Ok(AgentTask {
            agent: self.agents[agent].name.clone(),
            input: template,
            timeout_ms: timeout.map(|n| n.0),
        })
    }

    pub(super) fn condition(&self, text: &Text) -> Result<Condition, ConfigError> {
        let condition: Condition = text
            .value
            .parse()
            .map_err(|why| self.source.error(text.referenced, &format!("{why}")))?;
        self.require_known(condition.variables(), text.referenced)?;
        Ok(condition)
    }

    pub(super) fn require_known<'a>(
        &self,
        mut names: impl Iterator<Item = &'a str>,
        at: Location,
    ) -> Result<(), ConfigError> {
        let Some(unknown) = names.find(|name| !self.variables.contains(*name)) else {
            return Ok(());
        };
        let known: Vec<_> = self.variables.iter().map(String::as_str).collect();
        Err(self.source.error(at, &suggest::for_name("variable", unknown, &known)))
    }
}
