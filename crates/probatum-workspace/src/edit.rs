//! Plans changes to files in memory, so that they can be shown, approved and then made all at once.

mod apply;
mod closest_match;
mod recovery;
mod replace_text;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use probatum_core::{Digest, FileWrite, Place, Secrets};
pub use replace_text::Replacement;

use crate::os::{Attributes, link_target};
use crate::patch::Side;
use crate::secret_files::learn_secrets;
use crate::{FileError, LARGEST_FILE, Patch, TextEncoding, Workspace};

/// The content that a caller expects a file to have. An edit is refused if the file differs.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExpectedContent {
    /// The revision that it named.
    pub revision: Option<u32>,
    /// The content that it last read or wrote.
    pub seen: Option<Digest>,
}

impl ExpectedContent {
    /// Whether a file with this content, or no file, is what the caller expects.
    pub fn holds(self, content: Option<Digest>) -> bool {
        match (self.revision, self.seen) {
            // A revision is only six digits, so the whole hash is compared where it is known.
            (Some(revision), Some(seen)) if seen.revision() == revision => content == Some(seen),
            (Some(revision), _) => content.is_some_and(|content| content.revision() == revision),
            (None, Some(seen)) => content.is_none_or(|content| content == seen),
            (None, None) => true,
        }
    }
}

/// A file's or a link's whole state.
#[derive(Debug, Clone, PartialEq, Eq)]
struct FileContent {
    /// For a link, its target.
    bytes: Vec<u8>,
    is_link: bool,
    /// `None` for a new file, which takes the defaults.
    attributes: Option<Attributes>,
}

impl FileContent {
    fn on_disk(workspace: &Workspace, place: &Place) -> Result<Option<Self>, FileError> {
        let metadata = match workspace.metadata(place) {
            Err(FileError::NotFound(_)) => return Ok(None),
            other => other?,
        };
        let is_link = metadata.is_symlink();
        let bytes = if is_link {
            let (dir, path) = workspace.anchor(place);
            link_target(dir, path).map_err(FileError::at(place))?
        } else {
            workspace.read_bytes(place)?
        };
        Ok(Some(Self { bytes, is_link, attributes: Some(Attributes::of(&metadata)) }))
    }

    fn content(&self) -> (bool, &[u8]) {
        (self.is_link, &self.bytes)
    }

    fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    fn side(&self) -> Side<'_> {
        Side {
            bytes: Some(&self.bytes),
            is_text: str::from_utf8(&self.bytes).is_ok(),
            is_link: self.is_link,
            mode: self.attributes.map_or(0o644, |held| held.mode),
        }
    }
}

#[derive(Debug)]
struct PlannedFile {
    before: Option<FileContent>,
    after: Option<FileContent>,
    /// The caller has seen the file, or supplied all of it.
    known: bool,
}

/// Changes to any number of files. Each step sees the ones before it, and nothing is written until
/// [`ChangeSet::apply`].
#[derive(Debug, Default)]
pub struct ChangeSet {
    files: BTreeMap<Place, PlannedFile>,
    secrets: Secrets,
    /// That of the files which the next steps edit or write, where the caller has named one.
    pub encoding: Option<TextEncoding>,
}

impl ChangeSet {
    /// For a caller who sees files with `secrets` masked.
    pub fn masking(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..Self::default() }
    }

    pub fn edit(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        fence: ExpectedContent,
        edits: &[Replacement<'_>],
    ) -> Result<(), FileError> {
        let (secrets, encoding) = (self.secrets.clone(), self.encoding);
        let file = self.open(workspace, place, fence)?;
        let mut bytes =
            file.after.as_ref().ok_or_else(|| FileError::NotFound(place.clone()))?.bytes.clone();
        for edit in edits {
            bytes = replace_text::replace(&bytes, edit, place, &secrets, encoding)?;
        }
        file.known = true;
        file.set_bytes(bytes, place)
    }

    pub fn write(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        fence: ExpectedContent,
        content: &str,
    ) -> Result<(), FileError> {
        let (secrets, encoding) = (self.secrets.clone(), self.encoding);
        let file = self.open(workspace, place, fence)?;
        // Deleting an unread file first must not allow it to be replaced unread.
        if file.before.is_some() && !file.known {
            return Err(FileError::Unseen(place.clone()));
        }
        file.known = true;
        let replaced = file.after.as_ref().or(file.before.as_ref()).map_or(&[][..], |it| &it.bytes);
        let bytes = replace_text::overwrite(replaced, content, place, &secrets, encoding)?;
        file.set_bytes(bytes, place)
    }

    /// As [`Self::write`], where there must be no file yet.
    pub fn create(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        content: &str,
    ) -> Result<(), FileError> {
        match self.open(workspace, place, ExpectedContent::default())?.after {
            Some(_) => Err(FileError::AlreadyExists(place.clone())),
            None => self.write(workspace, place, ExpectedContent::default(), content),
        }
    }

    /// Gives the file exactly these bytes, whatever it holds, unless there is one and `overwrite` is false.
    pub fn put(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        bytes: Vec<u8>,
        overwrite: bool,
    ) -> Result<(), FileError> {
        let file = self.open(workspace, place, ExpectedContent::default())?;
        if file.after.is_some() && !overwrite {
            return Err(FileError::AlreadyExists(place.clone()));
        }
        file.set_bytes_of_any_size(bytes, place)
    }

    /// What `place` will hold, if a step concerns it.
    pub fn bytes_of(&self, place: &Place) -> Option<&[u8]> {
        Some(&self.files.get(place)?.after.as_ref()?.bytes)
    }

    pub fn delete(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        fence: ExpectedContent,
    ) -> Result<(), FileError> {
        self.take(workspace, place, fence).map(drop)
    }

    pub fn rename(
        &mut self,
        workspace: &Workspace,
        from: &Place,
        fence: ExpectedContent,
        to: &Place,
    ) -> Result<(), FileError> {
        let (moved, known) = self.take(workspace, from, fence)?;
        // The content survives the move, so a new file may take the old path without reading it.
        self.open(workspace, from, fence)?.known = true;
        let destination = self.open(workspace, to, ExpectedContent::default())?;
        if destination.after.replace(moved).is_some() {
            return Err(FileError::AlreadyExists(to.clone()));
        }
        destination.known = known;
        Ok(())
    }

    fn take(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        fence: ExpectedContent,
    ) -> Result<(FileContent, bool), FileError> {
        let file = self.open(workspace, place, fence)?;
        Ok((file.after.take().ok_or_else(|| FileError::NotFound(place.clone()))?, file.known))
    }

    fn open(
        &mut self,
        workspace: &Workspace,
        place: &Place,
        fence: ExpectedContent,
    ) -> Result<&mut PlannedFile, FileError> {
        let file = match self.files.entry(place.clone()) {
            Entry::Occupied(planned) => planned.into_mut(),
            Entry::Vacant(vacant) => {
                let before = FileContent::on_disk(workspace, place)?;
                before.iter().for_each(|it| learn_secrets(&self.secrets, place.path(), &it.bytes));
                vacant.insert(PlannedFile { after: before.clone(), before, known: false })
            }
        };
        // Reading a link gives its target's revision, so the link itself has none to compare.
        let is_link = file.before.as_ref().is_some_and(|version| version.is_link);
        if !is_link && !fence.holds(file.before.as_ref().map(FileContent::digest)) {
            return Err(FileError::Stale(place.clone()));
        }
        file.known |= fence.revision.is_some() || fence.seen.is_some();
        Ok(file)
    }

    fn changed(&self) -> impl Iterator<Item = (&Place, &PlannedFile)> {
        self.files.iter().filter(|(_, file)| file.before != file.after)
    }

    /// Whether any step was planned, even one that changes nothing.
    pub fn is_planned(&self) -> bool {
        !self.files.is_empty()
    }

    /// Each changed place, with the hash of what it will hold.
    pub fn results(&self) -> impl Iterator<Item = (&Place, Option<Digest>)> {
        self.changed().map(|(place, file)| (place, file.after.as_ref().map(FileContent::digest)))
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.changed().map(|(place, _)| place)
    }

    pub fn diff(&self) -> String {
        let patch = |(place, file): (&Place, &PlannedFile)| {
            let before = file.before.as_ref().map(FileContent::side);
            let after = file.after.as_ref().map(FileContent::side);
            Patch::between(&place.to_string(), before, after).text
        };
        self.changed().map(patch).collect()
    }

    /// The hashes before and after, for the record.
    pub fn writes(&self, secrets: &Secrets) -> Vec<FileWrite> {
        let write = |(place, file): (&Place, &PlannedFile)| FileWrite {
            path: secrets.sanitise(&place.to_string()),
            before: file.before.as_ref().map(FileContent::digest),
            after: file.after.as_ref().map(FileContent::digest),
        };
        self.changed().map(write).collect()
    }

    /// The files whose new content the caller knows.
    pub fn produced(&self) -> Vec<(&Place, Digest)> {
        let known = self.files.iter().filter(|(_, file)| file.known);
        known.filter_map(|(place, file)| Some((place, file.after.as_ref()?.digest()))).collect()
    }
}

impl PlannedFile {
    fn set_bytes(&mut self, bytes: Vec<u8>, place: &Place) -> Result<(), FileError> {
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(FileError::TooLarge(place.clone()));
        }
        self.set_bytes_of_any_size(bytes, place)
    }

    fn set_bytes_of_any_size(&mut self, bytes: Vec<u8>, place: &Place) -> Result<(), FileError> {
        if self.after.as_ref().is_some_and(|current| current.is_link) {
            return Err(FileError::NotAFile(place.clone(), "a link"));
        }
        let attributes = self.after.as_ref().and_then(|current| current.attributes);
        self.after = Some(FileContent { bytes, is_link: false, attributes });
        Ok(())
    }
}
