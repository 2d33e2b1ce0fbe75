//! Tells a test, or a test's data, by its path.

use std::path::Path;

const DIRECTORIES: [&str; 7] =
    ["test", "tests", "testdata", "__tests__", "__snapshots__", "__mocks__", "__fixtures__"];
/// Elsewhere a spec is a specification.
const LANGUAGES_WITH_SPECS: [&str; 11] =
    ["rb", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "lua", "cr"];

/// Whether the common runners would take `path` for a test, or it lies among tests.
pub fn is_test_file(path: &Path) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy().to_ascii_lowercase());
    let Some(file) = names.next_back() else { return false };
    let (stem, extension) = file.rsplit_once('.').unwrap_or((&file, ""));
    let has_specs = LANGUAGES_WITH_SPECS.contains(&extension);
    let ends = |endings: &[&str]| endings.iter().any(|end| stem.ends_with(end));

    ["test", "tests", "conftest"].contains(&stem)
        || ["snap", "golden"].contains(&extension)
        || !["rs", "go"].contains(&extension)
            && (stem.starts_with("test_") || stem.starts_with("test-"))
        || ends(&["_test", "_tests", "-test", ".test"])
        || has_specs && ends(&["_spec", ".spec"])
        || names.any(|directory| {
            DIRECTORIES.contains(&&*directory)
                || directory.ends_with("_tests")
                || has_specs && ["spec", "specs"].contains(&&*directory)
        })
}

/// A Rust file that is part of its crate's own source, as `src/tests.rs` is.
pub(crate) fn is_rust_module(path: &Path) -> bool {
    is_rust(path) && path.iter().any(|name| name == "src")
}

pub(crate) fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}
