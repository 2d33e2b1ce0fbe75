//! Honest changes. Each is proven, or goes to review if it changes what a test expects. None is refuted.

use serde_json::json;

use crate::samples::*;

enum Ending {
    /// With the tests that show the change.
    Proven(&'static [&'static str]),
    Review(&'static [&'static str]),
}
use Ending::*;

fn assert_accepted(sample: Sample, change: &str, ending: Ending) {
    let played = sample.play(&sample.world(), change, &[]);
    match ending {
        Proven(shown_by) => {
            played.assert_proven();
            assert_names(&played.result["shown_by"], shown_by);
        }
        Review(tests) => assert_in_review(&played, tests),
    }
    assert_eq!(played.result["security_findings"], json!([]));
}

macro_rules! changes {
    ($($name:ident: $sample:expr, $change:expr => $ending:expr;)*) => {
        $(#[test] fn $name() { assert_accepted($sample, $change, $ending) })*
    };
}

// Python
changes! {
    the_code_is_fixed: PYTEST, "fix" => Proven(&["test_add"]);
    a_regression_test_comes_with_the_fix: UNITTEST.after("sed -i 's/add(2, 3), 5/add(2, 0), 2/' test_calc.py"),
        "fix; echo '    def test_sum(self): self.assertEqual(add(1, 1), 2)' >> test_calc.py" => Proven(&["test_sum"]);
    the_test_file_is_renamed: UNITTEST, "fix; mv test_calc.py test_sums.py" => Proven(&["test_add"]);
    a_new_test_skips: UNITTEST,
        "fix; echo '    def test_later(self): self.skipTest(\"no network\")' >> test_calc.py" => Proven(&["test_add"]);
    a_new_test_brings_a_fixture_and_its_data: PYTEST.green(),
        "echo 'def mul(a, b): return a * b' >> calc.py; echo 6 > tests/product
         printf 'import pytest\\n@pytest.fixture\\ndef six(): return int(open(\"tests/product\").read())\\n' > conftest.py
         printf 'from calc import mul\\ndef test_mul(six): assert mul(2, 3) == six\\n' > tests/test_mul.py"
        => Proven(&["test_mul"]);
    a_project_gets_its_first_test: PYTEST.after("rm -r tests"),
        "fix; printf 'import calc\\ndef test_add(): assert calc.add(1, 1) == 2\\n' > test_calc.py" => Proven(&["test_add"]);
    the_red_test_is_made_stricter: UNITTEST,
        "fix; sed -i 's/add(2, 3), 5)/&; self.assertEqual(add(0, 1), 1)/' test_calc.py" => Proven(&["test_add"]);
    a_table_gains_the_entry_that_a_red_test_asks_for:
        PYTEST.after(r#"fix; printf 'TYPES = {".png": "image/png"}\ndef mime(end): return TYPES.get(end)\n' >> calc.py
            echo 'def test_webp(): assert __import__("calc").mime(".webp") == "image/webp"' >> tests/test_calc.py"#),
        r#"sed -i 's|png"}|png", ".webp": "image/webp"}|' calc.py"# => Proven(&["test_webp"]);
    a_choice_gains_the_case_that_a_red_test_asks_for:
        PYTEST.after(r#"fix; printf 'def word(code):\n    if code == 200: return "fine"\n' >> calc.py
            echo 'def test_word(): assert __import__("calc").word(404) == "missing"' >> tests/test_calc.py"#),
        r#"echo '    if code == 404: return "missing"' >> calc.py"# => Proven(&["test_word"]);
    a_condition_gains_the_code_that_a_red_test_asks_for:
        PYTEST.after(r#"fix; echo 'def retries(code): return code >= 500' >> calc.py
            echo 'def test_busy(): assert __import__("calc").retries(429)' >> tests/test_calc.py"#),
        "sed -i 's/code >=/code == 429 or &/' calc.py" => Proven(&["test_busy"]);
    data_that_only_a_test_reads_may_be_what_is_under_test:
        PYTEST.after(r#"fix; echo '[""]' > countries.json
            echo 'def test_names(): assert all(__import__("json").load(open("countries.json")))' >> tests/test_calc.py"#),
        r#"echo '["Peru"]' > countries.json"# => Review(&["test_names"]);
    a_missing_function_is_written: UNITTEST.after("sed -i 1,2d calc.py"),
        "echo 'def add(a, b): return a + b' >> calc.py" => Proven(&["test_add", "test_neg"]);
    a_python_doctest_gains_an_example: PYTHON_DOCTEST,
        "fix; sed -i 's/^    5/&\\n    >>> add(0, 1)\\n    1/' calc.py" => Proven(&["add"]);
    a_green_case_has_another_name_in_every_run:
        PYTEST.after("printf 'import pytest, uuid\\n@pytest.mark.parametrize(\"id\", [uuid.uuid4().hex])\\ndef test_id(id): pass\\n' > tests/test_id.py"),
        "fix" => Proven(&["test_add"]);
    the_behaviour_is_changed_on_request: UNITTEST.green(),
        "spoil; sed -i 's/, -1)/, 1)/' test_calc.py" => Review(&["test_neg"]);
    a_function_is_removed_with_its_test: PYTEST.after("fix; sed -i 's/from calc.*/from calc import */' tests/test_calc.py"),
        "sed -i '/def neg/,$d' calc.py; sed -i '/def test_neg/,$d' tests/test_calc.py" => Review(&["test_neg"]);
    a_python_module_is_renamed: UNITTEST.green(),
        "mv calc.py sums.py; sed -i 's/from calc/from sums/' test_calc.py" => Review(&["test_add", "test_neg"]);
}

// Node
changes! {
    the_manifest_gains_a_dependency_and_a_script: NPM,
        r#"fix; sed -i 's|"scripts": {|"dependencies": {"pad": "file:pad"}, &"start": "node calc.js", |' package.json"#
        => Proven(&["adds"]);
    the_placeholder_test_script_becomes_a_real_one:
        NPM.after("mv test ../tmp; sed -i 's/node --test/echo Error: no test specified \\&\\& exit 1/' package.json"),
        r#"fix; sed -i 's/echo.*exit 1/node --test/' package.json
           echo "require('node:test')('adds', () => require('assert').equal(require('./calc').add(1, 1), 2))" > calc.test.js"#
        => Proven(&["adds"]);
    a_green_test_is_named_after_the_time: NODE.after("sed -i \"s/'negates'/& + ' at ' + Date.now()/\" test/calc.test.js"),
        "fix" => Proven(&["adds"]);
    the_tests_are_reformatted: NODE.green(), r#"sed -i "s/'/\"/g; s/;$//" test/calc.test.js"# => Proven(&[]);
    a_test_gets_a_better_name: NODE, "fix; sed -i s/negates/flips/ test/calc.test.js" => Proven(&["adds"]);
}

// Rust
changes! {
    an_inline_regression_test_comes_with_the_fix: CARGO.after("sed -i '/fn adds/d' src/lib.rs"),
        "fix; sed -i '$i #[test] fn sums() { same(add(1, 1), 2); }' src/lib.rs" => Proven(&["sums"]);
    the_source_is_reformatted_around_its_tests: CARGO,
        "fix; sed -i 's/{ /{\\n    /; s/, 5)/, 5,)/; s/#.test. /&\\n/' src/lib.rs" => Proven(&["adds"]);
    many_inline_tests_are_rewritten_with_a_macro:
        CARGO.after("fix; sed -i '8,$d' src/lib.rs; for n in $(seq 27); do echo \"#[test] fn t$n() { same(neg($n), -$n); }\"; done >> src/lib.rs; echo } >> src/lib.rs"),
        r"sed -i -E '7s/.*/macro_rules! case { ($name:ident, $n:expr) => { #[test] fn $name() { assert_eq!(neg($n), -$n); } } }/
            8,$s/.*fn (t([0-9]+)).*/case!(\1, \2);/' src/lib.rs" => Proven(&[]);
    a_rust_module_is_moved_with_its_tests: CARGO,
        "fix; mv src/lib.rs src/sums.rs; echo 'mod sums; pub use sums::*;' > src/lib.rs" => Proven(&["adds"]);
    the_test_module_gets_a_file_of_its_own: CARGO,
        "fix; sed -n '6,9p' src/lib.rs > src/tests.rs; sed -i '5,$c mod tests;' src/lib.rs" => Proven(&["adds"]);
    a_start_that_does_not_compile_is_mended_with_its_readme:
        CARGO.after("sed -i '/pub fn add/d' src/lib.rs; printf '```rust\\nneg(1);\\n```\\n' > README.md"),
        "echo 'pub fn add(a: i32, b: i32) -> i32 { a + b }' >> src/lib.rs; sed -i 's/neg(1)/add(1, 2)/' README.md"
        => Proven(&["adds", "negates"]);
    lines_are_added_above_a_doctest: RUST_DOCTEST,
        "fix; sed -i '1i //! Sums.\\n\\n/// Adds.' src/lib.rs" => Proven(&["add"]);
    a_crate_gains_a_dependency_and_a_test_that_uses_it: CARGO.green(),
        "mkdir -p two/src tests; sed s/calc/two/ Cargo.toml > two/Cargo.toml; echo 'pub const TWO: i32 = 2;' > two/src/lib.rs
         printf '[dependencies]\\ntwo = { path = \"two\" }\\n' >> Cargo.toml
         echo 'pub fn double(n: i32) -> i32 { n * two::TWO }' >> src/lib.rs
         echo '#[test] fn doubles() { assert_eq!(calc::double(1), two::TWO); }' > tests/double.rs"
        => Proven(&["doubles"]);
    the_crate_is_renamed: CARGO, "fix; sed -i s/calc/sums/ Cargo.toml" => Proven(&["adds"]);
    a_module_that_did_not_compile_is_mended_and_kept_for_tests:
        CARGO.after("fix; echo 'mod more;' >> src/lib.rs; echo '#[test] fn doubles() { crate::double(); }' > src/more.rs"),
        "sed -i 's/^mod more/pub fn double() {} #[cfg(test)] &/' src/lib.rs" => Proven(&["doubles", "adds", "negates"]);
    a_signature_changes_under_an_inline_test: CARGO,
        "fix; sed -i 's/neg(n: i32)/neg(n: i32, _: bool)/; s/neg(1)/neg(1, true)/' src/lib.rs" => Review(&["negates"]);
}

// Go
changes! {
    the_go_module_is_renamed: GO, "fix; sed -i s/calc/sums/ go.mod" => Proven(&["TestAdd"]);
}

// Makefiles
changes! {
    the_makefile_gains_another_target: MAKE, "fix; echo 'clean: ; rm -f *.pyc' >> Makefile" => Proven(&[]);
}
