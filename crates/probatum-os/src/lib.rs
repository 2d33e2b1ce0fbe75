//! What differs between Unix and Windows in handling files. Both modules offer the same functions, and `unix.rs` says
//! what each is for.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::*;

/// Which file this is, under whatever name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub device: u64,
    pub inode: u64,
}

/// Differs after a file has been written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Generation(u64, i128);

pub trait OpenOptionsExt {
    /// A file that this creates is its owner's alone. On Windows it takes its directory's access list.
    fn private(&mut self) -> &mut Self;

    /// Follows no link at the path's end, and waits for no pipe.
    fn unfollowed(&mut self) -> &mut Self;

    /// For a file with one writer, who only adds to it, and who may lock or empty it. Windows refuses both to a file
    /// that is opened to append, so there the writer has to be at the end itself.
    fn growing(&mut self) -> &mut Self;
}
