//! Packs a file or a directory as one compressed tar file. The same content always gives the same bytes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use tar::{Archive, Builder, Header, HeaderMode};
use walkdir::WalkDir;

/// `source` is unpacked as `name`. [`HeaderMode::Complete`] keeps the modes, and the files' times in whole seconds.
pub(crate) fn pack(
    source: &Path,
    name: &OsStr,
    mode: HeaderMode,
    scratch: &Path,
) -> io::Result<File> {
    let mut archive = Builder::new(zstd::Encoder::new(tempfile::tempfile_in(scratch)?, 0)?);
    for entry in WalkDir::new(source).sort_by_file_name() {
        let entry = entry?;
        let below = entry.path().strip_prefix(source).map_err(io::Error::other)?;
        let name = Path::new(name).join(below).components().as_path().to_owned();
        let (found, mut header) = (entry.metadata()?, Header::new_gnu());
        header.set_metadata_in_mode(&found, mode);
        header.set_uid(0);
        header.set_gid(0);
        if found.is_file() {
            archive.append_data(&mut header, name, File::open(entry.path())?)?;
            continue;
        }
        // A directory's or a link's time is only when this copy was made, and would make the archive vary.
        header.set_mtime(0);
        if found.is_symlink() {
            // `append_link` would tidy a target that fits in the header.
            let target = fs::read_link(entry.path())?;
            match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
                Ok(()) => archive.append_data(&mut header, name, io::empty())?,
                Err(_) => archive.append_link(&mut header, name, target)?,
            }
        } else if found.is_dir() {
            archive.append_data(&mut header, name, io::empty())?;
        }
    }
    archive.into_inner()?.finish()
}

/// Nothing is written outside `directory`, whatever the archive says.
pub(crate) fn unpack(archive: File, directory: &Path) -> io::Result<()> {
    let mut archive = Archive::new(zstd::Decoder::new(archive)?);
    archive.set_preserve_permissions(true);
    archive.unpack(directory)
}
