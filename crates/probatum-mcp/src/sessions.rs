//! Owns a session for the length of one call. In between, what was learnt of it is kept, so that a call's cost does
//! not grow with the session's history.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use probatum_core::{Cancel, ErrorKind, RunId};
use probatum_gate::{Catalogue, Gate, Journal, Nobody, Run, RunError};
use probatum_store::{Store, StoreError};

use crate::projects::{Project, Projects};
use crate::refusal::Refusal;

/// Any other session is read from the ledger again.
const MOST_KEPT: usize = 64;

/// Knows the terms under which work is done in a directory. Its errors are in words for the owner.
pub trait Site: Send + Sync {
    /// A new run, which has yet to start.
    fn begin(&self, opening: &Opening<'_>) -> Result<Run, String>;

    /// A recorded run, under the permissions that `root` has now.
    fn reopen(&self, journal: Journal, root: &Path) -> Result<Run, String>;
}

pub struct Opening<'a> {
    /// The directory that the owner named.
    pub root: &'a Path,
    /// `root`, or a folder in it.
    pub directory: &'a Path,
    pub in_worktree: bool,
    pub instruction: &'a str,
    /// What the host calls itself.
    pub host: &'a str,
}

type Slot = Arc<Mutex<Option<Gate>>>;

pub(crate) struct Sessions {
    pub projects: Projects,
    pub store: Arc<Store>,
    site: Box<dyn Site>,
    /// The one that was used last comes last.
    slots: Mutex<Vec<(RunId, Slot)>>,
}

/// How a call goes about getting its session.
#[derive(Clone, Copy)]
pub(crate) struct Visit<'a> {
    pub session: RunId,
    /// For another call to leave it.
    pub patience: Duration,
    pub cancel: &'a Cancel,
}

impl Sessions {
    pub(crate) fn new(projects: Projects, store: Arc<Store>, site: Box<dyn Site>) -> Self {
        Self { projects, store, site, slots: Mutex::default() }
    }

    pub(crate) fn begin(&self, opening: &Opening<'_>) -> Result<RunId, Refusal> {
        let run = self.site.begin(opening).map_err(unready)?;
        run.start()?;
        run.release();
        let session = run.id();
        *self.slot(session).lock() = Some(gate(run));
        Ok(session)
    }

    /// The session's project and its directory in that, unless it is none of this server's.
    pub(crate) fn home(&self, session: RunId) -> Result<(&Project, PathBuf), Refusal> {
        let directory = self.store.project_of(session).map_err(|_| Refusal::unknown_session())?;
        Ok((self.projects.holding(&directory).ok_or_else(Refusal::unknown_session)?, directory))
    }

    /// Has the next call read the session's config again.
    pub(crate) fn refresh(&self, session: RunId) {
        self.slots.lock().retain(|(id, slot)| *id != session || Arc::strong_count(slot) > 1);
    }

    pub(crate) fn with<T>(
        &self,
        visit: Visit<'_>,
        work: impl FnOnce(&Gate) -> Result<T, RunError>,
    ) -> Result<T, Refusal> {
        let deadline = Instant::now() + visit.patience;
        let (project, _) = self.home(visit.session)?;
        let slot = self.slot(visit.session);
        let mut kept = slot.try_lock_until(deadline).ok_or_else(Refusal::busy)?;
        // An interrupt is raised once and for all, so a gate that has had one is of no more use.
        kept.take_if(|gate| gate.run().cancel().raised().is_some());
        let gate = loop {
            match self.own(&mut kept, visit.session, &project.root) {
                Err(Refusal(ErrorKind::SessionBusy, _))
                    if Instant::now() < deadline && visit.cancel.raised().is_none() => {}
                owned => break owned?,
            }
        };
        let link = visit.cancel.forward_to(gate.run().cancel());
        let result = work(&gate)?;
        drop(link);
        gate.run().release();
        *kept = Some(gate);
        Ok(result)
    }

    fn own(&self, kept: &mut Option<Gate>, session: RunId, root: &Path) -> Result<Gate, Refusal> {
        if let Some(gate) = kept.take() {
            return match gate.run().reclaim() {
                Ok(()) => Ok(gate),
                Err(error) => {
                    *kept = matches!(error, RunError::Store(StoreError::InUse(_))).then_some(gate);
                    Err(error.into())
                }
            };
        }
        if !self.store.charter(session)?.is_some_and(|charter| charter.driver.hosted) {
            return Err(Refusal::unknown_session());
        }
        let journal = Journal::open(Arc::clone(&self.store), session)?;
        self.site.reopen(journal, root).map(gate).map_err(unready)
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

/// Each call brings its own catalogue.
fn gate(run: Run) -> Gate {
    Gate::new(run, Catalogue::default(), Box::new(Nobody))
}

fn unready(cause: String) -> Refusal {
    Refusal::new(ErrorKind::ProjectUnready, format!("the owner has to mend this first: {cause}"))
}
