//! A stdio server's process. Neither it nor anything that it starts outlives this handle, or this process.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use probatum_core::{Cancel, Interrupt};
use probatum_exec::Pipes;
use tokio::io::{AsyncRead, AsyncWrite};

use super::StdioServer;
use crate::NetError;

/// How long a server has to end by itself, once its input or its output has closed.
const GRACE: Duration = Duration::from_millis(500);
const STDERR_TAIL_BYTES: usize = 1 << 10;

#[derive(Default)]
struct ExitState {
    /// How it ended, and the last that it wrote to stderr.
    exit_report: Mutex<Option<String>>,
    is_known: Condvar,
}

pub(super) struct ServerProcess {
    stop: Cancel,
    exit: Arc<ExitState>,
    watcher: Option<JoinHandle<()>>,
}

impl ServerProcess {
    /// Returns its stdin and its stdout too.
    pub(super) fn start(
        server: &Arc<dyn StdioServer>,
    ) -> io::Result<(Self, PipeWriter, PipeReader)> {
        let ((stdin, input), (output, stdout), (errors, stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let (stop, exit) = (Cancel::default(), Arc::new(ExitState::default()));
        let stderr_tail = thread::Builder::new().spawn(move || stderr_tail(errors))?;
        let watch = {
            let server = Arc::clone(server);
            let (stop, exit) = (stop.clone(), Arc::clone(&exit));
            move || {
                let ran = server.run(Pipes { stdin, stdout }, stderr, &stop);
                let exit_report = match ran {
                    Ok(how) => {
                        let said = stderr_tail.join().unwrap_or_default();
                        format!("the server {how}\n{}", said.trim())
                    }
                    Err(error) => error.to_string(),
                };
                *exit.exit_report.lock() = Some(exit_report.trim_end().to_owned());
                exit.is_known.notify_all();
            }
        };
        let watcher = Some(thread::Builder::new().spawn(watch)?);
        Ok((Self { stop, exit, watcher }, input, output))
    }

    pub(super) fn is_running(&self) -> bool {
        self.exit.exit_report.lock().is_none()
    }

    /// How the server ended, if it has or is just about to.
    pub(super) fn exit_report(&self) -> Option<NetError> {
        let mut report = self.exit.exit_report.lock();
        self.exit.is_known.wait_while_for(&mut report, |report| report.is_none(), GRACE);
        report.clone().map(NetError::Failed)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        if self.exit_report().is_none() {
            self.stop.raise(Interrupt::Aborted);
        }
        self.watcher.take().map(JoinHandle::join);
    }
}

#[cfg(unix)]
pub(super) fn without_blocking(
    output: PipeReader,
    input: PipeWriter,
) -> io::Result<(impl AsyncRead, impl AsyncWrite)> {
    use tokio::net::unix::pipe::{Receiver, Sender};
    Ok((Receiver::from_owned_fd(output.into())?, Sender::from_owned_fd(input.into())?))
}

/// Windows cannot poll an unnamed pipe, so the runtime's threads do the blocking.
#[cfg(windows)]
pub(super) fn without_blocking(
    output: PipeReader,
    input: PipeWriter,
) -> io::Result<(impl AsyncRead, impl AsyncWrite)> {
    let file = |pipe: std::os::windows::io::OwnedHandle| tokio::fs::File::from_std(pipe.into());
    Ok((file(output.into()), file(input.into())))
}

fn stderr_tail(mut errors: PipeReader) -> String {
    let (mut kept, mut chunk) = (Vec::new(), [0; 8 << 10]);
    while let Ok(count @ 1..) = errors.read(&mut chunk) {
        kept.extend_from_slice(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    // A line that was cut may begin with the end of a secret, which no mask would find.
    let is_cut = kept.len() == STDERR_TAIL_BYTES;
    String::from_utf8_lossy(&kept).split_inclusive('\n').skip(is_cut.into()).collect()
}
