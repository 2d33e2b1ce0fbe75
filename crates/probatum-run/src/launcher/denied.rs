//! Keeps from jobs what the rules deny. Rules are patterns and the sandbox takes paths, so the paths that match are
//! kept in indexes, which follow the files as they change.

use std::path::{Path, PathBuf};

use probatum_core::{Place, Policy};
use probatum_exec::Confinement;
use probatum_workspace::PathIndex;

pub(crate) struct DeniedPaths {
    hidden: Vec<(PathBuf, PathIndex)>,
    read_only: Vec<(PathBuf, PathIndex)>,
    policy: Policy,
}

impl DeniedPaths {
    /// `unhidden` are files in the project that a job may read although a rule denies it.
    pub(crate) fn new(policy: &Policy, unhidden: &[PathBuf]) -> Self {
        let mut denied = Self { hidden: Vec::new(), read_only: Vec::new(), policy: policy.clone() };
        if !policy.has_denied_paths() {
            return denied;
        }
        let unhidden = unhidden.to_owned();
        denied.add(&policy.project, policy, Place::Inside, move |path| {
            !unhidden.iter().any(|file| file.starts_with(path))
        });
        let project = policy.project.clone();
        let is_beside =
            move |path: &Path| !path.starts_with(&project) && !project.starts_with(path);
        // Entering a subfolder must not uncover what the rules deny around it.
        for around in policies_around(policy) {
            let (base, is_beside) = (around.project.clone(), is_beside.clone());
            denied.add(&around.project, &around, Place::Inside, move |path| {
                is_beside(&base.join(path))
            });
        }
        for root in policy.denied_roots().filter(|root| !root.starts_with(&policy.project)) {
            let (base, other_base, is_beside) = (root.clone(), root.clone(), is_beside.clone());
            let place_of =
                move |path: PathBuf| Place::Outside(base.join(path).components().collect());
            denied.add(&root, policy, place_of, move |path| is_beside(&other_base.join(path)));
        }
        denied
    }

    /// Follows the denied paths below `root`, as far as they are `wanted`.
    fn add(
        &mut self,
        root: &Path,
        policy: &Policy,
        place_of: impl Fn(PathBuf) -> Place + Clone + Send + 'static,
        wanted: impl Fn(&Path) -> bool + Clone + Send + 'static,
    ) {
        let index = |denies: fn(&Policy, &Place) -> bool| {
            let (policy, place_of, wanted) = (policy.clone(), place_of.clone(), wanted.clone());
            let matches =
                move |path: &Path| denies(&policy, &place_of(path.to_owned())) && wanted(path);
            (root.to_owned(), PathIndex::of_topmost(root, matches))
        };
        self.hidden.extend(policy.has_denied_reads().then(|| index(Policy::denies_reading)));
        self.read_only.extend(policy.has_denied_writes().then(|| index(Policy::denies_writing)));
    }

    pub(crate) fn add_to(&mut self, confinement: &mut Confinement) {
        let matches = |(root, index): &mut (PathBuf, PathIndex)| {
            Vec::from_iter(
                index
                    .matches()
                    .iter()
                    .map(|path| root.join(path).components().collect::<PathBuf>()),
            )
        };
        confinement.hidden.extend(self.hidden.iter_mut().flat_map(matches));
        confinement.read_only.extend(self.read_only.iter_mut().flat_map(matches));
        // An index lists a directory, and a rule can start at a file.
        for file in self.policy.denied_roots().filter(|root| root.is_file()) {
            let place = Place::Outside(file.clone());
            if file.starts_with(&self.policy.project) {
                continue;
            } else if self.policy.denies_reading(&place) {
                confinement.hidden.push(file);
            } else if self.policy.denies_writing(&place) {
                confinement.read_only.push(file);
            }
        }
    }
}

/// For a project that is a subfolder: the rules as they apply to the directory that they were written for, and to a
/// worktree's copy of a checkout below that.
fn policies_around(policy: &Policy) -> Vec<Policy> {
    if policy.subfolder.as_os_str().is_empty() {
        return Vec::new();
    }
    let at = |project, subfolder| Policy { project, subfolder, ..policy.clone() };
    let root = policy.root();
    match &policy.worktree {
        Some(worktree) if root.starts_with(&worktree.original) => {
            vec![at(worktree.in_copy(&root), PathBuf::new())]
        }
        Some(worktree) => {
            let checkout = worktree.original.strip_prefix(&root).unwrap_or(&root).to_owned();
            vec![at(worktree.copy.clone(), checkout), at(root, PathBuf::new())]
        }
        None => vec![at(root, PathBuf::new())],
    }
}
