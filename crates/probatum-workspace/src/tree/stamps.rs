//! The stat cache that one run leaves for the next.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use probatum_core::{Content, Digest};

use crate::os::Stamp;

/// The first byte of the stored form. Any other makes it no cache.
const FORMAT: u8 = 1;

/// By the bytes of each path.
#[derive(Default)]
pub(super) struct Stamps<'a>(HashMap<&'a [u8], (Stamp, [u8; 32])>);

impl<'a> Stamps<'a> {
    pub(super) fn parse(stored: &'a [u8]) -> Self {
        let parsed = postcard::from_bytes::<(u8, Vec<(_, _)>)>(stored)
            .ok()
            .filter(|(format, _)| *format == FORMAT);
        Self(parsed.unwrap_or_default().1.into_iter().collect())
    }

    pub(super) fn content_of(&self, path: &Path, stamp: Stamp) -> Option<Digest> {
        let (was, content) = self.0.get(path.as_os_str().as_encoded_bytes())?;
        (*was == stamp).then_some(Digest(*content))
    }
}

pub(super) fn keep(
    project: &Path,
    files: &[(PathBuf, Stamp, Digest)],
    content: &dyn Content,
) -> io::Result<()> {
    let rows = files
        .iter()
        .map(|(path, stamp, digest)| (path.as_os_str().as_encoded_bytes(), (stamp, digest.0)));
    let stored = postcard::to_stdvec(&(FORMAT, Vec::from_iter(rows))).map_err(io::Error::other)?;
    content.keep_stamps(project, &stored, &Vec::from_iter(files.iter().map(|(.., digest)| *digest)))
}
