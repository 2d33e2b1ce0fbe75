//! `probatum serve` in a directory of its own, and a minimal stateless client.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::Result;

const VERSION: &str = "2026-07-28";
const TOKEN: &str = "dummy-token-of-the-benchmark";

/// The binary, with a home and a state directory that are thrown away.
pub(crate) struct Probatum {
    pub binary: PathBuf,
    pub scratch: PathBuf,
}

pub(crate) struct Server {
    pub process: Process,
    pub address: String,
}

impl Probatum {
    pub(crate) fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).current_dir(&self.scratch).env_clear();
        command.envs(env::var_os("PATH").map(|path| ("PATH", path))).env("PROBATUM_TOKEN", TOKEN);
        command
            .env("HOME", self.scratch.join("home"))
            .env("PROBATUM_HOME", self.scratch.join("state"));
        command
    }

    pub(crate) fn serve(&self, projects: &[impl AsRef<Path>]) -> Result<Server> {
        let mut command = self.command(&[
            "serve",
            "--json",
            "--listen=127.0.0.1:0",
            "--permission=full",
            "--check=true",
        ]);
        Server::start(command.args(projects.iter().map(AsRef::as_ref)))
    }
}

/// It is killed when it is dropped.
pub(crate) struct Process(pub Child);

impl Process {
    /// Returns once it has printed its first line, and returns that too.
    pub(crate) fn start(command: &mut Command) -> Result<(Self, Value)> {
        let mut process = Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let output = BufReader::new(process.0.stdout.take().ok_or("it has no output")?);
        Ok((process, serde_json::from_str(&output.lines().next().ok_or("it did not start")??)?))
    }

    /// A figure of `/proc/PID/status`, such as `VmRSS`.
    pub(crate) fn kib(&self, name: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Ok(line.ok_or("it has died")?.trim_end_matches("kB").trim().parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let (process, greeting) = Process::start(command)?;
        let address = greeting["address"].as_str().ok_or("the server named no address")?;
        Ok(Self { process, address: address.to_owned() })
    }

    /// A call that fails is an error.
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": VERSION,
            "io.modelcontextprotocol/clientInfo": { "name": "benchmark", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
            .to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n\
             Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\
             MCP-Protocol-Version: {VERSION}\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(&self.address)?, String::new());
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)?;
        let response = answer
            .split_once("\r\n\r\n")
            .and_then(|(_, body)| serde_json::from_str::<Value>(body).ok());
        let result = response.map(|mut response| response["result"]["structuredContent"].take());
        Ok(result
            .filter(|result| result["ok"] == true)
            .ok_or_else(|| format!("{tool} failed: {answer}"))?)
    }
}
