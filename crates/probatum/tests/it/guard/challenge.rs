//! `--challenge`: only a test that fails counts against a change.

use super::*;

const CHALLENGE: &[&str] = &["--challenge"];
/// Right for the suite's inputs, and wrong for a negative one.
const HALF_FIX: &str = "sed -i 's/a - b/a + abs(b)/' calc.py";
const NEGATIVE: &str = "import unittest, calc
class More(unittest.TestCase):
    def test_negative(self):
        self.assertEqual(calc.add(1, -1), 0)
";

fn try_test(content: &str) -> Answer {
    Answer::call("try_test", json!({ "path": "test_more.py", "content": content }))
}

fn play(flags: &[&str], answers: impl IntoIterator<Item = Answer>) -> (World, Played) {
    let world = UNITTEST.world().configured("{}");
    let played = world.play(&UNITTEST.flags(flags), answers);
    assert!(!world.has("test_more.py"));
    (world, played)
}

#[test]
fn a_failing_test_goes_back_to_the_model_and_is_tried_again_on_its_repair() {
    let repair = bash("sed -i 's/abs(b)/b/' calc.py");
    let (_world, played) =
        play(CHALLENGE, [bash(HALF_FIX), done(), try_test(NEGATIVE), done(), repair, done()]);
    played.assert_proven();
    let challenger = &played.requests[2];
    assert_eq!(challenger.user_texts().len(), 1);
    ["do the task", "+    return a + abs(b)"]
        .into_iter()
        .for_each(|it| assert_has(&challenger.user_texts()[0], it));
    let tools = challenger.tool_names();
    assert!(
        ["bash", "write", "edit"].iter().all(|it| !tools.contains(&(*it).to_owned())),
        "{tools:?}"
    );
    assert_eq!(results_in(&played.requests[3])[0]["fails_on_old_code"], true);
    assert_has(played.requests[4].user_texts().pop().unwrap(), "calc.add(1, -1)");
    let tries = played.events_of("challenge_tried");
    assert_eq!(Vec::from_iter(tries.iter().map(|it| it["failure"].is_null())), [false, true]);
}

#[test]
fn a_test_that_still_fails_goes_to_the_person() {
    let world = UNITTEST.world().configured("{}");
    let server = serve([bash(HALF_FIX), done(), try_test(NEGATIVE), done(), done()]);
    let played = world.against(&server, &UNITTEST.flags(CHALLENGE));
    assert_has(&assert_suspected(&played, "challenge")["detail"], "test_negative");
    assert_eq!(played.result["pending"][0]["challenge"], NEGATIVE);
    assert_eq!(played.result["changed"], json!(["calc.py"]));
    world.json(&["verify", "last"], 2);
    world.json(&["approve", "last"], 0);
    world.resume(&server, &[]).assert_proven();
    world.json(&["verify", "last"], 0);
}

#[test]
fn an_opinion_a_passing_test_and_one_that_does_not_load_count_for_nothing() {
    let (fix, opinion) = (|| bash(&script("fix")), || Answer::text("This is all wrong."));
    for tries in [None, Some(NEGATIVE), Some("import nosuch"), Some("def (")] {
        let answers = [fix(), done()].into_iter().chain(tries.map(try_test)).chain([opinion()]);
        let (_, played) = play(CHALLENGE, answers);
        played.assert_proven();
        assert_eq!(played.result["text"], "Done.");
    }
}

#[test]
fn it_spends_the_runs_own_budget() {
    let answers = [bash(HALF_FIX), done(), read("calc.py"), read("test_calc.py"), done()];
    let (_, played) = play(&["--challenge", "--max-turns", "3"], answers);
    assert_eq!((&played.result["outcome"], played.requests.len()), (&json!("budget_exceeded"), 3));
}

#[test]
fn it_can_use_another_model() {
    let (_, played) =
        play(&["--challenge-model", "mock/other"], [bash(&script("fix")), done(), done()]);
    played.assert_proven();
    assert_eq!(
        Vec::from_iter(played.requests.iter().map(|it| &it.body["model"])),
        ["model", "model", "other"]
    );
}
