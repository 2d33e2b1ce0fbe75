//! An editor that speaks the protocol a line at a time.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use probatum_testkit::ModelServer;
use serde_json::{Value, json};

use crate::world::World;

pub(super) struct Editor {
    agent: Child,
    lines: Lines<BufReader<ChildStdout>>,
    heard: Vec<Value>,
    last_id: u64,
    pub session: Value,
}

impl Editor {
    /// Returns with a session open.
    pub(super) fn start(world: &World, server: &ModelServer, flags: &[&str]) -> Self {
        let mut command =
            world.command(&["acp", "--model", "mock/model", "--base-url", &server.base_url()]);
        let mut agent =
            command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(agent.stdout.take().unwrap()).lines();
        let mut editor =
            Self { agent, lines, heard: Vec::new(), last_id: 100, session: Value::Null };
        editor.request("initialize", json!({ "protocolVersion": 1 }));
        let opened =
            editor.request("session/new", json!({ "cwd": world.project, "mcpServers": [] }));
        editor.session = opened["result"]["sessionId"].clone();
        assert!(editor.session.is_string(), "{opened}");
        editor
    }

    pub(super) fn write(&mut self, line: &str) {
        writeln!(self.agent.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub(super) fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self.lines.next().unwrap_or_else(|| panic!("{:#?}", self.heard)).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            self.heard.push(message.clone());
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })
                .to_string(),
        );
        self.last_id
    }

    pub(super) fn answer_to(&mut self, id: u64) -> Value {
        let answer = self.next(|it| it["id"] == id || it["method"] == "session/request_permission");
        assert!(answer["method"].is_null(), "{answer:#}");
        answer
    }

    pub(super) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer_to(id)
    }

    pub(super) fn begin(&mut self, text: &str) -> u64 {
        self.send(
            "session/prompt",
            json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": text }] }),
        )
    }

    pub(super) fn say(&mut self, text: &str) -> Value {
        let id = self.begin(text);
        self.answer_to(id)
    }

    /// Answers the next request for permission, and returns what it showed.
    pub(super) fn pick(&mut self, name: &str) -> Value {
        let request = self.next(|it| it["id"].is_number());
        let options =
            request["params"]["options"].as_array().unwrap_or_else(|| panic!("{:#?}", self.heard));
        let option = &options.iter().find(|it| it["name"] == name).unwrap()["optionId"];
        let result = json!({ "outcome": { "outcome": "selected", "optionId": option } });
        self.write(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string());
        request["params"]["toolCall"].clone()
    }

    pub(super) fn updates(&self, kind: &str) -> Vec<&Value> {
        self.heard
            .iter()
            .map(|it| &it["params"]["update"])
            .filter(|it| it["sessionUpdate"] == kind)
            .collect()
    }

    pub(super) fn prose(&self) -> String {
        self.updates("agent_message_chunk")
            .iter()
            .filter_map(|it| it["content"]["text"].as_str())
            .collect()
    }

    pub(super) fn leave(mut self) {
        drop((self.agent.stdin.take(), self.lines));
        assert!(self.agent.wait().unwrap().success());
    }
}
