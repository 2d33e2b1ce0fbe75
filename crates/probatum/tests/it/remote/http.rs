//! Raw HTTP, a connection for each request.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::mcp::client::{NEVER, STATELESS, stateless_meta};

#[derive(Clone)]
pub(super) struct Request {
    address: String,
    line: String,
    headers: Vec<(String, String)>,
    body: String,
}

#[derive(Debug)]
pub(super) struct Response {
    /// 0 if none came.
    pub status: u16,
    head: String,
    pub body: String,
}

pub(super) fn encoded(fields: &[(&str, &str)]) -> String {
    let mut url = probatum_net::Url::parse("http://localhost").unwrap();
    url.query_pairs_mut().extend_pairs(fields);
    url.query().unwrap().to_owned()
}

impl Request {
    /// As the proxy tells it, each comes from an address of its own, so that no limit is reached by accident.
    pub(super) fn new(address: &str, line: &str) -> Self {
        static LAST: AtomicU32 = AtomicU32::new(0);
        let visitor = format!("2001:db8:{:x}::1", LAST.fetch_add(1, Ordering::Relaxed));
        let request = Self {
            address: address.into(),
            line: line.into(),
            headers: Vec::new(),
            body: String::new(),
        };
        request.with("Host", address).with("Connection", "close").from(&visitor).body("")
    }

    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(super) fn from(self, visitor: &str) -> Self {
        self.with("X-Forwarded-For", visitor)
    }

    pub(super) fn bearer(self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    pub(super) fn body(self, body: &str) -> Self {
        Self { body: body.to_owned(), ..self.with("Content-Length", &body.len().to_string()) }
    }

    pub(super) fn form(self, fields: &[(&str, &str)]) -> Self {
        self.with("Content-Type", "application/x-www-form-urlencoded").body(&encoded(fields))
    }

    pub(super) fn json(self, body: &Value) -> Self {
        let request = self.with("Accept", "application/json, text/event-stream");
        request.with("Content-Type", "application/json").body(&body.to_string())
    }

    pub(super) fn method(self, method: &str, mut params: Value) -> Self {
        params["_meta"] = stateless_meta(json!({}));
        let request = self.with("MCP-Protocol-Version", STATELESS).with("Mcp-Method", method);
        request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    pub(super) fn tool(self, tool: &str, arguments: Value) -> Self {
        self.with("Mcp-Name", tool)
            .method("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub(super) fn start(&self) -> TcpStream {
        let head = String::from_iter(
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(NEVER)).unwrap();
        // A server that refuses a request need not take all of it.
        stream
            .write_all(format!("{} HTTP/1.1\r\n{head}\r\n{}", self.line, self.body).as_bytes())
            .ok();
        stream
    }

    pub(super) fn send(&self) -> Response {
        Response::on(self.start())
    }
}

impl Response {
    pub(super) fn on(mut stream: TcpStream) -> Self {
        let mut text = Vec::new();
        stream.read_to_end(&mut text).ok();
        let text = String::from_utf8_lossy(&text);
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_default();
        Self {
            status: head.get(9..12).map_or(0, |code| code.parse().unwrap()),
            head: head.into(),
            body: body.into(),
        }
    }

    pub(super) fn header(&self, name: &str) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }

    #[track_caller]
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub(super) fn result(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.json()["result"]["structuredContent"].take()
    }

    /// The value of a page's first input of this name.
    #[track_caller]
    pub(super) fn field(&self, name: &str) -> &str {
        let rest = self.body.split(&format!("name=\"{name}\" value=\"")).nth(1);
        rest.and_then(|rest| rest.split('"').next()).unwrap_or_else(|| panic!("{self:?}"))
    }
}
