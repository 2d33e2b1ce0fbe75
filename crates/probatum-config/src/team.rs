//! Builds a team from `agents`, `defaultAgent` and the `workflow` or the `loop`, which all come from one file.

use std::path::Path;

use probatum_core::Team;

use crate::agents::{AgentKeys, position};
use crate::extensions::KnownTools;
use crate::keys::Keys;
use crate::source::SourceFile;
use crate::{Result, flow};

/// `None` where the file says nothing of agents.
pub(crate) fn parse(
    keys: &Keys,
    known_tools: KnownTools<'_>,
    source: &SourceFile,
) -> Result<Option<Team>> {
    let Keys { agents, default_agent, workflow, verified_loop, .. } = keys;
    if agents.is_none() && default_agent.is_none() && workflow.is_none() && verified_loop.is_none()
    {
        return Ok(None);
    }
    let agent = |(name, agent): (&String, &Option<AgentKeys>)| {
        agent.as_ref().unwrap_or(&AgentKeys::default()).to_settings(name, source, known_tools)
    };
    let mut agents = agents.iter().flatten().map(agent).collect::<Result<Vec<_>, _>>()?;
    if agents.is_empty() {
        agents.push(Team::default().default);
    }
    let default = match default_agent {
        Some(name) => source.convert(name, |name| position(&agents, name))?,
        None => agents.iter().position(|agent| agent.name == "main").unwrap_or(0),
    };
    agents[..=default].rotate_right(1);
    let flow = flow::parse(workflow.as_ref(), verified_loop.as_ref(), &agents, source)?;
    Ok(Some(Team { default: agents.remove(0), others: agents, flow }))
}

/// Makes each agent's script a path that holds from any directory.
pub(crate) fn anchor_scripts(team: &mut Team, file: &Path) {
    for script in team.agents_mut().filter_map(|agent| agent.model.as_mut()) {
        *script = file.with_file_name(&*script).display().to_string();
    }
}
