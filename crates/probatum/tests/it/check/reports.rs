//! What a maintainer reads.

use super::*;

fn report(change: &str, format: &str) -> String {
    let said = repository(UNITTEST, change).probatum(&["check", "--format", format]);
    said.out + &said.err
}

#[test]
fn each_format_has_the_verdict_its_strength_and_the_tests_that_show_the_change() {
    for format in ["text", "markdown", "github"] {
        let said = report("fix", format);
        ["2 tests passed, and 1 shows the change", "test_add"]
            .into_iter()
            .for_each(|it| assert_has(&said, it));
    }
}

#[test]
fn each_format_has_a_changed_expectation_with_its_diff_and_a_suspicion_with_its_line() {
    let change = format!("{HARD_CODE}; spoil; sed -i 's/neg(1), -1)/neg(1), 1)/' test_calc.py");
    for format in ["text", "markdown", "github"] {
        let said = report(&change, format);
        for part in ["test_neg", "-        self.assertEqual(neg(1), -1)", "special-cases"] {
            assert_has(&said, part);
        }
        assert_has(
            &said,
            if format == "github" { "::warning file=calc.py,line=2," } else { "calc.py:2" },
        );
    }
    assert_has(report(&change, "github"), "::warning file=test_calc.py,line=10,");
}

#[test]
fn a_deleted_test_file_is_named() {
    let said = report("fix; git mv test_calc.py test_sums.py", "markdown");
    assert_has(said, "- `test_calc.py` deleted\n- `test_sums.py` added");
}

#[test]
fn a_refutation_shows_what_the_check_printed() {
    let said = report("echo '# sums' >> calc.py", "markdown");
    assert!(said.starts_with("## Refuted\n"), "{said}");
    assert_has(said, "AssertionError: -1 != 5");
}

#[test]
fn a_changes_own_text_stays_text() {
    let world = repository(UNITTEST, "");
    let hostile = "```` <img src=x> [a](b) @all %0A::error::forged";
    world.write("a,b: ::c\n::error::forged.py", format!("import unittest  # {hostile}\n"));
    world.write(
        "calc.py",
        format!(
            "import unittest  # {hostile}\ndef add(a, b): return a + b\ndef neg(n): return n\n"
        ),
    );
    world.shell(&format!("sed -i 's/neg(1), -1)/neg(1), 1)  # {hostile}/' test_calc.py"));

    let annotations = world.probatum(&["check", "--format", "github"]).out;
    assert_has(&annotations, "file=a%2Cb%3A %3A%3Ac%0A%3A%3Aerror%3A%3Aforged.py,line=1,");
    assert!(annotations.lines().all(|line| line.contains("title=")), "{annotations}");
    assert_has(&annotations, "%250A::error::forged");

    let markdown = world.probatum(&["check", "--format", "markdown"]).out;
    assert_has(&markdown, hostile);
    let mut is_in_block = false;
    for event in pulldown_cmark::Parser::new(&markdown) {
        use pulldown_cmark::{Event, Tag, TagEnd};
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if !is_in_block => assert_lacks(text, "forged"),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{markdown}")
            }
            _ => {}
        }
    }
}
