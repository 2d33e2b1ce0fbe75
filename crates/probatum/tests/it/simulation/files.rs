//! A project's files, as the checker sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const LONGEST_TEXT: u64 = 1 << 16;

#[derive(Debug, PartialEq)]
enum Node {
    Directory {
        mode: u32,
    },
    /// With no more than the start of its text.
    File {
        mode: u32,
        bytes: u64,
        text: String,
    },
    /// What git says of a repository.
    Git(String),
    Link(PathBuf),
}

pub(super) struct Files(BTreeMap<String, Node>);

impl Files {
    /// A job may be at work, so what vanishes on the way is passed over.
    pub(super) fn under(root: &Path) -> Self {
        let node = |entry: DirEntry| {
            let (path, kind) = (entry.path(), entry.file_type());
            let mode = entry.metadata().ok()?.permissions().mode() & 0o7777;
            let node = match kind {
                _ if kind.is_dir() => Node::Directory { mode },
                _ if kind.is_symlink() => Node::Link(fs::read_link(path).ok()?),
                _ => {
                    let (file, mut start) = (fs::File::open(path).ok()?, Vec::new());
                    let bytes = file.metadata().ok()?.len();
                    file.take(LONGEST_TEXT).read_to_end(&mut start).ok()?;
                    Node::File {
                        mode,
                        bytes,
                        text: String::from_utf8_lossy(&start).replace('\0', ""),
                    }
                }
            };
            Some((path.strip_prefix(root).unwrap().to_str().unwrap().to_owned(), node))
        };
        let entries = WalkDir::new(root)
            .min_depth(1)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git");
        Self(entries.flatten().filter_map(node).collect())
    }

    pub(super) fn with_git(mut self, repository: &str, state: String) -> Self {
        self.0.insert(format!("{repository}/.git"), Node::Git(state));
        self
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn forget(&mut self, path: &str) {
        self.0.remove(path);
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// How many lines of the file at `path` are `line`.
    pub(super) fn count(&self, path: &str, line: &str) -> usize {
        match self.0.get(path) {
            Some(Node::File { text, .. }) => text.lines().filter(|found| *found == line).count(),
            _ => 0,
        }
    }

    pub(super) fn differences(&self, wanted: &Self) -> Vec<String> {
        let paths: BTreeSet<_> = self.paths().chain(wanted.paths()).collect();
        let difference = |path| {
            let (is, wanted) = (self.0.get(path), wanted.0.get(path));
            (is != wanted).then(|| format!("{path} is {is:?}, not {wanted:?}"))
        };
        paths.into_iter().filter_map(difference).collect()
    }
}
