//! `verify --tree` and `verify --rerun`

use super::*;

#[test]
fn a_fresh_clone_of_the_committed_change_has_the_tree() {
    let world = World::with(&[("state", "bad"), (".gitignore", "*.log\n"), ("old.log", "")]);
    world.commit_all();
    let check = "sh -c 'grep -q good state && echo $$ > report.txt'";
    let flags = ["--permission", "full", "--check", check, "--output", "new/file"];
    let work = bash("echo good > state; mkdir new empty; echo x > new/file");
    world.play(&flags, [work, done()]).assert_proven();
    world.json(&["export", "last", "-o", "proof.json"], 0);
    world.json(&["verify", "proof.json", "--tree", "."], 0);
    world.shell("git add state new proof.json; git commit -qm change; git clone -q . ../clone");

    let verify = ["verify", "../clone/proof.json", "--tree", "../clone"];
    world.write("../clone/added.log", "");
    let unverified = &world.json(&verify, 0)["checkout"]["unverified"];
    assert_eq!(unverified, &json!(["added.log", "old.log", "proof.json"]));
    for change in [
        "echo worse >> state",
        "chmod +x state",
        "rm new/file",
        "touch extra; echo extra >> .git/info/exclude",
    ] {
        world.shell(&format!("cd ../clone; git checkout -q .; {change}"));
        assert_fails(&world.probatum(&verify), "are not the proof's");
    }
}

#[test]
fn a_checkout_that_differs_is_told_the_files_and_the_cause() {
    let world = World::with(&[("state", "bad\n"), ("notes", "one\ntwo\n")]);
    world.commit_all();
    assert_eq!(world.probatum(&["init"]).code, 0);
    world.json(&["trust"], 0);
    world.play(CHECKED, [bash("echo good > state"), done()]).assert_proven();
    export(&world);
    let verify = |clone| world.probatum(&["verify", PROOF, "--tree", clone]);

    world.shell("git commit -qam change; git clone -q . ../partial");
    assert_fails(&verify("../partial"), "`git add` it): `probatum.yaml`");

    world.shell("git add -A; git commit -qm config; git clone -qc core.autocrlf=true . ../crlf");
    assert_fails(&verify("../crlf"), "core.autocrlf=false`): `notes`, `probatum.yaml`, `state`");

    world.shell(
        "git clone -q . ../edited; cd ../edited; echo worse >> state; rm notes; touch extra",
    );
    assert_fails(&verify("../edited"), "changed: `state`; deleted: `notes`; added: `extra`");
}

#[test]
fn ignore_rules_that_hold_a_secret_are_withheld() {
    let world = World::with(&[(".gitignore", "# hunter2-hunter2\n")]);
    let world = proven(world.var("SHOP_TOKEN", "hunter2-hunter2"));
    assert_lacks(statement(&world), "hunter2");
    world.json(&["verify", PROOF], 0);
    assert_fails(&world.probatum(&["verify", PROOF, "--tree", "."]), "withheld");
}

#[test]
fn a_rerun_is_sandboxed_and_catches_a_pass_that_rested_on_an_ignored_file() {
    for backend in BACKENDS {
        let script = "touch ../../escaped; ! cat ../../state/signing-key && test -e local";
        let checks = "checks: [{name: tests, command: [sh, check.sh], cwd: part}]";
        let files = [(".gitignore", "local\n"), ("part/local", ""), ("part/check.sh", script)];
        let world = World::with(&files).on(backend).configured(checks);
        world.play(FULL, [done()]).assert_proven();
        export(&world);
        let said = world.probatum(&["verify", PROOF, "--rerun"]);
        assert_eq!(said.code, 0, "{said:?}");
        assert_has(&said.err, "Running `sh check.sh`");
        assert!(!world.has("../escaped"));

        world.shell("rm part/local");
        world.json(&["verify", PROOF, "--tree", "."], 0);
        assert_fails(&world.probatum(&["verify", PROOF, "--rerun"]), "otherwise than recorded");
        world.write("part/check.sh", "touch ran");
        assert_fails(&world.probatum(&["verify", PROOF, "--rerun"]), "are not the proof's");
        assert!(!world.has("part/ran"));
    }
}

#[test]
fn a_masked_command_is_not_rerun() {
    let world = World::new();
    world.play(&["--check", "true --token abcdef"], [done()]).assert_proven();
    assert_fails(&world.probatum(&["verify", "last", "--rerun"]), "masked in the record");
}

/// `test_fixed` shows the change. The ignored file `local` makes it skip, or has another test fail.
const SUITE: &str = "import os, unittest
local = open('local').read() if os.path.exists('local') else ''
class T(unittest.TestCase):
    @unittest.skipIf(local == 'skip', 'here')
    def test_fixed(self): assert 'good' in open('state').read()
    def test_known(self): assert local == 'swap'
    def test_green(self): assert local != 'swap'
";

#[test]
fn a_rerun_holds_the_named_tests_to_their_recorded_results() {
    let world = World::with(&[("state", "bad"), (".gitignore", "local\n"), ("test_a.py", SUITE)]);
    let flags = [FULL, &["--check", "python3 -m unittest", "--allow-known-failures"]].concat();
    world.play(&flags, [bash("echo good > state"), done()]).assert_proven();
    assert_has(world.probatum(&["verify", "last"]).out, "but for tests that were red at the start");
    let report = world.json(&["verify", "last", "--rerun"], 0);
    let tests = &report["reruns"][0]["tests"];
    assert_eq!((tests, &tests["passed"]), (&report["summary"]["checks"][0]["tests"], &json!(2)));

    for (local, test) in [("skip", "test_fixed"), ("swap", "test_known")] {
        world.write("local", local);
        let rerun = &world.json(&["verify", "last", "--rerun"], 1)["reruns"][0];
        assert_eq!((&rerun["tests"]["failed"], &rerun["unlike"][1]), (&json!(1), &Value::Null));
        assert_has(&rerun["unlike"], test);
    }
}

#[test]
fn a_report_that_a_rerun_wrote_anew_is_read_and_then_named() {
    let script = r#"echo "<testsuite id='$(date +%N)'><testcase name='a'/></testsuite>" > r.xml"#;
    let world = World::with(&[("check.sh", script)])
        .configured("checks: [{name: tests, command: [sh, check.sh], junit: r.xml}]");
    world.play(FULL, [done()]).assert_proven();
    assert_eq!(world.json(&["verify", "last", "--rerun"], 0)["reruns"][0]["tests"]["passed"], 1);
    let verify = ["verify", "last", "--tree", "."];
    assert_fails(&world.probatum(&verify), "a check wrote `r.xml`");
    world.write("other", "");
    assert_lacks(world.json(&verify, 1)["problems"].take(), "r.xml");
    world.shell("rm r.xml other");
    world.json(&verify, 0);
}

#[test]
fn a_rerun_that_changes_covered_files_does_not_speak_for_them() {
    let script = "test -e local || echo patched > state";
    let files = [(".gitignore", "local\n"), ("local", ""), ("state", ""), ("check.sh", script)];
    let world = World::with(&files);
    world.play(&["--check", "sh check.sh"], [done()]).assert_proven();
    world.shell("rm local");
    assert_fails(&world.probatum(&["verify", "last", "--rerun"]), "the rerun changed files");
}
