//! `probatum serve`, on a loopback port of its own.

mod hang_ups;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::client::{NEVER, STATELESS, failed, ok, stateless_meta};
use crate::world::{FULL, World, assert_has, assert_lacks};

pub(super) struct Server {
    child: Child,
    pub url: String,
    pub token: String,
}

impl World {
    pub(super) fn server(&self, args: &[&str]) -> Server {
        let mut command =
            self.command(&[&["serve", "--listen", "127.0.0.1:0", "--json"], args].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(self.log()).spawn().unwrap();
        let greeting =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let greeting: Value = serde_json::from_str(&greeting).unwrap();
        let [url, token] =
            ["url", "token"].map(|name| greeting[name].as_str().unwrap_or_default().to_owned());
        Server { child, url, token }
    }
}

impl Server {
    fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// Sends a request with the usual headers, but for those in `changed`. An empty one is left out.
    fn send(&self, line: &str, changed: &[(&str, &str)], body: &str) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("Host", self.address()),
            ("Authorization", &bearer),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
            ("Connection", "close"),
        ];
        let usual = usual.iter().filter(|(name, _)| changed.iter().all(|(other, _)| other != name));
        let headers = usual.chain(changed).filter(|(_, value)| !value.is_empty());
        let head: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(NEVER)).unwrap();
        // A server that refuses a request need not take all of it.
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).ok();
        stream
    }

    fn start(&self, tool: &str, arguments: Value, changed: &[(&str, &str)]) -> TcpStream {
        let params =
            json!({ "name": tool, "arguments": arguments, "_meta": stateless_meta(json!({})) });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let headers =
            [("MCP-Protocol-Version", STATELESS), ("Mcp-Method", "tools/call"), ("Mcp-Name", tool)];
        self.send("POST /mcp", &[&headers, changed].concat(), &request.to_string())
    }

    fn call(&self, tool: &str, arguments: Value) -> Value {
        result(self.start(tool, arguments, &[]))
    }

    fn begin(&self) -> Value {
        ok(self.call("work_on_project", json!({ "project": "project", "instruction": "work" })))["session_id"].take()
    }

    fn status_with(&self, header: &str, value: &str) -> u16 {
        answer(self.start("list_projects", json!({}), &[(header, value)])).0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The status, and all that follows it.
fn answer(mut stream: TcpStream) -> (u16, String) {
    let mut text = Vec::new();
    // Closing on an unread request resets the connection, after the answer.
    stream.read_to_end(&mut text).ok();
    let text = String::from_utf8(text).unwrap();
    (text[9..12].parse().unwrap(), text)
}

fn result(stream: TcpStream) -> Value {
    let (status, text) = answer(stream);
    assert_eq!(status, 200, "{text}");
    let mut response: Value = serde_json::from_str(text.split_once("\r\n\r\n").unwrap().1).unwrap();
    response["result"]["structuredContent"].take()
}

#[test]
fn only_the_token_signs_in() {
    let world = World::new();
    let (server, other) = (world.server(&[]), world.server(&[]));
    assert_eq!(server.token.len(), 64);
    let token = &server.token;
    assert_eq!(server.status_with("Authorization", &format!("bearer  {token}")), 200);
    for wrong in [
        "",
        "Bearer",
        token,
        &format!("Basic {token}"),
        &format!("Bearer {}", &token[..63]),
        &format!("Bearer {}", other.token),
    ] {
        assert_eq!(server.status_with("Authorization", wrong), 401, "{wrong}");
    }
    for line in ["GET /mcp", "DELETE /mcp", &format!("POST /mcp?access_token={token}")] {
        let (status, text) = answer(server.send(line, &[("Authorization", "")], ""));
        assert_eq!(status, 401);
        assert_has(text, "www-authenticate: Bearer");
    }
    for path in ["/mcp/x", "/.well-known/openid-configuration"] {
        let (status, text) =
            answer(server.send(&format!("GET {path}"), &[("Authorization", "")], ""));
        assert_eq!((status, text.split_once("\r\n\r\n").unwrap().1), (404, "Not found\n"));
    }
}

#[test]
fn a_given_token_is_used_and_never_printed() {
    let world = World::new().var("PROBATUM_TOKEN", " dummy-token-0123\n");
    let mut server = world.server(&[]);
    assert_eq!(server.token, "");
    assert_eq!(server.status_with("Authorization", "Bearer dummy-token-0123"), 200);
    assert_lacks(world.read("../log"), "dummy-token");
    world
        .probatum(&["serve", "--listen", server.address()])
        .assert_refused("--listen takes a free address");
    world.probatum(&["serve", "--listen", "nonsense"]).assert_refused("cannot listen on nonsense");
    server.child.kill().unwrap();
    world
        .var("PROBATUM_TOKEN", "two words")
        .probatum(&["serve", "--listen", "127.0.0.1:0"])
        .assert_refused("PROBATUM_TOKEN");
}

#[test]
fn a_web_page_is_kept_out_even_with_the_token() {
    let world = World::new();
    let server = world.server(&[]);
    for host in ["localhost:1", "LOCALHOST", "[::1]:7340", "192.0.2.1"] {
        assert_eq!(server.status_with("Host", host), 200, "{host}");
    }
    for host in [
        "",
        "example.com",
        "127.0.0.1.example.com",
        "localhost.example.com:1",
        "example.com@localhost",
    ] {
        assert_eq!(server.status_with("Host", host), 403, "{host}");
    }
    assert_eq!(server.status_with("Origin", &format!("http://{}", server.address())), 200);
    for origin in [
        "null",
        "https://example.com",
        "http://127.0.0.1:1",
        &format!("http://{}.example.com", server.address()),
    ] {
        assert_eq!(server.status_with("Origin", origin), 403, "{origin}");
    }
}

#[test]
fn a_bad_request_is_refused_and_the_server_goes_on() {
    let world = World::new();
    let server = world.server(FULL);
    let session = server.begin();
    for (body, code) in [("{\"jsonrpc\":", "-32700"), ("[]", "-32600")] {
        let (status, text) = answer(server.send("POST /mcp", &[], body));
        assert_eq!(status, 400, "{text}");
        assert_has(text, code);
    }
    let big = json!({ "session_id": session, "path": "big", "content": "x".repeat(17 << 20) });
    let (status, text) = answer(server.start("write", big, &[]));
    assert_eq!(status, 413, "{text}");
    assert_has(text, "16777216");
    let cut_off = json!({ "session_id": session, "path": "cut", "content": "" });
    drop(server.start("write", cut_off, &[("Content-Length", "9999")]));
    assert_eq!(
        answer(server.send(
            "POST /mcp",
            &[("Mcp-Session-Id", "gone")],
            r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#
        ))
        .0,
        404
    );

    ok(server.call("write", json!({ "session_id": session, "path": "small", "content": "" })));
    assert_eq!(world.shell("ls"), "small\n");
}

#[test]
fn hanging_up_cancels_a_stateless_call_and_a_shutdown_spares_its_job() {
    let world = World::new();
    world.shell("mkfifo first second");
    let mut server = world.server(FULL);
    let session = server.begin();
    let cat = |pipe: &str| json!({ "session_id": session, "command": format!("cat {pipe}") });
    let join = |server: &Server, job: &str| {
        server.call("job_wait", json!({ "session_id": session, "job_ids": [job] }))["jobs"][0]
            .take()
    };
    let (call, _first) = (server.start("bash", cat("first"), &[]), world.hold("first"));
    drop(call);
    assert_eq!(join(&server, "j1")["state"], "stopped");

    let (call, mut second) = (server.start("bash", cat("second"), &[]), world.hold("second"));
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
    failed(result(call), "interrupted");
    assert!(server.child.wait().unwrap().success());
    second.write_all(b"spared").unwrap();
    drop(second);
    assert_eq!(join(&world.server(FULL), "j2")["stdout"], "spared");
}
