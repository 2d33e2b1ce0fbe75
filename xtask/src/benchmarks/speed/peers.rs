//! Probatum beside Codex, pi and a bare sandbox. They take turns, so that noise falls on all alike.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::fs::{Advice, fadvise};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::agent::{Agent, Kind, peer};
use super::model::Model;
use super::process::{self, SAMPLE_EVERY, Watch, first_line};
use super::report::{self, Samples, Target, judge};
use super::{Options, project};
use crate::Result;

const KINDS: [Kind; 3] = [Kind::Probatum, Kind::Codex, Kind::Pi];
const TURNS: usize = 100;
const LARGE_FILES: usize = 50_000;
const STARTS_IN_A_ROUND: usize = 4;

#[derive(Default)]
struct Measures {
    first_start: Samples,
    start: Samples,
    first_turn: Samples,
    turn: Samples,
    whole_run: Samples,
    memory: Samples,
}

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let options = Options::parse(args, &["start", "turn", "denied-turn", "memory"])?;
    let (model, project) = (Model::start()?, project::empty()?);
    let (project, turns) = (project.path(), options.size(TURNS));
    let (mut measures, mut floor) = (KINDS.map(|_| Measures::default()), Samples::default());
    let mut denied_turn = Samples::default();
    [options.binary.clone(), peer("")?].iter().try_for_each(|path| evict(path))?;
    // This also brings each program into the page cache again.
    let versions = versions(&options, &model, project)?;

    for round in 0..options.rounds {
        eprintln!("round {} of {}", round + 1, options.rounds);
        for index in (0..KINDS.len()).map(|place| (place + round) % KINDS.len()) {
            measures[index].take(
                &Agent::new(KINDS[index], &options, &model)?,
                project,
                &options,
            )?;
            if options.wants("turn") {
                (0..turns / 2).try_for_each(|_| bare_spawn(project).map(|it| floor.time(it)))?;
            }
        }
        if options.wants("denied-turn") {
            denied_turn.times(&turns_under_a_deny_rule(&options, &model)?);
        }
    }

    print_measures(&measures, &options);
    print_targets(&measures, &floor, &options);
    if options.wants("denied-turn") {
        let measure =
            format!("A shell turn in {} files, with a deny rule", options.size(LARGE_FILES));
        let [_, codex, pi] = &measures;
        judge(
            &measure,
            &denied_turn,
            "Codex, in an empty project",
            &codex.turn,
            Target::OneIn(8.0),
        );
        judge(&measure, &denied_turn, "pi, in an empty project", &pi.turn, Target::Below);
    }
    report::conditions(&options, versions)?;
    println!(
        "- A turn runs from the model's reply to the arrival of the next whole request. Its command \
         rewrites a file and prints a line, and both were checked for every turn.\n\
         - In every run, a write outside the project failed under Probatum and Codex, and worked under pi.\n\
         - Memory is the peak sum of PSS over an agent and all its descendants, detached ones too, \
         sampled with pauses of {SAMPLE_EVERY:?} in runs that are not timed."
    );
    Ok(())
}

impl Measures {
    fn take(&mut self, agent: &Agent, project: &Path, options: &Options) -> Result<()> {
        let start =
            || agent.work_and_probe(project, 1, Watch::Time).map(|run| run.to_first_request);
        self.first_start.time(start()?);
        if options.wants("start") {
            (0..STARTS_IN_A_ROUND).try_for_each(|_| start().map(|it| self.start.time(it)))?;
        }
        if options.wants("turn") || options.wants("denied-turn") {
            let run = agent.work_and_probe(project, options.size(TURNS), Watch::Time)?;
            self.first_turn.time(run.turns[0]);
            self.turn.times(&run.turns);
            self.whole_run.time(run.process.took);
        }
        if options.wants("memory") {
            let run = agent.work_and_probe(project, options.size(TURNS), Watch::Memory)?;
            self.memory.bytes(run.process.peak_bytes);
        }
        Ok(())
    }
}

fn turns_under_a_deny_rule(options: &Options, model: &Model) -> Result<Vec<Duration>> {
    let project = project::large(options.size(LARGE_FILES))?;
    let probatum = Agent::new(Kind::Probatum, options, model)?;
    let config = probatum.state().join("config.yaml");
    let mut settings: Value = serde_json::from_slice(&fs::read(&config)?)?;
    settings["permissions"]["deny"] = json!(["read(file-7.txt)"]);
    fs::write(config, settings.to_string())?;
    // What the first snapshot writes must not slow the turns that are timed.
    let is_hidden = "cat package-0/module-0/file-7.txt || echo it is $((1 + 1)) hidden";
    probatum.work(
        &project,
        1,
        vec![probatum.shell(is_hidden, "it is 2 hidden".to_owned())],
        Watch::Time,
    )?;
    rustix::fs::sync();
    Ok(probatum.work_and_probe(&project, options.size(TURNS), Watch::Time)?.turns)
}

/// The least that a new sandbox for each command can cost.
fn bare_spawn(project: &Path) -> Result<Duration> {
    let mut bwrap = process::command("bwrap");
    bwrap.args(["--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    bwrap.arg("--bind").args([project, project]).args(["bash", "-c", "true"]).stdout(Stdio::null());
    let started = Instant::now();
    if !bwrap.status()?.success() {
        return Err("a bare bubblewrap spawn failed".into());
    }
    Ok(started.elapsed())
}

fn versions(options: &Options, model: &Model, project: &Path) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for kind in KINDS {
        let agent = Agent::new(kind, options, model)?;
        let run = agent.work_and_probe(project, 1, Watch::Time)?;
        let version = first_line(&mut agent.command(project, &["--version"])?)?;
        match kind {
            Kind::Probatum
                if run.first_event("run_started")?.1["sandbox"]["backend"] != "bubblewrap" =>
            {
                return Err("Probatum's sandbox is not bubblewrap here, as the floor's is".into());
            }
            Kind::Probatum => {}
            Kind::Codex => versions.push(version),
            Kind::Pi => versions.push(format!("pi {version}")),
        }
    }
    versions.push(format!("Node {}", report::version(peer("node/bin/node")?)?));
    Ok(versions)
}

fn print_measures(measures: &[Measures; 3], options: &Options) {
    let row = |wanted: &str, name: &str, pick: fn(&Measures) -> &Samples| {
        if options.wants(wanted) {
            let [probatum, codex, pi] = measures.each_ref().map(pick);
            println!("| {name} | {probatum} | {codex} | {pi} |");
        }
    };
    let turns = options.size(TURNS);
    println!("| Measure | Probatum, sandboxed | Codex, sandboxed | pi, no sandbox |");
    println!("|---|---|---|---|");
    row("start", "Start to first model request", |it| &it.start);
    row("start", "The same, with no earlier state", |it| &it.first_start);
    row("turn", "A shell turn", |it| &it.turn);
    row("turn", "A run's first shell turn", |it| &it.first_turn);
    row("turn", &format!("A run of {turns} turns, from start to exit"), |it| &it.whole_run);
    row("memory", &format!("Peak memory over {turns} turns"), |it| &it.memory);
    println!();
}

fn print_targets([ours, codex, pi]: &[Measures; 3], floor: &Samples, options: &Options) {
    report::targets_heading();
    if options.wants("start") {
        judge(
            "Start to first model request",
            &ours.start,
            "Codex",
            &codex.start,
            Target::OneIn(10.0),
        );
    }
    if options.wants("turn") {
        judge("A shell turn", &ours.turn, "Codex", &codex.turn, Target::OneIn(8.0));
        judge("A shell turn", &ours.turn, "pi", &pi.turn, Target::Below);
        judge("A shell turn", &ours.turn, "A bare bubblewrap spawn", floor, Target::AtMost(2.0));
    }
    if options.wants("memory") {
        let codex_is_smaller = codex.memory.median() < pi.memory.median();
        let (name, smaller) = if codex_is_smaller { ("Codex", codex) } else { ("pi", pi) };
        judge("Peak memory", &ours.memory, name, &smaller.memory, Target::OneIn(5.0));
    }
}

/// A file that was just written lies in the page cache in large pieces, which count whole in a process's memory. So
/// every program is read from the disk, as it is on a user's machine.
fn evict(path: &Path) -> Result<()> {
    for entry in WalkDir::new(path).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let file = File::open(entry.path())?;
        file.sync_data()?;
        fadvise(file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}
