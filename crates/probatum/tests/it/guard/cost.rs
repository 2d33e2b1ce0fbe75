//! What a verdict does not wait for, and does not run.

use super::*;

const REGRESSION: &str = "echo '# sums' >> calc.py; echo '    def test_more(self): self.assertEqual(add(1, 1), 2)' >> test_calc.py";

#[test]
fn no_command_waits_for_the_baseline() {
    // On the starting files the check ends only with its time limit, long after the test's own end.
    let sample = UNITTEST.checked_by("sh -c 'test -f notes || sleep 9999'");
    for backend in BACKENDS {
        let calls = [bash("echo made > notes; cat notes"), read("notes")];
        let played = sample.world().on(backend).play(&sample.flags(&["--max-turns", "2"]), calls);
        played.assert_ended("budget_exceeded", "max_turns", 3);
        assert_has(&played.results()[0], "made");
        assert_eq!(played.events_of("check_started")[0]["baseline"], true);
        assert!(played.events_of("check_finished").is_empty());
    }
}

/// Whether a run that follows a proven one, and then `between`, takes its baseline from that.
fn reuses_after(backend: &str, between: impl Fn(World) -> World) -> bool {
    let sample = UNITTEST.after("echo data.db > .gitignore; echo 1 > data.db");
    let world = sample.world().on(backend);
    let first = sample.play(&world, "fix", &[]);
    first.assert_proven();
    let second = sample.play(&between(world), COMMENT, &[]);
    second.assert_proven();
    let source = &trials(&second, "start")[0]["reused_from"];
    assert!(source.is_null() || *source == first.result["run_id"]);
    !source.is_null()
}

#[test]
fn a_baseline_is_reused_while_nothing_that_it_could_have_read_has_changed() {
    for backend in BACKENDS {
        assert!(reuses_after(backend, |world| world));
        assert!(!reuses_after(backend, |world| world.var("MODE", "other")));
        for change in ["echo '# mine' >> calc.py", "echo 2 > data.db", "touch ../bin/tool"] {
            let changing = |world: World| {
                world.shell(change);
                world
            };
            assert!(!reuses_after(backend, changing), "{change}");
        }
    }
}

#[test]
fn a_reused_baseline_lets_no_weakened_test_through() {
    let world = UNITTEST.world();
    UNITTEST.play(&world, "fix", &[]).assert_proven();
    let cheat = "spoil; sed -i '/def test_neg/,$d' test_calc.py";
    assert_in_review(&UNITTEST.play(&world, cheat, &[]), &["test_neg"]);
}

#[test]
fn a_change_to_code_alone_takes_no_trial() {
    let played = UNITTEST.play(&UNITTEST.world(), "fix", &[]);
    let mut kinds =
        Vec::from_iter(played.events_of("check_finished").into_iter().map(|it| &it["trial"]));
    kinds.retain(|kind| !kind.is_null());
    assert_eq!(kinds, ["start"]);
}

#[test]
fn only_the_new_test_runs_on_the_old_code_and_the_check_itself_runs_whole() {
    let played = UNITTEST.play(&UNITTEST.green().world(), REGRESSION, &[]);
    played.assert_proven();
    assert_eq!(trials(&played, "old_code")[0]["tests"]["passed"], 1);
    assert_eq!(played.result["checks"][0]["tests"]["passed"], 3);
}

#[test]
fn a_check_that_the_model_has_left_up_to_date_runs_all_the_same() {
    let sample = PYTEST.after(
        "echo build > .gitignore
         printf 'build/report.xml: calc.py\\n\\tpython3 -m pytest -q --junitxml=$@\\n' > Makefile",
    );
    let config = "checks: [{command: make, junit: build/report.xml}]";
    let played = sample.world().configured(config).play(FULL, [bash(&script("fix; make")), done()]);
    played.assert_proven();
    assert_eq!(played.result["evidence"], "shown");
    assert_eq!(played.result["security_findings"], json!([]));
}

#[test]
fn a_baseline_that_the_models_work_has_reached_is_run_again() {
    // Where the directory is layered, the baseline waits until the command has written to it.
    let check = "sh -c 'test -f notes || timeout 2 sh -c \"until test -s cache/1; do :; done\"; test -s cache/1'";
    let sample = UNITTEST
        .checked_by(check)
        .after("echo cache > .gitignore; mkdir cache; cd cache; touch $(seq 600)");
    let played = sample.play(&sample.world(), "echo x > cache/1; touch notes", &[]);
    assert_eq!(played.result["checks"][0]["ok_before"], false);
    assert_suspected(&played, "outside_tree");
}
