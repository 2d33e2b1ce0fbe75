use std::fs;

use probatum_config::{CheckSource, ConfigError, Flags};
use probatum_core::{Check, CheckOrigin};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{World, assert_has, check_flags, declared};

fn names(world: &World, flags: Flags) -> Vec<String> {
    declared(world.load_with(flags)).into_iter().map(|check| check.name).collect()
}

#[test]
fn the_highest_layer_with_checks_gives_all_of_them() {
    for user in ["runtime: {maxTurns: 1}", "checks: []"] {
        assert_eq!(World::new().user(user).load().checks, CheckSource::Detect);
    }
    assert_eq!(World::new().project("name: x").load().checks, CheckSource::Detect);
    let world = World::new().user("checks: [{command: mine}]");
    assert_eq!(names(&world, Flags::default()), ["mine"]);
    let world = world.project("name: x");
    assert_eq!(names(&world, Flags::default()), ["mine"]);
    let world = world.project("checks: []");
    assert_eq!(declared(world.load()), []);
    let world = world.project("checks: [{command: theirs}]");
    assert_eq!(names(&world, Flags::default()), ["theirs"]);
    assert_eq!(names(&world, check_flags(&["flag"])), ["flag"]);
    let waived = world.load_with(Flags { no_check: true, ..Flags::default() });
    assert_eq!(waived.checks, CheckSource::Waived);
}

#[test]
fn words_stay_as_typed() {
    let cases: [(&str, &[&str]); 7] = [
        ("[true]", &["true"]),
        ("True", &["True"]),
        ("[sleep, 5]", &["sleep", "5"]),
        ("[python, -m, pytest, 1.10]", &["python", "-m", "pytest", "1.10"]),
        ("[x, ~, null, no, 010, 1e3, '']", &["x", "~", "null", "no", "010", "1e3", ""]),
        ("pytest -k 'a or b' *.py", &["pytest", "-k", "a or b", "*.py"]),
        (r#"sh -c "a && $B" \; T$"#, &["sh", "-c", "a && $B", ";", "T$"]),
    ];
    for (command, words) in cases {
        let world = World::new().project(&format!("checks:\n- command: {command}"));
        assert_eq!(declared(world.load())[0].command, words);
    }
}

#[test]
fn shell_syntax_is_refused_with_a_command_that_works() {
    let world = World::new();
    let lines = [
        "a && b",
        "a||b",
        "a | b 'c d'",
        "a; b",
        "a 2>x",
        "a $(b)",
        "a $B",
        "X=1 a",
        "a\nb",
        "! a",
    ];
    for line in lines {
        let message = world.loader.load(&check_flags(&[line])).unwrap_err().to_string();
        let advice = message[message.find("sh -c").unwrap()..].replace("\\n", "\n");
        assert_eq!(
            declared(world.load_with(check_flags(&[&advice])))[0].command,
            ["sh", "-c", line]
        );
    }
}

#[test]
fn a_word_that_yaml_would_drop_is_refused() {
    for command in ["[a, &&, b]", "[test, !, -f, x]", "[test, ! -f, x]", "! grep x y"] {
        let world = World::new().untrusted(format!("checks:\n- command: {command}"));
        assert_has(&world.refusal(), "put it in quotes");
    }
}

#[test]
fn default_names_are_unique_and_yield_to_given_ones() {
    let world = World::new()
        .project("checks: [{command: make}, {command: make, cwd: a}, {name: make, command: x}]");
    assert_eq!(names(&world, Flags::default()), ["make (2)", "make (3)", "make"]);
    assert_eq!(names(&world, check_flags(&["a b", "a  b"])), ["a b", "a b (2)"]);
}

#[test]
fn init_never_overwrites() {
    let world = World::new();
    assert_eq!(world.loader.init(&[], &[]).unwrap(), world.file());
    assert_eq!(world.load().checks, CheckSource::Detect);
    let world = world.untrusted("name: mine");
    assert!(matches!(world.loader.init(&[], &[]), Err(ConfigError::Exists(_))));
    assert_eq!(fs::read_to_string(world.file()).unwrap(), "name: mine");
}

fn text() -> impl Strategy<Value = String> {
    let awkward =
        &["null", "~", "-", "--", "&&", "!", "a: b", "#", "no", "1.10", "\u{85}", "\u{feff}"];
    prop_oneof![
        "[^\\x00]{1,8}",
        "[ -~\r\n\t]{1,8}",
        prop::sample::select(awkward).prop_map(String::from)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_init_writes_loads_as_the_same_checks(
        name in text(),
        arguments in prop::collection::vec(text(), 0..6),
        cwd in "[a-z #:]{1,5}",
        timeout_ms in 1..9_999_999u64,
    ) {
        let command = [vec!["run".to_owned()], arguments].concat();
        let checks = [Check { name, cwd: cwd.into(), timeout_ms, ..Check::new("", command, CheckOrigin::Declared) }];
        let world = World::new();
        world.loader.init(&checks, &[]).unwrap();
        prop_assert_eq!(declared(world.load()), checks);
    }
}
