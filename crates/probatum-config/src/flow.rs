//! The `workflow` and `loop` keys. Every name in them is checked when the file loads.

mod verified_loop;
mod workflow;

use std::collections::BTreeSet;

use probatum_core::{AgentSettings, Condition, Errand, Flow, Template};
use serde_saphyr::{Location, Spanned};
pub(crate) use verified_loop::LoopKeys;
pub(crate) use workflow::StepKeys;

use crate::keys::Keys;
use crate::number::Millis;
use crate::source::Source;
use crate::{ConfigError, agents, suggest};

type Text = Spanned<String>;

/// Reads what is written at one place of a flow.
#[derive(Clone)]
struct Reader<'a> {
    source: &'a Source,
    /// The default one comes first.
    agents: &'a [AgentSettings],
    /// Those that can have a value here.
    variables: BTreeSet<String>,
}

pub(crate) fn parse(
    keys: &Keys,
    agents: &[AgentSettings],
    source: &Source,
) -> Result<Option<Flow>, ConfigError> {
    let reader = Reader { source, agents, variables: ["prompt".to_owned()].into() };
    Ok(match (&keys.workflow, &keys.verified_loop) {
        (Some(_), Some(second)) => {
            return Err(source.error(
                second.referenced,
                "a config has `workflow` or `loop`, not both; remove one",
            ));
        }
        (Some(steps), None) => Some(Flow::Workflow(workflow::parse(steps, reader)?)),
        (None, Some(terms)) => Some(Flow::Loop(Box::new(terms.value.parse(reader)?))),
        (None, None) => None,
    })
}

impl Reader<'_> {
    fn knowing(&self, names: &[&str]) -> Self {
        let mut reader = self.clone();
        reader.variables.extend(names.iter().map(|name| (*name).to_owned()));
        reader
    }

    fn errand(
        &self,
        agent: Option<&Text>,
        input: &Text,
        timeout: Option<Millis>,
    ) -> Result<Errand, ConfigError> {
        let agent = agent.map_or(Ok(0), |name| agents::position(self.agents, name, self.source))?;
        let template = Template::new(&input.value);
        self.require_known(template.variables(), input.referenced)?;
        Ok(Errand {
            agent: self.agents[agent].name.clone(),
            input: template,
            timeout_ms: timeout.map(|n| n.0),
        })
    }

    fn condition(&self, text: &Text) -> Result<Condition, ConfigError> {
        let condition: Condition = text
            .value
            .parse()
            .map_err(|why| self.source.error(text.referenced, &format!("{why}")))?;
        self.require_known(condition.variables(), text.referenced)?;
        Ok(condition)
    }

    fn require_known<'a>(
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
