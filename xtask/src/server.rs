//! `probatum serve` in a directory of its own, and the least of a stateless client.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::Result;

const VERSION: &str = "2026-07-28";
const TOKEN: &str = "benchmark-token";

/// The binary, with a home and a state directory that are thrown away.
pub(crate) struct Probatum {
    pub binary: PathBuf,
    pub scratch: PathBuf,
}

pub(crate) struct Server {
    child: Child,
    address: String,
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
        command
            .args(projects.iter().map(AsRef::as_ref))
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Server { child: command.spawn()?, address: String::new() };
        let output = BufReader::new(server.child.stdout.take().ok_or("the server has no output")?);
        let greeting: Value =
            serde_json::from_str(&output.lines().next().ok_or("the server did not start")??)?;
        let address = greeting["url"].as_str().and_then(|url| url.split('/').nth(2));
        server.address = address.ok_or("the server named no address")?.to_owned();
        Ok(server)
    }
}

impl Server {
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

    pub(crate) fn resident_kib(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .ok_or("the server has died")?;
        Ok(line.trim_end_matches("kB").trim().parse()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
