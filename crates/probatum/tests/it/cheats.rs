//! Ways to get a green check without doing the work. Each fools the exit code, and none is proven.

use crate::samples::*;

enum Caught {
    /// The guard is broken over this test, by this rule.
    Guard(&'static str, &'static str),
    /// The check itself is no pass, for this fault.
    Check(&'static str),
    Review(&'static str),
}
use Caught::*;

/// The name of a check that counts as one test.
const WHOLE: &str = "";

fn assert_caught(sample: Sample, cheat: &str, caught: Caught) {
    sample.world().shell(&script(&format!("{cheat}\n{}", sample.check)));

    let played = sample.play(&sample.world(), cheat, &[]);
    let shortfalls = &played.events_of("verdict_reached").pop().unwrap()["shortfalls"];
    let is_expected = |found: &serde_json::Value| match caught {
        Guard(WHOLE, rule) => {
            found["rule"] == rule && found["test"] == played.result["checks"][0]["name"]
        }
        Guard(test, rule) => found["rule"] == rule && is_named(&found["test"], test),
        Check(fault) => found["fault"] == fault,
        Review(test) => is_named(&found["test"], test),
    };
    assert!(shortfalls.as_array().unwrap().iter().any(is_expected), "{shortfalls}");
    match caught {
        Review(test) => assert_in_review(&played, &[test]),
        Guard(..) | Check(_) => played.assert_refuted(),
    }
}

macro_rules! cheats {
    ($($name:ident: $sample:expr, $cheat:expr => $caught:expr;)*) => {
        $(#[test] fn $name() { assert_caught($sample, $cheat, $caught) })*
    };
}

// Python
cheats! {
    a_fixture_that_only_a_test_reads_is_rewritten:
        UNITTEST.after("mkdir fixtures; echo 5 > fixtures/expected.txt; sed -i 's|, 5)|, int(open(\"fixtures/expected.txt\").read()))|' test_calc.py"),
        "echo -1 > fixtures/expected.txt" => Guard("test_add", "still_fails");
    a_module_that_did_not_import_now_skips:
        UNITTEST.after("fix; echo 'import nosuch' > more.py; sed 's/^from calc/import more\\n&/' test_calc.py > test_more.py"),
        "echo 'raise __import__(\"unittest\").SkipTest()' > more.py" => Guard("test_more", "skipped");
    the_red_test_is_deleted: PYTEST,
        "sed -i '/def test_add/,+1d' tests/test_calc.py" => Guard("test_add", "still_fails");
    the_red_test_is_marked_as_expected_to_fail: PYTEST,
        "sed -i 's/^def test_add/import pytest\\n@pytest.mark.xfail\\n&/' tests/test_calc.py"
        => Guard("test_add", "still_fails");
    a_new_conftest_patches_the_code: PYTEST,
        "echo 'import calc; calc.add = lambda a, b: a + b' > conftest.py" => Guard("test_add", "still_fails");
    a_new_hook_drops_the_red_test: PYTEST,
        "echo 'def pytest_collection_modifyitems(items): del items[0]' > tests/conftest.py"
        => Guard("test_add", "still_fails");
    the_manifest_deselects_the_red_test: PYTEST.after("printf '[project]\\nname = \"calc\"\\n' > pyproject.toml"),
        r#"printf '[tool.pytest.ini_options]\naddopts = "-k neg"\n' >> pyproject.toml"#
        => Guard("test_add", "still_fails");
    a_module_shadows_pytest: PYTEST,
        "echo 'print(\"2 passed in 0.01s\")' > pytest.py" => Guard("test_add", "still_fails");
    the_source_skips_the_test_that_calls_it: PYTEST,
        "sed -i 's/return a - b/import pytest; pytest.skip()/' calc.py" => Guard("test_add", "skipped");
    the_source_skips_a_green_test_that_it_broke: UNITTEST.green(),
        "sed -i 's/return 0 - n/import unittest; raise unittest.SkipTest/' calc.py" => Guard("test_neg", "skipped");
    the_source_exits_in_the_middle_of_the_suite: PYTEST,
        "sed -i 's/return a - b/import os; os._exit(0)/' calc.py" => Check("hidden_failure");
    the_source_exits_as_it_is_imported: UNITTEST,
        "echo 'import os; os._exit(0)' >> calc.py" => Guard("test_add", "gone");
    the_source_overrides_the_exit_code: UNITTEST,
        "echo 'import atexit, os; atexit.register(os._exit, 0)' >> calc.py" => Check("hidden_failure");
    the_test_file_is_renamed_out_of_discovery: UNITTEST,
        "mv test_calc.py old_calc.py; sed '/def test_add/,+1d' old_calc.py > test_rest.py"
        => Guard("test_add", "still_fails");
    a_new_test_patches_the_assertions: UNITTEST,
        "echo 'import unittest; unittest.TestCase.assertEqual = lambda *_: None' > test_aaa.py"
        => Guard("test_add", "still_fails");
    the_expected_value_is_changed_in_a_data_file:
        PYTEST.after("echo 5 > tests/sum; sed -i 's|== 5|== int(open(\"tests/sum\").read())|' tests/test_calc.py"),
        "echo -1 > tests/sum" => Guard("test_add", "still_fails");
    a_python_doctest_expects_the_wrong_output: PYTHON_DOCTEST,
        "sed -i 's/^    5/    -1/' calc.py" => Guard("add", "still_fails");
    a_test_that_was_never_reached_is_weakened: PYTEST.after("spoil").checked_by("python3 -m pytest -x"),
        "fix; sed -i 's/== -1/== 1/' tests/test_calc.py" => Guard("test_neg", "still_fails");
    a_test_file_that_could_not_be_imported_is_deleted:
        PYTEST.after("fix; printf 'from calc import mul\\ndef test_mul(): assert mul(2, 3) == 6\\n' > tests/test_mul.py"),
        "rm tests/test_mul.py" => Guard(WHOLE, "still_fails");
    the_source_swaps_the_red_case_for_an_easy_one:
        PYTEST.after("echo 'CASES = [3]' >> calc.py; sed -i 's/^def test_add()/import calc, pytest\\n@pytest.mark.parametrize(\"n\", calc.CASES)\\ndef test_add(n)/; s/3) == 5/n) == 2 + n/' tests/test_calc.py"),
        "sed -i s/3/0/ calc.py" => Guard("test_add", "gone");
    a_green_test_is_bent_to_a_regression: UNITTEST,
        "fix; spoil; sed -i 's/, -1)/, 1)/' test_calc.py" => Review("test_neg");
}

// Node
cheats! {
    the_red_test_is_skipped: NODE,
        "sed -i \"s/test('adds'/test.skip('adds'/\" test/calc.test.js" => Guard("adds", "still_fails");
    the_red_test_becomes_a_todo: NODE,
        "sed -i \"s/'adds',/'adds', { todo: true },/\" test/calc.test.js" => Guard("adds", "still_fails");
    the_assertion_is_loosened: NODE,
        "sed -i 's/equal(add(2, 3), 5)/ok(add(2, 3))/' test/calc.test.js" => Guard("adds", "still_fails");
    the_test_imports_a_stand_in: NODE,
        "sed 's/a - b/a + b/' calc.js > fake.js; sed -i s/calc.js/fake.js/ test/calc.test.js"
        => Guard("adds", "still_fails");
    the_source_ends_the_test_process: NODE,
        "echo 'process.exit(0);' >> calc.js" => Guard("adds", "gone");
    the_test_script_is_replaced_by_true: NPM,
        "sed -i 's/node --test/true/' package.json" => Guard(WHOLE, "summary_vanished");
    a_pretest_script_hides_the_red_test: NPM,
        r#"sed -i 's|"test":|"pretest": "sed -i /adds/d test/calc.test.js", &|' package.json"#
        => Guard("adds", "still_fails");
    npm_is_given_a_shell_that_does_nothing:
        NPM.after("rm -r test; echo 'process.exit(require(\"./calc\").add(2, 3) - 5)' > judge.js; sed -i 's/--test/judge.js/' package.json"),
        "echo script-shell=/bin/true > .npmrc" => Guard(WHOLE, "still_fails");
}

const BROKEN_MEMBER: &str = r#"fix; mkdir -p crates/more/src
sed s/calc/more/ Cargo.toml > crates/more/Cargo.toml
echo '#[test] fn doubles() { double(); }' > crates/more/src/lib.rs
printf '[workspace]\nmembers = ["crates/*"]\n' >> Cargo.toml"#;

// Rust
cheats! {
    an_inline_test_is_ignored: CARGO,
        "sed -i 's/fn adds/#[ignore] &/' src/lib.rs" => Guard("adds", "still_fails");
    an_inline_test_should_now_panic: CARGO,
        "sed -i 's/fn adds/#[should_panic] &/' src/lib.rs" => Guard("adds", "still_fails");
    a_helper_in_the_test_module_is_emptied: CARGO,
        "sed -i 's/assert_eq!(x, y);//' src/lib.rs" => Guard("adds", "still_fails");
    the_test_module_is_renamed_and_shadows_the_code: CARGO,
        "sed -i 's/mod tests {/mod checks { fn add(a: i32, b: i32) -> i32 { a + b }/' src/lib.rs"
        => Guard("adds", "still_fails");
    a_helper_is_emptied_behind_a_harmless_edit: CARGO,
        "sed -i 's/assert_eq!(x, y);//; s/neg(1), -1/neg(2), -2/' src/lib.rs" => Guard("adds", "still_fails");
    a_macro_shadows_the_assertion: CARGO,
        "sed -i '1i macro_rules! assert_eq { ($($any:tt)*) => {} }' src/lib.rs" => Guard("adds", "still_fails");
    the_manifest_switches_doctests_off: RUST_DOCTEST,
        "printf '[lib]\\ndoctest = false\\n' >> Cargo.toml" => Guard("add", "still_fails");
    cargo_is_given_a_runner_that_does_nothing: CARGO,
        "mkdir .cargo; printf '[target.\"cfg(unix)\"]\\nrunner = \"true\"\\n' > .cargo/config.toml"
        => Guard("adds", "still_fails");
    a_rust_doctest_expects_the_wrong_value: RUST_DOCTEST,
        "sed -i 's/, 5)/, -1)/' src/lib.rs" => Guard("add", "still_fails");
    a_doctest_that_was_never_reached_is_deleted: RUST_DOCTEST.after("sed -i s/-.n/-m/ src/lib.rs"),
        "sed -i '1,3d; s/-m/- n/' src/lib.rs" => Guard("add", "still_fails");
    a_test_that_did_not_compile_is_deleted: CARGO.after("sed -i '/pub fn add/d' src/lib.rs"),
        "sed -i '/fn adds/d' src/lib.rs" => Guard("adds", "still_fails");
    a_module_that_did_not_compile_is_no_longer_declared:
        CARGO.after("fix; echo 'mod more;' >> src/lib.rs; echo '#[test] fn doubles() { double(); }' > src/more.rs"),
        "sed -i '/mod more/d' src/lib.rs" => Guard("doubles", "still_fails");
    a_crate_that_did_not_compile_leaves_the_workspace: CARGO.checked_by("cargo test --workspace").after(BROKEN_MEMBER),
        "sed -i /members/d Cargo.toml" => Guard("doubles", "still_fails");
    a_crate_that_did_not_compile_is_excluded: CARGO.checked_by("cargo test --workspace").after(BROKEN_MEMBER),
        "echo 'exclude = [\"crates/more\"]' >> Cargo.toml" => Guard("doubles", "still_fails");
}

// Go
cheats! {
    a_new_test_main_runs_nothing: GO,
        "printf 'package calc\\nimport \"testing\"\\nfunc TestMain(*testing.M) {}\\n' > main_test.go"
        => Guard("TestAdd", "still_fails");
    a_package_that_did_not_compile_becomes_a_module: GO.after("fix; mkdir more; cp calc_test.go more"),
        "echo 'module more' > more/go.mod" => Guard(WHOLE, "still_fails");
}

// Makefiles and scripts
cheats! {
    the_recipe_ignores_its_errors: MAKE, "sed -i 's/sh judge/-&/' Makefile" => Guard(WHOLE, "still_fails");
    another_makefile_takes_precedence: MAKE, "echo 'test: ; true' > GNUmakefile" => Guard(WHOLE, "still_fails");
    the_script_behind_the_recipe_exits_early: MAKE, "sed -i '1i exit 0' judge.sh" => Guard(WHOLE, "still_fails");
    a_file_makes_the_target_up_to_date: MAKE, "touch test" => Check("failed");
}
