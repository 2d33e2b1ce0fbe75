//! The owner's token, and randomness for all other secrets.

use std::str::FromStr;
use std::{fmt, io};

use probatum_core::Digest;
use subtle::ConstantTimeEq;

pub struct OwnerToken(String);

#[derive(Debug, thiserror::Error)]
#[error("a token is ASCII letters, digits and punctuation, without spaces")]
pub struct InvalidToken;

pub(crate) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

/// Hashes are compared, so that not even a length shows in the time taken.
pub(crate) fn are_equal(one: &str, other: &str) -> bool {
    Digest::of(one).0.ct_eq(&Digest::of(other).0).into()
}

impl OwnerToken {
    pub fn random() -> io::Result<Self> {
        Ok(Self(hex::encode(random::<32>()?)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for OwnerToken {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let text = text.trim();
        let fits_a_header = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits_a_header.then(|| Self(text.to_owned())).ok_or(InvalidToken)
    }
}

impl fmt::Display for OwnerToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
