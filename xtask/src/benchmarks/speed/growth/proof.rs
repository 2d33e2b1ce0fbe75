//! What a verdict costs, beside one bare run of the suite.

use std::path::Path;
use std::time::Duration;

use super::Bench;
use crate::Result;
use crate::benchmarks::speed::agent::Agent;
use crate::benchmarks::speed::process::{self, Watch};
use crate::benchmarks::speed::project;
use crate::benchmarks::speed::report::{Samples, Target, judge};

const CHECK: &str = "python3 -m pytest -q";
const FILES: usize = 40;
/// Each keeps a processor busy for 50 ms.
const TESTS_IN_A_FILE: usize = 10;
const SOURCE: &str = "import time

def work():
    until = time.process_time() + 0.05
    while time.process_time() < until:
        sum(range(1000))
    return True

def first(a, b):
    return a - b

def second(a, b):
    return a - b
";

impl Bench {
    pub(super) fn proof(&self) -> Result<()> {
        let [mut bare, mut bare_cpu] = <[Samples; 2]>::default();
        let mut measured = ["bubblewrap", "landlock"].map(|it| (it, <[Samples; 3]>::default()));
        for _ in 0..self.options.rounds {
            let project = self.project_with_suite()?;
            let mut suite = process::command("sh");
            let ran = process::run(suite.args(["-c", CHECK]).current_dir(&project), Watch::Time)?;
            bare.time(ran.took);
            bare_cpu.time(ran.cpu);
            for (backend, [first_wait, second_wait, second_cpu]) in &mut measured {
                let (project, mut probatum) = (self.project_with_suite()?, self.probatum()?);
                if *backend == "landlock" {
                    probatum.break_bubblewrap()?;
                }
                // A real model takes minutes over a fix. This one takes as long as the suite.
                first_wait.time(mend(&probatum, project.path(), "first", ran.took)?.0);
                let (wait, cpu) = mend(&probatum, project.path(), "second", Duration::ZERO)?;
                second_wait.time(wait);
                second_cpu.time(cpu);
            }
        }
        for (backend, [first_wait, second_wait, second_cpu]) in &measured {
            for (task, wait) in [("first", first_wait), ("second", second_wait)] {
                let measure = format!("From a {task} task's finish to its verdict, on {backend}");
                judge(&measure, wait, "A bare run", &bare, Target::AtMost(1.5));
            }
            let measure = format!("A second task's CPU time, on {backend}");
            judge(&measure, second_cpu, "A bare run", &bare_cpu, Target::AtMost(2.2));
        }
        Ok(())
    }

    /// A fix with a regression test, whose base an earlier `check` has run.
    pub(super) fn check(&self) -> Result<()> {
        let mut bare = Samples::default();
        let mut measured = ["bubblewrap", "landlock"].map(|it| (it, Samples::default()));
        let shell = |project: &Path, script: &str| {
            process::run(
                process::command("sh").args(["-c", script]).current_dir(project),
                Watch::Time,
            )
        };
        for _ in 0..self.options.rounds {
            bare.time(shell(self.project_with_suite()?.path(), CHECK)?.took);
            for (backend, took) in &mut measured {
                let (project, mut probatum) =
                    (project::copy_of(self.project_with_suite()?.path())?, self.probatum()?);
                if *backend == "landlock" {
                    probatum.break_bubblewrap()?;
                }
                let check = |flags: &[&str]| {
                    let args = [&["check", "--check", CHECK], flags].concat();
                    process::run(&mut probatum.command(project.path(), &args)?, Watch::Time)
                };
                check(&[])?;
                shell(project.path(), &fix_of("first"))?;
                took.time(check(&["--require-test"])?.took);
            }
        }
        for (backend, took) in &measured {
            let measure = format!("`check` with the base cached, on {backend}");
            judge(&measure, took, "A bare run", &bare, Target::AtMost(1.5));
        }
        Ok(())
    }

    fn project_with_suite(&self) -> Result<tempfile::TempDir> {
        let project = project::empty()?;
        project::write(&project.path().join("calc.py"), SOURCE)?;
        let tests =
            (0..TESTS_IN_A_FILE).map(|it| format!("def test_{it}():\n    assert calc.work()\n"));
        let tests = format!("import calc\n{}", String::from_iter(tests));
        for file in 0..self.options.size(FILES) {
            project::write(&project.path().join(format!("tests/test_{file}.py")), &tests)?;
        }
        Ok(project)
    }
}

/// A script that mends `function`, and adds a test for it to a file that is there.
fn fix_of(function: &str) -> String {
    format!(
        "sed -i '0,/a - b/s//a + b/' calc.py
        echo 'def test_{function}(): assert calc.{function}(2, 3) == 5' >> tests/test_0.py"
    )
}

/// Has a model mend `function`. Returns the wait for the verdict, and the CPU time.
fn mend(
    probatum: &Agent<'_>,
    project: &Path,
    function: &str,
    thinking: Duration,
) -> Result<(Duration, Duration)> {
    let script =
        format!("{}; sleep {}; echo $((6 * 7)) at last", fix_of(function), thinking.as_secs());
    let mut call = probatum.shell(&script, "42 at last".to_owned());
    call.arguments["wait_secs"] = 600.into();
    let args = ["run", "--json", "--check", CHECK, "Mend it."];
    let run = probatum.play(project, &args, &[vec![call]], Watch::Time)?;
    let (ended, result) = run.first_event("result")?;
    if result["evidence"] != "shown" {
        return Err(format!("no test showed the change: {result}").into());
    }
    Ok((ended - run.to_first_request - run.turns[0], run.process.cpu))
}
