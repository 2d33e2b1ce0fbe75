//! Enrolling, routing, revoking, and what stays on the runner's side.

use std::io::{Read, Write};
use std::process::Stdio;

use probatum_core::Digest;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Hub, OWNER, Process};
use crate::mcp::client::{failed, ok};
use crate::world::{FULL, Said, World, assert_has, assert_lacks};

fn refused(hub: &Hub, world: &World, args: &[&str]) -> Said {
    hub.runner_command(world, args).output().unwrap().into()
}

#[test]
fn each_call_reaches_its_own_runner_and_the_server_keeps_none_of_it() {
    let hub = Hub::start();
    let runners = ["builder", "laptop"].map(|name| (name, hub.runner(name)));
    let listed = ok(hub.call(OWNER, "list_projects", json!({})))["projects"].take();
    for (index, (name, runner)) in runners.iter().enumerate() {
        assert_eq!(
            (&listed[index]["client_id"], &listed[index]["path"]),
            (&json!(name), &json!(runner.world.project))
        );
        // Both directories have the same name, so each goes by its ref.
        let begun = ok(hub.call(
            OWNER,
            "work_on_project",
            json!({ "instruction": "x", "project": listed[index]["project"] }),
        ));
        assert_eq!(
            (&begun["client_id"], &begun["project"]),
            (&json!(name), &listed[index]["project_ref"])
        );
        let write = json!({ "session_id": begun["session_id"], "path": "private-name", "content": format!("code of {name}") });
        ok(hub.call(OWNER, "write", write));
        assert_eq!(runner.world.read("private-name"), format!("code of {name}"));
        assert_eq!(runner.world.recorded("run_started")[0]["run_id"], begun["session_id"]);
    }
    assert_eq!(listed.as_array().unwrap().len(), 2, "a public server offers no directory unasked");
    assert!(
        hub.stores("laptop")
            && !hub.stores("code of")
            && !hub.stores("private-name")
            && !hub.stores("pbt_")
    );
    failed(hub.enter(OWNER, "laptop", &runners[0].1), "invalid_selector");
    failed(hub.enter(OWNER, "local", &runners[0].1), "invalid_selector");
}

#[test]
fn a_code_works_once_and_the_credential_from_then_on() {
    let (hub, world) = (Hub::start(), World::new());
    refused(&hub, &world, &[]).assert_refused("probatum access enrol");
    let (code, late) = (hub.code_for("laptop"), hub.code_for("late"));
    let mut runner = hub.dial(&world, &["--code", &code]);
    refused(&hub, &world, &[]).assert_refused("is running here already");
    refused(&hub, &World::new(), &["--code", &code])
        .assert_refused("unknown, used, expired or revoked");
    hub.world.probatum(&["access", "enrol", "laptop"]).assert_refused("revoke it first");
    hub.world.probatum(&["access", "enrol", "local"]).assert_refused("the server's own");
    hub.age(15 * 60);
    refused(&hub, &World::new(), &["--code", &late])
        .assert_refused("unknown, used, expired or revoked");

    // A service's command line may keep the code.
    for args in [&[][..], &["--code", &code]] {
        runner.end(Signal::TERM);
        runner = hub.dial(&world, args);
    }
    assert_eq!(world.shell("stat -c %a ../state/credentials/*"), "600\n");
    assert_eq!(hub.access(&["list"])[0]["projects"], json!([world.project]));
}

#[test]
fn a_revoked_runner_is_gone_at_once_and_cannot_come_back() {
    let hub = Hub::start();
    let mut runner = hub.runner("laptop");
    let chat = hub.chat(OWNER, "laptop", &runner);
    hub.access(&["revoke", "laptop"]);
    failed(chat.bash(&hub, "touch late"), "unknown_session");
    assert_eq!(runner.process.0.wait().unwrap().code(), Some(1));
    assert_has(runner.world.read("../log"), "its credential has been revoked");
    refused(&hub, &runner.world, &[]).assert_refused("revoked");
    assert_eq!(hub.call(OWNER, "list_projects", json!({}))["projects"], json!([]));

    runner.process = hub.enrol_in(&runner.world, "laptop", FULL);
    assert_eq!(ok(chat.bash(&hub, "ls"))["stdout"], "");
}

#[test]
fn the_runners_own_rules_hold_whatever_the_token_allows() {
    let hub = Hub::start();
    let world = World::with(&[("offered/.env", "hidden"), ("other/file", "")])
        .configured("permissions: {deny: ['read(.env)']}");
    let runner = hub.enrol("laptop", world, &["--permission", "assisted", "offered"]);
    let enter = |path: &str| {
        hub.call(
            OWNER,
            "work_on_project",
            json!({ "instruction": "x", "client_id": "laptop", "path": runner.world.path(path) }),
        )
    };
    failed(enter("other"), "invalid_selector");
    failed(enter("offered/../other"), "invalid_selector");
    let chat = super::Chat {
        token: OWNER.into(),
        session: ok(enter("offered"))["session_id"].as_str().unwrap().into(),
    };
    failed(chat.call(&hub, "read", json!({ "path": ".env" })), "denied");
    failed(chat.call(&hub, "read", json!({ "path": "../other/file" })), "outside_project");
    failed(chat.bash(&hub, "true"), "approval_required");
    runner.world.json(&["approve", &chat.session], 0);
    ok(chat.bash(&hub, "true"));
    hub.world
        .probatum(&["serve", "--public-url", "https://example.com", "--permission", "full"])
        .assert_refused("each runner takes its own");
}

#[test]
fn a_file_goes_from_runner_to_runner_through_both_gates() {
    let hub = Hub::start();
    let (source, asking) = (hub.runner("laptop"), hub.enrol("builder", World::new(), &[]));
    let (here, there) = (hub.chat(OWNER, "laptop", &source), hub.chat(OWNER, "builder", &asking));
    source.world.shell("(echo the-payload; head -c 1000000 /dev/urandom) >big; touch empty");
    for name in ["big", "empty"] {
        let transfer = json!({ "source_path": name, "destination_path": name, "destination_session_id": there.session });
        failed(here.call(&hub, "transfer_artifact", transfer.clone()), "approval_required");
        asking.world.json(&["approve", "last"], 0);
        let source_code = format!("return tools.transfer_artifact({transfer})");
        let arrived =
            ok(here.call(&hub, "run_code", json!({ "source": source_code })))["result"].take();
        assert_eq!(arrived["sha256"], json!(Digest::of(source.world.bytes(name))));
        assert!(asking.world.bytes(name) == source.world.bytes(name));
    }
    assert!(!hub.stores("the-payload"));

    let narrow = here.with(&hub.token(&["--write", "--project", &source.place("laptop")]));
    let send_to = |session: &str| {
        narrow.call(&hub, "transfer_artifact", json!({ "source_path": "big", "destination_path": "x", "destination_session_id": session }))
    };
    assert_eq!(
        failed(send_to(&there.session), "unknown_session"),
        failed(send_to("0123456789ab"), "unknown_session")
    );
}

/// Says `hello` as a runner would, and returns the answer.
fn greet(hub: &Hub, code: &str, hello: &Value) -> String {
    let request = hub
        .request("GET /runner")
        .bearer(code)
        .with("Connection", "upgrade")
        .with("Upgrade", "websocket");
    let mut stream = request.with("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==").start();
    let (mut heard, hello) = (Vec::new(), hello.to_string());
    while !heard.ends_with(b"\r\n\r\n") {
        (&stream).take(1).read_to_end(&mut heard).ok().filter(|count| *count == 1).unwrap();
    }
    // One text frame, under a mask of zeros.
    stream
        .write_all(&[&[0x81, 0x80 + hello.len() as u8, 0, 0, 0, 0], hello.as_bytes()].concat())
        .unwrap();
    stream.read_to_end(&mut heard).ok();
    String::from_utf8_lossy(&heard).into_owned()
}

#[test]
fn a_runner_of_another_version_is_told_so_and_keeps_its_code() {
    let hub = Hub::start();
    let code = hub.code_for("laptop");
    assert_has(
        greet(&hub, &code, &json!({ "versions": [98, 99], "probatum": "9.0.0", "projects": [] })),
        "upgrade the older",
    );
    assert_lacks(greet(&hub, &code, &json!("nonsense")), "welcome");
    hub.dial(&World::new(), &["--code", &code]);
}

#[test]
fn a_runner_takes_plain_http_only_to_loopback_and_checks_a_certificate() {
    let (hub, world) = (Hub::start(), World::new());
    world
        .probatum(&["runner", "--server", "http://example.invalid"])
        .assert_refused("plain HTTP is only for loopback");
    world.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout ../key -out ../certificate \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2>&1",
    );
    let mut proxy = world.program("python3");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/tls.py");
    proxy.args([script, "../certificate", "../key", hub.address.rsplit(':').next().unwrap()]);
    let (_proxy, port) = Process::start(&world, proxy.stdin(Stdio::piped()));
    let (url, code) = (format!("https://localhost:{port}"), hub.code_for("laptop"));
    let dial = || world.command(&["runner", "--json", "--server", &url, "--code", &code]);

    let mut wary = Process(dial().stderr(Stdio::piped()).spawn().unwrap());
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(wary.0.stderr.take().unwrap()));
    assert_has(
        log.find(|line| line.as_ref().unwrap().contains("not_connected")).unwrap().unwrap(),
        "certificate",
    );
    drop(wary);
    let (_runner, greeting) =
        Process::start(&world, dial().env("SSL_CERT_FILE", world.path("../certificate")));
    assert_eq!(greeting["client_id"], "laptop");
    ok(hub.call(OWNER, "work_on_project", json!({ "instruction": "x", "project": "project" })));
}
