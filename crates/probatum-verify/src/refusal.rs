//! Why a proof is not intact.

use probatum_store::PublicKey;

/// Its words can quote the proof, and are no safer than that.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{what} is past the limit of {limit}")]
    TooLarge { what: &'static str, limit: usize },
    #[error("the {0} is cut short")]
    Truncated(&'static str),
    #[error("the {what} is not JSON: {cause:.200}")]
    NotJson { what: &'static str, cause: String },
    #[error("the {what} is not in the form of a proof: {cause:.200}")]
    Malformed { what: &'static str, cause: String },
    #[error(
        "the {what} `{found:.80}` is of an unknown kind or version; a newer Probatum may know it"
    )]
    UnknownVersion { what: &'static str, found: String },
    #[error("the signature does not fit the content, so one of them was altered")]
    BadSignature,
    #[error("it was signed by another key: {0}")]
    AnotherSigner(PublicKey),
    #[error("it was signed again, by a key other than the one that it names")]
    Resigned,
    #[error("the chain breaks at event {0}: an event was altered, dropped or moved")]
    BrokenChain(u64),
    #[error("the events do not lead from a run's start to its end")]
    Incomplete,
    #[error("what it says of `{0:.80}` does not follow from its own events")]
    Contradicted(String),
}

impl Refusal {
    pub(crate) fn of_json(what: &'static str) -> impl Fn(serde_json::Error) -> Self {
        move |error| match error.to_string() {
            _ if error.is_eof() => Self::Truncated(what),
            cause if error.is_syntax() => Self::NotJson { what, cause },
            cause => Self::Malformed { what, cause },
        }
    }

    pub(crate) fn contradicted(field: &str) -> Self {
        Self::Contradicted(field.to_owned())
    }
}

pub(crate) fn require_within(what: &'static str, size: usize, limit: usize) -> Result<(), Refusal> {
    if size <= limit { Ok(()) } else { Err(Refusal::TooLarge { what, limit }) }
}

pub(crate) fn require_known(what: &'static str, found: &str, known: &str) -> Result<(), Refusal> {
    if found == known { Ok(()) } else { Err(Refusal::UnknownVersion { what, found: found.into() }) }
}
