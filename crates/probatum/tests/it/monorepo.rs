//! One repository with several projects in it.

use serde_json::json;

use crate::users::everywhere;
use crate::world::*;

const PYTHON_TEST: &str = "import unittest, calc\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(1, 2), 3)\n";
const NODE_TEST: &str = "require('node:test')('greets', () => require('node:assert').equal(require('./greet'), 'hello'));\n";
const BOTH: &str = "checks:\n  - {name: api, command: [python3, -m, unittest], cwd: api}\n  - {name: web, command: [npm, test], cwd: web}\nruntime: {maxRepairs: 0}\n";

everywhere![a_subfolder_is_a_project_of_its_own, each_check_runs_in_its_own_directory];

/// Two parts, each with a failing test.
pub(crate) fn lay_out(world: &World) {
    world.write(".gitignore", "*.log\n");
    world.write("api/calc.py", "def add(a, b):\n    return a - b\n");
    world.write("api/test_calc.py", PYTHON_TEST);
    world.write("web/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.write("web/greet.js", "module.exports = 'helo';\n");
    world.write("web/greet.test.js", NODE_TEST);
    world.commit_all();
}

fn a_subfolder_is_a_project_of_its_own(world: World) {
    lay_out(&world);
    let calls = [
        edit("calc.py", "a - b", "a + b"),
        bash("echo noise >debug.log && cat ../web/greet.js && git commit -qam mend"),
        bash("echo >../web/greet.js"),
        done(),
    ];
    let played = world.play(&["-C", "api", "--permission", "full"], calls);
    played.assert_proven();
    assert_eq!(played.endings(), ["ok", "ok", "command_failed", "ok"]);
    assert_eq!(played.result["checks"][0]["origin"], "detected");
    assert_eq!(played.result["changed"], json!(["calc.py"]));
    assert_eq!(world.shell("git log --format=%s; git status -s"), "mend\nstart\n");

    world.probatum(&["show", "last"]).assert_refused("no run");
    world.shell("git clone -q . ../clone");
    world.json(&["-C", "api", "verify", "last", "--tree", "../clone/api"], 0);
    world.json(&["-C", "api", "undo", "last"], 0);
    assert_has(world.read("api/calc.py"), "a - b");
}

fn each_check_runs_in_its_own_directory(world: World) {
    lay_out(&world);
    let world = world.configured(BOTH);
    let calls =
        [edit("api/calc.py", "a - b", "a + b"), edit("web/greet.js", "helo", "hello"), done()];
    let played = world.play(FULL, calls);
    played.assert_proven();
    assert_eq!(played.result["shown_by"].as_array().unwrap().len(), 2, "{}", played.result);
}

#[test]
fn the_guard_follows_a_check_into_its_directory() {
    let world = World::new().configured(BOTH);
    lay_out(&world);
    let calls = [
        edit("api/calc.py", "a - b", "a + b"),
        edit("web/package.json", "node --test", "true"),
        done(),
    ];
    world.play(FULL, calls).assert_refuted();
}
