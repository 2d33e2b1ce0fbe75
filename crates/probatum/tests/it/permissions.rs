//! Modes, rules and denials, with nobody at the terminal.

use std::process::Stdio;

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

#[test]
fn each_mode_frees_one_more_kind_of_call() {
    for (mode, allowed) in [("ask", 1), ("assisted", 2), ("full", 4)] {
        let world = World::with(&[("f", "")]);
        let played = world.play(
            &["--permission", mode],
            [read("f"), write("edited", ""), bash("touch ran"), done()],
        );
        assert_eq!(played.endings(), vec!["ok"; allowed], "{mode}");
        assert_eq!((world.has("edited"), world.has("ran")), (allowed >= 2, allowed >= 3));
    }
}

#[test]
fn an_approval_with_no_terminal_pauses_even_with_stdin_open() {
    let (world, server) = (World::new(), serve([bash("touch ran")]));
    let played = Live::start(world.run_command(&server, &[]).stdin(Stdio::piped())).finish(&server);
    played.assert_ended("paused", "approval_required", 2);
    let [pending] = played.result["pending"].as_array().unwrap().as_slice() else { panic!() };
    assert_eq!(
        ["kind", "call_id", "target"].map(|field| &pending[field]),
        ["approval", "c1", "touch ran"]
    );
    assert!(!world.has("ran") && played.events_of("call_started").is_empty());
}

#[test]
fn every_command_and_redirect_of_a_script_must_be_allowed() {
    let world = World::with(&[("x", "kept")])
        .configured("permissions: {allow: ['bash(ls *)', 'bash(head *)']}");
    assert_eq!(world.play(&[], [bash("ls | head"), done()]).results()[0]["stdout"], "x\n");
    for script in ["ls && rm x", "ls $(rm x)", "ls >x", "ls ("] {
        world.play(&[], [bash(script)]).assert_ended("paused", "approval_required", 2);
    }
    assert_eq!(world.read("x"), "kept");
}

#[test]
fn the_first_denial_blocks_the_rest_of_the_batch_and_pauses_in_every_mode() {
    for mode in ["ask", "assisted", "full"] {
        let world = World::with(&[("f", "")])
            .configured("permissions: {allow: [bash, edit], deny: ['bash(git push *)']}");
        let turn = Answer::calls([
            ("write", json!({ "path": "before", "content": "" })),
            ("bash", json!({ "command": "touch denied; git push origin" })),
            ("write", json!({ "path": "after", "content": "" })),
            ("read", json!({ "path": "f" })),
            ("finish", json!({ "summary": "done" })),
        ]);
        let played = world.play(&["--permission", mode], [turn, done()]);
        played.assert_ended("paused", "denied", 2);
        assert_eq!(played.endings(), ["ok", "denied", "blocked", "blocked", "blocked"]);
        assert_eq!((played.requests.len(), &played.result["changed"]), (1, &json!(["before"])));
        assert_has(&played.result["detail"], "bash(git push *)");
    }
}

#[test]
fn a_denied_file_is_out_of_reach_by_every_route() {
    let world = World::with(&[("sub/.env", "SECRET=hidden-value"), ("frozen", "a")])
        .configured("permissions: {deny: ['read(.env)', 'edit(frozen)']}");
    world.shell("ln -s sub/.env alias; ln -s sub/.env AGENTS.md");
    let rename = Answer::call(
        "edit_project_files",
        json!({ "changes": [{ "kind": "rename", "path": "sub/.env", "to": "open" }] }),
    );
    for call in [
        read("sub/.env"),
        read("alias"),
        edit("sub/.env", "SECRE ", "x"),
        rename,
        edit("frozen", "a", "b"),
        bash("echo b > frozen"),
    ] {
        world.play(FULL, [call]).assert_ended("paused", "denied", 2);
    }
    let played = world.play(
        FULL,
        [
            Answer::call("grep", json!({ "pattern": "SECRET" })),
            bash("cat sub/.env alias; sed -i s/a/b/ frozen"),
            done(),
        ],
    );
    assert_lacks(&played.requests.last().unwrap().body, "hidden-value");
    assert_eq!(world.read("frozen"), "a");
}

#[test]
fn git_and_the_config_are_not_for_file_tools_to_write() {
    let world = World::with(&[("f", "")]);
    world.commit_all();
    for path in [".git/hooks/pre-commit", "sub/.git/config", "probatum.yaml"] {
        world.play(FULL, [write(path, "x")]).assert_ended("paused", "denied", 2);
        assert!(!world.has(path));
    }
}

#[test]
fn leaving_the_project_takes_a_setting_and_never_reaches_the_state() {
    let world = World::with(&[("../home/notes", "text"), ("../home/.aws/credentials", "key")])
        .configured("permissions: {workspaceOnly: false}");
    assert_eq!(world.play(&[], [read("../home/notes"), done()]).results()[0]["content"], "text");
    world.play(&["--permission", "assisted"], [write("../home/new", "x")]).assert_ended(
        "paused",
        "approval_required",
        2,
    );
    world.call([write("../home/new", "x")]);
    assert_eq!(world.read("../home/new"), "x");
    for private in ["../state/config.yaml", "../home/.aws/credentials"] {
        world.play(FULL, [read(private)]).assert_ended("paused", "denied", 2);
    }
}

#[test]
fn the_network_prompts_in_every_mode_unless_it_is_settled() {
    let online = || [Answer::call("bash", json!({ "command": "true", "network": true })), done()];
    let world = |network: &str| {
        World::new()
            .configured(&format!("permissions: {{mode: full, allow: [bash], network: {network}}}"))
    };
    world("ask").play(&[], online()).assert_ended("paused", "approval_required", 2);
    world("deny").play(&[], online()).assert_ended("paused", "denied", 2);
    world("allow").play(&[], online()).assert_ended("succeeded", "completed", 0);
}
