//! Makes a path of a mirror writable, while the call that is about to write it waits.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use rustix::fs::{RenameFlags, renameat_with};
use walkdir::WalkDir;

use super::{Mirror, MirrorWriter, write_whole};
use crate::packages::pattern::matches;

const REPLACEMENT: &str = ".probatum-replacement";
const LARGEST_SCRIPT: u64 = 64 << 10;

impl Mirror {
    /// Replaces each link on the way to `path`, and that at `path` too.
    pub(crate) fn copy_up(&self, path: &Path) -> io::Result<()> {
        let (mut writer, mut reached, cache) = (self.lock()?, PathBuf::new(), self.cache());
        for name in path {
            reached.push(name);
            let is_environment = matches(cache.environments, &reached);
            if matches(cache.packages, &reached) || is_environment && !self.may_copy_environments {
                break;
            }
            if matches(cache.left_out, &reached) && writer.users.join(&reached).is_dir() {
                // The tool has seen it there, and so will not make it.
                writer.ours.create_dir_all(&reached)?;
            }
            if !writer.is_link_to_users(&reached) {
                continue;
            }
            if !writer.users.join(&reached).symlink_metadata()?.is_dir() {
                return writer.copy_file(&reached);
            }
            writer.note(&reached)?;
            writer.replace_link(&reached, |writer| {
                if is_environment {
                    return self.copy_environment(writer, &reached);
                }
                let link =
                    |name| writer.link(&reached.join(&name), &Path::new(REPLACEMENT).join(&name));
                writer.names_in(&reached).try_for_each(link)
            })?;
        }
        Ok(())
    }

    /// Whether `path`, wherever it starts, ends like a package that has to be unfolded.
    pub(crate) fn may_be_walked(&self, path: &Path) -> bool {
        let walked = self.cache().walked;
        let mut ends = path.ancestors().filter_map(|above| path.strip_prefix(above).ok());
        !walked.is_empty() && ends.any(|end| matches(walked, end))
    }

    /// Turns the link to a package into directories, with a link for each file.
    pub(crate) fn unfold(&self, package: &Path) -> io::Result<()> {
        self.copy_up(package)?;
        let mut writer = self.lock()?;
        if !writer.is_link_to_users(package) {
            return Ok(());
        }
        writer.note(package)?;
        writer.replace_link(package, |writer| {
            let top = writer.users.join(package);
            WalkDir::new(&top).min_depth(1).into_iter().try_for_each(|entry| {
                let entry = entry?;
                let inside = entry.path().strip_prefix(&top).map_err(io::Error::other)?;
                let place = Path::new(REPLACEMENT).join(inside);
                match entry.file_type().is_dir() {
                    true => writer.ours.create_dir(place),
                    false => writer.link(&package.join(inside), &place),
                }
            })
        })
    }

    /// The project's own directory at `path`, unless that is still the user's.
    pub(crate) fn own_directory(&self, path: &Path) -> io::Result<Dir> {
        self.lock()?.ours.open_dir(Path::new(".").join(path))
    }

    fn copy_environment(&self, writer: &MirrorWriter<'_>, environment: &Path) -> io::Result<()> {
        let top = writer.users.join(environment);
        for entry in WalkDir::new(&top).min_depth(1) {
            let entry = entry?;
            let inside = entry.path().strip_prefix(&top).map_err(io::Error::other)?;
            let (place, found) = (Path::new(REPLACEMENT).join(inside), entry.metadata()?);
            if found.is_dir() {
                writer.ours.create_dir(place)?;
            } else if found.is_symlink() {
                writer.ours.symlink_contents(entry.path().read_link()?, place)?;
            } else if inside.starts_with("bin")
                && found.is_file()
                && found.len() <= LARGEST_SCRIPT
                && let Ok(script) = fs::read_to_string(entry.path())
            {
                // A script names its environment's Python by its whole path.
                let script = self.for_job(&script);
                write_whole(&writer.ours, &place, script.as_bytes(), Some(found.permissions()))?;
            } else {
                writer.copy_to(&environment.join(inside), &place)?;
            }
        }
        Ok(())
    }

    /// `text`, with the user's cache named as the job knows it.
    pub(crate) fn for_job(&self, text: &str) -> String {
        self.moved.as_ref().map_or_else(
            || text.to_owned(),
            |[users, ours]| text.replace(&*users.to_string_lossy(), &ours.to_string_lossy()),
        )
    }

    pub(crate) fn for_user(&self, text: &str) -> String {
        self.moved.as_ref().map_or_else(
            || text.to_owned(),
            |[users, ours]| text.replace(&*ours.to_string_lossy(), &users.to_string_lossy()),
        )
    }
}

impl MirrorWriter<'_> {
    /// Puts the directory that `fill` makes in a link's place. The tool's other threads may be reading there, so the
    /// path is never missing.
    fn replace_link(
        &self,
        link: &Path,
        fill: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.ours.remove_dir_all(REPLACEMENT).ok();
        self.ours.create_dir(REPLACEMENT)?;
        fill(self)?;
        let parent = self.ours.open_dir(Path::new(".").join(link).with_file_name(""))?;
        let name = link.file_name().unwrap_or_default();
        renameat_with(&self.ours, REPLACEMENT, &parent, name, RenameFlags::EXCHANGE)?;
        self.ours.remove_file(REPLACEMENT)
    }
}
