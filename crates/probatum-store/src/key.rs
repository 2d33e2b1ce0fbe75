//! The Ed25519 key that seals runs and signs proofs.

use std::io::{self, Write};
use std::str::FromStr;
use std::{fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use hex::FromHex;

use crate::database::private_file;
use crate::{Store, StoreError};

const KEY_FILE: &str = "signing-key";
/// The DER that stands before every Ed25519 public key (RFC 8410).
const PUBLIC_KEY_INFO_START: [u8; 12] =
    [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

/// The error does not quote the text, which may be a mistyped secret.
#[derive(Debug, thiserror::Error)]
#[error("a key is 64 hexadecimal digits")]
pub struct InvalidKey;

#[derive(Clone)]
pub struct SecretKey([u8; 32]);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(crate) [u8; 32]);

impl SecretKey {
    pub fn public(&self) -> PublicKey {
        PublicKey(SigningKey::from_bytes(&self.0).verifying_key().to_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        SigningKey::from_bytes(&self.0).sign(message).to_bytes()
    }
}

impl PublicKey {
    pub fn to_pem(self) -> String {
        let der = BASE64_STANDARD.encode([&PUBLIC_KEY_INFO_START[..], &self.0].concat());
        format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----")
    }

    pub fn has_signed(self, message: &[u8], signature: &[u8]) -> bool {
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(message, &Signature::from_slice(signature)?))
            .is_ok()
    }
}

fn key_bytes(text: &str) -> Result<[u8; 32], InvalidKey> {
    FromHex::from_hex(text.trim_start_matches('\u{feff}').trim()).map_err(|_| InvalidKey)
}

impl FromStr for SecretKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        key_bytes(text).map(Self)
    }
}

impl FromStr for PublicKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        key_bytes(text).map(Self)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl Store {
    /// Seals with `key`, if there is one, in place of the state directory's own.
    #[must_use]
    pub fn signing_with(mut self, key: Option<SecretKey>) -> Self {
        self.given_key = key;
        self
    }

    /// The key for new seals. The state directory's own is made on first use.
    pub fn signing_key(&self) -> Result<SecretKey, StoreError> {
        if let Some(key) = &self.given_key {
            return Ok(key.clone());
        }
        let _turn = self.lock("key.lock")?;
        self.own_key()?.map_or_else(|| self.make_key(), Ok)
    }

    /// The secret half of `public`, if it is at hand.
    pub(crate) fn key_for(&self, public: PublicKey) -> Result<Option<SecretKey>, StoreError> {
        match &self.given_key {
            Some(key) if key.public() == public => Ok(Some(key.clone())),
            _ => Ok(self.own_key()?.filter(|key| key.public() == public)),
        }
    }

    fn own_key(&self) -> Result<Option<SecretKey>, StoreError> {
        let path = self.directory().join(KEY_FILE);
        let parsed = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => String::from_utf8_lossy(&read.map_err(|error| self.unusable(error))?).parse(),
        };
        parsed.map(Some).map_err(|InvalidKey| StoreError::DamagedKey(path))
    }

    /// The file appears whole or not at all, and is on disk before anything is sealed with it.
    fn make_key(&self) -> Result<SecretKey, StoreError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(StoreError::Random)?;
        let path = self.directory().join(KEY_FILE);
        let draft = path.with_extension("new");
        let write = || {
            let mut file = private_file(&draft)?;
            file.set_len(0)?;
            writeln!(file, "{}", hex::encode(seed))?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            probatum_os::sync_dir(self.directory())
        };
        write().map(|()| SecretKey(seed)).map_err(|error| self.unusable(error))
    }
}
