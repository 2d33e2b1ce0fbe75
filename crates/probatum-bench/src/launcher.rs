//! Starts a sample's driver, and Python's parser.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use probatum_checks::ProgramSearch;
use probatum_config::Flags;
use probatum_core::{Cancel, Interrupt};
use probatum_exec::{HostEnvironment, StreamRouting, WrappedCommand};
use probatum_render::text::{self, FAINT, paint};
use probatum_runtime::{Failure, Project};

use crate::built_in_drivers::{self, MODEL, SIMULATED};
use crate::{DriverFault, DriverInstructions, SyntaxTrees};

/// How long a driver's processes get to end after it, since its server takes a moment to stop.
const LINGER: Duration = Duration::from_secs(3);
const LONGEST_LINE: u64 = 4 << 10;

pub struct Driver {
    pub name: String,
    pub is_simulated: bool,
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Driver {
    /// For any driver but the built-in model.
    pub fn named(name: &str, project: &Project, for_model: &Flags) -> Result<Self, Failure> {
        if for_model.model.is_some() || for_model.base_url.is_some() || for_model.config.is_some() {
            let rule = format!("--model, --base-url and --config are for --driver {MODEL}");
            return Err(Failure::usage(rule));
        }
        if name == SIMULATED {
            return Ok(built_in_drivers::simulated(&project.environment));
        }
        let here = ProgramSearch { project: &env::current_dir()?, ..project.programs() };
        here.find(name).ok_or_else(|| {
            Failure::usage(format!(
                "--driver: `{name}` does not exist or is not executable. No shell reads it, and a program in this \
                 directory needs `./`. The built-in drivers are {SIMULATED} and {MODEL}"
            ))
        })?;
        let argv = vec![name.to_owned()];
        Ok(Self { name: name.to_owned(), is_simulated: false, argv, env: Vec::new() })
    }
}

pub struct LocalLauncher {
    pub driver: Driver,
    pub cancel: Cancel,
    timeout: Duration,
    host: HostEnvironment,
    notify: fn(&str),
    python: PathBuf,
}

impl LocalLauncher {
    pub fn new(
        driver: Driver,
        project: &Project,
        timeout: Duration,
        cancel: Cancel,
    ) -> Result<Self, Failure> {
        let python = project.programs().find("python3");
        let python = python
            .ok_or_else(|| Failure::usage("the cases need `python3`, which is not on the PATH"))?;
        let (host, notify) = (project.environment.host.clone(), project.environment.notify);
        Ok(Self { driver, cancel, timeout, host, notify, python })
    }

    /// Returns once nothing that the driver started is left. `temp` is the driver's temporary directory.
    pub(crate) fn drive(
        &self,
        instructions: &DriverInstructions,
        temp: &Path,
    ) -> io::Result<Option<DriverFault>> {
        let mut host = self.host.clone();
        let told = instructions.to_variables()?.into_iter().chain(self.driver.env.iter().cloned());
        host.env.extend(told.map(|(name, value)| (name.into(), value.into())));
        host.env.push(("TMPDIR".into(), temp.into()));
        let wrapped = WrappedCommand::unguarded(host, &env::current_dir()?);

        let ((stdin, _), (printed, stdout)) = (io::pipe()?, io::pipe()?);
        let streams = StreamRouting::Piped { stdin, stderr: stdout.try_clone()?, stdout };
        let (stop, (ended, ending)) = (Cancel::default(), mpsc::channel::<()>());
        let _link = self.cancel.forward_to(&stop);
        let (alarm, timeout) = (stop.clone(), self.timeout);
        thread::spawn(move || {
            if ending.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                alarm.raise(Interrupt::RunTimeout);
            }
        });
        let notify = self.notify;
        let relaying = thread::spawn(move || relay(printed, notify));
        let departure = wrapped.run_and_linger(&self.driver.argv, &streams, LINGER, &stop);
        drop((ended, streams));
        // A driver that has killed its reaper may have left a process that still holds the pipe.
        let Ok(departure) = departure else { return Ok(Some(DriverFault::Crashed)) };
        relaying.join().ok();
        Ok(match departure.code {
            _ if stop.raised().is_some() => Some(DriverFault::TimedOut),
            0 => departure.left_processes.then_some(DriverFault::LeftProcesses),
            code => {
                notify(&format!("  the driver exited with {code}"));
                Some(DriverFault::Crashed)
            }
        })
    }

    /// Python only parses the scripts, and runs none of them.
    pub(crate) fn parse(&self, scripts: &[&str]) -> io::Result<SyntaxTrees> {
        let mut input = tempfile::tempfile()?;
        input.write_all(&serde_json::to_vec(scripts)?)?;
        input.rewind()?;
        let parsed = Command::new(&self.python)
            .args(["-I", "-S", "-c", include_str!("parse.py")])
            .stdin(input)
            .stderr(Stdio::null())
            .output()?;
        let trees: Vec<Option<String>> = serde_json::from_slice(&parsed.stdout)?;
        let pairs = scripts.iter().zip(trees);
        Ok(pairs.filter_map(|(script, tree)| Some(((*script).to_owned(), tree?))).collect())
    }
}

/// Shows what a driver prints, which may be what a host has said.
fn relay(printed: PipeReader, notify: fn(&str)) {
    let (mut printed, mut line) = (BufReader::new(printed), Vec::new());
    while let Ok(1..) = printed.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
        let shown = text::line(String::from_utf8_lossy(&line).trim_end());
        notify(&format!("  {} {shown}", paint(FAINT, "│")));
        line.clear();
    }
}
