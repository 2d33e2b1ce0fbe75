//! A package registry on loopback, with three packages for each tool: `early`, `fresh` and `later`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::bed::Bed;

pub(crate) struct Registry {
    /// The host and the port.
    pub(crate) address: String,
    heads: Arc<Mutex<String>>,
}

impl Registry {
    pub(crate) fn start(bed: &Bed) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let script = bed.write("registry/publish.py", include_str!("registry.py"));
        bed.outside(&format!("cd ../registry; python3 publish.py http://{address}"));
        let heads = Arc::<Mutex<String>>::default();
        let heard = Arc::clone(&heads);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                answer(&stream, script.parent().unwrap(), &heard);
            }
        });
        Self { address, heads }
    }

    /// The heads of the requests since this was last asked.
    pub(crate) fn heard(&self) -> String {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

fn answer(mut stream: &TcpStream, root: &Path, heads: &Mutex<String>) {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    heads.lock().unwrap().push_str(&format!("{head}\n"));
    let path = root.join(head.split(' ').nth(1).unwrap_or_default().trim_start_matches('/'));
    let (file, kind) = if path.is_dir() {
        (path.join("index.html"), "text/html")
    } else {
        (path, "application/json")
    };
    let (status, body) = fs::read(file).map_or((404, Vec::new()), |body| (200, body));
    let head = format!(
        "HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nETag: \"1\"\r\n\
         Cache-Control: max-age=600\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body].concat()).ok();
}
