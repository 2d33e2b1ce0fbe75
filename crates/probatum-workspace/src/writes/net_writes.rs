//! What several spans did to each path, in the tree and outside it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

use probatum_core::{Author, ContentStore, Span};

use super::{Head, PathArea, PathWrite, RefChange, WriteSet};
use crate::tree::{self, StoredPath};
use crate::version::{PathVersion, are_alike, are_same, stage_the_same};

#[derive(Debug, Clone)]
pub(crate) struct NetWrite {
    pub area: PathArea,
    pub before: Option<PathVersion>,
    pub after: Option<PathVersion>,
    /// Between two of the spans, something else changed it.
    pub is_interleaved: bool,
    /// A check made it, or only checks have written it.
    pub is_byproduct: bool,
}

impl NetWrite {
    pub(crate) fn new(
        area: PathArea,
        before: Option<PathVersion>,
        after: Option<PathVersion>,
    ) -> Self {
        Self { area, before, after, is_interleaved: false, is_byproduct: false }
    }

    pub(crate) fn sides(&self) -> [Option<&PathVersion>; 2] {
        [self.before.as_ref(), self.after.as_ref()]
    }

    /// Git has rewritten its index, and staged nothing else.
    pub(crate) fn is_refresh(&self) -> bool {
        stage_the_same(self.before.as_ref(), self.after.as_ref())
    }
}

#[derive(Default)]
pub(crate) struct NetWrites {
    /// Sorted by path, so a directory comes before what is in it.
    pub paths: BTreeMap<PathBuf, NetWrite>,
    /// By git directory and name, each with whether someone else moved it in between.
    pub refs: BTreeMap<(PathBuf, PathBuf), (RefChange, bool)>,
    /// By git directory, where the run left `HEAD`, if that is known.
    pub heads: BTreeMap<PathBuf, Option<Head>>,
    /// Every path that was written in git, even to no effect.
    pub touched_in_git: BTreeSet<PathBuf>,
    /// Those among them that a command or a check made.
    pub made_in_git: BTreeSet<PathBuf>,
    /// When the first was written.
    pub git_began: Option<i64>,
    /// Each directory of build output or cache, with whether only checks wrote it.
    pub rebuilt: BTreeMap<PathBuf, bool>,
}

impl NetWrites {
    /// The net writes of those spans that are the run's own.
    pub(crate) fn of(spans: &[Span], content: &dyn ContentStore) -> io::Result<Self> {
        let (mut net, own) =
            (Self::default(), Vec::from_iter(spans.iter().filter(|span| span.is_own())));
        for group in own.chunk_by(|one, next| one.writes.is_none() && next.writes.is_none()) {
            let set = group[0].writes.map(|stored| WriteSet::load(stored, content));
            let set = set.transpose()?.unwrap_or_default();
            let written = BTreeSet::from_iter(set.writes.iter().map(|write| &write.path.0));
            let in_tree = tree::net(group.iter().copied(), content)?;
            for tree::NetChange { change, is_interleaved } in in_tree {
                if !written.contains(&change.path) {
                    let [before, after] =
                        [change.before, change.after].map(|side| side.map(PathVersion::from));
                    let write = NetWrite::new(PathArea::Tree, before, after);
                    net.add(change.path, NetWrite { is_interleaved, ..write }, Author::Run, false);
                }
            }
            net.add_set(set, group[0].author);
        }
        Ok(net)
    }

    /// As [`Self::of`], but it reads no snapshot, and so leaves out what only those hold.
    pub(crate) fn outside_tree(spans: &[Span], content: &dyn ContentStore) -> io::Result<Self> {
        let mut net = Self::default();
        for (stored, author) in spans.iter().filter_map(|span| Some((span.writes?, span.author))) {
            net.add_set(WriteSet::load(stored, content)?, author);
        }
        Ok(net)
    }

    fn add_set(&mut self, set: WriteSet, author: Author) {
        for PathWrite { path: StoredPath(path), area, before, after, is_shared } in set.writes {
            if matches!(area, PathArea::Git(_)) {
                self.touched_in_git.insert(path.clone());
                self.made_in_git
                    .extend((before.is_none() && author != Author::Restore).then(|| path.clone()));
                self.git_began.get_or_insert(set.began);
            }
            let is_byproduct = author == Author::Check;
            let write = NetWrite { area, before, after, is_interleaved: is_shared, is_byproduct };
            self.add(path, write, author, set.is_unseen);
        }
        for mut change in set.refs {
            let key = (change.repository.0.clone(), change.name.0.clone());
            let mut is_interleaved = false;
            if let Some((earlier, was_interleaved)) = self.refs.remove(&key) {
                let is_repeat = set.is_unseen && earlier.after == change.after;
                is_interleaved = was_interleaved || earlier.after != change.before && !is_repeat;
                (change.before, change.is_pushed) =
                    (earlier.before, change.is_pushed || earlier.is_pushed);
            }
            if change.before != change.after {
                self.refs.insert(key, (change, is_interleaved));
            }
        }
        self.heads.extend(set.heads.into_iter().map(|(repository, head)| (repository.0, head)));
        for StoredPath(directory) in set.rebuilt {
            *self.rebuilt.entry(directory).or_insert(true) &= author == Author::Check;
        }
    }

    fn add(&mut self, path: PathBuf, later: NetWrite, author: Author, may_repeat: bool) {
        let continues =
            |earlier: &NetWrite| are_alike(earlier.after.as_ref(), later.before.as_ref());
        let net = match self.paths.remove(&path) {
            None => later,
            Some(earlier) if earlier.is_refresh() && !continues(&earlier) => later,
            Some(earlier) => {
                let follows = continues(&earlier)
                    || are_same(earlier.before.as_ref(), later.before.as_ref())
                    || may_repeat && are_alike(earlier.after.as_ref(), later.after.as_ref());
                NetWrite {
                    // What was once outside the tree stays out of every diff.
                    area: if earlier.area == PathArea::Tree { later.area } else { earlier.area },
                    is_interleaved: earlier.is_interleaved || later.is_interleaved || !follows,
                    is_byproduct: earlier.is_byproduct
                        && (later.is_byproduct || earlier.before.is_none()),
                    after: later.after,
                    ..earlier
                }
            }
        };
        // An undo gives a file its old time along with its old content.
        let is_back =
            if author == Author::Restore && !net.is_refresh() { are_alike } else { are_same };
        if !is_back(net.before.as_ref(), net.after.as_ref()) {
            self.paths.insert(path, net);
        }
    }
}
