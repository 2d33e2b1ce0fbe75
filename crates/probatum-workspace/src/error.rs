//! What can go wrong with a file, in words that a model can act on.

use std::io;

use probatum_core::{ErrorKind, MASK, MaskMisplaced, Place};

use crate::LARGEST_FILE;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0} does not exist")]
    NotFound(Place),
    #[error("{0} is {1}, not a regular file")]
    NotAFile(Place, &'static str),
    #[error("{0} is not a directory")]
    NotADirectory(Place),
    #[error("{0} already exists")]
    AlreadyExists(Place),
    #[error("{0} is over the {limit} MiB that file tools handle; use grep or a command", limit = LARGEST_FILE >> 20)]
    TooLarge(Place),
    #[error("{0} has changed since it was read; read it again")]
    Stale(Place),
    #[error("{0} exists and has not been read in this run; read it before overwriting it")]
    Unseen(Place),
    #[error("old_text is not in {place}{hint}")]
    NoMatch { place: Place, hint: String },
    #[error(
        "old_text matches {place} more than once, at lines {lines}; add context, or set replace_all"
    )]
    Ambiguous { place: Place, lines: String },
    #[error(
        "{0} has bytes that are not valid text, which a read shows as U+FFFD; edit around them"
    )]
    Lossy(Place),
    #[error(
        "{0} is not UTF-8, and this change could corrupt it. Name its encoding in `encoding`, for read and \
         for the change; if nothing in the project tells which it is, ask the user"
    )]
    NeedsEncoding(Place),
    #[error("{0} is not plain {1}: its bytes would not come back the same. Name another encoding")]
    NotInEncoding(Place, &'static str),
    #[error(
        "the new text of {0} holds {MASK} where the file has none. A mask must stay after the name that \
         it follows now; to change that name, leave the mask out of old_text and new_text"
    )]
    Masked(Place, MaskMisplaced),
    #[error("{0}")]
    Invalid(String),
    #[error("{place}: {source}")]
    Io { place: Place, source: io::Error },
}

impl FileError {
    pub(crate) fn at(place: &Place) -> impl Fn(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::NotFound => Self::NotFound(place.clone()),
            _ => Self::Io { place: place.clone(), source },
        }
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound(_) => ErrorKind::NotFound,
            Self::NotAFile(..) => ErrorKind::NotAFile,
            Self::AlreadyExists(_) => ErrorKind::AlreadyExists,
            Self::TooLarge(_) => ErrorKind::TooLarge,
            Self::Stale(_) => ErrorKind::StaleFileRevision,
            Self::Unseen(_) => ErrorKind::UnseenFile,
            Self::NoMatch { .. } => ErrorKind::NoMatch,
            Self::Ambiguous { .. } => ErrorKind::AmbiguousMatch,
            Self::NotADirectory(_)
            | Self::Lossy(_)
            | Self::NeedsEncoding(_)
            | Self::NotInEncoding(..)
            | Self::Masked(..)
            | Self::Invalid(_) => ErrorKind::InvalidArguments,
            Self::Io { .. } => ErrorKind::Io,
        }
    }
}
