//! Identities and content hashes.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

#[derive(Debug, thiserror::Error)]
#[error("`{text}` is not a {kind}")]
pub struct InvalidId {
    text: String,
    kind: &'static str,
}

/// Serialises a type as the text of its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text: String = serde::Deserialize::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

/// Describes types as the plain strings that they are in JSON.
macro_rules! schema_as_text {
    ($($name:ty),+) => {$(
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    )+};
}

schema_as_text!(CallId, CallKey, Digest, JobId, Lane, RunId, TreeId, crate::Sanitised);

/// Defines an id that counts up within one run, such as `c7`.
macro_rules! counted_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $kind:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let number = text.strip_prefix($prefix).and_then(|digits| digits.parse().ok());
                number.map(Self).ok_or_else(|| InvalidId { text: text.to_owned(), kind: $kind })
            }
        }

        serde_as_text!($name);
    };
}

counted_id!(
    /// One use of one tool. The runtime issues it, since a provider's ids can be missing or reused.
    CallId, "c", "call id"
);
counted_id!(
    /// One command, from start to exit.
    JobId, "j", "job id"
);

counted_id!(
    /// The conversation of one step of a workflow or a loop, by that step's number. Several can go on at once.
    Lane, "s", "lane"
);

/// The record of one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(#[serde(with = "hex")] pub [u8; 6]);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl FromStr for RunId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let bytes = hex::FromHex::from_hex(text);
        bytes.map(Self).map_err(|_| InvalidId { text: text.to_owned(), kind: "run id" })
    }
}

/// What a caller names one call by, however often it has to send it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallKey(pub Digest);

impl CallKey {
    /// The id of the session that this call begins, if it begins one.
    pub fn session(self) -> RunId {
        let [a, b, c, d, e, f, ..] = self.0.0;
        RunId([a, b, c, d, e, f])
    }
}

/// A SHA-256 hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(
    #[serde(serialize_with = "as_hex", deserialize_with = "hex::deserialize")] pub [u8; 32],
);

/// Avoids the allocation in `hex`'s serialiser, since a snapshot has a digest for each file.
fn as_hex<S: serde::Serializer>(bytes: &[u8; 32], serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = [0; 64];
    hex::encode_to_slice(bytes, &mut text).map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(str::from_utf8(&text).map_err(serde::ser::Error::custom)?)
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// A number short enough for a model to repeat, which stands for this content.
    pub fn revision(self) -> u32 {
        let [a, b, c, d, ..] = self.0;
        100_000 + u32::from_be_bytes([a, b, c, d]) % 900_000
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

/// Computes a [`Digest`] of whatever is written to it.
#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl std::io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The content hash of a project's files. Equal files give an equal tree on any machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TreeId(pub Digest);

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A tree, and the stored listing from which its files can be brought back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub tree: TreeId,
    pub listing: Digest,
}

/// Stands in an event for a prompt, a file or a tool's output, whose bytes stay in the private store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Body {
    pub sha256: Digest,
    pub bytes: u64,
}

impl Body {
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: Digest::of(bytes), bytes: bytes.len() as u64 }
    }
}
