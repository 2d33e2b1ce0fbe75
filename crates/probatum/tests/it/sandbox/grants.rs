//! Grants in the config, the record and the proof.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::all_state;
use crate::world::*;

/// Neither its name nor its length would have it masked without the grant.
const LOGIN: &str = "s3cr3t";

fn granting(grants: &str) -> World {
    World::new().var("SHOP_LOGIN", LOGIN).configured(&format!("sandbox: {grants}"))
}

#[test]
fn grants_work_and_are_in_the_record_and_the_proof_without_a_value() {
    for backend in BACKENDS {
        let world =
            granting("{writable: [../target, ~/cache, src], env: [SHOP_LOGIN], ports: [1]}");
        let world = world.on(backend);
        let check =
            ["--check", "sh -c 'echo $SHOP_LOGIN; test -n \"$SHOP_LOGIN\" -a -e ../target/a'"];
        let calls =
            [bash("touch ../target/a ~/cache/b; echo $SHOP_LOGIN"), bash("touch ../c"), done()];
        let played = world.play(&[FULL, &check].concat(), calls);
        played.assert_proven();
        assert_eq!(played.results()[0]["stdout"], "[probatum:masked]\n");
        assert_has(&played.results()[1]["message"], "`sandbox.writable`");
        assert!(world.has("../home/cache/b") && !world.has("../c"));

        let [target, cache] = ["../target", "../home/cache"].map(|path| world.path(path));
        let grants =
            |writable| json!({ "writable": writable, "env": ["SHOP_LOGIN"], "ports": [1] });
        assert_eq!(played.events[0]["grants"], grants([&target, &cache]));
        assert_eq!(
            world.json(&["verify", "last"], 0)["summary"]["grants"],
            grants([&cache, &target])
        );
        for shown in [&["verify", "last"][..], &["show", "last"], &["doctor"]] {
            assert_has(world.probatum(shown).out, "variable SHOP_LOGIN");
        }
        assert_lacks(all_state(&world), LOGIN);
    }
}

#[test]
fn a_granted_value_in_a_file_is_masked_wherever_the_file_is_shown() {
    let world = granting("{env: [SHOP_LOGIN]}");
    let [_, seen] = world.call([bash("echo login=$SHOP_LOGIN >settings"), read("settings")]);
    assert_has(&seen["content"], "login=[probatum:masked]");
    for shown in
        [&["diff", "last"][..], &["diff", "last", "--json"], &["undo", "last", "--dry-run"]]
    {
        assert_has(world.probatum(shown).out, "login=[probatum:masked]");
    }
}

#[test]
fn a_granted_value_in_a_files_name_is_masked() {
    let world = granting("{env: [SHOP_LOGIN]}");
    world.write("a", "");
    world.commit_all();
    let played = world.play(
        &[FULL, &["--worktree"]].concat(),
        [bash("echo x >by-$SHOP_LOGIN"), bash("ls"), done()],
    );
    assert_eq!(played.result["changed"], json!(["by-[probatum:masked]"]));
    assert_lacks(json!([played.events, played.results()]), LOGIN);
    for format in ["proof", "markdown"] {
        world.json(&["export", "last", "--format", format, "-o", &format!("../{format}")], 0);
        assert_lacks(world.read(&format!("../{format}")), LOGIN);
    }
    for command in [
        "show last",
        "diff last",
        "diff last --json",
        "apply last",
        "undo last",
        "apply last --json",
        "redo last --json",
    ] {
        let shown = world.probatum(&Vec::from_iter(command.split(' '))).out;
        assert_has(&shown, "by-[probatum:masked]");
        assert_lacks(&shown, LOGIN);
    }
    assert!(!world.has(&format!("by-{LOGIN}")));
}

#[test]
fn a_failure_that_a_pipe_hides_still_names_the_grant() {
    for backend in BACKENDS {
        let world = World::with(&[("log", "Permission denied\nRead-only file system\n")]);
        let commands = ["touch ../c | cat", "touch ../c 2>&1 | tail -1", "cat log | tail -2"];
        let [piped, merged, harmless] = world.on(backend).call(commands.map(bash));
        for hidden in [piped, merged] {
            assert_eq!(hidden["ok"], true);
            assert_has(&hidden["advice"], "`sandbox.writable`");
        }
        assert_eq!(harmless.get("advice"), None);
    }
}

#[test]
fn a_resume_reads_the_recorded_names_from_the_environment_again() {
    let mut world = granting("{env: [SHOP_LOGIN]}");
    let server = serve([write("f", ""), done(), bash("echo $SHOP_LOGIN ${#SHOP_LOGIN}"), done()]);
    world.against(&server, FULL).assert_ended("succeeded", "completed", 0);

    world.write("../state/config.yaml", "");
    world.env.remove("SHOP_LOGIN");
    world.probatum(&["resume", "last", "more"]).assert_refused("SHOP_LOGIN is not set");
    assert_eq!(world.probatum(&["undo", "last", "--dry-run"]).code, 0);

    world.write("../more.yaml", "sandbox: {ports: [2]}");
    let world = world.var("SHOP_LOGIN", "a-new-login");
    let resumed = world.resume(&server, &["more", "--config", "../more.yaml"]);
    assert_eq!(resumed.results().last().unwrap()["stdout"], "[probatum:masked] 11\n");
    let grants = json!({ "writable": [], "env": ["SHOP_LOGIN"], "ports": [2] });
    assert_eq!(world.json(&["verify", "last"], 2)["summary"]["grants"], grants);
}

#[test]
fn a_projects_grants_wait_for_trust_which_lists_them() {
    let world = World::with(&[("probatum.yaml", "sandbox: {env: [DB_PASSWORD], ports: [5432]}")]);
    let said: Said = world.run_command(&serve([]), FULL).output().unwrap().into();
    said.assert_refused("probatum trust");
    let listed = world.probatum(&["trust"]).out;
    assert_has(&listed, "give commands the value of $DB_PASSWORD");
    assert_has(&listed, "reach port 5432");
}

#[test]
fn a_bad_grant_is_refused_before_the_run_starts() {
    let world = World::new().var("EMPTY", "").var("SHORT", "12345").var("MOCK_KEY", KEY);
    world.write("../home/.config/gh/hosts.yml", "");
    world.shell("mkfifo ../pipe");
    symlink("../state", world.path("to-state")).unwrap();
    symlink("../tmp", world.path("out")).unwrap();
    for (grants, cause) in [
        ("writable: [../state]", "overlaps the state directory"),
        ("writable: [..]", "overlaps the state directory"),
        ("writable: [/]", "overlaps the state directory"),
        ("writable: [../state/runs/new]", "overlaps the state directory"),
        ("writable: [to-state]", "overlaps the state directory"),
        ("writable: [../state-worktrees]", "overlaps the worktrees of other runs"),
        ("writable: [~]", "is or holds your home directory"),
        ("writable: [~/.config]", "overlaps the credential store"),
        ("writable: [~/.ssh]", "overlaps the credential store"),
        ("writable: [/dev/shm]", "belongs to the kernel"),
        ("writable: [out/new]", "leads through a link to"),
        ("writable: [../pipe]", "neither a directory nor a regular file"),
        ("writable: [../no/such]", "create it first"),
        ("ports: [postgres]", "expected a whole number from 1 to 65535"),
        ("env: [UNSET]", "sandbox.env: UNSET is not set"),
        ("env: [EMPTY]", "is set, but empty"),
        ("env: [SHORT]", "too short to mask"),
        ("env: [MOCK_KEY]", "holds the provider's key"),
        ("env: [PROBATUM_SIGNING_KEY]", "Probatum's own secret"),
    ] {
        let config = format!("provider: {{id: mock, apiKeyEnv: MOCK_KEY}}\nsandbox: {{{grants}}}");
        world.write("../state/config.yaml", config);
        let said: Said = world.run_command(&serve([]), FULL).output().unwrap().into();
        said.assert_refused(cause);
    }
    world.probatum(&["wrap", "--", "true"]).assert_refused("Probatum's own secret");
    assert_has(world.probatum(&["doctor"]).out, "Probatum's own secret");
    assert!(!world.has("../state/runs") && !world.has("../no"));
}

#[test]
fn no_grant_makes_a_read_only_project_writable() {
    let mut world = granting("{writable: [..]}");
    world.write("sub/f", "");
    world.project.push("sub");
    let said: Said = world.run_command(&serve([]), &["--read-only"]).output().unwrap().into();
    said.assert_refused("holds the project, which is read-only");
}

#[test]
fn in_a_worktree_no_grant_reaches_the_persons_checkout() {
    for backend in BACKENDS {
        let mut world = granting("{writable: [../target, ../..]}").on(backend);
        world.project.push("checkout");
        world.write("sub/f", "");
        world.commit_all();
        let original = world.path("planted");
        world.project.push("sub");
        let calls =
            [bash("touch ../target/a"), bash(&format!("touch {}", original.display())), done()];
        let played = world.play(&[FULL, &["--worktree"]].concat(), calls);
        assert_eq!(played.endings()[..2], ["ok", "command_failed"]);
        assert!(!original.with_file_name("target").exists());
    }
}

#[test]
fn no_grant_reaches_the_users_own_config() {
    let mut world = World::new();
    world.env.remove("PROBATUM_HOME");
    world.write("../grant.yaml", "sandbox: {writable: [~/.config/probatum]}");
    let said = world.probatum(&["wrap", "--config", "../grant.yaml", "--", "true"]);
    said.assert_refused("overlaps your config file");
}
