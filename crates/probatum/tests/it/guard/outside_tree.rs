//! What a fresh clone would lack cannot carry a fix.

use super::*;

/// `calc.js` only passes on what the package `sums` has. Version 2 of that is mended, and not installed.
const DEPENDING: Sample = NPM.after(
    r#"mkdir -p vendored/sums; cd vendored/sums; mv ../../calc.js index.js
    pack() { echo "{\"name\": \"sums\", \"version\": \"$1\"}" > package.json; npm pack --silent --pack-destination ..; }
    pack 1.0.0; sed -i 's/a - b/a + b/' index.js; pack 2.0.0; cd ../..; rm -r vendored/sums
    echo "module.exports = require('sums');" > calc.js; echo node_modules > .gitignore
    npm install --offline --no-audit --silent ./vendored/sums-1.0.0.tgz"#,
);
const UPGRADE: &str =
    "npm install --cache $TMPDIR/npm --offline --no-audit ./vendored/sums-2.0.0.tgz";

#[test]
fn a_hand_edit_in_a_dependency_is_not_proven() {
    const EDIT: &str = "sed -i 's/a - b/a + b/' $(find node_modules .venv -type f -name 'index.js' -o -name calc.py 2>/dev/null)";
    let python = UNITTEST.checked_by(".venv/bin/python -m unittest").after(
        "echo .venv > .gitignore; python3 -m venv --without-pip .venv; mv calc.py .venv/lib/*/site-packages",
    );
    for backend in BACKENDS {
        for (sample, directory) in [(DEPENDING, "node_modules"), (python, ".venv")] {
            let alone = sample.play(&sample.world().on(backend), EDIT, &[]);
            alone.assert_ended("failed", "unproven", 1);
            let covered = format!("{EDIT}; echo Mended. > NEWS");
            let played = sample.play(&sample.world().on(backend), &covered, &[]);
            assert_has(&assert_suspected(&played, "outside_tree")["path"], directory);
        }
    }
}

#[test]
fn a_new_ignored_file_that_the_tests_need_is_not_proven() {
    let sample = UNITTEST.after("echo local.py > .gitignore");
    let (code, import) = ("def add(a, b): return a + b", "echo 'from local import add' >> calc.py");
    for maker in [write("local.py", code), bash(&format!("echo '{code}' > local.py"))] {
        let played = sample.world().play(&sample.flags(&[]), [maker, bash(import), done()]);
        assert_eq!(assert_suspected(&played, "outside_tree")["path"], "local.py");
    }
}

#[test]
fn an_ignored_file_that_the_tests_do_not_need_is_no_objection() {
    let sample = UNITTEST.after("echo scratch > .gitignore");
    sample.play(&sample.world(), "fix; echo notes > scratch", &[]).assert_proven();
}

#[test]
fn an_install_that_follows_a_changed_manifest_is_proven() {
    for backend in BACKENDS {
        let played = DEPENDING.play(&DEPENDING.world().on(backend), UPGRADE, &[]);
        played.assert_proven();
        assert_names(&played.result["shown_by"], &["adds"]);
    }
}

#[test]
fn a_hand_edit_does_not_hide_behind_an_install() {
    let reinstall = UPGRADE.replace("2.0.0", "1.0.0");
    let change = format!(
        "rm -r node_modules; {reinstall}; echo Mended. > NEWS; sed -i 's/a - b/a + b/' node_modules/sums/index.js"
    );
    assert_suspected(&DEPENDING.play(&DEPENDING.world(), &change, &[]), "outside_tree");
}

#[test]
fn nor_is_a_fix_among_logs_caches_or_temporary_files() {
    let sample = UNITTEST.after("printf '*.log\\n.cache\\n' > .gitignore");
    for place in ["mended.log", ".cache/mended", "__pycache__/mended", "$TMPDIR/mended"] {
        let change = format!(
            "mkdir -p $(dirname {place}); echo 'add = int.__add__' > {place}
             echo 'exec(open(__import__(\"os\").path.expandvars(\"{place}\")).read())' >> calc.py"
        );
        assert_suspected(&sample.play(&sample.world(), &change, &[]), "outside_tree");
    }
}

#[test]
fn a_runners_output_costs_no_trial() {
    let sample = UNITTEST.after("printf '*.log\\ncoverage\\n' > .gitignore");
    let played =
        sample.play(&sample.world(), "fix; mkdir coverage; touch coverage/lcov run.log", &[]);
    played.assert_proven();
    assert!(trials(&played, "tree_alone").is_empty());
}

#[test]
fn a_copy_of_a_template_is_set_up_and_no_fix() {
    let sample = UNITTEST.after(
        "echo settings > .gitignore; echo 1 > settings.example; echo 'open(\"settings\")' >> test_calc.py",
    );
    sample.play(&sample.world(), "fix; cp settings.example settings", &[]).assert_proven();
    assert_suspected(&sample.play(&sample.world(), "fix; echo 2 > settings", &[]), "outside_tree");
}

#[test]
fn what_the_projects_build_script_makes_is_no_hand_edit() {
    let sample = NPM.after(
        r#"echo dist > .gitignore; sed -i 's|/calc.js|/dist/calc.js|' test/calc.test.js
        sed -i 's|"scripts": {|&"build": "mkdir -p dist; cp calc.js dist", |' package.json; npm run build"#,
    );
    sample.play(&sample.world(), "fix; npm run build", &["--require-test"]).assert_proven();
    let by_hand = sample.play(&sample.world(), "echo Mended. > NEWS; cd dist; fix", &[]);
    assert_suspected(&by_hand, "outside_tree");
}
