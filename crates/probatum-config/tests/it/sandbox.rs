use std::fs;

use probatum_config::Flags;
use probatum_core::Grants;

use crate::{World, assert_has};

#[test]
fn grants_add_up_across_layers_and_on_resume() {
    let world = World::new()
        .user("sandbox: {writable: [~/.cache/x/../uv/], ports: [5432]}")
        .project("sandbox: {writable: [../target], env: [' DB_URL'], ports: ['5432', 6379]}");
    let mut expected = Grants {
        readable: Vec::new(),
        writable: vec!["~/.cache/uv".into(), world.root.path().join("target")],
        env: vec!["DB_URL".into()],
        ports: vec![5432, 6379],
        hosts: Vec::new(),
    };
    assert_eq!(world.load().grants, expected);

    let more = world.root.path().join("more.yaml");
    fs::write(&more, "sandbox: {ports: [80]}").unwrap();
    let flags = Flags { config: Some(more), ..Flags::default() };
    expected.ports.push(80);
    assert_eq!(world.loader.amend(world.load(), &flags).unwrap().grants, expected);
}

#[test]
fn grants_need_trust_and_are_listed() {
    let world = World::new().untrusted(
        r#"sandbox: {writable: ["/srv/a/../b\e[2K"], env: [DB_PASSWORD], ports: [5432]}"#,
    );
    assert_has(&world.refusal(), "`probatum trust`");
    assert_eq!(
        world.loader.project_file().unwrap().unwrap().powers(),
        [
            r"let commands write /srv/b\u{1b}[2K",
            "give commands the value of $DB_PASSWORD",
            "let commands reach port 5432 on this machine",
        ]
    );
}

#[test]
fn a_malformed_grant_is_placed_and_explained() {
    let many = format!("ports: {:?}", Vec::from_iter(1..=101));
    for (keys, expected) in [
        ("ports: [postgres]", "1:19: expected a whole number from 1 to 65535"),
        ("ports: [0]", "from 1 to 65535"),
        ("ports: [65536]", "from 1 to 65535"),
        ("ports: ['localhost:5432']", "from 1 to 65535"),
        ("ports: 5432", "expected a list"),
        ("port: [1]", "did you mean `ports`?"),
        (&many, "100 grants of a kind at most"),
        ("env: [$DB]", "1:17: expected a variable's bare name"),
        ("env: ['']", "bare name"),
        ("env: [DB_PASSWORD=hunter2]", "bare name"),
        ("env: {DB_PASSWORD: hunter2}", "expected a list"),
        ("writable: ['']", "expected a path"),
        ("writable: [$HOME/x]", "neither variables nor globs"),
        ("writable: ['../*']", "neither variables nor globs"),
        ("writable: [~/../x]", "leads out of `~`"),
        ("writable: [~root/x]", "only your own `~/`"),
    ] {
        let refusal = World::new().untrusted(format!("sandbox: {{{keys}}}")).refusal();
        assert_has(&refusal, expected);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}
