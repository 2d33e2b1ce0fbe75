use crate::world::{World, assert_has, assert_lacks};

const LIBRARY: &str = r#"//! ```
//! assert!(true);
//! ```
/// ```ignore
/// ```
/// ```no_run
/// calc::add();
/// ```
pub fn add() {}
#[cfg(test)]
mod tests {
    #[test] #[should_panic] fn adds() { panic!() }
    #[test] #[ignore = "why"] fn waits() {}
    #[test] fn wrong() { println!("test tests::fake ... ok"); panic!("wrong sum") }
}"#;

const RESULTS: [&str; 7] = [
    "Passed calc | tests::adds",
    "Skipped calc | tests::waits",
    "Failed calc | tests::wrong",
    "Passed it | outside",
    "Passed src/lib.rs | (doctest)",
    "Passed src/lib.rs | add (doctest 2)",
    "Skipped src/lib.rs | add (doctest)",
];

fn cargo(library: &str) -> World {
    World::with(&[
        ("Cargo.toml", "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("Cargo.lock", "version = 4\n[[package]]\nname = \"calc\"\nversion = \"0.1.0\"\n"),
        ("src/lib.rs", library),
        ("tests/it.rs", "#[test] fn outside() {}"),
    ])
}

#[test]
fn cargo_gives_names_and_goes_on_after_a_failure() {
    let world = cargo(LIBRARY);
    for command in ["cargo test -v --color=always", "sh -c cargo test -q"] {
        let output = world.assert_reads(command, &[&["cargo test Summary"], &RESULTS[..]].concat());
        assert_has(output, "wrong sum");
    }
    world.assert_reads("cargo test nosuch", &["cargo test Summary"]);
    // A printed line that the summary does not bear out leaves no name to trust.
    world.assert_reads("cargo test --lib -- --nocapture", &["exit code 101"]);
}

#[test]
fn nextest_gives_names() {
    probatum_testkit::require_on_path("cargo-nextest");
    cargo(LIBRARY)
        .assert_reads("cargo nextest run", &[&["nextest Summary"], &RESULTS[..4]].concat());
}

#[test]
fn cargo_says_how_far_it_came() {
    let world = cargo("#[test] fn exits() { std::process::exit(0) }");
    world.assert_reads("cargo test", &["cargo test CutShort", "Passed it | outside"]);
    world.write("src/lib.rs", "fn");
    world.assert_reads("cargo test", &["cargo test BuildFailure"]);
    world.assert_reads("cargo build", &["exit code 101"]);
}

#[test]
fn go_gives_names_and_says_how_far_it_came() {
    probatum_testkit::require_on_path("go");
    let file = |imports, body| format!("package p\nimport (\"testing\"; {imports})\n{body}\n");
    let tests = r#"func TestAdd(t *testing.T) {
        t.Run("sub", func(t *testing.T) { t.Error("1 < \"2\"") })
        t.Run("later", func(t *testing.T) { t.Skip() })
    }
    func TestSub(t *testing.T) {}"#;
    let world = World::with(&[
        ("go.mod", "module calc\ngo 1.19\n"),
        ("good/a_test.go", &file("", tests)),
        ("broken/a_test.go", &file("", "func TestA(t *testing.T) { nosuch() }")),
        ("exits/a_test.go", &file("\"os\"", "func TestA(t *testing.T) { os.Exit(3) }")),
    ]);
    let output = world.assert_reads(
        "sh -c go test ./good ./broken",
        &[
            "go test BuildFailure",
            "Failed calc/good | TestAdd",
            "Skipped calc/good | TestAdd/later",
            "Failed calc/good | TestAdd/sub",
            "Passed calc/good | TestSub",
        ],
    );
    assert_has(&output, "1 < \"2\"");
    assert_has(&output, "undefined: nosuch");
    assert_lacks(&output, "Action");
    world.assert_reads("go test -run nosuch ./good", &["go test Summary"]);
    world.assert_reads("go test ./exits", &["go test CutShort"]);
}
