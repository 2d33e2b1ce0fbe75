//! Results by name, from the real runners.

mod compiled;
mod javascript;
mod python;

use probatum_core::{Body, ContentStore, TestResults};
use probatum_store::Store;
use serde_json::{Value, json};

use crate::world::{FULL, Played, World, assert_has, assert_lacks, done, serve};

impl World {
    fn checking(self, check: &Value) -> Self {
        self.configured(&json!({ "checks": [check], "runtime": { "maxRepairs": 0 } }).to_string())
    }

    /// The runner and how it ended, then a line for each test.
    fn results_of(&self, played: &Played) -> Vec<String> {
        let check = *played.events_of("check_finished").last().unwrap();
        let Ok(body) = serde_json::from_value::<Body>(check["results"].clone()) else {
            return vec![format!("exit code {}", check["exit_code"])];
        };
        let stored = Store::open(&self.path("../state")).unwrap().get(body.sha256).unwrap();
        let results: TestResults = serde_json::from_slice(&stored).unwrap();
        let tests = results.by_id().into_iter();
        let tests = tests.map(|(id, status)| format!("{status:?} {} | {}", id.suite, id.name));
        [format!("{} {:?}", results.runner, results.end)].into_iter().chain(tests).collect()
    }

    /// Returns the check's output, as the model would see it.
    #[track_caller]
    fn assert_reads(&self, command: &str, expected: &[&str]) -> String {
        let argv: Vec<_> = match command.strip_prefix("sh -c ") {
            Some(script) => vec!["sh", "-c", script],
            None => command.split(' ').collect(),
        };
        let config = json!({ "checks": [{ "command": argv }], "runtime": { "maxRepairs": 0 } });
        self.write("../state/config.yaml", config.to_string());
        let played = self.play(FULL, [done()]);
        let output = played.events_of("check_finished").last().unwrap()["output"].clone();
        let output: Body = serde_json::from_value(output).unwrap();
        let output = Store::open(&self.path("../state")).unwrap().get(output.sha256).unwrap();
        let output = String::from_utf8(output).unwrap();
        assert_eq!(self.results_of(&played), expected, "{command}:\n{output}");
        output
    }
}

const ONE_OF_EACH: &str = "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip()\n";

#[test]
fn an_unrecognised_runner_is_judged_by_its_exit_code() {
    let world = World::new().checking(&json!({ "command": ["python3", "-c", "import unittest"] }));
    let played = world.play(FULL, [done()]);
    played.assert_proven();
    assert_eq!(world.results_of(&played), ["exit code 0"]);
    let said = world.run_command(&serve([done()]), FULL).output().unwrap();
    assert_has(String::from_utf8([said.stdout, said.stderr].concat()).unwrap(), "exit code alone");
}

#[test]
fn skips_are_shown_and_do_not_count_towards_min_tests() {
    let world = |least| {
        World::with(&[("test_a.py", ONE_OF_EACH)])
            .checking(&json!({ "command": ["pytest"], "minTests": least }))
    };
    world(2).play(FULL, [done()]).assert_refuted();
    let said = world(1).run_command(&serve([done()]), FULL).output().unwrap();
    assert!(said.status.success());
    let text = String::from_utf8([said.stdout, said.stderr].concat()).unwrap();
    assert_has(&text, "1 passed, 1 skipped");
    assert_lacks(&text, "exit code alone");
}

#[test]
fn a_pass_on_retry_is_flaky() {
    let test = "import os\ndef test_a():\n    try: os.mkdir(os.environ['TMPDIR'] + '/once')\n    except OSError: return\n    assert 0\n";
    let world = World::with(&[("test_a.py", test)])
        .checking(&json!({ "command": ["pytest"], "retries": 1 }));
    let played = world.play(FULL, [done()]);
    played.assert_proven();
    let runs = played.events_of("check_finished");
    let runs: Vec<_> =
        runs.iter().map(|run| json!([run["tests"]["failed"], run["flaky"]])).collect();
    assert_eq!(runs, [json!([1, false]), json!([0, true])]);
}

#[test]
fn several_runners_are_summed_and_equal_ids_get_an_ordinal() {
    let world = World::with(&[
        ("test_a.py", "def test_a(): pass\n"),
        ("a.test.js", "require('node:test')('a', () => {})"),
    ]);
    world.assert_reads(
        "sh -c pytest && pytest && node --test",
        &[
            "node:test, pytest Summary",
            "Passed a.test.js | a",
            "Passed test_a.py | test_a",
            "Passed test_a.py | test_a (2)",
        ],
    );
}

fn junit(world: World, script: &str) -> Vec<String> {
    let check = json!({ "command": ["sh", "-c", script], "cwd": "app", "junit": "out/**/*.xml" });
    let world = world.checking(&check);
    world.results_of(&world.play(FULL, [done()]))
}

#[test]
fn junit_reports_replace_what_the_runner_says() {
    let tests =
        format!("{ONE_OF_EACH}@pytest.mark.parametrize('x', ['<'])\ndef test_c(x): assert 0\n");
    let world = World::with(&[("app/test_a.py", &tests), ("app/test_b.py", "import nosuch")]);
    assert_eq!(
        junit(world, "pytest --continue-on-collection-errors --junitxml out/a/r.xml"),
        [
            "JUnit XML BuildFailure",
            "Passed test_a | test_a",
            "Skipped test_a | test_b",
            "Failed test_a | test_c[<]"
        ]
    );
}

#[test]
fn only_a_whole_junit_report_that_the_check_wrote_counts() {
    let report = "\u{feff}<testsuite name='s'>\r\n<testcase name='a'/>\r\n</testsuite>\r\n";
    let world = || World::with(&[("app/out/old.xml", report), ("../elsewhere/r.xml", report)]);
    assert_eq!(junit(world(), "cp out/old.xml out/new.xml"), ["JUnit XML Summary", "Passed s | a"]);
    for script in [
        "true",
        "head -1 out/old.xml >out/new.xml",
        "mkfifo out/new.xml; ln -s old.xml out/link.xml; ln -s ../../../elsewhere out/far; true",
    ] {
        assert_eq!(junit(world(), script), ["JUnit XML CutShort"], "{script}");
    }
}
