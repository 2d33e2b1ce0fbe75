//! Stores a change set, and after a crash either completes it or rolls it back.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use probatum_core::{Body, ContentStore, Digest, Place};
use serde::{Deserialize, Serialize};

use super::{ChangeSet, FileContent, PlannedFile};
use crate::os::Attributes;
use crate::tree::StoredPath;
use crate::{FileError, Workspace, staging};

#[derive(Serialize, Deserialize)]
struct StoredFile {
    /// Absolute if it is outside the project.
    path: StoredPath,
    before: Option<StoredVersion>,
    after: Option<StoredVersion>,
    known: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredVersion {
    sha256: Digest,
    is_link: bool,
    attributes: Option<Attributes>,
}

/// How far the change to one file has come.
#[derive(Clone, Copy, PartialEq)]
enum EditProgress {
    Untouched,
    /// A write in place stopped halfway.
    Torn,
    Done,
    /// Someone else has written the file since.
    Foreign,
}

impl ChangeSet {
    pub fn store(&self, content: &dyn ContentStore) -> io::Result<Body> {
        let keep = |&FileContent { ref bytes, is_link, attributes }: &FileContent| {
            content.put(bytes).map(|body| StoredVersion {
                sha256: body.sha256,
                is_link,
                attributes,
            })
        };
        let files = self.files.iter().map(|(place, file)| {
            Ok(StoredFile {
                path: StoredPath(place.path().to_owned()),
                before: file.before.as_ref().map(keep).transpose()?,
                after: file.after.as_ref().map(keep).transpose()?,
                known: file.known,
            })
        });
        content.put(&serde_json::to_vec(&files.collect::<io::Result<Vec<_>>>()?)?)
    }

    pub fn load(stored: Body, content: &dyn ContentStore) -> io::Result<Self> {
        let load = |StoredVersion { sha256, is_link, attributes }| {
            content.get(sha256).map(|bytes| FileContent { bytes, is_link, attributes })
        };
        let mut files = BTreeMap::new();
        let stored: Vec<StoredFile> = serde_json::from_slice(&content.get(stored.sha256)?)?;
        for StoredFile { path: StoredPath(path), before, after, known } in stored {
            let place = if path.is_absolute() { Place::Outside(path) } else { Place::Inside(path) };
            let (before, after) = (before.map(load).transpose()?, after.map(load).transpose()?);
            files.insert(place, PlannedFile { before, after, known });
        }
        Ok(Self { files, ..Self::default() })
    }

    /// Makes the changes that are still missing, and returns true. If someone else's work stands in the way, takes
    /// back the ones that were made instead.
    pub fn settle(&self, workspace: &Workspace) -> Result<bool, FileError> {
        let mut files = Vec::new();
        for (place, file) in self.changed() {
            let (dir, path) = workspace.anchor(place);
            staging::clear(dir, path);
            let found = FileContent::on_disk(workspace, place);
            let progress =
                found.as_ref().map_or(EditProgress::Foreign, |found| file.progress(found.as_ref()));
            files.push((place, file, found.ok().flatten(), progress));
        }
        // Files are written in order, so each one before a written one was written too, whatever it holds now.
        let is_written = |state| matches!(state, EditProgress::Done | EditProgress::Torn);
        let written = files.iter().rposition(|&(.., state)| is_written(state)).unwrap_or(0);
        let completes = files[written..].iter().all(|&(.., state)| state != EditProgress::Foreign);
        let rest = files.into_iter().filter_map(|(place, file, found, progress)| {
            let after = match (progress, completes) {
                (EditProgress::Untouched | EditProgress::Torn, true) => file.after.clone(),
                (EditProgress::Done | EditProgress::Torn, false) => file.before.clone(),
                _ => return None,
            };
            Some((place.clone(), PlannedFile { before: found, after, known: false }))
        });
        Self { files: rest.collect(), ..Self::default() }.apply(workspace)?;
        Ok(completes)
    }
}

impl Workspace {
    /// Whether the paths are hard links to each other, so that an edit of one changes both.
    pub fn is_one_file(&self, one: &Path, other: &Path) -> bool {
        let identity = |path| probatum_os::Identity::at(&self.root().join(path)).ok();
        identity(one).is_some_and(|one| identity(other) == Some(one))
    }
}

impl PlannedFile {
    fn progress(&self, found: Option<&FileContent>) -> EditProgress {
        let holds = |expected: &Option<FileContent>| {
            found.map(FileContent::content) == expected.as_ref().map(FileContent::content)
        };
        match (&self.before, &self.after, found) {
            _ if holds(&self.after) => EditProgress::Done,
            _ if holds(&self.before) => EditProgress::Untouched,
            (Some(before), Some(after), Some(found))
                if before.attributes.is_some_and(|held| held.has_other_names) =>
            {
                let pairs = found.bytes.iter().zip(&after.bytes);
                let written = pairs.take_while(|(is, wanted)| is == wanted).count();
                let is_torn =
                    found.bytes[written..] == *before.bytes.get(written..).unwrap_or_default();
                if is_torn { EditProgress::Torn } else { EditProgress::Foreign }
            }
            _ => EditProgress::Foreign,
        }
    }
}
