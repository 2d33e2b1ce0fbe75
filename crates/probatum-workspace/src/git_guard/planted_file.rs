//! One planted file: its evidence, and how it is put back.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::GitScope;
use super::baseline::{GuardDirectory, SavedFile, write_whole};
use super::inspector::FileAsRead;
use crate::os::Attributes;
use crate::staging;

const LONGEST_NAME: usize = 50;

pub(super) struct PlantedFile {
    /// Real, and writable by the run.
    pub path: PathBuf,
    /// What in it git would act on.
    pub what: String,
    pub remedy: PutBackMethod,
}

pub(super) enum PutBackMethod {
    Restore(SavedFile),
    /// Removes only the planted settings from a new repository's config.
    Rewrite(Vec<u8>, Attributes),
    Remove,
    Open,
}

impl PlantedFile {
    pub(super) fn describe(&self, scope: &GitScope, evidence: Option<&Path>) -> String {
        let done = match self.remedy {
            PutBackMethod::Restore(_) => "The file is put back",
            PutBackMethod::Rewrite(..) => "That is taken out",
            PutBackMethod::Remove => "It is removed",
            PutBackMethod::Open => "It is opened again",
        };
        let kept =
            evidence.map(|copy| format!(", and what was there is kept as {}", copy.display()));
        let (path, what, kept) = (scope.name_of(&self.path), &self.what, kept.unwrap_or_default());
        format!("git could have run code through {path} ({what}). {done}{kept}")
    }

    /// The copy is a plain file under a name that git does not know. A link's holds its target.
    pub(super) fn keep_evidence(
        &self,
        scope: &GitScope,
        guard_dir: &GuardDirectory,
    ) -> io::Result<Option<PathBuf>> {
        self.restore_permissions(scope);
        let Some(FileAsRead { bytes: Some(bytes), version, .. }) = FileAsRead::at(&self.path)
        else {
            return Ok(None);
        };
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let copy =
            guard_dir.evidence().join(format!("{:.12}-{name:.LONGEST_NAME$}", version.sha256));
        write_whole(&copy, &bytes).map(|()| Some(copy))
    }

    /// Restores the owner's permissions, which a command may have removed to prevent the revert.
    fn restore_permissions(&self, scope: &GitScope) {
        let way: Vec<_> = self.path.ancestors().take_while(|it| scope.is_writable(it)).collect();
        for path in way.into_iter().rev() {
            let Some(found) = path.symlink_metadata().ok().filter(|it| !it.is_symlink()) else {
                return;
            };
            let (mode, needed) =
                (probatum_os::mode(&found), if found.is_dir() { 0o700 } else { 0o400 });
            if mode & needed != needed {
                // A failure here is reported when the revert fails.
                probatum_os::set_mode(path, mode | needed).ok();
            }
        }
    }

    pub(super) fn put_back(&self, scope: &GitScope, guard_dir: &GuardDirectory) -> io::Result<()> {
        let root = scope.root_of(&self.path).ok_or(io::ErrorKind::PermissionDenied)?;
        let root = if root == self.path { root.parent().unwrap_or(root) } else { root };
        // The handle keeps the change inside, even if another run's job swaps a directory for a link.
        let dir = Dir::open_ambient_dir(root, ambient_authority())?;
        let path = self.path.strip_prefix(root).map_err(io::Error::other)?;
        let write = |bytes: &[u8], is_link, attributes| {
            // A command can foresee the staged file's name, and put a directory there.
            staging::clear_directory(&dir, path);
            staging::stage(&dir, path, bytes, is_link, Some(attributes))?;
            staging::commit(&dir, path)
        };
        let written = match &self.remedy {
            PutBackMethod::Restore(was) => guard_dir
                .bytes_of(*was)
                .and_then(|bytes| write(&bytes, was.is_link, was.attributes)),
            PutBackMethod::Rewrite(bytes, attributes) => write(bytes, false, *attributes),
            PutBackMethod::Remove => return dir.remove_file(path),
            PutBackMethod::Open => return fs::read_dir(&self.path).map(drop),
        };
        // Better no file than the planted one.
        written.inspect_err(|_| drop(dir.remove_file(path)))
    }
}
