//! Many runners, each a process with a state directory of its own, and many sessions on one server.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use super::server::{Probatum, Process, Server};
use crate::Result;

const RUNNERS: usize = 200;
const SESSIONS: usize = 1000;

struct Session {
    id: Value,
    /// Only this session writes it.
    file: String,
}

pub(crate) fn run(binary: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let machine = |name: &str| -> Result<Probatum> {
        let scratch = scratch.path().join(name);
        fs::create_dir_all(scratch.join("project"))?;
        Ok(Probatum { binary: binary.canonicalize()?, scratch })
    };
    let hub = machine("server")?;
    let serve = ["serve", "--json", "--listen=127.0.0.1:0", "--public-url=http://localhost"];
    let server = Server::start(&mut hub.command(&serve))?;
    let row = |what: &str, latencies: &str| -> Result<()> {
        println!(
            "| {what} | {latencies} | {:.1} MiB |",
            server.process.kib("VmRSS")? as f64 / 1024.0
        );
        Ok(())
    };
    println!(
        "| Step | Median | 99th percentile | Calls a second | Server's memory |\n|---|---|---|---|---|"
    );
    row("Started", "| |")?;

    let enrol = |number| {
        let name = format!("runner-{number:03}");
        let code = String::from_utf8(hub.command(&["access", "enrol", &name]).output()?.stdout)?;
        let url = format!("http://{}", server.address);
        let args = [
            "runner",
            "--json",
            "--permission=assisted",
            "--server",
            &url,
            "--code",
            &code,
            "project",
        ];
        Ok(Process::start(&mut machine(&name)?.command(&args))?.0)
    };
    let runners = (0..RUNNERS).map(enrol).collect::<Result<Vec<_>>>()?;
    row(&format!("{RUNNERS} runners connected"), "| |")?;

    let projects = server.call("list_projects", json!({}))?["projects"].take();
    let begin = |number: usize| {
        let selector = json!({ "instruction": "Count.", "project": projects[number % RUNNERS]["project_ref"] });
        Ok(Session {
            id: server.call("work_on_project", selector)?["session_id"].take(),
            file: format!("file-{number}"),
        })
    };
    let (sessions, figures) = measure(4, begin)?;
    row(&format!("{SESSIONS} sessions begun, 4 at a time"), &figures)?;
    let write = |number: usize| {
        let Session { id, file } = &sessions[number];
        server.call("write", json!({ "session_id": id, "path": file, "content": id }))
    };
    row("A `write` in each, 4 at a time", &measure(4, write)?.1)?;
    let read = |number: usize| {
        let Session { id, file } = &sessions[number];
        let read = server.call("read", json!({ "session_id": id, "path": file }))?;
        let is_own =
            read["content"].as_str().zip(id.as_str()).is_some_and(|(text, id)| text.contains(id));
        if is_own { Ok(()) } else { Err(format!("session {id} read {read}").into()) }
    };
    for at_once in [1, 32, 500] {
        row(&format!("A `read` in each, {at_once} at a time"), &measure(at_once, read)?.1)?;
    }
    let resident = runners.iter().map(|runner| runner.kib("VmRSS")).sum::<Result<u64>>()?;
    println!(
        "\nThe server's peak was {} MiB, and a runner had {} MiB on average.",
        server.process.kib("VmHWM")? >> 10,
        (resident / RUNNERS as u64) >> 10
    );
    Ok(())
}

/// Does `work` for each session's number. Returns the results, and the table's cells.
fn measure<T: Send>(
    at_once: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<(Vec<T>, String)> {
    let (started, share) = (Instant::now(), SESSIONS.div_ceil(at_once));
    let timed = |number| {
        let began = Instant::now();
        work(number).map(|result| (result, began.elapsed()))
    };
    let done = thread::scope(|scope| {
        let host = |first: usize| {
            scope.spawn(move || {
                (first..SESSIONS.min(first + share)).map(timed).collect::<Result<Vec<_>>>()
            })
        };
        let hosts = Vec::from_iter((0..SESSIONS).step_by(share).map(host));
        hosts
            .into_iter()
            .map(|host| host.join().map_err(|_| "a host panicked")?)
            .collect::<Result<Vec<_>>>()
    });
    let rate = SESSIONS as f64 / started.elapsed().as_secs_f64();
    let (results, mut latencies): (Vec<T>, Vec<Duration>) = done?.into_iter().flatten().unzip();
    latencies.sort();
    let [median, p99] =
        [50, 99].map(|percent| latencies[SESSIONS * percent / 100].as_secs_f64() * 1000.0);
    Ok((results, format!("{median:.1} ms | {p99:.1} ms | {rate:.0}")))
}
