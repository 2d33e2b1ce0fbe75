//! A config's agents, ready to work.

use std::sync::Arc;

use probatum_core::{AgentSettings, Flow};
use probatum_gate::Catalogue;
use probatum_model::Model;

pub struct Agents {
    /// It does the whole task where there is no flow.
    pub default: ConfiguredAgent,
    pub others: Vec<ConfiguredAgent>,
    pub flow: Option<Flow>,
    /// It tries to write a test that a proven change fails.
    pub challenger: Option<ConfiguredAgent>,
}

pub struct ConfiguredAgent {
    pub settings: AgentSettings,
    pub model: Arc<dyn Model>,
    pub tools: Catalogue,
}

impl ConfiguredAgent {
    /// The name of a challenger, which no config can give an agent of its own.
    pub const CHALLENGER: &str = "the challenger";
    /// Nor can it give this one.
    pub(crate) const DELEGATE: &str = "a delegate";

    /// It gets its tools once the run is open.
    pub fn new(settings: &AgentSettings, model: Box<dyn Model>) -> Self {
        Self { settings: settings.clone(), model: model.into(), tools: Catalogue::default() }
    }
}

impl Agents {
    /// The config has checked every name.
    pub(crate) fn configured(&self, name: &str) -> &ConfiguredAgent {
        self.others
            .iter()
            .chain(&self.challenger)
            .find(|configured| configured.settings.name == name)
            .unwrap_or(&self.default)
    }
}
