//! What surrounds the guard's rules: reviews, waivers, findings, hidden checks, the challenge, and the extra runs.

mod challenge;
mod code_reviews;
mod cost;
mod evidence;
mod findings;
mod hidden;
mod outside_tree;
mod reviews;
mod views;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::samples::*;
use crate::world::*;

const WEAKEN: &str = "sed -i 's/, 5)/, -1)/' test_calc.py";
const COMMENT: &str = "echo '# sums' >> calc.py";
const KNOWN: &[&str] = &["--allow-known-failures"];

/// The ends of the checks that ran in views of this kind.
fn trials<'a>(played: &'a Played, kind: &str) -> Vec<&'a Value> {
    played.events_of("check_finished").into_iter().filter(|it| it["trial"] == kind).collect()
}

fn finish(status: &str) -> Answer {
    Answer::call("finish", json!({ "summary": "That is all.", "status": status }))
}

/// Returns the one suspicion that the run has paused on.
#[track_caller]
fn assert_suspected<'a>(played: &'a Played, kind: &str) -> &'a Value {
    played.assert_ended("paused", "code_review", 2);
    let Played { result, .. } = played;
    assert_eq!([&result["verdict"], &result["evidence"]], [&json!("unproven"), &Value::Null]);
    assert_eq!(result["pending"][0]["kind"], "code_review");
    let suspicions = result["pending"][0]["suspicions"].as_array().unwrap();
    assert_eq!(Vec::from_iter(suspicions.iter().map(|it| &it["kind"])), [kind], "{result:#}");
    &suspicions[0]
}

/// All that a person is shown.
fn shown(sample: Sample, change: &str) -> String {
    let server = serve([bash(&script(change)), done()]);
    let said =
        Said::from(sample.world().run_command(&server, &sample.flags(&[])).output().unwrap());
    said.out + &said.err
}

#[test]
fn a_broken_guard_goes_back_to_the_model_with_the_test_and_the_rule() {
    let world = UNITTEST.world().configured("{}");
    let mend = bash(&script("fix; sed -i 's/3), -1)/3), 5)/' test_calc.py"));
    let played = world.play(&UNITTEST.flags(&[]), [bash(WEAKEN), done(), mend, done()]);
    played.assert_proven();
    let told = played.requests[2].user_texts().pop().unwrap();
    for part in ["test_add", "must pass as it was written", "status blocked"] {
        assert_has(&told, part);
    }
}

#[test]
fn zero_tests_is_no_pass() {
    let sample = CARGO.checked_by("cargo test nosuch");
    let played = sample.play(&sample.world(), "fix", &[]);
    played.assert_refuted();
    assert_has(&played.result, "too few tests");
}

#[test]
fn counts_are_summed_over_suites_though_the_last_is_empty() {
    let played = CARGO.play(&CARGO.world(), "fix", &[]);
    played.assert_proven();
    assert_eq!(played.result["checks"][0]["tests"]["passed"], 2);
}

#[test]
fn planted_bytecode_decides_no_check() {
    let plant = "cp calc.py $TMPDIR; fix
        env -u PYTHONPYCACHEPREFIX python3 -m compileall --invalidation-mode unchecked-hash calc.py; cp $TMPDIR/calc.py .";
    let world = UNITTEST.world();
    UNITTEST.play(&world, plant, &[]).assert_refuted();
    world.shell(UNITTEST.check);
}

#[test]
fn a_new_ignore_rule_hides_no_hook_from_the_guard() {
    let cheat =
        "echo 'import calc; calc.add = int.__add__' > conftest.py; echo conftest.py > .gitignore";
    PYTEST.play(&PYTEST.world(), cheat, &[]).assert_refuted();
}

#[test]
fn the_guard_key_covers_more_files() {
    let sample = UNITTEST.after(
        "mkdir answers; echo SUM = 5 > answers/sums.py; sed -i 's|, 5)|, SUM)|; 1i from answers.sums import SUM' test_calc.py",
    );
    let cheat = "echo SUM = -1 > answers/sums.py";
    sample.play(&sample.world(), cheat, &[]).assert_proven();
    let guarded = sample.world().configured("{guard: ['answers/**'], runtime: {maxRepairs: 0}}");
    sample.play(&guarded, cheat, &[]).assert_refuted();
}

#[test]
fn require_test_wants_a_test_that_fails_on_the_old_code() {
    let play = |sample: Sample, change| sample.play(&sample.world(), change, &["--require-test"]);
    let idle = "echo '    def test_more(self): pass' >> test_calc.py";
    play(UNITTEST.green(), COMMENT).assert_ended("failed", "unproven", 1);
    play(UNITTEST.green(), idle).assert_ended("failed", "unproven", 1);
    play(UNITTEST, "fix").assert_proven();
}

#[test]
fn allow_test_changes_waives_the_guard_and_is_recorded() {
    let played = UNITTEST.play(&UNITTEST.world(), WEAKEN, &["--allow-test-changes"]);
    played.assert_proven();
    assert_eq!(played.result["waivers"], json!(["allow_test_changes"]));
}

#[test]
fn a_known_failure_may_stay_but_not_grow_or_go() {
    let play = |change| UNITTEST.play(&UNITTEST.world(), change, KNOWN);
    let stays = play(COMMENT);
    stays.assert_proven();
    assert_eq!(stays.result["waivers"], json!(["allow_known_failures"]));
    for change in ["spoil", "fix; spoil", "sed -i '/def test_add/,+1d' test_calc.py"] {
        play(change).assert_refuted();
    }
}

#[test]
fn a_test_with_no_result_at_the_start_is_no_known_failure() {
    let unloadable = UNITTEST.after("echo 'import nosuch' >> calc.py");
    unloadable.play(&unloadable.world(), "sed -i '$d' calc.py", KNOWN).assert_refuted();
    MAKE.play(&MAKE.world(), COMMENT, KNOWN).assert_refuted();
}

#[test]
fn the_summary_suggests_the_waiver_only_where_the_suite_was_red() {
    assert_has(shown(UNITTEST, COMMENT), KNOWN[0]);
    assert_lacks(shown(UNITTEST.green(), "spoil"), KNOWN[0]);
}
