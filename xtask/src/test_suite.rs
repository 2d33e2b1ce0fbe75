//! `cargo xtask test`: installs what the tests need, runs them all, and tells a skip from a failure.

mod install;
mod outcome;

use std::io::{BufRead, BufReader};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use outcome::Outcome;
use serde_json::Value;

use crate::Result;
use crate::shell::{ALL_TESTS, Run, cargo_on_everything, program};

/// Most tests wait for other processes.
const TESTS_PER_CORE: usize = 2;
const TESTS_PER_PROGRESS_LINE: usize = 100;
/// These need the programs that [`install::missing_basics`] looks for.
const NEED_THE_BASICS: [&str; 2] = ["probatum", "probatum-exec"];

/// `args` go to each test program, except for `--no-skips`.
pub(crate) fn run(args: &[&str]) -> Result {
    let (no_skips, args): (Vec<&str>, Vec<_>) = args.iter().partition(|it| **it == "--no-skips");
    let mut faults = Vec::from_iter(install::system_packages().err());
    let programs = thread::scope(|scope| {
        let installing = scope.spawn(install::other_programs);
        let built = TestProgram::build_all();
        faults.extend(installing.join().unwrap_or_default());
        built
    })?;
    faults.iter().for_each(|fault| eprintln!("not installed: {fault}"));
    if !no_skips.is_empty() && !faults.is_empty() {
        return Err("not everything could be installed, and no test may be skipped".into());
    }

    let (mut outcome, missing) = (Outcome::default(), install::missing_basics().join(", "));
    for program in programs {
        if !missing.is_empty() && program.needs_the_basics() {
            outcome.skip_all(&program.command(&args).arg("--list").read()?, &missing);
        } else {
            program.run(&args, &mut outcome)?;
        }
    }
    println!("{outcome}");
    outcome.require_success(no_skips.is_empty())
}

struct TestProgram {
    executable: PathBuf,
    package: PathBuf,
    target: String,
}

impl TestProgram {
    fn build_all() -> Result<Vec<Self>> {
        let flags = ["--tests", "--no-run", "--message-format=json-render-diagnostics"];
        let of_message = |line| {
            let built = serde_json::from_str::<Value>(line)
                .ok()
                .filter(|it| it["profile"]["test"] == true)?;
            Some(Self {
                executable: built["executable"].as_str()?.into(),
                package: Path::new(built["manifest_path"].as_str()?).parent()?.into(),
                target: built["target"]["name"].as_str()?.to_owned(),
            })
        };
        let messages = cargo_on_everything("test", &flags).read()?;
        let mut programs = Vec::from_iter(messages.lines().filter_map(of_message));
        // The quick ones go first.
        programs.sort_by_key(|it| (it.needs_the_basics(), it.package.clone()));
        Ok(programs)
    }

    fn needs_the_basics(&self) -> bool {
        self.target == "it" && NEED_THE_BASICS.iter().any(|name| self.package.ends_with(name))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = program(&self.executable, args);
        command.current_dir(&self.package).env(ALL_TESTS, "1").arg("--color=never");
        command
    }

    fn run(&self, args: &[&str], outcome: &mut Outcome) -> Result {
        let threads = thread::available_parallelism().map_or(1, NonZero::get) * TESTS_PER_CORE;
        let mut command = self.command(args);
        if !args.iter().any(|it| it.starts_with("--test-threads")) {
            command.arg(format!("--test-threads={threads}"));
        }
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let name =
            format!("{} {}", self.package.file_name().unwrap_or_default().display(), self.target);
        let (mut output, mut ended) = (String::new(), 0);
        for line in BufReader::new(child.stdout.take().ok_or("no pipe")?).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            if args.contains(&"--nocapture") || line.contains("has been running for over") {
                eprintln!("{line}");
            } else if line.starts_with("test ") && line.contains(" ... ") {
                ended += 1;
                if ended % TESTS_PER_PROGRESS_LINE == 0 {
                    eprintln!("{name}: {ended} tests so far");
                }
            }
            output.extend([&line, "\n"]);
        }
        outcome.add(&name, &output, child.wait()?.success());
        Ok(())
    }
}
