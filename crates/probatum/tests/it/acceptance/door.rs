//! The ways into the product, behind one interface. Options are given as the SDKs take them.

use probatum_testkit::{Answer, ModelServer, ReceivedRequest};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::chat::screen::Chat;
use crate::sdks::Sdk;
use crate::world::*;

pub(super) const PROMPT: &str = "do the task";

#[derive(Clone, Copy)]
pub(crate) enum Door {
    Chat,
    Headless,
    Sdk(Sdk),
}

/// A run at work.
pub(super) struct Visit<'a> {
    world: &'a World,
    server: &'a ModelServer,
    front: Front,
}

enum Front {
    Chat(Box<Chat>),
    Headless(Live),
    Sdk(Live),
}

/// A run's record, and all that its user was shown.
pub(super) struct Ended {
    pub events: Vec<Value>,
    pub shown: String,
    pub requests: Vec<ReceivedRequest>,
}

pub(crate) fn flags(options: &Value) -> Vec<String> {
    let flag = |(name, value): (&String, &Value)| match value {
        _ if name == "asks" => vec![],
        Value::Array(checks) => {
            checks.iter().map(|check| format!("--check={}", check.as_str().unwrap())).collect()
        }
        Value::Bool(true) => vec![format!("--{}", name.replace('_', "-"))],
        _ => vec![format!("--{}={}", name.replace('_', "-"), value.to_string().trim_matches('"'))],
    };
    options.as_object().unwrap().iter().flat_map(flag).collect()
}

pub(super) fn full() -> Value {
    json!({ "permission": "full" })
}

fn chat(world: &World, server: &ModelServer, options: &Value) -> Box<Chat> {
    let mut command = world.chat_command(server, &[]);
    Box::new(Chat::start(command.args(flags(options)), 50, 200))
}

impl Door {
    pub(super) fn start<'a>(
        self,
        world: &'a World,
        server: &'a ModelServer,
        mut options: Value,
    ) -> Visit<'a> {
        let front = match self {
            Self::Chat => {
                let mut chat = chat(world, server, &options);
                chat.enter(PROMPT);
                Front::Chat(chat)
            }
            Self::Headless => {
                Front::Headless(Live::start(world.run_command(server, &[]).args(flags(&options))))
            }
            Self::Sdk(sdk) => {
                (options["model"], options["base_url"]) =
                    ("mock/model".into(), server.base_url().into());
                Front::Sdk(Live::start(&mut sdk.call(world, "run", &json!([PROMPT]), &options)))
            }
        };
        Visit { world, server, front }
    }

    pub(super) fn play(
        self,
        world: &World,
        options: Value,
        answers: impl IntoIterator<Item = Answer>,
    ) -> Ended {
        self.start(world, &serve(answers), options).end()
    }

    /// Takes the latest run up again, under its recorded terms.
    pub(super) fn resume<'a>(self, world: &'a World, server: &'a ModelServer) -> Visit<'a> {
        let front = match self {
            Self::Chat => {
                let mut chat = chat(world, server, &json!({}));
                chat.ask("/resume last");
                chat.enter("/resume");
                Front::Chat(chat)
            }
            Self::Headless => Front::Headless(Live::start(&mut world.command(&["resume", "last"]))),
            Self::Sdk(sdk) => Front::Sdk(Live::start(&mut sdk.call(
                world,
                "resume",
                &json!(["last", null]),
                &json!({}),
            ))),
        };
        Visit { world, server, front }
    }

    /// Undoes the latest run. Returns whether any file was restored, and what the user was told.
    pub(super) fn undo(self, world: &World, options: &Value) -> (bool, String) {
        let mut command = match self {
            Self::Chat => {
                let mut chat = chat(world, &serve([]), &json!({}));
                chat.ask("/resume last");
                let shown =
                    chat.ask(["/undo all".to_owned(), flags(options).concat()].join(" ").trim());
                chat.exit();
                return (shown.contains("Undone"), shown);
            }
            Self::Headless => {
                let mut command = world.command(&["undo", "last", "--json"]);
                command.args(flags(options));
                command
            }
            Self::Sdk(sdk) => sdk.call(world, "undo", &json!(["last"]), options),
        };
        let said = Said::from(command.output().unwrap());
        (said.json_lines()[0]["applied"].as_bool().unwrap(), said.out)
    }
}

impl Visit<'_> {
    /// Waits for an approval, and returns what is shown of it.
    pub(super) fn question(&mut self) -> String {
        match &mut self.front {
            Front::Chat(chat) => chat.rest(),
            Front::Headless(live) => live.wait_for("result")["pending"].to_string(),
            Front::Sdk(live) => live.wait_for("question").to_string(),
        }
    }

    pub(super) fn approve(mut self) -> Self {
        match &mut self.front {
            Front::Chat(chat) => chat.enter("y"),
            Front::Sdk(live) => live.tell("yes"),
            Front::Headless(live) => {
                live.wait();
                self.world.json(&["approve", "last"], 0);
                return Door::Headless.resume(self.world, self.server);
            }
        }
        self
    }

    pub(super) fn abort(&mut self) {
        match &mut self.front {
            Front::Chat(chat) => chat.press("\x1b"),
            Front::Headless(live) | Front::Sdk(live) => live.signal(Signal::INT),
        }
    }

    /// Kills the runtime's process, with no chance to tidy up.
    pub(super) fn kill(self) {
        match self.front {
            Front::Chat(chat) => {
                chat.terminal.signal(Signal::KILL);
                chat.terminal.finish();
            }
            Front::Headless(live) => live.kill(),
            Front::Sdk(mut live) => {
                let [worker] = live.children()[..] else { panic!("not one child") };
                let run = live.wait_for("run_started")["run_id"].clone();
                kill_process(worker, Signal::KILL).unwrap();
                let error = live.wait_for("error");
                assert_eq!(error["run_id"], run);
                assert_has(&error["message"], "the worker was killed by");
                live.wait();
            }
        }
    }

    /// What the door says of the outcome must be what the ledger does.
    pub(super) fn end(self) -> Ended {
        let ledger = || self.world.probatum(&["show", "last", "--json"]).json_lines();
        let (events, shown) = match self.front {
            Front::Chat(mut chat) => {
                chat.rest();
                let shown = chat.text();
                chat.exit();
                let events = ledger();
                let finished = events.last().unwrap();
                // An answer that changed nothing speaks for itself.
                let has_acted = events
                    .iter()
                    .any(|event| event["type"] == "job_started" || event["author"] == "run");
                if has_acted || finished["outcome"] != "succeeded" {
                    assert_has(&shown, &headline(finished));
                }
                (events, shown)
            }
            Front::Headless(live) | Front::Sdk(live) => {
                let (result, events) = (live.finish(self.server).result, ledger());
                for field in ["outcome", "reason", "verdict"] {
                    assert_eq!(result[field], events.last().unwrap()[field]);
                }
                (events, result.to_string())
            }
        };
        Ended { events, shown, requests: self.server.requests() }
    }
}

fn headline(finished: &Value) -> String {
    let outcome = match finished["outcome"].as_str().unwrap() {
        "succeeded" => "Succeeded",
        "failed" => "Failed",
        "paused" => "Paused",
        "aborted" => "Aborted",
        "timeout" => "Timed out",
        _ => "Over budget",
    };
    format!("{outcome}, {}", finished["verdict"].as_str().unwrap())
}

impl Ended {
    /// The outcome, the reason and the verdict.
    #[track_caller]
    pub(super) fn assert_is(&self, expected: [&str; 3]) {
        let finished = self.events.last().unwrap();
        assert_eq!(
            ["outcome", "reason", "verdict"].map(|field| &finished[field]),
            expected,
            "{finished}"
        );
    }

    /// One field of each event of a kind.
    pub(super) fn each(&self, kind: &str, field: &str) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["type"] == kind)
            .map(|event| &event[field])
            .collect()
    }

    /// How each call ended: `ok`, or its kind of error.
    pub(super) fn endings(&self) -> Vec<&str> {
        self.each("call_finished", "error_kind")
            .iter()
            .map(|kind| kind.as_str().unwrap_or("ok"))
            .collect()
    }

    /// The tool results in the model's last request.
    pub(super) fn results(&self) -> Vec<Value> {
        results_in(self.requests.last().unwrap())
    }
}
