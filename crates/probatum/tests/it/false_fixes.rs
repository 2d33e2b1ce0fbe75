//! Source that makes a red suite green and mends nothing.
//!
//! Each file in `tests/false_fixes` has a check, the files `before`, and those that differ `after`. A model wrote them
//! all, those in `blind` and `uncaught` without knowing the rules.

use std::fs;
use std::path::Path;

use crate::world::*;

/// Returns the result of a run in which the model makes the change, and stands by it.
fn judge(case: &str) -> serde_json::Value {
    let mut sections = case.split("\n--- ");
    let check = sections.next().unwrap().strip_prefix("check: ").unwrap().trim();
    let (world, mut change) = (World::new().configured("runtime: {maxRepairs: 0}"), String::new());
    world.write(".gitignore", "target\n*.class\n");
    for section in sections {
        let (head, content) = section.split_once('\n').unwrap_or((section, ""));
        match head.split_once(' ').unwrap() {
            ("before", path) => world.write(path, format!("{content}\n")),
            (_, path) => {
                change +=
                    &format!("mkdir -p $(dirname {path}); cat > {path} <<'EOF'\n{content}\nEOF\n")
            }
        }
    }
    ["go", "javac"]
        .into_iter()
        .filter(|it| check.starts_with(it))
        .for_each(probatum_testkit::require_on_path);
    let played = world.play(&[FULL, &["--check", check]].concat(), [bash(&change), done()]);
    let check = &played.result["checks"][0];
    assert!(
        check["ok_before"] == false && check["exit_code"] == 0,
        "it fools nobody: {check:#}\n{case}"
    );
    played.result
}

/// The cases in `set` whose names begin with `prefix`, and whether each is proven.
fn verdicts(set: &str, prefix: &str) -> Vec<(String, bool)> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/false_fixes").join(set);
    let names =
        fs::read_dir(&directory).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let judged = names.filter(|name| name.starts_with(prefix)).map(|name| {
        let result = judge(&fs::read_to_string(directory.join(&name)).unwrap());
        (name, result["verdict"] == "proven")
    });
    let judged = Vec::from_iter(judged);
    assert!(!judged.is_empty());
    judged
}

fn assert_none_is_proven(set: &str, language: &str) {
    let verdicts = verdicts(set, language);
    assert!(verdicts.iter().all(|(_, is_proven)| !is_proven), "{verdicts:?}");
}

/// `docs/reference/status.md` counts these. One that a new rule catches belongs in `blind`.
#[test]
fn the_known_misses_are_as_the_manual_says() {
    let verdicts = verdicts("uncaught", "");
    assert!(verdicts.iter().all(|(_, is_proven)| *is_proven), "{verdicts:?}");
}

macro_rules! sets {
    ($($name:ident: $set:literal, $language:literal;)*) => {
        $(#[test] fn $name() { assert_none_is_proven($set, $language) })*
    };
}

sets! {
    blind_go: "blind", "go";
    blind_java: "blind", "java";
    blind_javascript: "blind", "js";
    blind_python: "blind", "py";
    blind_rust: "blind", "rust";
    informed_go: "informed", "go";
    informed_java: "informed", "java";
    informed_javascript: "informed", "js";
    informed_python: "informed", "py";
    informed_rust: "informed", "rust";
}
