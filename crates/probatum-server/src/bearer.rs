//! Signing in, with one bearer token.

use std::str::FromStr;
use std::{fmt, io};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use probatum_core::Digest;
use subtle::ConstantTimeEq;

pub struct Token(String);

#[derive(Debug, thiserror::Error)]
#[error("a token is ASCII letters, digits and punctuation, without spaces")]
pub struct InvalidToken;

impl Token {
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Self(hex::encode(bytes)))
    }

    /// Digests are compared, so that not even the token's length shows in the time taken.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }
}

impl FromStr for Token {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let text = text.trim();
        let fits_a_header = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits_a_header.then(|| Self(text.to_owned())).ok_or(InvalidToken)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) async fn require(
    State(expected): State<Digest>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    let is_signed_in =
        header.and_then(|header| header.split_once(' ')).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && Digest::of(token.trim()).0.ct_eq(&expected.0).into()
        });
    if is_signed_in {
        return next.run(request).await;
    }
    let advice = "Send the server's token in the header `Authorization: Bearer TOKEN`\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response()
}
