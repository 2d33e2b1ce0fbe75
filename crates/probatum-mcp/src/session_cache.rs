//! Owns a session for the length of one call. In between, what was learnt of it is kept, so that a call's cost does
//! not grow with the session's history.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{Cancel, Digest, DriverKind, ErrorKind, RunId};
use probatum_gate::RunError;
use probatum_os::Identity;
use probatum_runtime::{EntryRefused, NewSession, OpenRun, RunRecorder, SessionOpener};
use probatum_store::{Store, StoreError};

use crate::refusal::Refusal;
use crate::work_on_project_args::{self, NOT_OFFERED};
use crate::{CallerScope, OfferedProjects};

/// Any other session is read from the ledger again.
const MOST_KEPT: usize = 64;

struct CachedSession {
    run: OpenRun,
    /// Of the terms that it was opened under.
    revision: Digest,
    /// Of the directory that its run holds open. A fresh clone at the same path is another.
    inode: Option<Identity>,
}

impl CachedSession {
    fn new(run: OpenRun, revision: Digest) -> Self {
        Self { inode: inode(&run), run, revision }
    }

    /// An interrupt is raised once and for all, so a run that has had one is of no more use.
    fn is_usable(&self, revision: Digest) -> bool {
        let is_interrupted = self.run.view().cancel().raised().is_some();
        self.revision == revision && self.inode == inode(&self.run) && !is_interrupted
    }
}

type Slot = Arc<Mutex<Option<CachedSession>>>;

pub struct SessionCache {
    /// Sorted, so that a folder comes after the one that holds it.
    pub roots: Vec<PathBuf>,
    pub store: Arc<Store>,
    pub hosting: SessionOpener,
    /// The one that was used last comes last.
    slots: Mutex<Vec<(RunId, Slot)>>,
}

/// How a call goes about getting its session.
#[derive(Clone, Copy)]
pub(crate) struct SessionAccess<'a> {
    pub session: RunId,
    pub scope: &'a CallerScope,
    /// How long to wait for a busy session.
    pub timeout: Duration,
    pub cancel: &'a Cancel,
}

impl SessionCache {
    pub(crate) fn new(mut roots: Vec<PathBuf>, store: Arc<Store>, hosting: SessionOpener) -> Self {
        roots.sort();
        roots.dedup();
        Self { roots, store, hosting, slots: Mutex::default() }
    }

    pub(crate) fn projects(&self, scope: &CallerScope) -> OfferedProjects {
        let seen = self.roots.iter().filter(|root| scope.covers(root));
        OfferedProjects::new(seen.map(|root| (scope.client_id.clone(), root.clone())))
    }

    /// The project whose terms hold in `directory`, whoever asks.
    pub(crate) fn root_of(&self, directory: &Path) -> Option<&Path> {
        self.roots.iter().rfind(|root| directory.starts_with(root)).map(PathBuf::as_path)
    }

    pub(crate) fn begin(&self, opening: &NewSession<'_>) -> Result<RunId, Refusal> {
        if let Some(begun) = opening.id
            && self.store.terms(begun)?.is_some()
        {
            return Ok(begun);
        }
        let refuse = |refused| refusal(refused, work_on_project_args::invalid(NOT_OFFERED));
        let revision = self.hosting.revision(opening.root, opening.directory).map_err(refuse)?;
        let run = self.hosting.begin(opening).map_err(refuse)?;
        run.drive().map_err(|failure| Refusal::new(ErrorKind::Io, failure))?;
        run.release();
        let session = run.view().id();
        *self.slot(session).lock() = Some(CachedSession::new(run, revision));
        Ok(session)
    }

    /// The session's project and its directory in that, unless it is not for this caller to see.
    pub fn home(&self, session: RunId, scope: &CallerScope) -> Result<(&Path, PathBuf), Refusal> {
        let directory = self.store.project_of(session).map_err(|_| Refusal::unknown_session())?;
        let root = self.root_of(&directory).filter(|_| scope.covers(&directory));
        Ok((root.ok_or_else(Refusal::unknown_session)?, directory))
    }

    pub(crate) fn forget_all(&self) {
        self.slots.lock().clear();
    }

    pub(crate) fn with<T>(
        &self,
        access: SessionAccess<'_>,
        work: impl FnOnce(&OpenRun) -> Result<T, RunError>,
    ) -> Result<T, Refusal> {
        let deadline = Instant::now() + access.timeout;
        let (root, directory) = self.home(access.session, access.scope)?;
        let slot = self.slot(access.session);
        let mut cached = slot.try_lock_until(deadline).ok_or_else(Refusal::busy)?;
        let owned = loop {
            match self.own(&mut cached, access.session, root, &directory) {
                Err(Refusal(ErrorKind::SessionBusy, _))
                    if Instant::now() < deadline && access.cancel.raised().is_none() => {}
                owned => break owned?,
            }
        };
        let run = &owned.run;
        let link = access.cancel.forward_to(run.view().cancel());
        let result = work(run)?;
        drop(link);
        run.release();
        *cached = Some(owned);
        Ok(result)
    }

    fn own(
        &self,
        cached: &mut Option<CachedSession>,
        session: RunId,
        root: &Path,
        directory: &Path,
    ) -> Result<CachedSession, Refusal> {
        if cached.is_none()
            && self.store.terms(session)?.is_none_or(|it| it.driver.kind != DriverKind::Host)
        {
            return Err(Refusal::unknown_session());
        }
        let refuse = |refused| refusal(refused, Refusal::unknown_session());
        let revision = self.hosting.revision(root, directory).map_err(refuse)?;
        let Some(usable) = cached.take().filter(|cached| cached.is_usable(revision)) else {
            let recorder = RunRecorder::open(Arc::clone(&self.store), session)?;
            let run = self.hosting.reopen(recorder, root, directory).map_err(refuse)?;
            return Ok(CachedSession::new(run, revision));
        };
        match usable.run.reclaim() {
            Ok(()) => Ok(usable),
            Err(error) => {
                *cached = matches!(error, RunError::Store(StoreError::InUse(_))).then_some(usable);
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

fn inode(run: &OpenRun) -> Option<Identity> {
    Identity::behind(&run.project.root).ok()
}

fn refusal(refused: EntryRefused, when_closed: Refusal) -> Refusal {
    match refused {
        EntryRefused::Closed => when_closed,
        EntryRefused::Unready(cause) => Refusal::new(
            ErrorKind::ProjectUnready,
            format!("the owner has to mend this first: {cause}"),
        ),
    }
}
