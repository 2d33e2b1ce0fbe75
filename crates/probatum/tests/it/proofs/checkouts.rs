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
