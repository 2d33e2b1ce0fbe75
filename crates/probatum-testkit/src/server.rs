//! The listener: one thread and one request for each connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use probatum_core::Api;
use serde_json::{Value, json};

use crate::answer::StreamEnding;
use crate::rules::ThinkingBindings;
use crate::{Answer, ReceivedRequest, events};

/// How long a test waits for something that should be on its way.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(10);

/// Listens on a free loopback port until it is dropped.
///
/// As a real service would, it answers a wrong path with 404, and with 400 a history that breaks the rules, such as a
/// tool call without its result. Such a request is recorded, and uses up no answer.
pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<ServerState>,
    acceptor: Option<JoinHandle<()>>,
}

type Responder = Box<dyn FnMut(&ReceivedRequest) -> Answer + Send>;

struct ServerState {
    api: Api,
    responder: Mutex<Responder>,
    requests: Mutex<Vec<ReceivedRequest>>,
    bindings: Mutex<ThinkingBindings>,
    /// What a local server says of itself, by path.
    pages: Mutex<BTreeMap<String, Value>>,
    arrived: Condvar,
    closed: AtomicBool,
}

impl ModelServer {
    /// Gives these answers in order, and a 400 after the last.
    pub fn start(api: Api, answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers = Vec::from_iter(answers).into_iter();
        Self::with(api, move |_| {
            answers.next().unwrap_or_else(|| refusal(400, "the test server has no answer left"))
        })
    }

    pub fn with(
        api: Api,
        responder: impl FnMut(&ReceivedRequest) -> Answer + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(ServerState {
            api,
            responder: Mutex::new(Box::new(responder)),
            requests: Mutex::default(),
            bindings: Mutex::default(),
            pages: Mutex::default(),
            arrived: Condvar::new(),
            closed: AtomicBool::new(false),
        });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || {
                for stream in listener.incoming().flatten().take_while(|_| !shared.is_closed()) {
                    let shared = Arc::clone(&shared);
                    // A client may hang up at any moment, so an I/O error only ends the connection.
                    thread::spawn(move || shared.serve(&stream));
                }
            }
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// Serves `page` at a path of the server's own. Requests for those are not recorded.
    pub fn with_page(self, path: &str, page: Value) -> Self {
        self.shared.pages.lock().insert(path.to_owned(), page);
        self
    }

    /// With the format's version segment.
    pub fn base_url(&self) -> String {
        let version = if self.shared.api == Api::Gemini { "v1beta" } else { "v1" };
        format!("http://{}/{version}", self.address)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.shared.requests.lock().clone()
    }

    /// Blocks until at least `count` requests have arrived. Panics after a minute.
    pub fn wait_for_requests(&self, count: usize) -> Vec<ReceivedRequest> {
        let mut requests = self.shared.requests.lock();
        self.shared.arrived.wait_while_for(&mut requests, |all| all.len() < count, WAIT_TIMEOUT);
        assert!(requests.len() >= count, "expected {count} requests, got {}", requests.len());
        requests.clone()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // One more connection wakes the acceptor, which then closes the port.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
    }
}

impl ServerState {
    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = match self.receive(stream)? {
            Ok(request) => request,
            Err(page) => return self.send(stream, page, 0),
        };
        let answer = if !request.has_known_path() {
            refusal(404, "no such path")
        } else if let Err(fault) = self.validate(&request) {
            refusal(400, &fault)
        } else {
            self.responder.lock()(&request)
        };
        if let Some(reasoning) =
            answer.turn.reasoning.as_ref().filter(|_| self.api == Api::Anthropic)
        {
            self.bindings.lock().bind(&reasoning.signature, &request);
        }
        self.send(stream, answer, request.index)
    }

    fn validate(&self, request: &ReceivedRequest) -> Result<(), String> {
        request.validate().and_then(|()| request.validate_for_model())?;
        if self.api == Api::Anthropic { self.bindings.lock().validate(request) } else { Ok(()) }
    }

    /// A request for a turn, or else the answer to one for a page.
    fn receive(&self, stream: &TcpStream) -> io::Result<Result<ReceivedRequest, Answer>> {
        let mut reader = BufReader::new(stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers: BTreeMap<String, String> = (parsed.headers.iter())
            .map(|header| {
                (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into())
            })
            .collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;

        let path = parsed.path.unwrap();
        if parsed.method == Some("GET") || path == "/api/generate" {
            let page = self.pages.lock().get(path).map(|page| Answer::status(200, page));
            return Ok(Err(page.unwrap_or_else(|| refusal(404, "no such page"))));
        }
        let mut requests = self.requests.lock();
        let request = ReceivedRequest {
            index: requests.len(),
            api: self.api,
            path: path.into(),
            headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            raw_length: body.len(),
        };
        requests.push(request.clone());
        self.arrived.notify_all();
        Ok(Ok(request))
    }

    fn send(&self, mut stream: &TcpStream, answer: Answer, index: usize) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {} \r\n", answer.status);
        if !answer.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            head += "content-type: text/event-stream\r\n";
        }
        head.extend(answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head += "transfer-encoding: chunked\r\nconnection: close\r\n\r\n";
        stream.write_all(head.as_bytes())?;

        let body =
            answer.bytes.unwrap_or_else(|| events::stream(self.api, &answer.turn, index).into());
        body.chunks(answer.packet_size).try_for_each(|packet| write_chunk(stream, packet))?;
        match answer.ending {
            StreamEnding::Clean => write_chunk(stream, b""),
            StreamEnding::HangUp => Ok(()),
            StreamEnding::Stall => stream.read(&mut [0]).map(drop),
            StreamEnding::KeepAlive => {
                while !self.is_closed() {
                    write_chunk(stream, events::keep_alive(self.api).as_bytes())?;
                    thread::sleep(KEEP_ALIVE_INTERVAL);
                }
                Ok(())
            }
        }
    }
}

fn write_chunk(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::status(status, json!({"error": {"type": "invalid_request_error", "message": message}}))
}
