//! Finds the Rust tests that a change has left as they were, but has taken out of the build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{InlineTest, InlineTestKind, find, rust};
use crate::guard::scripts::resolve;
use crate::guard::{ComparedTrees, TreeSide, file_name};
use crate::test_files::is_rust;

/// The tests of each file below a module or a workspace member that `changed` no longer declare.
pub(super) fn tests(changed: &[&Path], trees: &dyn ComparedTrees) -> Vec<Vec<InlineTest>> {
    let [start, end] = [TreeSide::Start, TreeSide::Final].map(|side| {
        changed.iter().flat_map(|path| declared(path, side, trees)).collect::<BTreeSet<_>>()
    });
    let dropped: Vec<_> = start.difference(&end).map(|(root, _)| root).collect();
    if dropped.is_empty() {
        return Vec::new();
    }
    let is_below = |path: &Path| {
        is_rust(path) && dropped.iter().any(|root| path.with_extension("").starts_with(root))
    };
    let files =
        trees.at_start(&is_below).into_iter().filter(|path| trees.has(TreeSide::Final, path));
    let tests_in = |path: PathBuf| {
        let mut tests = find(&path, TreeSide::Start, trees);
        tests.retain(|test| test.kind == InlineTestKind::RustTest);
        tests
    };
    files.map(tests_in).collect()
}

/// Each path, without an extension, that `file` takes into the build, and under which conditions.
fn declared(file: &Path, side: TreeSide, trees: &dyn ComparedTrees) -> Vec<(PathBuf, Vec<String>)> {
    let text = || trees.text(side, file).unwrap_or_default();
    let beside = file.with_file_name("");
    match file_name(file) {
        "Cargo.toml" => {
            let manifest: serde_json::Value = toml::from_str(&text()).unwrap_or_default();
            let list = |key| {
                let entries = manifest["workspace"][key].as_array().into_iter().flatten();
                entries.filter_map(serde_json::Value::as_str)
            };
            let conditions: Vec<_> =
                list("default-members").chain(list("exclude")).map(str::to_owned).collect();
            let roots = list("members").filter_map(|it| resolve(&beside, it.trim_end_matches('*')));
            roots.map(|root| (root, conditions.clone())).collect()
        }
        name if is_rust(file) => {
            let is_root = ["lib.rs", "main.rs", "mod.rs"].contains(&name);
            let directory = if is_root { beside } else { file.with_extension("") };
            let modules = rust::file_modules(&text()).into_iter();
            modules.map(|(name, conditions)| (directory.join(name), conditions)).collect()
        }
        _ => Vec::new(),
    }
}
