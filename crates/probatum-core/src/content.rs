//! The seam between those who produce bytes worth keeping and the store that keeps them.

use std::io;

use crate::{Body, Digest};

/// Bytes, kept by their hash.
pub trait Content: Send + Sync {
    /// Keeps `bytes`, unless they are kept already.
    fn put(&self, bytes: &[u8]) -> io::Result<Body>;

    /// Fails with [`io::ErrorKind::NotFound`] for a hash that is not kept.
    fn get(&self, digest: Digest) -> io::Result<Vec<u8>>;

    fn get_text(&self, body: Body) -> io::Result<String> {
        String::from_utf8(self.get(body.sha256)?).map_err(io::Error::other)
    }
}
