//! `probatum worker`, spoken to line by line, as a client in any language would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use probatum_testkit::{Answer, ModelServer};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::*;

struct Worker {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    fn bare(world: &World) -> Self {
        let mut child = world
            .command(&["worker"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn offering(world: &World, tools: &[Value]) -> Self {
        let mut worker = Self::bare(world);
        let hello =
            worker.ask("initialize", json!({ "protocol": 1, "tools": tools, "approves": true }));
        assert_eq!(hello["result"]["version"], env!("CARGO_PKG_VERSION"));
        worker
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n"));
    }

    /// The next message that is no event.
    fn next(&mut self) -> Value {
        let mut messages =
            self.lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["method"] != "event").unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": method, "method": method, "params": params }));
        self.next()
    }

    fn run(&mut self, server: &ModelServer, permission: &str) -> Value {
        let options = json!({ "model": "mock/model", "base_url": server.base_url(), "permission": permission });
        self.ask("run", json!({ "prompt": "do the task", "options": options }))
    }

    fn reply(&mut self, request: &Value, result: Value) -> Value {
        self.send(json!({ "id": request["id"], "result": result }));
        self.next()
    }

    /// Closes its input, and returns its last answer.
    fn leave(mut self) -> Value {
        self.child.stdin.take();
        let last =
            std::iter::repeat_with(|| self.next()).find(|it| it["method"] != "cancel").unwrap();
        assert!(self.child.wait().unwrap().success());
        last
    }
}

fn function(name: &str, effect: &str) -> Value {
    json!({ "name": name, "description": "Does it.", "parameters": { "type": "object" }, "effects": [effect] })
}

fn calling(name: &str) -> Answer {
    Answer::call(name, json!({}))
}

#[track_caller]
fn assert_fault(answer: &Value, code: i32, cause: &str) {
    assert_eq!(answer["error"]["code"], code, "{answer}");
    assert_has(&answer["error"]["message"], cause);
}

#[test]
fn another_protocol_is_refused_before_anything_else_is_read() {
    let world = World::new();
    let mut worker = Worker::bare(&world);
    assert_fault(
        &worker.ask("initialize", json!({ "protocol": 2, "novel": true })),
        -32000,
        "protocol 1, and the client 2",
    );
    assert_fault(&worker.ask("run", json!({ "prompt": "go" })), -32001, "`initialize` first");
    assert_eq!(world.json(&["runs"], 0), json!([]));
}

#[test]
fn a_bad_request_is_named_and_starts_no_run() {
    let world = World::new();
    let mut worker = Worker::offering(&world, &[]);
    let run = |options| json!({ "prompt": "go", "options": options });
    let cases = [
        ("fly", json!({}), -32601, "no method `fly`"),
        ("run", json!({}), -32602, "missing field `prompt`"),
        ("run", run(json!({ "check": ["true"] })), -32602, "unknown field `check`"),
        (
            "run",
            run(json!({ "permission": "all" })),
            -32602,
            "options.permission: unknown variant `all`",
        ),
        ("run", json!({ "prompt": " " }), 64, "the prompt is empty"),
        ("run", json!({ "prompt": "x".repeat(2 << 20) }), 64, "over 1 MiB"),
        ("run", run(json!({ "timeout": -1 })), 64, "not a number of seconds"),
        (
            "run",
            run(json!({ "read_only": true, "checks": ["true"] })),
            64,
            "contradicts --read-only",
        ),
        ("run", run(json!({ "read_only": true, "worktree": true })), 64, "needs no worktree"),
        ("resume", json!({ "run": "last" }), 64, "no run"),
        (
            "resume",
            json!({ "run": "last", "options": { "checks": [] } }),
            -32602,
            "unknown field `checks`",
        ),
        ("verify", json!({ "proof": "last", "options": { "key": "k" } }), 64, "key: "),
        ("eval", json!({ "options": { "jobs": 0 } }), 64, "1 to 256"),
    ];
    for (method, params, code, cause) in cases {
        assert_fault(&worker.ask(method, params), code, cause);
    }
    assert_eq!(world.json(&["runs"], 0), json!([]));
}

#[test]
fn a_function_is_held_to_the_rules_of_a_configs_tool() {
    let world = World::new();
    let with = |field: &str, value| {
        let mut declared = function("f", "read");
        declared[field] = value;
        vec![declared]
    };
    let cases = [
        (with("name", json!("bash")), "built-in tool"),
        (with("name", json!("a b")), "starts with a letter"),
        (with("effects", json!([])), "declares no effect"),
        (with("parameters", json!({ "type": "array" })), "arguments are an object"),
        (with("timeout", json!(0)), "above 0 seconds"),
        (vec![function("f", "read"), function("F", "read")], "another tool"),
    ];
    for (tools, cause) in cases {
        assert_fault(&Worker::offering(&world, &tools).run(&serve([]), "full"), 64, cause);
    }
}

#[test]
fn malformed_lines_are_answered_and_the_run_goes_on() {
    let (world, server) = (World::new(), serve([calling("f"), done()]));
    let mut worker = Worker::offering(&world, &[function("f", "read")]);
    let call = worker.run(&server, "ask");
    let too_long = [vec![b'x'; 17 << 20], b"\n".into()].concat();
    let lines: [(&[u8], _, _); 6] = [
        (b"{\"cut\n", -32700, "not JSON"),
        (b"\xff\n", -32700, "not JSON"),
        (b"[]\n", -32600, "not one JSON-RPC"),
        (b"{\"id\":1,\"result\":1}\n", -32600, "not one JSON-RPC"),
        (&too_long, -32600, "at most 16777216 bytes"),
        (b"\xef\xbb\xbf\r\n\n{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"undo\",\"params\":{\"run\":\"last\"}}\r\n", -32002, "one request at a time"),
    ];
    for (line, code, cause) in lines {
        worker.write(line);
        assert_fault(&worker.next(), code, cause);
    }
    assert_eq!(worker.reply(&call, json!({ "n": 1 }))["result"]["outcome"], "succeeded");
    assert_eq!(results_in(&server.requests()[1]), [json!({ "ok": true, "data": { "n": 1 } })]);
    assert_eq!(worker.ask("undo", json!({ "run": "last" }))["result"]["files"], json!([]));
}

#[test]
fn a_function_passes_the_gate_and_its_changes_can_be_undone() {
    let world = World::new().configured("permissions: {deny: [bash]}");
    let server = serve([calling("save"), calling("spawn")]);
    let mut worker =
        Worker::offering(&world, &[function("save", "write"), function("spawn", "process")]);
    let question = worker.run(&server, "ask");
    assert_eq!(
        (&question["method"], &question["params"]["places"]),
        (&json!("approval"), &json!("the tool save"))
    );

    let call = worker.reply(&question, json!("once"));
    let recorded = world.probatum(&["show", "last", "--json"]).json_lines().pop().unwrap();
    assert_eq!(
        (&recorded["type"], &recorded["call_id"]),
        (&json!("call_started"), &call["params"]["call_id"])
    );
    assert_eq!(call["params"]["project"], json!(world.project));
    world.write("saved", "");
    let result = &worker.reply(&call, Value::Null)["result"];
    assert_eq!((&result["reason"], &result["changed"]), (&json!("denied"), &json!(["saved"])));
    world.json(&["undo", "last"], 0);
    assert!(!world.has("saved"));
}

#[test]
fn a_config_can_name_a_function_in_its_rules() {
    let (world, server) =
        (World::with(&[("../rules.yaml", "permissions: {deny: [f]}")]), serve([calling("f")]));
    let options =
        json!({ "model": "mock/model", "base_url": server.base_url(), "config": "../rules.yaml" });
    let answer = Worker::offering(&world, &[function("f", "read")])
        .ask("run", json!({ "prompt": "go", "options": options }));
    assert_eq!(answer["result"]["reason"], "denied");
}

#[test]
fn an_answer_that_is_not_understood_approves_nothing() {
    let world = World::new();
    for answer in [json!(true), json!("yes"), Value::Null] {
        let (mut worker, server) = (Worker::offering(&world, &[]), serve([write("f", "")]));
        let question = worker.run(&server, "ask");
        assert_eq!(worker.reply(&question, answer)["result"]["reason"], "approval_required");
    }
    assert!(!world.has("f"));
}

#[test]
fn a_late_function_is_cancelled_and_its_reply_dropped() {
    let (world, server) = (World::new(), serve([calling("slow"), calling("f"), done()]));
    let mut slow = function("slow", "write");
    slow["timeout"] = json!(0.01);
    let mut worker = Worker::offering(&world, &[slow, function("f", "read")]);
    let late = worker.run(&server, "full");
    assert_eq!(
        worker.next(),
        json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": late["id"] } })
    );
    let call = worker.next();
    worker.send(json!({ "id": late["id"], "result": "late" }));
    assert_eq!(worker.reply(&call, json!("timely"))["result"]["outcome"], "succeeded");
    let results = results_in(&server.requests()[2]);
    assert_eq!([&results[0]["error_kind"], &results[1]["content"]], ["timeout", "timely"]);
    assert_has(&results[0]["message"], "may have taken effect");
}

#[test]
fn an_effect_that_is_cut_short_by_an_abort_or_by_leaving_is_unknown() {
    for (effect, aborts) in [("write", false), ("network", false), ("write", true)] {
        let world = World::new().configured("permissions: {network: allow}");
        let (server, tools) = (serve([calling("act"), done()]), [function("act", effect)]);
        let mut worker = Worker::offering(&world, &tools);
        let call_id = worker.run(&server, "full")["params"]["call_id"].clone();
        if aborts {
            worker.send(json!({ "method": "abort" }));
        }
        let result = worker.leave()["result"].take();
        assert_eq!(
            [&result["outcome"], &result["pending"][0]["kind"]],
            ["aborted", "unknown_effect"]
        );

        world.probatum(&["resume", "last"]).assert_refused("has the function `act`");
        let (mut worker, last) = (Worker::offering(&world, &tools), json!({ "run": "last" }));
        assert_eq!(worker.ask("resume", last.clone())["result"]["reason"], "unknown_effect");
        worker
            .ask("reconcile", json!({ "run": "last", "call_id": call_id, "finding": "committed" }));
        assert_eq!(worker.ask("resume", last)["result"]["outcome"], "succeeded");
    }
}

#[test]
fn a_read_only_run_is_offered_no_function_that_could_change_the_project() {
    let (world, server) = (World::new(), serve([done()]));
    let effects = ["read", "write", "process", "network", "external"];
    let tools = effects.map(|effect| function(&format!("own_{effect}"), effect));
    let options =
        json!({ "model": "mock/model", "base_url": server.base_url(), "read_only": true });
    Worker::offering(&world, &tools).ask("run", json!({ "prompt": "go", "options": options }));
    let mut offered = server.requests()[0].tool_names();
    offered.retain(|name| name.starts_with("own_"));
    assert_eq!(offered, ["own_read", "own_network"]);
}

#[test]
fn a_closed_input_or_a_signal_aborts_the_run_in_good_order() {
    for is_signalled in [false, true] {
        let (world, server) = (World::new(), serve([write("f", ""), done()]));
        let mut worker = Worker::offering(&world, &[]);
        assert_eq!(worker.run(&server, "ask")["method"], "approval");
        if is_signalled {
            kill_process(Pid::from_child(&worker.child), Signal::TERM).unwrap();
            assert_eq!(worker.next()["method"], "cancel");
        }
        let outcome = worker.leave()["result"]["outcome"].clone();
        assert_eq!((outcome, world.has("f")), (json!("aborted"), false));
    }
}

#[test]
fn a_proof_never_goes_into_the_protocols_stream() {
    let world = World::new();
    let mut worker = Worker::offering(&world, &[]);
    worker.run(&serve([done()]), "ask");
    assert_eq!(
        worker.ask("export", json!({ "run": "last", "path": "-" }))["result"]["verdict"],
        "unproven"
    );
    assert_has(world.read("-"), "payloadType");
}
