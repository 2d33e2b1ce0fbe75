//! The terms of a host's sessions. What a session may do comes from the config as it is now, and what it is judged by
//! from its record.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_config::{Config, FILE_NAME, Flags};
use probatum_core::{Cancel, Digest, Place, Policy, Profile, RunId};

use crate::failure::Failure;
use crate::project::Project;
use crate::{
    Catalogue, Environment, Frontend, OpenRun, RunBuilder, RunRecorder, Work, configured_tools,
    preflight,
};

#[derive(Clone)]
pub struct SessionOpener {
    pub environment: Arc<Environment>,
    pub flags: Flags,
    /// It watches every session.
    pub frontend: Arc<dyn Frontend>,
}

pub struct NewSession<'a> {
    pub root: &'a Path,
    pub directory: &'a Path,
    pub in_worktree: bool,
    pub instruction: &'a str,
    /// What the host calls itself.
    pub host: &'a str,
    /// The id that the run is to have, if the caller has chosen one.
    pub id: Option<RunId>,
}

/// Why no work can be done in a directory.
pub enum EntryRefused {
    /// The project's rules keep a host out of it.
    Closed,
    /// The cause, in words for the owner.
    Unready(String),
}

/// A directory that may be entered.
struct AdmittedDirectory {
    project: Project,
    config: Config,
    root: PathBuf,
    /// Empty for the root itself.
    subfolder: PathBuf,
    /// No session calls a model, but no command may have a model's key either.
    key_variables: Vec<String>,
}

impl From<Failure> for EntryRefused {
    fn from(failure: Failure) -> Self {
        Self::Unready(failure.to_string())
    }
}

fn load(project: &Project, flags: &Flags) -> Result<Config, Failure> {
    Ok(project.loader()?.load(flags)?)
}

impl SessionOpener {
    fn enter(&self, root: &Path, directory: &Path) -> Result<AdmittedDirectory, EntryRefused> {
        let keys_of = |config: &Config| {
            Vec::from_iter(config.provider.iter().flat_map(|it| it.secret_variables()))
        };
        let subfolder = directory.strip_prefix(root).map_err(|_| EntryRefused::Closed)?.to_owned();
        let mut config = load(&self.project_at(root)?, &self.flags)?;
        let mut key_variables = keys_of(&config);
        let is_subfolder = directory != root;
        if is_subfolder && !self.may_enter(root, &subfolder, &config) {
            return Err(EntryRefused::Closed);
        }
        let project = self.project_at(directory)?;
        if is_subfolder {
            let flags = Flags {
                config: None,
                checks: Vec::new(),
                outputs: Vec::new(),
                ..self.flags.clone()
            };
            let own = load(&project, &flags)?;
            key_variables.extend(keys_of(&own));
            config = for_subfolder(config, own);
        }
        Ok(AdmittedDirectory { project, config, root: root.to_owned(), subfolder, key_variables })
    }

    /// What the rules are in `directory` now.
    pub fn policy(&self, root: &Path, directory: &Path) -> Result<Policy, EntryRefused> {
        let AdmittedDirectory { config, subfolder, .. } = self.enter(root, directory)?;
        Ok(Policy { subfolder, ..self.policy_in(directory, &config) })
    }

    /// Refuses a project in which no session could begin. Returns the tools that its config adds.
    pub fn check(&self, project: &Project) -> Result<Catalogue, Failure> {
        let config = load(project, &self.flags)?;
        preflight::require_programs(project, &preflight::checks(project, &config))?;
        configured_tools::add_commands(Catalogue::default(), &config)
    }

    /// Changes whenever the terms in `directory` do.
    pub fn revision(&self, root: &Path, directory: &Path) -> Result<Digest, EntryRefused> {
        let AdmittedDirectory { config, key_variables, .. } = self.enter(root, directory)?;
        Ok(Digest::of(serde_json::to_string(&(config, key_variables)).map_err(Failure::usage)?))
    }

    pub fn begin(&self, new: &NewSession<'_>) -> Result<OpenRun, EntryRefused> {
        let entered = self.enter(new.root, new.directory)?;
        if new.in_worktree && entered.config.permissions.read_only {
            return Err(Failure::usage("the server is read-only, so it makes no worktree").into());
        }
        let work =
            Work::Host { instruction: new.instruction.to_owned(), name: new.host.to_owned() };
        let mut builder = entered.project.new_run(entered.config.clone(), work);
        (builder.in_worktree, builder.id) = (new.in_worktree, new.id);
        self.open(builder, entered)
    }

    /// A recorded session, under the permissions that `root` has now.
    pub fn reopen(
        &self,
        recorder: RunRecorder,
        root: &Path,
        directory: &Path,
    ) -> Result<OpenRun, EntryRefused> {
        let entered = self.enter(root, directory)?;
        // The first terms, since a read-only server's resume must not make a session read-only for good.
        let first_terms = recorder.store().terms(recorder.id()).map_err(Failure::from)?;
        let was_read_only = first_terms.is_some_and(|terms| terms.read_only);
        let mut recorded = entered.project.recorded_in(recorder)?;
        let worktree = recorded.config.worktree.take();
        recorded.config = Config { worktree, ..judged_as(recorded.config, entered.config.clone()) };
        // It was given no checks, so it must never come to need them.
        recorded.config.permissions.read_only |= was_read_only;
        self.open(
            recorded.with_work(Work::Host { instruction: String::new(), name: String::new() }),
            entered,
        )
    }

    fn open(
        &self,
        mut builder: RunBuilder,
        entered: AdmittedDirectory,
    ) -> Result<OpenRun, EntryRefused> {
        let AdmittedDirectory { project, root, subfolder, key_variables, .. } = entered;
        // A custom tool's command is relative to the root, and only there is its program protected.
        builder.tools = (project.root != root).then(Catalogue::default);
        builder.adjust = Box::new(move |terms| {
            terms.policy.subfolder.clone_from(&subfolder);
            terms.policy.protected.push(root.join(FILE_NAME));
            terms.withheld.extend_from_slice(&key_variables);
            terms.secrets =
                project.environment.secrets(&[&*terms.withheld, &terms.grants.env].concat());
        });
        Ok(builder.open(Arc::clone(&self.frontend), Cancel::default())?)
    }

    fn policy_in(&self, project: &Path, config: &Config) -> Policy {
        Policy {
            worktree: None,
            permissions: config.permissions.clone(),
            project: project.to_owned(),
            subfolder: PathBuf::new(),
            private: probatum_exec::credential_stores(&self.environment.host),
            protected: Vec::new(),
        }
    }

    fn may_enter(&self, root: &Path, subfolder: &Path, config: &Config) -> bool {
        let policy = self.policy_in(root, config);
        let is_gits_own = subfolder.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        !is_gits_own && policy.may_read(&Place::Inside(subfolder.to_owned()))
    }

    fn project_at(&self, directory: &Path) -> Result<Project, Failure> {
        let gone = || Failure::usage(format!("{} has been moved or deleted", directory.display()));
        Project::still_at(&self.environment, directory).ok_or_else(gone)
    }
}

/// A subfolder's own config can forbid more than the root's, and grants nothing.
fn for_subfolder(mut root: Config, own: Config) -> Config {
    let denied = own.permissions.deny.iter().filter(|rule| !root.permissions.deny.contains(rule));
    root.permissions.deny.extend(Vec::from_iter(denied.cloned()));
    root.files.extend(own.files.iter().cloned());
    let profile = if root.profile == Profile::Strict { root.profile } else { own.profile };
    Config { profile, ..judged_as(own, root) }
}

fn judged_as(Config { checks, outputs, guard, profile, .. }: Config, rest: Config) -> Config {
    Config { checks, outputs, guard, profile, ..rest }
}
