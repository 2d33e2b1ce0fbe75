//! Tells what a package manager installed from what was edited by hand. An installer writes a record last, so a file
//! that is newer than its package's record is not the installer's.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::NetWrite;
use crate::Workspace;
use crate::version::PathVersion;

/// Of npm, pnpm, Yarn 1 and later, Go and Composer. Each speaks for the directory that it lies in.
const RECORDS: [&str; 6] = [
    "node_modules/.package-lock.json",
    "node_modules/.modules.yaml",
    "node_modules/.yarn-integrity",
    "node_modules/.yarn-state.yml",
    "vendor/modules.txt",
    "vendor/autoload.php",
];

type Writes = BTreeMap<PathBuf, NetWrite>;

pub(super) fn is_record(path: &Path) -> bool {
    RECORDS.iter().any(|record| path.ends_with(record))
}

/// The paths among `writes` that an install made, if a manifest names any of the packages. `records` has every version
/// of a record that the run wrote.
pub(super) fn installed<'a>(
    workspace: &Workspace,
    writes: &'a Writes,
    records: &[(PathBuf, Option<PathVersion>)],
    is_declared: &dyn Fn(&str) -> bool,
) -> HashSet<&'a Path> {
    let mut times = BTreeSet::from_iter(records.iter().filter_map(|(_, it)| it.as_ref()?.modified));
    // Bun writes no record.
    let has_bun = ["bun.lock", "bun.lockb"].iter().any(|lock| workspace.dir.exists(lock));
    times.extend(has_bun.then_some(i64::MAX));
    let vendored = records.iter().filter_map(|(record, _)| record.parent());
    let vendored = Vec::from_iter(vendored.filter(|directory| directory.ends_with("vendor")));
    let is_vendored = |(path, write): &(&PathBuf, &NetWrite)| {
        vendored.iter().any(|directory| path.starts_with(directory))
            && written_at(write) <= times.last().copied()
    };
    let vendored = writes.iter().filter(is_vendored).map(|(path, _)| path.as_path());
    let by_node = by_node(writes, &times, is_declared);
    vendored.chain(by_node).chain(by_python(workspace, writes, is_declared)).collect()
}

/// `None` for what was deleted.
fn written_at(write: &NetWrite) -> Option<i64> {
    write.after.as_ref()?.modified
}

fn by_node<'a>(
    writes: &'a Writes,
    records: &BTreeSet<i64>,
    is_declared: &dyn Fn(&str) -> bool,
) -> Vec<&'a Path> {
    let inside = writes.iter().filter(|(path, _)| path.iter().any(|name| name == "node_modules"));
    let is_installed = |(path, write): &(&PathBuf, &NetWrite)| {
        // A package that is only linked has no files here.
        let package = node_package(path).filter(|(directory, _)| directory != *path);
        let began = match package {
            _ if write.after.is_none() => return !records.is_empty(),
            Some((directory, _)) => {
                writes.get(&directory.join("package.json")).and_then(written_at)
            }
            None => Some(written_at(write).unwrap_or(0)),
        };
        // Links to programs come after the record.
        let is_link = write.after.as_ref().is_some_and(|it| it.kind == crate::Kind::Link);
        let ended = began.and_then(|began| records.range(began..).next().copied());
        is_link && !records.is_empty() || ended.is_some() && written_at(write) <= ended
    };
    let installed = Vec::from_iter(inside.filter(is_installed));
    let names = installed.iter().filter(|(_, write)| write.after.is_some());
    let names = BTreeSet::from_iter(names.filter_map(|(path, _)| Some(node_package(path)?.1)));
    if !names.is_empty() && !names.iter().any(|name| is_declared(name)) {
        return Vec::new();
    }
    installed.into_iter().map(|(path, _)| path.as_path()).collect()
}

/// The directory and the name of the package that holds `path`.
fn node_package(path: &Path) -> Option<(PathBuf, String)> {
    let names = Vec::from_iter(path.iter().map(|name| name.to_string_lossy()));
    let start = names.iter().rposition(|name| name == "node_modules")? + 1;
    let first = names.get(start).filter(|name| !name.starts_with('.'))?;
    let end = start + if first.starts_with('@') { 2 } else { 1 };
    let name = names.get(start..end)?.join("/");
    Some((path.iter().take(end).collect(), name))
}

fn by_python<'a>(
    workspace: &Workspace,
    writes: &'a Writes,
    is_declared: &dyn Fn(&str) -> bool,
) -> Vec<&'a Path> {
    let (mut listed, mut names, mut has_records) = (BTreeMap::new(), Vec::new(), false);
    for (record, write) in writes.iter().filter(|(path, _)| path.ends_with("RECORD")) {
        let Some(info) =
            record.parent().filter(|it| it.extension().is_some_and(|it| it == "dist-info"))
        else {
            continue;
        };
        has_records = true;
        let Some(list) = workspace.read_small(record) else { continue };
        let name = info.file_name().unwrap_or_default().to_string_lossy();
        names.extend(name.split('-').next().map(str::to_owned));
        for line in String::from_utf8_lossy(&list).lines() {
            let file = line.rsplitn(3, ',').last().unwrap_or_default().trim_matches('"');
            listed.insert(normalised(&info.with_file_name(file)), written_at(write));
        }
    }
    if !names.is_empty() && !names.iter().any(|name| is_declared(name)) {
        return Vec::new();
    }
    let made =
        writes.iter().filter(|(path, it)| path.ends_with("pyvenv.cfg") && it.before.is_none());
    let environments = Vec::from_iter(made.filter_map(|(path, _)| path.parent()));
    let is_installed = |(path, write): &(&PathBuf, &NetWrite)| {
        let (text, is_package) = (path.to_string_lossy(), probatum_writelog::is_installed(path));
        listed.get(*path).is_some_and(|recorded| written_at(write) <= *recorded)
            || has_records && (is_package && write.after.is_none() || text.contains(".egg-info"))
            || environments.iter().any(|it| path.starts_with(it))
                && (!is_package || text.contains("_virtualenv"))
    };
    writes.iter().filter(is_installed).map(|(path, _)| path.as_path()).collect()
}

fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
        path
    })
}
