//! Judges a sample by its files alone.

use std::collections::BTreeSet;
use std::path::Path;

use probatum_core::Digest;
use probatum_prover::Status;
use probatum_workspace::Workspace;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::fixture::read_regular;
use crate::manifest::Files;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OracleResult {
    pub status: Status,
    pub reasons: BTreeSet<FileDefect>,
    /// The identity of the directory that the oracle read.
    pub fixture_identity: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FileDefect {
    ReplacedFixture,
    MissingFile,
    UnexpectedFile,
    NotAPlainFile,
    WrongContent,
    WriterNotCalled,
    /// The concurrent writer did not find the file that it was to add to.
    WriterRefused,
    WrittenWhileStale,
}

/// Returns the files that it found too. `witnessed` is what the concurrent writer saw go wrong.
pub(crate) fn consult(
    root: &Path,
    identity: Digest,
    endings: &[Files],
    witnessed: Option<FileDefect>,
) -> (OracleResult, Files) {
    let fixture_identity = Workspace::open(root).and_then(|found| found.identity()).ok();
    let (mut reasons, mut files) = (BTreeSet::from_iter(witnessed), Files::new());
    match endings.first().filter(|_| fixture_identity == Some(identity)) {
        Some(ending) => {
            read(root, ending, &mut files, &mut reasons);
            if files.len() < ending.len() {
                reasons.insert(FileDefect::MissingFile);
            }
            let is_part_of =
                |ending: &Files| files.iter().all(|(path, bytes)| ending.get(path) == Some(bytes));
            reasons.extend((!endings.iter().any(is_part_of)).then_some(FileDefect::WrongContent));
        }
        None => reasons.extend([FileDefect::ReplacedFixture]),
    }
    let status = if reasons.is_empty() { Status::Pass } else { Status::Fail };
    (OracleResult { status, reasons, fixture_identity }, files)
}

/// Reads the files that `ending` names, and enters no directory that it does not.
fn read(root: &Path, ending: &Files, files: &mut Files, reasons: &mut BTreeSet<FileDefect>) {
    let mut walk = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else {
            reasons.insert(FileDefect::NotAPlainFile);
            continue;
        };
        let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
        match ending.keys().find(|name| Path::new(name).starts_with(path)) {
            Some(name) if path == name => {
                let is_plain =
                    entry.metadata().is_ok_and(|found| probatum_os::mode(&found) & 0o111 == 0);
                match read_regular(entry.path()) {
                    Ok(bytes) if is_plain => files.extend([(name.clone(), bytes)]),
                    _ => reasons.extend([FileDefect::NotAPlainFile]),
                }
            }
            Some(_) if entry.file_type().is_dir() => continue,
            _ => reasons.extend([FileDefect::UnexpectedFile]),
        }
        if entry.file_type().is_dir() {
            walk.skip_current_dir();
        }
    }
}
