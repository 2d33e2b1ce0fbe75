//! The tools of the MCP servers that a config names. The server is a script of the test's own.

mod confinement;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};

use probatum_testkit::Answer;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::code_mode::{assert_failed, cell};
use crate::world::{FULL, KEY, Live, Said, World, assert_has, assert_lacks, done, serve};

const LOGIN: &str = "dummy-login-0123456789";

pub(crate) fn stdio(mode: &str) -> Value {
    json!({ "command": "python3", "args": ["../server.py", mode], "env": ["DOCS_LOGIN"] })
}

/// `more` holds the config's other keys.
pub(crate) fn with_server(server: Value, mut more: Value) -> World {
    more["mcp"] = json!({ "servers": { "docs": server } });
    World::with(&[("../server.py", include_str!("mcp_client/server.py"))])
        .var("DOCS_LOGIN", LOGIN)
        .configured(&more.to_string())
}

fn allowed(server: Value) -> World {
    with_server(server, json!({ "permissions": { "allow": ["docs"] } }))
}

fn call(tool: &str) -> Answer {
    Answer::call(&format!("docs__{tool}"), json!({}))
}

/// What the server has been through.
pub(crate) fn log(world: &World) -> String {
    let files = WalkDir::new(world.path("../")).into_iter().flatten();
    let logs = files.filter(|file| file.file_name() == "server.log");
    String::from_iter(logs.map(|log| fs::read_to_string(log.path()).unwrap()))
        .trim()
        .replace('\n', " ")
}

fn run_to_the_end(world: &World) -> Said {
    world.run_command(&serve([done()]), &[]).output().unwrap().into()
}

#[test]
fn a_servers_tools_are_named_by_it_and_called_with_or_without_a_handshake() {
    for (mode, course) in [("handshake", "started"), ("stateless", "started closed started")] {
        let world = allowed(stdio(mode));
        let add = |n| Answer::call("docs__add_up", json!({ "n": n }));
        let script = cell("return (await tools.docs__echo({a: 1})).data");
        let answers =
            [add(json!("1")), add(json!("one")), call("picture"), call("long"), script, done()];
        let played = world.play(&[], answers);
        played.assert_ended("succeeded", "completed", 0);
        let results = played.results();
        assert_eq!(
            results[0],
            json!({ "ok": true, "content": "One more.", "data": { "sum": 2 } }),
            "{mode}"
        );
        assert_failed(&results[1], "invalid_arguments", "arguments/n: ");
        assert_eq!(results[2]["content"], "[image not shown]");
        assert_eq!(results[3]["omitted_bytes"], 40_000 - 32_768);
        assert_eq!(results[4]["result"], json!({ "a": 1 }));
        assert_eq!(log(&world), format!("{course} add.up picture long echo closed"));

        let names = played.requests[0].tool_names();
        assert!(names.iter().all(|name| name.len() <= 64 && *name != "docs__broken"));
        assert_eq!(names.iter().filter(|name| name.starts_with("docs__")).count(), 15);
    }
    assert_has(
        run_to_the_end(&allowed(stdio("handshake"))).err,
        "without docs__broken, whose schema",
    );
}

#[test]
fn a_call_is_external_unless_the_config_says_otherwise() {
    let permissions = json!({ "permissions": { "network": "allow", "allow": ["docs__echo"] } });
    let world = with_server(stdio("handshake"), permissions);
    let played = world.play(FULL, [call("echo"), call("long")]);
    played.assert_ended("paused", "approval_required", 2);
    assert_eq!(played.events_of("call_started")[0]["effects"], json!(["network", "external"]));
    assert_eq!(log(&world), "started echo closed");
    assert_eq!(
        world.json(&["undo", "last"], 0)["not_covered"]["external"][0]["tool"],
        "docs__echo"
    );

    let mut reader = stdio("handshake");
    reader["effect"] = json!({ "operations": ["read"] });
    let world = with_server(reader, json!({ "permissions": { "deny": ["docs__long"] } }));
    let played = world.play(&["--read-only"], [call("echo"), call("long")]);
    assert_eq!(played.endings(), ["ok", "denied"]);
}

#[test]
fn a_server_gets_only_the_secrets_that_are_named_for_it_and_commands_get_none() {
    let config = json!({
        "provider": { "id": "mock", "apiKeyEnv": "ODDLY_NAMED" },
        "permissions": { "allow": ["docs"] },
    });
    let world = with_server(stdio("handshake"), config)
        .var("ODDLY_NAMED", KEY)
        .var("OTHER_TOKEN", KEY)
        .var("PLAIN", "1");
    let [server, command] = world.call([call("env"), crate::world::bash("env")]);
    let names = &server["data"]["names"];
    assert_has(names, "PLAIN");
    assert_lacks(names, "ODDLY_NAMED");
    assert_lacks(names, "OTHER_TOKEN");
    assert_eq!(
        (&server["data"]["own"], &server["data"]["state"]),
        (&json!("[probatum:masked]"), &json!(false))
    );
    assert_lacks(command, "DOCS_LOGIN");
}

#[test]
fn a_crash_a_hang_or_a_flood_fails_that_call_alone() {
    let mut server = stdio("handshake");
    server["timeoutMs"] = 3000.into();
    let world = allowed(server);
    let tools = ["crash", "hang", "flood", "spew", "noisy", "refuse", "fail", "echo"];
    let [crash, hang, flood, spew, noisy, refuse, fail, echo] = world.call(tools.map(call));
    assert_failed(
        &crash,
        "remote_failed",
        "may have taken effect, but the server ended with exit code 3\nTraceback",
    );
    assert_failed(&hang, "timeout", "3s");
    assert_failed(&flood, "too_large", "4 MiB");
    assert_eq!(spew["error_kind"], "timeout");
    assert_eq!(
        (&refuse["content"], &fail["content"]),
        (&json!("not today"), &json!("no such order"))
    );
    assert_eq!(
        [&noisy, &refuse, &fail, &echo].map(|result| result["ok"] == true),
        [true, false, false, true]
    );
    let course = "started crash started hang started flood closed started spew started noisy fail echo closed";
    assert_eq!(log(&world), course);
}

/// The server's and its children's, each of which becomes readable when its process ends.
fn processes_of_server(world: &World) -> Vec<OwnedFd> {
    let is_ours = |process: &fs::DirEntry| {
        let line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == world.project)
            && (line.starts_with(b"python3\0") || line.starts_with(b"sleep\0"))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().filter(is_ours);
    let pids = processes.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    pids.map(|pid| pidfd_open(pid, PidfdFlags::empty()).unwrap()).collect()
}

#[test]
fn a_server_and_its_children_end_with_the_run() {
    let world = allowed(stdio("handshake"));
    let [result] = world.call([call("spawn")]);
    assert_eq!((&result["ok"], processes_of_server(&world).len()), (&json!(true), 0));
}

#[test]
fn after_a_kill_the_server_is_gone_and_its_call_is_never_replayed() {
    let mut writer = stdio("handshake");
    writer["effect"] = json!({ "operations": ["write", "external"] });
    let world = allowed(writer);
    world.shell("mkfifo ../gate");
    let server = serve([call("spawn"), call("wait"), done()]);
    let live = Live::start(&mut world.run_command(&server, &[]));
    let _held = world.hold("../gate");
    let processes = processes_of_server(&world);
    assert_eq!(processes.len(), 2);
    live.kill();
    for process in processes {
        poll(&mut [PollFd::new(&process, PollFlags::IN)], None).unwrap();
    }

    world.resume(&server, &[]).assert_ended("paused", "unknown_effect", 2);
    assert_eq!(world.probatum(&["reconcile", "last", "c2", "--as", "committed"]).code, 0);
    let played = world.resume(&server, &[]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.result["changed"], json!(["half-done"]));
    assert_eq!(log(&world).matches("wait").count(), 1);
}

#[test]
fn an_interrupt_ends_a_call() {
    let world = allowed(stdio("handshake"));
    world.shell("mkfifo ../gate");
    let server = serve([call("wait")]);
    let live = Live::start(&mut world.run_command(&server, &[]));
    let _held = world.hold("../gate");
    live.signal(Signal::INT);
    let played = live.finish(&server);
    played.assert_ended("aborted", "aborted", 130);
    assert_eq!(played.endings(), ["interrupted"]);
}

#[test]
fn a_server_that_nobody_could_use_is_not_started() {
    let configs = [
        json!({ "permissions": { "deny": ["docs"] } }),
        json!({ "permissions": { "network": "deny" } }),
        json!({ "agents": { "main": { "tools": [{ "id": "read" }] }, "idle": {} } }),
    ];
    for config in configs {
        let world = with_server(stdio("handshake"), config);
        assert_eq!((run_to_the_end(&world).code, log(&world).as_str()), (0, ""));
    }
    let world = allowed(stdio("handshake"));
    assert_eq!(world.probatum(&["wrap", "--", "true"]).code, 0);
    world.probatum(&["undo", "last"]);
    assert_eq!(log(&world), "");
}

#[test]
fn a_server_that_cannot_start_is_named_with_its_cause() {
    let servers = [
        (json!({ "command": "no-such-server" }), "no-such-server: command not found"),
        (
            json!({ "command": ["sh", "-c", "echo bad login $DOCS_LOGIN >&2; exit 2"], "env": ["DOCS_LOGIN"] }),
            "exit code 2\nbad login [probatum:masked]",
        ),
        (json!({ "command": "true", "env": ["NOT_THERE"] }), "NOT_THERE is not set"),
    ];
    for (server, cause) in servers {
        let said = run_to_the_end(&allowed(server));
        assert_eq!(said.code, 0);
        assert_has(&said.err, "going on without the MCP server docs: ");
        assert_has(&said.err, cause);
    }
}

#[test]
fn an_agent_has_the_tools_or_the_servers_that_it_names_and_needs_them() {
    let agent = |id: &str| json!({ "agents": { "main": { "tools": [{ "id": id }] } } });
    let offered = |id| {
        with_server(stdio("handshake"), agent(id)).play(&[], [done()]).requests[0]
            .tool_names()
            .len()
    };
    assert_eq!((offered("docs"), offered("docs__echo")), (15, 1));
    run_to_the_end(&with_server(stdio("handshake"), agent("docs__ecoh")))
        .assert_refused("no such tool");
    run_to_the_end(&with_server(json!({ "command": "false" }), agent("docs")))
        .assert_refused("an agent needs the MCP server docs");
}

#[test]
fn under_worktree_a_server_runs_in_the_copy() {
    let world = allowed(json!({ "command": ["sh", "-c", "pwd >&2; exit 1"] }));
    world.write("a", "");
    world.commit_all();
    let said: Said = world.run_command(&serve([done()]), &["--worktree"]).output().unwrap().into();
    assert_has(&said.err, "exit code 1\n/");
    assert_lacks(&said.err, world.project.to_str().unwrap());
}

#[test]
fn a_rule_that_misspells_a_servers_tool_is_refused() {
    let world =
        with_server(stdio("handshake"), json!({ "permissions": { "deny": ["docs__crahs"] } }));
    run_to_the_end(&world).assert_refused(
        "`docs__crahs`, but the MCP server docs has no such tool; it has: docs__echo",
    );
    assert_eq!(world.json(&["runs"], 0), json!([]));
}

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn an_http_server_gets_its_token_and_is_held_to_the_same_bounds() {
    let home = allowed(json!({}));
    let mut command = home.program("python3");
    let mut listening = Listening(
        command
            .args(["../server.py", "http"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let port = BufReader::new(listening.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let server = json!({ "url": format!("http://127.0.0.1:{port}/mcp"), "tokenEnv": "DOCS_LOGIN", "timeoutMs": 3000 });

    let refused = run_to_the_end(&allowed(server.clone()).var("DOCS_LOGIN", "another-login"));
    assert_has(refused.err, "401");
    let [hang, flood, echo, crash, after] =
        allowed(server).call(["hang", "flood", "echo", "crash", "echo"].map(call));
    assert_eq!(hang["error_kind"], "timeout");
    assert_failed(&flood, "too_large", "4 MiB");
    assert_eq!(echo, json!({ "ok": true, "data": {} }));
    assert_eq!([&crash["error_kind"], &after["error_kind"]], ["remote_failed"; 2]);
    assert_eq!(log(&home), "started hang flood echo crash");
}

#[test]
fn schemas_that_a_provider_would_refuse_are_adapted_and_still_hold() {
    let with = |tool: &str, arguments| Answer::call(&format!("docs__{tool}"), arguments);
    let calls = [
        with("either", json!({ "id": "a-b.c" })),
        with("either", json!({ "id": "a b" })),
        with("either", json!({})),
        with("nested", json!({ "user": r#"{"name": "x"}"# })),
        call("bare"),
        done(),
    ];
    let played = allowed(stdio("odd")).play(&[], calls);
    assert_eq!(played.endings()[..5], ["ok", "invalid_arguments", "invalid_arguments", "ok", "ok"]);
    assert_eq!(played.results()[3]["data"], json!({ "user": { "name": "x" } }));
    assert_has(&played.requests[0].body, r#""tags":{"type":"array","items":{}}"#);
}

#[test]
fn a_url_is_reached_through_the_users_proxy_and_a_refused_connection_is_named() {
    let home = with_server(stdio("http"), json!({}));
    let mut command = home.program("python3");
    command.args(["../server.py", "http"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut proxy = command.spawn().unwrap();
    let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = format!("http://127.0.0.1:{port}");
    // An address that is set aside for documentation, and that only the test's proxy is told of.
    let world = allowed(json!({ "url": "http://203.0.113.7/mcp", "tokenEnv": "DOCS_LOGIN" }));
    let played = world.var("http_proxy", &address).play(&[], [call("echo"), done()]);
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
    assert_eq!(played.endings()[0], "ok");

    // Bound and not listening, so it refuses.
    let closed = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::STREAM,
        None,
    )
    .unwrap();
    rustix::net::bind(&closed, &std::net::SocketAddrV4::new(std::net::Ipv4Addr::LOCALHOST, 0))
        .unwrap();
    let address =
        std::net::SocketAddr::try_from(rustix::net::getsockname(&closed).unwrap()).unwrap();
    assert_has(
        run_to_the_end(&allowed(json!({ "url": format!("http://{address}/mcp") }))).err,
        "Connection refused",
    );
}
