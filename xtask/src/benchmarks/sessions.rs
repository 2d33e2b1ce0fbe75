//! Many sessions at once on one server. It fails if an event is lost, or if memory keeps growing.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use super::server::{Probatum, Server};
use crate::Result;

const SESSIONS: usize = 32;
/// Fewer than the sessions, so that these have to take turns.
const PROJECTS: usize = 8;
/// Memory is sampled after each round.
const ROUNDS: usize = 10;
const CALLS_IN_A_ROUND: usize = 32;
/// Until then, caches and the allocator's arenas are filling.
const WARM_AFTER_ROUND: usize = 3;
const MOST_GROWTH_PERCENT: u64 = 15;

struct Session {
    id: String,
    /// Only this session edits it. It holds the number of edits.
    counter: String,
    edits: usize,
    /// The tool of each call that was answered.
    calls: Vec<&'static str>,
    latencies: Vec<Duration>,
}

pub(crate) fn run(binary: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let probatum = Probatum { binary: binary.canonicalize()?, scratch: scratch.path().to_owned() };
    let projects = Vec::from_iter((0..PROJECTS).map(|number| format!("project-{number}")));
    projects.iter().try_for_each(|project| fs::create_dir(scratch.path().join(project)))?;
    let server = probatum.serve(&projects)?;
    let begin = |number: usize| Session::begin(&server, &projects[number % PROJECTS], number);
    let mut sessions = (0..SESSIONS).map(begin).collect::<Result<Vec<_>>>()?;

    println!("{:>6} {:>12} {:>10} {:>10}", "calls", "resident KiB", "median ms", "p99 ms");
    let (started, mut resident) = (Instant::now(), Vec::new());
    for round in 1..=ROUNDS {
        thread::scope(|scope| {
            let hosts = Vec::from_iter(
                sessions.iter_mut().map(|session| scope.spawn(|| session.work(&server))),
            );
            hosts.into_iter().try_for_each(|host| host.join().map_err(|_| "a host panicked")?)
        })?;
        let mut latencies =
            Vec::from_iter(sessions.iter_mut().flat_map(|session| session.latencies.drain(..)));
        latencies.sort();
        let [median, p99] =
            [50, 99].map(|percent| latencies[latencies.len() * percent / 100].as_millis());
        let (calls, kib) = (round * SESSIONS * CALLS_IN_A_ROUND, server.process.kib("VmRSS")?);
        println!("{calls:>6} {kib:>12} {median:>10} {p99:>10}");
        resident.push(kib);
    }
    let rate = (ROUNDS * SESSIONS * CALLS_IN_A_ROUND) as f64 / started.elapsed().as_secs_f64();

    let events: usize =
        sessions.iter_mut().map(|session| session.audit(&server, &probatum)).sum::<Result<_>>()?;
    let (warm, last) = (resident[WARM_AFTER_ROUND - 1], resident[ROUNDS - 1]);
    let growth = last.saturating_sub(warm) * 100 / warm;
    println!(
        "{rate:.0} calls a second. Every call is among the {events} events, and {SESSIONS} proofs verify."
    );
    println!("Memory grew by {growth}% after round {WARM_AFTER_ROUND} of {ROUNDS}.");
    if growth > MOST_GROWTH_PERCENT {
        return Err(format!("that is more than {MOST_GROWTH_PERCENT}%").into());
    }
    Ok(())
}

impl Session {
    fn begin(server: &Server, project: &str, number: usize) -> Result<Self> {
        let begun = server
            .call("work_on_project", json!({ "project": project, "instruction": "Count." }))?;
        let id = begun["session_id"].as_str().ok_or("no session began")?.to_owned();
        let (counter, calls) = (format!("counter-{number}"), vec!["work_on_project"]);
        let mut session = Self { id, counter, edits: 0, calls, latencies: Vec::new() };
        session.call(server, "write", json!({ "path": session.counter, "content": "0" }))?;
        Ok(session)
    }

    fn work(&mut self, server: &Server) -> Result<()> {
        for step in 0..CALLS_IN_A_ROUND {
            let (path, count) = (self.counter.clone(), self.edits.to_string());
            let (tool, arguments) = match (step, step % 4) {
                (0, _) => ("exec", json!({ "argv": ["grep", "-x", count, path] })),
                (1, _) => ("post_session_message", json!({ "kind": "progress", "text": count })),
                (2, _) => ("diff", json!({})),
                (_, 0) => ("ls", json!({})),
                (_, 1) => ("grep", json!({ "pattern": count })),
                (_, 2) => ("read", json!({ "path": path })),
                _ => {
                    self.edits += 1;
                    (
                        "edit",
                        json!({ "path": path, "old_text": count, "new_text": self.edits.to_string() }),
                    )
                }
            };
            self.call(server, tool, arguments)?;
        }
        Ok(())
    }

    fn call(&mut self, server: &Server, tool: &'static str, mut arguments: Value) -> Result<Value> {
        arguments["session_id"] = self.id.as_str().into();
        let started = Instant::now();
        let result = server.call(tool, arguments)?;
        self.latencies.push(started.elapsed());
        self.calls.push(tool);
        Ok(result)
    }

    /// Compares the record with what the host did, and returns how many events it has.
    fn audit(&mut self, server: &Server, probatum: &Probatum) -> Result<usize> {
        self.call(server, "finish", json!({ "summary": "Counted." }))?;
        let shown = probatum.command(&["show", &self.id, "--json"]).output()?.stdout;
        let events = serde_json::Deserializer::from_slice(&shown).into_iter::<Value>();
        let events = events.collect::<serde_json::Result<Vec<_>>>()?;
        for kind in ["call_requested", "call_started", "call_finished"] {
            let tools =
                events.iter().filter(|event| event["type"] == kind).map(|event| &event["tool"]);
            if !tools.eq(&self.calls) {
                return Err(
                    format!("the {kind} events of session {} are not its calls", self.id).into()
                );
            }
        }
        if !probatum.command(&["verify", &self.id]).output()?.status.success() {
            return Err(format!("the proof of session {} does not verify", self.id).into());
        }
        Ok(events.len())
    }
}
