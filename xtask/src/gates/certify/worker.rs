//! One read-only run on `probatum worker`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::{env, fs};

use serde_json::{Value, json};

use super::Candidate;
use crate::Result;
use crate::shell::program;

const MOST_TURNS: u32 = 8;
const TIMEOUT_SECS: u32 = 300;

type Function<'a> = &'a dyn Fn(&Value) -> Value;

pub(super) struct Request<'a> {
    pub candidate: &'a Candidate<'a>,
    pub method: &'static str,
    pub params: Value,
    /// Its declaration, and what answers it.
    pub tool: Option<(Value, Function<'a>)>,
    pub aborts_at_first_text: bool,
    /// Every variable that could hold a provider's key gets a wrong one.
    pub spoils_keys: bool,
}

pub(super) struct Transcript {
    events: Vec<Value>,
    pub result: Value,
}

impl Candidate<'_> {
    pub(super) fn ask(&self, prompt: &str) -> Request<'_> {
        let options = json!({
            "model": self.model, "base_url": self.base_url, "read_only": true, "max_turns": MOST_TURNS, "timeout": TIMEOUT_SECS,
        });
        self.request("run", json!({ "prompt": prompt, "options": options }))
    }

    pub(super) fn go_on(&self, earlier: &Transcript, message: &str) -> Request<'_> {
        self.request("resume", json!({ "run": earlier.result["run_id"], "message": message }))
    }

    fn request(&self, method: &'static str, params: Value) -> Request<'_> {
        Request {
            candidate: self,
            method,
            params,
            tool: None,
            aborts_at_first_text: false,
            spoils_keys: false,
        }
    }
}

impl<'a> Request<'a> {
    pub(super) fn with_tool(self, name: &str, parameters: Value, answer: Function<'a>) -> Self {
        let declaration = json!({ "name": name, "description": name.replace('_', " "), "parameters": parameters, "effects": ["read"] });
        Self { tool: Some((declaration, answer)), ..self }
    }

    pub(super) fn succeed(self) -> Result<Transcript> {
        let said = self.finish()?;
        super::require(said.result["outcome"] == "succeeded", "the run did not succeed", &said)
            .map(|()| said)
    }

    pub(super) fn finish(self) -> Result<Transcript> {
        let (project, state) =
            (self.candidate.scratch.join("project"), self.candidate.scratch.join("state"));
        fs::create_dir_all(&project)?;
        let mut worker = program(&self.candidate.binary, &["worker"]);
        let keys = env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| self.spoils_keys && name.to_string_lossy().ends_with("_KEY"));
        worker
            .envs(keys.map(|name| (name, "a-wrong-key-0123456789")))
            .env_remove("PROBATUM_SIGNING_KEY");
        let mut worker = worker
            .current_dir(project)
            .env("PROBATUM_HOME", state)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (input, output) =
            worker.stdin.take().zip(worker.stdout.take()).ok_or("the worker has no pipes")?;
        let transcript = self.converse(input, BufReader::new(output));
        worker.wait()?;
        transcript
    }

    fn converse(self, mut input: impl Write, output: impl BufRead) -> Result<Transcript> {
        let mut send = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            writeln!(input, "{message}")
        };
        let tools = Vec::from_iter(self.tool.iter().map(|(declaration, _)| declaration));
        send(
            json!({ "id": "hello", "method": "initialize", "params": { "protocol": 1, "tools": tools } }),
        )?;
        send(json!({ "id": "work", "method": self.method, "params": self.params }))?;
        let mut events = Vec::new();
        for line in output.lines() {
            let mut message: Value = serde_json::from_str(&line?)?;
            match (message["method"].as_str(), &self.tool) {
                (Some("event"), _) => {
                    if self.aborts_at_first_text && message["params"]["type"] == "text" {
                        send(json!({ "method": "abort" }))?;
                    }
                    events.push(message["params"].take());
                }
                (Some("tool"), Some((_, answer))) => {
                    send(
                        json!({ "id": message["id"], "result": answer(&message["params"]["arguments"]) }),
                    )?;
                }
                _ if let Some(error) = message["error"]["message"].as_str() => {
                    return Err(error.into());
                }
                _ if message["result"]["simulated"] == true => {
                    return Err("the model is simulated".into());
                }
                _ if message["id"] == "work" => {
                    return Ok(Transcript { events, result: message["result"].take() });
                }
                _ => {}
            }
        }
        Err("the worker ended before it answered".into())
    }
}

impl Transcript {
    pub(super) fn of(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["type"] == kind)
    }

    pub(super) fn text(&self) -> &str {
        self.result["text"].as_str().unwrap_or_default()
    }

    pub(super) fn endpoint(&self) -> String {
        self.of("run_started")
            .find_map(|event| event["endpoint"].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    /// As JSON, so that the model's text is escaped.
    pub(super) fn gist(&self) -> String {
        let text: String = self.text().chars().take(200).collect();
        json!({ "reason": self.result["reason"], "detail": self.result["detail"], "text": text })
            .to_string()
    }
}
