//! Turns a typed path into a place, and opens it without leaving the project.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, Metadata};
use probatum_core::{Digest, Place, typeable};
use probatum_os::{Identity, true_spelling};
use unicode_normalization::UnicodeNormalization;

use crate::text_encoding::TextForm;
use crate::{FileError, TextEncoding, os};

/// File tools refuse a larger file, and a snapshot keeps only its hash.
pub const LARGEST_FILE: u64 = 64 << 20;
const MOST_LINKS: u32 = 40;

pub struct Workspace {
    root: PathBuf,
    /// The kernel keeps a path below this handle inside it, even if a job swaps a directory for a link after
    /// the path was judged.
    pub(crate) dir: Dir,
    everything: Dir,
}

pub struct TextFile {
    pub text: String,
    pub sha256: Digest,
    /// U+FFFD stands for bytes in it.
    pub is_lossy: bool,
}

impl Workspace {
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let dir = Dir::open_ambient_dir(&root, ambient_authority())?;
        let everything = Dir::open_ambient_dir(top_of(&root), ambient_authority())?;
        Ok(Self { root, dir, everything })
    }

    pub fn is_in_git(&self) -> bool {
        self.checkout_top().is_some()
    }

    /// The top of the git checkout that holds the project.
    pub fn checkout_top(&self) -> Option<&Path> {
        crate::git::top(self.root())
    }

    /// A hash of what git's index stages.
    pub fn staged(&self) -> Option<Digest> {
        crate::git::GitCheckout::at(self.checkout_top()?)?.staged()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A hash of the path, and of the device and the inode of the directory that was opened there.
    pub fn identity(&self) -> io::Result<Digest> {
        let opened = Identity::of(&self.dir.try_clone()?.into_std_file())?;
        let numbers = format!("{} {} ", opened.device, opened.inode);
        Ok(Digest::of([numbers.as_bytes(), self.root.as_os_str().as_encoded_bytes()].concat()))
    }

    /// Where `path` leads once every link is followed. It need not exist.
    pub fn locate(&self, path: impl AsRef<Path>) -> Result<Place, FileError> {
        let mut links_left = MOST_LINKS;
        let real = follow(self.root.clone(), path.as_ref(), &mut links_left);
        let looped = || {
            FileError::Invalid(format!("{} leads through too many links", path.as_ref().display()))
        };
        Ok(self.place_of(true_spelling(real.ok_or_else(looped)?)))
    }

    /// As [`Self::locate`], but a link at the end stands for itself, as it does for `rm` and `mv`.
    pub fn locate_name(&self, path: impl AsRef<Path>) -> Result<Place, FileError> {
        let path = path.as_ref();
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return self.locate(path);
        };
        let parent = self.absolute(&self.locate(parent)?);
        Ok(self.place_of(true_spelling(parent.join(spelling_on_disk(&parent, name)))))
    }

    pub(crate) fn place_of(&self, absolute: PathBuf) -> Place {
        match absolute.strip_prefix(&self.root) {
            Ok(inside) => Place::Inside(inside.to_owned()),
            Err(_) => Place::Outside(absolute),
        }
    }

    pub fn absolute(&self, place: &Place) -> PathBuf {
        self.root.join(place.path()).components().collect()
    }

    /// The handle that confines `place`, and its path from there.
    pub(crate) fn anchor<'a>(&self, place: &'a Place) -> (&Dir, &'a Path) {
        let (dir, path) = match place {
            Place::Inside(path) => (&self.dir, path.as_path()),
            Place::Outside(path) => {
                (&self.everything, path.strip_prefix(top_of(&self.root)).unwrap_or(path))
            }
        };
        (dir, if path.as_os_str().is_empty() { Path::new(".") } else { path })
    }

    /// As [`Self::anchor`], for a path that is relative to the project or absolute.
    pub(crate) fn anchor_path<'a>(&self, path: &'a Path) -> (&Dir, &'a Path) {
        match path.strip_prefix(top_of(&self.root)) {
            Ok(from_top) => (&self.everything, from_top),
            Err(_) => (&self.dir, path),
        }
    }

    pub(crate) fn metadata(&self, place: &Place) -> Result<Metadata, FileError> {
        let (dir, path) = self.anchor(place);
        dir.symlink_metadata(path).map_err(FileError::at(place))
    }

    /// Whether the file at `path` was written, moved or made after `moment`. A deletion leaves no time to compare.
    pub fn has_changed_since(&self, path: &Path, moment: SystemTime) -> bool {
        let (dir, anchored) = self.anchor_path(path);
        dir.symlink_metadata(anchored).is_ok_and(|it| os::FileStamp::of(&it).changed_at() > moment)
            // Below a link, the file that was found belongs to another path.
            && self.has_parent(path)
    }

    pub fn require_directory(&self, place: &Place) -> Result<(), FileError> {
        let is_dir = self.metadata(place)?.is_dir();
        if is_dir { Ok(()) } else { Err(FileError::NotADirectory(place.clone())) }
    }

    pub(crate) fn open_file(&self, place: &Place) -> Result<File, FileError> {
        let metadata = self.metadata(place)?;
        if !metadata.is_file() {
            let what = if metadata.is_dir() { "a directory" } else { "a pipe, socket or device" };
            return Err(FileError::NotAFile(place.clone(), what));
        }
        let (dir, path) = self.anchor(place);
        let file = os::open_to_read(dir, path).map_err(FileError::at(place))?;
        // Outside the project no handle confines the path, and a job may have put a link on it since it was judged.
        let has_moved = matches!(place, Place::Outside(judged) if os::path_of_open(&file).is_some_and(|it| it != *judged));
        if has_moved { Err(FileError::Stale(place.clone())) } else { Ok(file) }
    }

    pub fn read_bytes(&self, place: &Place) -> Result<Vec<u8>, FileError> {
        let bytes = read_whole(&self.open_file(place)?).map_err(FileError::at(place))?;
        bytes.ok_or_else(|| FileError::TooLarge(place.clone()))
    }

    pub fn read_text(&self, place: &Place) -> Result<TextFile, FileError> {
        Ok(TextFile::of(&self.read_bytes(place)?, None))
    }
}

impl TextFile {
    pub fn of(bytes: &[u8], encoding: Option<TextEncoding>) -> Self {
        let (text, is_lossy) = TextForm::of(bytes, encoding).decode();
        Self { text: text.into_owned(), sha256: Digest::of(bytes), is_lossy }
    }
}

/// A view for reading, which honours a byte-order mark. It can be lossy, so it is never written back.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The file's bytes, unless there are more than [`LARGEST_FILE`].
pub(crate) fn read_whole(file: &File) -> io::Result<Option<Vec<u8>>> {
    let size = file.metadata()?.len();
    if size > LARGEST_FILE {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= LARGEST_FILE).then_some(bytes))
}

/// Walks `path` from `real` as the kernel would, but through names that do not exist yet too.
fn follow(mut real: PathBuf, path: &Path, links_left: &mut u32) -> Option<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                let next = real.join(spelling_on_disk(&real, name));
                real = match fs::read_link(&next) {
                    Ok(target) => {
                        *links_left = links_left.checked_sub(1)?;
                        follow(real, &target, links_left)?
                    }
                    Err(_) => next,
                };
            }
        }
    }
    Some(real)
}

/// The entry of `directory` that `name` stands for, when `name` itself is not there: the same in another Unicode form,
/// or one that is not UTF-8, as a listing or a command shows that.
fn spelling_on_disk(directory: &Path, name: &OsStr) -> OsString {
    let other_form = || {
        let is_missing = || directory.join(name).symlink_metadata().is_err();
        let typed =
            name.to_str().filter(|it| (!it.is_ascii() || it.contains("\\x")) && is_missing())?;
        let is_meant = |other: &OsString| {
            typeable(other).nfc().eq(typed.nfc()) || other.to_string_lossy() == typed
        };
        let mut names =
            fs::read_dir(directory).ok()?.flatten().map(|it| it.file_name()).filter(is_meant);
        names.next().filter(|first| first.to_str().is_some() || names.next().is_none())
    };
    other_form().unwrap_or_else(|| name.to_owned())
}

/// `/`, or on Windows the top of the path's drive.
fn top_of(absolute: &Path) -> &Path {
    absolute.ancestors().last().unwrap_or(absolute)
}
