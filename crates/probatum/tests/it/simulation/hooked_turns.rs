//! Plays another agent's turns, and kills the hooks that it calls. Every turn must still be undone in the end.

use std::fs::File;

use fastrand::Rng;
use serde_json::{Value, json};

use super::checker::{self, Ledger, Verdict};
use super::files::Files;
use super::killer::{IN_A_HOOK, Killer, Points, RESTORING, Strikes, WORKING};
use super::person::{Failure, MOST_ATTEMPTS, last_words};
use super::tally::Tally;
use crate::accidents::{ACCIDENTS, LARGE_FILE, PROJECT};
use crate::world::{BACKENDS, Said, World};

pub(super) struct HookedTurns {
    killer: Killer,
    world: World,
    rng: Rng,
    diary: Vec<String>,
}

impl HookedTurns {
    pub(super) fn seeded(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let world = World::new().on(BACKENDS[rng.usize(..BACKENDS.len())]);
        let world = world.configured("checks: [{command: test -f src/one}]");
        world.shell(&format!("{PROJECT} {LARGE_FILE}"));
        Self {
            killer: Killer::new(&world, Strikes::Random(rng.fork())),
            world,
            rng,
            diary: Vec::new(),
        }
    }

    pub(super) fn run(mut self) -> Result<Tally, Failure> {
        self.play().map(|()| Tally::of_trial(&self.killer)).map_err(|violation| {
            let story =
                format!("{}\nKills: {}", self.diary.join("\n"), self.killer.kills().join(", "));
            Failure { violation, story }
        })
    }

    fn play(&mut self) -> Verdict {
        let start = self.files();
        for turn in 0..self.rng.usize(1..4) {
            self.hook("UserPromptSubmit", IN_A_HOOK)?;
            // Nothing could be kept from a tool that works after this hook has died, so the agent calls it again.
            (0..MOST_ATTEMPTS)
                .find_map(|_| self.hook("PreToolUse", IN_A_HOOK).transpose())
                .ok_or("it never ends")??;
            let accident = ACCIDENTS[self.rng.usize(..ACCIDENTS.len())];
            self.diary.push(accident.to_owned());
            self.world
                .shell(&format!("echo {turn} >> turns; ({accident}) >/dev/null 2>&1 || true"));
            self.hook("PostToolUse", IN_A_HOOK)?;
            // An interrupt fires no hook.
            if self.rng.u8(..5) > 0 {
                self.hook("Stop", WORKING)?;
            }
        }
        self.undo_every_turn()?;
        checker::restored(&self.files(), &start, "undo")
    }

    /// `None` if it was killed. Killed or not, a hook changes nothing in the project.
    fn hook(&mut self, name: &str, at: Points) -> Verdict<Option<()>> {
        let event = json!({ "hook_event_name": name, "session_id": "one", "cwd": self.world.project, "prompt": "go" });
        self.world.write("../event", event.to_string());
        let (before, mut command) = (self.files(), self.world.command(&["hook", "run", "claude"]));
        command.stdin(File::open(self.world.path("../event")).unwrap());
        let said = self.killer.run(command, at)?;
        self.diary.push(format!("{name}: {:?}", said.as_ref().map(|it| it.out.trim())));
        checker::restored(&self.files(), &before, name)?;
        let is_an_answer =
            |said: &Said| said.code == 0 && serde_json::from_str::<Value>(&said.out).is_ok();
        said.map(|said| if is_an_answer(&said) { Ok(()) } else { Err(last_words(&said)) })
            .transpose()
    }

    fn undo_every_turn(&mut self) -> Verdict {
        for run in self.world.json(&["runs"], 0).as_array().unwrap() {
            let id = run["run_id"].as_str().unwrap();
            let undo =
                |_| self.killer.run(self.world.command(&["undo", id]), RESTORING).transpose();
            let said = (0..MOST_ATTEMPTS).find_map(undo).ok_or("undo never ends")??;
            self.diary.push(format!("undo {id}: {}{}", said.out, said.err));
            if said.code != 0 {
                return Err(last_words(&said));
            }
            Ledger::default().update(self.world.probatum(&["show", id, "--json"]).out)?;
        }
        Ok(())
    }

    fn files(&self) -> Files {
        Files::under(&self.world.project).with_git(".", self.world.git_state("."))
    }
}
