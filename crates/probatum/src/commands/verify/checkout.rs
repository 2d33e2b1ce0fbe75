//! Hashes a checkout under a proof's own rules for which files count.

use std::path::Path;
use std::{fs, io};

use probatum_core::{Body, Cancel, Content, Digest, OutputFile, TreeId};
use probatum_verify::Proof;
use probatum_workspace::{Scan, Tracker, Workspace};
use serde::Serialize;

use crate::failure::Failure;

#[derive(Serialize)]
pub(super) struct Checkout {
    tree: TreeId,
    pub matches: bool,
    /// Some of the topmost paths that the tree leaves out, here or where the run was.
    pub unverified: Vec<String>,
}

impl Checkout {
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
        let mut tracker = Tracker::under(&workspace, rules.as_bytes())?;
        let scan = |tracker: &mut Tracker| {
            let snapshot = tracker.scan(&workspace, &Discard, Scan::Quick, &Cancel::default());
            snapshot.map(|snapshot| snapshot.tree)
        };
        let mut tree = scan(&mut tracker)?;
        if tree != proof.summary.tree
            && let Ok(real) = fs::canonicalize(file)
            && let Ok(inside) = real.strip_prefix(workspace.root())
        {
            tracker.pass_over(inside);
            tree = scan(&mut tracker)?;
        }
        let is_as_stated = |output: &OutputFile| {
            let place = workspace.locate(&output.path).ok();
            let entry = place.and_then(|place| tracker.entry(place.path()));
            entry.map(|entry| entry.sha256) == output.sha256
        };
        Ok(Self {
            tree,
            matches: tree == proof.summary.tree && proof.summary.outputs.iter().all(is_as_stated),
            unverified: tracker.left_out().iter().map(|path| path.display().to_string()).collect(),
        })
    }

    pub(super) fn describe(&self) -> String {
        match self.matches {
            true => "the checkout has the final tree".to_owned(),
            false => format!("the checkout differs; its tree is {}", self.tree),
        }
    }
}

/// Only the hashes are wanted.
struct Discard;

impl Content for Discard {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        Ok(Body::of(bytes))
    }

    fn get(&self, _: Digest) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}
