//! Observes the project, and records whose each change is.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_core::{Author, Event, OutputFile, Place, Snapshot, Span, TreeId};
use probatum_exec::JobStatus;
use probatum_workspace::{Change, Scan, Tracker, blend};

use super::Run;
use super::jobs::OpenJob;
use super::share::Share;
use crate::RunError;

impl Run {
    /// Looks at the project between calls. Only a job of this run can then have changed it for the run.
    pub(crate) fn observe(&self, scan: Scan) -> Result<TreeId, RunError> {
        let _floor = self.take_floor();
        let jobs = self.open_jobs();
        self.observe_share(&Share::of_jobs(&jobs), &jobs, scan)
    }

    /// Looks at the project after something that all the changes are due to.
    pub(crate) fn observe_as(&self, author: Author, scan: Scan) -> Result<TreeId, RunError> {
        self.observe_share(&Share::all(author), &self.open_jobs(), scan)
    }

    /// `jobs` are as they stood before the scan, since only a job that had ended by then is sure to have all of
    /// its changes in it.
    pub(super) fn observe_share(
        &self,
        share: &Share,
        jobs: &[OpenJob],
        scan: Scan,
    ) -> Result<TreeId, RunError> {
        let scan = share.scan(scan);
        let mut tracker = self.tracker.lock();
        let mut snapshot = tracker.scan(&self.workspace, self.content(), scan, &self.cancel)?;
        if self.guard_git(jobs, &tracker.repositories())? {
            snapshot = tracker.scan(&self.workspace, self.content(), scan, &self.cancel)?;
        }
        // A check's files can change the coverage and leave the tree as it was.
        if matches!(scan, Scan::AfterCheck { .. })
            || self.read(|state| state.timeline.latest) != Some(snapshot)
        {
            let coverage = tracker.store_coverage(self.content())?;
            for (snapshot, author) in self.attribute(share, snapshot, tracker.has_caught_up())? {
                let (last, last_coverage) =
                    self.read(|state| (state.timeline.latest, state.timeline.coverage));
                if (last, last_coverage) != (Some(snapshot), Some(coverage)) {
                    self.record(Event::TreeObserved { snapshot, author, coverage })?;
                }
                if let Some(from) = last.filter(|_| author == Author::Run) {
                    self.find_secrets(Span { from, to: snapshot, author })?;
                }
            }
        }
        jobs.iter().try_for_each(|job| self.record_end(job))?;
        Ok(snapshot.tree)
    }

    /// The steps from the last snapshot on record to `now`, which may hold writes that the watcher had `missed`.
    pub(super) fn attribute(
        &self,
        share: &Share,
        now: Snapshot,
        missed: bool,
    ) -> Result<Vec<(Snapshot, Author)>, RunError> {
        let Some(last) = self.read(|state| state.timeline.latest) else {
            return Ok(vec![(now, Author::Others)]);
        };
        let caught_up =
            if missed && last != now { self.with_missed_writes(last, now)? } else { last };
        let steps = share.split(caught_up, now, &self.workspace, self.content())?;
        let earlier = (caught_up != last).then_some((caught_up, Author::Run));
        Ok(earlier.into_iter().chain(self.narrow_if_read_only(caught_up, steps)?).collect())
    }

    /// `last`, with each of its files that was written while a job lived which has ended since.
    fn with_missed_writes(&self, last: Snapshot, now: Snapshot) -> io::Result<Snapshot> {
        let changes = probatum_workspace::changes(
            &[Span { from: last, to: now, author: Author::Run }],
            self.content(),
        )?;
        let is_a_jobs = |moment: SystemTime| {
            let time_ms =
                moment.duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64);
            let jobs = self.read(|state| state.timeline.jobs_at(time_ms));
            jobs.into_iter()
                .any(|job| self.jobs.attach(job).ended_at().is_some_and(|end| moment <= end))
        };
        // A file keeps its times when its directory moves.
        let last_ms = self.read(|state| state.timeline.observed_ms);
        let last_look = UNIX_EPOCH + Duration::from_millis(last_ms.unsigned_abs());
        let was_there = |path: &Path| {
            let mut directories = path.ancestors().skip(1).filter(|above| above.parent().is_some());
            !directories.any(|directory| self.workspace.has_changed_since(directory, last_look))
        };
        let rewritten =
            changes.into_iter().filter(|change| change.before.is_some()).map(|change| change.path);
        let own = BTreeSet::from_iter(rewritten.filter(|path| {
            !self.is_read_only()
                && self.workspace.changed_at(path).is_some_and(is_a_jobs)
                && was_there(path)
        }));
        if own.is_empty() {
            Ok(last)
        } else {
            blend(last, now, self.content(), &|path, _| own.contains(path))
        }
    }

    pub(crate) fn notice_ended_jobs(&self) -> Result<(), RunError> {
        if self.open_jobs().iter().any(|job| job.status != JobStatus::Running) {
            self.observe(Scan::Quick)?;
        }
        Ok(())
    }

    /// Observes the project, with `paths` brought into the tree as they are before a tool writes them.
    pub(crate) fn checkpoint<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<TreeId, RunError> {
        let paths = Vec::from_iter(paths);
        paths.iter().for_each(|path| self.tracker.lock().reconsider(path));
        let tree = self.observe(Scan::Quick)?;
        self.watch_git()?;
        let is_wider = self.widen(paths.into_iter(), Tracker::cover);
        if is_wider { self.observe_as(Author::Coverage, Scan::Quick) } else { Ok(tree) }
    }

    /// Replaces the outputs that the caller has declared.
    pub fn declare_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        self.observe(Scan::Quick)?;
        self.record(Event::OutputsDeclared {
            paths: outputs.iter().map(Place::to_string).collect(),
        })?;
        if self.pin_outputs() {
            self.observe_as(Author::Coverage, Scan::Quick)?;
        }
        Ok(())
    }

    /// As [`Self::declare_outputs`], but what other steps have declared stands.
    pub fn add_outputs(&self, outputs: &[Place]) -> Result<(), RunError> {
        let _floor = self.take_floor();
        let earlier = self.read(|state| state.declared_outputs.clone());
        let earlier = earlier
            .into_iter()
            .map(|path| Place::Inside(path.into()))
            .filter(|place| !outputs.contains(place));
        self.declare_outputs(&earlier.chain(outputs.iter().cloned()).collect::<Vec<_>>())
    }

    pub(super) fn pin_outputs(&self) -> bool {
        let outputs = self.outputs();
        self.widen(
            outputs.iter().filter_map(|(_, place)| Some(place.as_ref()?.path())),
            Tracker::pin,
        )
    }

    fn widen<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
        add: fn(&mut Tracker, &Path) -> bool,
    ) -> bool {
        let mut tracker = self.tracker.lock();
        paths.filter(|path| add(&mut tracker, path)).count() > 0
    }

    /// The declared outputs, as the last observation found them.
    pub(super) fn output_files(&self) -> Vec<OutputFile> {
        let file = |(path, place): (String, Option<Place>)| {
            let entry = place.and_then(|place| self.tracker.lock().entry(place.path()));
            OutputFile {
                path,
                sha256: entry.map(|entry| entry.sha256),
                bytes: entry.map(|entry| entry.bytes),
            }
        };
        self.outputs().into_iter().map(file).collect()
    }

    /// Each output, and where in the project it leads. A link to elsewhere, or to nothing, is no output.
    fn outputs(&self) -> Vec<(String, Option<Place>)> {
        let locate = |path: &str| {
            self.workspace.locate(path).ok().filter(|place| matches!(place, Place::Inside(_)))
        };
        self.read(|state| {
            state.outputs().into_iter().map(|path| (path.to_owned(), locate(path))).collect()
        })
    }

    /// What this run has changed so far.
    pub fn changes(&self) -> Result<Vec<Change>, RunError> {
        self.observe(Scan::Quick)?;
        Ok(probatum_workspace::changes(&self.read(|state| state.spans().to_vec()), self.content())?)
    }
}
