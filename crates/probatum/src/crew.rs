//! Gives a config's agents their models and their tools.

use probatum_agent::{Crew, Member};
use probatum_config::Config;
use probatum_core::AgentSettings;
use probatum_gate::Catalogue;
use probatum_model::Model;

use crate::failure::Failure;
use crate::setup;

/// The agents that a run can use, with their models. They get their tools once the run is open.
pub(crate) fn hire(config: &Config) -> Result<Crew, Failure> {
    let member = |agent: &AgentSettings| Ok(member(agent.clone(), setup::model(config, agent)?));
    let (team, flow) = (&config.team, config.team.flow.clone());
    let others = team.working().skip(1).map(member).collect::<Result<_, Failure>>()?;
    Ok(Crew { default: member(&team.default)?, others, flow })
}

pub(crate) fn member(settings: AgentSettings, model: Box<dyn Model>) -> Member {
    Member { settings, model, tools: Catalogue::default() }
}

pub(crate) fn equip(mut crew: Crew, all: &Catalogue) -> Crew {
    for member in crew.others.iter_mut().chain([&mut crew.default]) {
        member.tools = probatum_tools::for_agent(all, &member.settings, crew.flow.is_some());
    }
    crew
}
