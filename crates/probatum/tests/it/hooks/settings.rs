//! `hook install`, `uninstall` and `status`

use super::*;

const FILES: [(&str, &str); 3] = [
    ("claude", "../home/.claude/settings.json"),
    ("codex", "../home/.codex/hooks.json"),
    ("gemini", "../home/.gemini/settings.json"),
];
const OWN: &str = r#"{"model":"x", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}"#;

fn status(world: &World, agent: &str) -> Value {
    let all = world.json(&["hook", "status"], 0);
    all.as_array().unwrap().iter().find(|it| it["agent"] == agent).unwrap().clone()
}

#[test]
fn an_install_keeps_all_else_can_be_repeated_and_is_undone_exactly() {
    let windows = "\u{feff}{\r\n\t\"theme\": 1.50,\r\n\t\"hooks\": {}\r\n}";
    for (agent, file) in FILES {
        for before in [None, Some(""), Some("{}"), Some(OWN), Some(windows)] {
            let world = World::new();
            before.iter().for_each(|text| world.write(file, text));
            assert_eq!(world.json(&["hook", "install", agent], 0)["changed"], true);
            let installed = world.read(file);
            assert_eq!(installed.matches(&format!("hook run {agent}")).count(), 4);
            ["say done", "1.50"].iter().for_each(|it| {
                assert_eq!(installed.contains(it), before.is_some_and(|text| text.contains(it)))
            });
            assert_eq!(world.json(&["hook", "install", agent], 0)["changed"], false);
            assert_eq!(world.read(file), installed);

            world.json(&["hook", "uninstall", agent], 0);
            match before {
                Some(text) => assert_eq!(world.read(file), text),
                None => assert_eq!(world.shell("ls -A ~"), ""),
            }
            assert_eq!(world.json(&["hook", "uninstall", agent], 0)["changed"], false);
        }
    }
}

#[test]
fn what_was_edited_since_the_install_stays() {
    let (world, file) = (World::new(), FILES[2].1);
    world.write(file, format!("// mine\n{OWN}"));
    world.json(&["hook", "install", "gemini"], 0);
    world.write(file, world.read(file).replace("\"x\"", "\"y\""));
    world.json(&["hook", "uninstall", "gemini"], 0);
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        parse(world.read(file).strip_prefix("// mine\n").unwrap()),
        parse(&OWN.replace("\"x\"", "\"y\""))
    );
}

#[test]
fn a_link_to_the_settings_and_their_mode_stay() {
    let world = World::with(&[("../dotfiles/settings.json", OWN)]);
    world.shell(
        "chmod 640 ../dotfiles/*; mkdir ~/.claude; ln -s ../../dotfiles/settings.json ~/.claude",
    );
    world.json(&["hook", "install", "claude"], 0);
    assert!(world.path(FILES[0].1).is_symlink());
    assert_has(world.read("../dotfiles/settings.json"), "hook run claude");
    assert_eq!(world.mode("../dotfiles/settings.json"), 0o640);
    world.shell("rm ../dotfiles/*");
    world.probatum(&["hook", "install", "claude"]).assert_refused("a link to nothing");
}

#[test]
fn settings_that_do_not_parse_are_left_alone() {
    for (text, cause) in [
        ("{\"a\": ", "does not parse"),
        ("{\"a\": 1,}", "does not parse"),
        ("[]", "must be an object"),
        ("{\"hooks\": []}", "must be an object"),
    ] {
        let world = World::with(&[(FILES[0].1, text)]);
        world.probatum(&["hook", "install", "claude"]).assert_refused(cause);
        assert_eq!(world.read(FILES[0].1), text);
    }
}

#[test]
fn a_projects_settings_name_the_program_as_the_path_has_it() {
    let world = World::new();
    std::os::unix::fs::symlink(world.binary(), world.path("../bin/probatum")).unwrap();
    world.json(&["hook", "install", "claude", "--project"], 0);
    assert_has(world.read(".claude/settings.json"), "\"probatum hook run claude\"");
    assert!(!world.has("../home/.claude"));
    assert_eq!(status(&world, "claude")["would_fire"], true);
    world.shell("rm ../bin/probatum");
    assert_has(&status(&world, "claude")["problems"], "which is not there");
}

#[test]
fn status_names_what_keeps_a_hook_from_firing() {
    for (agent, file, text, cause) in [
        (
            "claude",
            ".claude/settings.local.json",
            r#"{"disableAllHooks": true}"#,
            "disableAllHooks",
        ),
        ("codex", "../home/.codex/config.toml", "", "/hooks"),
        ("codex", "../home/.codex/config.toml", "features.hooks = false", "switches the feature"),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "hooksConfig.enabled",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["probatum"]}}"#,
            "/hooks enable",
        ),
    ] {
        let world = World::with(&[(file, text)]);
        assert_has(world.probatum(&["hook", "status"]).out, &format!("{agent}: not installed"));
        assert_has(world.probatum(&["hook", "install", agent]).out, cause);
        assert_eq!(status(&world, agent)["would_fire"], false);
    }
}
