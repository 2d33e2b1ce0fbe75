//! Reads one request to the proxy, and passes it on.

use std::io::{self, BufRead, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use probatum_core::Destination;

use super::upstream::Upstream;

const LONGEST_HEAD: u64 = 64 << 10;
const MOST_HEADERS: usize = 200;
/// These concern one connection, or are written anew.
const NOT_PASSED_ON: [&str; 6] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection", "upgrade"];

pub(super) struct Request {
    pub destination: Destination,
    method: String,
    /// The path and the query. Empty for a tunnel.
    target: String,
    /// Each with its line end.
    headers: Vec<u8>,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    Tunnel,
    Bytes(u64),
    Chunked,
}

/// The proxy's own answer.
#[derive(Debug)]
pub(super) struct Refusal {
    status: u16,
    cause: String,
}

impl Refusal {
    pub(super) fn forbidden(cause: String) -> Self {
        Self { status: 403, cause }
    }

    pub(super) fn bad_gateway(cause: String) -> Self {
        Self { status: 502, cause }
    }

    fn malformed(cause: &str) -> Self {
        Self { status: 400, cause: cause.to_owned() }
    }

    /// The cause stands in the status line too, since that is all that many programs show.
    pub(super) fn send(&self, mut client: &TcpStream) -> io::Result<()> {
        let text = format!("Probatum's sandbox: {}", self.cause.replace(char::is_control, " "));
        let (status, length) = (self.status, text.len() + 1);
        let head = format!(
            "HTTP/1.1 {status} {text}\r\nContent-Length: {length}\r\nConnection: close\r\n"
        );
        client.write_all(format!("{head}Content-Type: text/plain\r\n\r\n{text}\n").as_bytes())?;
        // Closing with input unread would reset the connection, and lose the answer.
        client.shutdown(Shutdown::Write)?;
        client.set_read_timeout(Some(Duration::from_secs(5)))?;
        io::copy(&mut client.take(1 << 20), &mut io::sink()).map(drop)
    }
}

impl Request {
    pub(super) fn read(input: &mut impl BufRead) -> Result<Self, Refusal> {
        let (mut head, mut input) = (Vec::new(), input.take(LONGEST_HEAD));
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            if input.read_until(b'\n', &mut head).unwrap_or(0) == 0 {
                return Err(Refusal::malformed("the request's head is unfinished, or too long"));
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        let is_whole = parsed.parse(&head).is_ok_and(|it| it.is_complete());
        let (true, Some(method), Some(target)) = (is_whole, parsed.method, parsed.path) else {
            return Err(Refusal::malformed("this is no HTTP request"));
        };
        let (authority, target, body) = match target.strip_prefix("http://") {
            _ if method == "CONNECT" => (target, String::new(), Body::Tunnel),
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
                let host = authority.rsplit('@').next().unwrap_or(authority);
                (
                    host,
                    format!("/{}", path.strip_prefix('/').unwrap_or(path)),
                    body_of(parsed.headers)?,
                )
            }
            None => {
                return Err(Refusal::malformed("a proxy takes CONNECT, or a whole http:// URL"));
            }
        };
        let usual_port = if target.is_empty() { 443 } else { 80 };
        let destination = Destination::parse(authority, usual_port)
            .map_err(|_| Refusal::malformed("the host's name is not valid"))?;
        let is_passed_on = |it: &&httparse::Header<'_>| {
            !NOT_PASSED_ON.iter().any(|name| it.name.eq_ignore_ascii_case(name))
        };
        let passed_on = parsed.headers.iter().filter(is_passed_on);
        let headers =
            passed_on.flat_map(|it| [it.name.as_bytes(), b": ", it.value, b"\r\n"].concat());
        Ok(Self {
            destination,
            method: method.to_owned(),
            target,
            headers: headers.collect(),
            body,
        })
    }

    pub(super) fn is_tunnel(&self) -> bool {
        matches!(self.body, Body::Tunnel)
    }

    /// The head for the server, or for the user's own proxy. It names the host that was judged, and no other.
    pub(super) fn head_for(&self, upstream: Option<&Upstream>) -> Vec<u8> {
        let Self { destination, method, target, .. } = self;
        let login = upstream.map_or("", |it| &it.login_header);
        if self.is_tunnel() {
            return format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{login}\r\n")
                .into();
        }
        let host =
            if destination.port == 80 { destination.host() } else { destination.to_string() };
        let origin = upstream.map(|_| format!("http://{host}")).unwrap_or_default();
        let start = format!(
            "{method} {origin}{target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{login}"
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }

    /// Copies this request's body, and not a byte more.
    pub(super) fn copy_body(
        &self,
        input: &mut impl BufRead,
        mut server: impl Write,
    ) -> io::Result<()> {
        match self.body {
            Body::Tunnel => io::copy(input, &mut server).map(drop),
            Body::Bytes(length) => io::copy(&mut input.take(length), &mut server).map(drop),
            Body::Chunked => loop {
                let mut line = Vec::new();
                input.take(LONGEST_HEAD).read_until(b'\n', &mut line)?;
                let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&line)
                else {
                    return Err(io::ErrorKind::InvalidData.into());
                };
                server.write_all(format!("{length:x}\r\n").as_bytes())?;
                io::copy(&mut input.take(length), &mut server)?;
                server.write_all(b"\r\n")?;
                input.read_exact(&mut [0; 2])?;
                if length == 0 {
                    return Ok(());
                }
            },
        }
    }
}

/// A body that two readers could measure differently is refused.
fn body_of(headers: &[httparse::Header<'_>]) -> Result<Body, Refusal> {
    let values = |name| {
        let named = headers.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
        Vec::from_iter(named.map(|it| String::from_utf8_lossy(it.value)))
    };
    match (&values("content-length")[..], &values("transfer-encoding")[..]) {
        ([], []) => Some(Body::Bytes(0)),
        ([length], []) if !length.starts_with('+') => length.parse().ok().map(Body::Bytes),
        ([], [coding]) if coding.eq_ignore_ascii_case("chunked") => Some(Body::Chunked),
        _ => None,
    }
    .ok_or_else(|| Refusal::malformed("the length of the request's body is unclear"))
}

/// The fuzzer's way in: the destination that would be judged, and all that would be sent there.
#[doc(hidden)]
pub fn pass_on_proxy_request(mut input: &[u8]) -> Option<(Destination, Vec<u8>)> {
    let request = Request::read(&mut input).ok()?;
    let mut sent = request.head_for(None);
    request.copy_body(&mut input, &mut sent).ok()?;
    Some((request.destination, sent))
}
