//! A directory that runs work in, on this machine. A front door starts here.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_checks::ProgramSearch;
use probatum_config::Loader;
use probatum_core::{Check, DriverKind, Place, RunId, Worktree};
use probatum_exec::Sandbox;
use probatum_run::Worktrees;
use probatum_store::Store;
use probatum_workspace::Workspace;

use crate::environment::SIGNING_KEY;
use crate::failure::Failure;
use crate::{Environment, StateAndConfigPaths};

const PROBE_CACHE: &str = "sandbox.json";

#[derive(Clone)]
pub struct Project {
    /// Absolute, with every link resolved.
    pub root: PathBuf,
    /// The user's own directory, which is `root` unless that is a copy.
    original: PathBuf,
    /// Where the project is a copy.
    pub worktree: Option<Worktree>,
    pub environment: Arc<Environment>,
    pub(crate) own_files: StateAndConfigPaths,
    search_path: Option<OsString>,
}

impl Project {
    pub fn at(environment: &Arc<Environment>, directory: &Path) -> Result<Self, Failure> {
        let project = directory.join(".").canonicalize().map_err(|error| {
            Failure::usage(format!(
                "{} cannot be the project: {error}; -C takes a directory",
                directory.display()
            ))
        })?;
        let own_files = environment.own_files.clone().ok_or_else(|| {
            Failure::usage("there is no home directory to keep state in; set PROBATUM_HOME")
        })?;
        let search_path = environment.raw_variable("PATH").map(Into::into);
        Ok(Self {
            original: project.clone(),
            root: project,
            worktree: None,
            environment: Arc::clone(environment),
            own_files,
            search_path,
        })
    }

    /// For a directory that was on record: `None` if it has gone, or a link has taken its place.
    pub fn still_at(environment: &Arc<Environment>, directory: &Path) -> Option<Self> {
        Self::at(environment, directory).ok().filter(|project| project.root == directory)
    }

    pub fn store(&self) -> Result<&Arc<Store>, Failure> {
        if let Some(store) = self.environment.store.get() {
            return Ok(store);
        }
        let given = self.environment.raw_variable(SIGNING_KEY).filter(|key| !key.is_empty());
        let key = given.map(|key| key.to_string_lossy().parse()).transpose().map_err(|error| {
            Failure::usage(format!("{SIGNING_KEY}: {error}; `openssl rand -hex 32` makes one"))
        })?;
        let store = Store::open(&self.own_files.state)?.signing_with(key);
        Ok(self.environment.store.get_or_init(|| store.into()))
    }

    /// `name` is a run's id, a unique start of it, or `last`.
    pub fn find_run(&self, name: &str) -> Result<RunId, Failure> {
        Ok(self.store()?.find_run(name, &self.root)?)
    }

    /// As [`Self::find_run`], but `last` passes over a `check`, which has nothing to undo.
    pub fn find_run_to_restore(&self, name: &str) -> Result<RunId, Failure> {
        let (store, named) = (self.store()?, self.find_run(name)?);
        if !name.trim().eq_ignore_ascii_case("last") {
            return Ok(named);
        }
        let is_a_check = |id: &RunId| {
            store
                .terms(*id)
                .is_ok_and(|it| it.is_some_and(|it| it.driver.kind == DriverKind::Check))
        };
        let runs = store.runs(Some(&self.root), if is_a_check(&named) { u32::MAX } else { 1 })?;
        Ok(runs.into_iter().map(|run| run.id).find(|id| !is_a_check(id)).unwrap_or(named))
    }

    pub fn credential_stores(&self) -> Vec<PathBuf> {
        probatum_exec::credential_stores(&self.environment.host)
    }

    /// The same project, in the worktree's copy. `None` if it is not there.
    pub fn in_worktree(&self, worktree: &Worktree) -> Option<Self> {
        let project = worktree.in_copy(&self.root);
        project.join(".").canonicalize().is_ok_and(|real| real == project).then(|| Self {
            root: project,
            worktree: Some(worktree.clone()),
            search_path: self.search_path.clone().map(|path| relocated(path, worktree)),
            ..self.clone()
        })
    }

    pub fn worktrees(&self) -> Worktrees {
        Worktrees::beside(&self.state_directory())
    }

    /// A path that was meant for the person's checkout, as the run must take it.
    pub fn relocate(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or_else(|| path.to_owned(), |worktree| worktree.in_copy(path))
    }

    /// Refuses a directory that an agent must not be given whole.
    pub fn require_workable_project(&self) -> Result<(), Failure> {
        let workspace = Workspace::open(&self.root)?;
        let holds = |path: &Path| matches!(workspace.locate(path), Ok(Place::Inside(_)));
        let (project, state) = (self.root.display(), self.own_files.state.display());
        let elsewhere = "change to the project's own directory, or name it with -C";
        let problem = if self.root.parent().is_none() {
            format!("the project cannot be the root directory; {elsewhere}")
        } else if self.environment.host.home.as_deref().is_some_and(holds) {
            format!(
                "the project cannot be {project}, since that is or holds your home directory; {elsewhere}"
            )
        } else if holds(&self.own_files.state)
            || self.own_files.state.canonicalize().is_ok_and(|state| self.root.starts_with(state))
        {
            format!(
                "the project {project} and the state directory {state} overlap; set PROBATUM_HOME to a directory elsewhere"
            )
        } else {
            return Ok(());
        };
        Err(Failure::Usage(problem))
    }

    /// It need not exist.
    pub fn state_directory(&self) -> PathBuf {
        self.own_files.state.canonicalize().unwrap_or_else(|_| self.own_files.state.clone())
    }

    pub fn prepare_state_directory(&self) -> Result<PathBuf, Failure> {
        Ok(Store::prepare(&self.own_files.state)?)
    }

    pub fn loader(&self) -> Result<Loader, Failure> {
        self.require_workable_project()?;
        Ok(Loader {
            project: self.original.clone(),
            user_file: self.own_files.user_config.clone(),
            state: self.prepare_state_directory()?,
            built_in_tools: probatum_tools::built_in_names,
        })
    }

    pub fn programs(&self) -> ProgramSearch<'_> {
        ProgramSearch {
            project: &self.root,
            original: &self.original,
            host: &self.environment.host,
            search_path: self.search_path.as_deref(),
        }
    }

    pub fn detect_checks(&self) -> Vec<Check> {
        probatum_checks::detect(&self.root, self.programs())
    }

    pub fn forget_probe(&self) {
        std::fs::remove_file(self.own_files.state.join(PROBE_CACHE)).ok();
    }

    pub fn probe_sandbox(&self) -> Sandbox {
        let mut host = self.environment.host.clone();
        if let Some(worktree) = &self.worktree {
            host.env.iter_mut().for_each(|(_, value)| *value = relocated(value.clone(), worktree));
        }
        Sandbox::recall_or_probe(
            self.own_files.state.join(PROBE_CACHE),
            host,
            &self.root,
            &self.temp_root(),
        )
    }

    /// The system's temporary directory, unless that would put a run's scratch files into its own tree.
    pub fn temp_root(&self) -> PathBuf {
        let usual = self.environment.temp_dir.canonicalize().ok();
        usual
            .filter(|temp| {
                !temp.starts_with(&self.root) && !temp.starts_with(&self.own_files.state)
            })
            .unwrap_or_else(probatum_os::system_temp_dir)
    }
}

/// An activated virtual environment, or `PYTHONPATH`, names the person's checkout.
fn relocated(value: OsString, worktree: &Worktree) -> OsString {
    env::join_paths(env::split_paths(&value).map(|path| worktree.in_copy(&path))).unwrap_or(value)
}
