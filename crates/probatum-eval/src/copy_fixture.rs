//! Copies a fixture so that nothing in the copy leads back into it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::git_pointer::parse_dot_git;
use probatum_os::{is_same_file, path_of, set_mode, set_modified, symlink};
use walkdir::{DirEntry, WalkDir};

/// What must not be in a fixture's copy.
#[derive(Default)]
pub struct FixtureExclusions {
    /// The answer files, and the reports, which would also change the dataset's digest with each evaluation.
    pub files: Vec<Metadata>,
    /// For an agent that has no sandbox: a directory into which no link may lead.
    pub directory: Option<PathBuf>,
}

impl FixtureExclusions {
    fn has(&self, file: &Metadata) -> bool {
        self.files.iter().any(|withheld| is_same_file(withheld, file))
    }
}

/// Modes and times are kept, so that git and build tools see what they saw. `from` has every link resolved.
pub(crate) fn tree(from: &Path, to: &Path, withheld: &FixtureExclusions) -> io::Result<()> {
    let mut directories = Vec::new();
    let is_kept = |entry: &DirEntry| entry.depth() == 0 || !is_excluded(entry, from);
    for entry in WalkDir::new(from).into_iter().filter_entry(is_kept) {
        let entry = entry?;
        let (source, metadata) = (entry.path(), entry.metadata()?);
        let target = to.join(source.strip_prefix(from).map_err(io::Error::other)?);
        if metadata.is_dir() {
            fs::create_dir_all(&target)?;
            directories.push((target, metadata.permissions()));
        } else if metadata.is_symlink() {
            let leads_to = link_target(&entry, from)?;
            if withheld.directory.as_ref().is_some_and(|directory| leads_to.starts_with(directory))
            {
                let link = source.display();
                return Err(io::Error::other(format!(
                    "the agent could change your files through the link {link}; put a copy in its place"
                )));
            }
            symlink(&leads_to, &target)?;
        } else if metadata.is_file() && !withheld.has(&metadata) {
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", source.display()))
            };
            fs::copy(source, &target)
                .and_then(|_| set_modified(&target, metadata.modified()?))
                .map_err(named)?;
        }
    }
    directories.into_iter().rev().try_for_each(|(path, mode)| fs::set_permissions(path, mode))
}

/// Whether the entry is build output, or ties a checkout to a repository outside it.
fn is_excluded(entry: &DirEntry, root: &Path) -> bool {
    let path = entry.path();
    match entry.file_name().to_str() {
        Some("__pycache__") => true,
        Some("target") => path.join("CACHEDIR.TAG").exists(),
        Some("worktrees") => {
            path.with_file_name("HEAD").exists() && path.with_file_name("objects").exists()
        }
        Some(".git") if !entry.file_type().is_dir() => {
            let pointer = entry.file_type().is_file().then(|| fs::read(path).ok()).flatten();
            let pointer = pointer.unwrap_or_default();
            let named = parse_dot_git(&pointer).map(path_of).filter(|named| named.is_relative());
            let real = named.and_then(|named| path.with_file_name(named).canonicalize().ok());
            !real.is_some_and(|real| real.starts_with(root))
        }
        _ => false,
    }
}

/// The target for a link's copy. A link into the fixture points into the copy, and any other keeps its destination.
fn link_target(link: &DirEntry, root: &Path) -> io::Result<PathBuf> {
    let written = fs::read_link(link.path())?;
    let climbs = written.iter().take_while(|part| *part == "..").count();
    if written.is_relative() && climbs < link.depth() {
        return Ok(written);
    }
    let absolute = link.path().with_file_name(&written);
    let real = absolute.canonicalize().unwrap_or(absolute);
    let up: PathBuf =
        [Path::new(".")].into_iter().chain((1..link.depth()).map(|_| Path::new(".."))).collect();
    Ok(real.strip_prefix(root).map_or(real.clone(), |inside| up.join(inside)))
}

/// Removes `directory`, even if an attempt has left read-only directories in it.
pub fn remove(directory: &Path) {
    if fs::remove_dir_all(directory).is_err() {
        let entries = WalkDir::new(directory).follow_root_links(false).into_iter().flatten();
        let directories = entries.filter(|entry| entry.file_type().is_dir());
        directories.for_each(|entry| drop(set_mode(entry.path(), 0o700)));
        fs::remove_dir_all(directory).ok();
    }
}
