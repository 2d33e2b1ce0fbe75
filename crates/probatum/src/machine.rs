//! What this process knows of its surroundings. The libraries get it from here, and read none of it themselves.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use probatum_checks::Programs;
use probatum_config::Loader;
use probatum_core::{Place, Secrets, Worktree, is_secret_name};
use probatum_exec::{Host, Sandbox};
use probatum_gate::Worktrees;
use probatum_server::Registry;
use probatum_store::Store;
use probatum_workspace::Workspace;

use crate::failure::Failure;

// Their names mark these two as secrets, so no command gets them.
pub(crate) const SIGNING_KEY: &str = "PROBATUM_SIGNING_KEY";
pub(crate) const TOKEN: &str = "PROBATUM_TOKEN";

const PROBE_MEMO: &str = "sandbox.json";

#[derive(Clone)]
pub(crate) struct Machine {
    /// Absolute, with every link resolved.
    pub project: PathBuf,
    /// Where the project is a copy.
    pub worktree: Option<Worktree>,
    state: PathBuf,
    user_config: PathBuf,
    search_path: Option<OsString>,
}

impl Machine {
    pub(crate) fn at(directory: &Path) -> Result<Self, Failure> {
        let project = directory.join(".").canonicalize().map_err(|error| {
            Failure::usage(format!(
                "{} cannot be the project: {error}; -C takes a directory",
                directory.display()
            ))
        })?;
        let (state, user_config) = match env::var_os("PROBATUM_HOME")
            .filter(|home| !home.is_empty())
        {
            Some(home) => {
                let home = std::path::absolute(home)?;
                (home.clone(), home.join("config.yaml"))
            }
            None => {
                let base = etcetera::choose_base_strategy().map_err(|_| {
                    Failure::usage("there is no home directory to keep state in; set PROBATUM_HOME")
                })?;
                let state = base.state_dir().unwrap_or_else(|| base.data_dir());
                (state.join("probatum"), base.config_dir().join("probatum/config.yaml"))
            }
        };
        Ok(Self { project, worktree: None, state, user_config, search_path: env::var_os("PATH") })
    }

    /// The same project, in the worktree's copy. `None` if it is not there.
    pub(crate) fn in_worktree(&self, worktree: &Worktree) -> Option<Self> {
        let project = worktree.in_copy(&self.project);
        project.join(".").canonicalize().is_ok_and(|real| real == project).then(|| Self {
            project,
            worktree: Some(worktree.clone()),
            search_path: self.search_path.clone().map(|path| relocated(path, worktree)),
            ..self.clone()
        })
    }

    pub(crate) fn worktrees(&self) -> Worktrees {
        Worktrees::beside(&self.state_directory())
    }

    /// A path that was meant for the person's checkout, as the run must take it.
    pub(crate) fn relocate(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or_else(|| path.to_owned(), |worktree| worktree.in_copy(path))
    }

    /// Refuses a directory that an agent must not be given whole.
    pub(crate) fn require_workable_project(&self) -> Result<(), Failure> {
        let workspace = Workspace::open(&self.project)?;
        let holds = |path: &Path| matches!(workspace.locate(path), Ok(Place::Inside(_)));
        let (project, state) = (self.project.display(), self.state.display());
        let elsewhere = "change to the project's own directory, or name it with -C";
        let problem = if self.project.parent().is_none() {
            format!("the project cannot be the root directory; {elsewhere}")
        } else if env::home_dir().is_some_and(|home| holds(&home)) {
            format!(
                "the project cannot be {project}, since that is or holds your home directory; {elsewhere}"
            )
        } else if holds(&self.state)
            || self.state.canonicalize().is_ok_and(|state| self.project.starts_with(state))
        {
            format!(
                "the project {project} and the state directory {state} overlap; set PROBATUM_HOME to a directory elsewhere"
            )
        } else {
            return Ok(());
        };
        Err(Failure::Usage(problem))
    }

    pub(crate) fn store(&self) -> Result<Store, Failure> {
        let given = env::var_os(SIGNING_KEY).filter(|key| !key.is_empty());
        let key = given.map(|key| key.to_string_lossy().parse()).transpose().map_err(|error| {
            Failure::usage(format!("{SIGNING_KEY}: {error}; `openssl rand -hex 32` makes one"))
        })?;
        Ok(Store::open(&self.state)?.signing_with(key))
    }

    pub(crate) fn registry(&self) -> Result<Registry, Failure> {
        Ok(Registry::open(&Store::prepare(&self.state)?)?)
    }

    /// It need not exist.
    pub(crate) fn state_directory(&self) -> PathBuf {
        self.state.canonicalize().unwrap_or_else(|_| self.state.clone())
    }

    /// The state directory and the user's config file, as they were named. Neither need exist.
    pub(crate) fn own_files(&self) -> (&Path, &Path) {
        (&self.state, &self.user_config)
    }

    pub(crate) fn loader(&self) -> Result<Loader, Failure> {
        self.require_workable_project()?;
        Ok(Loader {
            project: self.project.clone(),
            user_file: self.user_config.clone(),
            state: Store::prepare(&self.state)?,
        })
    }

    pub(crate) fn programs(&self) -> Programs<'_> {
        Programs { project: &self.project, search_path: self.search_path.as_deref() }
    }

    pub(crate) fn forget_probe(&self) {
        std::fs::remove_file(self.state.join(PROBE_MEMO)).ok();
    }

    pub(crate) fn probe_sandbox(&self) -> Result<Sandbox, Failure> {
        let mut host = host()?;
        if let Some(worktree) = &self.worktree {
            host.env.iter_mut().for_each(|(_, value)| *value = relocated(value.clone(), worktree));
        }
        Ok(Sandbox::recall_or_probe(
            self.state.join(PROBE_MEMO),
            host,
            &self.project,
            &self.temp_root(),
        ))
    }

    /// The system's temporary directory, unless that would put a run's scratch files into its own tree.
    pub(crate) fn temp_root(&self) -> PathBuf {
        let usual = env::temp_dir().canonicalize().ok();
        usual
            .filter(|temp| !temp.starts_with(&self.project) && !temp.starts_with(&self.state))
            .unwrap_or_else(probatum_os::system_temp_dir)
    }
}

/// An activated virtual environment, or `PYTHONPATH`, names the person's checkout.
fn relocated(value: OsString, worktree: &Worktree) -> OsString {
    env::join_paths(env::split_paths(&value).map(|path| worktree.in_copy(&path))).unwrap_or(value)
}

pub(crate) fn host() -> Result<Host, Failure> {
    Ok(Host { helper: env::current_exe()?, home: env::home_dir(), env: env::vars_os().collect() })
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
}

/// Those that are text. `env::vars` would panic at any other.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

/// The secrets in the environment. `declared` names the variables that hold one whatever they are called.
pub(crate) fn secrets(declared: &[String]) -> Secrets {
    // A variable with a secret's name often just says where one is kept.
    let is_a_path = |value: &str| Path::new(value).is_absolute() && Path::new(value).exists();
    let secrets = Secrets::default();
    for (name, value) in variables() {
        if declared.contains(&name) {
            secrets.learn_declared(&name, &value);
        } else if !is_secret_name(&name) || !is_a_path(value.trim()) {
            secrets.learn_variable(&name, &value);
        }
    }
    secrets
}
