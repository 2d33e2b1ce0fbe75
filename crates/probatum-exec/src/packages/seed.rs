//! Fills a directory of the cache from the same one of the user's.
//!
//! This runs outside the sandbox, and writes where commands do. So it follows no link out of the directory, and
//! opens no file that is there.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use walkdir::WalkDir;

use super::entries;

const UNFINISHED: &str = ".probatum-seed";

/// A directory of the cache, and the user's that fills it. Methods take paths that are relative to both.
pub(super) struct CacheSeeder {
    ours: Dir,
    users: PathBuf,
}

impl CacheSeeder {
    pub(super) fn new(ours: &Path, users: PathBuf) -> io::Result<Self> {
        Ok(Self { ours: Dir::open_ambient_dir(ours, ambient_authority())?, users })
    }

    pub(super) fn users(&self, path: &Path) -> PathBuf {
        self.users.join(path)
    }

    pub(super) fn list(&self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        entries(&self.users(dir)).filter_map(|path| Some(dir.join(path.file_name()?)))
    }

    /// The user's regular files at or below `path`, but for those in a `.git`.
    pub(super) fn files(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let walk = WalkDir::new(self.users(path)).follow_root_links(false).into_iter();
        let found = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
        let files = found.filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| Some(file.path().strip_prefix(&self.users).ok()?.to_owned()))
    }

    /// Symlinks a file that never changes. A hard link would let a command write the user's file.
    pub(super) fn link(&self, path: &Path) -> io::Result<()> {
        if self.ours.symlink_metadata(path).is_ok() || !self.users(path).exists() {
            return Ok(());
        }
        self.make_parent(path)?;
        #[cfg(unix)]
        let linked = self.ours.symlink_contents(self.users(path), path);
        #[cfg(windows)]
        let linked = Err(io::Error::other("the package cache is not supported on Windows"));
        match linked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            other => other,
        }
    }

    /// Links each whole entry that lies two levels below `dir`.
    pub(super) fn link_all(&self, dir: &Path, is_whole: impl Fn(&Path) -> bool) -> io::Result<()> {
        self.prune(dir)?;
        for group in self.list(dir) {
            let mut whole = self.list(&group).filter(|path| is_whole(&self.users(path)));
            whole.try_for_each(|path| self.link(&path))?;
        }
        Ok(())
    }

    /// Drops the links to what the user has cleaned away. A tool would try to write through them.
    fn prune(&self, dir: &Path) -> io::Result<()> {
        let list = |dir: &Path| self.ours.read_dir(dir).into_iter().flatten().flatten();
        for group in list(dir).map(|entry| dir.join(entry.file_name())) {
            for entry in list(&group) {
                let users = self.users(&group.join(entry.file_name()));
                if entry.file_type()?.is_symlink() && !users.exists() {
                    entry.remove_file()?;
                }
            }
        }
        Ok(())
    }

    /// Copies a file that a tool rewrites, unless the cache's own is newer.
    pub(super) fn copy(&self, path: &Path) -> io::Result<()> {
        let source = self.users(path);
        let Ok(changed) = source.metadata().and_then(|it| it.modified()) else { return Ok(()) };
        let ours = self.ours.symlink_metadata(path).and_then(|found| found.modified());
        if ours.is_ok_and(|ours| ours.into_std() > changed) {
            return Ok(());
        }
        File::open(source).map_or(Ok(()), |source| self.write(path, source))
    }

    /// A bare repository that borrows the user's objects. Its config and logs, which can hold a login, stay behind.
    pub(super) fn repository(&self, dir: &Path) -> io::Result<()> {
        let objects = self.users(&dir.join("objects"));
        if !objects.is_dir() {
            return Ok(());
        }
        self.write(&dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        for name in ["objects/pack", "refs/heads"] {
            self.ours.create_dir_all(dir.join(name))?;
        }
        for name in ["refs", "packed-refs", "HEAD"] {
            self.files(&dir.join(name)).try_for_each(|file| self.copy(&file))?;
        }
        Ok(())
    }

    /// Writes atomically, since a job may be reading.
    fn write(&self, path: &Path, mut content: impl Read) -> io::Result<()> {
        self.make_parent(path)?;
        self.ours.remove_file(UNFINISHED).ok();
        let file =
            self.ours.open_with(UNFINISHED, OpenOptions::new().write(true).create_new(true))?;
        io::copy(&mut content, &mut file.into_std())?;
        self.ours.rename(UNFINISHED, &self.ours, path)
    }

    fn make_parent(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), |parent| self.ours.create_dir_all(parent))
    }
}
