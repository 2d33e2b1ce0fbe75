//! Whoever asks too much, too often or too slowly is refused, and everyone else is still served.

use std::io::Write;
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::http::{Request, Response};
use super::{Hub, OWNER, Process};
use crate::mcp::client::{NEVER, failed, ok};
use crate::world::{World, assert_has, assert_lacks};

const GUESSER: &str = "192.0.2.7";

#[test]
fn an_address_that_guesses_is_kept_from_the_owners_token_and_from_nothing_else() {
    let hub = Hub::start();
    let list = |token: &str, from: &str| {
        hub.request("POST /mcp")
            .from(from)
            .bearer(token)
            .tool("list_projects", json!({}))
            .send()
            .status
    };
    // What a client claims comes first in the header, and counts for nothing.
    let guesses = (0..12).map(|number| list("guess", &format!("198.51.100.{number}, {GUESSER}")));
    assert_eq!(Vec::from_iter(guesses), [&[401; 10][..], &[429; 2]].concat());
    assert_eq!(
        hub.request("POST /console/sign-in").from(GUESSER).form(&[("token", OWNER)]).send().status,
        429
    );
    assert_eq!(
        [list(OWNER, GUESSER), list(&hub.token(&[]), GUESSER), list(OWNER, "192.0.2.8")],
        [429, 200, 200]
    );
    assert_eq!(
        list("pbt_access_expired", GUESSER),
        401,
        "a host must learn that it has to refresh"
    );
}

#[test]
fn a_flood_costs_only_its_own_sender() {
    let hub = Hub::start();
    let [busy, calm] = [(); 2].map(|()| hub.request("DELETE /mcp").bearer(&hub.token(&[])));
    let refusal = (0..100_000).map(|_| busy.send()).find(|answer| answer.status == 429).unwrap();
    assert_eq!((refusal.header("retry-after"), calm.send().status), ("30", 400));

    let register = |from| {
        hub.request("POST /oauth/register")
            .from(from)
            .json(&json!({ "redirect_uris": ["https://host.invalid/"] }))
    };
    assert!((0..1000).any(|_| register(GUESSER).send().status == 429));
    assert_eq!(register("192.0.2.8").send().status, 201);
}

#[test]
fn a_slow_or_oversized_request_is_refused_while_others_are_served() {
    let hub = Hub::start();
    let mut slow_head = TcpStream::connect(&hub.address).unwrap();
    slow_head.set_read_timeout(Some(NEVER)).unwrap();
    slow_head.write_all(b"GET /health HTTP/1.1\r\nHo").unwrap();
    let slow_bodies = ["POST /mcp", "POST /oauth/token"]
        .map(|line| hub.request(line).bearer(OWNER).with("Content-Length", "9").start());
    for line in ["POST /mcp", "POST /oauth/token", "POST /oauth/register", "POST /console/sign-in"]
    {
        assert_eq!(
            hub.request(line).bearer(OWNER).with("Content-Length", "99000000").send().status,
            413,
            "{line}"
        );
    }
    assert_eq!(hub.request("GET /health").with("Padding", &"x".repeat(300_000)).send().status, 431);
    ok(hub.call(OWNER, "list_projects", json!({})));
    assert_eq!(slow_bodies.map(|stream| Response::on(stream).status), [408; 2]);
    assert_eq!(std::io::Read::read(&mut slow_head, &mut [0]).unwrap(), 0);
}

#[test]
fn a_public_server_knows_its_name_logs_in_json_and_stops_cleanly() {
    let mut hub = Hub::start();
    (hub.process, hub.address) = Hub::launch(&hub.world, &hub.relay, "https://probatum.invalid");
    let health = |host: &str, origin: &str| {
        hub.request("GET /health").with("Host", host).with("Origin", origin).send().status
    };
    let own = "https://probatum.invalid";
    assert_eq!(
        [
            health("probatum.invalid", own),
            health("other.invalid", own),
            health("probatum.invalid", "http://probatum.invalid")
        ],
        [200, 403, 403]
    );
    let cookie = hub
        .request("POST /console/sign-in")
        .form(&[("token", OWNER)])
        .send()
        .header("set-cookie")
        .to_owned();
    assert!(cookie.starts_with("__Host-") && cookie.ends_with("; Secure"), "{cookie}");
    hub.call(OWNER, "list_projects", json!({}));
    assert_eq!(hub.process.end(Signal::TERM), Some(0));
    let log = hub.world.read("../log");
    let events =
        log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take());
    assert_eq!(Vec::from_iter(events), ["signed_in", "call", "stopping"]);
    assert_has(log, r#""caller":"owner","tool":"list_projects""#);

    let serve = |url| {
        World::new().var("PROBATUM_TOKEN", "short").probatum(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--public-url",
            url,
        ])
    };
    serve(own).assert_refused("20 characters or more");
    serve("http://probatum.invalid").assert_refused("use https://");
}

#[test]
fn what_is_nested_too_deeply_for_the_link_fails_its_own_call_alone() {
    let hub = Hub::start();
    let runner = hub.runner("laptop");
    let chat = hub.chat(OWNER, "laptop", &runner);
    for depth in [100, 117, 118, 119, 120, 121, 122, 123, 124] {
        let path = (0..depth).fold(json!(0), |inner, _| json!([inner]));
        assert_eq!(chat.call(&hub, "read", json!({ "path": path }))["ok"], false);
    }
    let code = "let nested = 0; for (let i = 0; i < 123; i++) nested = [nested]; return nested";
    failed(chat.call(&hub, "run_code", json!({ "source": code })), "too_large");
    ok(chat.bash(&hub, "true"));
    assert_lacks(hub.world.read("../log"), "runner_lost");
}

#[test]
fn a_script_with_a_revoked_token_does_not_lock_the_owner_out() {
    let hub = Hub::start();
    let list = |token| hub.request("POST /mcp").bearer(token).tool("list_projects", json!({}));
    assert!((0..12).all(|_| list("pbt_token_revoked").send().status == 401));
    assert_eq!(list(OWNER).send().status, 200);
    hub.world.probatum(&["access", "token", "late", "--expires", "0d"]).assert_refused("expired");
}

#[test]
fn a_grant_keeps_only_the_connections_that_it_used_last() {
    let hub = Hub::start();
    let post = |method: &str, params: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        hub.request("POST /mcp").bearer(OWNER).json(&message)
    };
    let connect = || {
        let host = json!({ "name": "host", "version": "1" });
        let greeting =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host });
        post("initialize", greeting).send().header("mcp-session-id").to_owned()
    };
    let ping = |id: &str| post("ping", json!({})).with("Mcp-Session-Id", id).send().status;
    let ids = Vec::from_iter((0..256).map(|_| connect()));
    assert_eq!(ping(&ids[0]), 200);
    connect();
    assert_eq!([ping(&ids[0]), ping(&ids[1]), ping(&ids[2])], [200, 404, 200]);
}

#[test]
fn memory_stays_in_step_with_a_requests_size() {
    const SIZE: usize = 15_000_000;
    let world = World::new().var("PROBATUM_TOKEN", OWNER);
    let args = ["serve", "--json", "--listen", "127.0.0.1:0", "--permission", "full", "."];
    let (process, greeting) = Process::start(&world, &mut world.command(&args));
    let send = |tool, arguments| {
        let request = Request::new(greeting["address"].as_str().unwrap(), "POST /mcp");
        request.bearer(OWNER).tool(tool, arguments).send()
    };
    let selector = json!({ "instruction": "work", "client_id": "local", "path": world.project });
    let session = ok(send("work_on_project", selector).result())["session_id"].take();
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    };
    let before = peak();

    let values = vec![0; SIZE / 2];
    let refused = send("plan", json!({ "session_id": session, "steps": values }));
    assert_eq!(refused.status, 413);
    assert!(peak() - before < 3 * SIZE, "{}", peak() - before);

    let as_text =
        json!({ "session_id": session, "steps": json!(values).to_string(), "done_when": [] });
    failed(send("plan", as_text).result(), "invalid_arguments");
    let content =
        "a line of a large file, with [brackets], {braces} and \"quotes\"\n".repeat(SIZE / 70);
    ok(send("write", json!({ "session_id": session, "path": "large", "content": content }))
        .result());
    assert!(peak() - before < 25 * SIZE, "{}", peak() - before);
}
