//! Finds the data files that only tests read, wherever they lie.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{ComparedTrees, TreeSide, file_name};
use crate::is_test_file;
use crate::syntax::{Language, Node, Source, lists};

/// Anything else may well be the thing under test: a script, a query, a page or a setting.
const DATA: &str = "txt json jsonl ndjson yaml yml csv tsv xml out output expected dat bin png";
/// Read by tools, whoever names them.
const MANIFESTS: &str = "package.json package-lock.json composer.json tsconfig.json pom.xml \
    requirements.txt CMakeLists.txt";

/// Those of `changed` that a test names, by their own name or their directory's, and that no other source does.
pub(super) fn among(changed: &[PathBuf], trees: &dyn ComparedTrees) -> BTreeSet<PathBuf> {
    let is_data = |path: &&PathBuf| {
        let extension = path.extension().map_or("txt".into(), |it| it.to_string_lossy());
        let is_script = || trees.read(TreeSide::Start, path).is_none_or(|it| it.starts_with(b"#!"));
        let is_bare_name = path.extension().is_none() && path.iter().count() == 1;
        lists(DATA, &extension)
            && !(lists(MANIFESTS, file_name(path)) || is_bare_name || is_test_file(path))
            && !is_script()
    };
    let mut candidates = Vec::from_iter(changed.iter().filter(is_data));
    let mut read_by_tests = BTreeSet::new();
    // Tests come first, so that the other sources are read only where it matters.
    for of_tests in [true, false] {
        let is_wanted =
            |path: &Path| Language::of(path).is_some() && is_test_file(path) == of_tests;
        let files = if candidates.is_empty() { Vec::new() } else { trees.at_start(&is_wanted) };
        for file in files {
            let text = trees.text(TreeSide::Start, &file).unwrap_or_default();
            let may_name = |data: &&PathBuf| names_of(data).any(|name| text.contains(name));
            let Some(source) = candidates
                .iter()
                .any(may_name)
                .then(|| Source::parse(&file, text.clone()))
                .flatten()
            else {
                continue;
            };
            let blocks = source.inline_test_blocks();
            for node in source.root().all().filter(|node| node.is_text()) {
                let is_test = of_tests || blocks.iter().any(|block| block.contains(node));
                let named =
                    Vec::from_iter(candidates.iter().copied().filter(|data| names(node, data)));
                match is_test {
                    true => read_by_tests.extend(named.into_iter().cloned()),
                    false => candidates.retain(|data| !named.contains(data)),
                }
            }
        }
        let has_inline_tests = || !trees.at_start(&|it| file_name(it) == "Cargo.toml").is_empty();
        if of_tests && !candidates.is_empty() && !has_inline_tests() {
            candidates.retain(|data| read_by_tests.contains(*data));
        }
    }
    read_by_tests.retain(|data| candidates.contains(&data));
    read_by_tests
}

pub(super) fn is_named_as_one(data: &Path) -> bool {
    let path = data.to_string_lossy().to_ascii_lowercase();
    ["fixture", "expect", "golden", "snapshot", "baseline", "answer"]
        .iter()
        .any(|it| path.contains(it))
}

fn names_of(data: &Path) -> impl Iterator<Item = &str> {
    data.ancestors().take(2).map(file_name).filter(|name| !name.is_empty())
}

/// Whether the text is a path that ends at the file or in its directory.
fn names(text: Node<'_>, data: &Path) -> bool {
    let parts = text.quoted().unwrap_or_default().rsplit(['/', '\\']);
    let is_fixed = |part: &&str| !part.is_empty() && !part.contains(['*', '{', '%']);
    let last = parts.into_iter().find(is_fixed);
    names_of(data).any(|name| Some(name) == last)
}
