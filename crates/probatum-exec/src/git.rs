//! Finds a project's git directories without running git.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use probatum_core::{git_pointer, worktree_git_dir};
use regex::bytes::Regex;

use crate::{Confinement, HostEnvironment};

/// What git runs, obeys or follows in a git directory.
const TRUSTED_BY_GIT: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];
const MOST_SUBMODULE_DIRS: usize = 128;
const LARGEST_SETTINGS_FILE: u64 = 1 << 20;

/// The git commands that write config as part of their ordinary work.
static WRITES_CONFIG: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let options = r#"(?: +-[Cc] +(?:"[^"]*"|'[^']*'|[^ ])+| +--[^ ]+)*"#;
    let commands = "branch|checkout|fetch|init|mv|pull|push|remote|rm|sparse-checkout|submodule|switch|worktree";
    Regex::new(&format!(r"(?-u)\bgit{options} +(?:{commands}|config(?: +--local| +set)* +user)\b"))
        .ok()
});

/// Where git keeps a project's history.
#[derive(Debug, Clone, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct GitDirs {
    /// What git writes outside the project: the repository's directory or, for a run's worktree, parts of it.
    pub(crate) outside: Vec<PathBuf>,
    /// The repository of a run's worktree. It may lie in a hidden checkout, and git needs its hooks.
    pub(crate) readable: Option<PathBuf>,
    /// Hooks, settings and pointers. They need not exist.
    pub(crate) protected: Vec<PathBuf>,
    /// Where git has the content of files, past and present. They need not exist.
    pub content_stores: Vec<PathBuf>,
}

impl GitDirs {
    pub(crate) fn find(project: &Path) -> Self {
        project.ancestors().find_map(|top| Self::of_checkout(top, project)).unwrap_or_default()
    }

    /// Those of the checkout at `top`, for a job whose own project is another directory.
    pub fn lent(top: &Path, project: &Path) -> Self {
        Self::of_checkout(top, project).unwrap_or_default()
    }

    /// They need not exist.
    pub fn config_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.protected.iter().filter(|path| is_config(path))
    }

    /// Lets a command that names `git remote`, `git submodule` or the like write git's config. This is a courtesy
    /// and no barrier: what any command writes there is compared afterwards.
    pub fn unlock_config_for(&mut self, argv: &[String]) {
        if WRITES_CONFIG.as_ref().is_some_and(|writes| writes.is_match(argv.join(" ").as_bytes())) {
            self.protected.retain(|path| !is_config(path));
        }
    }

    fn of_checkout(top: &Path, project: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let mut protected = Vec::new();
        let own = if dot_git.symlink_metadata().ok()?.is_dir() {
            dot_git
        } else {
            let own =
                resolve(top, git_pointer::parse_dot_git(read_settings(&dot_git)?.as_bytes())?)?;
            // An earlier run could have written this pointer, but not the one that leads back.
            if !own.starts_with(project) && !leads_back(&own, top) {
                return Some(Self::default());
            }
            protected.push(dot_git);
            own
        };
        let (common, writable) = if is_run_record(&own) {
            (own.join(worktree_git_dir::PRIVATE), own.clone())
        } else {
            let common =
                Some(main_repository(&own).unwrap_or(&own)).filter(|it| is_repository(it))?;
            (common.to_owned(), common.to_owned())
        };
        let of_worktree = if own == common { Vec::new() } else { submodules(&own) };
        for dir in submodules(&common).iter().chain(&of_worktree).chain([&own, &common]) {
            protected.extend(TRUSTED_BY_GIT.map(|name| dir.join(name)));
        }
        // The record of a worktree that was made from a run's worktree lies inside that one's.
        let outermost = own.ancestors().filter(|dir| is_run_record(dir)).last();
        let readable = outermost.and_then(main_repository).filter(|dir| !dir.starts_with(project));
        let shared = readable.map(|main| worktree_git_dir::SHARED.map(|name| main.join(name)));
        let shared = shared.into_iter().flatten();
        // A link must not pass the right to write on to its target.
        let shared = shared.filter(|dir| dir.symlink_metadata().is_ok_and(|found| found.is_dir()));
        let outside = shared.chain([writable]).filter(|dir| !dir.starts_with(project)).collect();
        let content_stores = ["objects", "lfs", "modules"].map(|name| common.join(name)).into();
        Some(Self { outside, readable: readable.map(Path::to_owned), protected, content_stores })
    }
}

fn is_config(path: &Path) -> bool {
    path.ends_with("config") || path.ends_with("config.worktree")
}

impl Confinement {
    /// The git directories outside the project that a job can write.
    pub fn git_roots(&self) -> impl Iterator<Item = &Path> {
        self.git.outside.iter().filter(|_| !self.is_frozen).map(PathBuf::as_path)
    }

    /// The writable directories that are the user's, and may hold their repositories.
    pub fn lasting_roots(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.view.as_ref().map_or(&self.project, |view| &view.files);
        let project = (!self.is_frozen).then(|| files.clone());
        let own = project.into_iter().chain(self.git_roots().map(Path::to_owned));
        own.chain(self.grants.writable.iter().cloned())
    }

    /// The other places that a job can write, under one backend or another.
    pub fn scratch_roots(&self) -> impl Iterator<Item = PathBuf> {
        let cache = self.packages.as_ref().map(|cache| cache.dir.clone());
        [self.temp.clone(), "/dev/shm".into()].into_iter().chain(cache)
    }
}

impl HostEnvironment {
    /// The files that git reads for every repository. They need not exist.
    pub fn git_configs(&self) -> Vec<PathBuf> {
        let named = |name| self.var(name).map(PathBuf::from);
        let in_home = |path| self.home.as_ref().map(|home| home.join(path));
        let files = [
            Some("/etc/gitconfig".into()),
            in_home(".gitconfig"),
            in_home(".config/git/config"),
            named("XDG_CONFIG_HOME").map(|dir| dir.join("git/config")),
            named("GIT_CONFIG_SYSTEM"),
            named("GIT_CONFIG_GLOBAL"),
        ];
        files.into_iter().flatten().filter(|file| file.is_absolute()).collect()
    }
}

fn is_repository(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir()
}

/// Goes by where a linked worktree's directory lies, since a command could rewrite `commondir`.
fn main_repository(own: &Path) -> Option<&Path> {
    let main = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    is_repository(main).then_some(main)
}

fn is_run_record(dir: &Path) -> bool {
    worktree_git_dir::is_record(dir) && main_repository(dir).is_some()
}

/// A linked worktree's directory names its checkout in `gitdir`, and a submodule's in `config`.
fn leads_back(own: &Path, top: &Path) -> bool {
    let pointer = read_settings(&own.join("gitdir"));
    let dot_git = pointer.and_then(|it| resolve(own, git_pointer::parse_path(it.as_bytes())));
    let is_top = |it: &str| resolve(own, it.trim_matches('"').as_bytes()).as_deref() == Some(top);
    dot_git == Some(top.join(".git"))
        || key_values(&read_settings(&own.join("config")).unwrap_or_default())
            .any(|(key, checkout)| key.eq_ignore_ascii_case("worktree") && is_top(checkout))
}

fn submodules(repository: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![repository.join("modules")];
    for _ in 0..MOST_SUBMODULE_DIRS {
        let Some(dir) = pending.pop() else { break };
        if is_repository(&dir) {
            pending.push(dir.join("modules"));
            found.push(dir);
        } else {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        }
    }
    found
}

fn resolve(base: &Path, path: &[u8]) -> Option<PathBuf> {
    base.join(probatum_os::path_of(path)).canonicalize().ok()
}

/// The lines of the form `key = value`, with both sides trimmed.
pub(crate) fn key_values(settings: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(key, value)| (key.trim(), value.trim()))
}

/// Reads a small regular file. A named pipe in its place is never opened.
pub(crate) fn read_settings(path: &Path) -> Option<String> {
    read_start(path, LARGEST_SETTINGS_FILE)
}

pub(crate) fn read_start(path: &Path, most_bytes: u64) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut bytes = Vec::new();
    file.take(most_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
