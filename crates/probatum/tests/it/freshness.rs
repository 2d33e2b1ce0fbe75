//! No pass outlives a change to anything in the project that a check could have read.

use probatum_testkit::Answer;
use serde_json::json;

use crate::mcp::client::{failed, ok};
use crate::users::everywhere;
use crate::world::*;

everywhere!(a_pass_does_not_outlive_an_ignored_module);

const CHECKED: &[&str] = &["--permission", "full", "--check", "sh check.sh"];

fn run_checks() -> Answer {
    Answer::call("run_checks", json!({}))
}

fn a_pass_does_not_outlive_an_ignored_module(world: World) {
    let test = "import unittest, generated, code_\nclass T(unittest.TestCase):\n    def test(self): assert code_.good\n";
    let files = [
        (".gitignore", "generated.py\n"),
        ("generated.py", ""),
        ("code_.py", "good = False\n"),
        ("test_it.py", test),
    ];
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.commit_all();
    let world = world.configured("runtime: {maxRepairs: 0}");
    let played = world.play(
        FULL,
        [edit("code_.py", "False", "True"), run_checks(), bash("git clean -xfdq"), done()],
    );
    assert_eq!(played.results()[1]["ok"], true);
    played.assert_refuted();
}

/// A project whose check needs `needed` to hold `good`.
fn needing(needed: &str) -> World {
    let check = format!("grep -q good {needed} && echo ran >> runs.log");
    let world =
        World::with(&[(".gitignore", "*.log\n*.db\n"), ("Cargo.toml", ""), ("check.sh", &check)]);
    world.commit_all();
    world.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    world.write(needed, "good");
    world
}

#[test]
fn a_commands_write_anywhere_outdates_a_pass() {
    for needed in ["dev.db", "node_modules/left/index.js", "target/debug/app", ".git/description"] {
        let world = needing(needed).configured("runtime: {maxRepairs: 0}");
        world
            .play(CHECKED, [run_checks(), bash(&format!("echo bad > {needed}")), done()])
            .assert_refuted();
    }
}

#[test]
fn someone_elses_change_outdates_a_pass_even_after_the_end() {
    for (needed, change) in [
        ("dev.db", "echo bad >"),
        ("node_modules/left/index.js", "rm"),
        (".git/description", "echo bad >"),
    ] {
        for has_finished in [false, true] {
            let world = needing(needed);
            let mut host = world.session(CHECKED);
            ok(if has_finished { host.finish() } else { host.call("run_checks", json!({})) });
            world.shell(&format!("{change} {needed}"));
            assert_has(failed(host.finish(), "not_proven"), "refuted");
        }
    }
}

#[test]
fn a_directory_that_is_watched_instead_of_walked_hides_no_change() {
    let swap = "cp -a node_modules new; echo bad > new/left/index.js; mv node_modules ../old; mv new node_modules";
    for change in ["echo bad > node_modules/left/index.js", swap] {
        let world = needing("node_modules/left/index.js");
        world.shell("cd node_modules; seq 2100 | xargs touch");
        let mut host = world.session(CHECKED);
        ok(host.call("run_checks", json!({})));
        ok(host.call("bash", json!({ "command": "touch new.txt" })));
        ok(host.finish());
        world.shell(change);
        assert_has(failed(host.finish(), "not_proven"), "refuted");
    }
}

#[test]
fn a_change_during_the_last_check_has_it_run_again() {
    let world = needing("dev.db").configured("runtime: {maxRepairs: 0}");
    world.write("check.sh", "grep -q good dev.db && cat ../gate");
    world.shell("mkfifo ../gate");
    let server = serve([done()]);
    let live = Live::start(&mut world.run_command(&server, CHECKED));
    let gate = world.hold("../gate");
    world.write("dev.db", "bad");
    drop(gate);
    live.finish(&server).assert_refuted();
}

#[test]
fn only_what_changes_in_every_round_is_taken_for_a_servers_log() {
    for (second, verdict) in [("server.log", "proven"), ("dev.db", "refuted")] {
        let world = needing("dev.db").configured("runtime: {maxRepairs: 0}");
        world.write("check.sh", "grep -q good dev.db && cat ../gate$(cat ../round)");
        world.shell("mkfifo ../gate1 ../gate2; echo 1 > ../round; touch server.log");
        let server = serve([done()]);
        let mut live = Live::start(&mut world.run_command(&server, CHECKED));
        for (round, file) in [(1, "server.log"), (2, second)] {
            let _gate = world.hold(&format!("../gate{round}"));
            world.shell(&format!("echo bad > {file}; echo 2 > ../round"));
        }
        assert_eq!(live.wait_for("result")["verdict"], verdict);
        live.wait();
    }
}

#[test]
fn a_pass_does_not_outlive_what_a_later_check_does_to_an_ignored_file() {
    let world = needing("dev.db").configured("runtime: {maxRepairs: 0}");
    world.write("later.sh", "test ! -e fixed || echo bad > dev.db");
    let flags = [CHECKED, &["--check", "sh later.sh"]].concat();
    world.play(&flags, [bash("touch fixed"), done()]).assert_refuted();
}

#[test]
fn a_pass_outlives_its_own_writes_and_commands_that_only_read() {
    let world = needing("dev.db");
    world.shell("touch check.sh");
    world
        .play(CHECKED, [run_checks(), bash("git status; git diff; cat dev.db"), done()])
        .assert_proven();
    assert_eq!(world.read("runs.log"), "ran\n");
}
