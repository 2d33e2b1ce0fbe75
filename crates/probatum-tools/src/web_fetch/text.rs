//! Turns a response's bytes into text.

use encoding_rs::{Encoding, UTF_8};
use probatum_core::{Cancel, ErrorKind};
use probatum_gate::ToolError;
use probatum_net::GetResponse;

use super::markdown;
use crate::shared::clip;

/// A page has to declare its encoding within this many bytes.
const HEAD_BYTES: usize = 1024;
const TEXT_TYPES: [&str; 5] = ["json", "xml", "javascript", "yaml", "toml"];

pub(super) fn of(fetched: &GetResponse, cancel: &Cancel) -> Result<String, ToolError> {
    let (body, header) = (&fetched.body, fetched.content_type.to_ascii_lowercase());
    let kind = header.split(';').next().unwrap_or_default().trim();
    let head = String::from_utf8_lossy(&body[..body.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let is_html = kind.contains("html") || kind.is_empty() && head.contains("<html");
    let declared = || charset(&head).filter(|_| is_html).map(Encoding::output_encoding);
    let text = charset(&header).or_else(declared).unwrap_or(UTF_8).decode(body).0;

    let is_text = kind.starts_with("text/")
        || TEXT_TYPES.iter().any(|ending| kind.ends_with(ending))
        || ["", "application/octet-stream"].contains(&kind) && !text.contains(['\0', '\u{fffd}']);
    if is_html {
        markdown::of(&text, cancel)
    } else if is_text {
        Ok(text.into_owned())
    } else {
        let message =
            format!("this is not text, but {} bytes of `{}`", body.len(), clip(kind, 100));
        Err(ToolError::new(ErrorKind::RemoteFailed, message))
    }
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label(label.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
}
