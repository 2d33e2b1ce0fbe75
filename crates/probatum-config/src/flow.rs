//! The `workflow` and `loop` keys. Every name in them is checked when the file loads.

mod scope;
mod verified_loop;
mod workflow;

use std::collections::HashSet;

use probatum_core::{AgentSettings, Flow};
use scope::Scope;
use serde_saphyr::Spanned;
pub(crate) use verified_loop::LoopKeys;
pub(crate) use workflow::StepKeys;

use crate::Result;
use crate::source::SourceFile;

pub(crate) fn parse(
    workflow: Option<&Spanned<Vec<StepKeys>>>,
    verified_loop: Option<&Spanned<LoopKeys>>,
    agents: &[AgentSettings],
    source: &SourceFile,
) -> Result<Option<Flow>> {
    let variables = ["prompt".to_owned()].into();
    let scope = Scope { source, agents, variables, step_ids: HashSet::new() };
    match (workflow, verified_loop) {
        (Some(_), Some(second)) => {
            Err(source.error(second, "a config has `workflow` or `loop`, not both; remove one"))
        }
        (Some(steps), None) => Ok(Some(Flow::Workflow(workflow::parse(steps, scope)?))),
        (None, Some(terms)) => Ok(Some(Flow::Loop(Box::new(terms.value.parse(scope)?)))),
        (None, None) => Ok(None),
    }
}
