//! `run_code`: a script's calls, its limits, and what is left of one that was cut short.

use std::fs;
use std::os::fd::AsFd;

use probatum_testkit::{Answer, ModelServer};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use serde_json::{Value, json};

use crate::world::{FULL, KEY, Live, World, assert_has, bash, done, serve};

pub(crate) fn cell(source: &str) -> Answer {
    Answer::call("run_code", json!({ "source": source }))
}

/// Each call that a failed cell lists, as its tool and its ending.
fn calls(result: &Value) -> Vec<String> {
    let line = |call: &Value| format!("{} {}", call["tool"], call["ending"]).replace('"', "");
    result["calls"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
pub(crate) fn assert_failed(result: &Value, kind: &str, message: &str) {
    assert_eq!(result["error_kind"], kind, "{result}");
    assert_has(result["message"].as_str().unwrap(), message);
}

#[test]
fn one_cell_does_the_work_of_many_calls_and_each_is_recorded_with_its_parent() {
    let world = World::with(&[("a.txt", "old a"), ("b.txt", "old b")]);
    let source = r#"
        const { paths } = await tools.find({ pattern: "*.txt" });
        const files = await Promise.all(paths.map((path) => tools.read({ path })));
        for (const path of paths) await tools.edit({ path, old_text: "old", new_text: "new" });
        const missing = await tools.read({ path: "nosuch" });
        const { exit_code } = await tools.bash({ command: "exit 3" });
        console.log("read", files.length, { missing: missing.error_kind });
        return { before: files.map((file) => file.content), exit_code };"#;
    let played =
        world.play(&[FULL, &["--check", "grep -q new b.txt"]].concat(), [cell(source), done()]);
    played.assert_proven();
    let expected = json!({
        "ok": true,
        "result": { "before": ["old a", "old b"], "exit_code": 3 },
        "log": "read 2 {\"missing\":\"not_found\"}\n",
    });
    assert_eq!(played.results(), [expected]);
    let requested = played.events_of("call_requested");
    let parent = json!({ "parent": requested[0]["call_id"] });
    let nested = requested.iter().filter(|call| call["caller"] == parent);
    let nested: Vec<_> = nested.map(|call| call["tool"].as_str().unwrap()).collect();
    assert_eq!(nested, ["find", "read", "read", "edit", "edit", "read", "bash"]);
    assert_eq!(played.events_of("call_finished").len(), requested.len());

    assert_eq!(world.probatum(&["undo", "last"]).code, 0);
    assert_eq!(world.read("a.txt"), "old a");
}

#[test]
fn values_come_back_as_json() {
    let results = World::new().call([
        cell("return [new Map([['a', 1]]), new Set([2]), 3n, '😀'.slice(0, 1), new Error('e')]"),
        cell("\u{feff}total = 1; // sloppy, and no return\r\n"),
        cell("return tools.ls()"),
        cell("try { await Promise.reject(1) } catch { return 'caught' }"),
    ]);
    assert_eq!(results[0]["result"], json!([{ "a": 1 }, [2], "3", "\u{fffd}", "Error: e"]));
    assert_eq!(results[1], json!({ "ok": true }));
    assert_eq!(results[2]["result"], json!({ "ok": true, "entries": [] }));
    assert_eq!(results[3]["result"], "caught");
}

#[test]
fn an_error_names_its_line_and_what_was_done_before_it() {
    let world = World::new();
    let results = world.call([
        cell("await tools.write({path: 'a', content: 'x'});\r\nconsole.log('so far');\r\nnull.x"),
        cell("await tools.write({path: 'b', content: 'x'});\nlet = = 1;"),
        cell("await tools.ls();\nif (true) {"),
        cell("await tools.ls();\n\nawait tools.raed({path: 'a'})"),
        cell("await tools.run_code({source: '1'})"),
        cell("[1].forEach(async () => {\n  throw new RangeError('unawaited');\n}); return 1"),
        cell("await new Promise(() => {})"),
        cell("return { listing: tools.ls() }"),
        cell("const a = {}; a.a = a; return a"),
        cell("const f = () => f() + 1;\nf()"),
        cell("throw { code: 7 }"),
        cell("await tools.write({path: 'c', content: '😀'.slice(0, 1)})"),
        cell("let a = []; for (let i = 0; i < 126; i++) a = [a]; return a"),
    ]);
    let messages = [
        "line 3: TypeError",
        "line 2: SyntaxError",
        "line 2: SyntaxError",
        "line 3: TypeError: a script has no tool `raed`; there are: read, ls",
        "no tool `run_code`",
        "line 2: RangeError: unawaited",
        "nothing will settle",
        "await it first",
        "circular",
        "line 1: RangeError",
        r#"{"code":7}"#,
        "line 1: the arguments of write cannot be sent",
        "its result cannot be sent",
    ];
    for (result, message) in results.iter().zip(messages) {
        assert_failed(result, "script_failed", message);
    }
    assert_eq!(
        (calls(&results[0]), &results[0]["log"]),
        (vec!["write ok".into()], &json!("so far\n"))
    );
    assert_eq!(
        results.map(|result| result["state_changed"] == true)[..4],
        [true, false, false, false]
    );
    assert!(world.has("a") && !world.has("b") && !world.has("c"));
}

#[test]
fn a_bad_source_is_refused() {
    for result in World::new().call([cell(" \n"), cell("'\0'"), cell(&"1;".repeat(70_000))]) {
        assert_failed(&result, "invalid_arguments", "the source");
    }
}

#[test]
fn a_script_has_nothing_but_the_tools() {
    let world = World::with(&[("key.txt", KEY)]).var("MY_API_KEY", KEY);
    let [names, import, secret] = world.call([
        cell("return ['require', 'process', 'std', 'os', 'fetch', 'setTimeout'].filter((name) => name in globalThis)"),
        cell("await import('os')"),
        cell("return [...(await tools.read({path: 'key.txt'})).content].reverse().join('')"),
    ]);
    assert_eq!(names["result"], json!([]));
    assert_failed(&import, "script_failed", "could not load module");
    assert_eq!(secret["result"], "]deksam:mutaborp[");
}

#[test]
fn time_is_limited() {
    let [result] = World::new().call([cell("console.log('begun'); /(a+)+b/.test('a'.repeat(99))")]);
    assert_failed(&result, "timeout", "over 5 seconds");
    assert_eq!(result["log"], "begun\n");
}

#[test]
fn memory_calls_and_sizes_are_limited() {
    let [memory, in_pieces, many, large, huge, log] = World::new().call([
        cell("new ArrayBuffer(1e8)"),
        cell("globalThis.kept = []; for (;;) kept.push(new Uint8Array(2000))"),
        cell("for (;;) await tools.ls()"),
        cell("return 'é'.repeat(20000)"),
        cell("globalThis.JSON = null; console.log('x'.repeat(17 << 20))"),
        cell("for (let i = 0; i < 1000; i++) console.log('é'.repeat(50)); return 1"),
    ]);
    assert_failed(&memory, "too_large", "64 MiB");
    assert_failed(&in_pieces, "too_large", "64 MiB");
    assert_failed(&many, "too_large", "200 calls");
    assert_eq!(calls(&many).len(), 200);
    assert_failed(&large, "too_large", "returned 40002 bytes");
    assert_eq!(huge["error_kind"], "too_large");
    let (kept, omitted) = (log["log"].as_str().unwrap().len(), &log["log_bytes_omitted"]);
    assert_eq!((kept, omitted, &log["result"]), (8191, &json!(101_000 - 8191), &json!(1)));
}

#[test]
fn only_this_runs_own_session_id_is_dropped() {
    let world = World::new();
    let run = world.play(&[], [done()]).result["run_id"].clone();
    let source = format!(
        "return [await tools.ls({{session_id: {run}}}), await tools.ls({{session_id: 'other'}})]"
    );
    let server = serve([cell(&source), done()]);
    let played = world.resume(&server, &["again", "--base-url", &server.base_url()]);
    let result = &played.results()[0]["result"];
    assert_eq!(result[0]["ok"], true);
    assert_failed(&result[1], "invalid_arguments", "session_id");
}

const PAST_A_REFUSAL: &str = "await tools.write({path: 'before', content: ''});
    try { await tools.bash({command: 'touch refused'}) } catch {}
    await tools.write({path: 'after', content: ''})";

#[test]
fn a_denial_ends_the_cell_and_pauses_the_run() {
    let world = World::new().configured("permissions: {deny: ['bash(touch *)']}");
    let server = serve([cell(PAST_A_REFUSAL), done()]);
    world.against(&server, FULL).assert_ended("paused", "denied", 2);
    let result = &world.resume(&server, &[]).results()[0];
    assert_failed(result, "denied", "line 2: ");
    assert_failed(result, "denied", "the rule `bash(touch *)` denies it");
    assert_eq!(calls(result), ["write ok", "bash denied"]);
    assert_eq!(result["state_changed"], true);
    assert!(world.has("before") && !world.has("refused") && !world.has("after"));
}

#[test]
fn a_call_that_needs_approval_ends_the_cell_and_can_then_be_made_directly() {
    let world = World::new();
    let played =
        world.play(&["--permission", "assisted"], [cell(PAST_A_REFUSAL), bash("touch refused")]);
    played.assert_ended("paused", "approval_required", 2);
    assert_eq!(played.result["pending"].as_array().unwrap().len(), 1);
    let result = &played.results()[0];
    assert_failed(result, "approval_required", "Make it directly");
    assert_eq!(
        result["stopped_at"],
        json!({ "tool": "bash", "arguments": { "command": "touch refused" } })
    );
    assert_eq!(calls(result), ["write ok"]);
    assert!(!world.has("refused") && !world.has("after"));
}

#[test]
fn a_scripts_calls_count_against_the_budget() {
    let world = World::new().configured("runtime: {maxToolCalls: 2}");
    let played = world.play(FULL, [cell(PAST_A_REFUSAL), done()]);
    played.assert_ended("budget_exceeded", "max_tool_calls", 3);
    assert_eq!(played.endings(), ["ok", "budget_exceeded", "budget_exceeded"]);
    assert!(world.has("before") && !world.has("refused"));
}

#[test]
fn the_same_failing_cell_is_no_progress() {
    let played = World::new().converse(FULL, |_| cell("await tools.ls(); throw 1"));
    assert_eq!(played.result["reason"], "no_progress");
}

#[test]
fn a_script_may_overlap_jobs_stop_one_and_finish() {
    let world = World::new();
    let source = "const slow = await tools.bash({command: 'sleep 300', wait_secs: 0});
        const quick = await tools.bash({command: 'touch made', wait_secs: 0});
        await tools.job_wait({job_ids: [quick.job_id]});
        await tools.job_stop({job_id: slow.job_id});
        await tools.job_wait({job_ids: [slow.job_id]});
        await tools.finish({summary: 'Made.'})";
    let played = world.play(&[FULL, &["--check", "test -f made"]].concat(), [cell(source)]);
    played.assert_proven();
    assert_eq!(played.result["text"], "Made.");
}

/// A run whose cell has made one call and now spins, and the cell's process.
fn spinning(world: &World, server: &ModelServer) -> (Live, Pid) {
    let mut live = Live::start(&mut world.run_command(server, FULL));
    live.wait_for("call_finished");
    let engine = live.children().into_iter().find(|pid| status(*pid).contains("probatum-script"));
    (live, engine.unwrap())
}

fn status(pid: Pid) -> String {
    fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default()
}

const SPIN: &str = "await tools.bash({command: 'echo once >>log'}); for (;;);";

#[test]
fn an_interrupt_ends_a_spinning_cell() {
    let (world, server) = (World::new().var("MY_API_KEY", KEY), serve([cell(SPIN)]));
    let (live, engine) = spinning(&world, &server);
    let filters = |pid| {
        status(pid)
            .lines()
            .find_map(|line| line.strip_prefix("Seccomp_filters:\t")?.parse::<u32>().ok())
    };
    assert!(filters(engine) > filters(rustix::process::getpid()));
    // Only root may read it, since the process closes itself to its own user.
    assert!(fs::read(format!("/proc/{engine}/environ")).unwrap_or_default().is_empty());
    live.signal(Signal::INT);
    let played = live.finish(&server);
    played.assert_ended("aborted", "aborted", 130);
    assert_eq!(played.endings(), ["ok", "interrupted"]);
    assert_eq!(status(engine), "");
}

#[test]
fn a_killed_cell_dies_with_its_parent_and_is_not_run_again() {
    let (world, server) = (World::new(), serve([cell(SPIN), done()]));
    let (live, engine) = spinning(&world, &server);
    let ended = pidfd_open(engine, PidfdFlags::empty()).unwrap();
    // Stopped, it cannot end by its own limit.
    rustix::process::kill_process(engine, Signal::STOP).unwrap();
    live.kill();
    poll(&mut [PollFd::new(&ended.as_fd(), PollFlags::IN)], None).unwrap();

    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    let result = &played.results()[0];
    assert_failed(result, "interrupted", "repeat none of them");
    assert_eq!((calls(result), &result["state_changed"]), (vec!["bash ok".into()], &json!(true)));
    assert_eq!(world.read("log"), "once\n");
}

#[test]
fn a_kill_during_a_nested_command_leaves_its_job_to_be_joined() {
    let world = World::new();
    world.shell("mkfifo gate");
    let source = "await tools.write({path: 'first', content: ''});
        await tools.bash({command: 'echo once >>log; cat gate; echo late'});
        await tools.write({path: 'never', content: ''})";
    let server =
        serve([cell(source), Answer::call("job_wait", json!({ "job_ids": ["j1"] })), done()]);
    let live = Live::start(&mut world.run_command(&server, FULL));
    let held = world.hold("gate");
    live.kill();
    drop(held);

    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    let results = played.results();
    assert_eq!(calls(&results[0]), ["write ok", "bash interrupted"]);
    assert_eq!(results[0]["calls"][1]["job_id"], "j1");
    assert_eq!(results[1]["jobs"][0]["stdout"], "late\n");
    assert_eq!((world.read("log").as_str(), world.has("never")), ("once\n", false));
}
