//! Owns a session for the length of one call. In between, what was learnt of it is kept, so that a call's cost does
//! not grow with the session's history.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{Cancel, Digest, ErrorKind, RunId};
use probatum_gate::{Catalogue, Gate, Journal, Nobody, Run, RunError};
use probatum_os::Identity;
use probatum_store::{Store, StoreError};

use crate::refusal::Refusal;
use crate::selector::{self, NOT_OFFERED};
use crate::site::{Opening, Site, Unfit};
use crate::{Projects, Scope};

/// Any other session is read from the ledger again.
const MOST_KEPT: usize = 64;

struct Kept {
    gate: Gate,
    /// Of the terms that it was opened under.
    revision: Digest,
    /// Of the directory that its run holds open. A fresh clone at the same path is another.
    inode: Option<Identity>,
}

impl Kept {
    fn new(run: Run, revision: Digest) -> Self {
        let inode = inode(&run);
        // Each call brings its own catalogue.
        Self { gate: Gate::new(run, Catalogue::default(), Box::new(Nobody)), revision, inode }
    }

    /// An interrupt is raised once and for all, so a gate that has had one is of no more use.
    fn is_usable(&self, revision: Digest) -> bool {
        let run = self.gate.run();
        self.revision == revision && self.inode == inode(run) && run.cancel().raised().is_none()
    }
}

type Slot = Arc<Mutex<Option<Kept>>>;

pub(crate) struct Sessions {
    /// Sorted, so that a folder comes after the one that holds it.
    pub roots: Vec<PathBuf>,
    pub store: Arc<Store>,
    site: Box<dyn Site>,
    /// The one that was used last comes last.
    slots: Mutex<Vec<(RunId, Slot)>>,
}

/// How a call goes about getting its session.
#[derive(Clone, Copy)]
pub(crate) struct Visit<'a> {
    pub session: RunId,
    pub scope: &'a Scope,
    /// For another call to leave it.
    pub patience: Duration,
    pub cancel: &'a Cancel,
}

impl Sessions {
    pub(crate) fn new(mut roots: Vec<PathBuf>, store: Arc<Store>, site: Box<dyn Site>) -> Self {
        roots.sort();
        roots.dedup();
        Self { roots, store, site, slots: Mutex::default() }
    }

    pub(crate) fn projects(&self, scope: &Scope) -> Projects {
        let seen = self.roots.iter().filter(|root| scope.covers(root));
        Projects::new(seen.map(|root| (scope.client_id.clone(), root.clone())))
    }

    /// The project whose terms hold in `directory`, whoever asks.
    pub(crate) fn root_of(&self, directory: &Path) -> Option<&Path> {
        self.roots.iter().rfind(|root| directory.starts_with(root)).map(PathBuf::as_path)
    }

    pub(crate) fn begin(&self, opening: &Opening<'_>) -> Result<RunId, Refusal> {
        if let Some(begun) = opening.id
            && self.store.charter(begun)?.is_some()
        {
            return Ok(begun);
        }
        let refuse = |unfit| refusal(unfit, selector::invalid(NOT_OFFERED));
        let revision = self.site.revision(opening.root, opening.directory).map_err(refuse)?;
        let run = self.site.begin(opening).map_err(refuse)?;
        run.start()?;
        run.release();
        let session = run.id();
        *self.slot(session).lock() = Some(Kept::new(run, revision));
        Ok(session)
    }

    /// The session's project and its directory in that, unless it is not for this caller to see.
    pub(crate) fn home(&self, session: RunId, scope: &Scope) -> Result<(&Path, PathBuf), Refusal> {
        let directory = self.store.project_of(session).map_err(|_| Refusal::unknown_session())?;
        let root = self.root_of(&directory).filter(|_| scope.covers(&directory));
        Ok((root.ok_or_else(Refusal::unknown_session)?, directory))
    }

    pub(crate) fn forget_all(&self) {
        self.slots.lock().clear();
    }

    pub(crate) fn with<T>(
        &self,
        visit: Visit<'_>,
        work: impl FnOnce(&Gate) -> Result<T, RunError>,
    ) -> Result<T, Refusal> {
        let deadline = Instant::now() + visit.patience;
        let (root, directory) = self.home(visit.session, visit.scope)?;
        let slot = self.slot(visit.session);
        let mut kept = slot.try_lock_until(deadline).ok_or_else(Refusal::busy)?;
        let owned = loop {
            match self.own(&mut kept, visit.session, root, &directory) {
                Err(Refusal(ErrorKind::SessionBusy, _))
                    if Instant::now() < deadline && visit.cancel.raised().is_none() => {}
                owned => break owned?,
            }
        };
        let run = owned.gate.run();
        let link = visit.cancel.forward_to(run.cancel());
        let result = work(&owned.gate)?;
        drop(link);
        run.release();
        *kept = Some(owned);
        Ok(result)
    }

    fn own(
        &self,
        kept: &mut Option<Kept>,
        session: RunId,
        root: &Path,
        directory: &Path,
    ) -> Result<Kept, Refusal> {
        if kept.is_none()
            && !self.store.charter(session)?.is_some_and(|charter| charter.driver.hosted)
        {
            return Err(Refusal::unknown_session());
        }
        let refuse = |unfit| refusal(unfit, Refusal::unknown_session());
        let revision = self.site.revision(root, directory).map_err(refuse)?;
        let Some(usable) = kept.take().filter(|kept| kept.is_usable(revision)) else {
            let journal = Journal::open(Arc::clone(&self.store), session)?;
            let run = self.site.reopen(journal, root, directory).map_err(refuse)?;
            return Ok(Kept::new(run, revision));
        };
        match usable.gate.run().reclaim() {
            Ok(()) => Ok(usable),
            Err(error) => {
                *kept = matches!(error, RunError::Store(StoreError::InUse(_))).then_some(usable);
                Err(error.into())
            }
        }
    }

    fn slot(&self, session: RunId) -> Slot {
        let mut slots = self.slots.lock();
        let known = slots.iter().position(|(id, _)| *id == session);
        let slot = known.map(|index| slots.remove(index).1).unwrap_or_default();
        slots.push((session, Arc::clone(&slot)));
        let idlest = slots.iter().position(|(_, slot)| Arc::strong_count(slot) == 1);
        if let Some(index) = idlest.filter(|_| slots.len() > MOST_KEPT) {
            slots.remove(index);
        }
        slot
    }
}

fn inode(run: &Run) -> Option<Identity> {
    Identity::behind(run.workspace().root()).ok()
}

fn refusal(unfit: Unfit, when_closed: Refusal) -> Refusal {
    match unfit {
        Unfit::Closed => when_closed,
        Unfit::Unready(cause) => Refusal::new(
            ErrorKind::ProjectUnready,
            format!("the owner has to mend this first: {cause}"),
        ),
    }
}
