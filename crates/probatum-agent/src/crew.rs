//! A config's agents, ready to work.

use probatum_core::{AgentSettings, Flow};
use probatum_gate::Catalogue;
use probatum_model::Model;

pub struct Crew {
    /// It does the whole task where there is no flow.
    pub default: Member,
    pub others: Vec<Member>,
    pub flow: Option<Flow>,
}

pub struct Member {
    pub settings: AgentSettings,
    pub model: Box<dyn Model>,
    pub tools: Catalogue,
}

impl Crew {
    /// The config has checked every name.
    pub(crate) fn member(&self, name: &str) -> &Member {
        self.others.iter().find(|member| member.settings.name == name).unwrap_or(&self.default)
    }
}
