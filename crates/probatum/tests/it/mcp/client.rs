//! A simulated host, which speaks raw JSON-RPC to `probatum mcp` so that it can also speak it badly.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::World;

/// The last version with `initialize`, and the first without.
pub(crate) const INITIALIZED: &str = "2025-11-25";
pub(crate) const STATELESS: &str = "2026-07-28";

/// Only so that a fault fails its test, and does not hang it.
pub(crate) const NEVER: Duration = Duration::from_secs(180);

pub(crate) struct Host {
    child: Child,
    input: Option<ChildStdin>,
    output: Receiver<String>,
    /// What came while something else was awaited.
    unread: VecDeque<Value>,
    /// What a stateless request carries in place of a handshake.
    meta: Value,
    last_id: u64,
    /// The session that [`Self::call`] is made in.
    pub session: String,
}

impl World {
    /// `probatum mcp` with these arguments, after the handshake. Its standard error goes to `../log`.
    pub(crate) fn host(&self, args: &[&str]) -> Host {
        let mut host = self.unmet_host(args);
        host.greet(INITIALIZED, json!({}));
        host
    }

    /// A host that has begun a session in the project.
    pub(crate) fn session(&self, args: &[&str]) -> Host {
        let mut host = self.host(args);
        host.begin();
        host
    }

    pub(crate) fn unmet_host(&self, args: &[&str]) -> Host {
        self.host_of(&mut self.command(&[&["mcp"], args].concat()))
    }

    /// A host of whatever speaks MCP on its standard streams.
    pub(crate) fn host_of(&self, command: &mut Command) -> Host {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(self.log())
            .spawn()
            .unwrap();
        let (lines, (tell, output)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| tell.send(line)));
        let input = child.stdin.take();
        Host {
            child,
            input,
            output,
            unread: VecDeque::new(),
            meta: json!({}),
            last_id: 0,
            session: String::new(),
        }
    }

    pub(crate) fn log(&self) -> File {
        File::options().create(true).append(true).open(self.path("../log")).unwrap()
    }

    /// The events of the project's newest run that have this type.
    pub(crate) fn recorded(&self, kind: &str) -> Vec<Value> {
        let events = self.probatum(&["show", "last", "--json"]).json_lines();
        events.into_iter().filter(|event| event["type"] == kind).collect()
    }
}

pub(crate) fn stateless_meta(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientInfo": { "name": "test-host", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

/// The result, which must be a success.
#[track_caller]
pub(crate) fn ok(result: Value) -> Value {
    assert_eq!(result["ok"], true, "{result:#}");
    result
}

/// The message of a result that must have failed in this way.
#[track_caller]
pub(crate) fn failed(result: Value, kind: &str) -> String {
    assert_eq!(result["error_kind"], kind, "{result:#}");
    result["message"].as_str().unwrap().to_owned()
}

impl Host {
    /// Returns what the server says of itself.
    pub(crate) fn greet(&mut self, version: &str, capabilities: Value) -> Value {
        if version == STATELESS {
            self.meta = stateless_meta(capabilities);
            return self.request("server/discover", json!({}))["result"].take();
        }
        let client = json!({ "name": "test-host", "version": "1" });
        let params = json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client });
        let greeting = self.request("initialize", params)["result"].take();
        self.send(json!({ "method": "notifications/initialized" }));
        greeting
    }

    #[track_caller]
    pub(crate) fn begin(&mut self) -> Value {
        ok(self.enter(json!({ "project": "project" })))
    }

    #[track_caller]
    pub(crate) fn resume(&mut self, session: &str) -> Value {
        ok(self.enter(json!({ "session_id": session })))["state"].take()
    }

    /// `work_on_project`. Later calls are made in the session that it returns.
    pub(crate) fn enter(&mut self, mut selector: Value) -> Value {
        selector["instruction"] = "do the task".into();
        let result = self.call_bare("work_on_project", selector);
        if let Some(session) = result["session_id"].as_str() {
            self.session = session.to_owned();
        }
        result
    }

    /// Makes a call in the session, and returns its result.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start(tool, arguments);
        self.result(id)
    }

    /// With exactly these arguments.
    pub(crate) fn call_bare(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        self.result(id)
    }

    pub(crate) fn bash(&mut self, command: &str) -> Value {
        self.call("bash", json!({ "command": command }))
    }

    pub(crate) fn read(&mut self, path: &str) -> Value {
        self.call("read", json!({ "path": path }))
    }

    pub(crate) fn write(&mut self, path: &str, content: &str) -> Value {
        self.call("write", json!({ "path": path, "content": content }))
    }

    pub(crate) fn finish(&mut self) -> Value {
        self.call("finish", json!({ "summary": "Done." }))
    }

    /// Sends a call in the session, and returns the request's id without waiting.
    pub(crate) fn start(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ask("tools/call", self.params(tool, arguments))
    }

    pub(crate) fn params(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["session_id"] = self.session.as_str().into();
        json!({ "name": tool, "arguments": arguments })
    }

    pub(crate) fn result(&mut self, id: u64) -> Value {
        let response = self.response(id);
        let result = &response["result"]["structuredContent"];
        assert_eq!(response["result"]["isError"], result["ok"] == false, "{response:#}");
        result.clone()
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.response(id)
    }

    pub(crate) fn ask(&mut self, method: &str, mut params: Value) -> u64 {
        for (name, value) in self.meta.as_object().unwrap() {
            params["_meta"][name] = value.clone();
        }
        self.last_id += 1;
        self.send(json!({ "method": method, "params": params, "id": self.last_id }));
        self.last_id
    }

    pub(crate) fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.receive(|message| message.get("id") == Some(&id) && message["method"].is_null())
    }

    /// The server's next request or notification of this method.
    pub(crate) fn hear(&mut self, method: &str) -> Value {
        self.receive(|message| message["method"] == method)
    }

    fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index).unwrap();
            }
            let line = self.output.recv_timeout(NEVER);
            let line = line.unwrap_or_else(|error| panic!("{error}, after {:#?}", self.unread));
            self.unread.push_back(serde_json::from_str(&line).unwrap());
        }
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(message.to_string());
    }

    pub(crate) fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.input.as_ref().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Sends the signal, or else ends the input, and returns the exit code.
    pub(crate) fn end(&mut self, signal: Option<Signal>) -> Option<i32> {
        match signal {
            Some(signal) => kill_process(self.pid(), signal).unwrap(),
            None => self.input = None,
        }
        self.child.wait().unwrap().code()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
