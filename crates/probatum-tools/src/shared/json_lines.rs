//! Talks to a helper process, a line of JSON at a time.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) const LONGEST_MESSAGE: u64 = 16 << 20;

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

pub(crate) fn receive<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    Ok(serde_json::from_str(&receive_line(from)?)?)
}

pub(crate) fn receive_line(from: impl BufRead) -> io::Result<String> {
    let (mut line, mut from) = (Vec::new(), Read::take(from, LONGEST_MESSAGE));
    from.read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => String::from_utf8(line).map_err(io::Error::other),
        _ if from.limit() == 0 => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Parses JSON that will still be shallow enough to read back once a result holds it.
pub(crate) fn nestable(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<[[Value; 1]; 1]>(&format!("[[{json}]]")).map(|[[value]]| value)
}
