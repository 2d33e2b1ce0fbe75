//! Makes a view: the project as of one snapshot, with its ignored dependencies, in a directory of its own.
//!
//! The tree's files come from the store, so nothing that happens in the project meanwhile can reach them.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use probatum_core::{Cancel, Digest, Snapshot, Worktree};
use probatum_os::{create_private_dir, owner, set_mode, set_modified, symlink};
use probatum_writelog::{is_installed, is_tool_cache};
use walkdir::WalkDir;

use super::copy_checkout::{copy_file, is_larger_than, is_rebuilt, names_paths};
use super::coverage::{Coverage, CoverageLevel};
use super::listing::{self, Entry, Kind};
use crate::ignores::is_python_environment;
use crate::os::{FileStamp, path_of};
use crate::{KeptContentStore, Reverts, Workspace};

/// A smaller ignored directory is copied even where it could be layered, since a copy cannot change under a check.
const MOST_COPIED_ENTRIES: usize = 500;
const MOST_COPIED_BYTES: u64 = 16 << 20;
/// Larger ignored data is shared, read-only.
const LARGEST_DATA: u64 = 256 << 20;
/// Larger build output is left out, and a larger installation shared.
const LARGEST_DEPENDENCY: u64 = 8 << 30;
const MOST_NEIGHBOURS: usize = 1000;

/// Where a job will find the view.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Elsewhere,
    InPlace { can_layer: bool },
}

pub struct ViewPlan<'a> {
    pub project: &'a Workspace,
    pub files: Snapshot,
    /// The project's own files, and when they were seen.
    pub seen: (Snapshot, SystemTime),
    /// The stored rules for which files the tree covers.
    pub coverage: &'a [u8],
    pub reverts: &'a Reverts,
    pub leaves_out: &'a dyn Fn(&Path) -> bool,
    pub placement: Placement,
    pub archive: KeptContentStore<'a>,
    pub cancel: &'a Cancel,
}

/// The lists hold paths in the project, which the sandbox has to show.
#[derive(Debug, Clone, Default)]
pub struct FilledView {
    pub root: PathBuf,
    pub shared: Vec<PathBuf>,
    pub layered: Vec<PathBuf>,
}

struct ViewFiller<'a> {
    plan: &'a ViewPlan<'a>,
    coverage: Coverage,
    /// Set where the view is not at the project's path.
    moved: Option<Worktree>,
    view: FilledView,
}

impl ViewPlan<'_> {
    /// `directory` is new, and is to hold the view.
    pub fn fill(&self, directory: &Path) -> io::Result<FilledView> {
        let (original, is_elsewhere) =
            (self.project.root(), self.placement == Placement::Elsewhere);
        let root = match is_elsewhere {
            true => self.link_neighbours(directory)?,
            false => directory.to_owned(),
        };
        create_private_dir(&root)?;
        let moved =
            Worktree { original: original.to_owned(), copy: root.clone(), left_behind: Vec::new() };
        let mut filler = ViewFiller {
            plan: self,
            coverage: Coverage::parse(original, self.coverage)?,
            moved: is_elsewhere.then_some(moved),
            view: FilledView { root, ..FilledView::default() },
        };
        let listings = [Some(self.files.listing), Some(self.seen.0.listing)];
        filler.directory(Path::new(""), listings, CoverageLevel::ByRules)?;
        self.reverts.apply(&filler.view.root, self.archive, self.leaves_out)?;
        Ok(filler.view)
    }

    /// Repeats the way down to the project from just above its checkout, with a link for all that lies beside the way,
    /// so that `../library` is found. Returns the view's root.
    fn link_neighbours(&self, directory: &Path) -> io::Result<PathBuf> {
        let project = self.project.root();
        let top = self.project.checkout_top().unwrap_or(project);
        let base = top.parent().unwrap_or(top);
        let (mut real, mut copy) = (base.to_owned(), directory.to_owned());
        for name in project.strip_prefix(base).map_err(io::Error::other)? {
            create_private_dir(&copy)?;
            let beside = fs::read_dir(&real).into_iter().flatten().flatten();
            for entry in beside.filter(|entry| entry.file_name() != name).take(MOST_NEIGHBOURS) {
                symlink(&entry.path(), &copy.join(entry.file_name())).ok();
            }
            (real, copy) = (real.join(name), copy.join(name));
        }
        Ok(copy)
    }
}

impl ViewFiller<'_> {
    /// `listings` are those of the wanted files, and of the project's own.
    fn directory(
        &mut self,
        path: &Path,
        listings: [Option<Digest>; 2],
        reach: CoverageLevel,
    ) -> io::Result<()> {
        for (name, [wanted, own]) in listing::pair(listings, self.plan.archive.content)? {
            let below = path.join(name.0);
            let Some(wanted) = wanted else { continue };
            if let Kind::Directory(listing) = wanted.kind {
                let reach = self.coverage.reach(reach, &below, true);
                fs::create_dir(self.view.root.join(&below))?;
                let listings = [Some(listing), own.and_then(Entry::listing)];
                self.directory(&below, listings, reach.unwrap_or(CoverageLevel::PinnedOnly))?;
            } else if !(self.plan.leaves_out)(&below) {
                unless_unreadable(self.file(&below, wanted, own == Some(wanted)))?;
            }
        }
        for entry in
            fs::read_dir(self.plan.project.root().join(path)).into_iter().flatten().flatten()
        {
            let (below, Ok(found)) = (path.join(entry.file_name()), entry.metadata()) else {
                continue;
            };
            if below.ends_with(".git") && found.is_dir() {
                self.share(&below, &found)?;
            } else if below.ends_with(".git")
                || self.coverage.reach(reach, &below, found.is_dir()).is_none()
            {
                unless_unreadable(self.ignored(&below, &found))?;
            }
        }
        Ok(())
    }

    fn file(&self, path: &Path, entry: Entry, is_as_seen: bool) -> io::Result<()> {
        self.plan.cancel.raised().map_or(Ok(()), |_| Err(ErrorKind::Interrupted))?;
        let (from, to) = (self.plan.project.root().join(path), self.view.root.join(path));
        if !entry.is_kept() {
            return copy_file(&from, &to, &from.symlink_metadata()?, None, false);
        }
        let bytes = self.plan.archive.content.get(entry.sha256).map_err(io::Error::other)?;
        if entry.kind == Kind::Link {
            let target = path_of(&bytes);
            return symlink(
                &self.moved.as_ref().map_or(target.into(), |it| it.in_copy(target)),
                &to,
            );
        }
        fs::write(&to, bytes)?;
        // Build output stays valid for a file that keeps its time. Any other must look new, so that it is built again.
        if let Ok(found) = from.symlink_metadata()
            && is_as_seen
            && self.moved.is_none()
            && FileStamp::of_std(found.clone()).changed_at() <= self.plan.seen.1
        {
            set_modified(&to, found.modified()?)?;
        }
        set_mode(&to, entry.mode)
    }

    /// Brings in a path that the tree leaves out, in the cheapest way that is safe.
    fn ignored(&mut self, path: &Path, found: &fs::Metadata) -> io::Result<()> {
        let (project, reverts) = (self.plan.project.root(), self.plan.reverts);
        let from = project.join(path);
        // A CMake build directory would only lead back to the project.
        let is_tied = self.moved.is_some() && from.join("CMakeCache.txt").exists();
        if self.view.root.join(path).symlink_metadata().is_ok() || reverts.removes(path) || is_tied
        {
            return Ok(());
        }
        let is_small = WalkDir::new(&from).into_iter().nth(MOST_COPIED_ENTRIES).is_none()
            && !is_larger_than(MOST_COPIED_BYTES, &from);
        if is_small || reverts.reaches_into(path) {
            return self.copy(path, found, None);
        }
        let is_build = is_rebuilt(&from);
        let is_dependency = is_build || is_installed(path) || is_python_environment(&from);
        // The kernel cannot copy another user's file up into a layer.
        let can_layer = self.plan.placement == Placement::InPlace { can_layer: true }
            && found.is_dir()
            && owner(found) == owner(&self.view.root.metadata()?);
        if can_layer {
            self.view.layered.push(path.to_owned());
            fs::create_dir(self.view.root.join(path))
        } else if !is_larger_than(
            if is_dependency { LARGEST_DEPENDENCY } else { LARGEST_DATA },
            &from,
        ) {
            self.copy(path, found, None)
        } else if is_build {
            Ok(())
        } else {
            self.share(path, found)
        }
    }

    fn share(&mut self, path: &Path, found: &fs::Metadata) -> io::Result<()> {
        let to = self.view.root.join(path);
        if (self.plan.leaves_out)(path) {
            return Ok(());
        }
        self.view.shared.push(path.to_owned());
        match &self.moved {
            Some(moved) => symlink(&moved.original.join(path), &to),
            None if found.is_dir() => fs::create_dir(to),
            None => fs::write(to, ""),
        }
    }

    /// `environment` is the Python environment that holds `path`.
    fn copy(
        &self,
        path: &Path,
        found: &fs::Metadata,
        environment: Option<&Path>,
    ) -> io::Result<()> {
        self.plan.cancel.raised().map_or(Ok(()), |_| Err(ErrorKind::Interrupted))?;
        let (from, to) = (self.plan.project.root().join(path), self.view.root.join(path));
        let is_cache = path.file_name().is_some_and(is_tool_cache) && !is_installed(path);
        if is_cache || (self.plan.leaves_out)(path) {
            return Ok(());
        }
        if !found.is_dir() {
            let has_paths = environment.map_or(!is_installed(path), |it| names_paths(it, path))
                || path.parent().is_some_and(|it| it.ends_with(".bin"));
            return copy_file(&from, &to, found, self.moved.as_ref(), has_paths);
        }
        fs::create_dir(to)?;
        let environment = is_python_environment(&from).then_some(path).or(environment);
        fs::read_dir(from)?.try_for_each(|entry| {
            let copy = |entry: fs::DirEntry| {
                self.copy(&path.join(entry.file_name()), &entry.metadata()?, environment)
            };
            unless_unreadable(entry.and_then(copy))
        })
    }
}

/// A check could not read such a file in the project either.
fn unless_unreadable(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied => Ok(()),
        _ => Err(error),
    })
}

impl FilledView {
    /// Whether a check in the project itself would write to what lies under this view's layers.
    pub fn layers_build_output(&self, project: &Workspace) -> bool {
        let is_dependency = |path: &PathBuf| {
            is_installed(path) || is_python_environment(&project.root().join(path))
        };
        !self.layered.iter().all(is_dependency)
    }

    /// Whether anything under a layer has changed after `moment`, so that a job in the view may have seen it.
    pub fn has_shifted_since(&self, project: &Workspace, moment: SystemTime) -> bool {
        // Runners keep their caches in entries such as `node_modules/.vite`.
        let is_cache = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            is_tool_cache(entry.file_name()) || name == ".cache" || name.starts_with(".vite")
        };
        self.layered.iter().any(|path| {
            let entries = WalkDir::new(project.root().join(path)).into_iter();
            let found = entries.filter_entry(|entry| !is_cache(entry)).flatten();
            let mut files =
                found.filter_map(|entry| entry.metadata().ok()).filter(|it| !it.is_dir());
            files.any(|file| FileStamp::of_std(file).changed_at() > moment)
        })
    }
}
