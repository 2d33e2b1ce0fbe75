//! The terms of a host's sessions. What a session may do comes from the config as it is now, and what it is judged by
//! from its record.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_config::{Config, FILE_NAME, Flags};
use probatum_core::{Content, Digest, Place, Policy, Profile};
use probatum_gate::{Journal, Run, Terms};
use probatum_mcp::{Opening, Site, Unfit};
use probatum_store::Store;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::recorded::config_of;
use crate::session::Session;
use crate::terms::Task;
use crate::ui::log::Log;
use crate::{grants, setup, worktree};

#[derive(Clone)]
pub(crate) struct Hosting {
    pub flags: Flags,
    pub store: Arc<Store>,
}

/// A directory that may be entered.
struct Entered {
    machine: Machine,
    config: Config,
    root: PathBuf,
    /// Empty for the root itself.
    subfolder: PathBuf,
    /// No session calls a model, but no command may have a model's key either.
    key_variables: Vec<String>,
}

impl From<Failure> for Unfit {
    fn from(failure: Failure) -> Self {
        Self::Unready(failure.to_string())
    }
}

/// Refuses, before any host connects, a project in which no session could begin.
pub(crate) fn require_ready(machine: &Machine, flags: &Flags) -> Result<(), Failure> {
    setup::require_programs(machine, &setup::checks(machine, &load(machine, flags)?))
}

fn load(machine: &Machine, flags: &Flags) -> Result<Config, Failure> {
    Ok(machine.loader()?.load(flags)?)
}

impl Hosting {
    fn enter(&self, root: &Path, directory: &Path) -> Result<Entered, Unfit> {
        let key_of = |config: &Config| config.provider.as_ref()?.api_key_env.clone();
        let subfolder = directory.strip_prefix(root).map_err(|_| Unfit::Closed)?.to_owned();
        let mut config = load(&machine_at(root)?, &self.flags)?;
        let mut key_variables = Vec::from_iter(key_of(&config));
        let is_subfolder = directory != root;
        if is_subfolder && !may_enter(root, &subfolder, &config)? {
            return Err(Unfit::Closed);
        }
        let machine = machine_at(directory)?;
        if is_subfolder {
            let flags = Flags {
                config: None,
                checks: Vec::new(),
                outputs: Vec::new(),
                ..self.flags.clone()
            };
            let own = load(&machine, &flags)?;
            key_variables.extend(key_of(&own));
            config = for_subfolder(config, own);
        }
        Ok(Entered { machine, config, root: root.to_owned(), subfolder, key_variables })
    }

    /// What the rules are in `directory` now.
    pub(crate) fn policy(&self, root: &Path, directory: &Path) -> Result<Policy, Unfit> {
        let Entered { config, subfolder, .. } = self.enter(root, directory)?;
        Ok(Policy { subfolder, ..policy_in(directory, &config)? })
    }

    fn begin_in(&self, entered: Entered, opening: &Opening<'_>) -> Result<Run, Failure> {
        let Entered { machine, config, .. } = &entered;
        if opening.in_worktree && config.permissions.read_only {
            return Err(Failure::usage("the server is read-only, so it makes no worktree"));
        }
        let task = Task::for_host(opening.instruction, opening.host);
        let mut session = Session::prepare(machine, config, task.clone(), &self.store)?;
        session.require_checks(machine, config)?;
        let run = match opening.id {
            Some(id) => self.store.create_run_as(id, &machine.project).map(|()| id)?,
            None => self.store.create_run(&machine.project)?,
        };
        let journal = Journal::open(Arc::clone(&self.store), run)?;
        if opening.in_worktree {
            // An earlier try of the same call may have died while it made one.
            machine.worktrees().remove(run);
            let (machine, config) = worktree::enter(machine, config, &journal)?;
            session = Session::prepare(&machine, &config, task, &self.store)?;
        }
        entered.host(session, journal)
    }

    fn reopen_in(&self, mut entered: Entered, journal: Journal) -> Result<Run, Failure> {
        let charter = self.store.charter(journal.id())?;
        let charter = charter.ok_or_else(|| Failure::usage("the session never began"))?;
        let mut recorded = config_of(&charter, &*self.store)?;
        let mut config = Config {
            worktree: recorded.worktree.take(),
            ..judged_as(recorded, entered.config.clone())
        };
        // It was given no checks, so it must never come to need them.
        config.permissions.read_only |= charter.read_only;
        if let Some(worktree) = &config.worktree {
            let removed = || {
                Failure::usage(format!("the worktree {} has been removed", worktree.copy.display()))
            };
            entered.machine = entered.machine.in_worktree(worktree).ok_or_else(removed)?;
        }
        let task = Task {
            images: Vec::new(),
            prompt: self.store.get_text(charter.prompt)?,
            driver: charter.driver,
            key_variable: None,
        };
        let session = Session::prepare(&entered.machine, &config, task, &self.store)?;
        session.require_sandbox(&entered.machine, &config)?;
        entered.host(session, journal)
    }
}

impl Entered {
    fn host(self, session: Session, journal: Journal) -> Result<Run, Failure> {
        session.host(journal.observed_by(Arc::new(Log)), |terms: &mut Terms| {
            terms.policy.subfolder = self.subfolder;
            terms.policy.protected.push(self.root.join(FILE_NAME));
            terms.withheld.extend(self.key_variables);
            terms.secrets = grants::secrets(&terms.withheld, &terms.grants);
        })
    }
}

impl Site for Hosting {
    fn revision(&self, root: &Path, directory: &Path) -> Result<Digest, Unfit> {
        let Entered { config, key_variables, .. } = self.enter(root, directory)?;
        let terms = serde_json::to_string(&(config, key_variables)).map_err(Failure::usage)?;
        Ok(Digest::of(terms))
    }

    fn begin(&self, opening: &Opening<'_>) -> Result<Run, Unfit> {
        Ok(self.begin_in(self.enter(opening.root, opening.directory)?, opening)?)
    }

    fn reopen(&self, journal: Journal, root: &Path, directory: &Path) -> Result<Run, Unfit> {
        Ok(self.reopen_in(self.enter(root, directory)?, journal)?)
    }
}

/// A link that has taken the directory's place could lead anywhere.
fn machine_at(directory: &Path) -> Result<Machine, Failure> {
    let machine = Machine::at(directory).ok().filter(|machine| machine.project == directory);
    machine
        .ok_or_else(|| Failure::usage(format!("{} has been moved or deleted", directory.display())))
}

fn policy_in(project: &Path, config: &Config) -> Result<Policy, Failure> {
    Ok(Policy {
        worktree: None,
        permissions: config.permissions.clone(),
        project: project.to_owned(),
        subfolder: PathBuf::new(),
        private: probatum_exec::credential_stores(&machine::host()?),
        protected: Vec::new(),
    })
}

fn may_enter(root: &Path, subfolder: &Path, config: &Config) -> Result<bool, Failure> {
    let policy = policy_in(root, config)?;
    let is_gits_own = subfolder.iter().any(|name| name.eq_ignore_ascii_case(".git"));
    Ok(!is_gits_own && policy.may_read(&Place::Inside(subfolder.to_owned())))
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
