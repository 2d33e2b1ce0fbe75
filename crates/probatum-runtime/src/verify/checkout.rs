//! Hashes a checkout under a proof's own rules for which files count.

use std::path::{Path, PathBuf};
use std::{fs, io};

use probatum_core::{Cancel, HashesOnly, OutputFile, TreeId};
use probatum_verify::Proof;
use probatum_workspace::{ScanMode, TreeTracker, Workspace};
use schemars::JsonSchema;
use serde::Serialize;

use super::differences;
use crate::failure::Failure;
use crate::text::{quote, quote_some};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Checkout")]
pub struct CheckoutComparison {
    tree: TreeId,
    pub matches: bool,
    /// Some of the topmost paths that the tree leaves out, here or where the run was.
    pub unverified: Vec<String>,
    /// Where all that differs is in files that a check made, those files.
    #[serde(skip)]
    remade: Vec<String>,
    /// The files that differ, by cause, as far as they can be told.
    #[serde(skip)]
    differences: Vec<String>,
    #[serde(skip)]
    files: CheckoutFiles,
}

struct CheckoutFiles {
    workspace: Workspace,
    tracker: TreeTracker,
}

impl CheckoutComparison {
    /// `file` holds the proof. It was written after the tree was fixed, so the checkout may have it besides.
    pub(super) fn of(directory: &Path, proof: &Proof, file: &Path) -> Result<Self, Failure> {
        let workspace = Workspace::open(directory).map_err(|error| {
            Failure::usage(format!("--tree takes a directory; {}: {error}", directory.display()))
        })?;
        let rules = proof.coverage.as_deref().ok_or_else(|| {
            io::Error::other(
                "the proof cannot be compared with files: its ignore rules held a secret, and were withheld",
            )
        })?;
        let mut files =
            CheckoutFiles { tracker: TreeTracker::under(&workspace, rules.as_bytes())?, workspace };
        let mut tree = files.hash(ScanMode::Quick)?;
        if tree != proof.summary.tree
            && let Ok(real) = fs::canonicalize(file)
            && let Ok(inside) = real.strip_prefix(files.workspace.root())
        {
            tree = files.hash_without(&[inside.to_owned()])?;
        }
        let matches = tree == proof.summary.tree
            && proof.summary.outputs.iter().all(|output| files.has(output));
        let unverified = names(files.tracker.left_out());
        let mut remade = if tree == proof.summary.tree { vec![] } else { files.tracker.remade() };
        if !remade.is_empty() && files.hash_without(&remade)? != proof.summary.tree {
            remade.clear();
        }
        let differences = match matches {
            true => Vec::new(),
            false => differences::describe(
                &files.workspace,
                files.tracker.files(|_| true),
                &proof.uncommitted,
            ),
        };
        Ok(Self { tree, matches, unverified, remade: names(remade), differences, files })
    }

    pub(super) fn problem(&self, directory: &Path) -> Option<String> {
        let cause = match self.remade.as_slice() {
            [] if self.differences.is_empty() => {
                ": no uncommitted change explains it, so look for another commit, or a file's mode"
                    .to_owned()
            }
            [] => format!("; {}", self.differences.join("; ")),
            paths => format!(
                ": a check wrote {} during the run, with other content; remove that and verify again",
                quote_some(paths).join(", ")
            ),
        };
        let directory = quote(directory.display());
        (!self.matches).then(|| format!("the files in {directory} are not the proof's{cause}"))
    }

    /// As in a run, a result speaks only for files that were the same before and after it.
    pub(super) fn problem_after_rerun(&mut self) -> io::Result<Option<String>> {
        let has_changed = self.files.hash(ScanMode::AfterCheck(&|_| true))? != self.tree;
        Ok(has_changed.then(|| "the rerun changed files that the proof covers".to_owned()))
    }

    pub fn describe(&self) -> String {
        match self.matches {
            true => "the checkout has the final tree".to_owned(),
            false => format!("the checkout differs; its tree is {}", self.tree),
        }
    }
}

impl CheckoutFiles {
    fn hash(&mut self, scan: ScanMode<'_>) -> io::Result<TreeId> {
        Ok(self.tracker.scan(&self.workspace, &HashesOnly, scan, &Cancel::default())?.tree)
    }

    fn hash_without(&mut self, paths: &[PathBuf]) -> io::Result<TreeId> {
        paths.iter().for_each(|path| self.tracker.pass_over(path));
        self.hash(ScanMode::Quick)
    }

    fn has(&self, output: &OutputFile) -> bool {
        let place = self.workspace.locate(&output.path).ok();
        let entry = place.and_then(|place| self.tracker.entry(place.path()));
        entry.map(|entry| entry.sha256) == output.sha256
    }
}

fn names(paths: impl IntoIterator<Item = PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.display().to_string()).collect()
}
