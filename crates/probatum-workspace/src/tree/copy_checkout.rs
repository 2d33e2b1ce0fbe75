//! Copies a checkout as it is on disk: with its uncommitted work, and with the ignored files that its tests need.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use probatum_core::Worktree;
use probatum_os::{mode, set_mode, set_modified, symlink};
use walkdir::WalkDir;

use super::coverage::{Coverage, CoverageLevel};
use super::scan::DEEPEST;
use crate::ignores::{is_python_environment, is_tagged_as_cache, is_well_known_cache};

/// An ignored file or directory that is larger is taken for data, not for dependencies.
const LARGEST_IGNORED: u64 = 2 << 30;
const LARGEST_SCRIPT: u64 = 1 << 20;

/// Fills the worktree's copy, and returns what had to be left behind.
pub fn replicate(worktree: &Worktree, user_ignores: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let mut coverage = Coverage::unsurveyed(&worktree.original);
    coverage.survey(user_ignores);
    let mut replica = CheckoutCopier { worktree, coverage, left_behind: Vec::new() };
    let top = ParentContext { reach: Some(CoverageLevel::ByRules), environment: None };
    replica.copy_entries(Path::new(""), top)?;
    replica.left_behind.sort();
    Ok(replica.left_behind)
}

struct CheckoutCopier<'a> {
    worktree: &'a Worktree,
    coverage: Coverage,
    left_behind: Vec<PathBuf>,
}

/// What is known of a directory from those above it.
#[derive(Clone, Copy)]
struct ParentContext<'a> {
    /// `None` where it is ignored.
    reach: Option<CoverageLevel>,
    /// The Python virtual environment that holds it.
    environment: Option<&'a Path>,
}

impl CheckoutCopier<'_> {
    fn copy_entries(&mut self, directory: &Path, within: ParentContext<'_>) -> io::Result<()> {
        for entry in fs::read_dir(self.worktree.original.join(directory))? {
            let entry = entry?;
            let path = directory.join(entry.file_name());
            match self.copy(&entry, &path, within) {
                // The user may delete files during the copy.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.left_behind.push(path)
                }
                copied => copied?,
            }
        }
        Ok(())
    }

    fn copy(&mut self, entry: &DirEntry, path: &Path, within: ParentContext<'_>) -> io::Result<()> {
        let (found, from, to) = (entry.metadata()?, entry.path(), self.worktree.copy.join(path));
        let reach =
            within.reach.and_then(|parent| self.coverage.reach(parent, path, found.is_dir()));
        if path.ends_with(".git") || reach.is_none() && found.is_dir() && is_rebuilt(&from) {
            return Ok(());
        }
        let is_topmost_ignored = reach.is_none() && within.reach.is_some();
        if is_topmost_ignored && is_larger_than(LARGEST_IGNORED, &from)
            || path.iter().count() > DEEPEST
        {
            self.left_behind.push(path.to_owned());
        } else if found.is_dir() {
            fs::create_dir(&to)?;
            let environment = is_python_environment(&from).then_some(path).or(within.environment);
            self.copy_entries(path, ParentContext { reach, environment })?;
            set_mode(&to, mode(&found) | 0o700)?;
        } else {
            let has_paths = within.environment.is_some_and(|it| names_paths(it, path));
            copy_file(&from, &to, &found, Some(self.worktree), has_paths)?;
        }
        Ok(())
    }
}

/// Copies a file or a link. Where the copy has `moved`, a link is pointed at it, and so is a text that `has_paths`.
pub(super) fn copy_file(
    from: &Path,
    to: &Path,
    found: &fs::Metadata,
    moved: Option<&Worktree>,
    has_paths: bool,
) -> io::Result<()> {
    match moved {
        Some(moved) if found.is_symlink() => {
            return symlink(&moved.in_copy(&from.read_link()?), to);
        }
        None if found.is_symlink() => return symlink(&from.read_link()?, to),
        _ if !found.is_file() => return Ok(()),
        Some(moved) if has_paths && found.len() <= LARGEST_SCRIPT => {
            fs::write(to, relocate(&fs::read(from)?, moved))?;
            fs::set_permissions(to, found.permissions())?;
        }
        _ => drop(fs::copy(from, to)?),
    }
    // Build tools compare modification times.
    set_modified(to, found.modified()?)
}

/// Points a text at the copy, wherever it names the original or something in it.
pub fn relocate(text: &[u8], worktree: &Worktree) -> Vec<u8> {
    let [original, copy] =
        [&worktree.original, &worktree.copy].map(|top| top.as_os_str().as_encoded_bytes());
    let is_text = !text.contains(&0);
    let ends_there = |end: usize| text.get(end).is_none_or(|next| b"/\"' :;\r\n".contains(next));
    let (mut moved, mut done) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(text, original) {
        if is_text && ends_there(start + original.len()) {
            moved.extend([&text[done..start], copy].concat());
            done = start + original.len();
        }
    }
    [&moved, &text[done..]].concat()
}

/// An environment's scripts name their interpreter, and an editable install names its sources.
pub(super) fn names_paths(environment: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.parent() == Some(&environment.join("bin"))
        || name.starts_with("__editable__")
        || [".pth", ".egg-link"].iter().any(|ending| name.ends_with(ending))
}

pub fn is_dependency_or_cache(directory: &Path) -> bool {
    directory.ends_with("node_modules") || is_python_environment(directory) || is_rebuilt(directory)
}

/// Installed packages count as caches too, but only the network could bring them back.
pub(super) fn is_rebuilt(directory: &Path) -> bool {
    let is_cache =
        directory.file_name().is_some_and(is_well_known_cache) || is_tagged_as_cache(directory);
    is_cache && !directory.ends_with("node_modules") && !is_python_environment(directory)
}

pub(super) fn is_larger_than(most: u64, path: &Path) -> bool {
    let entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let mut sizes = entries.filter_map(|entry| Some(entry.metadata().ok()?.len()));
    sizes.try_fold(most, u64::checked_sub).is_none()
}
