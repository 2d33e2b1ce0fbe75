//! A command's input, and its output on the way to the logs.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::thread;

use rustix::event::{PollFd, PollFlags};
use rustix::io::ioctl_fionbio;

use super::JobRequest;
use crate::job_dir::JobDir;
use crate::log::LogWriter;

const CHUNK: usize = 64 << 10;
/// Enough chunks to empty the largest pipe that a command can ask for.
const MOST_CHUNKS_IN_A_PIPE: usize = 32;

/// The command's stdin and, if it is interactive, what keeps that from ending between one writer and the next.
pub(super) fn input(dir: &JobDir, request: &JobRequest) -> io::Result<(OwnedFd, Option<File>)> {
    if let Some(input) = request.input.clone() {
        let (stdin, mut sink) = io::pipe()?;
        thread::Builder::new().spawn(move || sink.write_all(input.as_bytes()))?;
        Ok((stdin.into(), None))
    } else if request.interactive {
        let (stdin, sink) = io::pipe()?;
        Ok((stdin.into(), Some(relay_input(&dir.stdin(), sink)?)))
    } else {
        Ok((File::open("/dev/null")?.into(), None))
    }
}

/// Feeds `sink` from the job's named pipe, which the command must not hold: reopening it as
/// `/dev/stdin` would be refused, or block. Returns a writing end that keeps the input open.
fn relay_input(named: &Path, mut sink: PipeWriter) -> io::Result<File> {
    let mut source = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(named)?;
    let open_input = File::options().write(true).open(named)?;
    ioctl_fionbio(&source, false)?;
    thread::Builder::new().spawn(move || io::copy(&mut source, &mut sink))?;
    Ok(open_input)
}

pub(super) struct OutputCopier {
    pipe: PipeReader,
    is_open: bool,
    buffer: Vec<u8>,
    log: LogWriter,
}

impl OutputCopier {
    pub(super) fn new(pipe: PipeReader, log: LogWriter) -> io::Result<Self> {
        ioctl_fionbio(&pipe, true)?;
        Ok(Self { pipe, is_open: true, buffer: vec![0; CHUNK], log })
    }

    pub(super) fn poll_fd(&self) -> Option<PollFd<'_>> {
        self.is_open.then(|| PollFd::new(&self.pipe, PollFlags::IN))
    }

    /// Returns whether there was anything to copy.
    pub(super) fn copy_chunk(&mut self) -> io::Result<bool> {
        let count = match self.pipe.read(&mut self.buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            count => count?,
        };
        self.is_open = count > 0;
        self.log.write(&self.buffer[..count])?;
        Ok(self.is_open)
    }

    /// Takes what is in the pipe, but does not wait for it to close: it may have been passed on.
    pub(super) fn finish(mut self) -> io::Result<Vec<File>> {
        for _ in 0..MOST_CHUNKS_IN_A_PIPE {
            if !self.copy_chunk()? {
                break;
            }
        }
        self.log.finish()
    }
}
