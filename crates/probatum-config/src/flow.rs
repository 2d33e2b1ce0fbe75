//! The `workflow` and `loop` keys. Every name in them is checked when the file loads.

mod scope;
mod verified_loop;
mod workflow;

use probatum_core::{AgentSettings, Flow};
use scope::Scope;
use serde_saphyr::Spanned;
pub(crate) use verified_loop::LoopKeys;
pub(crate) use workflow::StepKeys;

use crate::ConfigError;
use crate::source::SourceFile;

pub(crate) fn parse(
    workflow: Option<&Spanned<Vec<StepKeys>>>,
    verified_loop: Option<&Spanned<LoopKeys>>,
    agents: &[AgentSettings],
    source: &SourceFile,
) -> Result<Option<Flow>, ConfigError> {
    let scope = Scope { source, agents, variables: ["prompt".to_owned()].into() };
    Ok(match (workflow, verified_loop) {
        (Some(_), Some(second)) => {
            return Err(source.error(
                second.referenced,
                "a config has `workflow` or `loop`, not both; remove one",
            ));
        }
        (Some(steps), None) => Some(Flow::Workflow(workflow::parse(steps, scope)?)),
        (None, Some(terms)) => Some(Flow::Loop(Box::new(terms.value.parse(scope)?))),
        (None, None) => None,
    })
}
