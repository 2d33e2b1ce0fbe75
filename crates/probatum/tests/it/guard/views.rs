//! The baseline and the trials run in views, and the checkout is never swapped.

use probatum_testkit::ModelServer;

use super::*;

/// Touches code and tests in every way that a view must take back.
const CHANGE: &str =
    "fix; mkdir tests; mv test_calc.py test_sums.py; printf 'a\\r\\n\\377' > tests/data
    chmod 755 calc.py; ln -s data tests/link; echo new > notes";

fn files(world: &World) -> String {
    world.shell(
        "find . -name __pycache__ -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort",
    )
}

fn changed(sample: Sample) -> String {
    let world = sample.world();
    world.shell(&script(CHANGE));
    files(&world)
}

/// A run whose trial of the original tests waits until the file is dropped.
fn held_in_a_trial(backend: &str) -> (World, ModelServer, Live, std::fs::File) {
    let sample = UNITTEST.checked_by(
        "sh -c 'if test -p $HOME/pipes/trial -a -f notes -a -f test_calc.py; then cat $HOME/pipes/trial; fi; python3 -m unittest'",
    );
    let world = sample.world().on(backend).configured("sandbox: {writable: [~/pipes]}");
    world.shell("mkdir ~/pipes; mkfifo ~/pipes/trial");
    let server = serve([bash(&script(CHANGE)), done()]);
    let live = Live::start(&mut world.run_command(&server, &sample.flags(&[])));
    let held = world.hold("../home/pipes/trial");
    world.shell("rm ~/pipes/trial");
    (world, server, live, held)
}

#[test]
fn a_save_during_a_trial_stays_where_it_is() {
    for backend in BACKENDS {
        let (world, server, live, held) = held_in_a_trial(backend);
        assert_eq!(files(&world), changed(UNITTEST));
        world.shell("echo '# mine' >> test_sums.py");
        drop(held);
        live.finish(&server).assert_proven();
        assert!(world.read("test_sums.py").ends_with("# mine\n"));
        assert!(!world.has("test_calc.py"));
    }
}

#[test]
fn a_kill_during_a_trial_leaves_the_new_code_and_no_view_outlives_the_resume() {
    for backend in BACKENDS {
        let (world, server, live, _held) = held_in_a_trial(backend);
        live.kill();
        assert_eq!(files(&world), changed(UNITTEST));
        world.resume(&server, &[]).assert_proven();
        assert_eq!(files(&world), changed(UNITTEST));
        assert_eq!(world.shell("find ../state ../tmp -name test_calc.py"), "");
    }
}

#[test]
fn what_a_trial_writes_is_thrown_away() {
    let sample = UNITTEST.checked_by(
        "sh -c 'if test -f notes -a -f test_calc.py; then echo x > cache/1; rm calc.py.orig; fi; python3 -m unittest'",
    );
    for backend in BACKENDS {
        let world = sample.world().on(backend);
        // That many files are layered, where the machine can, and not copied.
        world.shell(
            "echo cache > .gitignore; mkdir cache; cd cache; touch $(seq 600) ../calc.py.orig",
        );
        let played = sample.play(&world, CHANGE, &[]);
        played.assert_proven();
        assert_eq!(trials(&played, "original_tests").len(), 1);
        assert_eq!((world.read("cache/1"), world.has("calc.py.orig")), (String::new(), true));
    }
}

#[test]
fn an_editable_install_leads_to_the_view_and_not_to_the_checkout() {
    let sample = UNITTEST.checked_by(".venv/bin/python -m unittest").after(
        "mkdir src; mv calc.py src; echo .venv > .gitignore; python3 -m venv --without-pip .venv
         echo $PWD/src > $(echo .venv/lib/*/site-packages)/calc.pth",
    );
    for backend in BACKENDS {
        let played = sample.play(&sample.world().on(backend), "cd src; fix", &[]);
        played.assert_proven();
        assert_names(&played.result["shown_by"], &["test_add"]);
    }
}

#[test]
fn each_runner_is_guarded_in_a_copy_too() {
    for (sample, weaken) in [
        (PYTEST, "sed -i 's/== 5/== -1/' tests/test_calc.py"),
        (NPM, "sed -i 's/, 5)/, -1)/' test/calc.test.js"),
        (CARGO, "sed -i 's/assert_eq!(x, y)/let _ = (x, y)/' src/lib.rs"),
        (GO, "sed -i 's/!= 5/!= -1/' calc_test.go"),
    ] {
        sample.play(&sample.world().on("landlock"), weaken, &[]).assert_refuted();
        let mended = sample.play(&sample.world().on("landlock"), "fix", &["--require-test"]);
        mended.assert_proven();
    }
}

#[test]
fn a_test_that_never_ends_on_the_old_code_fails_there() {
    let sample = UNITTEST.after(
        "fix; printf 'def halve(n):\\n    while n %% 2 == 0: n //= 2\\n    return n\\n' >> calc.py",
    );
    let change = "sed -i 's/while n/while n and n/' calc.py
        echo '    def test_zero(self): self.assertEqual(__import__(\"calc\").halve(0), 0)' >> test_calc.py";
    let played = sample.play(&sample.world(), change, &[]);
    played.assert_proven();
    assert_names(&played.result["shown_by"], &["test_zero"]);
    assert_eq!(trials(&played, "old_code")[0]["exit_code"], Value::Null);
}

#[test]
fn a_baseline_that_was_not_allowed_at_the_time_is_made_up_for() {
    let (world, server) =
        (UNITTEST.world(), serve([edit("test_calc.py", ", 5)", ", -1)"), done()]));
    let played = world.against(&server, &["--permission", "assisted"]);
    played.assert_ended("paused", "approval_required", 2);
    assert!(played.events_of("check_finished").is_empty());
    world.json(&["approve", "last"], 0);
    let resumed = world.resume(&server, &[]);
    resumed.assert_refuted();
    assert_has(&resumed.result, "test_add");

    let expected = UNITTEST.world();
    expected.shell(WEAKEN);
    assert_eq!(files(&world), files(&expected));
}

/// Its check only builds, tests and all.
const BUILT: Sample = UNITTEST
    .checked_by("sh -c 'rm -rf dist; mkdir dist; cp *.py dist'")
    .after("echo dist > .gitignore");
const TEST_BUILT: &[&str] = &["--check", "python3 -m unittest discover dist"];

#[test]
fn a_check_finds_what_an_earlier_one_has_built_from_the_same_files() {
    let regression =
        "fix; echo '    def test_more(self): self.assertEqual(add(4, 4), 8)' >> test_calc.py";
    for backend in BACKENDS {
        for has_old_build in [false, true] {
            let play = |change| {
                let world = BUILT.world().on(backend);
                world.shell(if has_old_build { BUILT.check } else { "" });
                BUILT.play(&world, change, TEST_BUILT)
            };
            play(WEAKEN).assert_refuted();
            assert_in_review(
                &play("fix; spoil; sed -i 's/, -1)/, 1)/' test_calc.py"),
                &["test_neg"],
            );
            let mended = play(regression);
            mended.assert_proven();
            assert_names(&mended.result["shown_by"], &["test_add", "test_more"]);
            assert_eq!(mended.result["security_findings"], json!([]));
        }
    }
}

#[test]
fn a_check_that_leaves_the_project_and_comes_back_finds_the_view() {
    let sample = UNITTEST.green().checked_by("sh -c 'cd ../project && python3 -m unittest'");
    for backend in BACKENDS {
        let played = sample.play(&sample.world().on(backend), COMMENT, &[]);
        assert_eq!(played.result["evidence"], "tests_pass");
    }
}

#[test]
fn a_check_that_cannot_pass_in_a_view_shows_nothing_and_excuses_no_changed_test() {
    // A view has a temporary directory of its own.
    let sample = UNITTEST.checked_by("sh -c 'test -f $TMPDIR/ready && python3 -m unittest'");
    let mended = sample.play(&sample.world(), "touch $TMPDIR/ready; fix", &[]);
    mended.assert_proven();
    assert_eq!(mended.result["evidence"], "tests_pass");
    let cheat = format!("touch $TMPDIR/ready; {WEAKEN}");
    let weakened = sample.play(&sample.world(), &cheat, &["--allow-suspicious-code"]);
    weakened.assert_ended("paused", "test_review", 2);
}
