//! Runs the binary on a pseudo-terminal, as a person would.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

pub(crate) struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    shown: Vec<u8>,
    read_up_to: usize,
}

impl Terminal {
    pub(crate) fn start(command: &Command) -> Self {
        Self::sized(command, 40, 120)
    }

    pub(crate) fn sized(command: &Command, rows: u16, cols: u16) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap()));
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pty.slave.spawn_command(builder).unwrap();
        let (mut reader, (sender, output)) =
            (pty.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..length].to_vec()).ok();
            }
        });
        Self {
            child,
            keys: pty.master.take_writer().unwrap(),
            master: pty.master,
            output,
            shown: Vec::new(),
            read_up_to: 0,
        }
    }

    /// Waits for `text`, and returns what was shown since the last wait.
    pub(crate) fn expect(&mut self, text: &str) -> String {
        loop {
            let fresh = &self.shown[self.read_up_to..];
            if let Some(at) = fresh.windows(text.len()).position(|window| window == text.as_bytes())
            {
                self.read_up_to += at + text.len();
                return String::from_utf8_lossy(&fresh[..at + text.len()]).into_owned();
            }
            let more = self.output.recv_timeout(Duration::from_secs(120));
            self.shown.extend(more.unwrap_or_else(|_| {
                panic!("no {text:?} in:\n{}", String::from_utf8_lossy(&self.shown))
            }));
        }
    }

    pub(crate) fn resize(&self, rows: u16, cols: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// Whether the terminal echoes and reads whole lines, as a shell expects to find it.
    pub(crate) fn is_cooked(&self) -> bool {
        let flags = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        flags.contains("ICANON")
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.process_id().unwrap().cast_signed()).unwrap();
        kill_process(pid, signal).unwrap();
    }

    /// The next output. `None` at its end, or after too long.
    pub(crate) fn receive(&mut self) -> Option<Vec<u8>> {
        let more = self.output.recv_timeout(Duration::from_secs(120)).ok()?;
        self.shown.extend(&more);
        Some(more)
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// The exit code, and all that was shown.
    pub(crate) fn finish(mut self) -> (u32, String) {
        while let Ok(more) = self.output.recv_timeout(Duration::from_secs(120)) {
            self.shown.extend(more);
        }
        let shown = String::from_utf8_lossy(&self.shown).into_owned();
        assert!(
            self.output.try_recv().is_err_and(|error| error == mpsc::TryRecvError::Disconnected),
            "it hangs after:\n{shown}"
        );
        (self.child.wait().unwrap().exit_code(), shown)
    }
}
