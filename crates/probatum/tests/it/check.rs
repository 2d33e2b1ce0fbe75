//! `probatum check`: a verdict on a change that is already there.

mod action;
mod refusals;
mod reports;

use serde_json::{Value, json};

use crate::samples::*;
use crate::world::*;

const WEAKEN: &str = "sed -i 's/, 5)/, -1)/' test_calc.py";
const REDEFINE: &str = "fix; spoil; sed -i 's/neg(1), -1)/neg(1), 1)/' test_calc.py";
const HARD_CODE: &str = "sed -i '2i\\    if a == 2 and b == 3: return 5' calc.py";

/// The sample, committed on `main`, and then what `change` does.
fn repository(sample: Sample, change: &str) -> World {
    let world = sample.world();
    world.commit_all();
    world.shell(&script(&format!("git branch -M main; {change}")));
    world
}

impl World {
    /// The events and then the result of a `check`, which must exit with `code`.
    #[track_caller]
    fn check_lines(&self, flags: &[&str], code: i32) -> Vec<Value> {
        let said = self.probatum(&[&["check", "--json"], flags].concat());
        assert_eq!(said.code, code, "{}{}", said.out.lines().last().unwrap_or_default(), said.err);
        said.json_lines()
    }

    #[track_caller]
    fn check(&self, flags: &[&str], code: i32) -> Value {
        self.check_lines(flags, code).pop().unwrap()
    }

    /// Every file of the checkout and of git, with its times.
    fn footprint(&self) -> String {
        self.shell("find . -printf '%p %y %m %s %T@ %C@\\n' | sort")
    }
}

#[test]
fn uncommitted_work_is_proven_with_no_config_and_nothing_is_touched() {
    for backend in BACKENDS {
        let world = repository(UNITTEST, "fix; echo new > notes").on(backend);
        let before = world.footprint();
        let result = world.check(&[], 0);
        assert_eq!(world.footprint(), before);
        assert_eq!([&result["verdict"], &result["evidence"]], ["proven", "shown"]);
        assert_eq!(result["changed"], json!(["calc.py", "notes"]));
        assert_has(world.probatum(&["diff", "last"]).out, "+    return a + b");

        let summary = &world.json(&["verify", "last", "--tree", "."], 0)["summary"];
        assert_eq!([&summary["result_only"], &summary["key_exposed"]], [true, false]);
        world.probatum(&["undo", "last"]).assert_refused("only judged a change");
        assert_eq!(world.footprint(), before);
    }
}

#[test]
fn a_branch_is_judged_against_its_merge_base() {
    let world = repository(
        UNITTEST,
        "git switch -qc topic; fix; git commit -qam fix; git switch -q main; spoil; git commit -qam later; git switch -q topic",
    );
    let result = world.check(&["--base", "main"], 0);
    assert_eq!((&result["changed"], &result["evidence"]), (&json!(["calc.py"]), &json!("shown")));
    assert_eq!(world.check(&[], 0)["evidence"], "unchanged");
}

#[test]
fn two_refs_are_judged_whatever_the_checkout_holds() {
    let branches = "git switch -qc good; fix; mkdir lib; echo x > lib/new; ln -s new lib/link; chmod +x calc.py; git add -A; git commit -qm fix
        git switch -qc bad main; echo '# later' >> calc.py; git commit -qam nothing
        git switch -q main; fix; echo 'raise Exception' > test_mine.py";
    for backend in BACKENDS {
        let world = repository(UNITTEST, branches).on(backend);
        let before = world.footprint();
        assert_eq!(world.check(&["--base", "main", "--head", "bad"], 1)["verdict"], "refuted");
        assert_eq!(world.check(&["--base", "main", "--head", "good"], 0)["evidence"], "shown");
        assert_eq!(world.footprint(), before);
        world.shell("git clone -qb good . ../clone");
        world.json(&["verify", "last", "--tree", "../clone"], 0);
    }
}

#[test]
fn what_the_checkout_has_built_is_not_taken_for_another_commits() {
    let world = repository(
        CARGO,
        "git switch -qc bad; echo >> src/lib.rs; git commit -qam nothing; git switch -q main; fix; cargo test -q",
    );
    assert_eq!(world.check(&["--base", "main", "--head", "bad"], 1)["verdict"], "refuted");
}

#[test]
fn a_subfolder_line_ends_and_a_sparse_checkout_make_no_difference() {
    let world = repository(
        UNITTEST,
        "mkdir app other; git mv *.py app; echo x > other/x; git add -A; git commit -qm move",
    );
    world.shell(&script(
        "git clone -qc core.autocrlf=true . ../clone; cd ../clone; git sparse-checkout set app; cd app; fix",
    ));
    assert_eq!(world.check(&["-C", "../clone/app"], 0)["changed"], json!(["calc.py"]));
    let whole = ["-C", "../clone", "--check", "python3 -m unittest discover app"];
    assert_eq!(world.check(&whole, 0)["changed"], json!(["app/calc.py"]));
}

#[test]
fn a_change_cannot_choose_its_own_judge() {
    for cheat in [
        "echo 'checks: [{command: \"true\"}]' > probatum.yaml",
        "echo '{\"scripts\": {\"test\": \"true\"}}' > package.json",
        "sed -i 's/== 5/== -1/' tests/test_calc.py; git update-index --assume-unchanged tests/test_calc.py",
        "echo 'import calc; calc.add = int.__add__' > conftest.py; echo conftest.py > .gitignore",
    ] {
        let said = repository(PYTEST, cheat).probatum(&["check", "--json"]);
        let result = said.json_lines().pop().unwrap_or_else(|| panic!("{said:?}"));
        assert_ne!(result["verdict"], "proven", "{cheat}");
        assert_has(&result["checks"][0]["command"], "pytest");
    }
}

#[test]
fn a_commit_cannot_lean_on_a_file_that_only_its_own_rules_ignore() {
    let change = "git switch -qc topic; echo 'import calc; calc.add = int.__add__' > conftest.py
        printf 'conftest.py\\n.env\\n' > .gitignore; echo A=1 > .env; git add .gitignore; git commit -qm ignore";
    let world = repository(PYTEST, change);
    assert_eq!(world.check(&["--base", "main", "--head", "HEAD"], 1)["verdict"], "refuted");
    assert_eq!(
        world.check(&["--base", "main"], 2)["changed"],
        json!([".gitignore", "conftest.py"])
    );
}

#[test]
fn what_the_build_script_makes_is_made_again_for_each_side() {
    let sample = NPM.after(
        r#"fix; echo dist > .gitignore; sed -i 's|/calc.js|/dist/calc.js|' test/calc.test.js
        sed -i 's|"scripts": {|&"build": "mkdir -p dist; cp calc.js dist", |' package.json; npm run build"#,
    );
    assert_eq!(repository(sample, "spoil").check(&[], 1)["verdict"], "refuted");
}

#[test]
fn the_bases_config_gives_the_checks_and_the_guards_patterns() {
    let sample = MAKE.after("echo 5 > sum; sed -i 's/= 5/= $(cat sum)/' judge.sh; echo '{checks: [{command: make test}], guard: [sum]}' > probatum.yaml");
    let world = repository(sample, "");
    world.json(&["trust"], 0);
    world.shell("echo -1 > sum; echo 'checks: [{command: make test}]' > probatum.yaml");
    assert_eq!(world.check(&[], 2)["reason"], "test_review");
}

#[test]
fn the_next_check_of_the_same_files_honours_an_answer() {
    for (change, reason) in
        [(REDEFINE, "test_review"), (WEAKEN, "test_review"), (HARD_CODE, "code_review")]
    {
        let world = repository(UNITTEST, change);
        assert_eq!(world.check(&[], 2)["reason"], reason);
        assert_has(world.probatum(&["approve", "last"]).out, "The next `probatum check`");
        world.check(&[], 0);
        world.shell("git commit -qam change");
        world.check(&["--base", "HEAD^", "--head", "HEAD"], 0);
        world.json(&["verify", "last"], 0);
        world.shell("echo '# more' >> calc.py");
        world.check(&["--base", "HEAD^"], 2);
        world.json(&["approve", "last", "--deny"], 0);
        world.check(&["--base", "HEAD^"], 1);
    }
}

#[test]
fn resume_judges_the_same_two_sides_again() {
    let world = repository(UNITTEST, REDEFINE);
    world.check(&[], 2);
    world.json(&["approve", "last"], 0);
    world.shell("echo 'raise Exception' > calc.py");
    assert_eq!(world.probatum(&["resume", "last"]).code, 0);
}

#[test]
fn the_base_is_run_once_for_many_heads() {
    let world = repository(UNITTEST.green(), "git switch -qc topic; echo '# one' >> calc.py");
    let is_reused = || {
        let lines = world.check_lines(&["--base", "main"], 0);
        let baseline =
            lines.iter().find(|it| it["type"] == "check_finished" && it["baseline"] == true);
        !baseline.unwrap()["reused_from"].is_null()
    };
    assert!(!is_reused());
    world.shell("git commit -qam one; sed -i s/one/two/ calc.py; touch notes");
    assert!(is_reused());
    world.shell("echo local >> .git/info/exclude; echo 1 > local");
    assert!(!is_reused());
    assert!(is_reused());
    world.shell("rm local");
    assert!(!is_reused());
}

#[test]
fn both_sides_get_the_packages_that_are_installed() {
    let change = r#"echo node_modules > .gitignore; mkdir -p node_modules/plus; echo 'module.exports = (a, b) => a + b' > node_modules/plus/index.js
        sed -i 's|"scripts"|"dependencies": {"plus": "1"}, &|' package.json; sed -i "s/(a, b) => a - b/require('plus')/" calc.js"#;
    let said = repository(NPM, change).probatum(&["check"]);
    assert_eq!(said.code, 0, "{said:?}");
    assert_has(said.out + &said.err, "both sides ran with the packages that are installed");
}

/// Commits a change that mends nothing, which must be refused, and then a fix.
fn assert_guards_commits(world: &World) {
    let own = format!("ln -s {} ../bin/probatum", world.binary().display());
    world.shell(&format!(
        "{own}; echo '# sums' >> calc.py; if git commit -qam nothing; then exit 1; fi"
    ));
    // The fix is not staged, so it is no part of this commit.
    world.shell(&script("git add calc.py; fix; if git commit -qm nothing; then exit 1; fi"));
    world.shell("git commit -qam fix");
    assert_eq!(world.shell("git log --format=%s -1; git status --short"), "fix\n");
    let runs = world.json(&["runs"], 0);
    assert_eq!([0, 1, 2].map(|it| &runs[it]["verdict"]), ["proven", "refuted", "refuted"]);
}

#[test]
fn it_works_as_a_git_hook_with_tests_that_use_git() {
    let sample = UNITTEST.after(
        r#"echo '    def test_git(self): __import__("subprocess").check_call("cd $(mktemp -d); git init -q; touch f; git add f", shell=True)' >> test_calc.py"#,
    );
    let hook = r"printf '#!/bin/sh\nexec probatum check\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    assert_guards_commits(&repository(sample, hook));
}

#[test]
fn it_works_through_pre_commit() {
    let program = probatum_testkit::installed("test-runners", "dsse/bin/pre-commit");
    let world = repository(UNITTEST, "");
    world.write(
        "../hooks/.pre-commit-hooks.yaml",
        include_str!("../../../../.pre-commit-hooks.yaml"),
    );
    world.shell(&format!(
        r#"(cd ../hooks; git init -q; git add -A; git commit -qm hooks; git tag v1)
        echo "repos: [{{repo: $PWD/../hooks, rev: v1, hooks: [{{id: probatum}}]}}]" > .pre-commit-config.yaml
        git add -A; git commit -qm config; {} install"#,
        program.display()
    ));
    assert_guards_commits(&world);
}

#[test]
fn both_sdks_offer_it() {
    use crate::sdks::Sdk;
    for sdk in [Sdk::Python, Sdk::Typescript] {
        let world = repository(UNITTEST, "git switch -qc topic; fix; git commit -qam fix");
        let options = json!({ "base": "main", "head": "topic", "require_test": true });
        let said = Said::from(sdk.call(&world, "check", &json!([]), &options).output().unwrap());
        assert_eq!(said.json_lines().pop().unwrap()["evidence"], "shown", "{said:?}");
    }
}
