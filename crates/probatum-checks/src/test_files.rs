//! Tells a test, or a test's data, by its path.

use std::path::Path;

const DIRECTORIES: [&str; 7] =
    ["test", "tests", "spec", "specs", "testdata", "__tests__", "__snapshots__"];

/// Whether the common runners would take `path` for a test, or it lies among tests.
pub fn is_test_file(path: &Path) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy().to_ascii_lowercase());
    let Some(file) = names.next_back() else { return false };
    let stem = file.rsplit_once('.').map_or(&*file, |(stem, _)| stem);
    ["test", "tests", "conftest"].contains(&stem)
        || ["test_", "test-"].iter().any(|start| stem.starts_with(start))
        || ["_test", "_tests", "-test", ".test", "_spec", ".spec"]
            .iter()
            .any(|end| stem.ends_with(end))
        || names
            .any(|directory| DIRECTORIES.contains(&&*directory) || directory.ends_with("_tests"))
}
