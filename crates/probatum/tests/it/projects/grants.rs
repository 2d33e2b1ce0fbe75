//! A person grants a path, a port or a host when a command needs it.

use probatum_testkit::{Answer, Registry};
use serde_json::{Value, json};

use crate::pty::Terminal;
use crate::world::*;

const UNCHECKED: &[&str] = &["--permission", "full", "--no-check"];

const OFFER_MS: &str = "PROBATUM_OFFER_MS";

fn needing(command: &str, needs: Value) -> Answer {
    Answer::call("bash", json!({ "command": command, "needs": needs }))
}

#[test]
fn a_command_that_the_sandbox_stopped_runs_again_with_what_the_person_grants() {
    for backend in BACKENDS {
        let world =
            World::with(&[("../home/data/table", "rows\n")]).on(backend).var(OFFER_MS, "600000");
        let server = Registry::start(&world.path("../server")).unwrap();
        let outside = tempfile::tempdir_in("/var/tmp").unwrap();
        let out = outside.path().display();
        let port = server.address.rsplit(':').next().unwrap();
        let commands = [
            ("cat ~/data/table".to_owned(), "home/data/table".to_owned()),
            (format!("echo new >{out}/file"), format!("writable {out}")),
            (format!("curl -fsS http://{}/npm/early", server.address), format!("host port {port}")),
        ];
        let model = serve(commands.iter().map(|(command, _)| bash(command)).chain([done()]));
        let mut terminal = Terminal::start(&world.run_command(&model, UNCHECKED));
        for (_, grant) in &commands {
            assert_has(terminal.expect("[p] for this project"), grant);
            terminal.press("y\n");
        }
        assert_eq!(terminal.finish().0, 0);
        let results = results_in(model.requests().last().unwrap());
        assert!(results.iter().all(|result| result["exit_code"] == 0), "{results:#?}");
        assert_eq!(std::fs::read(outside.path().join("file")).unwrap(), b"new\n");
    }
}

#[test]
fn a_no_leaves_the_failure_to_the_model_and_the_run_goes_on() {
    let world = World::with(&[("../home/data", "rows")]).var(OFFER_MS, "600000");
    let model = serve([bash("cat ~/data"), done()]);
    let mut terminal = Terminal::start(&world.run_command(&model, UNCHECKED));
    terminal.expect("[n] no");
    terminal.press("n\n");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(results_in(&model.requests()[1])[0]["error_kind"], "command_failed");
}

#[test]
fn an_answer_holds_once_for_the_run_or_for_the_project() {
    for (answer, holds_for) in [(&[][..], 1), (&["--for-run"], 2), (&["--for-project"], 3)] {
        let world = World::new();
        let server = Registry::start(&world.path("../server")).unwrap();
        let fetch = format!("curl -fsS http://{}/npm/early", server.address);
        let model =
            serve([needing(&fetch, json!({ "hosts": [server.address] })), bash(&fetch), done()]);
        let paused = world.against(&model, UNCHECKED);
        paused.assert_ended("paused", "approval_required", 2);
        assert_eq!(
            paused.result["pending"][0]["grants"],
            json!([format!("host {}", server.address)])
        );
        assert_eq!(server.heard(), "");

        world.json(&[&["approve", "last"], answer].concat(), 0);
        let mut results = world.resume(&model, &[]).results();
        results.extend(world.call([bash(&fetch)]));
        let reached = results.iter().take_while(|result| result["exit_code"] == 0).count();
        assert_eq!(reached, holds_for, "{results:#?}");
        assert!(!world.has("probatum.yaml"));

        if holds_for == 3 {
            assert_has(world.probatum(&["grants"]).out, &server.address);
            world.json(&["grants", "--revoke", &server.address], 0);
            assert_eq!(world.call([bash(&fetch)])[0]["error_kind"], "command_failed");
        }
    }
}

#[test]
fn with_nobody_there_the_model_is_told_how_to_ask() {
    let world = World::with(&[("../home/data", "rows")]);
    let [result] = world.call([bash("cat ~/data")]);
    assert_has(result["message"].as_str().unwrap(), r#"needs: {"readable":["#);
}

#[test]
fn what_would_undo_the_sandbox_cannot_be_asked_for() {
    let world = World::with(&[("../home/.ssh/id_ed25519", "")]);
    let state = world.path("../state");
    for needs in [
        json!({ "writable": ["~"] }),
        json!({ "writable": [state] }),
        json!({ "writable": [".git/hooks"] }),
        json!({ "readable": ["~/.ssh"] }),
        json!({ "hosts": ["*"] }),
    ] {
        assert_eq!(
            world.call([needing("true", needs.clone())])[0]["error_kind"],
            "invalid_arguments",
            "{needs}"
        );
    }
}

#[test]
fn a_run_that_is_left_alone_in_a_terminal_waits_for_one_offer_and_goes_on() {
    let world = World::with(&[("../home/data", "rows")]).var(OFFER_MS, "1");
    let model = serve([bash("cat ~/data"), bash("head ~/data"), done()]);
    let (code, shown) = Terminal::start(&world.run_command(&model, UNCHECKED)).finish();
    assert_eq!((code, shown.matches("the run goes on without this").count()), (0, 1));
}

#[test]
fn a_write_in_a_closed_folder_asks_for_that_folder() {
    for backend in BACKENDS {
        let world = World::with(&[("../home/reports/old", ""), ("new", "")]).on(backend);
        let needs = json!({ "writable": [world.path("../home/reports")] }).to_string();
        for result in world.call([bash("echo >~/reports/new"), bash("cp new ~/reports/")]) {
            assert_has(result["message"].as_str().unwrap(), &needs);
        }
    }
}

#[test]
fn a_package_manager_that_is_offline_asks_for_its_registry() {
    let world = World::with(&[
        ("package.json", "{}"),
        ("../home/.npmrc", "registry=https://packages.example/npm/\n"),
    ]);
    let [result] = world.call([bash("npm install absent")]);
    assert_has(result["message"].as_str().unwrap(), r#"{"hosts":["packages.example"]}"#);
}
