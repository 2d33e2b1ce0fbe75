//! Runs a chat with a simulated model on a real pseudoterminal, and keeps what was shown as an asciicast.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::json;

use super::evidence::{self, Evidence};
use crate::Result;
use crate::repository::{self, Revision, VERSION};
use crate::shell::{Run, isolated};

const TITLE: &str = "a chat on a pseudoterminal asks, edits and ends";
const SIZE: PtySize = PtySize { rows: 30, cols: 100, pixel_width: 0, pixel_height: 0 };
const TIMEOUT: Duration = Duration::from_secs(60);
/// It runs no command, so that it needs no sandbox.
const SCRIPT: &str = "turns: [{calls: [{tool: write, arguments: {path: note.txt, content: hello}}]}, {text: Written.}]";
/// What to wait for, and what to type then.
const DIALOGUE: [(&str, &str); 5] =
    [("context", "note"), ("note", "\r"), ("Allow?", "y"), ("▸", "\r"), ("Succeeded", "/exit\r")];
/// Windows asks where the cursor is, and shows nothing until it is told.
const CURSOR_QUERY: &str = "\x1b[6n";

pub(crate) fn record() -> Result {
    let name = format!("terminal-{OS}");
    evidence::withdraw(&name)?;
    let (revision, binary, scratch) =
        (Revision::current()?, repository::binary()?, tempfile::tempdir()?);
    let project = scratch.path().join("project");
    fs::create_dir(&project)?;
    fs::write(scratch.path().join("script.yaml"), SCRIPT)?;
    let mut probatum = isolated(&binary, scratch.path(), &project);
    let version = probatum.arg("--version").read()?;
    if version.trim() != format!("probatum {VERSION}") {
        return Err(format!("the binary is {version}").into());
    }

    let mut chat = CommandBuilder::new(&binary);
    chat.args(["chat", "--no-check", "--model", "scripted/../script.yaml"]);
    chat.cwd(&project);
    chat.env_clear();
    chat.env("TERM", "xterm-256color");
    probatum.get_envs().for_each(|(name, value)| chat.env(name, value.unwrap_or_default()));
    let title =
        format!("Probatum {VERSION} at {} on {OS}-{ARCH}, with a simulated model", revision.commit);
    let header = json!({ "version": 2, "width": SIZE.cols, "height": SIZE.rows, "title": title });
    let cast = format!("{header}\n{}", converse(chat)?);
    if fs::read_to_string(project.join("note.txt")).ok().as_deref() != Some("hello") {
        return Err("the approved edit was not made".into());
    }
    Evidence { revision, subject: title, passed: vec![TITLE.to_owned()], recording: Some(cast) }
        .keep(&name)
}

/// Returns the asciicast's events.
fn converse(command: CommandBuilder) -> Result<String> {
    let pty = native_pty_system().openpty(SIZE)?;
    let mut child = pty.slave.spawn_command(command)?;
    drop(pty.slave);
    let (output, mut keys) = (listen(pty.master.try_clone_reader()?), pty.master.take_writer()?);
    let (started, mut cast, mut shown) = (Instant::now(), String::new(), String::new());
    let mut dialogue = DIALOGUE.iter().peekable();
    while started.elapsed() < TIMEOUT {
        let mut note = |kind, text: &str| {
            cast += &format!("{}\n", json!([started.elapsed().as_secs_f64(), kind, text]))
        };
        match output.recv_timeout(Duration::from_millis(100)) {
            Ok(more) => {
                note("o", &more);
                if more.contains(CURSOR_QUERY) {
                    keys.write_all(b"\x1b[1;1R")?;
                }
                shown += &more;
            }
            Err(RecvTimeoutError::Timeout) if child.try_wait()?.is_none() => {}
            Err(_) if child.wait()?.success() && dialogue.peek().is_none() => return Ok(cast),
            Err(_) => break,
        }
        if let Some((_, typed)) = dialogue.next_if(|(awaited, _)| shown.contains(awaited)) {
            note("i", typed);
            keys.write_all(typed.as_bytes())?;
            shown.clear();
        }
    }
    child.kill().ok();
    let awaited = dialogue.next().map_or("its end", |(awaited, _)| awaited);
    Err(format!("the chat did not come to {awaited:?}; it last showed {shown:?}").into())
}

/// Hands the output on in whole characters.
fn listen(mut terminal: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, output) = mpsc::channel();
    thread::spawn(move || {
        let (mut buffer, mut pending) = ([0; 4096], Vec::new());
        while let Ok(length @ 1..) = terminal.read(&mut buffer) {
            pending.extend(&buffer[..length]);
            let cut = str::from_utf8(&pending).err().filter(|error| error.error_len().is_none());
            let rest = pending.split_off(cut.map_or(pending.len(), |error| error.valid_up_to()));
            sender
                .send(String::from_utf8_lossy(&std::mem::replace(&mut pending, rest)).into_owned())
                .ok();
        }
    });
    output
}
