//! Answers the system calls that seccomp intercepts. A process can have only one listener, so one thread serves the
//! write log, the mirrors of the user's caches, and the access check and the loopback that complete Landlock.
//!
//! The log guards against accidents, not attacks: a command that rewrites a path argument while its call waits evades
//! the log, though not the sandbox.

mod access_check;
mod action;
mod cache_writes;
mod calling_thread;
mod filter;
mod listener;
mod other_writers;
mod read_only_mount_gaps;
mod sockets;
mod syscalls;
mod unsettled_writes;
mod writes;

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use probatum_writelog::{Recorder, WriteLogSpec};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use self::access_check::{AccessCheck, SyscallAnswer};
use self::action::PlannedAction;
use self::cache_writes::CacheWrites;
use self::calling_thread::Lookup;
pub(super) use self::filter::{SyscallSet, listen};
use self::listener::{Listener, Notification};
use self::writes::WriteTracker;
use super::Restrictions;
use super::own_ports::OwnPorts;
use crate::system::helper::{has_passed, is_ready, poll_until};

/// Serves until it is dropped, which should be after the command has ended. If it fails, so do the command's calls.
pub(crate) struct Interceptor {
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

/// Installs the filter on a wrapped command's reaper, and so on all that it starts.
pub(crate) fn intercept_wrapped() -> io::Result<Option<OwnedFd>> {
    listen(Vec::new(), SyscallSet { writes: true, connections: true, ..SyscallSet::default() })
}

impl Interceptor {
    /// Each refused write is explained on `stderr`.
    pub(crate) fn start(
        listener: OwnedFd,
        restrictions: Option<&Restrictions>,
        log: Option<WriteLogSpec>,
        stderr: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let writes = log.map(Recorder::open).transpose()?;
        let writes = writes.map(|recorder| WriteTracker::new(recorder, Box::new(stderr)));
        let (stopped, stop) = io::pipe()?;
        let view = restrictions.filter(|it| it.can_intercept).and_then(|it| it.view.clone());
        let mut server = NotificationLoop {
            listener: Listener::new(listener),
            waiting: VecDeque::new(),
            access_check: view.map(AccessCheck::new),
            guards_sockets: restrictions.is_some_and(Restrictions::guards_sockets),
            own_ports: restrictions.and_then(|it| it.own_ports.clone()),
            caches: CacheWrites::new(
                restrictions.iter().flat_map(|it| it.mirrors.clone()).collect(),
                restrictions.iter().flat_map(|it| &it.writable).map(Into::into).collect(),
            ),
            writes,
            quiet_since: Instant::now(),
        };
        let thread = thread::Builder::new().name("intercept".into()).spawn(move || {
            let served = server.serve(&stopped);
            server.caches.finish();
            server.writes.iter_mut().for_each(WriteTracker::finish);
            served
        })?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for Interceptor {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

struct NotificationLoop {
    listener: Listener,
    /// Notifications that arrived while a slow one was being handled.
    waiting: VecDeque<Notification>,
    access_check: Option<AccessCheck>,
    guards_sockets: bool,
    own_ports: Option<OwnPorts>,
    caches: CacheWrites,
    writes: Option<WriteTracker>,
    /// When a call was last recorded, or the log last settled.
    quiet_since: Instant,
}

impl NotificationLoop {
    fn serve(&mut self, stopped: &PipeReader) -> io::Result<()> {
        loop {
            while let Some(notif) = self.waiting.pop_front() {
                self.answer(&notif)?;
            }
            let (own, writes) = (self.listener.poll_fd(), self.writes.as_ref());
            let mut fds = vec![own, PollFd::new(stopped, PollFlags::IN)];
            let completion = writes.map(|writes| &writes.completion);
            fds.extend(completion.and_then(|it| it.other_writers.poll_fd()));
            let due = completion.and_then(|it| it.pause()).map(|pause| self.quiet_since + pause);
            poll_until(&mut fds, due)?;
            let has_call = fds[0].revents().contains(PollFlags::IN);
            if has_call {
                self.waiting.extend(self.listener.receive());
            } else if fds[..2].iter().any(is_ready) {
                return Ok(());
            }
            if let Some(writes) = self.writes.as_mut().filter(|_| !has_call || has_passed(due)) {
                writes.settle();
                self.quiet_since = Instant::now();
            }
        }
    }

    fn answer(&mut self, notif: &Notification) -> io::Result<()> {
        if notif.is_native && sockets::answer(&self.listener, notif, self.own_ports.as_ref()) {
            return Ok(());
        }
        let action = self.plan(notif)?;
        if let Some(outcome) = self.caches.carry_out(notif, action.iter().flatten().next()) {
            self.listener.finish(notif, outcome);
            return Ok(());
        }
        let decision = match (&self.access_check, &action) {
            (_, Ok(Some(PlannedAction::FillDisk))) => SyscallAnswer::Refuse(Errno::NOSPC),
            (Some(access_check), Ok(Some(PlannedAction::Read { target, flags })))
                if access_check.shows(&target.path())
                    && let Some(file) = self.caches.translated(&target.path()) =>
            {
                SyscallAnswer::Substitute(Ok(file), *flags)
            }
            (Some(access_check), _) => access_check.rule(notif, &action),
            (None, Ok(Some(action))) => read_only_mount_gaps::rule(action, self.guards_sockets),
            (None, _) => SyscallAnswer::Allow,
        };
        let outcome = match decision {
            SyscallAnswer::Allow => self.log(notif, action)?,
            SyscallAnswer::Refuse(error) => Err(error.into()),
            SyscallAnswer::Substitute(file, flags) => {
                let flags = flags as u32 & libc::O_CLOEXEC as u32;
                match file.and_then(|file| self.listener.give(notif, file, flags)) {
                    Ok(()) => return Ok(()),
                    failed => failed,
                }
            }
        };
        self.listener.reply(notif, outcome);
        Ok(())
    }

    /// What the call will do, once the mirrors have made room for it.
    fn plan(&mut self, notif: &Notification) -> io::Result<Lookup<PlannedAction>> {
        let Self { listener, waiting, access_check, caches, .. } = self;
        let plan = |caches: &CacheWrites| {
            PlannedAction::of(notif, &|path: &Path, flags| {
                caches.concerns_read(path)
                    || access_check.as_ref().is_some_and(|it| it.concerns_read(path, flags))
            })
        };
        let action = plan(caches);
        let needed = Vec::from_iter(action.iter().flatten().flat_map(|it| caches.needed_by(it)));
        if needed.is_empty() {
            return Ok(action);
        }
        // If this fails, so does the call, as on any read-only file.
        let prepare =
            || needed.iter().for_each(|(mirror, prepare, path)| drop(prepare(mirror, path)));
        listener.receiving_into(waiting, prepare).map(|()| plan(caches))
    }

    /// The inner error is what the call must fail with.
    fn log(
        &mut self,
        notif: &Notification,
        action: Lookup<PlannedAction>,
    ) -> io::Result<io::Result<()>> {
        let Self { listener, waiting, writes, quiet_since, .. } = self;
        let Some(writes) = writes.as_mut().filter(|_| syscalls::is_logged(notif)) else {
            return Ok(Ok(()));
        };
        let change = writes.examine(action);
        let outcome = if writes.is_quick(&change) {
            writes.record(notif, change)
        } else {
            // A signal can interrupt a call until it is received, and few programs expect that of `mkdir` or `open`.
            listener.receiving_into(waiting, || writes.record(notif, change))?
        };
        *quiet_since = Instant::now();
        Ok(outcome)
    }
}
