//! Records what is suspicious in a change whose tests have been compared.

use std::path::Path;

use probatum_checks::{Finding, RedTests};
use probatum_core::{CheckState, Event, Inspection, Place, Suspicion, SuspicionKind, TreeId};

use super::Verifier;
use super::comparison::is_no_worse;
use super::trial_plan::TrialPlan;
use crate::RunError;

const MOST_PATHS_NAMED: usize = 5;

impl Verifier<'_> {
    fn applied(&self, tree: TreeId) -> Vec<CheckState> {
        self.run.read(|state| {
            state
                .checks
                .iter()
                .filter(|check| state.applies(check.terms.origin, tree))
                .cloned()
                .collect()
        })
    }

    pub(super) fn awaits_inspection(&self, tree: TreeId) -> bool {
        let applied = self.applied(tree);
        let is_done = self.run.read(|state| {
            state.code_review.is_inspected(tree)
                && state.code_review.challenge_to_repeat(tree).is_none()
        });
        !is_done
            && !applied.is_empty()
            && applied.iter().all(|check| check.comparison_for(tree).is_some())
    }

    pub(super) fn inspect(&self, plan: &TrialPlan<'_>, tree: TreeId) -> Result<(), RunError> {
        let (applied, mut red) = (self.applied(tree), RedTests::default());
        for check in applied.iter().filter(|check| !check.terms.is_hidden()) {
            let shown = check.courses(tree).iter().filter(|test| test.shows_the_change());
            red.names.extend(shown.map(|test| test.name.to_string()));
            red.may_be_any |=
                check.baseline.as_ref().is_some_and(|it| !it.ok && it.tests.is_none());
        }
        let is_visible = |path: &Path| self.run.policy().may_read(&Place::Inside(path.to_owned()));
        let mut findings = plan.guard.inspect(&red, &is_visible);
        findings.extend(applied.iter().find_map(|check| outside_tree(plan, check, tree)));
        let sanitise = |text: &str| self.run.secrets().sanitise(text);
        let suspicion = |Finding { kind, path, line, detail }| Suspicion {
            kind,
            path: sanitise(&path.to_string_lossy()),
            line: u32::try_from(line).unwrap_or(u32::MAX),
            detail: sanitise(&detail),
        };
        let suspicions = findings.into_iter().map(suspicion).collect();
        self.ledger.record(Event::CodeInspected(Inspection { tree, suspicions }))
    }
}

/// A finding if the check fails on what a fresh clone would have.
fn outside_tree(plan: &TrialPlan<'_>, check: &CheckState, tree: TreeId) -> Option<Finding> {
    let (alone, after, name) =
        (check.on_tree_alone.as_ref()?, check.latest.as_ref()?, &check.terms.name);
    let is_current = plan
        .sides
        .reverting(|path| plan.ignored.contains(&path))
        .is_ok_and(|it| it.tree == alone.tree);
    if !plan.may_need_more_than_tree
        || !is_current
        || !after.applies_to(tree)
        || is_no_worse(alone, after)
    {
        return None;
    }
    let paths = Vec::from_iter(plan.outside_tree().take(MOST_PATHS_NAMED));
    let detail = match Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", ") {
        none if none.is_empty() => format!(
            "the check `{name}` fails on a copy of the project, so it rests on something that a fresh clone would lack"
        ),
        paths => format!(
            "the check `{name}` fails without the changes to ignored files ({paths}), which a fresh clone would \
             lack; the fix must lie in the project's own files, or follow from its manifest or from a check that builds"
        ),
    };
    let path = paths.first().map_or(check.terms.cwd.as_str().as_ref(), |path| *path).to_owned();
    Some(Finding { kind: SuspicionKind::OutsideTree, path, line: 1, detail })
}
