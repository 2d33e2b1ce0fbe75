//! Looks at the project and the write logs, and records whose each change is.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use probatum_core::{Author, Event, OutsideTree, Snapshot, Span, TreeId};
use probatum_exec::JobStatus;
use probatum_workspace::{Activity, ChangeSet, Intake, Interim, Log, Scan, Taken, Tracker};

use super::Run;
use super::jobs::OpenJob;
use super::share::Share;
use crate::RunError;

/// What one look has found, and nothing has recorded yet.
struct Look {
    activity: Activity,
    /// The way from the last snapshot on record to the present one, which ends it.
    steps: Vec<(Snapshot, Author, OutsideTree)>,
    /// If so, the tree's coverage may have changed.
    follows_checks: bool,
    has_unseen_writes: bool,
}

/// What a look does about code that a job has left for git to run.
#[derive(PartialEq)]
enum GitGuard {
    PutBack,
    Leave,
}

impl Run {
    /// Looks at the project. What the write logs show is the run's, and the rest is someone else's.
    pub(crate) fn observe(&self, scan: Scan<'_>) -> Result<TreeId, RunError> {
        let _floor = self.take_floor();
        self.observe_share(Share::default(), &self.open_jobs(), scan)
    }

    /// As [`Self::observe`], after a call that has made `edits`. Returns whether the run has changed anything.
    pub(crate) fn observe_call(
        &self,
        edits: &ChangeSet,
        began_at: usize,
    ) -> Result<bool, RunError> {
        let written = edits.results().map(|(place, content)| (place.path(), content));
        self.observe_share(
            Share::default().with_written(Author::Run, written),
            &self.open_jobs(),
            Scan::Quick,
        )?;
        Ok(self.read(|state| state.timeline.spans[began_at..].iter().any(Span::is_own)))
    }

    /// Looks at the project after the tree has come to cover more of it.
    pub(super) fn observe_coverage(&self) -> Result<TreeId, RunError> {
        let mut tracker = self.tracker.lock();
        let snapshot = tracker.scan(&self.workspace, self.content(), Scan::Quick, &self.cancel)?;
        if self.read(|state| state.timeline.latest) != Some(snapshot) {
            let (coverage, outside) =
                (tracker.store_coverage(self.content())?, OutsideTree::default());
            self.record(Event::TreeObserved {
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
    pub(super) fn observe_share(
        &self,
        share: Share,
        jobs: &[OpenJob],
        scan: Scan<'_>,
    ) -> Result<TreeId, RunError> {
        let mut tracker = self.tracker.lock();
        let Look { activity, steps, follows_checks, has_unseen_writes } =
            self.look(&mut tracker, share, jobs, scan, GitGuard::PutBack)?;
        let (mut coverage, mut tree) = (None, None);
        for (snapshot, author, outside) in steps {
            tree = Some(snapshot.tree);
            let (last, last_coverage) =
                self.read(|state| (state.timeline.latest, state.timeline.coverage));
            let is_news = last != Some(snapshot) || outside != OutsideTree::default();
            if !is_news && !follows_checks {
                continue;
            }
            let coverage = *coverage
                .insert(coverage.map_or_else(|| tracker.store_coverage(self.content()), Ok)?);
            if is_news || last_coverage != Some(coverage) {
                self.record(Event::TreeObserved { snapshot, author, coverage, outside })?;
            }
            if let Some(from) = last.filter(|_| author == Author::Run) {
                self.find_secrets(Span::between(from, snapshot, author))?;
            }
        }
        jobs.iter().try_for_each(|job| self.record_end(job))?;
        activity.remove_ended();
        let harmless = &mut self.jobs.freshness.lock().harmless;
        match (follows_checks, has_unseen_writes) {
            (true, true) => harmless.add_everything(),
            (true, false) => harmless.add(activity.paths()),
            // Where it has changed what is staged, the results are outdated already.
            (false, _) => harmless.add(activity.git_indexes()),
        }
        Ok(tree.ok_or(std::io::Error::other("a look found no tree"))?)
    }

    /// The spans that a look would record now. It records nothing, and stops no job.
    pub(super) fn foresee_spans(&self, share: Share) -> Result<Vec<Span>, RunError> {
        let jobs = self.open_jobs();
        let look =
            self.look(&mut self.tracker.lock(), share, &jobs, Scan::Thorough, GitGuard::Leave)?;
        let mut last = self.read(|state| state.timeline.latest);
        let span = |(to, author, outside): (_, _, OutsideTree)| Span {
            from: last.replace(to).unwrap_or(to),
            to,
            author,
            writes: outside.writes,
        };
        Ok(look.steps.into_iter().map(span).collect())
    }

    fn look(
        &self,
        tracker: &mut Tracker,
        share: Share,
        jobs: &[OpenJob],
        scan: Scan<'_>,
        git_guard: GitGuard,
    ) -> Result<Look, RunError> {
        let (workspace, content) = (&*self.workspace, self.content());
        let (writers, mut activity) = self.read_logs(tracker, jobs)?;
        let share = share.with_writers(jobs, &writers, &activity);
        let (last, last_ms) =
            self.read(|state| (state.timeline.latest, state.timeline.observed_ms));
        let files = last
            .filter(|_| !writers.is_empty())
            .map(|last| tracker.files_of(last, content))
            .transpose()?;
        let follows_checks = share.author() == Some(Author::Check)
            && jobs.iter().all(|job| job.status != JobStatus::Running);
        let scan_with = |tracker: &mut Tracker, activity: &Activity| {
            let is_by_a_check = |path: &Path| share.is_by_a_writer(path, workspace, activity);
            let scan = match scan {
                _ if follows_checks => Scan::AfterCheck(&is_by_a_check),
                // The watcher can miss a write, and a later scan would take that for someone else's.
                _ if share.has_unseen_writes() => Scan::Thorough,
                scan => scan,
            };
            activity.point_out_to(tracker);
            tracker.scan(workspace, content, scan, &self.cancel)
        };
        let known = tracker.repositories();
        let guarded_jobs = if git_guard == GitGuard::PutBack { jobs } else { &[] };
        let (now, is_clean) =
            self.survey_git_during(guarded_jobs, &known, || scan_with(tracker, &activity));
        let (mut now, repositories) = (now?, tracker.repositories());
        let is_guarded = git_guard == GitGuard::PutBack && !(is_clean && repositories == known);
        if is_guarded && self.guard_git(jobs, &repositories)? {
            activity.claim_all(Log {
                name: "guard".to_owned(),
                ended: Some(SystemTime::now()),
                is_trial: false,
            });
            now = scan_with(tracker, &activity)?;
        }
        activity.note_late_writes()?;

        let mut steps = Vec::new();
        if let Some((last, author)) = last.zip(share.author()) {
            let (mut outside, mut interim) = (OutsideTree::default(), Interim::default());
            if let Some(files) = &files {
                let last_taken = UNIX_EPOCH + Duration::from_millis(last_ms.unsigned_abs());
                let intake =
                    Intake { workspace, archive: self.archive(), tracker, last: files, last_taken };
                (outside, interim) = self.take_in(&intake, &mut activity, author)?;
            }
            let saved = interim.saves.put_into(last, content)?;
            steps.extend((saved != last).then(|| (saved, Author::Others, OutsideTree::default())));
            let own = share.own_part([saved, now], workspace, &activity, content)?;
            let own = interim.own.put_into(own, content)?;
            steps.push((self.narrow_if_read_only(saved, own)?, author, outside));
        }
        steps.push((now, Author::Others, OutsideTree::default()));
        Ok(Look { activity, steps, follows_checks, has_unseen_writes: share.has_unseen_writes() })
    }

    fn take_in(
        &self,
        intake: &Intake<'_>,
        activity: &mut Activity,
        author: Author,
    ) -> Result<(OutsideTree, Interim), RunError> {
        let Taken { set, progress, interim } = intake.take(activity)?;
        if author == Author::Check {
            self.jobs.freshness.lock().note_checks_files(set.ignored_files());
        }
        // The results of a run that has ended stay as its verdict found them, until they are next relied on.
        let has_results = self.read(|state| {
            state.ending.is_none() && state.checks.iter().any(|it| it.latest.is_some())
        });
        let outside = OutsideTree {
            writes: set.store(self.content())?,
            log_progress: progress.map(|progress| progress.store(self.content())).transpose()?,
            outdates_checks: has_results && author != Author::Check && set.could_change_a_result(),
        };
        Ok((outside, interim))
    }

    pub(crate) fn notice_ended_jobs(&self) -> Result<(), RunError> {
        if self.open_jobs().iter().any(|job| job.status != JobStatus::Running) {
            self.observe(Scan::Quick)?;
        }
        Ok(())
    }
}
