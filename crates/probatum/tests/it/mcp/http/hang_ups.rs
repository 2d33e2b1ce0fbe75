//! A host that began with `initialize` loses its connection during a call, and tries again.

use std::fs::File;
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

use super::{Server, answer};
use crate::mcp::client::{INITIALIZED, failed, ok};
use crate::world::{FULL, World, assert_has};

struct Host {
    server: Server,
    connection: String,
    session: Value,
    last_id: u64,
}

impl Host {
    fn new(world: &World, args: &[&str]) -> Self {
        let server = world.server(args);
        let client = json!({ "name": "test-host", "version": "1" });
        let params =
            json!({ "protocolVersion": INITIALIZED, "capabilities": {}, "clientInfo": client });
        let greeting =
            json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
        let (_, text) = answer(server.send("POST /mcp", &[], &greeting.to_string()));
        let connection = text.lines().find_map(|line| line.strip_prefix("mcp-session-id: "));
        let host = Self {
            connection: connection.unwrap().to_owned(),
            session: server.begin(),
            server,
            last_id: 0,
        };
        answer(host.post(json!({ "method": "notifications/initialized" })));
        host
    }

    fn post(&self, mut message: Value) -> TcpStream {
        message["jsonrpc"] = "2.0".into();
        self.server.send("POST /mcp", &[("Mcp-Session-Id", &self.connection)], &message.to_string())
    }

    fn start(&mut self, tool: &str, mut arguments: Value) -> TcpStream {
        arguments["session_id"] = self.session.clone();
        self.last_id += 1;
        let params = json!({ "name": tool, "arguments": arguments });
        self.post(json!({ "id": self.last_id, "method": "tools/call", "params": params }))
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let (_, text) = answer(self.start(tool, arguments));
        let event = text.lines().filter_map(|line| line.strip_prefix("data: ")).next_back();
        let mut response: Value =
            serde_json::from_str(event.unwrap_or_else(|| panic!("{text}"))).unwrap();
        response["result"]["structuredContent"].take()
    }

    /// Hangs up while the call reads the pipe `gate`. The call goes on when the file is dropped.
    fn lose(&mut self, world: &World, tool: &str, arguments: Value) -> File {
        world.shell("mkfifo gate");
        let (call, gate) = (self.start(tool, arguments), world.hold("gate"));
        world.shell("rm gate");
        call.shutdown(Shutdown::Write).unwrap();
        std::io::copy(&mut &call, &mut std::io::sink()).ok();
        gate
    }
}

#[test]
fn a_lost_command_is_joined_and_not_run_twice_even_after_other_work() {
    let world = World::new();
    let mut host = Host::new(&world, FULL);
    let command = json!({ "command": "echo ran >> count; [ ! -p gate ] || cat gate" });
    drop(host.lose(&world, "bash", command.clone()));
    assert_eq!(ok(host.call("bash", command.clone()))["job_id"], "j1");

    drop(host.lose(&world, "bash", command.clone()));
    ok(host.call("write", json!({ "path": "meanwhile", "content": "" })));
    let joined = ok(host.call("bash", command.clone()));
    assert_eq!(joined["job_id"], "j2");
    assert_has(&joined["advice"], "other work has been done since");
    assert_eq!(world.read("count"), "ran\nran\n");
    assert_eq!(ok(host.call("bash", command))["job_id"], "j3");
}

#[test]
fn a_kept_pass_is_never_given_for_files_that_have_changed_since() {
    let finish = ("finish", json!({ "summary": "Done." }), "not_proven");
    for (tool, arguments, failure) in [finish, ("run_checks", json!({}), "checks_failed")] {
        for is_broken in [false, true] {
            let world = World::with(&[("check.sh", "[ ! -p gate ] || cat gate; [ ! -e broken ]")]);
            let mut host = Host::new(&world, &["--check", "sh check.sh"]);
            drop(host.lose(&world, tool, arguments.clone()));
            // It gets its turn once the lost call has ended.
            ok(host.call("ls", json!({})));
            if is_broken {
                world.write("broken", "");
                failed(host.call(tool, arguments.clone()), failure);
            } else {
                ok(host.call(tool, arguments.clone()));
                let calls = world.recorded("call_requested");
                assert_eq!(calls.iter().filter(|call| call["tool"] == tool).count(), 1);
            }
        }
    }
}
