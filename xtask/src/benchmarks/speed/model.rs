//! A model on loopback that answers at once, over the Responses API. Its replies are rendered
//! beforehand, and no request is parsed until the run is over.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Result;

const NOT_FOUND: &str = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";

pub(super) struct Call {
    pub tool: &'static str,
    pub arguments: Value,
    /// Only a call that really ran has this in its result.
    pub prints: String,
}

pub(super) struct Model {
    pub address: SocketAddr,
    stage: Arc<Mutex<Stage>>,
}

#[derive(Default)]
struct Stage {
    /// Counts the scripts, so that a resumed run sees no call id twice.
    script: usize,
    replies: Vec<String>,
    arrivals: Vec<Instant>,
    last_request: Vec<u8>,
}

pub(super) struct Heard {
    /// When each request had arrived whole, which is also when its reply left.
    pub arrivals: Vec<Instant>,
    pub last_result: String,
}

impl Model {
    pub(super) fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let model = Self { address: listener.local_addr()?, stage: Arc::default() };
        let stage = Arc::clone(&model.stage);
        thread::spawn(move || {
            // One buffer for all, so that a client that reconnects pays for no new memory.
            let spare = Arc::new(Mutex::new(Vec::new()));
            for stream in listener.incoming().flatten() {
                let (stage, spare) = (Arc::clone(&stage), Arc::clone(&spare));
                thread::spawn(move || serve(&stream, &stage, &spare));
            }
        });
        Ok(model)
    }

    pub(super) fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The model will make each turn's calls, and then say that it is done.
    pub(super) fn rehearse(&self, turns: &[Vec<Call>]) {
        let mut stage = self.stage.lock();
        let script = stage.script + 1;
        let calls = turns.iter().enumerate().map(|(turn, calls)| {
            Vec::from_iter(calls.iter().enumerate().map(|(index, call)| {
                let id = call_id(script, turn, index);
                json!({
                    "type": "function_call", "id": format!("fc_{id}"), "call_id": id,
                    "name": call.tool, "arguments": call.arguments.to_string(),
                    "status": "completed",
                })
            }))
        });
        let replies = calls.chain([vec![done(script)]]).map(|items| reply(&items)).collect();
        *stage = Stage { script, replies, ..Stage::default() };
    }

    /// Fails unless there was one request a turn, and the model was sent every call's result.
    pub(super) fn review(&self, turns: &[Vec<Call>]) -> Result<Heard> {
        let mut stage = self.stage.lock();
        let (got, due) = (stage.arrivals.len(), stage.replies.len());
        if got != due {
            return Err(format!("the model got {got} requests, not {due}").into());
        }
        let request: Value = serde_json::from_slice(&stage.last_request)?;
        let history = request["input"].as_array().ok_or("the last request has no history")?;
        let mut results = history.iter().filter(|item| item["type"] == "function_call_output");
        let mut last_result = String::new();
        for (turn, calls) in turns.iter().enumerate() {
            for (index, Call { prints, .. }) in calls.iter().enumerate() {
                let id = call_id(stage.script, turn, index);
                let result = results.find(|result| result["call_id"] == id);
                last_result =
                    result.ok_or_else(|| format!("{id} got no result"))?["output"].to_string();
                if !last_result.contains(prints) {
                    return Err(format!("{id} did not print {prints:?}: {last_result}").into());
                }
            }
        }
        Ok(Heard { arrivals: mem::take(&mut stage.arrivals), last_result })
    }
}

/// Another model, which takes this long to say of anything that it is done. Returns its base URL.
pub(crate) fn start_slow(takes: Duration) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let serve = move |mut stream: &TcpStream| {
        let mut reader = BufReader::new(stream);
        while let Some((_, length)) = read_head(&mut reader)? {
            reader.read_exact(&mut vec![0; length])?;
            thread::sleep(takes);
            stream.write_all(reply(&[done(0)]).as_bytes())?;
        }
        io::Result::Ok(())
    };
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream));
        }
    });
    Ok(url)
}

fn done(script: usize) -> Value {
    json!({
        "type": "message", "id": format!("msg_{script}"), "role": "assistant",
        "content": [{ "type": "output_text", "text": "Done.", "annotations": [] }],
        "status": "completed",
    })
}

fn call_id(script: usize, turn: usize, index: usize) -> String {
    format!("call_{script}_{turn}_{index}")
}

fn reply(items: &[Value]) -> String {
    let created = json!({ "type": "response.created", "response": { "id": "response" } });
    let streamed = items.iter().enumerate().flat_map(|(index, item)| {
        ["response.output_item.added", "response.output_item.done"]
            .map(|kind| json!({ "type": kind, "output_index": index, "item": item }))
    });
    let completed = json!({ "type": "response.completed", "response": {
        "id": "response", "status": "completed", "output": items,
        "usage": { "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 },
    }});
    let events = [created].into_iter().chain(streamed).chain([completed]);
    let body = String::from_iter(events.map(|event| format!("data: {event}\n\n")));
    format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn serve(mut stream: &TcpStream, stage: &Mutex<Stage>, spare: &Mutex<Vec<u8>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some((request_line, length)) = read_head(&mut reader)? {
        let mut buffer = mem::take(&mut *spare.lock());
        if buffer.len() < length {
            buffer = vec![0; 2 * length];
        }
        reader.read_exact(&mut buffer[..length])?;
        let arrived = Instant::now();
        if request_line.starts_with("POST /v1/responses ") {
            let mut stage = stage.lock();
            stage.arrivals.push(arrived);
            let number = stage.arrivals.len();
            let reply = stage.replies.get(number - 1).map_or(NOT_FOUND, String::as_str);
            stream.write_all(reply.as_bytes())?;
            if number == stage.replies.len() {
                stage.last_request = buffer[..length].to_vec();
            }
        } else {
            eprintln!("note: the model refused {request_line:?}");
            stream.write_all(NOT_FOUND.as_bytes())?;
        }
        *spare.lock() = buffer;
    }
    Ok(())
}

/// The request line and the body's length, unless the client has hung up.
fn read_head(reader: &mut impl BufRead) -> io::Result<Option<(String, usize)>> {
    let mut lines = reader.lines();
    let Some(request_line) = lines.next().transpose()? else { return Ok(None) };
    let (name, mut length) = ("content-length:", 0);
    while let Some(line) = lines.next().transpose()?.filter(|line| !line.is_empty()) {
        if let Some((start, value)) = line.split_at_checked(name.len())
            && start.eq_ignore_ascii_case(name)
        {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    Ok(Some((request_line, length)))
}
