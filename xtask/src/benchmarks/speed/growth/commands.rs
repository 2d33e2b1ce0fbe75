//! What Probatum adds to a real command that writes many files.

use std::time::Duration;

use super::Bench;
use crate::Result;
use crate::benchmarks::speed::process::{self, Watch};
use crate::benchmarks::speed::report::{Samples, Target, judge};
use crate::benchmarks::speed::workload::Workload;

/// Where the command runs. `None` is outside Probatum.
const BACKENDS: [Option<&str>; 3] = [None, Some("bubblewrap"), Some("landlock")];

impl Bench {
    pub(super) fn npm_install(&self) -> Result<()> {
        self.overhead(&Workload::npm_install()?)
    }

    pub(super) fn cargo_build(&self) -> Result<()> {
        self.overhead(&Workload::cargo_build()?)
    }

    fn overhead(&self, workload: &Workload) -> Result<()> {
        // Warms the page cache.
        let (_, files) = self.once(workload, None)?;
        let mut times = <[Samples; BACKENDS.len()]>::default();
        for round in 0..self.options.rounds {
            // Each round begins with another, so that none always follows the same one.
            for index in (round..).take(BACKENDS.len()).map(|turn| turn % BACKENDS.len()) {
                times[index].time(self.once(workload, BACKENDS[index])?.0);
            }
        }
        for (backend, inside) in BACKENDS.iter().flatten().zip(&times[1..]) {
            let measure = format!("{} that leaves {files} files, on {backend}", workload.name);
            judge(&measure, inside, "Outside Probatum", &times[0], Target::AtMost(1.25));
        }
        Ok(())
    }

    /// How long the command took in a new project, and how many files it left.
    ///
    /// Under Probatum it is the only call of a first run, timed from the model's reply to the next request. So the
    /// first tree, the sandbox, filling the project's package cache and all that follows the command are counted.
    fn once(&self, workload: &Workload, backend: Option<&str>) -> Result<(Duration, usize)> {
        let (project, mut probatum) = (workload.project()?, self.probatum()?);
        let script = format!("{} && echo $((6 * 7)) at last", workload.script);
        // What the last one wrote and removed must not slow this one.
        rustix::fs::sync();
        let took = if let Some(backend) = backend {
            probatum.variables.extend(workload.variables.iter().cloned());
            if backend == "landlock" {
                probatum.break_bubblewrap()?;
            }
            let mut call = probatum.shell(&script, "42 at last".to_owned());
            call.arguments["wait_secs"] = 600.into();
            let args = ["run", "--json", "--no-check", "Build."];
            let run = probatum.play(project.path(), &args, &[vec![call]], Watch::Time)?;
            let used = &run.first_event("run_started")?.1["sandbox"]["backend"];
            if used != backend {
                return Err(format!("the sandbox was {used}, not {backend}").into());
            }
            run.turns[0]
        } else {
            let mut bash = workload.bash(project.path(), &script);
            process::run(bash.env("HOME", probatum.home()), Watch::Time)?.took
        };
        Ok((took, workload.verify(project.path())?))
    }
}
