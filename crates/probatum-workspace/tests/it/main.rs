//! Seeded properties of edits and trees. The binary's tests cover the examples.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod watching;

use std::collections::HashMap;
use std::sync::Mutex;
use std::{fs, io};

use probatum_core::{Body, Cancel, ContentStore, Digest};
use probatum_workspace::{
    ChangeSet, ExpectedContent, Replacement, ScanMode, TreeTracker, Workspace,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Default)]
struct Memory(Mutex<HashMap<Digest, Vec<u8>>>);

impl ContentStore for Memory {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        self.0.lock().unwrap().insert(Digest::of(bytes), bytes.to_vec());
        Ok(Body::of(bytes))
    }

    fn get(&self, digest: Digest) -> io::Result<Vec<u8>> {
        self.0.lock().unwrap().get(&digest).cloned().ok_or(io::ErrorKind::NotFound.into())
    }
}

const TEXT: &str = "([ab ]|\n|\r\n){0,12}";

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_changes_its_match_and_no_other_byte(before in TEXT, old in TEXT, new in TEXT, after in TEXT) {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join("f"), format!("{before}<{old}>{after}")).unwrap();
        let workspace = Workspace::open(project.path()).unwrap();
        let [old_text, new_text] = [format!("<{old}>"), format!("[{new}]")].map(|text| text.replace("\r\n", "\n"));
        let mut changes = ChangeSet::default();
        let edit = Replacement { old_text: &old_text, new_text: &new_text, replace_all: false };
        changes.edit(&workspace, &workspace.locate("f").unwrap(), ExpectedContent::default(), &[edit]).unwrap();
        changes.apply(&workspace).unwrap();

        let edited = fs::read_to_string(project.path().join("f")).unwrap();
        let middle = edited.strip_prefix(&before).unwrap().strip_suffix(&after).unwrap();
        prop_assert_eq!(middle.replace("\r\n", "\n"), new_text);
    }

    #[test]
    fn a_quick_scan_equals_a_fresh_one(steps in vec((0..4, "[ab](/[ab])?", "[ab](/[ab])?", "[xy]"), 1..12)) {
        let project = tempfile::tempdir().unwrap();
        let (workspace, content) = (Workspace::open(project.path()).unwrap(), Memory::default());
        let mut tracker = TreeTracker::new(&workspace, None);
        for (action, path, other, text) in steps {
            let (path, other) = (project.path().join(path), project.path().join(other));
            // Many steps fail, such as a write below a file. Those leave the tree as it is.
            let _ = match action {
                0 => fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)),
                1 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
                2 => fs::rename(path, other),
                _ => fs::hard_link(path, other),
            };
            let fresh = TreeTracker::new(&workspace, None).scan(&workspace, &content, ScanMode::Thorough, &Cancel::default()).unwrap();
            prop_assert_eq!(tracker.scan(&workspace, &content, ScanMode::Quick, &Cancel::default()).unwrap(), fresh);
        }
    }
}
