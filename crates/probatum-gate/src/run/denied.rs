//! Keeps from jobs what the rules deny. Rules are patterns and the sandbox takes paths, so they are matched afresh for
//! each job.

use std::io;
use std::path::PathBuf;

use probatum_core::{Place, Policy};
use probatum_exec::Confinement;
use probatum_workspace::Workspace;

use super::Run;

impl Run {
    /// The run's confinement, with what the rules deny inside the project.
    pub(super) fn confinement(&self, unhidden: &[PathBuf]) -> Confinement {
        let (policy, mut confinement) = (self.policy(), self.jobs.confinement.clone());
        if policy.has_denied_paths() {
            let is_hidden = |place: &Place| {
                !policy.may_read(place)
                    && !unhidden.iter().any(|file| file.starts_with(place.path()))
            };
            for place in self.workspace.topmost_places(is_hidden) {
                confinement.hidden.push(self.workspace.absolute(&place));
            }
            for place in self
                .workspace
                .topmost_places(|place| !is_hidden(place) && policy.denies_writing(place))
            {
                confinement.read_only.push(self.workspace.absolute(&place));
            }
        }
        confinement
    }

    /// What the rules deny beside a project that is a subfolder. Entering one must not uncover it to commands.
    pub(super) fn denied_around_project(&self) -> io::Result<Vec<PathBuf>> {
        let (policy, project) = (self.policy(), self.workspace.root());
        if policy.subfolder.as_os_str().is_empty() || !policy.has_denied_paths() {
            return Ok(Vec::new());
        }
        let in_copy = |path: PathBuf| {
            policy.worktree.as_ref().map(|worktree| worktree.in_copy(&path)).unwrap_or(path)
        };
        let around = Workspace::open(&in_copy(policy.root()))?;
        let rules = Policy {
            project: around.root().to_owned(),
            subfolder: PathBuf::new(),
            private: Vec::new(),
            ..policy.clone()
        };
        let absolute = |place: &Place| in_copy(around.absolute(place));
        let is_hidden = |place: &Place| {
            let path = absolute(place);
            !path.starts_with(project) && !project.starts_with(path) && !rules.may_read(place)
        };
        Ok(around.topmost_places(is_hidden).iter().map(absolute).collect())
    }
}
