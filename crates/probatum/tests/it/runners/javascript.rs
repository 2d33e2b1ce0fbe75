use std::os::unix::fs::symlink;

use crate::world::{World, assert_has};

const TESTS: &str = "
describe('calc', () => {
  it('adds', () => console.log('ok 9 - fake'));
  it('adds', () => { throw new Error('wrong sum'); });
  it.skip('skips', () => {});
  it.todo('waits');
});";

fn assert_reads_tests(world: &World, command: &str, runner: &str) {
    let output = world.assert_reads(
        command,
        &[
            &format!("{runner} Summary"),
            "Passed a.test.js | calc > adds",
            "Failed a.test.js | calc > adds (2)",
            "Skipped a.test.js | calc > skips",
            "Skipped a.test.js | calc > waits",
        ],
    );
    assert_has(output, "wrong sum");
}

fn package(script: &str, tests: &str) -> World {
    let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    World::with(&[("package.json", &manifest), ("a.test.js", tests)])
}

fn installed(world: World) -> World {
    probatum_testkit::require_recent_node();
    let modules = probatum_testkit::installed("test-runners", "node_modules");
    std::fs::create_dir(world.path("node_modules")).unwrap();
    for name in [".bin", "vitest"] {
        symlink(modules.join(name), world.path("node_modules").join(name)).unwrap();
    }
    world
}

const NODE_TEST: &str = "const { describe, it } = require('node:test');";

#[test]
fn nodes_runner_gives_names_however_it_is_reached() {
    let script = "NODE_OPTIONS=--no-warnings node --test --test-reporter=spec";
    let world = package(script, &format!("{NODE_TEST}{TESTS}"));
    for command in ["node --test", "node a.test.js", "npm test"] {
        assert_reads_tests(&world, command, "node:test");
    }
}

#[test]
fn the_users_own_node_options_still_work() {
    let test = "require('node:test')('a', () => require('assert').equal(process.title, 'mine'))";
    let world = World::with(&[("a.test.js", test)]).var("NODE_OPTIONS", "--title=mine");
    world.assert_reads("node --test", &["node:test Summary", "Passed a.test.js | a"]);
}

#[test]
fn nodes_runner_says_how_far_it_came() {
    for (source, end) in [
        ("", "Summary"),
        ("process.exit(0)", "Summary"),
        ("require('nosuch')", "BuildFailure"),
        ("it('exits', () => process.exit(0))", "CutShort"),
    ] {
        let world = World::with(&[("a.test.js", &format!("{NODE_TEST}{source}"))]);
        world.assert_reads("node --test", &[&format!("node:test {end}")]);
    }
}

#[test]
fn jest_gives_names_and_says_how_far_it_came() {
    let world = installed(package("NODE_OPTIONS=--no-warnings jest", TESTS));
    assert_reads_tests(&world, "npm test", "jest");
    world.assert_reads("node_modules/.bin/jest nosuch", &["jest Summary"]);
    world.write("a.test.js", "require('nosuch')");
    world.assert_reads("node_modules/.bin/jest", &["jest BuildFailure"]);
    world.write("a.test.js", "it('exits', () => process.exit(0))");
    world.assert_reads("node_modules/.bin/jest", &["jest CutShort"]);
}

#[test]
fn vitest_gives_names_and_says_how_far_it_came() {
    let world = installed(package("vitest run --globals", TESTS));
    assert_reads_tests(&world, "npm test", "vitest");
    world.assert_reads("node_modules/.bin/vitest run nosuch", &["vitest Summary"]);
    world.write("a.test.js", "import 'nosuch'");
    world.assert_reads("npm test -- --reporter=dot", &["vitest BuildFailure"]);
    world.write("a.test.js", "it('kills', () => process.kill(process.pid, 'SIGKILL'))");
    world.assert_reads("npm test", &["vitest CutShort"]);
}
