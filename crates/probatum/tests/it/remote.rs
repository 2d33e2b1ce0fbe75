//! A server and its runners, as real processes on loopback ports of their own. Every host is simulated.

mod browser;
mod console;
mod faults;
mod http;
mod limits;
mod oauth;
mod relay;
mod routes;
mod runners;
mod scopes;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use http::Request;
use relay::Relay;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::mcp::client::{Host, STATELESS, ok};
use crate::world::{FULL, World};

const OWNER: &str = "dummy-owner-token-0123456789";

/// It is killed when it is dropped.
pub(crate) struct Process(Child);

impl Process {
    /// Returns once it has printed its first line, and returns that too.
    fn start(world: &World, command: &mut Command) -> (Self, Value) {
        let mut process = Self(command.stdout(Stdio::piped()).stderr(world.log()).spawn().unwrap());
        let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{}", world.read("../log"))).unwrap();
        (process, serde_json::from_str(&line).unwrap())
    }

    fn end(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A server that only routes, behind a relay that stands for its proxy.
pub(crate) struct Hub {
    world: World,
    relay: Relay,
    process: Process,
    /// Where the server itself listens, which a restart changes.
    address: String,
}

/// A runner, with a machine of its own.
struct Outpost {
    world: World,
    process: Process,
}

/// A host in a session.
struct Chat {
    token: String,
    session: String,
}

impl Hub {
    pub(crate) fn start() -> Self {
        let (world, relay) = (World::new().var("PROBATUM_TOKEN", OWNER), Relay::start());
        let (process, address) = Self::launch(&world, &relay, &relay.origin);
        Self { world, relay, process, address }
    }

    fn launch(world: &World, relay: &Relay, origin: &str) -> (Process, String) {
        let args = ["serve", "--json", "--listen", "127.0.0.1:0", "--public-url", origin];
        let (process, greeting) = Process::start(world, &mut world.command(&args));
        let address = greeting["address"].as_str().unwrap();
        relay.lead_to(address);
        (process, address.to_owned())
    }

    fn restart(&mut self, signal: Signal) {
        self.process.end(signal);
        (self.process, self.address) = Self::launch(&self.world, &self.relay, &self.relay.origin);
    }

    fn access(&self, args: &[&str]) -> Value {
        self.world.json(&[&["access"], args].concat(), 0)
    }

    fn code_for(&self, name: &str) -> String {
        self.access(&["enrol", name])["code"].as_str().unwrap().to_owned()
    }

    pub(crate) fn token(&self, args: &[&str]) -> String {
        self.access(&[&["token", "for a test"], args].concat())["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn runner_command(&self, world: &World, args: &[&str]) -> Command {
        world.command(&[&["runner", "--json", "--server", &self.relay.origin], args].concat())
    }

    fn dial(&self, world: &World, args: &[&str]) -> Process {
        Process::start(world, &mut self.runner_command(world, args)).0
    }

    pub(crate) fn enrol_in(&self, world: &World, name: &str, args: &[&str]) -> Process {
        self.dial(world, &[&["--code", &self.code_for(name)], args].concat())
    }

    fn enrol(&self, name: &str, world: World, args: &[&str]) -> Outpost {
        Outpost { process: self.enrol_in(&world, name, args), world }
    }

    /// An empty project in which everything is allowed.
    fn runner(&self, name: &str) -> Outpost {
        self.enrol(name, World::new(), FULL)
    }

    fn request(&self, line: &str) -> Request {
        Request::new(&self.address, line)
    }

    pub(crate) fn call(&self, token: &str, tool: &str, arguments: Value) -> Value {
        self.request("POST /mcp").bearer(token).tool(tool, arguments).send().result()
    }

    fn enter(&self, token: &str, name: &str, runner: &Outpost) -> Value {
        let selector =
            json!({ "instruction": "work", "client_id": name, "path": runner.world.project });
        self.call(token, "work_on_project", selector)
    }

    fn chat(&self, token: &str, name: &str, runner: &Outpost) -> Chat {
        let session =
            ok(self.enter(token, name, runner))["session_id"].as_str().unwrap().to_owned();
        Chat { token: token.to_owned(), session }
    }

    /// With the owner's token.
    pub(crate) fn host(&self) -> Host {
        let bridge = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/bridge.py");
        let url = format!("{}/mcp", self.relay.origin);
        let mut host =
            self.world.host_of(self.world.program("python3").args([bridge, &url, OWNER]));
        host.greet(STATELESS, json!({}));
        host
    }

    /// Moves the clock on, for all that can expire.
    fn age(&self, seconds: u32) {
        let registry = rusqlite::Connection::open(self.world.path("../state/server.db")).unwrap();
        for table in ["grants", "secrets"] {
            registry
                .execute(&format!("UPDATE {table} SET expires = expires - ?"), [seconds])
                .unwrap();
        }
    }

    /// Whether any file of the server's holds `text`.
    fn stores(&self, text: &str) -> bool {
        let mut grep = self.world.program("grep");
        grep.args(["-rqF", "-e", text, "../state", "../log"]).status().unwrap().success()
    }
}

impl Outpost {
    fn place(&self, name: &str) -> String {
        format!("{name}:{}", self.world.project.display())
    }
}

impl Chat {
    fn request(&self, hub: &Hub, tool: &str, mut arguments: Value) -> Request {
        arguments["session_id"] = self.session.as_str().into();
        hub.request("POST /mcp").bearer(&self.token).tool(tool, arguments)
    }

    fn call(&self, hub: &Hub, tool: &str, arguments: Value) -> Value {
        self.request(hub, tool, arguments).send().result()
    }

    fn bash(&self, hub: &Hub, command: &str) -> Value {
        self.call(hub, "bash", json!({ "command": command }))
    }

    fn with(&self, token: &str) -> Self {
        Self { token: token.to_owned(), session: self.session.clone() }
    }
}
