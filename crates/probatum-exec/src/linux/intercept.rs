//! Answers the system calls that seccomp holds up for us: those that may change a file, and `socket` where a port is
//! granted. A process can have only one listener, so one thread serves both.
//!
//! This sees accidents, and is no barrier: a command that rewrites a path while its call waits gets past the log, though
//! not past the sandbox.

mod calls;
mod filter;
mod listener;
mod other_writers;
mod process;
mod settling;
mod sockets;
mod writes;

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use probatum_writelog::{LogTerms, Recorder};
use rustix::event::{PollFd, PollFlags};

pub(super) use self::filter::{Calls, listen};
use self::listener::{Listener, Notice};
use self::writes::Writes;
use crate::system::helper::{is_ready, poll_until};

/// Serves until it is dropped, which should be after the command has ended. If it fails, so do the command's calls.
pub(crate) struct Interceptor {
    stop: Option<PipeWriter>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

/// Binds a wrapped command's keeper, and all that it starts.
pub(crate) fn intercept_wrapped() -> io::Result<Option<OwnedFd>> {
    listen(Vec::new(), Calls { writes: true, connections: true, sockets: false })
}

impl Interceptor {
    /// Each refusal is explained in `complaints`.
    pub(crate) fn start(
        listener: OwnedFd,
        log: Option<LogTerms>,
        complaints: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let writes = log.map(Recorder::open).transpose()?;
        let writes = writes.map(|recorder| Writes::new(recorder, Box::new(complaints)));
        let (stopped, stop) = io::pipe()?;
        let mut server =
            Server { listener: Listener::new(listener), waiting: VecDeque::new(), writes };
        let thread = thread::Builder::new().name("intercept".into()).spawn(move || {
            let served = server.serve(&stopped);
            server.writes.iter_mut().for_each(Writes::finish);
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

struct Server {
    listener: Listener,
    /// Received while an earlier one took long.
    waiting: VecDeque<Notice>,
    writes: Option<Writes>,
}

impl Server {
    fn serve(&mut self, stopped: &PipeReader) -> io::Result<()> {
        loop {
            while let Some(notice) = self.waiting.pop_front() {
                self.answer(&notice)?;
            }
            let (own, writes) = (self.listener.poll_fd(), self.writes.as_ref());
            let mut fds = vec![own, PollFd::new(stopped, PollFlags::IN)];
            fds.extend(writes.and_then(Writes::closes_poll_fd));
            let pause = writes.and_then(Writes::pause_before_settling);
            poll_until(&mut fds, pause.map(|pause| Instant::now() + pause))?;
            if fds[0].revents().contains(PollFlags::IN) {
                self.waiting.extend(self.listener.receive());
            } else if fds[..2].iter().any(is_ready) {
                return Ok(());
            } else if let Some(writes) = &mut self.writes {
                writes.settle();
            }
        }
    }

    fn answer(&mut self, notice: &Notice) -> io::Result<()> {
        if notice.is_native && notice.call == libc::SYS_socket {
            sockets::give_loopback_socket(&self.listener, notice);
            return Ok(());
        }
        let Self { listener, waiting, writes } = self;
        let Some(writes) = writes else { return Ok(listener.reply(notice, Ok(()))) };
        let change = writes.examine(notice);
        let outcome = if writes.is_quick(&change) {
            writes.record(notice, change)
        } else {
            // A signal can interrupt a call until it is received, and few programs expect that of `mkdir` or `open`.
            listener.receiving_into(waiting, || writes.record(notice, change))?
        };
        listener.reply(notice, outcome);
        Ok(())
    }
}
