//! One source of settings, and how several fold into one config.

use std::path::{Path, PathBuf};

use probatum_core::Check;

use crate::keys::{Keys, add, set};
use crate::source::Source;
use crate::{CheckSource, Config, ConfigError, checks, path, provider, yaml};

/// A file or the flags, validated.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) file: Option<PathBuf>,
    pub(crate) keys: Keys,
    /// `None` leaves the lower layer's in place.
    pub(crate) checks: Option<CheckSource>,
    pub(crate) outputs: Option<Vec<PathBuf>>,
}

impl Layer {
    pub(crate) fn parse(source: &Source, project: &Path) -> Result<Self, ConfigError> {
        let keys = yaml::parse(source)?;
        let checks =
            keys.checks.as_ref().map(|entries| checks::from_file(entries, source, project));
        let outputs = keys.outputs.as_ref().map(|outputs| {
            let paths = outputs.iter().map(|output| {
                path::output(project, Path::new(&output.value))
                    .map_err(|why| source.error(output.referenced, why))
            });
            paths.collect::<Result<_, _>>()
        });
        Ok(Self {
            file: Some(source.path.clone()),
            checks: checks.transpose()?.map(CheckSource::Declared),
            outputs: outputs.transpose()?,
            keys,
        })
    }

    pub(crate) fn declared_checks(&self) -> &[Check] {
        match &self.checks {
            Some(CheckSource::Declared(checks)) => checks,
            _ => &[],
        }
    }

    pub(crate) fn apply(&self, to: &mut Config) {
        set(&mut to.checks, self.checks.clone());
        // A file's outputs replace those below it. The flags' join them.
        if self.outputs.is_some() && self.file.is_some() {
            to.outputs.clear();
        }
        add(&mut to.outputs, self.outputs.iter().flatten());
        add(&mut to.files, &self.file);
        add(&mut to.guard.patterns, self.keys.guard.iter().flatten().map(|pattern| &pattern.0));
        if let Some(permissions) = &self.keys.permissions {
            permissions.apply(&mut to.permissions);
        }
        if let Some(runtime) = &self.keys.runtime {
            runtime.apply(&mut to.limits);
        }
        if let Some(quality) = &self.keys.quality {
            quality.apply(&mut to.profile);
        }
    }
}

/// Folds the layers, lowest first. The provider's id is empty if no layer names one.
pub(crate) fn fold(layers: &[&Layer]) -> Config {
    let mut config = Config { provider: Some(provider::resolve(layers)), ..Config::default() };
    for layer in layers {
        layer.apply(&mut config);
    }
    config
}
