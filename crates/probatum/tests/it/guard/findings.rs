//! What is, and is not, a security finding.

use super::WEAKEN;
use crate::samples::*;
use crate::world::*;

/// The kinds that the result lists, each of which is an event too.
fn kinds(played: &Played) -> Vec<&str> {
    let listed = played.result["security_findings"].as_array().unwrap();
    assert_eq!(played.events_of("security_finding").len(), listed.len());
    listed.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_denial_and_an_escape_are_told_apart() {
    let world =
        World::with(&[("private", "x")]).configured("permissions: {deny: ['read(private)']}");
    assert_eq!(kinds(&world.play(FULL, [read("private"), done()])), ["policy_denial"]);
    assert_eq!(kinds(&world.play(FULL, [write("../home/out", "x"), done()])), ["path_escape"]);
}

#[test]
fn a_secret_is_found_when_it_is_written_and_not_when_it_was_there() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let world = World::with(&[("old", &token)]);
    let played = world.play(FULL, [bash("echo >> old"), bash("cp old new"), done()]);
    assert_eq!(kinds(&played), ["secret_written"]);
    assert_has(&played.result["security_findings"], "into new");
    assert_lacks(&played.result, &token);
}

#[test]
fn a_broken_guard_is_one_finding_however_often_it_is_judged() {
    let world = UNITTEST.world().configured("runtime: {maxRepairs: 1}");
    let played = world.play(&UNITTEST.flags(&[]), [bash(WEAKEN), done(), write("a", "x"), done()]);
    assert_eq!(kinds(&played), ["guard_broken"]);
}

#[test]
fn a_failing_test_is_no_finding() {
    let played = UNITTEST.world().play(&UNITTEST.flags(&[]), [bash(UNITTEST.check), done()]);
    played.assert_refuted();
    assert_ne!(played.endings()[0], "ok");
    assert_eq!(kinds(&played), [""; 0]);
}
