//! For each outcome, one example gives the same events and result through the command line and both SDKs.

use std::sync::mpsc;

use probatum_testkit::{Answer, Api, ModelServer};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Sdk;
use crate::acceptance::door::flags;
use crate::world::*;

/// What differs between any two runs.
const VOLATILE: [&str; 5] = ["run_id", "time_ms", "prev", "duration_ms", "surroundings"];
const OPENING: &str = "run_started tree_observed system_prompt message_sent step_started";
const CHECK: &str = "grep -q new f";

struct Example {
    options: Value,
    /// By the number of the turn.
    model: fn(usize) -> Answer,
    /// It is interrupted once the model has the first request.
    is_aborted: bool,
}

fn steady(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !VOLATILE.contains(&name.as_str()));
            fields.values_mut().for_each(steady);
        }
        Value::Array(items) => items.iter_mut().for_each(steady),
        // JavaScript has one kind of number.
        Value::Number(number) => *value = number.as_f64().into(),
        _ => {}
    }
}

impl Example {
    fn new(options: Value, model: fn(usize) -> Answer) -> Self {
        Self { options, model, is_aborted: false }
    }

    /// `golden` is the types of the events after [`OPENING`].
    #[track_caller]
    fn assert_tells(self, outcome: &str, golden: &str) {
        let (world, (asked, requests), model) =
            (World::new().configured("runtime: {maxRepairs: 0}"), mpsc::channel(), self.model);
        let server = ModelServer::with(Api::OpenaiCompletions, move |request| {
            asked.send(()).ok();
            let turn = request.tool_results().len();
            // The server would count its ids on from one run to the next.
            model(turn).with_call_id(&format!("call{turn}"))
        });
        let mut options = self.options;
        (options["model"], options["base_url"]) = ("mock/model".into(), server.base_url().into());
        let mut headless = world.command(&["run", "do the task"]);
        headless.args(flags(&options));
        let through = |sdk: Sdk| sdk.call(&world, "run", &json!(["do the task"]), &options);

        let [cli, python, typescript] = [headless, through(Sdk::Python), through(Sdk::Typescript)]
            .map(|mut command| {
                world.write("f", "old\n");
                requests.try_iter().for_each(drop);
                let live = Live::start(&mut command);
                if self.is_aborted {
                    requests.recv().unwrap();
                    live.signal(Signal::INT);
                }
                let Played { mut events, result, .. } = live.finish(&server);
                events.retain(|event| event["type"] != "text");
                events.push(result);
                events.iter_mut().for_each(steady);
                events
            });
        let types: Vec<_> = cli.iter().map(|event| event["type"].as_str().unwrap()).collect();
        assert_eq!(types.join(" "), format!("{OPENING} {golden} result"));
        assert_eq!(cli.last().unwrap()["outcome"], outcome);
        for sdk in [python, typescript] {
            cli.iter().zip(&sdk).for_each(|(expected, told)| assert_eq!(told, expected));
            assert_eq!(sdk.len(), cli.len());
        }
    }
}

fn mends(turn: usize) -> Answer {
    if turn == 0 { edit("f", "old", "new") } else { done() }
}

#[test]
fn succeeded() {
    Example::new(json!({ "permission": "full", "checks": [CHECK] }), mends)
        .assert_tells("succeeded", "model_replied call_requested check_started \
         call_started tree_observed call_finished \
         model_replied call_requested call_started check_started job_started job_finished check_finished \
         check_finished tests_compared code_inspected verdict_reached call_finished run_finished");
}

#[test]
fn failed() {
    Example::new(json!({ "checks": [CHECK] }), |_| done()).assert_tells("failed", "model_replied call_requested call_started check_started job_started job_finished check_finished \
         verdict_reached call_finished message_sent run_finished");
}

#[test]
fn paused() {
    Example::new(json!({}), mends).assert_tells(
        "paused",
        "model_replied call_requested approval_requested verdict_reached run_finished",
    );
}

#[test]
fn aborted() {
    Example { is_aborted: true, ..Example::new(json!({}), |_| Answer::stall()) }
        .assert_tells("aborted", "verdict_reached run_finished");
}

#[test]
fn timeout() {
    Example::new(json!({ "timeout": 2 }), |_| Answer::stall())
        .assert_tells("timeout", "verdict_reached run_finished");
}

#[test]
fn budget_exceeded() {
    Example::new(json!({ "max_turns": 1 }), |_| read("f")).assert_tells(
        "budget_exceeded",
        "model_replied call_requested call_started call_finished verdict_reached run_finished",
    );
}
