//! The grants that a person has given a project for good. They lie in the state directory, so no project can bring its own.

use probatum_core::{Grants, Network};

use super::{Loader, read_record, write_record};
use crate::merge_rules::add;
use crate::{Config, ConfigError, Result, sandbox};

const DIRECTORY: &str = "granted";

impl Loader {
    pub fn lasting_grants(&self) -> Result<Grants> {
        let path = self.record_in(DIRECTORY);
        let damaged =
            |_| ConfigError::in_file(&path, None, "this record of grants is damaged; remove it");
        read_record(&path)?
            .map_or(Ok(Grants::default()), |text| serde_json::from_str(&text).map_err(damaged))
    }

    pub fn set_lasting_grants(&self, grants: &Grants) -> Result<()> {
        let path = self.record_in(DIRECTORY);
        let text = serde_json::to_string(grants)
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
