use std::fs;

use probatum_config::{ConfigError, Flags, Loader};

use crate::{World, assert_has};

fn is_untrusted(loader: &Loader) -> bool {
    matches!(loader.load(&Flags::default()), Err(ConfigError::Untrusted(_)))
}

fn powers(world: &World) -> Vec<String> {
    world.loader.project_file().unwrap().unwrap().powers()
}

#[test]
fn trust_covers_the_bytes_that_were_read() {
    let world = World::new().untrusted("name: a\n");
    assert_has(&world.refusal(), "`probatum trust`");
    let shown = world.loader.project_file().unwrap().unwrap();
    assert_eq!((shown.text(), shown.is_trusted()), ("name: a\n", false));
    let world = world.untrusted("name: a\r\n");
    world.loader.trust(&shown).unwrap();
    assert!(is_untrusted(&world.loader));
    let world = world.untrusted("name: a\n");
    assert!(world.loader.project_file().unwrap().unwrap().is_trusted());
}

#[test]
fn trusting_new_content_revokes_the_old() {
    let world = World::new().project("name: old").project("name: new").untrusted("name: old");
    assert!(is_untrusted(&world.loader));
}

#[test]
fn trust_stays_with_one_project() {
    let world = World::new().project("name: a");
    let other = World::new().untrusted("name: a");
    assert!(is_untrusted(&Loader {
        project: other.loader.project.clone(),
        ..world.loader.clone()
    }));
}

#[test]
fn a_named_file_replaces_the_projects_and_needs_no_record() {
    let world = World::new().untrusted("not: [valid");
    let path = world.root.path().join("ci.json");
    let flags = Flags { config: Some(path.clone()), ..Flags::default() };
    assert_has(&world.refusal_with(flags.clone()), "cannot read");
    fs::write(&path, r#"{"runtime": {"maxTurns": 7}}"#).unwrap();
    let config = world.load_with(flags);
    assert_eq!((config.limits.max_turns, config.files), (7, vec![path]));
}

#[test]
fn powers_list_commands_hosts_keys_and_permissions() {
    let world = World::new()
        .user("provider: {id: corp, apiKeyEnv: CORP_KEY}\nruntime: {maxCostUsd: 1}\nquality: {profile: strict}")
        .untrusted(
            r#"
provider: {baseUrl: "https://elsewhere.example"}
checks: [{command: [sh, -c, "a\e[2K\nb"], cwd: web}]
permissions: {mode: full, workspaceOnly: false, network: allow, allow: [bash(make *)]}
runtime: {maxCostUsd: 50}
quality: {profile: standard}
"#,
        );
    assert_eq!(
        powers(&world),
        [
            r"run in web without asking: sh -c 'a\u{1b}[2K\nb'",
            "send your code to https://elsewhere.example, with the key in $CORP_KEY",
            "let the model edit files and run commands without asking",
            "let the model reach files outside the project",
            "let commands use the network without asking",
            "let commands run unconfined where there is no sandbox",
            "allow without asking: bash(make *)",
            "raise runtime.maxCostUsd from 1 to 50",
            "let a run succeed unproven, which your own config does not",
        ]
    );
}

#[test]
fn a_file_that_only_narrows_has_no_powers() {
    let world = World::new()
        .user("provider: {id: corp}\npermissions: {mode: full}")
        .untrusted("permissions: {mode: ask, deny: [bash]}\nruntime: {maxTurns: 5}");
    assert_eq!(powers(&world), [""; 0]);
}
