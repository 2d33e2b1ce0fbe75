//! A commit's files, known by how they differ from the checkout's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use probatum_core::{ContentStore, Snapshot};

use super::{Entry, Kind, edit_snapshot, files_in};
use crate::{LARGEST_FILE, Workspace, os};

pub struct Revision {
    /// Each with its mode, as git has that.
    files: BTreeMap<PathBuf, u32>,
    /// Each with its commit.
    pub submodules: BTreeMap<PathBuf, String>,
    differing: BTreeSet<PathBuf>,
    /// Holds the differing files, as a checkout would have them.
    extracted: PathBuf,
    checkout: PathBuf,
    compared_at: SystemTime,
}

const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

impl Revision {
    /// `listing` is what `git ls-tree -r -z` prints, and `differing` the names that end in a NUL.
    pub fn new(
        checkout: &Path,
        [listing, differing]: [&[u8]; 2],
        extracted: PathBuf,
        compared_at: SystemTime,
    ) -> Self {
        let (mut files, mut submodules) = (BTreeMap::new(), BTreeMap::new());
        for row in listing.split(|byte| *byte == 0) {
            let Some(tab) = row.iter().position(|byte| *byte == b'\t') else { continue };
            let (head, path) = (String::from_utf8_lossy(&row[..tab]), os::path_of(&row[tab + 1..]));
            match u32::from_str_radix(head.split(' ').next().unwrap_or_default(), 8) {
                Ok(SUBMODULE) => drop(submodules.insert(path.to_owned(), head.into_owned())),
                Ok(mode) => drop(files.insert(path.to_owned(), mode)),
                Err(_) => {}
            }
        }
        let differing = differing.split(|byte| *byte == 0).map(|name| os::path_of(name).to_owned());
        let (differing, checkout) = (differing.collect(), checkout.to_owned());
        Self { files, submodules, differing, extracted, checkout, compared_at }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// The names in a directory, in order, each with whether it is a directory.
    pub fn list(&self, directory: &Path) -> Vec<(String, bool)> {
        let inside = self
            .files
            .range(directory.to_owned()..)
            .map_while(|(path, _)| path.strip_prefix(directory).ok());
        let named = |path: &Path| {
            Some((path.iter().next()?.to_str()?.to_owned(), path.iter().nth(1).is_some()))
        };
        let mut names = Vec::from_iter(inside.filter_map(named));
        names.dedup();
        names
    }

    pub fn leave_out(&mut self, path: &Path) {
        self.files.remove(path);
    }

    /// Where the file's content can be read, if the commit has such a file.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        let holder = if self.differing.contains(path) { &self.extracted } else { &self.checkout };
        self.files.contains_key(path).then(|| holder.join(path))
    }

    /// The content of a regular file. A link is not followed, since a commit may point one anywhere.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let source = self.source_of(path).filter(|_| self.files.get(path) != Some(&LINK))?;
        os::read_up_to(&source, LARGEST_FILE)
    }

    /// `checkout` is a snapshot of the project. A submodule's files are taken from it.
    pub fn snapshot(
        &self,
        project: &Workspace,
        checkout: Snapshot,
        content: &dyn ContentStore,
    ) -> io::Result<Snapshot> {
        let present = BTreeMap::from_iter(files_in(checkout, content)?);
        let is_in_submodule =
            |path: &Path| path.ancestors().any(|it| self.submodules.contains_key(it));
        let extra =
            present.keys().filter(|it| !self.files.contains_key(*it) && !is_in_submodule(it));
        let mut updates = Vec::from_iter(extra.map(|path| (path.as_path(), None)));
        for (path, &mode) in &self.files {
            let is_same = !self.differing.contains(path);
            if is_same && project.has_changed_since(path, self.compared_at) {
                let why = format!("{} changed while it was being read; try again", path.display());
                return Err(io::Error::other(why));
            }
            if !is_same || !present.contains_key(path) {
                updates.push((path, Some(self.store(path, mode, content)?)));
            }
        }
        edit_snapshot(checkout, updates, content)
    }

    fn store(&self, path: &Path, mode: u32, content: &dyn ContentStore) -> io::Result<Entry> {
        let source = self.source_of(path).ok_or(io::ErrorKind::NotFound)?;
        let found = source.symlink_metadata()?;
        if found.len() > LARGEST_FILE {
            let why = format!("{} is over 64 MiB, and differs from the checkout's", path.display());
            return Err(io::Error::other(why));
        }
        Ok(match found.is_symlink() {
            true => {
                let target = content.put(source.read_link()?.as_os_str().as_encoded_bytes())?;
                Entry::new(Kind::Link, target, probatum_os::mode(&found))
            }
            false => Entry::new(Kind::File, content.put(&fs::read(source)?)?, mode & 0o777),
        })
    }
}
