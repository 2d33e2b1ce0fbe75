//! One source of settings, and how several fold into one config.

use std::path::{Path, PathBuf};

use probatum_core::{Check, Extension, Grants, ProviderSettings, Team};

use crate::extensions::KnownTools;
use crate::keys::Keys;
use crate::merge_rules::{add, set};
use crate::source::SourceFile;
use crate::{CheckSource, Config, Result, checks, extensions, path, provider, sandbox, team, yaml};

/// A file or the flags, validated.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) file: Option<PathBuf>,
    pub(crate) keys: Keys,
    /// `None` keeps the lower layer's checks.
    pub(crate) checks: Option<CheckSource>,
    pub(crate) outputs: Option<Vec<PathBuf>>,
    pub(crate) team: Option<Team>,
    pub(crate) extensions: Vec<Extension>,
    pub(crate) grants: Grants,
}

impl Layer {
    /// The file may name the tools and servers `below` it, as well as its own.
    pub(crate) fn parse(
        source: &SourceFile,
        project: &Path,
        below: KnownTools<'_>,
    ) -> Result<Self> {
        let keys: Keys = yaml::parse(source)?.unwrap_or_default();
        let extensions =
            extensions::parse(keys.tools.as_deref(), keys.mcp.as_ref(), below.built_in, source)?;
        let known = KnownTools { extensions: &[below.extensions, &extensions].concat(), ..below };
        let rules = keys.permissions.iter().flat_map(|keys| [&keys.allow, &keys.deny]);
        for rule in rules.flatten().flatten() {
            if let Some(tool) = rule.value.tool() {
                known.require(tool).map_err(|why| source.error(rule, &why))?;
            }
        }
        let checks =
            keys.checks.as_ref().map(|entries| checks::from_file(entries, source, project));
        let output =
            |typed| source.convert(typed, |typed: &String| path::output(project, typed.as_ref()));
        let outputs =
            keys.outputs.as_ref().map(|all| all.iter().map(output).collect::<Result<_>>());
        let grants = keys.sandbox.as_ref().map(|sandbox| sandbox.to_grants(source, project));
        Ok(Self {
            file: Some(source.path.clone()),
            checks: checks.transpose()?.map(CheckSource::Declared),
            outputs: outputs.transpose()?,
            team: team::parse(&keys, known, source)?,
            extensions,
            grants: grants.transpose()?.unwrap_or_default(),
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
        extensions::apply(&self.extensions, &mut to.extensions);
        add(&mut to.files, &self.file);
        add(&mut to.guard.patterns, self.keys.guard.iter().flatten().map(|pattern| &pattern.0));
        if let Some(permissions) = &self.keys.permissions {
            permissions.apply(&mut to.permissions);
        }
        sandbox::apply(&self.grants, &mut to.grants);
        if let Some(sandbox) = &self.keys.sandbox {
            sandbox.apply_limits(&mut to.resources);
        }
        if let Some(runtime) = &self.keys.runtime {
            runtime.apply(&mut to.limits);
        }
        if let Some(quality) = &self.keys.quality {
            quality.apply(to);
        }
    }
}

/// The highest layer's team. A higher layer that chooses the provider or the model does so for every agent.
fn team(layers: &[&Layer], provider: &str) -> Team {
    let Some(index) = layers.iter().rposition(|layer| layer.team.is_some()) else {
        return Team::default();
    };
    let mut team = layers[index].team.clone().unwrap_or_default();
    if let Some(file) = layers[index].file.as_ref().filter(|_| provider == provider::SCRIPTED) {
        team::anchor_scripts(&mut team, file);
    }
    overrule_models(&mut team, &layers[index + 1..]);
    team
}

pub(crate) fn overrule_models(team: &mut Team, higher: &[&Layer]) {
    let mut providers = higher.iter().flat_map(|layer| &layer.keys.provider);
    if providers.any(|keys| keys.id.is_some() || keys.model.is_some()) {
        team.agents_mut().for_each(|agent| agent.model = None);
    }
}

/// Folds the layers, lowest first. The provider's id is empty if no layer names one.
pub(crate) fn fold(layers: &[&Layer]) -> Config {
    let provider = resolve_provider(layers);
    let mut config =
        Config { team: team(layers, &provider.id), provider: Some(provider), ..Config::default() };
    for layer in layers {
        layer.apply(&mut config);
    }
    config
}

/// The settings of the provider that the highest layer names. The id is empty if none names one.
///
/// A block belongs to the provider that it names, else to the nearest one named below it, else to
/// the nearest above. Blocks that belong to another provider are left out, so that no key reaches another's host.
pub(crate) fn resolve_provider(layers: &[&Layer]) -> ProviderSettings {
    let mut settings =
        ProviderSettings { id: named_provider(layers).unwrap_or_default(), ..Default::default() };
    apply_provider(layers, &mut settings);
    settings
}

/// The provider that the highest layer names.
pub(crate) fn named_provider(layers: &[&Layer]) -> Option<String> {
    layers.iter().rev().find_map(id_in)
}

fn id_in(layer: &&Layer) -> Option<String> {
    Some(layer.keys.provider.as_ref()?.id.as_ref()?.0.clone())
}

pub(crate) fn apply_provider(layers: &[&Layer], settings: &mut ProviderSettings) {
    let (chosen, mut owner) = (named_provider(layers), layers.iter().find_map(id_in));
    for layer in layers {
        owner = id_in(layer).or(owner);
        if let Some(provider) = layer.keys.provider.as_ref().filter(|_| owner == chosen) {
            provider.apply(layer.file.as_deref(), settings);
        }
        if let Some(options) = &layer.keys.options {
            options.apply(settings);
        }
    }
}
