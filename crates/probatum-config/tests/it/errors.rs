use std::time::Duration;

use probatum_config::Flags;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{World, assert_has, check_flags};

#[test]
fn a_report_shows_the_place_the_line_and_the_suggestion() {
    let world = World::new().untrusted("\u{feff}name: é\r\nruntime:\r\n  max_turns: 3\r\n");
    let expected = format!(
        "error: {}:3:3: unknown key `max_turns`; did you mean `maxTurns`?\n  |\n3 |   max_turns: 3\n  |   ^^^^^^^^^",
        world.file().display()
    );
    assert_eq!(world.refusal(), expected);
    assert_has(&world.loader.project_file().unwrap_err().render(true), "\x1b[");
}

#[test]
fn each_mistake_is_placed_and_explained() {
    let cases = [
        ("permisions: {}", "1:1: unknown key `permisions`; did you mean `permissions`?"),
        ("Provider: {}", "did you mean `provider`?"),
        ("provider: {api_key_env: A}", "did you mean `apiKeyEnv`?"),
        ("checks: [{command: a, timeout: 1}]", "did you mean `timeoutMs`?"),
        ("model: x", "it belongs under `provider`"),
        ("permissions: {mode: Full}", "1:21: unknown value `Full`; did you mean `full`?"),
        ("provider: {api: openai_responses}", "did you mean `openai-responses`?"),
        ("permissions: {network: 3}", "expected one of ask, allow, deny"),
        ("permissions:\n  deny:\n  - read(a)\n  - bsh(b)", "4:5: `bsh` is not a tool"),
        ("permissions: {deny: read(a)}", "1:21: expected a list"),
        ("permissions: {workspaceOnly: maybe}", "expected true or false"),
        ("name: a\nname: b", "2:1: this key is given twice"),
        ("runtime:\n\tmaxTurns: 1", "2:2: YAML does not allow a tab"),
        ("name: a\n---\nname: b", "one YAML document"),
        ("- a", "1:1: expected a mapping"),
        ("name: 'a", "1:7: this is not valid YAML"),
        ("name:\u{a0}a", "no-break or other special space"),
        ("checks: [{command: cargo\u{a0}test}]", "no-break or other special space"),
        ("```yaml\nname: a\n```", "Markdown fence"),
        ("// note\n{}", "a comment starts with `#`"),
        ("provider: {id: openai.}", "expected a provider's name"),
        ("provider: {id: ｏpenai}", "expected a provider's name"),
        ("schemaVersion: 1", "1:16: expected 2"),
        ("runtime:\n  maxTurns: 0", "2:13: expected a whole number from 1"),
        ("runtime: {maxTurns: 1.5}", "expected a whole number"),
        ("runtime: {runTimeoutMs: 18446744073709551615}", "from 1 to 31536000000"),
        ("runtime: {maxCostUsd: -1}", "expected a number from 0"),
        ("runtime: {maxCostUsd: .nan}", "expected a number from 0"),
        ("provider: {price: {input: inf, output: 1}}", "expected a number from 0"),
        ("quality: {minScenarioPassRate: 80}", "from 0 to 1"),
        ("provider: {id: a/b}", "expected a provider's name"),
        ("provider: {baseUrl: 'localhost:80'}", "expected an http or https URL"),
        ("provider: {apiKeyEnv: $KEY}", "with no `$`"),
        ("outputs: [a, ../b]", "1:14: this path leads out of the project"),
        ("outputs: [.]", "a path below the project"),
        ("checks: [{command: a, cwd: /}]", "1:28: this path leads out of the project"),
        ("checks: [{name: a}]", "`command` is missing"),
        ("checks: [{command: []}]", "this command is empty"),
        ("checks: [{command: a | b}]", "sh -c 'a | b'"),
        (
            "checks:\n- {name: a, command: b}\n- {name: a, command: c}",
            "3:10: another check has this name",
        ),
    ];
    for (text, expected) in cases {
        assert_has(&World::new().untrusted(text).refusal(), expected);
    }
}

#[test]
fn an_inline_key_is_refused_and_never_shown() {
    let with_the_fix = [
        "provider:\n  apiKey: hunter2",
        "provider:\n  api_key: 'hunter2'",
        "provider: {apiKey:hunter2}",
        "provider: {token: hunter2}",
        "provider:\n  apiKeyEnv: sk-hunter2",
        "provider:\n  apiKeyEnv:\n    sk-hunter2",
        "provider:\n  apiKeyEnv: gsk_hunter2hunter2hunter2",
        "provider:\n  baseUrl: https://me:hunter2/x@host.example",
        "provider:\n  baseUrl: https://host.example/v1?key=hunter2",
    ];
    let beside_another_mistake = [
        r#"{"oops": 1, "provider": {"apiKey": "hunter2"}}"#,
        "provider:\n\tapiKey: hunter2",
        "provider:\n  apiKey hunter2",
        "oops: 1 # apiKey: hunter2",
    ];
    for text in with_the_fix.iter().chain(&beside_another_mistake) {
        let error = World::new().untrusted(text).loader.project_file().unwrap_err();
        let shown = format!("{} {error:?}", error.render(false));
        assert!(!shown.contains("hunter2"), "{shown}");
        assert_eq!(shown.contains("apiKeyEnv: MY_KEY"), with_the_fix.contains(text), "{shown}");
    }
}

#[test]
fn flags_are_held_to_the_same_rules() {
    let none = Flags::default;
    let cases = [
        (Flags { max_turns: Some(0), ..none() }, "--max-turns: expected"),
        (Flags { max_cost_usd: Some(f64::NAN), ..none() }, "--max-cost: expected"),
        (Flags { timeout: Some(Duration::MAX), ..none() }, "--timeout: expected"),
        (Flags { timeout: Some(Duration::ZERO), ..none() }, "--timeout: expected"),
        (Flags { model: Some("/x".into()), ..none() }, "--model: expected PROVIDER/MODEL"),
        (Flags { model: Some("x/".into()), ..none() }, "--model: expected a model's name"),
        (Flags { base_url: Some("http://a:b@c".into()), ..none() }, "--base-url: a URL must not"),
        (Flags { outputs: vec!["../x".into()], ..none() }, "--output: `../x`"),
        (Flags { no_check: true, ..check_flags(&["a"]) }, "contradicts --no-check"),
        (check_flags(&[" "]), "--check: this command is empty"),
        (check_flags(&["a 'b"]), "unclosed quote"),
    ];
    for (flags, expected) in cases {
        assert_has(&World::new().refusal_with(flags), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_report_is_safe_for_a_terminal(
        text in r#"(name|apiKey|checks|command|: |- |[ \t\r\n"'\[\]{},!&*é界\x1b\x07\u{9b}\u{202e}]|\\e){0,16}"#
    ) {
        let report = World::new().untrusted(text).refusal();
        prop_assert!(!report.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{report:?}");
    }
}
