//! Reads an answer from a Unix terminal.

use std::io::{self, Write};

use probatum_core::Cancel;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{QueueSelector, tcflush};

pub(super) fn discard_typed() {
    tcflush(io::stdin(), QueueSelector::IFlush).ok();
}

/// A terminal hands over one whole line for each read.
pub(super) fn read_line(cancel: &Cancel) -> Option<String> {
    let (woken, mut waker) = io::pipe().ok()?;
    let _subscription = cancel.subscribe(move || drop(waker.write(&[0])));
    let stdin = io::stdin();
    let mut sources = [PollFd::new(&stdin, PollFlags::IN), PollFd::new(&woken, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut sources, None)).ok()?;
    if cancel.raised().is_some() {
        return None;
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(&stdin, &mut line).ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).into_owned())
}
