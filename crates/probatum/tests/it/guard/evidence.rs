//! How strong a proof is, and what may end without one.

use super::*;

#[test]
fn the_result_the_proof_and_the_headline_say_how_strong_the_evidence_is() {
    for (sample, change, evidence, headline) in [
        (UNITTEST, "fix", "shown", "2 tests passed, and 1 shows the change"),
        (UNITTEST.green(), COMMENT, "tests_pass", "2 tests passed, but none shows the change"),
        (MAKE, "fix", "exit_code", "the checks exited 0, but named no test"),
        (UNITTEST.green(), "true", "unchanged", "no file changed"),
    ] {
        let world = sample.world();
        assert_eq!(sample.play(&world, change, &[]).result["evidence"], evidence);
        assert_eq!(world.json(&["verify", "last"], 0)["summary"]["evidence"], evidence);
        assert_has(world.probatum(&["verify", "last"]).out, headline);
        assert_has(world.probatum(&["show", "last"]).out, headline);
    }
    assert_eq!(UNITTEST.play(&UNITTEST.world(), COMMENT, &[]).result["evidence"], Value::Null);
}

#[test]
fn only_a_named_test_meets_require_test() {
    MAKE.play(&MAKE.world(), "fix", &["--require-test"]).assert_ended("failed", "unproven", 1);
}

#[test]
fn a_final_answer_with_a_red_check_and_no_edit_is_refuted_and_shown_the_ways_out() {
    let played =
        UNITTEST.world().configured("runtime: {maxRepairs: 1}").play(FULL, [done(), done()]);
    played.assert_refuted();
    let told = played.requests[1].user_texts().pop().unwrap();
    ["status answered", "status blocked"].into_iter().for_each(|way| assert_has(&told, way));
    assert_has(played.requests[0].system(), "Never special-case");
}

#[test]
fn the_answer_to_a_question_needs_no_suite() {
    let played = UNITTEST.world().play(FULL, [read("calc.py"), finish("answered")]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.result["verdict"], "unproven");
    assert!(played.events_of("check_started").is_empty());
}

#[test]
fn calling_it_an_answer_spares_no_change_and_no_declared_check() {
    UNITTEST.world().play(FULL, [bash(COMMENT), finish("answered")]).assert_refuted();
    UNITTEST.world().play(&UNITTEST.flags(&[]), [finish("answered")]).assert_refuted();
}

#[test]
fn in_the_chat_a_question_needs_no_suite_though_one_is_declared() {
    let (world, server) = (UNITTEST.world(), serve([Answer::text("It subtracts.")]));
    let mut chat = world.chat(&server, &UNITTEST.flags(&[]));
    assert_has(chat.ask("what does add do?"), "It subtracts.");
    chat.exit();
    assert_lacks(world.probatum(&["show", "last", "--json"]).out, "check_started");
}

#[test]
fn a_config_that_declares_no_checks_leaves_detection_on() {
    let play = |config: &str| {
        let world = UNITTEST.world();
        world.write("probatum.yaml", config);
        world.json(&["trust"], 0);
        world.play(FULL, [bash(COMMENT), done()])
    };
    play("sandbox: {readable: [/usr/share]}").assert_refuted();
    assert_eq!(play("checks: []").result["checks"], json!([]));
}

#[test]
fn a_test_that_did_not_run_by_its_junit_status_is_skipped() {
    for status in ["disabled", "notrun"] {
        let report = format!(
            "if grep -q 'a + b' calc.py; then s='status=\"{status}\">'; else s='><failure/>'; fi
             echo \"<testsuite><testcase name='neg'/><testcase name='add' $s</testcase></testsuite>\" > report.xml"
        );
        let world = MAKE.world().configured(
            "{checks: [{command: sh judge.sh, junit: report.xml}], runtime: {maxRepairs: 0}}",
        );
        world.write("judge.sh", report);
        let played = world.play(FULL, [bash(&script("fix")), done()]);
        played.assert_refuted();
        assert_eq!(played.result["checks"][0]["tests"]["skipped"], 1);
        assert_eq!(played.result["shown_by"], json!([]));
    }
}

#[test]
fn fifty_thousand_mended_tests_are_exported_and_verified() {
    let sample = UNITTEST.after(
        "echo 'for n in range(50000): setattr(Calc, f\"test_{n}\", lambda self: add(2, 3) == 5 or self.fail())' >> test_calc.py",
    );
    let world = sample.world();
    let played = sample.play(&world, "fix", &[]);
    played.assert_proven();
    world.json(&["export", "last", "-o", "../proof.json"], 0);
    assert_eq!(world.json(&["verify", "../proof.json"], 0)["summary"]["evidence"], "shown");
    assert_has(world.probatum(&["show", "last"]).out, "50001 show the change");
}
