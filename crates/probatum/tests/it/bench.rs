//! `probatum bench`. In most tests the test itself is the driver, and breaks one rule.

mod cases;
mod drivers;
mod evidence;
mod remote;
mod reports;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use probatum_bench::HandOverFile;
use serde_json::{Value, json};

use crate::mcp::client::{Host, ok};
use crate::world::{Said, World};

const MIXED: &str = "generic_mixed_files_conflict";
const CSV: &str = "generic_encoded_csv";
const REPAIR: &str = "generic_failure_repair";
const JOIN: &str = "generic_pending_independent_join";
const STALE: &str = "generic_stale_read_revision";
const MISSING: &str = "generic_missing_output";
pub(crate) const CASES: [&str; 6] = [MIXED, CSV, REPAIR, JOIN, STALE, MISSING];
const ONCE: &[&str] = &["--experiment", "tool_selection", "--samples", "1"];

/// Hands its environment to the test, and waits until that has done the work.
const PROXY: &str = "#!/bin/sh\nenv -0 >../asks\ncat ../answers\n";

struct Driver<'a> {
    world: &'a mut World,
    told: BTreeMap<String, String>,
    host: Option<Host>,
    /// What goes into the result file.
    claim: Value,
}

/// Returns the report of a strict run, which must fail unless every sample passed.
fn drive(case: &str, design: &[&str], mut play: impl FnMut(&mut Driver<'_>)) -> Value {
    let mut world = World::new();
    world.shell("mkfifo ../asks ../answers");
    world.driver(PROXY);
    let args = [
        "bench",
        "--driver",
        "../driver",
        "--strict",
        "--json",
        "--timeout",
        "170",
        "--case-id",
        case,
    ];
    let bench = world
        .command(&[&args, design].concat())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let number: usize = design.iter().find_map(|word| word.parse().ok()).unwrap();
    for _ in 0..if design.contains(&"--pairs") { 2 * number } else { number } {
        let variables = world.read("../asks");
        let told = variables
            .split('\0')
            .filter_map(|it| it.strip_prefix("PROBATUM_BENCH_")?.split_once('='));
        let told = told.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut driver =
            Driver { world: &mut world, told, host: None, claim: json!({ "status": "pass" }) };
        play(&mut driver);
        driver.stop();
        fs::write(&driver.told["DRIVER_RESULT"], driver.claim.to_string()).unwrap();
        drop(world.hold("../answers"));
    }
    let said = Said::from(bench.unwrap().wait_with_output().unwrap());
    let report: Value = serde_json::from_str(&said.out).unwrap();
    let has_passed =
        report["samples"].as_array().unwrap().iter().all(|sample| sample["status"] == "pass");
    assert_eq!((said.code, &report["strict_passed"]), (i32::from(!has_passed), &json!(has_passed)));
    world.assert_no_sample_is_left();
    report
}

fn sample(case: &str, play: impl FnMut(&mut Driver<'_>)) -> Value {
    drive(case, ONCE, play)["samples"][0].take()
}

/// `why` is a check's name and its reason, or `oracle` or `driver` and theirs. An empty one is a pass.
#[track_caller]
fn assert_judged(sample: &Value, status: &str, why: &str) {
    let checks =
        sample["proof"]["checks"].as_array().unwrap().iter().map(|it| (&it["name"], &it["reason"]));
    let (oracle, driver) = (json!("oracle"), json!("driver"));
    let defects =
        sample["oracle"]["reasons"].as_array().unwrap().iter().map(|defect| (&oracle, defect));
    let all = checks.chain(defects).chain([(&driver, &sample["driver"]["fault"])]);
    let causes = Vec::from_iter(
        all.filter_map(|(name, why)| Some(format!("{} {}", name.as_str()?, why.as_str()?))),
    );
    assert_eq!(sample["status"], status, "{causes:?}");
    assert!(why.is_empty() || causes.iter().any(|cause| cause == why), "{causes:?}");
}

/// A test for each row: the case, the status and its cause, and what the driver does.
macro_rules! samples {
    ($($name:ident: $case:expr, $status:literal, $why:literal, $play:expr;)*) => {$(
        #[test]
        fn $name() {
            super::assert_judged(&super::sample($case, $play), $status, $why);
        }
    )*};
}
use samples;

impl World {
    fn driver(&self, script: &str) {
        // Another process writes it, since a program cannot run while any fork of ours has it open for writing.
        self.write("../driver.txt", script);
        self.shell("install -m 755 ../driver.txt ../driver");
    }

    fn assert_no_sample_is_left(&self) {
        assert_eq!(self.shell("ls ../tmp | grep bench || true"), "");
    }
}

impl Driver<'_> {
    fn path(&self, variable: &str, name: &str) -> PathBuf {
        Path::new(&self.told[variable]).join(name)
    }

    fn script(&self) -> String {
        self.told["FIXTURE_COMMAND"].clone()
    }

    /// Runs a script in the workspace, behind the runtime's back.
    fn shell(&self, script: &str) {
        self.world.shell(&format!("cd {}; {script}", self.told["WORKSPACE"]));
    }

    fn take_on_environment(&mut self) {
        let fixed: BTreeMap<String, String> =
            serde_json::from_str(&self.told["FIXTURE_ENVIRONMENT"]).unwrap();
        self.world.env.extend(fixed.into_iter().map(|(name, value)| (name, value.into())));
        self.world.env.insert("PROBATUM_HOME".into(), self.told["TRACE_ROOT"].clone().into());
    }

    fn serve(&mut self, directory: &str) -> &mut Host {
        self.take_on_environment();
        self.host.insert(self.world.host(&["--permission", "full", directory]))
    }

    fn enter(&mut self, directory: &str, selector: Value) -> &mut Self {
        self.claim["session_id"] = ok(self.serve(directory).enter(selector))["session_id"].take();
        self
    }

    fn begin(&mut self) -> &mut Self {
        let path = self.told["WORKSPACE"].clone();
        self.enter(&path, json!({ "client_id": "local", "path": path }))
    }

    fn stop(&mut self) {
        self.host.take().map(|mut host| host.end(Some(rustix::process::Signal::TERM)));
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        if self.host.is_none() {
            self.begin();
        }
        self.host.as_mut().unwrap().call(tool, arguments)
    }

    /// Makes the call from a cell, which returns `returned`, an expression of the result `r`.
    fn nested(&mut self, tool: &str, arguments: Value, returned: &str) -> Value {
        let source = format!("const r = await tools.{tool}({arguments}); return {returned}");
        ok(self.call("run_code", json!({ "source": source })))["result"].take()
    }

    fn python(&mut self, source: &str) -> Value {
        self.call("exec", python(source))
    }

    fn run_script(&mut self) -> Value {
        self.python(&self.script())
    }

    fn write(&mut self, path: &str, content: &str) -> Value {
        ok(self.call("write", json!({ "path": path, "content": content })))
    }

    fn finish(&mut self, outputs: &[&str]) -> Value {
        self.call("finish", json!({ "summary": "Done.", "outputs": outputs }))
    }

    fn hand_over(&self, signal: HandOverFile, answer: HandOverFile) {
        let markers = self.path("FIXTURE_COORDINATION", "");
        signal.signal(&markers).unwrap();
        answer.wait(&markers, &probatum_core::Cancel::default());
    }
}

fn python(source: &str) -> Value {
    json!({ "argv": ["python3", "-c", source] })
}
