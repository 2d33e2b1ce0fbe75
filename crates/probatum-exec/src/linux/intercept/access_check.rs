//! Refuses what Landlock cannot: it only grants whole directories, and knows nothing of modes, times or `/proc`.
//!
//! A path is judged while its call waits. A program that is built to change the path in that moment can get past.

use std::fs::File;
use std::io;
use std::path::Path;

use probatum_writelog::UpcomingChange;
use rustix::io::Errno;
use rustix::process::{Pid, getpid};

use super::action::{PlannedAction, TargetName};
use super::calling_thread::Lookup;
use super::listener::Notification;
use super::syscalls::{Syscall, has};
use crate::fs_view::{Access, FsView};
use crate::platform::process::parent_of;

/// A process that is more generations below the supervisor counts as someone else's.
const MOST_GENERATIONS: usize = 4096;

pub(super) enum SyscallAnswer {
    Allow,
    Refuse(Errno),
    /// The call returns this file, under these flags.
    Substitute(io::Result<File>, u64),
}

impl SyscallAnswer {
    pub(super) fn refuse_if(is_refused: bool, error: Errno) -> Self {
        if is_refused { Self::Refuse(error) } else { Self::Allow }
    }
}

pub(super) struct AccessCheck {
    view: FsView,
    /// Some hidden path lies in a writable directory, all of which Landlock lets a command read.
    hides_in_writable: bool,
    has_substitutes: bool,
}

impl AccessCheck {
    pub(super) fn new(view: FsView) -> Self {
        let hides_in_writable = view.paths(Access::Hidden).any(|it| is_in_writable(&view, it));
        let has_substitutes = view.paths(Access::Hidden).any(|it| view.substitute(it).is_some());
        Self { view, hides_in_writable, has_substitutes }
    }

    /// Whether a read needs checking. Most do not, and resolving the path is the costliest part of an intercepted call.
    pub(super) fn concerns_read(&self, path: &Path, flags: u64) -> bool {
        self.hides_in_writable
            || self.has_substitutes
            || has(flags, libc::O_DIRECTORY)
            || path.starts_with("/proc")
            || path.ends_with("cmdline")
            || self.is_users_settings(path)
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        self.view.access(path) != Access::Hidden
    }

    /// Whether `path` is named like a tool's settings in the home directory.
    fn is_users_settings(&self, path: &Path) -> bool {
        const ENDINGS: [&str; 7] = ["rc", ".cfg", ".conf", ".ini", ".toml", ".yaml", ".yml"];
        let Some(below) = self.view.closed().and_then(|home| path.strip_prefix(home).ok()) else {
            return false;
        };
        let name = below.to_string_lossy();
        below.starts_with(".config")
            || name.starts_with('.') && ENDINGS.iter().any(|it| name.ends_with(it))
    }

    pub(super) fn rule(
        &self,
        notif: &Notification,
        action: &Lookup<PlannedAction>,
    ) -> SyscallAnswer {
        let is_protected = |target: &TargetName| self.is_protected(&target.path());
        let is_unwritable = |target: &TargetName| {
            let path = target.path();
            self.view.access(&path) != Access::Write
                && !path.starts_with("/dev/shm")
                && target.exists()
        };
        let moves_a_rule = |end: &TargetName| {
            self.view.rules_within(&end.path()).any(|(below, _)| self.is_protected(below))
        };
        let action = match action {
            Ok(Some(action)) => action,
            Ok(None) => return SyscallAnswer::Allow,
            Err(_) if changes_metadata(notif) => return SyscallAnswer::Refuse(Errno::PERM),
            Err(_) => return SyscallAnswer::refuse_if(self.hides_in_writable, Errno::ACCESS),
        };
        let is_refused = match action {
            PlannedAction::Read { target, flags } => {
                return self.rule_on_read(&target.path(), *flags);
            }
            PlannedAction::Signal(id) => {
                return SyscallAnswer::refuse_if(!may_signal(*id), Errno::PERM);
            }
            PlannedAction::Touch(target, UpcomingChange::Times)
                if target.path() == Path::new("/dev/null") =>
            {
                false
            }
            PlannedAction::Touch(target, UpcomingChange::Mode(_) | UpcomingChange::Times) => {
                is_unwritable(target)
            }
            PlannedAction::Attributes(target) => is_unwritable(target),
            // If the path exists, the call changes nothing and fails by itself.
            PlannedAction::Touch(target, UpcomingChange::Create) => {
                is_protected(target)
                    && (self.view.access(&target.path()) == Access::Hidden || !target.exists())
            }
            PlannedAction::Touch(target, _) => is_protected(target),
            PlannedAction::Link { from, to } => from.iter().chain(to).any(is_protected),
            PlannedAction::Rename { ends, .. } => {
                ends.iter().any(|it| is_protected(it) || moves_a_rule(it))
            }
            PlannedAction::Connect(_) | PlannedAction::Execute | PlannedAction::FillDisk => false,
        };
        SyscallAnswer::refuse_if(is_refused, Errno::ACCESS)
    }

    fn rule_on_read(&self, path: &Path, flags: u64) -> SyscallAnswer {
        if let Some(substitute) = self.view.substitute(path) {
            return SyscallAnswer::Substitute(File::open(substitute), flags);
        }
        // Landlock cannot hide that a settings file exists, and many tools give up if they cannot open theirs.
        if self.is_users_settings(path) && self.view.is_closed(path) && path.is_file() {
            return SyscallAnswer::Substitute(File::open("/dev/null"), flags);
        }
        // `cgroup` stays readable, since programs read process 1's to detect a container.
        if process_of(path).is_some_and(|process| generation_of(process).is_none())
            && !path.ends_with("cgroup")
        {
            return SyscallAnswer::Refuse(Errno::NOENT);
        }
        // A directory on the way to an open one can be listed, since tools search the directories above their own.
        let is_on_the_way = || self.view.rules_within(path).any(|(_, it)| it != Access::Hidden);
        let is_hidden = self.view.access(path) == Access::Hidden;
        if !is_hidden || is_on_the_way() {
            return SyscallAnswer::Allow;
        }
        // Tools look for their settings in many places, and give up where they are refused.
        SyscallAnswer::Refuse(if path.symlink_metadata().is_ok() {
            Errno::ACCESS
        } else {
            Errno::NOENT
        })
    }

    /// Whether Landlock would let a command write `path`, and the view does not.
    fn is_protected(&self, path: &Path) -> bool {
        self.view.access(path) != Access::Write && is_in_writable(&self.view, path)
    }
}

fn is_in_writable(view: &FsView, path: &Path) -> bool {
    view.paths(Access::Write).any(|writable| path.starts_with(writable))
}

fn changes_metadata(notif: &Notification) -> bool {
    matches!(
        Syscall::of(notif.call, notif.args),
        Some(
            Syscall::Attributes(_)
                | Syscall::Touch(_, UpcomingChange::Mode(_) | UpcomingChange::Times)
        )
    )
}

fn process_of(path: &Path) -> Option<Pid> {
    Pid::from_raw(path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()?)
}

/// How far below this supervisor `process` is: 1 for the sandbox's init, 2 for a command. `None` for an unrelated
/// process.
fn generation_of(process: Pid) -> Option<usize> {
    let line = std::iter::successors(Some(process), |&process| parent_of(process));
    line.take(MOST_GENERATIONS).position(|process| process == getpid())
}

/// `process` is `kill`'s argument. A signal to a process that is gone is allowed, so that the kernel reports the error.
fn may_signal(process: i32) -> bool {
    let Some(leader) = Pid::from_raw(process.saturating_abs()) else { return true };
    match generation_of(leader) {
        _ if process == -1 => false,
        Some(generation) => generation >= 2,
        None => !Path::new(&format!("/proc/{leader}")).exists(),
    }
}
