//! The result of folding all layers.

use std::path::PathBuf;

use probatum_core::{
    Check, Digest, Extension, Grants, GuardSettings, Limits, Permissions, Profile,
    ProviderSettings, ResourceLimits, Team, Worktree,
};
use serde::{Deserialize, Serialize};

/// The settings of all layers, folded. It is stored with each run, so a new field needs a default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// `None` until some layer names a provider, or one is remembered.
    pub provider: Option<ProviderSettings>,
    pub team: Team,
    pub checks: CheckSource,
    /// Normalised, and relative to the project.
    pub outputs: Vec<PathBuf>,
    pub guard: GuardSettings,
    /// Whether a second agent tries to write a test that a proven change fails.
    #[serde(default)]
    pub challenge: bool,
    /// That agent's provider, where it is not the run's.
    #[serde(default)]
    pub challenger: Option<ProviderSettings>,
    pub permissions: Permissions,
    /// Custom tools, functions and MCP servers.
    pub extensions: Vec<Extension>,
    pub grants: Grants,
    #[serde(default)]
    pub resources: ResourceLimits,
    pub limits: Limits,
    pub profile: Profile,
    pub min_pass_rate: Option<f64>,
    /// The config files that were used, lowest layer first.
    pub files: Vec<PathBuf>,
    /// A hash of the project's own file, used or not, by which a resume tells that it has changed.
    #[serde(default)]
    pub project_file: Option<Digest>,
    /// What the user should be told of how the config was put together.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// Set when a run is given a worktree, never by a layer. The other fields still refer to the original checkout.
    pub worktree: Option<Worktree>,
}

impl Config {
    /// A run that changes nothing has nothing to check, produce or prove.
    pub(crate) fn make_read_only(&mut self) {
        self.permissions.read_only = true;
        self.checks = CheckSource::Declared(Vec::new());
        (self.outputs, self.profile) = (Vec::new(), Profile::Standard);
    }
}

/// Where a run's checks come from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckSource {
    /// Nothing declares any, so the project's test command is to be detected.
    #[default]
    Detect,
    /// Empty for `checks: []`.
    Declared(Vec<Check>),
    /// `--no-check`.
    Waived,
}
