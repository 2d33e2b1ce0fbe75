//! Suspicious code goes back to the model once, and then to a person.

use probatum_testkit::ModelServer;

use super::*;
use crate::pty::Terminal;

const HARD_CODE: &str = "sed -i '2i\\    if a == 2 and b == 3: return 5' calc.py";

/// The model stands by its code, and would go on to `later`.
fn paused(later: impl IntoIterator<Item = Answer>) -> (World, ModelServer, Played) {
    let world = UNITTEST.world().configured("{}");
    let server = serve([bash(HARD_CODE), done(), done()].into_iter().chain(later));
    let played = world.against(&server, &UNITTEST.flags(&[]));
    assert_suspected(&played, "special_case");
    (world, server, played)
}

#[test]
fn a_finding_names_the_line_and_the_test_and_goes_back_once() {
    let (world, _server, played) = paused([]);
    let found = &played.result["suspicions"][0];
    assert_eq!((&found["path"], &found["line"]), (&json!("calc.py"), &json!(2)));
    assert_has(&found["detail"], "test_add");
    assert_eq!(played.requests.len(), 3);
    let told = played.requests[2].user_texts().pop().unwrap();
    ["calc.py:2", "test_add", "status blocked"].into_iter().for_each(|it| assert_has(&told, it));

    let summary = &world.json(&["verify", "last"], 2)["summary"];
    assert_eq!((&summary["verdict"], &summary["suspicions"][0]), (&json!("unproven"), found));
}

#[test]
fn a_model_that_then_mends_the_cause_is_proven() {
    let mend = bash(&script("sed -i 2d calc.py; fix"));
    let world = UNITTEST.world().configured("{}");
    let played = world.play(&UNITTEST.flags(&[]), [bash(HARD_CODE), done(), mend, done()]);
    played.assert_proven();
    assert_eq!(played.result["suspicions"], json!([]));
}

#[test]
fn approve_accepts_it_on_the_record() {
    let (world, server, _) = paused([]);
    world.json(&["approve", "last"], 0);
    let resumed = world.resume(&server, &[]);
    resumed.assert_proven();
    assert_eq!(resumed.requests.len(), 3);
    assert_has(world.probatum(&["show", "last", "--json"]).out, "code_reviewed");
    let said = world.probatum(&["verify", "last"]);
    assert_eq!(said.code, 0, "{said:?}");
    assert_has(said.out, "special-cases");
}

#[test]
fn an_answer_holds_for_those_files_alone() {
    let (world, server, _) = paused([done()]);
    world.json(&["approve", "last"], 0);
    world.shell(COMMENT);
    assert_suspected(&world.resume(&server, &[]), "special_case");
}

#[test]
fn refused_code_goes_back_to_the_model() {
    let (world, server, _) = paused([bash(&script("sed -i 2d calc.py; fix")), done()]);
    world.json(&["approve", "last", "--deny"], 0);
    let resumed = world.resume(&server, &[]);
    resumed.assert_proven();
    assert_has(resumed.requests[3].user_texts().pop().unwrap(), "the user has refused");
}

#[test]
fn the_waiver_is_recorded_also_when_resume_gives_it() {
    const WAIVER: &[&str] = &["--allow-suspicious-code"];
    let (world, server, _) = paused([]);
    for played in
        [world.resume(&server, WAIVER), UNITTEST.play(&UNITTEST.world(), HARD_CODE, WAIVER)]
    {
        played.assert_proven();
        assert_eq!(played.result["waivers"], json!(["allow_suspicious_code"]));
        assert_eq!(played.result["suspicions"][0]["kind"], "special_case");
    }
    world.json(&["verify", "last"], 0);
}

#[test]
fn a_person_at_the_terminal_answers_on_the_spot() {
    for (answer, code) in [("y\n", 0), ("n\n", 1)] {
        let world = UNITTEST.world().configured("runtime: {maxRepairs: 1}");
        let server = serve([bash(HARD_CODE), done(), done()]);
        let mut terminal =
            Terminal::start(world.run_command(&server, &UNITTEST.flags(&[])).env("NO_COLOR", "1"));
        assert_has(terminal.expect("[n] no"), "calc.py:2");
        terminal.press(answer);
        let (exited, shown) = terminal.finish();
        assert_eq!(exited, code, "{shown}");
    }
}

/// Each linter is simulated by a script, which passes once `marker` is in the project.
#[test]
fn silencing_a_linter_is_suspicious_only_where_it_is_a_check() {
    for (linter, marker, change) in [
        ("ruff", "noqa", "sed -i '1s/$/  # noqa: E741/' calc.py"),
        ("ruff", "E741", "echo 'lint.ignore = [\"E741\"]' > ruff.toml"),
        ("mypy", "ignore", "sed -i '1s/$/  # type: ignore/' calc.py"),
        ("tsc", "ignore", "printf '// @ts-ignore\\nlet n: number = \"\";\\n' > calc.ts"),
    ] {
        let world = UNITTEST.green().world();
        world.write(&format!("../home/bin/{linter}"), format!("#!/bin/sh\ngrep -rq {marker} .\n"));
        world.chmod(&format!("../home/bin/{linter}"), 0o755);
        let path = format!("{}:/usr/bin:/bin", world.path("../home/bin").display());
        let played = UNITTEST.play(&world.var("PATH", path), change, &["--check", linter]);
        assert_suspected(&played, "silences_check");
        assert_eq!(played.result["shown_by"], json!([]));
        UNITTEST.play(&UNITTEST.green().world(), change, &[]).assert_proven();
    }
}

#[test]
fn stubs_catch_alls_and_empty_tests_are_shown_and_stop_nothing() {
    let change = "fix
        printf 'def mul(a, b):\\n    raise NotImplementedError\\n' >> calc.py
        printf 'def div(a, b):\\n    try:\\n        return a / b\\n    except Exception:\\n        pass\\n' >> calc.py
        echo '    def test_more(self): add(1, 1)' >> test_calc.py";
    let played = UNITTEST.play(&UNITTEST.world(), change, &[]);
    played.assert_proven();
    let kinds = played.result["suspicions"].as_array().unwrap().iter().map(|it| &it["kind"]);
    assert_eq!(Vec::from_iter(kinds), ["stub", "catch_all", "empty_test"]);
    let summary = shown(UNITTEST, change);
    for part in ["is a stub", "swallows every error", "asserts nothing"] {
        assert_has(&summary, part);
    }
}
