//! The DSSE envelope: a payload's exact bytes, and who signed them.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use probatum_store::{PublicKey, SecretKey};
use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::refusal::{require_known, require_within};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Each costs a pass over the payload.
const MOST_SIGNATURES: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    /// The public key itself. It says which key to try, and earns that key no trust.
    #[serde(default)]
    keyid: String,
    sig: String,
}

impl Envelope {
    pub(crate) fn sign(payload: &[u8], key: &SecretKey) -> Self {
        let sig = STANDARD.encode(key.sign(&signed_form(payload)));
        Self {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![Signature { keyid: key.public().to_string(), sig }],
        }
    }

    /// The payload, and each key that has signed it. There is at least one.
    pub(crate) fn open(self) -> Result<(Vec<u8>, Vec<PublicKey>), Refusal> {
        require_known("payload type", &self.payload_type, PAYLOAD_TYPE)?;
        require_within("the number of signatures", self.signatures.len(), MOST_SIGNATURES)?;
        let payload = decode(&self.payload).ok_or(Refusal::BadSignature)?;
        let message = signed_form(&payload);
        let signer = |Signature { keyid, sig }: &Signature| {
            let key = keyid.parse::<PublicKey>().ok().filter(|key| key.to_string() == *keyid)?;
            key.has_signed(&message, &decode(sig)?).then_some(key)
        };
        let signers: Vec<_> = self.signatures.iter().filter_map(signer).collect();
        if signers.is_empty() { Err(Refusal::BadSignature) } else { Ok((payload, signers)) }
    }
}

/// DSSE's pre-authentication encoding.
fn signed_form(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

/// DSSE allows either alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).or_else(|_| URL_SAFE.decode(text)).ok()
}
