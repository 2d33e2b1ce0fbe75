//! Checks that are detected, and checks that cannot start.

use serde_json::json;

use crate::samples::{NPM, UNITTEST};
use crate::world::*;

const NEEDS_JEST: &str =
    r#"{"scripts": {"test": "absent-jest"}, "devDependencies": {"absent-jest": "1"}}"#;

#[test]
fn a_runner_that_is_not_installed_is_refused_before_any_request() {
    let (world, model) = (World::with(&[("package.json", NEEDS_JEST)]), serve([done()]));
    Said::from(world.run_command(&model, FULL).output().unwrap())
        .assert_refused("Run `npm install`");
    assert!(model.requests().is_empty());
}

#[test]
fn a_check_that_cannot_start_refutes_nothing() {
    let missing_package = [
        ("requirements.txt", "absent_package\n"),
        ("test_a.py", "import absent_package\nimport unittest\nunittest.TestCase\n"),
    ];
    let missing_program = [("Makefile", "test:\n\tabsent-program\n")];
    let other_name = [
        ("requirements.txt", "PyAbsent>=1\n"),
        ("test_a.py", "import absent, unittest\nunittest.TestCase\n"),
    ];
    let part_of_package = [
        (
            "package.json",
            r#"{"scripts": {"test": "node --test"}, "dependencies": {"absent": "1"}}"#,
        ),
        ("a.test.js", "require('absent/merge')"),
    ];
    for files in [
        &[("package.json", NEEDS_JEST)][..],
        &missing_package,
        &missing_program,
        &other_name,
        &part_of_package,
    ] {
        let world = World::with(files);
        world.commit_all();
        world.write("source.txt", "changed");
        let said = world.probatum(&["check", "--json"]);
        let result = said.json_lines().pop().unwrap();
        assert_eq!(result["verdict"], "unproven", "{result:#}");
        assert_has(&result["checks"][0]["cannot_start"], "absent");
        assert_ne!(said.code, 0);
    }
}

#[test]
fn a_change_that_breaks_an_import_is_still_refuted() {
    let world = UNITTEST.green().world();
    world.write("pyproject.toml", "[tool.setuptools]\npackages = ['absent_package']\n");
    world.commit_all();
    world.shell("echo 'import absent_package' >>calc.py");
    assert_eq!(
        world.probatum(&["check", "--json"]).json_lines().pop().unwrap()["verdict"],
        "refuted"
    );
}

#[test]
fn doctor_tries_the_checks_and_leaves_no_trace() {
    let tried = |world: &World| {
        let out = world.probatum(&["doctor", "--run-checks"]).out;
        out.lines()
            .find(|line| line.contains("tried"))
            .unwrap_or_else(|| panic!("{out}"))
            .to_owned()
    };
    let world = UNITTEST.world();
    let before = world.shell("find .");
    assert_has(tried(&world), "1 failed");
    assert_eq!(world.shell("find ."), before);
    assert_eq!(world.probatum(&["show", "last"]).code, 64);
    assert_has(tried(&World::with(&[("Makefile", "test:\n\tabsent-program\n")])), "start");
}

#[test]
fn each_package_of_a_monorepo_is_checked_and_init_writes_them() {
    let world = World::new().configured("runtime: {maxRepairs: 0}");
    for (name, sample) in [("api", UNITTEST), ("web", NPM)] {
        let package = sample.world();
        world.shell(&format!("cp -r {} {name}", package.project.display()));
    }
    world.write("api/pyproject.toml", "[project]\nname = 'api'\n");
    let fix = |file| edit(file, "a - b", "a + b");
    world.play(FULL, [fix("api/calc.py"), done()]).assert_refuted();

    assert_eq!(world.json(&["init"], 0)["checks"], json!(["python3 -m unittest", "npm test"]));
    let played = world.play(FULL, [fix("web/calc.js"), done()]);
    played.assert_proven();
    assert_eq!(played.result["evidence"], "shown");
}

#[test]
fn a_check_that_sets_pythons_path_itself_keeps_its_test_names() {
    for check in [
        "env PYTHONPATH=. /usr/bin/python3 -m unittest",
        "sh -c 'PYTHONPATH=. /usr/bin/python3 -m unittest'",
    ] {
        let played = UNITTEST.checked_by(check).play(&UNITTEST.world(), "fix", &[]);
        assert_eq!(played.result["evidence"], "shown");
    }
}

#[test]
fn a_test_of_colours_sees_the_persons_own_terminal_settings() {
    let world = World::new().var("TERM", "xterm");
    let check = r#"sh -c 'test "$TERM ${NO_COLOR-unset}" = "xterm unset"'"#;
    world.play(&[FULL, &["--check", check]].concat(), [write("a", ""), done()]).assert_proven();
}
