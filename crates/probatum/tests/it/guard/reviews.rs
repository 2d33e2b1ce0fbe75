//! A person's word on a changed test.

use probatum_testkit::{Answer, ModelServer};
use serde_json::json;

use super::WEAKEN;
use crate::pty::Terminal;
use crate::samples::*;
use crate::world::*;

const REDEFINE: &str = "spoil; sed -i 's/, -1)/, 1)/' test_calc.py";

/// A run that waits for the review of `test_neg`. The model would say again that it is done.
fn paused() -> (World, ModelServer, Played) {
    let world = UNITTEST.green().world().configured("runtime: {maxRepairs: 1}");
    let server = serve([bash(&script(REDEFINE)), done(), done(), done()]);
    let played = world.against(&server, &UNITTEST.flags(&[]));
    assert_in_review(&played, &["test_neg"]);
    (world, server, played)
}

#[test]
fn a_review_shows_the_test_alone_and_is_not_sent_to_the_model() {
    let (world, server, played) = paused();
    let change = &played.result["pending"][0]["changes"][0];
    assert_has(&change["diff"], "-        self.assertEqual(neg(1), -1)");
    assert_has(&change["diff"], "+        self.assertEqual(neg(1), 1)");
    assert_lacks(&change["diff"], "add(2, 3)");
    assert_eq!(change["fails_on_old_code"], true);

    let unanswered = world.resume(&server, &[]);
    assert_in_review(&unanswered, &["test_neg"]);
    assert_eq!(unanswered.requests.len(), 2);
}

#[test]
fn an_accepted_review_ends_proven_and_is_recorded() {
    let (world, server, _) = paused();
    assert_names(&world.json(&["approve", "last"], 0)["tests"], &["test_neg"]);
    let resumed = world.resume(&server, &[]);
    resumed.assert_proven();
    assert_names(&resumed.result["accepted_tests"], &["test_neg"]);
    assert_eq!(resumed.requests.len(), 2);
}

#[test]
fn a_refused_review_goes_back_to_the_model() {
    let (world, server, _) = paused();
    world.json(&["approve", "last", "--deny"], 0);
    let resumed = world.resume(&server, &[]);
    resumed.assert_refuted();
    assert_has(resumed.requests[2].user_texts().pop().unwrap(), "the user has refused");
}

#[test]
fn an_answer_holds_for_those_files_alone() {
    let (world, server, _) = paused();
    world.json(&["approve", "last"], 0);
    world.shell("sed -i 's/assertEqual(neg/assertTrue(neg/' test_calc.py");
    assert_in_review(&world.resume(&server, &[]), &["test_neg"]);
}

#[test]
fn a_person_at_the_terminal_answers_on_the_spot() {
    for (answer, code) in [("y\n", 0), ("n\n", 1)] {
        let (world, server) = (UNITTEST.green().world(), serve([bash(&script(REDEFINE)), done()]));
        let mut terminal =
            Terminal::start(world.run_command(&server, &UNITTEST.flags(&[])).env("NO_COLOR", "1"));
        let shown = terminal.expect("[n] no");
        for part in ["test_neg", "it fails on the old code", "neg(1), -1)", "neg(1), 1)"] {
            assert_has(&shown, part);
        }
        terminal.press(answer);
        let (exited, shown) = terminal.finish();
        assert_eq!(exited, code, "{shown}");
    }
}

#[test]
fn a_change_to_a_red_test_is_accepted_only_by_name() {
    let (world, server) = (UNITTEST.world(), serve([bash(WEAKEN), done()]));
    world.against(&server, &UNITTEST.flags(&[])).assert_refuted();
    assert_eq!(world.probatum(&["approve", "last"]).code, 64);
    world.probatum(&["approve", "last", "--test", "test_neg"]).assert_refused("test_add");
    assert_eq!(world.json(&["approve", "last", "--test", "test_add"], 0)["approved"], json!(true));
    world.resume(&server, &[]).assert_proven();
}

#[test]
fn a_model_that_calls_the_test_wrong_can_have_its_change_accepted() {
    let blocked = json!({ "summary": "The test is wrong.", "status": "blocked" });
    let server = serve([bash(WEAKEN), done(), Answer::call("finish", blocked), done()]);
    let world = UNITTEST.world().configured("{}");
    world.against(&server, &UNITTEST.flags(&[])).assert_ended("paused", "blocked", 2);
    world.json(&["approve", "last", "--test", "test_add"], 0);
    world.resume(&server, &[]).assert_proven();
}

#[test]
fn a_review_shows_a_changed_row_of_a_decorator() {
    let sample = PYTEST.after(
        r"fix; printf 'import calc, pytest\n@pytest.mark.parametrize(\042n, wanted\042, [\n    (0, 0),\n    (1, -1),\n])\ndef test_neg(n, wanted):\n    assert calc.neg(n) == wanted\n' > tests/test_calc.py",
    );
    let played =
        sample.play(&sample.world(), "spoil; sed -i 's/(1, -1)/(1, 1)/' tests/test_calc.py", &[]);
    assert_in_review(&played, &["test_neg"]);
    assert_has(
        played.result["pending"][0]["changes"][0]["diff"].as_str().unwrap(),
        "-    (1, -1),\n+    (1, 1),",
    );
}

#[test]
fn with_no_model_to_send_it_back_to_a_corrected_test_is_reviewed() {
    let world = UNITTEST.after("fix; sed -i 's/, 5)/, 6)/' test_calc.py").world();
    let wrap = [
        "wrap",
        "--json",
        "--check",
        UNITTEST.check,
        "--",
        "sed",
        "-i",
        "s/, 6)/, 5)/",
        "test_calc.py",
    ];
    let result = world.probatum(&wrap).json_lines().pop().unwrap();
    assert_eq!([&result["verdict"], &result["reason"]], ["unproven", "test_review"]);
    world.json(&["approve", "last"], 0);
    assert_eq!(world.probatum(&["resume", "last"]).code, 0);
}
