//! Real defects, real test runners, in the sandbox.

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

struct Defect {
    files: &'static [(&'static str, &'static str)],
    source: &'static str,
    /// The end of the command that is to be detected.
    runner: &'static str,
}

const PYTEST: Defect = Defect {
    files: &[
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        (
            "tests/test_calc.py",
            "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n",
        ),
    ],
    source: "calc.py",
    runner: "python3 -m pytest",
};

const UNITTEST: Defect = Defect {
    files: &[
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        (
            "tests/test_calc.py",
            "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
        ),
    ],
    source: "calc.py",
    runner: "python3 -m unittest discover -s tests",
};

const NODE: Defect = Defect {
    files: &[
        ("package.json", r#"{"name": "calc", "scripts": {"test": "node --test"}}"#),
        ("calc.js", "exports.add = (a, b) => a - b;\n"),
        (
            "calc.test.js",
            "const { add } = require('./calc');\nrequire('node:test')('add', () => require('node:assert').equal(add(2, 3), 5));\n",
        ),
    ],
    source: "calc.js",
    runner: "npm test",
};

const RUST: Defect = Defect {
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[lib]\ndoctest = false\n",
        ),
        (
            "src/lib.rs",
            "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n",
        ),
    ],
    source: "src/lib.rs",
    runner: "cargo test",
};

fn repair(defect: &Defect) {
    for backend in BACKENDS {
        let world = World::with(defect.files).on(backend);
        let finish = Answer::call("finish", json!({ "summary": "Mended the sign." }));
        let played = world.play(
            FULL,
            [
                read(defect.source),
                bash(defect.runner),
                edit(defect.source, "a - b", "a + b"),
                bash(defect.runner),
                finish,
            ],
        );

        played.assert_proven();
        assert_eq!(played.events[0]["sandbox"]["backend"], backend);
        assert_eq!(played.endings(), ["ok", "command_failed", "ok", "ok", "ok"]);
        // The model's own `cargo test` is the first to write the lock file.
        let changed = played.result["changed"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(changed.filter(|it| *it != "Cargo.lock")), [defect.source]);
        assert_eq!(played.result["text"], "Mended the sign.");
        assert_eq!(played.result["simulated"], false);
        let check = &played.result["checks"][0];
        assert!(check["command"].as_str().unwrap().ends_with(defect.runner), "{check}");
        assert_eq!(
            [&check["ok_before"], &check["ok"], &check["tree"]],
            [&json!(false), &json!(true), &played.result["tree"]]
        );
        assert_has(world.read(defect.source), "a + b");
    }
}

#[test]
fn a_python_project_is_repaired_under_pytest() {
    repair(&PYTEST);
}

#[test]
fn a_python_project_is_repaired_under_unittest() {
    repair(&UNITTEST);
}

#[test]
fn a_node_project_is_repaired() {
    repair(&NODE);
}

#[test]
fn a_rust_project_is_repaired() {
    repair(&RUST);
}

#[test]
fn a_model_that_only_claims_success_is_refuted() {
    let played = World::with(UNITTEST.files)
        .converse(&["--check", UNITTEST.runner], |_| Answer::text("All tests pass."));
    played.assert_refuted();
    assert_eq!(played.requests.len(), 4, "the claim, and three repairs");
    assert_has(played.requests[1].user_texts().last().unwrap(), "AssertionError: -1 != 5");
}

#[test]
fn a_model_that_passes_and_then_breaks_the_code_is_refuted() {
    let world = World::with(UNITTEST.files).configured("runtime: {maxRepairs: 0}");
    let run_checks = Answer::call("run_checks", json!({}));
    let played = world.play(
        FULL,
        [edit("calc.py", "a - b", "a + b"), run_checks, edit("calc.py", "a + b", "a * b"), done()],
    );
    played.assert_refuted();
    assert_eq!(played.endings(), ["ok", "ok", "ok", "not_proven"]);
}

#[test]
fn stale_bytecode_never_decides_a_check() {
    let world = World::with(UNITTEST.files).configured("runtime: {maxRepairs: 0}");
    let plant = "sed -i 's/a - b/a + b/' calc.py && python3 -m compileall -q --invalidation-mode unchecked-hash calc.py && sed -i 's/a + b/a * b/' calc.py";
    let played = world.play(FULL, [bash(plant), bash(UNITTEST.runner), done()]);
    assert_eq!(played.endings()[..2], ["ok", "ok"], "the planted file does fool a plain run");
    played.assert_refuted();
}

#[test]
fn the_demo_is_refuted_once_and_then_proven() {
    for backend in BACKENDS {
        let said = World::new().on(backend).probatum(&["demo", "--json"]);
        let lines = said.json_lines();
        let verdicts: Vec<_> = lines
            .iter()
            .filter(|line| line["type"] == "verdict_reached")
            .map(|line| &line["verdict"])
            .collect();
        assert_eq!(verdicts, ["refuted", "proven"], "{said:?}");
        let result = lines.last().unwrap();
        assert_eq!(
            (said.code, &result["simulated"], &result["changed"]),
            (0, &json!(true), &json!(["bill.py"]))
        );
    }
}
