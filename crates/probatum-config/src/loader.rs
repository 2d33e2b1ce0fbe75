//! Finds the files, and keeps the user's decisions: what is trusted, which provider, and what a project is granted.

mod lasting_grants;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use probatum_core::{Check, Digest, Extension, Flow, HostPattern, ProviderSettings};
use tempfile::NamedTempFile;

use crate::extensions::{BuiltInTools, KnownTools};
use crate::layer::{
    Layer, apply_provider, fold, named_provider, overrule_models, resolve_provider,
};
use crate::path::with_links_followed;
use crate::provider::ProviderId;
use crate::source::{SourceFile, absolute, refuse_misnamed};
use crate::{
    CheckSource, Config, ConfigError, Flags, ProjectFile, Result, extensions, init_file,
    trust_summary,
};

/// The name of a project's own config file.
pub const FILE_NAME: &str = "probatum.yaml";

/// Where one project's config comes from.
#[derive(Debug, Clone)]
pub struct Loader {
    /// Absolute.
    pub project: PathBuf,
    /// It need not exist.
    pub user_file: PathBuf,
    /// The private state directory, which exists.
    pub state: PathBuf,
    pub built_in_tools: BuiltInTools,
}

impl Loader {
    /// The flags over the project's file, or the one they name, over the user's.
    pub fn load(&self, flags: &Flags) -> Result<Config> {
        self.load_from(flags, || SourceFile::find(&self.project.join(FILE_NAME)))
    }

    /// As [`Self::load`], were `content` what the project's file holds. `None` stands for no file.
    pub fn load_as_if(&self, flags: &Flags, content: Option<Vec<u8>>) -> Result<Config> {
        let path = self.project.join(FILE_NAME);
        self.load_from(flags, || content.map(|bytes| SourceFile::new(&path, bytes)).transpose())
    }

    fn load_from(
        &self,
        flags: &Flags,
        project_file: impl FnOnce() -> Result<Option<SourceFile>>,
    ) -> Result<Config> {
        let top = flags.to_layer(&self.project, self.built_in_tools)?;
        let user = self.user_layer()?;
        let known = [&user.extensions[..], &top.extensions].concat();
        let project = match &flags.config {
            Some(path) => Some(self.named_layer(path, &known)?),
            None => match self.read_project(project_file()?, &user, &known)? {
                Some((file, _)) if !file.trusted => return Err(ConfigError::Untrusted(file)),
                found => found.map(|(_, layer)| layer),
            },
        };
        let layers: Vec<_> = [&user].into_iter().chain(&project).chain([&top]).collect();
        let mut config = fold(&layers);
        config.guard.require_test = flags.require_test;
        config.project_file = self.project_file_hash();
        self.add_lasting_grants(&mut config)?;
        flags.add_judging(&mut config, &layers)?;
        if flags.read_only {
            config.make_read_only();
        }
        if matches!(&config.team.flow, Some(Flow::Loop(terms)) if terms.verifier.is_none())
            && !matches!(&config.checks, CheckSource::Declared(checks) if !checks.is_empty())
        {
            let why = "`checks: true` needs a check; declare one under `checks`, or pass --check";
            return Err(ConfigError::in_setting("loop.verify", why));
        }
        if let Some(unnamed) = config.provider.take_if(|provider| provider.id.is_empty()) {
            config.provider = self.with_remembered_id(unnamed)?;
        }
        Ok(config)
    }

    /// A run's recorded config under the flags of a resume. They, a file that they name, or else the project's if that
    /// has changed, can change its model, permissions and bounds. What the run is judged by stays as it was, but for more waivers.
    pub fn amend(&self, recorded: Config, flags: &Flags) -> Result<Config> {
        let top = flags.to_layer(&self.project, self.built_in_tools)?;
        let known = [&recorded.extensions[..], &top.extensions].concat();
        let mut config = recorded.clone();
        let file = match &flags.config {
            Some(path) => Some(self.named_layer(path, &known)?),
            None => self.changed_project_layer(&mut config, &known)?,
        };
        let layers: Vec<_> = file.iter().chain([&top]).collect();
        let provider = config.provider.get_or_insert_default();
        match named_provider(&layers).filter(|id| *id != provider.id) {
            // Another provider takes nothing over from the recorded one, least of all its host and key.
            Some(_) => {
                *provider = resolve_provider(&[&[&self.user_layer()?], &layers[..]].concat())
            }
            None => apply_provider(&layers, provider),
        }
        config.provider.take_if(|provider| provider.id.is_empty());
        overrule_models(&mut config.team, &layers);
        layers.iter().for_each(|layer| layer.apply(&mut config));
        extensions::require_functions(&config.extensions, &top.extensions)?;
        self.add_lasting_grants(&mut config)?;
        let Config { checks, outputs, guard, profile, .. } = recorded;
        let commands = |source: &CheckSource| match source {
            CheckSource::Declared(checks) => {
                Vec::from_iter(checks.iter().map(|it| it.command.clone()))
            }
            _ => Vec::new(),
        };
        if commands(&config.checks) != commands(&checks) {
            config.notes.push(
                "a run keeps the checks that it began with; start a new run to use the config's"
                    .into(),
            );
        }
        let mut config = Config { checks, outputs, guard, profile, ..config };
        let user = flags.challenge_model.as_ref().map(|_| self.user_layer()).transpose()?;
        flags.add_judging(&mut config, &Vec::from_iter(user.iter().chain(layers)))?;
        Ok(config)
    }

    /// The project's file, if it has changed since `config` was made and is trusted as it is now.
    fn changed_project_layer(
        &self,
        config: &mut Config,
        known: &[Extension],
    ) -> Result<Option<Layer>> {
        let (path, hash) = (self.project.join(FILE_NAME), self.project_file_hash());
        // Version 0.1.0 kept no hash.
        let is_as_before = hash == config.project_file
            || config.project_file.is_none() && config.files.contains(&path);
        if hash.is_none() || is_as_before {
            return Ok(None);
        }
        if read_record(&self.record_in("trusted"))? != hash.map(|hash| hash.to_string()) {
            config.notes.push(format!(
                "{} has changed and is not trusted, so it is not used; read it, run `probatum trust`, and resume",
                path.display()
            ));
            return Ok(None);
        }
        config.project_file = hash;
        let file = self.read_project(SourceFile::find(&path)?, &self.user_layer()?, known)?;
        Ok(file.filter(|(file, _)| file.trusted).map(|(_, layer)| layer))
    }

    fn project_file_hash(&self) -> Option<Digest> {
        Some(Digest::of(SourceFile::read(&self.project.join(FILE_NAME)).ok()?.raw))
    }

    /// The project's `probatum.yaml`, if it has one, trusted or not.
    pub fn project_file(&self) -> Result<Option<ProjectFile>> {
        let user = self.user_layer()?;
        let source = SourceFile::find(&self.project.join(FILE_NAME))?;
        Ok(self.read_project(source, &user, &user.extensions)?.map(|(file, _)| file))
    }

    /// Trusts the text that was read, whatever the file holds by now, in place of any earlier text.
    pub fn trust(&self, file: &ProjectFile) -> Result<()> {
        self.trust_text(&file.text)
    }

    /// Writes a new `probatum.yaml` with these checks, and trusts it. `hosts` are offered in a comment.
    pub fn init(&self, checks: &[Check], hosts: &[HostPattern]) -> Result<PathBuf> {
        let path = self.project.join(FILE_NAME);
        refuse_misnamed(&path)?;
        let source = SourceFile::new(&path, init_file::render(checks, hosts).into_bytes())?;
        self.parse(&source, &[])?;
        let mut file = File::create_new(&path).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => ConfigError::Exists(path.clone()),
            _ => ConfigError::io("write", &path)(cause),
        })?;
        if let Err(cause) = file.write_all(source.raw.as_bytes()) {
            // Half a file would block the next attempt. The error to report is the first one.
            fs::remove_file(&path).ok();
            return Err(ConfigError::io("write", &path)(cause));
        }
        self.trust_text(&source.raw)?;
        Ok(path)
    }

    /// Keeps the user's choice for every later [`Loader::load`] in which no layer names a provider.
    pub fn remember_provider(&self, id: &str) -> Result<()> {
        let id = ProviderId::try_from(id.to_owned())
            .map_err(|why| ConfigError::in_setting("provider", why))?;
        write_record(&self.provider_record(), &id.0)
    }

    fn parse(&self, source: &SourceFile, extensions: &[Extension]) -> Result<Layer> {
        Layer::parse(
            source,
            &self.project,
            KnownTools { built_in: self.built_in_tools, extensions },
        )
    }

    fn named_layer(&self, path: &Path, known: &[Extension]) -> Result<Layer> {
        self.parse(&SourceFile::read(&absolute(path)?)?, known)
    }

    fn user_layer(&self) -> Result<Layer> {
        let Some(source) = SourceFile::find(&absolute(&self.user_file)?)? else {
            return Ok(Layer::default());
        };
        let mut layer = self.parse(&source, &[])?;
        // An empty list here would switch detection off in every project.
        if layer.declared_checks().is_empty() {
            layer.checks = None;
        }
        Ok(layer)
    }

    fn read_project(
        &self,
        source: Option<SourceFile>,
        user: &Layer,
        known: &[Extension],
    ) -> Result<Option<(ProjectFile, Layer)>> {
        let Some(source) = source else {
            return Ok(None);
        };
        let layer = self.parse(&source, known)?;
        let file = ProjectFile {
            trusted: read_record(&self.record_in("trusted"))?
                == Some(Digest::of(&source.raw).to_string()),
            powers: trust_summary::describe(user, &layer),
            path: source.path,
            text: source.raw,
        };
        Ok(Some((file, layer)))
    }

    fn with_remembered_id(&self, settings: ProviderSettings) -> Result<Option<ProviderSettings>> {
        // The user chose a provider's own host and key, so neither may be swapped under that choice.
        let signs_in = settings.token_command.is_some() || !settings.secret_variables().is_empty();
        if settings.base_url.is_some() || signs_in {
            let given = match &settings {
                ProviderSettings { base_url: Some(_), .. } => "a base URL",
                ProviderSettings { api_key_env: Some(_), .. } => "apiKeyEnv",
                _ => "a token or a secret header",
            };
            let message = format!(
                "{given} is set, but no provider is named; set `provider.id` or pass \
                --model PROVIDER/MODEL (with a base URL, any name will do, as in local/qwen3)"
            );
            return Err(ConfigError::in_setting("provider", &message));
        }
        // A damaged record is ignored, so the user is asked again.
        let id = read_record(&self.provider_record())?.and_then(|id| ProviderId::try_from(id).ok());
        Ok(id.map(|ProviderId(id)| ProviderSettings { id, ..settings }))
    }

    fn trust_text(&self, text: &str) -> Result<()> {
        write_record(&self.record_in("trusted"), &Digest::of(text).to_string())
    }

    /// The project's own file in a directory of the state.
    fn record_in(&self, directory: &str) -> PathBuf {
        let project = Digest::of(with_links_followed(&self.project).as_os_str().as_encoded_bytes());
        self.state.join(directory).join(project.to_string())
    }

    fn provider_record(&self) -> PathBuf {
        self.state.join("provider")
    }
}

fn read_record(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ConfigError::io("read", path)(cause)),
    }
}

/// Replaces a one-line record, all at once.
fn write_record(path: &Path, line: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(directory)?;
        let mut file = NamedTempFile::new_in(directory)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(ConfigError::io("write", path))
}
