//! Looks at the project and the write logs, and records whose each change is.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_core::{Author, Backend, Event, Snapshot, Span, TreeId, WritesOutsideTree};
use probatum_exec::JobStatus;
use probatum_workspace::{
    Change, ChangeSet, CollectedWrites, Kind, LoggedWrites, ScanMode, TreeTracker,
    UnscannedVersions, WriteCollector, WriterLog, changes, partial_snapshot,
};

use super::Trees;
use super::attribution::Attribution;
use crate::RunError;
use crate::jobs::OpenJob;

/// What one look has found, and nothing has recorded yet.
struct Observation {
    activity: LoggedWrites,
    /// The way from the last snapshot on record to the present one, which ends it.
    steps: Vec<(Snapshot, Author, WritesOutsideTree)>,
    /// If so, the tree's coverage may have changed.
    follows_checks: bool,
    has_unseen_writes: bool,
}

/// What a look does about code that a job has left for git to run.
#[derive(PartialEq)]
enum PlantedFileHandling {
    PutBack,
    Leave,
}

impl Trees<'_> {
    /// Of what changed on the way to `own`, a read-only run keeps only what its sandbox cannot stop, which under
    /// Landlock is a change of mode.
    fn narrow_if_read_only(&self, last: Snapshot, own: Snapshot) -> io::Result<Snapshot> {
        if !self.run.is_read_only() || last == own {
            return Ok(own);
        }
        if self.jobs.backend() != Backend::Landlock {
            return Ok(last);
        }
        let changed = changes(&[Span::between(last, own, Author::Run)], self.run.content())?;
        let modes: BTreeSet<_> =
            changed.into_iter().filter(is_of_mode_alone).map(|change| change.path).collect();
        partial_snapshot(last, own, self.run.content(), &|path, _| modes.contains(path))
    }

    /// Looks at the project. What the write logs show is the run's, and the rest is someone else's.
    pub fn observe(&self, scan: ScanMode<'_>) -> Result<TreeId, RunError> {
        let _lock = self.lock();
        self.observe_with(Attribution::default(), &self.jobs.open_jobs(), scan)
    }

    /// As [`Self::observe`], after a call that has made `edits`. Returns whether the run has changed anything.
    pub fn observe_call(&self, edits: &ChangeSet, began_at: usize) -> Result<bool, RunError> {
        let written = edits.results().map(|(place, content)| (place.path(), content));
        self.observe_with(
            Attribution::default().with_written(Author::Run, written),
            &self.jobs.open_jobs(),
            ScanMode::Quick,
        )?;
        Ok(self.run.read(|state| state.timeline.spans[began_at..].iter().any(Span::is_own)))
    }

    /// Looks at the project after the tree has come to cover more of it.
    pub(crate) fn observe_coverage(&self) -> Result<TreeId, RunError> {
        let mut tracker = self.tracker.lock();
        let snapshot = tracker.scan(
            &self.run.workspace,
            self.run.content(),
            ScanMode::Quick,
            &self.run.cancel,
        )?;
        if self.run.read(|state| state.timeline.latest) != Some(snapshot) {
            let (coverage, outside) =
                (tracker.store_coverage(self.run.content())?, WritesOutsideTree::default());
            self.ledger.record(Event::TreeObserved {
                snapshot,
                author: Author::Coverage,
                coverage,
                outside,
            })?;
        }
        Ok(snapshot.tree)
    }

    /// `jobs` are as they stood before the scan, since only a job that had ended by then is sure to have all of
    /// its changes in it.
    pub(crate) fn observe_with(
        &self,
        attribution: Attribution,
        jobs: &[OpenJob],
        scan: ScanMode<'_>,
    ) -> Result<TreeId, RunError> {
        let mut tracker = self.tracker.lock();
        let Observation { activity, steps, follows_checks, has_unseen_writes } =
            self.look(&mut tracker, attribution, jobs, scan, PlantedFileHandling::PutBack)?;
        let (mut coverage, mut tree) = (None, None);
        for (snapshot, author, outside) in steps {
            tree = Some(snapshot.tree);
            let (last, last_coverage) =
                self.run.read(|state| (state.timeline.latest, state.timeline.coverage));
            let is_news = last != Some(snapshot) || outside != WritesOutsideTree::default();
            if !is_news && !follows_checks {
                continue;
            }
            let coverage = *coverage
                .insert(coverage.map_or_else(|| tracker.store_coverage(self.run.content()), Ok)?);
            if is_news || last_coverage != Some(coverage) {
                self.ledger.record(Event::TreeObserved { snapshot, author, coverage, outside })?;
            }
            if let Some(from) = last.filter(|_| author == Author::Run) {
                self.ledger.find_secrets(Span::between(from, snapshot, author))?;
            }
        }
        jobs.iter().try_for_each(|job| self.jobs.record_end(job))?;
        activity.remove_ended();
        let harmless = &mut self.freshness.lock().harmless;
        match (follows_checks, has_unseen_writes) {
            (true, true) => harmless.add_everything(),
            (true, false) => harmless.add(activity.paths()),
            // Where it has changed what is staged, the results are outdated already.
            (false, _) => harmless.add(activity.git_indexes()),
        }
        Ok(tree.ok_or(io::Error::other("a look found no tree"))?)
    }

    /// The spans that a look would record now. It records nothing, and stops no job.
    pub(crate) fn preview_spans(&self, attribution: Attribution) -> Result<Vec<Span>, RunError> {
        let jobs = self.jobs.open_jobs();
        let look = self.look(
            &mut self.tracker.lock(),
            attribution,
            &jobs,
            ScanMode::Thorough,
            PlantedFileHandling::Leave,
        )?;
        let mut last = self.run.read(|state| state.timeline.latest);
        let span = |(to, author, outside): (_, _, WritesOutsideTree)| Span {
            from: last.replace(to).unwrap_or(to),
            to,
            author,
            writes: outside.writes,
        };
        Ok(look.steps.into_iter().map(span).collect())
    }

    fn look(
        &self,
        tracker: &mut TreeTracker,
        attribution: Attribution,
        jobs: &[OpenJob],
        scan: ScanMode<'_>,
        plants: PlantedFileHandling,
    ) -> Result<Observation, RunError> {
        let (workspace, content) = (&*self.run.workspace, self.run.content());
        let (last, last_ms) =
            self.run.read(|state| (state.timeline.latest, state.timeline.observed_ms));
        let last_taken = UNIX_EPOCH + Duration::from_millis(last_ms.unsigned_abs());
        let (writers, mut activity) = self.logs.read_logs(tracker, jobs, last_taken)?;
        let attribution = attribution.with_writers(jobs, &writers, &activity);
        let files = last
            .filter(|_| !writers.is_empty())
            .map(|last| tracker.files_of(last, content))
            .transpose()?;
        let follows_checks = attribution.author() == Some(Author::Check)
            && jobs.iter().all(|job| job.status != JobStatus::Running);
        let scan_with = |tracker: &mut TreeTracker, activity: &LoggedWrites| {
            let is_by_a_check = |path: &Path| attribution.is_by_a_writer(path, workspace, activity);
            let scan = match scan {
                _ if follows_checks => ScanMode::AfterCheck(&is_by_a_check),
                // The watcher can miss a write, and a later scan would take that for someone else's.
                _ if attribution.has_unseen_writes() => ScanMode::Thorough,
                scan => scan,
            };
            activity.mark_for_rescan(tracker);
            tracker.scan(workspace, content, scan, &self.run.cancel)
        };
        let known = tracker.repositories();
        let guarded_jobs = if plants == PlantedFileHandling::PutBack { jobs } else { &[] };
        let (now, is_clean) =
            self.git.survey_git_during(guarded_jobs, &known, || scan_with(tracker, &activity));
        let (mut now, repositories) = (now?, tracker.repositories());
        let is_guarded =
            plants == PlantedFileHandling::PutBack && !(is_clean && repositories == known);
        if is_guarded && self.git.guard_git(jobs, &repositories)? {
            activity
                .claim_all(WriterLog { name: "guard".to_owned(), ended: Some(SystemTime::now()) });
            now = scan_with(tracker, &activity)?;
        }
        activity.note_late_writes()?;

        let mut steps = Vec::new();
        if let Some((last, author)) = last.zip(attribution.author()) {
            let (mut outside, mut interim) =
                (WritesOutsideTree::default(), UnscannedVersions::default());
            if let Some(files) = &files {
                let intake = WriteCollector {
                    workspace,
                    archive: self.logs.archive(),
                    tracker,
                    last: files,
                    last_taken,
                };
                (outside, interim) = self.take_in(&intake, &mut activity, author)?;
            }
            let saved = interim.saves.put_into(last, content)?;
            steps.extend(
                (saved != last).then(|| (saved, Author::Others, WritesOutsideTree::default())),
            );
            let own = attribution.own_part([saved, now], workspace, &activity, content)?;
            let own = interim.own.put_into(own, content)?;
            steps.push((self.narrow_if_read_only(saved, own)?, author, outside));
        }
        steps.push((now, Author::Others, WritesOutsideTree::default()));
        Ok(Observation {
            activity,
            steps,
            follows_checks,
            has_unseen_writes: attribution.has_unseen_writes(),
        })
    }

    fn take_in(
        &self,
        intake: &WriteCollector<'_>,
        activity: &mut LoggedWrites,
        author: Author,
    ) -> Result<(WritesOutsideTree, UnscannedVersions), RunError> {
        let CollectedWrites { set, progress, interim } = intake.take(activity)?;
        if author == Author::Check {
            self.freshness.lock().note_checks_files(set.ignored_files());
        }
        // The results of a run that has ended stay as its verdict found them, until they are next relied on.
        let has_results = self.run.read(|state| {
            state.ending.is_none() && state.checks.iter().any(|it| it.latest.is_some())
        });
        let outside = WritesOutsideTree {
            writes: set.store(self.run.content())?,
            log_progress: progress
                .map(|progress| progress.store(self.run.content()))
                .transpose()?,
            outdates_checks: has_results && author != Author::Check && set.could_change_a_result(),
        };
        Ok((outside, interim))
    }

    pub fn notice_ended_jobs(&self) -> Result<(), RunError> {
        if self.jobs.open_jobs().iter().any(|job| job.status != JobStatus::Running) {
            self.observe(ScanMode::Quick)?;
        }
        Ok(())
    }
}

fn is_of_mode_alone(change: &Change) -> bool {
    change.before.zip(change.after).is_some_and(|(before, after)| {
        before.mode != after.mode
            && (before.sha256 == after.sha256 || after.kind == Kind::Unreadable)
    })
}
