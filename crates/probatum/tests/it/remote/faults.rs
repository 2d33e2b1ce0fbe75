//! Links are cut, and the server and the runner killed, in the middle of calls. The host only ever asks again.

use std::io::Write;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::http::Response;
use super::relay::{Fate, Way};
use super::{Chat, Hub, OWNER, Outpost};
use crate::mcp::client::{NEVER, failed, ok};
use crate::world::{FULL, assert_has};

#[derive(Clone, Copy, Debug)]
enum Fault {
    CutLink,
    KillServer,
    KillRunner,
    KillBoth,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    OrderLost,
    /// Wherever the work has got to. For a command, that is while it runs.
    AtWork,
    AnswerLost,
    /// The server has sent the result, and it never arrives.
    ResultLost,
}

struct Scene {
    hub: Hub,
    runner: Outpost,
    chat: Chat,
}

impl Scene {
    fn new() -> Self {
        let hub = Hub::start();
        let runner = hub.runner("laptop");
        Self { chat: hub.chat(OWNER, "laptop", &runner), hub, runner }
    }

    fn strike(&mut self, fault: Fault) {
        let kills_runner = matches!(fault, Fault::KillRunner | Fault::KillBoth);
        if kills_runner {
            self.runner.process.end(Signal::KILL);
        }
        match fault {
            Fault::KillServer | Fault::KillBoth => self.hub.restart(Signal::KILL),
            Fault::CutLink | Fault::KillRunner => self.hub.relay.cut(),
        }
        if kills_runner {
            self.runner.process = self.hub.dial(&self.runner.world, FULL);
        }
    }

    /// Makes the call, with a fault at that moment, and returns the result that the host gets in the end.
    fn call_through(
        &mut self,
        fault: Fault,
        moment: Moment,
        tool: &str,
        arguments: &Value,
    ) -> Value {
        // The link is up once this is answered, so the next message each way is the call's.
        ok(self.chat.call(&self.hub, "ls", json!({})));
        let is_held = moment == Moment::AtWork && tool == "bash";
        let trap = match moment {
            Moment::OrderLost => Some((Way::FromServer, Fate::Lost)),
            Moment::AtWork if !is_held => Some((Way::FromServer, Fate::Delivered)),
            Moment::AnswerLost => Some((Way::ToServer, Fate::Lost)),
            _ => None,
        };
        let sprung = trap.map(|(way, fate)| self.hub.relay.trap(way, fate));
        if is_held {
            self.runner.world.shell("mkfifo gate");
        }
        let mut stream = Some(self.chat.request(&self.hub, tool, arguments.clone()).start());
        sprung.inspect(|sprung| sprung.recv_timeout(NEVER).unwrap());
        let gate =
            is_held.then(|| (self.runner.world.hold("gate"), self.runner.world.shell("rm gate")));
        stream.take_if(|_| moment == Moment::ResultLost).map(Response::on);
        self.strike(fault);
        drop(gate);

        let answered = stream.map(Response::on).filter(|response| response.status != 0);
        let mut result =
            answered.map_or(json!({ "error_kind": "hung_up" }), |response| response.result());
        // On a slow machine, a runner may be given up on before it is back.
        while ["hung_up", "runner_offline"].iter().any(|kind| result["error_kind"] == *kind) {
            result = self.chat.call(&self.hub, tool, arguments.clone());
        }
        result
    }
}

fn survive(seed: u64) {
    let (mut scene, mut random) = (Scene::new(), Rng::with_seed(seed));
    let waiting = ok(scene.chat.call(
        &scene.hub,
        "exec",
        json!({ "argv": ["cat"], "interactive": true, "wait_secs": 0 }),
    ));
    ok(scene.chat.call(&scene.hub, "write", json!({ "path": "edits", "content": "END\n" })));

    let faults = [Fault::CutLink, Fault::KillServer, Fault::KillRunner, Fault::KillBoth];
    let moments = [Moment::OrderLost, Moment::AtWork, Moment::AnswerLost];
    let mut plan =
        Vec::from_iter(faults.iter().flat_map(|fault| moments.map(|moment| (*fault, moment))));
    plan.extend([Fault::KillServer, Fault::KillBoth].map(|fault| (fault, Moment::ResultLost)));
    random.shuffle(&mut plan);
    let (mut commands, mut edits) = (String::new(), String::new());
    for (step, (fault, moment)) in plan.into_iter().enumerate() {
        println!("seed {seed}, step {step}: {fault:?} at {moment:?}");
        let line = format!("step {step}\n");
        if random.bool() {
            let command = format!("echo step {step} | tee -a commands; [ ! -p gate ] || cat gate");
            let result =
                ok(scene.call_through(fault, moment, "bash", &json!({ "command": command })));
            commands += &line;
            assert_eq!(
                (&result["stdout"], &result["job_id"]),
                (&json!(line), &json!(format!("j{}", commands.lines().count() + 1)))
            );
        } else {
            let edit =
                json!({ "path": "edits", "old_text": "END", "new_text": format!("{line}END") });
            assert_has(
                &ok(scene.call_through(fault, moment, "edit", &edit))["diff"],
                &format!("+step {step}"),
            );
            edits += &line;
        }
    }
    assert_eq!(
        [scene.runner.world.read("commands"), scene.runner.world.read("edits")],
        [commands, edits + "END\n"]
    );

    let Scene { hub, chat, .. } = &scene;
    ok(chat.call(
        hub,
        "job_input",
        json!({ "job_id": waiting["job_id"], "data": "still here", "close": true }),
    ));
    assert_eq!(
        chat.call(hub, "job_wait", json!({ "job_ids": [waiting["job_id"]] }))["jobs"][0]["stdout"],
        "still here"
    );
}

#[test]
fn no_effect_happens_twice_and_no_result_is_lost() {
    let first = std::env::var("PROBATUM_SIM_SEED").map_or(1, |seed| seed.parse().unwrap());
    (first..first + 3).for_each(survive);
}

#[test]
fn a_session_is_begun_once_and_finished_once() {
    let mut scene = Scene::new();
    for fault in [Fault::CutLink, Fault::KillBoth] {
        let selector = json!({ "instruction": format!("{fault:?}"), "project": "project" });
        ok(scene.chat.call(&scene.hub, "ls", json!({})));
        let sprung = scene.hub.relay.trap(Way::ToServer, Fate::Lost);
        let first = scene
            .hub
            .request("POST /mcp")
            .bearer(OWNER)
            .tool("work_on_project", selector.clone())
            .start();
        sprung.recv_timeout(NEVER).unwrap();
        scene.strike(fault);
        let first = Some(Response::on(first)).filter(|first| first.status != 0);
        let begun = first.map_or_else(
            || scene.hub.call(OWNER, "work_on_project", selector),
            |first| first.result(),
        );
        scene.chat.session = ok(begun)["session_id"].as_str().unwrap().to_owned();

        ok(scene.call_through(fault, Moment::AnswerLost, "finish", &json!({ "summary": "Done." })));
        assert_eq!(scene.runner.world.recorded("run_finished").len(), 1);
    }
    assert_eq!(scene.runner.world.json(&["runs"], 0).as_array().unwrap().len(), 3);
}

#[test]
fn a_call_whose_result_has_arrived_is_done_again_when_it_is_made_again() {
    let mut scene = Scene::new();
    let count = |scene: &Scene| ok(scene.chat.bash(&scene.hub, "echo >>count; wc -l <count"));
    assert_eq!([count(&scene)["stdout"].take(), count(&scene)["stdout"].take()], ["1\n", "2\n"]);
    scene.hub.restart(Signal::TERM);
    assert_eq!(count(&scene)["stdout"], "3\n");
    // After a crash, nothing says that it arrived.
    scene.hub.restart(Signal::KILL);
    let doubted = count(&scene);
    assert_eq!(doubted["stdout"], "3\n");
    assert_has(&doubted["advice"], "to do it again, make the call once more");
    assert_eq!(count(&scene)["stdout"], "4\n");
}

#[test]
fn a_runner_that_shuts_down_leaves_its_command_for_the_identical_call() {
    let Scene { hub, mut runner, chat } = Scene::new();
    runner.world.shell("mkfifo gate");
    let command = json!({ "command": "echo ran >>count; cat gate" });
    let (first, mut gate) =
        (chat.request(&hub, "bash", command.clone()).start(), runner.world.hold("gate"));
    assert_eq!(runner.process.end(Signal::TERM), Some(0));
    let result = Response::on(first).result();
    assert_eq!(result["state_changed"], true);
    assert_has(failed(result, "runner_offline"), "`laptop` is offline");
    gate.write_all(b"kept").unwrap();
    drop(gate);
    runner.process = hub.dial(&runner.world, FULL);
    assert_eq!(ok(chat.call(&hub, "bash", command))["stdout"], "kept");
    assert_eq!(runner.world.read("count"), "ran\n");
}

#[test]
fn a_transfer_between_runners_outlasts_each_fault() {
    let mut scene = Scene::new();
    let other = scene.hub.runner("builder");
    let there = scene.hub.chat(OWNER, "builder", &other);
    scene.runner.world.shell("head -c 700000 /dev/urandom >big");
    for (name, fault) in [("a", Fault::CutLink), ("b", Fault::KillServer), ("c", Fault::KillRunner)]
    {
        ok(there.call(&scene.hub, "ls", json!({})));
        let transfer = json!({ "source_path": "big", "destination_path": name, "destination_session_id": there.session });
        assert_eq!(
            ok(scene.call_through(fault, Moment::AnswerLost, "transfer_artifact", &transfer))["bytes"],
            700_000
        );
        assert!(other.world.bytes(name) == scene.runner.world.bytes("big"));
    }
    let deliveries = other.world.recorded("call_started");
    assert_eq!(deliveries.iter().filter(|call| call["tool"] == "transfer_artifact").count(), 3);
}

#[test]
fn a_transfer_that_may_have_been_written_waits_for_its_destination() {
    let scene = Scene::new();
    let (hub, mut other) = (&scene.hub, scene.hub.runner("builder"));
    let there = hub.chat(OWNER, "builder", &other);
    scene.runner.world.shell("touch empty; echo text >full");
    other.process.end(Signal::TERM);
    let transfer = |name| {
        let arguments = json!({ "source_path": name, "destination_path": name, "destination_session_id": there.session });
        scene.chat.request(hub, "transfer_artifact", arguments)
    };
    failed(transfer("full").send().result(), "runner_offline");
    // The first order of an empty file is also its last.
    let waiting = transfer("empty").start();
    other.process = hub.dial(&other.world, FULL);
    ok(Response::on(waiting).result());
    assert!(other.world.has("empty") && !other.world.has("full"));
}
