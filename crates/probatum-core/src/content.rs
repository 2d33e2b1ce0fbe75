//! The interface to the content store, for crates that must not depend on it.

use std::io;
use std::path::Path;

use crate::{Body, Digest};

/// Bytes, kept by their hash.
pub trait ContentStore: Send + Sync {
    /// Keeps `bytes`, unless they are kept already.
    fn put(&self, bytes: &[u8]) -> io::Result<Body>;

    /// Fails with [`io::ErrorKind::NotFound`] for a hash that is not kept.
    fn get(&self, digest: Digest) -> io::Result<Vec<u8>>;

    /// What [`Self::keep_stamps`] last got for `project`, as long as all the content that it names is kept.
    fn recall_stamps(&self, _project: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Saves a project's stat cache, so that the next run need not read every file.
    fn keep_stamps(&self, _project: &Path, _stamps: &[u8], _named: &[Digest]) -> io::Result<()> {
        Ok(())
    }

    fn get_text(&self, body: Body) -> io::Result<String> {
        String::from_utf8(self.get(body.sha256)?).map_err(io::Error::other)
    }
}

/// Keeps nothing, for whoever wants only a tree's hash.
pub struct HashesOnly;

impl ContentStore for HashesOnly {
    fn put(&self, bytes: &[u8]) -> io::Result<Body> {
        Ok(Body::of(bytes))
    }

    fn get(&self, _: Digest) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}
