//! What follows from a project that the run cannot write.

use std::collections::BTreeSet;
use std::io;

use probatum_core::{Author, Backend, Snapshot, Span};
use probatum_workspace::{Change, Kind, blend, changes};

use super::Run;

const REFUSED_WRITE: [&str; 4] = ["read-only file system", "erofs", "permission denied", "eacces"];

impl Run {
    pub fn is_read_only(&self) -> bool {
        self.policy().permissions.read_only
    }

    /// Of what changed on the way to `own`, a read-only run keeps only what its sandbox cannot stop, which under
    /// Landlock is a change of mode.
    pub(super) fn narrow_if_read_only(
        &self,
        last: Snapshot,
        own: Snapshot,
    ) -> io::Result<Snapshot> {
        if !self.is_read_only() || last == own {
            return Ok(own);
        }
        if self.backend() != Backend::Landlock {
            return Ok(last);
        }
        let changed = changes(&[Span::between(last, own, Author::Run)], self.content())?;
        let modes: BTreeSet<_> =
            changed.into_iter().filter(is_of_mode_alone).map(|change| change.path).collect();
        blend(last, own, self.content(), &|path, _| modes.contains(path))
    }

    pub(super) fn explain_read_only(&self, output: &str) -> Option<String> {
        let says = |sign: &&str| output.to_ascii_lowercase().contains(sign);
        (self.is_read_only() && REFUSED_WRITE.iter().any(says)).then(|| {
            "This run is read-only: the sandbox lets commands write in $TMPDIR, and not in the project or its git \
             directory."
                .to_owned()
        })
    }
}

fn is_of_mode_alone(change: &Change) -> bool {
    change.before.zip(change.after).is_some_and(|(before, after)| {
        before.mode != after.mode
            && (before.sha256 == after.sha256 || after.kind == Kind::Unreadable)
    })
}
