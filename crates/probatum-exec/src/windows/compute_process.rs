//! A copy of this binary with bounded time and memory, which can start no process. It can still open files.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::Shutdown;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::{ERROR_NOT_ENOUGH_QUOTA, STATUS_QUOTA_EXCEEDED};
use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use super::process_tree::ProcessTree;

const MOST_MEMORY: usize = 1 << 30;

/// Dropping it kills the process.
pub struct ComputeProcess {
    child: Child,
}

impl ComputeProcess {
    /// Starts this binary with `role` as its one argument. The channel is its stdin and its stdout.
    pub fn start(role: &str) -> io::Result<(Self, Channel)> {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        let mut command = super::helper(&std::env::current_exe()?, role);
        command.stdin(stdin).stdout(stdout).stderr(Stdio::null());
        let (tree, child) = ProcessTree::spawn(command, DETACHED_PROCESS)?;
        let (read_timeout, write_timeout) = Default::default();
        let line = HelperHandles { tree, input, output, read_timeout, write_timeout };
        Ok((Self { child }, Channel(Arc::new(line))))
    }

    /// The new process calls this first, to confine itself.
    pub fn enter(processor_secs: u64) -> io::Result<()> {
        ProcessTree::confine_self(processor_secs, MOST_MEMORY)
    }

    /// Ends the process, and says whether it had used up its time on the processor.
    pub fn ran_out_of_time(mut self) -> bool {
        let _ = self.child.kill();
        let code = self.child.wait().ok().and_then(|status| status.code());
        code == Some(STATUS_QUOTA_EXCEEDED) || code == Some(ERROR_NOT_ENOUGH_QUOTA.cast_signed())
    }
}

impl Drop for ComputeProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The parent's end of the connection, with the methods of a socket. A blocked pipe wakes only when its far end closes,
/// so a timeout or a shutdown kills the process.
pub struct Channel(Arc<HelperHandles>);

struct HelperHandles {
    tree: ProcessTree,
    input: PipeWriter,
    output: PipeReader,
    read_timeout: Mutex<Option<Duration>>,
    write_timeout: Mutex<Option<Duration>>,
}

impl Channel {
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(Arc::clone(&self.0)))
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        *self.0.read_timeout.lock() = timeout;
        Ok(())
    }

    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        *self.0.write_timeout.lock() = timeout;
        Ok(())
    }

    pub fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.0.tree.kill()
    }

    fn within(
        &self,
        timeout: Option<Duration>,
        transfer: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
        let Some(timeout) = timeout else { return transfer() };
        let (transferring, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watchdog = scope.spawn(move || {
                finished.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout)
                    && self.0.tree.kill().is_ok()
            });
            let transferred = transfer();
            drop(transferring);
            match watchdog.join() {
                Ok(false) => transferred,
                _ => Err(io::ErrorKind::WouldBlock.into()),
            }
        })
    }
}

impl Read for &Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = *self.0.read_timeout.lock();
        self.within(timeout, || (&self.0.output).read(buffer))
    }
}

impl Write for &Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let timeout = *self.0.write_timeout.lock();
        self.within(timeout, || (&self.0.input).write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
