//! Which files each trial of a change takes.

use std::io;
use std::path::Path;

use probatum_checks::Guard;
use probatum_core::{Check, Snapshot, Trial};
use probatum_workspace::{IgnoredEdits, Reverts};

use super::tree_pair::TreePair;
use crate::views::ViewRequest;

/// The change, and the files that each trial of it takes.
pub(super) struct TrialPlan<'a> {
    pub sides: &'a TreePair<'a>,
    pub guard: Guard<'a>,
    pub edits: IgnoredEdits,
    /// The changed files of the tree that a commit would leave out.
    pub ignored: Vec<&'a Path>,
    /// Whether the checks may rest on something that a fresh clone would lack.
    pub may_need_more_than_tree: bool,
    /// The project's own way to make what the run has written outside the tree.
    build: Option<Check>,
}

impl<'a> TrialPlan<'a> {
    pub(super) fn of(sides: &'a TreePair<'a>) -> io::Result<Self> {
        let (guard, edits, ignored) =
            (sides.guard(true), sides.ignored_edits()?, sides.changed_but_ignored());
        let mut plan =
            Self { sides, guard, edits, ignored, may_need_more_than_tree: false, build: None };
        plan.may_need_more_than_tree =
            plan.outside_tree().next().is_some() || sides.names_scratch_space();
        let has_output = plan.outside_tree().any(|path| !probatum_writelog::is_installed(path));
        plan.build = has_output.then(|| sides.build()).flatten();
        Ok(plan)
    }

    /// What the run has written by hand, and a fresh clone would lack.
    pub(super) fn outside_tree(&self) -> impl Iterator<Item = &Path> {
        self.ignored.iter().copied().chain(self.edits.by_hand.paths())
    }

    pub(super) fn request(&self, check: &Check, trial: Trial) -> io::Result<ViewRequest> {
        let (files, reverts) = match trial {
            Trial::Start => (self.sides.reverting(|_| true)?, &self.edits.all),
            Trial::TreeAlone => {
                (self.sides.reverting(|path| self.ignored.contains(&path))?, &self.edits.by_hand)
            }
            _ => (self.sides.mix(&self.guard, trial)?, &self.edits.by_hand),
        };
        Ok(self.request_on(check, trial, files, reverts))
    }

    pub(super) fn request_on(
        &self,
        check: &Check,
        trial: Trial,
        files: Snapshot,
        reverts: &Reverts,
    ) -> ViewRequest {
        let build = self.build.clone().filter(|_| trial != Trial::Start);
        ViewRequest { build, ..ViewRequest::new(check, trial, files, reverts) }
    }
}
