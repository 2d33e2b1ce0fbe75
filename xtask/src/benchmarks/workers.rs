//! One evaluation on one `eval-worker`, and on four. It fails unless four are 3.5 times as fast.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use serde_json::{Value, json};

use super::server::{Probatum, Process};
use super::speed::model;
use crate::Result;
use crate::shell::{Run, isolated};

const ATTEMPTS: u32 = 100;
const REPLY_TAKES: Duration = Duration::from_secs(1);
const LEAST_GAIN: f64 = 3.5;

pub(crate) fn run(binary: &Path) -> Result {
    println!("{:>7} {:>8} {:>8} {:>10}", "workers", "attempts", "seconds", "a second");
    let gain = measure(binary, 1)? / measure(binary, 4)?;
    println!("four workers have {gain:.2} times the throughput of one");
    if gain < LEAST_GAIN { Err(format!("that is less than {LEAST_GAIN}").into()) } else { Ok(()) }
}

/// Returns the seconds from the submitter's start to its report.
fn measure(binary: &Path, workers: usize) -> Result<f64> {
    let (scratch, binary) = (tempfile::tempdir()?, binary.canonicalize()?);
    let machine = |name: &str| {
        fs::create_dir(scratch.path().join(name))?;
        Ok::<_, io::Error>(Probatum { binary: binary.clone(), scratch: scratch.path().join(name) })
    };
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let temporal =
        env::home_dir().unwrap_or_default().join(".cache/probatum-temporal-servers/bin/temporal");
    let mut server = isolated(temporal, scratch.path(), scratch.path());
    server.args(["server", "start-dev", "--headless", "--ip=127.0.0.1", &format!("--port={port}")]);
    let _server = start(server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1"), "Server:")?;
    let cluster = [
        format!("--temporal=127.0.0.1:{port}"),
        format!("--store=file://{}/store", scratch.path().display()),
    ];
    let worker = |number| {
        start(
            machine(&format!("worker-{number}"))?.command(&["eval-worker"]).args(&cluster),
            "ready",
        )
    };
    let _workers = (0..workers).map(worker).collect::<Result<Vec<_>>>()?;

    let submitter = machine("submitter")?;
    let evals = submitter.scratch.join("project/evals");
    fs::create_dir_all(evals.join("fixture"))?;
    let scenario =
        json!({ "id": "one", "input": "go", "fixture": "fixture", "repetitions": ATTEMPTS });
    let scenarios = json!({ "schemaVersion": 1, "scenarios": [scenario] });
    fs::write(evals.join("scenarios.yaml"), scenarios.to_string())?;
    let url = model::start_slow(REPLY_TAKES)?;
    let provider =
        json!({ "id": "mock", "model": "slow", "api": "openai-responses", "baseUrl": url });
    fs::write(submitter.scratch.join("config.yaml"), json!({ "provider": provider }).to_string())?;

    let mut command =
        submitter.command(&["-C", "project", "eval", "--json", "--live", "--config=config.yaml"]);
    let started = Instant::now();
    let report: Value = serde_json::from_str(&command.args(&cluster).read()?)?;
    let seconds = started.elapsed().as_secs_f64();
    if report["passed"] != ATTEMPTS {
        return Err("not every attempt passed".into());
    }
    println!("{workers:>7} {ATTEMPTS:>8} {seconds:>8.1} {:>10.2}", f64::from(ATTEMPTS) / seconds);
    Ok(seconds)
}

/// Returns once the process has printed `sign`.
fn start(command: &mut Command, sign: &str) -> Result<Process> {
    let (reader, writer) = io::pipe()?;
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn();
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let name = command.get_program().display();
    let process = Process(child.map_err(|error| format!("{name} cannot be started: {error}"))?);
    let (mut lines, mut said) = (BufReader::new(reader).lines(), String::new());
    while !said.contains(sign) {
        said += &lines.next().ok_or_else(|| format!("{name} has ended: {said}"))??;
    }
    thread::spawn(move || lines.for_each(drop));
    Ok(process)
}
