//! Names the files in which a checkout differs from a proof's tree, and why.
//!
//! A proof holds no list of files. Git's index stands in for one, with the proof's note of what was not committed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use probatum_core::{Digest, Place};
use probatum_verify::{UncommittedFiles, fingerprint};
use probatum_workspace::{GitIndex, Workspace};

use crate::text::quote_some;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    NotCommitted,
    LineEnds,
    Content,
    Missing,
    Added,
}

impl Cause {
    fn words(self) -> &'static str {
        match self {
            Self::NotCommitted => {
                "missing, though the run had them (`git commit -a` leaves out a new file; `git add` it)"
            }
            Self::LineEnds => "with other line ends (clone with `-c core.autocrlf=false`)",
            Self::Content => "changed",
            Self::Missing => "deleted",
            Self::Added => "added",
        }
    }
}

/// `files` are those that the checkout's tree has. Each phrase names the files of one cause.
pub(super) fn describe(
    workspace: &Workspace,
    files: Vec<PathBuf>,
    uncommitted: &UncommittedFiles,
) -> Vec<String> {
    let (index, files) = (GitIndex::of(workspace), BTreeSet::from_iter(files));
    let noted = |path: &Path| uncommitted.get(&*path.to_string_lossy());
    let cause = |path: &Path| {
        let is_expected = |content: &[u8]| match noted(path) {
            Some(wanted) => Some(*wanted == fingerprint(Digest::of(content))),
            None => index.as_ref()?.holds(path, content),
        };
        let Ok(found) = workspace.root().join(path).symlink_metadata() else {
            let is_tracked = index.as_ref().is_none_or(|it| it.has(path));
            return Some(if is_tracked { Cause::Missing } else { Cause::NotCommitted });
        };
        let place = found.is_file().then(|| Place::Inside(path.to_owned()))?;
        let content = workspace.read_bytes(&place).ok()?;
        match is_expected(&content) {
            Some(true) => None,
            Some(false) if is_expected(&with_line_feeds(&content)) == Some(true) => {
                Some(Cause::LineEnds)
            }
            Some(false) => Some(Cause::Content),
            None => index.as_ref().map(|_| Cause::Added),
        }
    };
    let tracked = index.iter().flat_map(GitIndex::paths);
    let all = files.iter().map(PathBuf::as_path).chain(tracked);
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for path in BTreeSet::from_iter(all.chain(uncommitted.keys().map(Path::new))) {
        if let Some(cause) = cause(path) {
            by_cause.entry(cause).or_default().push(path.display());
        }
    }
    let phrase = |(cause, paths): (Cause, Vec<_>)| {
        format!("{}: {}", cause.words(), quote_some(&paths).join(", "))
    };
    by_cause.into_iter().map(phrase).collect()
}

fn with_line_feeds(content: &[u8]) -> Vec<u8> {
    let is_kept =
        |(at, byte): &(usize, &u8)| **byte != b'\r' || content.get(at + 1) != Some(&b'\n');
    content.iter().enumerate().filter(is_kept).map(|(_, byte)| *byte).collect()
}
