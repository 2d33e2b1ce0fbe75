//! Sees one script through as a person would: resumes, approves, reconciles, and in the end takes it all back.

use std::fmt;
use std::process::Command;

use fastrand::Rng;
use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use serde_json::Value;

use super::checker::{self, Ledger, Verdict};
use super::files::Files;
use super::killer::{Killer, Points, RESTORING, SETTLING, Strikes, WORKING};
use super::script::{Effect, HIDDEN_CHECK, REPOSITORY, Script, Step, answer_a_delegate};
use super::tally::Tally;
use super::workflow;
use crate::world::{BACKENDS, Said, World};

/// A trial that needs more is going round in circles.
pub(super) const MOST_ATTEMPTS: usize = 100;
const EVENTS_SHOWN: usize = 60;

pub(super) struct Trial {
    script: Script,
    server: ModelServer,
    killer: Killer,
    world: World,
    ledger: Ledger,
    /// Decides what the person does. Without it, they always finish the run, and undo it once.
    whim: Option<Rng>,
    /// The files that the person has saved.
    notes: Vec<String>,
    diary: Vec<String>,
}

impl Trial {
    pub(super) fn new(script: Script, strikes: Strikes) -> Self {
        // Each check that is killed costs a repair.
        let world = World::new().configured(if script.is_in_workflow {
            workflow::CONFIG
        } else if script.has_hidden_check {
            HIDDEN_CHECK
        } else {
            "runtime: {maxRepairs: 20}"
        });
        script.lay_out(&world);
        let (model, state) = (script.clone(), world.path("../state"));
        Self {
            script,
            server: ModelServer::with(Api::OpenaiCompletions, move |request| {
                crate::results::look_in(&state);
                answer_another_agent(request).unwrap_or_else(|| model.answer(request))
            }),
            killer: Killer::new(&world, strikes),
            world,
            ledger: Ledger::default(),
            whim: None,
            notes: Vec::new(),
            diary: Vec::new(),
        }
    }

    pub(super) fn seeded(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let script = Script::seeded(seed);
        let script = match seed % 6 {
            0 | 3 => script.for_a_workflow(),
            2 => script.with_a_hidden_check(),
            _ => script,
        };
        let trial = Self::new(script, Strikes::Random(rng.fork()));
        let world = trial.world.on(BACKENDS[rng.usize(..BACKENDS.len())]);
        Self { world, whim: Some(rng), ..trial }
    }

    pub(super) fn dropping(self, write: &str) -> Self {
        self.killer.drop_write(write);
        self
    }

    pub(super) fn run(mut self) -> Result<Tally, Failure> {
        if let Err(violation) = self.play() {
            self.look().ok();
            return Err(Failure { violation, story: self.story() });
        }
        Ok(Tally::of_trial(&self.killer))
    }

    fn play(&mut self) -> Verdict {
        let start = self.files_and_git();
        if self.work()? {
            let (end, requests) = (self.files_and_git(), self.server.requests());
            let histories: Vec<_> = requests
                .iter()
                .filter(|request| answer_another_agent(request).is_none())
                .map(ReceivedRequest::history)
                .collect();
            checker::at_the_end(&self.script.steps, &end, &self.ledger, &histories)?;
            if self.script.is_in_workflow {
                workflow::at_the_end(&end, &self.ledger)?;
            }
            self.waver(&end)?;
        }
        self.restore(&["undo", "last"])?;
        checker::restored(
            &checker::apart_from(&self.notes, self.files_and_git())?,
            &start,
            "undo",
        )?;
        self.look()
    }

    /// Returns false if the person gave the run up after a kill.
    fn work(&mut self) -> Verdict<bool> {
        let mut owes_an_answer = false;
        for _ in 0..MOST_ATTEMPTS {
            let mut command = if self.ledger.events.is_empty() {
                self.world.run_command(&self.server, &self.script.flags)
            } else {
                self.world.command(&["resume", "last"])
            };
            command
                .args(std::mem::take(&mut owes_an_answer).then_some("As you like."))
                .arg("--json");
            let (said, files) = (self.attempt(command, WORKING)?, self.files());
            self.look()?;
            checker::at_any_moment(&self.script.steps, &files, &self.ledger)?;
            let has_succeeded =
                self.ledger.all("run_finished").any(|ending| ending["outcome"] == "succeeded");
            if said.is_some() || has_succeeded {
                checker::at_rest(&self.script.steps, &files)?;
            }
            match said {
                _ if has_succeeded => return Ok(true),
                Some(said) if said.code == 2 => {
                    let result = said.json_lines().pop().unwrap();
                    owes_an_answer = result["reason"] == "question";
                    self.settle(&result)?
                }
                Some(said) => return Err(format!("the run cannot go on: {}", last_words(&said))),
                None if !self.ledger.events.is_empty() && self.one_in(25) => return Ok(false),
                None if self.one_in(3) => self.save_a_note(),
                None => {}
            }
        }
        Err("the run never ends".to_owned())
    }

    fn save_a_note(&mut self) {
        let note = format!("src/note-{}", self.notes.len());
        self.world.write(&note, &note);
        self.notes.push(note);
    }

    /// Answers what a paused run waits for. An answer that a kill loses is asked for again.
    fn settle(&mut self, result: &Value) -> Verdict {
        for pending in
            result["pending"].as_array().unwrap().iter().filter(|it| it["kind"] != "question")
        {
            let call = pending["call_id"].as_str().unwrap();
            let step = self.step_of(call).ok_or_else(|| format!("no step explains {pending}"))?;
            let shows_mark = pending["changed"]
                .as_array()
                .is_some_and(|paths| paths.contains(&step.mark.as_str().into()))
                // A shell that is killed between opening the file and writing to it has done nothing yet.
                && self.world.path(&step.mark).metadata().is_ok_and(|mark| mark.len() > 0);
            let args: &[&str] = match (pending["kind"] == "approval", &step.effect) {
                (true, _) if step.is_refused => &["approve", "last", "--deny"],
                (true, _) => &["approve", "last"],
                (_, Effect::Command { .. }) if !shows_mark => {
                    &["reconcile", "last", call, "--as", "not-run"]
                }
                // Input may still lie unread in the job's pipe, so no evidence shows that it was not sent.
                (_, Effect::Command { .. } | Effect::Input) => {
                    &["reconcile", "last", call, "--as", "committed"]
                }
                _ => return Err(format!("the run should have settled this alone: {pending}")),
            };
            match self.attempt(self.world.command(args), SETTLING)? {
                Some(said) if said.code != 0 => return Err(last_words(&said)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Goes back and forth between the end of the run and earlier moments.
    fn waver(&mut self, end: &Files) -> Verdict {
        let Some(whim) = &mut self.whim else { return Ok(()) };
        let (way, index) = (whim.u8(..4), whim.usize(..self.script.steps.len()));
        let call = self.ledger.call_of(index).as_str().unwrap().to_owned();
        match way {
            0 => return Ok(()),
            // Whether or not this undo gets to its end, a redo follows.
            1 => drop(self.attempt(self.world.command(&["undo", "last"]), RESTORING)?),
            _ => {
                self.restore(&["undo", "last", "--to", &call])?;
                checker::taken_back(&self.script.steps[index..], &self.files())?;
            }
        }
        if way < 3 {
            self.restore(&["redo", "last"])?;
            checker::restored(&self.files_and_git(), end, "redo")?;
        }
        Ok(())
    }

    /// Gives the same command until it is not killed.
    fn restore(&mut self, args: &[&str]) -> Verdict {
        for _ in 0..MOST_ATTEMPTS {
            match self.attempt(self.world.command(args), RESTORING)? {
                Some(said) if said.code == 0 || said.err.contains("no undo") => return Ok(()),
                Some(said)
                    if args.contains(&"--to") && self.lacks_only_a_large_file_in_mid_job(&said) =>
                {
                    return Ok(());
                }
                Some(said) => return Err(format!("{args:?} failed: {}{}", said.out, said.err)),
                None => {}
            }
        }
        Err(format!("{args:?} never ends"))
    }

    /// A large file is kept as it was before a job, and not as it was when a call began beside that job.
    fn lacks_only_a_large_file_in_mid_job(&self, said: &Said) -> bool {
        let lost = Vec::from_iter(said.out.lines().filter(|line| line.contains("was not kept")));
        self.script.writes_a_large_file_in_the_background()
            && said.out.starts_with("✗ Incomplete")
            && !lost.is_empty()
            && lost.iter().all(|line| line.contains(".big"))
    }

    fn attempt(&mut self, command: Command, at: Points) -> Verdict<Option<Said>> {
        let words: Vec<_> = command.get_args().map(|word| word.display().to_string()).collect();
        let said = self.killer.run(command, at);
        let ending = said.as_ref().map(|said| said.as_ref().map(|said| said.code));
        self.diary.push(format!("probatum {}: {ending:?}", words.join(" ")));
        said
    }

    /// A run that was killed before its first event has no ledger.
    fn look(&mut self) -> Verdict {
        self.ledger.update(self.world.probatum(&["show", "last", "--json"]).out)
    }

    fn files(&self) -> Files {
        Files::under(&self.world.project)
    }

    /// For when no job is at work.
    fn files_and_git(&self) -> Files {
        match self.world.has(REPOSITORY) {
            true => self.files().with_git(REPOSITORY, self.world.git_state(REPOSITORY)),
            false => self.files(),
        }
    }

    fn step_of(&self, call: &str) -> Option<&Step> {
        let mut steps = self.script.steps.iter().enumerate();
        steps.find(|(index, _)| self.ledger.call_of(*index) == call).map(|(_, step)| step)
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.whim.as_mut().is_some_and(|whim| whim.u8(..times) == 0)
    }

    fn story(&self) -> String {
        let brief = |event: &Value| {
            let keys =
                ["seq", "type", "call_id", "job_id", "author", "error_kind", "reason", "target"];
            let values =
                keys.iter().filter_map(|key| event.get(key)).filter(|value| !value.is_null());
            values.map(|value| value.to_string().replace('"', "") + " ").collect()
        };
        let events = &self.ledger.events[self.ledger.events.len().saturating_sub(EVENTS_SHOWN)..];
        let events: Vec<String> = events.iter().map(brief).collect();
        let kills = self.killer.kills().join(", ");
        format!("{}\n\n{}\nKills: {kills}", events.join("\n"), self.diary.join("\n"))
    }
}

/// `None` for a request of the script's own agent.
fn answer_another_agent(request: &ReceivedRequest) -> Option<Answer> {
    workflow::answer(request).or_else(|| answer_a_delegate(request))
}

pub(super) fn last_words(said: &Said) -> String {
    format!("exit code {}: {}{}", said.code, said.out.lines().last().unwrap_or_default(), said.err)
}

#[derive(Debug)]
pub(super) struct Failure {
    pub violation: String,
    pub story: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\nViolation: {}", self.story, self.violation)
    }
}
