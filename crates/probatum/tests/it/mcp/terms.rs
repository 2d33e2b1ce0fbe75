//! What a session may do comes from the config as it is now. What it is judged by stays.

use serde_json::json;

use super::client::{failed, ok};
use super::projects::folder;
use crate::world::{BACKENDS, FULL, World, assert_has, assert_lacks};

fn trust(world: &World, directory: &str, yaml: &str) {
    world.write(&format!("{directory}/probatum.yaml"), yaml);
    world.json(&["-C", directory, "trust"], 0);
}

#[test]
fn a_changed_config_holds_from_the_next_call_and_changes_no_check() {
    let world = World::new();
    trust(&world, ".", "permissions: {mode: assisted}\nchecks: [{command: ['false']}]");
    let mut host = world.session(&[]);
    ok(host.write("a", "1"));

    world.write("probatum.yaml", "permissions: {mode: full}");
    assert_has(failed(host.bash("touch b"), "project_unready"), "probatum trust");
    failed(host.enter(json!({ "project": "project" })), "project_unready");

    trust(&world, ".", "permissions: {deny: ['read(a)']}\nchecks: [{command: ['true']}]");
    failed(host.read("a"), "denied");
    failed(host.write("b", "1"), "approval_required");
    assert_eq!(host.finish()["verdict"], "refuted");

    trust(&world, ".", "runtime: {maxToolCalls: 1}");
    failed(host.read("a"), "budget_exceeded");
}

#[test]
fn another_server_brings_its_own_permissions() {
    let world = World::new();
    let mut first = world.session(&["--permission", "full", "--check", "false"]);
    let mut asking = world.host(&["--no-check"]);
    asking.resume(&first.session);
    failed(asking.write("a", ""), "approval_required");
    assert_eq!(asking.finish()["task_outcome"]["status"], "fail");

    let mut reading = world.host(&["--permission", "full", "--read-only"]);
    reading.resume(&first.session);
    failed(reading.write("a", ""), "denied");
    failed(reading.bash("touch a"), "command_failed");
    assert!(!world.has("a"));
    first.resume(&reading.session);
    ok(first.write("b", ""));

    reading.begin();
    first.resume(&reading.session);
    failed(first.write("a", ""), "denied");
}

#[test]
fn a_subfolder_has_its_own_checks_and_can_only_forbid_more() {
    let world =
        World::with(&[("web/a", ""), ("web/vault/a", ""), ("web/own/a", ""), ("plain/a", "")]);
    trust(
        &world,
        ".",
        "permissions: {allow: ['edit(web/src/**)', 'edit(docs/**)'], deny: ['read(web/vault)']}",
    );
    world.write("web/probatum.yaml", "{}");
    let mut host = world.host(&["--check", "false"]);
    assert_has(failed(host.enter(folder(&world, "web")), "project_unready"), "probatum trust");

    trust(
        &world,
        "web",
        "permissions: {mode: full, deny: ['read(./own)']}\nchecks: [{command: ['true']}]",
    );
    assert_eq!(ok(host.enter(folder(&world, "web")))["checks"][0]["command"], "true");
    ok(host.read("a"));
    for path in ["vault/a", "own/a"] {
        failed(host.read(path), "denied");
    }
    failed(host.read("../plain/a"), "outside_project");
    ok(host.write("src/new", ""));
    failed(host.write("docs/new", ""), "approval_required");
    failed(host.bash("true"), "approval_required");
    assert_eq!(host.finish()["verdict"], "proven");

    trust(&world, ".", "permissions: {deny: ['read(web)']}");
    failed(host.read("a"), "unknown_session");
    assert_eq!(ok(host.enter(folder(&world, "plain")))["checks"], json!([]));
}

#[test]
fn entering_a_subfolder_uncovers_nothing_beside_it() {
    for backend in BACKENDS {
        let world = World::with(&[
            ("web/a", ""),
            ("conf/keys", "hidden words"),
            ("conf/open", "open words"),
        ])
        .configured("permissions: {workspaceOnly: false, deny: ['read(conf/keys)']}")
        .on(backend);
        let mut host = world.host(FULL);
        ok(host.enter(folder(&world, "web")));
        let printed = host.bash("cat ../conf/keys ../conf/open");
        assert_has(&printed["stdout"], "open words");
        assert_lacks(printed, "hidden words");
        ok(host.read("../conf/open"));
        failed(host.read("../conf/keys"), "denied");
        failed(host.write("../probatum.yaml", ""), "denied");
    }
}

#[test]
fn no_command_gets_a_providers_key_or_the_servers_token() {
    let world = World::with(&[("leak", "oddly-named-0123")])
        .var("SESAME", "oddly-named-0123")
        .var("OPENAI_API_KEY", "dummy-key-0123")
        .var("PROBATUM_TOKEN", "dummy-token-0123")
        .configured("provider: {id: openai, apiKeyEnv: SESAME}");
    let mut host = world.session(FULL);
    assert_eq!(host.bash("echo \"[$SESAME$OPENAI_API_KEY$PROBATUM_TOKEN]\"")["stdout"], "[]\n");
    assert_eq!(host.read("leak")["content"], "[probatum:masked]");
}

#[test]
fn a_project_that_is_replaced_is_found_anew() {
    let world = World::with(&[("shop/a", "old"), ("../elsewhere/a", "foreign")]);
    let mut host = world.host(&["shop"]);
    ok(host.enter(json!({ "project": "shop" })));
    world.shell("mv shop moved");
    assert_has(failed(host.read("a"), "project_unready"), "moved or deleted");
    world.shell("ln -s ../elsewhere shop");
    failed(host.read("a"), "project_unready");
    world.shell("rm shop; mkdir shop; printf new > shop/a");
    assert_eq!(host.read("a")["content"], "new");
}

#[test]
fn a_hosts_name_is_bounded_and_stays_text() {
    let world = World::new();
    let mut host = world.unmet_host(&[]);
    let client = json!({ "name": format!("\u{1b}[2J{}", "x".repeat(9000)), "version": "" });
    host.request(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    host.begin();
    assert_eq!(world.recorded("run_started")[0]["model"].as_str().unwrap().chars().count(), 65);
    assert_has(world.read("../log"), "for \\u{1b}[2Jxxx");
}

#[test]
fn a_session_whose_budget_is_spent_can_be_read_and_finished() {
    for budget in ["maxToolCalls: 4", "maxToolFailures: 0"] {
        let world = World::new().configured(&format!("runtime: {{{budget}}}"));
        let mut host = world.session(&[FULL, &["--check", "test -e a"]].concat());
        ok(host.write("a", ""));
        let job = json!({ "command": "cat", "interactive": true, "wait_secs": 0 });
        let job = ok(host.call("bash", job))["job_id"].take();
        failed(host.read("missing"), "not_found");
        failed(host.write("b", ""), "budget_exceeded");

        let session = host.session.clone();
        assert_eq!(host.resume(&session)["changed"][0]["path"], "a");
        ok(host.call("read_session_discussion_summary", json!({})));
        failed(host.call("finish", json!({})), "invalid_arguments");
        failed(host.finish(), "not_proven");
        ok(host.call("job_stop", json!({ "job_id": job })));
        assert_eq!(ok(host.finish())["verdict"], "proven");
        world.json(&["verify", "last"], 0);
        failed(host.read("a"), "budget_exceeded");
    }
}

#[test]
fn a_host_gets_the_custom_tools_at_the_projects_root() {
    let tool = json!({
        "name": "stamp",
        "description": "Stamps the project.",
        "command": ["bash", "-c", "cat > stamped"],
        "parameters": { "type": "object", "properties": { "word": { "type": "string" } } },
        "effect": { "operations": ["write"] },
    });
    let world = World::with(&[("sub/a", "")]).configured(&json!({ "tools": [tool] }).to_string());
    let mut host = world.session(FULL);
    assert_has(host.request("tools/list", json!({})), "Stamps the project.");
    ok(host.call("stamp", json!({ "word": "done" })));
    assert_eq!(world.read("stamped"), "{\"word\":\"done\"}\n");

    host.enter(json!({ "client_id": "local", "path": world.path("sub") }));
    failed(host.call("stamp", json!({})), "unknown_tool");
    assert!(!world.has("sub/stamped"));
}
