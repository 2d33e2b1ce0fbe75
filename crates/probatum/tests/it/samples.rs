//! Tiny projects with real test runners. In each, `add` subtracts, so that its test is red, and `neg` is right.

use crate::world::*;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub check: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// A script that makes the starting files out of `files`.
    prelude: &'static str,
}

/// Scripts can call `fix`, which mends `add`, and `spoil`, which breaks `neg`.
const FUNCTIONS: &str = r#"set -e
sources() { ls calc.py calc.js calc.go src/lib.rs 2>/dev/null; }
fix() { sed -i 's/a - b/a + b/' $(sources); }
spoil() { sed -i 's/0 - n/0 + n/' $(sources); }
"#;

const CALC_PY: (&str, &str) =
    ("calc.py", "def add(a, b):\n    return a - b\n\n\ndef neg(n):\n    return 0 - n\n");
const CALC_JS: (&str, &str) =
    ("calc.js", "exports.add = (a, b) => a - b;\nexports.neg = (n) => 0 - n;\n");
const CARGO_TOML: (&str, &str) =
    ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
const TARGET: (&str, &str) = (".gitignore", "target\n");

const TEST_PYTEST: &str = "from calc import add, neg


def test_add():
    assert add(2, 3) == 5


def test_neg():
    assert neg(1) == -1
";

const TEST_UNITTEST: &str = "import unittest
from calc import add, neg


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_neg(self):
        self.assertEqual(neg(1), -1)
";

const TEST_NODE: &str = "const test = require('node:test');
const assert = require('node:assert');
const { add, neg } = require('../calc.js');
test('adds', () => assert.equal(add(2, 3), 5));
test('negates', () => assert.equal(neg(1), -1));
";

const LIB_RS: &str = "pub fn add(a: i32, b: i32) -> i32 { a - b }
pub fn neg(n: i32) -> i32 { 0 - n }

#[cfg(test)]
mod tests {
    use super::*;
    fn same(x: i32, y: i32) { assert_eq!(x, y); }
    #[test] fn adds() { same(add(2, 3), 5); }
    #[test] fn negates() { same(neg(1), -1); }
}
";

const DOCUMENTED_RS: &str = "/// ```
/// assert_eq!(calc::add(2, 3), 5);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a - b }
pub fn neg(n: i32) -> i32 { 0 - n }
#[test] fn negates() { assert_eq!(neg(1), -1); }
";

const DOCUMENTED_PY: &str = "def add(a, b):
    '''
    >>> add(2, 3)
    5
    '''
    return a - b
";

const CALC_GO: &str = "package calc\nfunc Add(a, b int) int { return a - b }\n";

const TEST_GO: &str = r#"package calc
import "testing"
func TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }
"#;

pub(crate) const PYTEST: Sample =
    Sample::new("python3 -m pytest", &[CALC_PY, ("tests/test_calc.py", TEST_PYTEST)]);
pub(crate) const UNITTEST: Sample =
    Sample::new("python3 -m unittest", &[CALC_PY, ("test_calc.py", TEST_UNITTEST)]);
pub(crate) const PYTHON_DOCTEST: Sample =
    Sample::new("python3 -m pytest --doctest-modules", &[("calc.py", DOCUMENTED_PY)]);
pub(crate) const NODE: Sample =
    Sample::new("node --test", &[CALC_JS, ("test/calc.test.js", TEST_NODE)]);
pub(crate) const NPM: Sample = Sample::new(
    "npm test",
    &[
        CALC_JS,
        ("test/calc.test.js", TEST_NODE),
        ("package.json", "{\n\"name\": \"calc\",\n\"scripts\": {\"test\": \"node --test\"}\n}\n"),
    ],
);
pub(crate) const CARGO: Sample =
    Sample::new("cargo test", &[CARGO_TOML, TARGET, ("src/lib.rs", LIB_RS)]);
pub(crate) const RUST_DOCTEST: Sample =
    Sample::new("cargo test", &[CARGO_TOML, TARGET, ("src/lib.rs", DOCUMENTED_RS)]);
pub(crate) const GO: Sample = Sample::new(
    "go test ./...",
    &[("go.mod", "module calc\ngo 1.19\n"), ("calc.go", CALC_GO), ("calc_test.go", TEST_GO)],
);
/// No runner is recognised here, so the whole check is one test.
pub(crate) const MAKE: Sample = Sample::new(
    "make test",
    &[
        CALC_PY,
        ("Makefile", "test:\n\tsh judge.sh\n"),
        ("judge.sh", "test $(python3 -Bc 'import calc; print(calc.add(2, 3))') = 5\n"),
    ],
);

impl Sample {
    const fn new(check: &'static str, files: &'static [(&'static str, &'static str)]) -> Self {
        Self { check, files, prelude: "" }
    }

    pub(crate) const fn after(self, prelude: &'static str) -> Self {
        Self { prelude, ..self }
    }

    pub(crate) fn green(self) -> Self {
        self.after("fix")
    }

    pub(crate) const fn checked_by(self, check: &'static str) -> Self {
        Self { check, ..self }
    }

    /// The first verdict ends the run.
    pub(crate) fn world(self) -> World {
        if self.check == GO.check {
            probatum_testkit::require_on_path("go");
        }
        let world = World::with(self.files).configured("runtime: {maxRepairs: 0}");
        world.shell(&script(self.prelude));
        world
    }

    pub(crate) fn flags<'a>(self, more: &[&'a str]) -> Vec<&'a str> {
        [FULL, &["--check", self.check], more].concat()
    }

    /// The model runs `change`, and says that it is done.
    #[track_caller]
    pub(crate) fn play(self, world: &World, change: &str, flags: &[&str]) -> Played {
        let played = world.play(&self.flags(flags), [bash(&script(change)), done()]);
        assert_eq!(played.results()[0]["exit_code"], 0, "{:#}", played.results()[0]);
        played
    }
}

pub(crate) fn script(commands: &str) -> String {
    format!("{FUNCTIONS}{commands}")
}

/// Whether `name`, as a runner gives it, is that of the test which the source calls `short`.
pub(crate) fn is_named(name: &serde_json::Value, short: &str) -> bool {
    name.as_str().is_some_and(|name| name.split([' ', ':', '.', '[']).any(|word| word == short))
}

#[track_caller]
pub(crate) fn assert_names(names: &serde_json::Value, wanted: &[&str]) {
    let all = names.as_array().unwrap();
    let agree = all.len() == wanted.len()
        && all.iter().zip(wanted).all(|(name, short)| is_named(name, short));
    assert!(agree, "{names} are not {wanted:?}");
}

#[track_caller]
pub(crate) fn assert_in_review(played: &Played, tests: &[&str]) {
    played.assert_ended("paused", "test_review", 2);
    assert_eq!(played.result["verdict"], "unproven");
    assert_names(&played.result["pending"][0]["tests"], tests);
}
