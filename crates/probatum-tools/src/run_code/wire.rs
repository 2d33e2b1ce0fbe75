//! What the engine's process and its parent say to each other, a line of JSON at a time.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) const LONGEST_MESSAGE: u64 = 16 << 20;

/// The answer to [`Said::Ready`].
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub source: String,
    pub tools: Vec<String>,
}

/// A script's values travel as JSON text, so that one which does not parse spoils nothing else.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Said {
    Ready,
    /// Its answer is the call's result.
    Call {
        tool: String,
        arguments: String,
        line: Option<usize>,
    },
    Log {
        text: String,
    },
    Returned {
        value: Option<String>,
    },
    Threw {
        message: String,
        line: Option<usize>,
    },
    OutOfMemory,
}

pub(super) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

pub(super) fn receive<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    Ok(serde_json::from_str(&receive_line(from)?)?)
}

pub(super) fn receive_line(from: impl BufRead) -> io::Result<String> {
    let (mut line, mut from) = (Vec::new(), Read::take(from, LONGEST_MESSAGE));
    from.read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => String::from_utf8(line).map_err(io::Error::other),
        _ if from.limit() == 0 => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
