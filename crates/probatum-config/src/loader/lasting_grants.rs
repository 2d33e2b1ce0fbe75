//! The grants and the allow rules that a person has given a project for good. They lie in the state directory, so no project can bring its own.

use probatum_core::{Grants, Network, Rule};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Loader, read_record, write_record};
use crate::merge_rules::add;
use crate::{Config, ConfigError, Result, sandbox};

const GRANTS: &str = "granted";
const RULES: &str = "allowed";

impl Loader {
    pub fn lasting_grants(&self) -> Result<Grants> {
        self.read_lasting(GRANTS)
    }

    pub fn set_lasting_grants(&self, grants: &Grants) -> Result<()> {
        self.write_lasting(GRANTS, grants)
    }

    /// They are no part of a config, so that taking one back holds at once, also for a run that is under way.
    pub fn lasting_rules(&self) -> Result<Vec<Rule>> {
        self.read_lasting(RULES)
    }

    pub fn set_lasting_rules(&self, rules: &[Rule]) -> Result<()> {
        self.write_lasting(RULES, rules)
    }

    fn read_lasting<T: DeserializeOwned + Default>(&self, directory: &str) -> Result<T> {
        let path = self.record_in(directory);
        let damaged =
            |_| ConfigError::in_file(&path, None, "this record of grants is damaged; remove it");
        read_record(&path)?
            .map_or(Ok(T::default()), |text| serde_json::from_str(&text).map_err(damaged))
    }

    fn write_lasting(&self, directory: &str, value: impl Serialize) -> Result<()> {
        let path = self.record_in(directory);
        let text = serde_json::to_string(&value)
            .map_err(|error| ConfigError::io("write", &path)(error.into()))?;
        write_record(&path, &text)
    }

    pub(super) fn add_lasting_grants(&self, config: &mut Config) -> Result<()> {
        let mut grants = self.lasting_grants()?;
        // A path that has gone since is no reason to refuse a run.
        grants.writable.retain(|path| path.parent().is_some_and(|parent| parent.is_dir()));
        sandbox::apply(&grants, &mut config.grants);
        if config.permissions.network != Network::Deny {
            add(&mut config.permissions.hosts, &grants.hosts);
        }
        Ok(())
    }
}
