//! Paths that a config gives, kept inside the project.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

/// A glob for paths in the project.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(rename = "Pattern")]
pub(crate) struct ProjectGlob(pub(crate) String);

impl TryFrom<String> for ProjectGlob {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let pattern = typed.trim_start_matches("./").trim_end_matches('/');
        let is_inside =
            Path::new(pattern).components().all(|part| matches!(part, Component::Normal(_)));
        if pattern.is_empty() || !is_inside {
            return Err(
                "expected a glob for paths inside the project, such as `fixtures/**`".into()
            );
        }
        globset::Glob::new(pattern).map_err(|error| error.kind().to_string())?;
        Ok(Self(pattern.to_owned()))
    }
}

const OUTSIDE: &str = "this path leads out of the project; name one inside it";

pub(crate) fn directory(project: &Path, typed: &str) -> Result<PathBuf, &'static str> {
    let path = inside(project, Path::new(typed))?;
    Ok(if path.as_os_str().is_empty() { ".".into() } else { path })
}

pub(crate) fn output(project: &Path, typed: &Path) -> Result<PathBuf, &'static str> {
    Some(inside(project, typed)?)
        .filter(|path| !path.as_os_str().is_empty())
        .ok_or("an output is a path below the project, such as `report.json`")
}

/// The path from the project to `typed`, with no `.` or `..` in it.
fn inside(project: &Path, typed: &Path) -> Result<PathBuf, &'static str> {
    if typed.starts_with("~") {
        return Err("`~` is not expanded; give the path from the project's root");
    }
    if typed.as_os_str().as_encoded_bytes().contains(&0) {
        return Err("a path cannot hold a NUL character");
    }
    let absolute = normalised(&project.join(typed));
    let real = with_links_followed(&absolute);
    let below = real.strip_prefix(with_links_followed(project)).map_err(|_| OUTSIDE)?;
    // Keep the user's spelling, unless it reaches the project by another route.
    Ok(absolute.strip_prefix(project).unwrap_or(below).components().collect())
}

pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(clean.pop()),
            part => clean.push(part),
        }
    }
    clean
}

/// Resolves links as far as the path exists, since an output usually does not exist yet.
pub(crate) fn with_links_followed(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    let mut parts = path.components();
    for part in parts.by_ref() {
        real.push(part);
        match real.canonicalize() {
            Ok(followed) => real = followed,
            Err(_) => break,
        }
    }
    real.extend(parts);
    real
}
