//! Works out what an intercepted call would change in the project, and has the recorder keep the old content first.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use probatum_writelog::{NotKept, Recorder, Stamp, UpcomingChange};
use rustix::fs::{AtFlags, statat};

use super::action::{PlannedAction, TargetName};
use super::calling_thread::{Lookup, NameInDirectory};
use super::listener::Notification;
use super::unsettled_writes::UnsettledWrites;

/// A socket with one of these in its path belongs to a daemon that runs programs for the command, outside our filter.
const PROGRAM_RUNNERS: [&str; 4] = ["docker", "podman", "containerd", "tmux"];
const MOST_REPORTED_REFUSALS: usize = 20;

/// What an intercepted call is about to change. Paths are as the write log names them.
pub(super) enum PendingChange {
    Nothing,
    Touch(PathBuf, UpcomingChange),
    /// A file outside the scope has other names, which may lie inside.
    TouchElsewhere(Stamp, UpcomingChange),
    /// Either is absent if it lies outside the scope.
    Link {
        from: Option<PathBuf>,
        to: Option<PathBuf>,
    },
    /// Each end has its location, and its name if the log covers it. The first moves to the second, or they swap.
    Rename {
        ends: [(NameInDirectory, Option<PathBuf>); 2],
        swaps: bool,
    },
    Execute,
    /// From here on, writes can escape the log.
    Unseen,
}

pub(super) struct WriteTracker {
    recorder: Recorder,
    /// The scope's roots, by device and inode.
    roots: Vec<((u64, u64), PathBuf)>,
    pub completion: UnsettledWrites,
    stderr: Box<dyn Write + Send>,
    refused: HashSet<PathBuf>,
}

impl WriteTracker {
    pub(super) fn new(recorder: Recorder, stderr: Box<dyn Write + Send>) -> Self {
        let identified = |root: &Path| {
            root.metadata().ok().map(|found| ((found.dev(), found.ino()), root.to_owned()))
        };
        let roots = recorder.scope().roots().filter_map(identified).collect();
        let completion = UnsettledWrites::default();
        Self { recorder, roots, completion, stderr, refused: HashSet::new() }
    }

    pub(super) fn examine(&self, action: Lookup<PlannedAction>) -> PendingChange {
        let Ok(action) = action else { return PendingChange::Unseen };
        action.and_then(|action| self.change(action)).unwrap_or(PendingChange::Nothing)
    }

    fn change(&self, action: PlannedAction) -> Option<PendingChange> {
        match action {
            PlannedAction::Touch(target, touch) => match self.name_of(&target) {
                Some(name) => Some(PendingChange::Touch(name, touch)),
                None if matches!(touch, UpcomingChange::Create | UpcomingChange::Unlink) => None,
                None => {
                    Some(PendingChange::TouchElsewhere(self.linked_file(&target.location)?, touch))
                }
            },
            PlannedAction::Link { from, to } => {
                let [from, to] = [from, to].map(|end| self.name_of(&end?));
                Some(PendingChange::Link { from, to })
            }
            PlannedAction::Rename { ends, swaps } => {
                let ends = ends.map(|end| {
                    let name = self.name_of(&end);
                    (end.location, name)
                });
                let is_covered = ends.iter().any(|(_, name)| name.is_some());
                is_covered.then_some(PendingChange::Rename { ends, swaps })
            }
            PlannedAction::Connect(socket) => {
                let socket = socket?.path();
                let is_runner =
                    PROGRAM_RUNNERS.iter().any(|it| socket.to_string_lossy().contains(it));
                is_runner.then_some(PendingChange::Unseen)
            }
            PlannedAction::Execute => Some(PendingChange::Execute),
            PlannedAction::Attributes(_)
            | PlannedAction::Read { .. }
            | PlannedAction::Signal(_)
            | PlannedAction::FillDisk => None,
        }
    }

    fn name_of(&self, TargetName { location, directory }: &TargetName) -> Option<PathBuf> {
        let named = |directory: &Path| {
            self.recorder.scope().name_of(&directory.join(&location.name)).map(Path::to_owned)
        };
        named(directory).or_else(|| named(&self.under_another_mount(location, directory)?))
    }

    /// The file there, if it has several names and shares a disk with the scope.
    fn linked_file(&self, location: &NameInDirectory) -> Option<Stamp> {
        let found = location.reachable().symlink_metadata().ok()?;
        let is_near = self.roots.iter().any(|((device, _), _)| *device == found.dev());
        Stamp::of(&found).filter(|_| found.is_file() && found.nlink() > 1 && is_near)
    }

    /// Translates `directory` to the project's own path, since a command's own sandbox may mount the project elsewhere.
    fn under_another_mount(&self, location: &NameInDirectory, directory: &Path) -> Option<PathBuf> {
        let (mut upwards, mut device) = (PathBuf::from("."), None);
        for above in directory.ancestors() {
            let found = statat(&location.directory, &upwards, AtFlags::empty()).ok()?;
            let device = *device.get_or_insert(found.st_dev);
            if found.st_dev != device || self.roots.iter().all(|((root, _), _)| *root != device) {
                return None;
            }
            let identity = (device, found.st_ino);
            if let Some((_, root)) = self.roots.iter().find(|(root, _)| *root == identity) {
                return Some(root.join(directory.strip_prefix(above).ok()?));
            }
            upwards.push("..");
        }
        None
    }

    pub(super) fn is_quick(&self, change: &PendingChange) -> bool {
        let is_quick = |path: &PathBuf, touch| self.recorder.is_quick(path, touch);
        match change {
            PendingChange::Nothing | PendingChange::Execute => true,
            PendingChange::Touch(path, touch) => is_quick(path, *touch),
            PendingChange::TouchElsewhere(..) => false,
            PendingChange::Link { from, .. } => {
                from.iter().all(|from| is_quick(from, UpcomingChange::Link))
            }
            PendingChange::Rename { ends, .. } => ends.iter().all(|(location, name)| {
                !location.reachable().is_dir()
                    && name.iter().all(|name| is_quick(name, UpcomingChange::Unlink))
            }),
            PendingChange::Unseen => self.recorder.is_unseen(),
        }
    }

    /// An error is what the call must fail with.
    pub(super) fn record(&mut self, notif: &Notification, change: PendingChange) -> io::Result<()> {
        let recorder = &mut self.recorder;
        let kept = match &change {
            PendingChange::Nothing | PendingChange::Execute => Ok(()),
            PendingChange::Touch(path, touch) => recorder.touch(path, *touch),
            PendingChange::TouchElsewhere(found, touch) => {
                recorder.touch_other_names(*found, *touch)
            }
            PendingChange::Link { from, to } => recorder.link(from.as_deref(), to.as_deref()),
            PendingChange::Rename { ends: [one, other], swaps } => {
                let mut moves = [(one, other)].into_iter().chain(swaps.then_some((other, one)));
                moves.try_for_each(|((source, from), (_, to))| {
                    recorder.rename(from.as_deref(), to.as_deref(), &source.reachable())
                })
            }
            PendingChange::Unseen => recorder.keep_beforehand(|_| false),
        };
        let others = &mut self.completion.other_writers;
        match &change {
            PendingChange::Touch(path, UpcomingChange::Write | UpcomingChange::Create)
                if recorder.is_edited_by_people(path) =>
            {
                others.note_open(path)
            }
            PendingChange::Touch(path, UpcomingChange::Unlink) => others.forget(path),
            PendingChange::Rename { ends, .. } => {
                ends.iter().flat_map(|(_, name)| name).for_each(|path| others.forget(path))
            }
            _ => {}
        }
        self.completion.note(notif, recorder);
        if matches!(change, PendingChange::Execute) {
            self.settle();
        }
        kept.map_err(|refusal| self.refuse(refusal))
    }

    fn refuse(&mut self, refusal: NotKept) -> io::Error {
        if self.refused.len() < MOST_REPORTED_REFUSALS && self.refused.insert(refusal.path.clone())
        {
            let message = probatum_core::visible(&refusal.to_string(), &[]);
            writeln!(self.stderr, "probatum: {message}").ok();
        }
        refusal.cause
    }

    pub(super) fn settle(&mut self) {
        self.completion.settle(&mut self.recorder);
    }

    pub(super) fn finish(&mut self) {
        self.completion.other_writers.read_closes(&mut self.recorder);
        self.recorder.settle_all();
    }
}
