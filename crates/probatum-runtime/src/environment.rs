//! What a process knows of its surroundings. The binary reads it once, so that no library has to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use probatum_core::{ContentStore, RunState, Secrets, is_secret_name};
use probatum_exec::HostEnvironment;
use probatum_model::{KNOWN_PROVIDERS, KnownProvider, parts_of_header};
use probatum_store::Store;
use probatum_workspace::{SecretFiles, Workspace};

use crate::grants::secret_variables;
use crate::recorded::config_of;

// Their names mark these two as secrets, so no command gets them.
pub(crate) const SIGNING_KEY: &str = "PROBATUM_SIGNING_KEY";
pub const TOKEN: &str = "PROBATUM_TOKEN";

pub struct Environment {
    /// The binary, the home directory and the variables.
    pub host: HostEnvironment,
    pub temp_dir: PathBuf,
    /// Git's global excludes file.
    pub user_ignores: Option<PathBuf>,
    /// Absent where there is neither a home directory nor `PROBATUM_HOME`.
    pub own_files: Option<StateAndConfigPaths>,
    /// Shows the user a line that belongs to no run.
    pub notify: fn(&str),
    /// Opened when it is first needed.
    pub store: OnceLock<Arc<Store>>,
}

/// As they were named. Neither need exist.
#[derive(Clone)]
pub struct StateAndConfigPaths {
    pub state: PathBuf,
    pub user_config: PathBuf,
}

impl Environment {
    pub fn raw_variable(&self, name: &str) -> Option<&OsStr> {
        let is_named =
            |known: &OsStr| known == name || cfg!(windows) && known.eq_ignore_ascii_case(name);
        self.host.env.iter().find(|(known, _)| is_named(known)).map(|(_, value)| &**value)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.raw_variable(name)?.to_str().map(str::to_owned)
    }

    /// Those that are text.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let text = |text: &OsStr| text.to_str().map(str::to_owned);
        self.host.env.iter().filter_map(move |(name, value)| text(name).zip(text(value)))
    }

    /// The secrets in the environment. `declared` names the variables that hold one whatever they are called.
    pub fn secrets(&self, declared: &[String]) -> Secrets {
        // A variable with a secret's name often just says where one is kept.
        let is_a_path = |value: &str| Path::new(value).is_absolute() && Path::new(value).exists();
        let secrets = Secrets::default();
        for (name, value) in self.variables() {
            if declared.contains(&name) {
                parts_of_header(&value).for_each(|part| secrets.learn_declared(&name, part));
            } else if !is_secret_name(&name) || !is_a_path(value.trim()) {
                secrets.learn_variable(&name, &value);
            }
        }
        secrets
    }

    /// What to mask in anything that is shown of a recorded run.
    pub fn secrets_of(&self, run: &RunState, content: &dyn ContentStore) -> Secrets {
        // A record whose config is gone can still be shown.
        let config = run.terms.as_ref().and_then(|terms| config_of(terms, content).ok());
        let granted = run.terms.iter().flat_map(|terms| &terms.grants.env).map(ToString::to_string);
        let secrets =
            self.secrets(&Vec::from_iter(config.iter().flat_map(secret_variables).chain(granted)));
        if let Some(terms) = &run.terms {
            let project = Path::new(terms.project.as_str());
            SecretFiles::learn_once(project, &secrets);
            let words = Workspace::open(project).map(|it| it.words_among(secrets.plain_values()));
            secrets.treat_as_ordinary(words.unwrap_or_default());
        }
        secrets
    }

    pub fn providers_with_keys(&self) -> Vec<&'static KnownProvider> {
        let is_set = |name: &&str| self.variable(name).is_some_and(|key| !key.trim().is_empty());
        KNOWN_PROVIDERS.iter().filter(|known| known.key_variables.iter().any(is_set)).collect()
    }
}
