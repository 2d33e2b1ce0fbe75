//! What a run's own calls did to ignored files, and how a view is made to do without that.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use probatum_core::{Author, ContentStore, Span};

use super::{NetWrite, NetWrites, PathArea, WriteSet, installs};
use crate::version::{PathVersion, is_directory};
use crate::{KeptContentStore, Kind, Workspace, os};

/// What test runners write, and hardly a test reads.
const RUNNER_OUTPUT: [&str; 8] = [
    ".cache",
    ".coverage",
    ".hypothesis",
    ".nyc_output",
    ".vite",
    ".vite-temp",
    "coverage",
    "htmlcov",
];

/// Each path with what was there before the run.
#[derive(Debug, Clone, Default)]
pub struct Reverts(BTreeMap<PathBuf, Option<PathVersion>>);

#[derive(Debug, Default)]
pub struct IgnoredEdits {
    pub all: Reverts,
    /// Those that no package manager made for a manifest.
    pub by_hand: Reverts,
    /// When the first write to an ignored file or to build output began.
    pub began: Option<SystemTime>,
}

impl IgnoredEdits {
    /// `is_declared` says whether a manifest names a package.
    pub fn of(
        workspace: &Workspace,
        spans: &[Span],
        content: &dyn ContentStore,
        is_declared: &dyn Fn(&str) -> bool,
    ) -> io::Result<Self> {
        let (mut began, mut written, mut history) = (None, BTreeSet::new(), Vec::new());
        for stored in spans.iter().filter(|it| it.author == Author::Run).filter_map(|it| it.writes)
        {
            let set = WriteSet::load(stored, content)?;
            let ignored =
                set.writes.into_iter().filter(|it| matches!(it.area, PathArea::Ignored(_)));
            let ignored = Vec::from_iter(ignored.map(|write| (write.path.0, write.after)));
            let is_build =
                |path: &Path| !path.file_name().is_some_and(probatum_writelog::is_tool_cache);
            if !ignored.is_empty() || set.rebuilt.iter().any(|path| is_build(&path.0)) {
                began.get_or_insert(
                    UNIX_EPOCH + Duration::from_nanos(set.first_began.unsigned_abs()),
                );
            }
            written.extend(ignored.iter().map(|(path, _)| path.clone()));
            history.extend(ignored.into_iter().filter(|(path, _)| installs::is_record(path)));
        }
        let mut writes = NetWrites::outside_tree(spans, content)?.paths;
        writes.retain(|path, _| written.contains(path));
        let installed = installs::installed(workspace, &writes, &history, is_declared);
        let revert = |(path, write): (&PathBuf, &NetWrite)| (path.clone(), write.before.clone());
        // A new directory may hold installed files too.
        let by_hand = writes.iter().filter(|(path, write)| {
            !installed.contains(path.as_path()) && !is_directory(write.after.as_ref())
        });
        Ok(Self {
            by_hand: Reverts(by_hand.map(revert).collect()),
            all: Reverts(writes.iter().map(revert).collect()),
            began,
        })
    }
}

/// For what looks like a runner's output, the name that code would need to find it.
pub fn runner_output_name(path: &Path) -> Option<&str> {
    let top = path.iter().find(|name| *name != "node_modules")?.to_str()?;
    let is_a_package = path.starts_with("node_modules/coverage");
    match path.extension() {
        _ if RUNNER_OUTPUT.contains(&top) && !is_a_package => Some(top),
        Some(extension) if extension == "log" => path.file_name()?.to_str(),
        _ => None,
    }
}

impl Reverts {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&Path) -> bool) {
        self.0.retain(|path, _| keeps(path));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn removes(&self, path: &Path) -> bool {
        matches!(self.0.get(path), Some(None))
    }

    pub(crate) fn reaches_into(&self, directory: &Path) -> bool {
        self.0
            .range(directory.to_owned()..)
            .next()
            .is_some_and(|(path, _)| path.starts_with(directory))
    }

    /// Puts the earlier versions into the view at `root`. One that was not kept is left out.
    pub(crate) fn apply(
        &self,
        root: &Path,
        archive: KeptContentStore<'_>,
        leaves_out: &dyn Fn(&Path) -> bool,
    ) -> io::Result<()> {
        // The view holds the project's links, and nothing may be reached through one that leads out of it.
        let view = Dir::open_ambient_dir(root, ambient_authority())?;
        for (path, before) in &self.0 {
            if is_directory(before.as_ref()) && view.is_dir(path) {
                continue;
            }
            view.remove_file(path).or_else(|_| view.remove_dir_all(path)).ok();
            let Some(before) = before.as_ref().filter(|it| archive.has(it) && !leaves_out(path))
            else {
                continue;
            };
            let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
            if parent.is_some_and(|parent| view.create_dir_all(parent).is_err()) {
                continue;
            }
            match before.kind {
                Kind::Directory(_) => view.create_dir(path)?,
                Kind::Link => {
                    probatum_os::symlink(os::path_of(&archive.read(before)?), &root.join(path))?
                }
                _ => {
                    let mut file = view.create(path)?.into_std();
                    archive.write_to(before, &mut file)?;
                    // Old build output must not look newer than its sources.
                    let modified = before.modified.unwrap_or(0).unsigned_abs();
                    file.set_modified(UNIX_EPOCH + Duration::from_nanos(modified))?;
                    os::set_mode(&view, path, before.mode)?;
                }
            }
        }
        Ok(())
    }
}
