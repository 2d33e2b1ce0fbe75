//! Walks every repository that git could reach from the project.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::WalkResult;
use super::git_config_syntax::{Setting, SettingKind};
use super::inspector::{HowReached, Inspector, follow};
use crate::os::{self, FileStamp};
use crate::tree::StoredPath;

/// The submodules that each index listed when it was last read.
#[derive(Default)]
pub(super) struct SubmoduleCache(BTreeMap<PathBuf, (FileStamp, Vec<PathBuf>)>);

impl SubmoduleCache {
    /// `None` if there is an index that cannot be read.
    fn submodules(&mut self, index: PathBuf) -> Option<Vec<PathBuf>> {
        let Ok(metadata) = index.metadata() else { return Some(Vec::new()) };
        let (stamp, now) = (FileStamp::of_std(metadata), SystemTime::now());
        if let Some((_, listed)) = self.0.get(&index).filter(|(was, _)| *was == stamp) {
            return Some(listed.clone());
        }
        let listed = crate::git::submodules(&index)?;
        if stamp.is_settled_at(now) {
            self.0.insert(index, (stamp, listed.clone()));
        }
        Some(listed)
    }
}

/// Each path is real.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum RepositoryToVisit {
    /// A directory that may have a `.git`.
    Checkout(PathBuf),
    /// A directory that may be a bare repository.
    Bare(PathBuf),
    GitDir {
        own: PathBuf,
        top: Option<PathBuf>,
    },
    /// A directory with git directories somewhere below it.
    GitDirParent(PathBuf),
}

pub(super) struct RepositoryWalk<'a> {
    pub inspector: Inspector<'a>,
    pub configs: BTreeMap<PathBuf, BTreeSet<Setting>>,
    pub listed: BTreeSet<PathBuf>,
    indexes: &'a mut SubmoduleCache,
    users_settings: BTreeSet<Setting>,
    pending: Vec<RepositoryToVisit>,
    /// Visited only once every repository that is in use has been.
    loose: Vec<RepositoryToVisit>,
    is_blind: bool,
}

impl<'a> RepositoryWalk<'a> {
    pub(super) fn new(inspector: Inspector<'a>, indexes: &'a mut SubmoduleCache) -> Self {
        let (configs, listed, users_settings, pending, loose, is_blind) = Default::default();
        Self { inspector, configs, listed, indexes, users_settings, pending, loose, is_blind }
    }

    pub(super) fn of(mut self, places: BTreeSet<PathBuf>) -> io::Result<WalkResult> {
        for file in &self.inspector.scope.user_configs {
            let settings = self.config(Path::new("/"), file, 0);
            self.users_settings.extend(settings);
        }
        for place in places {
            if follow(Path::new("/"), &place, &mut self.inspector.plain, &mut |_| false).is_some() {
                self.pending.push(RepositoryToVisit::Checkout(place.clone()));
                self.loose.push(RepositoryToVisit::Bare(place));
            }
        }
        let mut visited = BTreeSet::new();
        while let Some(visit) = self.next() {
            if visited.insert(visit.clone()) {
                self.visit(visit);
            }
        }
        let (plants, after) = self.inspector.finish()?;
        Ok(WalkResult { plants, after, is_blind: self.is_blind })
    }

    fn next(&mut self) -> Option<RepositoryToVisit> {
        self.pending.pop().or_else(|| {
            self.inspector.repository_use = HowReached::Loose;
            self.loose.pop()
        })
    }

    fn visit(&mut self, visit: RepositoryToVisit) {
        let has = |directory: &Path, name| directory.join(name).symlink_metadata().is_ok();
        match visit {
            RepositoryToVisit::Checkout(top) if has(&top, ".git") => {
                // It counts even if it is no repository yet, since `git init` keeps what it finds.
                let own = self.git_directory(&top);
                self.pending.extend(
                    own.map(|own| RepositoryToVisit::GitDir { own, top: Some(top.clone()) }),
                );
                if self.inspector.repository_use == HowReached::InUse {
                    self.inspector.after.places.insert(StoredPath(top));
                }
            }
            RepositoryToVisit::Bare(own)
                if has(&own, "HEAD")
                    && (has(&own, "commondir") || has(&own, "objects") && has(&own, "refs")) =>
            {
                self.inspector.after.places.insert(StoredPath(own.clone()));
                self.pending.push(RepositoryToVisit::GitDir { own, top: None });
            }
            RepositoryToVisit::Checkout(_) | RepositoryToVisit::Bare(_) => {}
            RepositoryToVisit::GitDir { own, top } => self.git_dir(&own, top),
            RepositoryToVisit::GitDirParent(own) if has(&own, "HEAD") => {
                self.pending.push(RepositoryToVisit::GitDir { own, top: None })
            }
            RepositoryToVisit::GitDirParent(directory) => self.look_below(&directory),
        }
    }

    fn look_below(&mut self, directory: &Path) {
        if self.inspector.scope.is_writable(directory) {
            for name in self.inspector.list(directory) {
                let below = self.inspector.resolve(directory, name).filter(|it| it.is_dir());
                self.pending.extend(below.map(RepositoryToVisit::GitDirParent));
            }
        }
    }

    fn git_dir(&mut self, own: &Path, top: Option<PathBuf>) {
        let common = self.common_directory(own).unwrap_or_else(|| own.to_owned());
        let mut settings = self.users_settings.clone();
        settings.extend(self.config(&common, Path::new("config"), 0));
        settings.extend(self.config(own, Path::new("config.worktree"), 0));

        let mut tops = Vec::from_iter(top);
        tops.extend(own.parent().filter(|_| own.ends_with(".git")).map(Path::to_owned));
        for setting in settings.iter().filter(|it| it.meaning() == SettingKind::Worktree) {
            tops.extend(self.inspector.resolve(own, os::path_of(setting.value())));
        }
        tops.dedup();
        let bases = [&tops[..], &[own.to_owned()]].concat();
        settings.iter().for_each(|setting| self.follow_setting(setting, &bases));
        self.hooks(std::slice::from_ref(&common), Path::new("hooks"));
        self.unfinished_work(own);
        tops.iter().for_each(|top| self.submodules(own, top));

        for name in ["remotes", "branches"] {
            if let Some(directory) = self.inspector.resolve(&common, name) {
                self.all_below(&directory, 0, "a remote in the old format");
            }
        }
        for name in ["modules", "worktrees"] {
            if let Some(directory) = self.inspector.resolve(own, name) {
                self.look_below(&directory);
            }
        }
        if common != own {
            self.pending.push(RepositoryToVisit::GitDir { own: common, top: None });
        }
    }

    fn follow_setting(&mut self, setting: &Setting, bases: &[PathBuf]) {
        let path = self.inspector.scope.expand(setting.value());
        match setting.meaning() {
            SettingKind::HooksPath => self.hooks(bases, &path),
            // With these known, the hooks that `git init` copies are the user's own.
            SettingKind::Templates => self.hooks(bases, &path.join("hooks")),
            SettingKind::Command => self.scripts_of(bases, setting.value()),
            SettingKind::Remote => {
                let path = setting.value().strip_prefix(b"file://").map_or(&*path, os::path_of);
                let path: PathBuf = path.components().collect();
                for spelling in [path.with_added_extension("git"), path] {
                    for real in self.writable(bases.iter().map(|base| base.join(&spelling))) {
                        self.loose.extend([
                            RepositoryToVisit::Checkout(real.clone()),
                            RepositoryToVisit::Bare(real),
                        ]);
                    }
                }
            }
            _ => {}
        }
    }

    /// `git status` runs git in each directory that the index lists as a submodule, ignored or not.
    fn submodules(&mut self, git_dir: &Path, top: &Path) {
        let listed = self.indexes.submodules(git_dir.join("index"));
        self.is_blind |= listed.is_none() && self.inspector.scope.is_writable(git_dir);
        let real = self.writable(listed.iter().flatten().map(|path| top.join(path)));
        self.pending.extend(real.into_iter().map(RepositoryToVisit::Checkout));
    }

    fn writable(&self, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let real = paths.filter_map(|path| path.canonicalize().ok());
        real.filter(|real| self.inspector.scope.is_writable(real)).collect()
    }
}
