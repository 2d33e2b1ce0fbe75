//! Prints a report, and reads a saved one back.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use probatum_runtime::Failure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const LARGEST_REPORT: u64 = 256 << 20;

pub(super) fn print(
    json: bool,
    value: &impl Serialize,
    for_a_person: impl FnOnce() -> String,
) -> Result<(), Failure> {
    if !json {
        return Ok(writeln!(anstream::stdout(), "{}", for_a_person())?);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut out, value).map_err(io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

/// The exit code is the answer, so a reader that has left must not turn a failure into a success.
pub(super) fn exit_code(printed: Result<(), Failure>, is_good: bool) -> Result<ExitCode, Failure> {
    match printed {
        Ok(()) | Err(Failure::OutputClosed) if is_good => Ok(ExitCode::SUCCESS),
        Ok(()) | Err(Failure::OutputClosed) => Ok(ExitCode::FAILURE),
        Err(failure) => Err(failure),
    }
}

/// `command` is the one that writes such reports, and `version` the newest that it knows.
pub(super) fn read<T: DeserializeOwned>(
    path: &Path,
    command: &str,
    version: u32,
) -> Result<T, Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        report_version: u32,
    }
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_REPORT).read_to_end(&mut bytes)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if serde_json::from_str::<Versioned>(&text)?.report_version > version {
            return Err(io::Error::other("a newer version of Probatum wrote it"));
        }
        Ok(serde_json::from_str(&text)?)
    };
    let path = path.display();
    read().map_err(|error| {
        Failure::usage(format!("{path} is no report of `probatum {command} --json`: {error}"))
    })
}
