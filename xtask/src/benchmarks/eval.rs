//! A small and a large evaluation. It fails if the large one takes more than its share of time, or more memory.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::Probatum;
use crate::Result;

const SCENARIOS: usize = 10;
const MOST_TIME_PERCENT: f64 = 125.0;
const MOST_MEMORY_PERCENT: u64 = 125;
const SAMPLE_EVERY: Duration = Duration::from_millis(20);

pub(crate) fn run(binary: &Path) -> Result<()> {
    println!("{:>8} {:>8} {:>10} {:>9}", "attempts", "seconds", "ms each", "peak KiB");
    let ((few_ms, few_kib), (many_ms, many_kib)) = (measure(binary, 10)?, measure(binary, 100)?);
    if many_ms * 100.0 > few_ms * MOST_TIME_PERCENT
        || many_kib * 100 > few_kib * MOST_MEMORY_PERCENT
    {
        return Err("the cost of an attempt grows with their number".into());
    }
    Ok(())
}

/// Returns the milliseconds of an attempt, and the peak of the memory.
fn measure(binary: &Path, repetitions: usize) -> Result<(f64, u64)> {
    let scratch = tempfile::tempdir()?;
    let probatum = Probatum { binary: binary.canonicalize()?, scratch: scratch.path().to_owned() };
    let evals = scratch.path().join("project/evals");
    fs::create_dir_all(evals.join("fixture"))?;
    fs::write(evals.join("fixture/note"), "old")?;
    let edit = json!({ "tool": "edit", "arguments": { "path": "note", "old_text": "old", "new_text": "new" } });
    fs::write(
        evals.join("script.yaml"),
        json!({ "turns": [{ "calls": [edit] }, { "text": "Done." }] }).to_string(),
    )?;
    let graders = json!([{ "type": "outcome" }, { "type": "file", "path": "note", "equals": "new" }, { "type": "diff", "maxChangedFiles": 1 }]);
    let scenario = |id| json!({ "id": id, "input": "go", "fixture": "fixture", "script": "script.yaml", "repetitions": repetitions, "graders": graders });
    let scenarios: Vec<_> = (0..SCENARIOS).map(scenario).collect();
    fs::write(
        evals.join("scenarios.yaml"),
        json!({ "schemaVersion": 2, "scenarios": scenarios }).to_string(),
    )?;

    let report = scratch.path().join("report.json");
    let mut command = probatum.command(&[
        "-C",
        "project",
        "eval",
        "--json",
        "--jobs",
        "2",
        "--model",
        "scripted",
        "--permission",
        "assisted",
    ]);
    let (started, mut peak_kib) = (Instant::now(), 0);
    let mut child = command.stdin(Stdio::null()).stdout(fs::File::create(&report)?).spawn()?;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        thread::sleep(SAMPLE_EVERY);
    }
    let (seconds, attempts) = (started.elapsed().as_secs_f64(), SCENARIOS * repetitions);
    if serde_json::from_slice::<Value>(&fs::read(report)?)?["passed"] != attempts {
        return Err("not every attempt passed".into());
    }
    let each_ms = 1000.0 * seconds / attempts as f64;
    println!("{attempts:>8} {seconds:>8.1} {each_ms:>10.1} {peak_kib:>9}");
    Ok((each_ms, peak_kib))
}
