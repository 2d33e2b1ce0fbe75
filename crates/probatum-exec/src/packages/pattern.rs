//! Matches the patterns of the table of caches.

use std::path::Path;

/// Whether one of the space-separated `patterns` matches `path`.
pub(crate) fn matches(patterns: &str, path: &Path) -> bool {
    patterns.split_whitespace().any(|pattern| match pattern.strip_prefix("**/") {
        Some(last) => path.file_name().is_some_and(|it| is_like(last, &it.to_string_lossy())),
        None => pattern.split('/').count() == path.iter().count() && begins_alike(pattern, path),
    })
}

/// Whether one of `patterns` could match something below `directory`.
pub(super) fn leads_through(patterns: &str, directory: &Path) -> bool {
    patterns.split_whitespace().any(|pattern| {
        pattern.split('/').count() > directory.iter().count() && begins_alike(pattern, directory)
    })
}

fn begins_alike(pattern: &str, path: &Path) -> bool {
    pattern.split('/').zip(path).all(|(pattern, name)| is_like(pattern, &name.to_string_lossy()))
}

fn is_like(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| {
        (0..=name.len()).filter_map(|at| name.get(at..)).any(|end| is_like(rest, end))
    })
}
