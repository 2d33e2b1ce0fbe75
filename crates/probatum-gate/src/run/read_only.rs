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

    /// A save during a read-only command is someone else's. The run keeps only what its sandbox cannot stop, which
    /// under Landlock is a change of mode.
    pub(super) fn narrow_if_read_only(
        &self,
        last: Snapshot,
        steps: Vec<(Snapshot, Author)>,
    ) -> io::Result<Vec<(Snapshot, Author)>> {
        let (true, Some(&(to, author @ Author::Run)), Some(&(now, _))) =
            (self.is_read_only(), steps.first(), steps.last())
        else {
            return Ok(steps);
        };
        if self.backend() != Backend::Landlock {
            return Ok(vec![(now, Author::Others)]);
        }
        let changed = changes(&[Span { from: last, to, author }], self.content())?;
        let own: BTreeSet<_> =
            changed.into_iter().filter(is_of_mode_alone).map(|change| change.path).collect();
        let halfway = blend(last, to, self.content(), &|path, _| own.contains(path))?;
        Ok(vec![(halfway, author), (now, Author::Others)])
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
