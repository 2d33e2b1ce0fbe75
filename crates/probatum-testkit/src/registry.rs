//! A package registry on loopback, with three packages for each tool: `early`, `fresh` and `later`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{fs, thread};

use parking_lot::Mutex;

pub struct Registry {
    /// The host and the port.
    pub address: String,
    heads: Arc<Mutex<String>>,
}

impl Registry {
    /// Publishes into `directory`, and serves whatever is there.
    pub fn start(directory: &Path) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?.to_string();
        fs::create_dir_all(directory)?;
        let publishing = Command::new("/usr/bin/python3")
            .args(["-c", include_str!("registry.py"), &format!("http://{address}")])
            .current_dir(directory)
            .output()?;
        if !publishing.status.success() {
            return Err(io::Error::other(format!("{publishing:?}")));
        }
        let (heads, directory) = (Arc::<Mutex<String>>::default(), directory.to_owned());
        let heard = Arc::clone(&heads);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (directory, heard) = (directory.clone(), Arc::clone(&heard));
                thread::spawn(move || answer(&stream, &directory, &heard));
            }
        });
        Ok(Self { address, heads })
    }

    /// The heads of the requests since this was last asked.
    pub fn heard(&self) -> String {
        std::mem::take(&mut self.heads.lock())
    }
}

fn answer(mut stream: &TcpStream, root: &Path, heads: &Mutex<String>) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    heads.lock().push_str(&format!("{head}\n"));
    let path = root.join(head.split([' ', '?']).nth(1).unwrap_or_default().trim_start_matches('/'));
    let (file, kind) = if path.is_dir() {
        (path.join("index.html"), "text/html")
    } else {
        (path, "application/json")
    };
    let (status, body) = fs::read(file).map_or((404, Vec::new()), |body| (200, body));
    let answer = format!(
        "HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nETag: \"1\"\r\n\
         Cache-Control: max-age=600\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let body = if head.starts_with("HEAD ") { &[] } else { &body[..] };
    stream.write_all(&[answer.as_bytes(), body].concat())
}
