//! Reads refs as git does: a loose file first, and else the line in `packed-refs`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::os::path_of;

pub(crate) const PACKED: &str = "packed-refs";

/// An object's id, or `ref: ` and another ref's name.
pub(crate) type Target = String;

pub(crate) fn loose(file: &[u8]) -> Target {
    String::from_utf8_lossy(file).trim().to_owned()
}

/// By name, as in `refs/heads/main`.
pub(crate) fn packed(file: &[u8]) -> BTreeMap<PathBuf, Target> {
    let refs = file.split_inclusive(|&byte| byte == b'\n').filter_map(packed_line);
    refs.map(|(name, target)| (name.to_owned(), loose(target))).collect()
}

/// The same file, less the refs for which `goes` holds. Every other byte stays, so it is still sorted.
pub(crate) fn packed_without(file: &[u8], goes: impl Fn(&Path) -> bool) -> Vec<u8> {
    let mut is_going = false;
    let staying = file.split_inclusive(|&byte| byte == b'\n').filter(|line| {
        // A line that starts with a caret belongs to the tag above it.
        if !line.starts_with(b"^") {
            is_going = packed_line(line).is_some_and(|(name, _)| goes(name));
        }
        !is_going
    });
    staying.flatten().copied().collect()
}

fn packed_line(line: &[u8]) -> Option<(&Path, &[u8])> {
    let (target, name) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
    target.iter().all(u8::is_ascii_hexdigit).then(|| (path_of(name.trim_ascii()), target))
}

/// Git holds a ref by a file with this ending while it changes it.
pub(crate) fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "lock")
}
