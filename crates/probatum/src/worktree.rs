//! Moves a new run into a worktree of its own, and tells `gc` what it may remove.

use probatum_config::Config;
use probatum_core::{RunId, RunState};
use probatum_gate::{Journal, Surroundings};
use probatum_store::Store;
use probatum_workspace::Workspace;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::recorded::config_of;

/// Makes a worktree for a run that has not begun, and returns the machine and the config to prepare it with. The run
/// stays listed under the project of `here`.
pub(crate) fn enter(
    here: &Machine,
    config: &Config,
    run: &Journal,
) -> Result<(Machine, Config), Failure> {
    let refused =
        |cause: &dyn std::fmt::Display| Failure::usage(format!("no worktree can be made: {cause}"));
    let project = Workspace::open(&here.project)?;
    if let Some(top) = project.checkout_top() {
        // All of the checkout is copied, and hidden from commands.
        let whole = Machine::at(top)?.require_workable_project();
        whole.map_err(|_| {
            refused(&format!(
                "the repository {} holds your home or the state directory",
                top.display()
            ))
        })?;
    }
    let mut private = probatum_exec::credential_stores(&machine::host()?);
    private.push(here.state_directory());
    let user_ignores = ignore::gitignore::gitconfig_excludes_path();
    let surroundings = Surroundings {
        sandbox: &here.probe_sandbox()?,
        private: &private,
        temp_root: &here.temp_root(),
        user_ignores: user_ignores.as_deref(),
    };
    let worktree =
        here.worktrees().create(&project, run, &surroundings).map_err(|error| refused(&error))?;
    let Some(there) = here.in_worktree(&worktree) else {
        here.worktrees().remove(run.id());
        return Err(refused(
            &"the project is ignored by its repository, as a cache or too large to copy",
        ));
    };
    Ok((there, Config { worktree: Some(worktree), ..config.clone() }))
}

/// Whether removing the run would lose work. Where that cannot be told, it might.
pub(crate) fn is_unapplied(store: &Store, run: RunId, state: &RunState) -> bool {
    let look = || -> Result<bool, Failure> {
        let Some(charter) = state.charter.as_ref().filter(|charter| charter.worktree.is_some())
        else {
            return Ok(false);
        };
        let Some(worktree) = config_of(charter, store)?.worktree else { return Ok(true) };
        Ok(probatum_gate::has_unapplied(&worktree.in_copy(&store.project_of(run)?), state, store)?)
    };
    look().unwrap_or(true)
}

/// Removes the worktrees of runs that were killed before they began. One whose run the store does not know may be the
/// only trace of some work, and stays.
pub(crate) fn remove_abandoned(machine: &Machine, store: &Store) {
    let worktrees = machine.worktrees();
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
