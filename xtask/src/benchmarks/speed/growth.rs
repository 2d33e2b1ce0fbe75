//! How Probatum's costs grow with a run's length, a project's size and a command's output.

mod commands;
mod files;
mod hook;
mod proof;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, hint};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::Options;
use super::agent::{Agent, Kind};
use super::model::{Call, Model};
use super::process::{self, Watch};
use super::project::{self, NEEDLE, NEEDLES, files_in};
use super::report::{self, Samples, Target, judge};
use crate::Result;
use crate::shell::{self, Run};

type Row = fn(&Bench) -> Result<()>;

const ROWS: [(&str, Row); 14] = [
    ("turns", Bench::turns),
    ("large-turn", Bench::large_turn),
    ("first-start", Bench::first_start),
    ("second-start", Bench::second_start),
    ("grep", Bench::grep),
    ("output", Bench::output),
    ("history", Bench::history),
    ("npm-install", Bench::npm_install),
    ("cargo-build", Bench::cargo_build),
    ("ignored-files", Bench::ignored_files),
    ("wide-directory", Bench::wide_directory),
    ("proof", Bench::proof),
    ("check", Bench::check),
    ("hook", Bench::hook),
];
const FILES: usize = 50_000;
/// Ten times the work may cost this much.
const LINEAR: Target = Target::AtMost(12.0);
/// No slower, but for noise.
const LEVEL: Target = Target::AtMost(1.2);

struct Bench {
    options: Options,
    model: Model,
}

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let options = Options::parse(args, &ROWS.map(|(name, _)| name))?;
    let mut versions = vec![report::version("git")?];
    if options.wants("grep") {
        versions.push(report::version("rg")?);
    }
    for (row, tool) in [("npm-install", "node"), ("npm-install", "npm"), ("cargo-build", "rustc")] {
        if options.wants(row) {
            let version = shell::program(tool, &["--version"]).read()?;
            versions.push(format!("{tool} {}", version.trim_start_matches(tool).trim()));
        }
    }
    let bench = Bench { options, model: Model::start()? };
    report::targets_heading();
    for (name, row) in ROWS.iter().filter(|(name, _)| bench.options.wants(name)) {
        row(&bench).map_err(|error| format!("{name}: {error}"))?;
    }
    report::conditions(&bench.options, versions)
}

impl Bench {
    fn probatum(&self) -> Result<Agent<'_>> {
        Agent::new(Kind::Probatum, &self.options, &self.model)
    }

    /// The large project, and its size in words.
    fn large(&self) -> Result<(PathBuf, String)> {
        let files = self.options.size(FILES);
        Ok((project::large(files)?, format!("{files} files")))
    }

    /// A Probatum that has worked in the project before.
    fn at_home_in(&self, project: &Path) -> Result<Agent<'_>> {
        let probatum = self.probatum()?;
        probatum.work_and_probe(project, 1, Watch::Time)?;
        Ok(probatum)
    }

    fn turns(&self) -> Result<()> {
        let (project, many) = (project::empty()?, self.options.size(1000));
        let [mut early, mut late, mut stored_few, mut stored_many] = <[Samples; 4]>::default();
        for _ in 0..self.options.rounds {
            let (short, long) = (self.probatum()?, self.probatum()?);
            short.work_and_probe(project.path(), many / 10, Watch::Time)?;
            let turns = long.work_and_probe(project.path(), many, Watch::Time)?.turns;
            early.times(&turns[5..15]);
            late.times(&turns[many - 10..]);
            stored_few.bytes(bytes_in(&short.state())?);
            stored_many.bytes(bytes_in(&long.state())?);
        }
        let measure = format!("Shell turns {} to {many}", many - 9);
        judge(&measure, &late, "Turns 6 to 15", &early, Target::AtMost(2.0));
        let (measure, other) =
            (format!("Stored after {many} turns"), format!("After {}", many / 10));
        judge(&measure, &stored_many, &other, &stored_few, LINEAR);
        Ok(())
    }

    fn large_turn(&self) -> Result<()> {
        let ((large, size), empty) = (self.large()?, project::empty()?);
        let projects = [&large, empty.path()];
        let agents = [self.at_home_in(projects[0])?, self.at_home_in(projects[1])?];
        let mut turns = <[Samples; 2]>::default();
        for _ in 0..self.options.rounds {
            for ((probatum, project), turns) in agents.iter().zip(projects).zip(&mut turns) {
                turns.times(&probatum.work_and_probe(project, 30, Watch::Time)?.turns);
            }
        }
        let measure = format!("A shell turn in {size}");
        judge(&measure, &turns[0], "An empty project", &turns[1], Target::AtMost(2.0));
        Ok(())
    }

    fn first_start(&self) -> Result<()> {
        let ((large, size), empty) = (self.large()?, project::empty()?);
        let [mut request, mut usual, mut snapshot, mut hashing] = <[Samples; 4]>::default();
        let files = files_in(&large)?;
        // Warms the page cache.
        time_hashing(&files)?;
        for _ in 0..self.options.rounds {
            hashing.time(time_hashing(&files)?);
            // What the last round wrote and removed must not slow this one's first commits.
            rustix::fs::sync();
            usual.time(
                self.probatum()?.work_and_probe(empty.path(), 1, Watch::Time)?.to_first_request,
            );
            rustix::fs::sync();
            let run = self.probatum()?.work_and_probe(&large, 1, Watch::Time)?;
            request.time(run.to_first_request);
            snapshot.time(run.first_event("tree_observed")?.0);
        }
        let measure = format!("A first start in {size}, to the first request");
        judge(&measure, &request, "An empty project", &usual, LEVEL);
        let measure = format!("A first start in {size}, to the snapshot");
        let other =
            format!("Reading and hashing {} MB on one thread", bytes_in(&large)? / 1_000_000);
        judge(&measure, &snapshot, &other, &hashing, Target::AtMost(3.0));
        Ok(())
    }

    fn second_start(&self) -> Result<()> {
        let (large, size) = self.large()?;
        let [mut known, mut status] = <[Samples; 2]>::default();
        let git_status = || process::run(&mut project::git(&large, &["status"]), Watch::Time);
        let probatum = self.at_home_in(&large)?;
        // Refreshes git's index.
        git_status()?;
        for _ in 0..self.options.rounds {
            known.time(
                probatum.work_and_probe(&large, 1, Watch::Time)?.first_event("tree_observed")?.0,
            );
            status.time(git_status()?.took);
        }
        let measure = format!("A second start in {size}, to the tree being known");
        judge(&measure, &known, "`git status`", &status, Target::AtMost(2.0));
        Ok(())
    }

    fn grep(&self) -> Result<()> {
        let (large, size) = self.large()?;
        let (probatum, pattern) = (self.at_home_in(&large)?, format!(r"{NEEDLE} \d+"));
        let [mut ours, mut ripgrep] = <[Samples; 2]>::default();
        for _ in 0..self.options.rounds {
            let mut rg = process::command("rg");
            let found =
                process::run(rg.args(["-n", &pattern, "."]).current_dir(&large), Watch::Time)?;
            ripgrep.time(found.took);
            let (arguments, prints) = (json!({ "pattern": pattern }), NEEDLE.to_owned());
            // The shell turn waits for the first tree, so that the search has the machine to itself.
            let run = probatum.work(
                &large,
                1,
                vec![Call { tool: "grep", arguments, prints }],
                Watch::Time,
            )?;
            let counts = [found.lines.len(), run.last_result.matches(NEEDLE).count()];
            if counts != [NEEDLES; 2] {
                return Err(format!("rg and grep found {counts:?} of {NEEDLES} lines").into());
            }
            let time_of = |kind| {
                let event = run.events(kind).find(|(_, event)| event["tool"] == "grep");
                event.and_then(|(_, event)| event["time_ms"].as_u64()).ok_or("no grep is on record")
            };
            ours.time(Duration::from_millis(time_of("call_finished")? - time_of("call_started")?));
        }
        judge(&format!("`grep` over {size}"), &ours, "ripgrep, as a process", &ripgrep, LEVEL);
        Ok(())
    }

    fn output(&self) -> Result<()> {
        let (project, megabytes) = (project::empty()?, self.options.size(1000));
        let [mut peak, mut limit] = <[Samples; 2]>::default();
        limit.bytes(100 << 20);
        let script = format!(
            "yes 'a line of a log, of about the usual length' | head -c {megabytes}MB && echo $((6 * 7)) at last"
        );
        for _ in 0..self.options.rounds {
            let probatum = self.probatum()?;
            let mut call = probatum.shell(&script, "42 at last".to_owned());
            call.arguments["wait_secs"] = 600.into();
            peak.bytes(
                probatum.work(project.path(), 0, vec![call], Watch::Memory)?.process.peak_bytes,
            );
        }
        let measure = format!("Peak memory while a command prints {megabytes} MB");
        judge(&measure, &peak, "The limit", &limit, Target::Below);
        Ok(())
    }

    fn history(&self) -> Result<()> {
        let (project, many) = (project::empty()?, self.options.size(10_000));
        let project = project.path();
        let agents = [self.after_reads(project, many)?, self.after_reads(project, many / 10)?];
        let mut times = <[[Samples; 3]; 2]>::default();
        for _ in 0..self.options.rounds {
            for (probatum, [resume, export, verify]) in agents.iter().zip(&mut times) {
                let proof = probatum.home().join("proof").display().to_string();
                let took = |args| process::run(&mut probatum.command(project, args)?, Watch::Time);
                resume.time(
                    probatum
                        .play(project, &["resume", "last", "Go on."], &[], Watch::Time)?
                        .process
                        .took,
                );
                let (exporting, verifying) = (["export", "last", "-o", &proof], ["verify", &proof]);
                export.time(took(&exporting)?.took);
                verify.time(took(&verifying)?.took);
                fs::remove_file(&proof)?;
            }
        }
        for ((name, long), short) in
            ["Resume", "Export", "Verify"].iter().zip(&times[0]).zip(&times[1])
        {
            judge(
                &format!("{name} of {many} calls"),
                long,
                &format!("Of {}", many / 10),
                short,
                LINEAR,
            );
        }
        Ok(())
    }

    /// A Probatum with one proven run, in which each call read another line of a file.
    fn after_reads(&self, project: &Path, calls: usize) -> Result<Agent<'_>> {
        const IN_A_TURN: usize = 50;
        let text = |line| format!("This is line {line}.");
        let lines = (1..=self.options.size(10_000)).map(|line| text(line) + "\n");
        fs::write(project.join("lines"), String::from_iter(lines))?;
        let read = |line| Call {
            tool: "read",
            arguments: json!({ "path": "lines", "start_line": line, "limit": 1 }),
            prints: text(line),
        };
        let turn = |first| (first..first + IN_A_TURN).map(read).collect();
        let turns = Vec::from_iter((1..=calls).step_by(IN_A_TURN).map(turn));
        let probatum = self.probatum()?;
        probatum.play(project, &["run", "--check=true", "Read."], &turns, Watch::Time)?;
        Ok(probatum)
    }
}

fn bytes_in(directory: &Path) -> Result<u64> {
    files_in(directory)?.iter().map(|file| Ok(fs::metadata(file)?.len())).sum()
}

fn time_hashing(files: &[PathBuf]) -> Result<Duration> {
    let started = Instant::now();
    for file in files {
        hint::black_box(Sha256::digest(fs::read(file)?));
    }
    Ok(started.elapsed())
}
