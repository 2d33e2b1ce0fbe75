//! Moves a new run into a worktree of its own, and removes old runs without losing a worktree's work.

use probatum_run::temp_directory;
use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use probatum_config::Config;
use probatum_core::{RunId, RunState};
use probatum_run::WorktreeContext;
use probatum_store::{GcResult, Retention, Store};
use probatum_workspace::Workspace;

use crate::RunRecorder;
use crate::failure::Failure;
use crate::project::Project;
use crate::recorded::config_of;

/// Makes a worktree for a run that has not begun, and returns the machine and the config to prepare it with. The run
/// stays listed under the project of `here`.
pub(crate) fn enter(
    here: &Project,
    config: &Config,
    run: &RunRecorder,
) -> Result<(Project, Config), Failure> {
    let refused =
        |cause: &dyn std::fmt::Display| Failure::usage(format!("no worktree can be made: {cause}"));
    let workspace = Workspace::open(&here.root)?;
    if let Some(top) = workspace.checkout_top() {
        // All of the checkout is copied, and hidden from commands.
        let whole = Project::at(&here.environment, top)?.require_workable_project();
        whole.map_err(|_| {
            refused(&format!(
                "the repository {} holds your home or the state directory",
                top.display()
            ))
        })?;
    }
    let mut private = here.credential_stores();
    private.push(here.state_directory());

    let context = WorktreeContext {
        sandbox: &here.probe_sandbox(),
        private: &private,
        temp_root: &here.temp_root(),
        user_ignores: here.environment.user_ignores.as_deref(),
    };
    let worktree =
        here.worktrees().create(&workspace, run, &context).map_err(|error| refused(&error))?;
    let Some(there) = here.in_worktree(&worktree) else {
        here.worktrees().remove(run.id());
        return Err(refused(
            &"the project is ignored by its repository, as a cache or too large to copy",
        ));
    };
    Ok((there, Config { worktree: Some(worktree), ..config.clone() }))
}

/// Whether removing the run would lose work. Where that cannot be told, it might.
fn is_unapplied(store: &Store, run: RunId, state: &RunState) -> bool {
    let look = || -> Result<bool, Failure> {
        let Some(terms) = state.terms.as_ref().filter(|terms| terms.worktree.is_some()) else {
            return Ok(false);
        };
        let Some(worktree) = config_of(terms, store)?.worktree else { return Ok(true) };
        Ok(probatum_run::has_unapplied(&worktree.in_copy(&store.project_of(run)?), state, store)?)
    };
    look().unwrap_or(true)
}

/// Removes the worktrees of runs that were killed before they began. One whose run the store does not know may be the
/// only trace of some work, and stays.
fn remove_abandoned(project: &Project, store: &Store) {
    let worktrees = project.worktrees();
    for run in worktrees.runs() {
        let has_not_begun = || store.state(run).is_ok_and(|state| state.seq == 0);
        if store.project_of(run).is_ok()
            && has_not_begun()
            && store.own(run).is_ok_and(|_owner| has_not_begun())
        {
            worktrees.remove(run);
        }
    }
}

impl Project {
    pub fn collect_garbage(
        &self,
        max_age: Option<Duration>,
        max_bytes: Option<u64>,
        dry_run: bool,
    ) -> Result<GcResult, Failure> {
        let (store, worktrees) = (self.store()?, self.worktrees());
        // The store also clears up after runs that it has lost the record of, and their worktrees may hold work.
        let inspected = RefCell::new(HashSet::new());
        let is_unapplied = &|run, state: &_| {
            inspected.borrow_mut().insert(run);
            is_unapplied(store, run, state)
        };
        let retention = Retention { max_age, max_bytes, is_unapplied };
        Ok(if dry_run {
            store.plan_collection(retention)?
        } else {
            remove_abandoned(self, store);
            // Which of them a run used depends on where its project lay.
            let roots = [self.environment.temp_dir.clone(), probatum_os::system_temp_dir()];
            store.collect(retention, |run| {
                let worktree =
                    inspected.borrow().contains(&run).then(|| worktrees.directories_of(run));
                roots
                    .iter()
                    .map(|root| temp_directory(root, run))
                    .chain(worktree.into_iter().flatten())
                    .collect()
            })?
        })
    }
}
