//! Refuses what Landlock cannot: it only grants whole directories, and knows nothing of modes, times or `/proc`.
//!
//! A path is judged while its call waits. A program that is built to change the path in that moment can get past.

use std::fs::File;
use std::io;
use std::path::Path;

use probatum_writelog::Touch;
use rustix::io::Errno;
use rustix::process::{Pid, getpid};

use super::action::{Action, Target};
use super::calling_thread::Lookup;
use super::listener::Notification;
use super::syscalls::Syscall;
use crate::fs_view::{Access, FsView};
use crate::platform::process::parent_of;

/// A process that is more generations below the supervisor counts as someone else's.
const MOST_GENERATIONS: usize = 4096;

pub(super) enum Decision {
    Allow,
    Refuse(Errno),
    /// The call returns this file, under these flags.
    Substitute(io::Result<File>, u64),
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
            || lists(flags)
            || path.starts_with("/proc")
            || path.ends_with("cmdline")
            || self.is_users_settings(path)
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

    pub(super) fn rule(&self, notif: &Notification, action: &Lookup<Action>) -> Decision {
        let refused_if = |is_refused, error| {
            if is_refused { Decision::Refuse(error) } else { Decision::Allow }
        };
        let is_protected = |target: &Target| self.is_protected(&target.path());
        let is_unwritable = |target: &Target| {
            let path = target.path();
            self.view.access(&path) != Access::Write
                && !path.starts_with("/dev/shm")
                && target.exists()
        };
        let action = match action {
            Ok(Some(action)) => action,
            Ok(None) => return Decision::Allow,
            Err(_) => {
                return match Syscall::of(notif.call, notif.args) {
                    Some(
                        Syscall::Attributes(_) | Syscall::Touch(_, Touch::Mode(_) | Touch::Times),
                    ) => Decision::Refuse(Errno::PERM),
                    _ => refused_if(self.hides_in_writable, Errno::ACCESS),
                };
            }
        };
        match action {
            Action::Read { target, flags } => self.rule_on_read(&target.path(), *flags),
            Action::Touch(target, Touch::Times) if target.path() == Path::new("/dev/null") => {
                Decision::Allow
            }
            Action::Touch(target, Touch::Mode(_) | Touch::Times) | Action::Attributes(target) => {
                refused_if(is_unwritable(target), Errno::ACCESS)
            }
            // If the path exists, the call changes nothing and fails by itself.
            Action::Touch(target, Touch::Create) => refused_if(
                is_protected(target)
                    && (self.view.access(&target.path()) == Access::Hidden || !target.exists()),
                Errno::ACCESS,
            ),
            Action::Touch(target, _) => refused_if(is_protected(target), Errno::ACCESS),
            Action::Link { from, to } => {
                refused_if(from.iter().chain(to).any(is_protected), Errno::ACCESS)
            }
            Action::Rename { ends, .. } => {
                let moves_a_rule = |end: &Target| {
                    let path = end.path();
                    self.view.rules_within(&path).any(|(below, _)| self.is_protected(below))
                };
                refused_if(
                    ends.iter().any(|end| is_protected(end) || moves_a_rule(end)),
                    Errno::ACCESS,
                )
            }
            Action::Signal(process) => refused_if(!may_signal(*process), Errno::PERM),
            Action::Connect(_) | Action::Execute | Action::FillDisk => Decision::Allow,
        }
    }

    fn rule_on_read(&self, path: &Path, flags: u64) -> Decision {
        if let Some(substitute) = self.view.substitute(path) {
            return Decision::Substitute(File::open(substitute), flags);
        }
        // Landlock cannot hide that a settings file exists, and many tools give up if they cannot open theirs.
        if self.is_users_settings(path) && self.view.is_closed(path) && path.is_file() {
            return Decision::Substitute(File::open("/dev/null"), flags);
        }
        // `cgroup` stays readable, since programs read process 1's to detect a container.
        if process_of(path).is_some_and(|process| generation_of(process).is_none())
            && !path.ends_with("cgroup")
        {
            return Decision::Refuse(Errno::NOENT);
        }
        // A directory on the way to an open one can be listed, since tools search the directories above their own.
        let is_on_the_way = || self.view.rules_within(path).any(|(_, it)| it != Access::Hidden);
        match self.view.access(path) {
            Access::Hidden if !is_on_the_way() => Decision::Refuse(Errno::ACCESS),
            _ => Decision::Allow,
        }
    }

    /// Whether Landlock would let a command write `path`, and the view does not.
    fn is_protected(&self, path: &Path) -> bool {
        self.view.access(path) != Access::Write && is_in_writable(&self.view, path)
    }
}

fn is_in_writable(view: &FsView, path: &Path) -> bool {
    view.paths(Access::Write).any(|writable| path.starts_with(writable))
}

fn lists(flags: u64) -> bool {
    flags as libc::c_int & libc::O_DIRECTORY != 0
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
