//! Writes a change set: all of it, or none.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use probatum_core::Place;

use super::{ChangeSet, FileContent};
use crate::{FileError, Workspace, os, staging};

impl ChangeSet {
    pub fn apply(&self, workspace: &Workspace) -> Result<(), FileError> {
        // Whatever is likely to fail, such as a full disk, does so here, while no file has changed yet.
        let mut staging = Staging::default();
        let mut steps = Vec::new();
        for (place, file) in self.changed() {
            let (dir, path) = workspace.anchor(place);
            let step = staging.prepare(dir, path, file.before.as_ref(), file.after.as_ref());
            steps.push((place, file, step.map_err(FileError::at(place))?));
            probatum_fault::point("edit.staged");
        }
        // A person may have saved a file while the approval was on the screen.
        for &(place, file, _) in &steps {
            if FileContent::on_disk(workspace, place)? != file.before {
                return Err(FileError::Stale(place.clone()));
            }
        }
        for (done, (place, _, step)) in steps.iter().enumerate() {
            if let Err(source) = step.commit(workspace, place) {
                let touched = done + usize::from(matches!(step, WriteMethod::Overwrite(_)));
                for &(place, file, _) in steps[..touched].iter().rev() {
                    let (dir, path) = workspace.anchor(place);
                    let undo =
                        staging.prepare(dir, path, file.after.as_ref(), file.before.as_ref());
                    // The first error is the one to report. What could not be put back shows in the next snapshot.
                    undo.and_then(|step| step.commit(workspace, place)).ok();
                }
                return Err(FileError::Io { place: Place::clone(place), source });
            }
            probatum_fault::point("edit.written");
        }
        Ok(())
    }
}

enum WriteMethod<'a> {
    Remove,
    Rename,
    /// Writes in place, since a rename would break the file's hard links.
    Overwrite(&'a [u8]),
}

impl WriteMethod<'_> {
    fn commit(&self, workspace: &Workspace, place: &Place) -> io::Result<()> {
        let (dir, path) = workspace.anchor(place);
        match self {
            Self::Remove => dir.remove_file(path),
            Self::Rename => staging::commit(dir, path),
            Self::Overwrite(bytes) => {
                let mut file = os::open_regular(dir, path, OpenOptions::new().write(true))?;
                file.write_all(bytes)?;
                probatum_fault::point("edit.overwritten");
                file.set_len(bytes.len() as u64)?;
                file.sync_all()
            }
        }
    }
}

/// Temporary files and new directories. Those that no commit put to use go when this is dropped.
#[derive(Default)]
struct Staging<'a> {
    files: Vec<(&'a Dir, PathBuf)>,
    directories: Vec<(&'a Dir, PathBuf)>,
}

impl<'a> Staging<'a> {
    fn prepare<'v>(
        &mut self,
        dir: &'a Dir,
        path: &Path,
        current: Option<&FileContent>,
        wanted: Option<&'v FileContent>,
    ) -> io::Result<WriteMethod<'v>> {
        let Some(wanted) = wanted else { return Ok(WriteMethod::Remove) };
        let keeps_identity = current
            .is_some_and(|current| current.attributes == wanted.attributes && !current.is_link);
        let has_other_names = wanted.attributes.is_some_and(|held| held.has_other_names);
        if keeps_identity && !wanted.is_link && has_other_names {
            return Ok(WriteMethod::Overwrite(&wanted.bytes));
        }

        let is_missing = |above: &&Path| !above.as_os_str().is_empty() && !dir.exists(above);
        let missing = Vec::from_iter(path.ancestors().skip(1).take_while(is_missing));
        for directory in missing.into_iter().rev() {
            dir.create_dir(directory)?;
            self.directories.push((dir, directory.to_owned()));
        }
        self.files.push((dir, path.to_owned()));
        staging::stage(dir, path, &wanted.bytes, wanted.is_link, wanted.attributes)?;
        Ok(WriteMethod::Rename)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // After a commit the files are gone and the directories are not empty, so these fail harmlessly.
        for (dir, file) in &self.files {
            staging::clear(dir, file);
        }
        for (dir, directory) in self.directories.iter().rev() {
            dir.remove_dir(directory).ok();
        }
    }
}
