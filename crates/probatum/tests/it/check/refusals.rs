//! Each refusal names the cause and the remedy, and leaves no run and no change.

use super::*;

#[track_caller]
fn assert_refused(world: &World, flags: &[&str], parts: [&str; 2]) {
    let before = world.footprint();
    let said = world.probatum(&[&["check"], flags].concat());
    parts.into_iter().for_each(|part| said.assert_refused(part));
    assert_eq!(world.footprint(), before);
    assert_eq!(world.json(&["runs", "--all"], 0), json!([]));
}

#[test]
fn an_unknown_ref() {
    let world = repository(UNITTEST, "");
    for flag in ["--base=nosuch", "--head=nosuch", "--base=--output=made", "--head=$(touch made)"] {
        assert_refused(&world, &[flag], ["names no commit", "git fetch"]);
    }
}

#[test]
fn a_shallow_clone_without_the_merge_base() {
    let world = repository(
        UNITTEST,
        "git switch -qc topic; fix; git commit -qam fix; git switch -q main; git commit -q --allow-empty -m later
         git clone -q --depth 1 --no-single-branch file://$PWD ../shallow",
    );
    let flags = ["-C", "../shallow", "--base", "origin/main", "--head", "origin/topic"];
    assert_refused(&world, &flags, ["no merge base", "git fetch --unshallow"]);
}

#[test]
fn an_unfinished_merge() {
    let world = repository(
        UNITTEST,
        "git switch -qc topic; fix; git commit -qam fix; git switch -q main; sed -i 's/a - b/b/' calc.py; git commit -qam other
         git merge -q topic || true",
    );
    assert_refused(&world, &[], ["conflicts in `calc.py`", "git add"]);
}

#[test]
fn no_git() {
    assert_refused(&UNITTEST.world(), &[], ["not in a git repository", "probatum wrap"]);
    let empty = UNITTEST.world();
    empty.shell("git init -q");
    assert_refused(&empty, &[], ["no commit yet", "make one"]);
    let world = repository(UNITTEST, "");
    let said =
        Said::from(world.command(&["check"]).env("PATH", world.path("../bin")).output().unwrap());
    said.assert_refused("git is not on PATH");
}

#[test]
fn no_check_to_be_found() {
    let world = repository(UNITTEST.after("mv test_calc.py ../tmp"), "mv ../tmp/test_calc.py .");
    assert_refused(&world, &[], ["the base has no test command", "--check"]);
}

#[test]
fn an_untrusted_config() {
    let world = repository(UNITTEST.after("echo 'name: theirs' > probatum.yaml"), "");
    assert_refused(&world, &[], ["is not trusted", "probatum trust"]);
    world.shell("echo 'name: mine' > probatum.yaml");
    world.json(&["trust"], 0);
    assert_refused(&world, &[], ["the base's probatum.yaml", "--config"]);
}
