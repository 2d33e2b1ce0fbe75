//! A bad start names its cause and its fix, asks no model and changes no file.

use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;

use crate::world::*;

#[track_caller]
fn assert_refused(world: &World, flags: &[&str], causes: &[&str]) {
    let (before, server) = (world.shell("find . -printf '%p %s\\n'"), serve([done()]));
    let said = Said::from(world.run_command(&server, flags).output().unwrap());
    causes.iter().for_each(|cause| said.assert_refused(cause));
    assert!(server.requests().is_empty());
    assert_eq!(world.shell("find . -printf '%p %s\\n'"), before);
}

#[test]
fn bad_config_points_at_the_line_and_suggests_the_key() {
    let world = World::with(&[("bad.yaml", "runtime:\n  maxTurn: 3\n")]);
    assert_refused(&world, &["--config", "bad.yaml"], &["bad.yaml:2", "maxTurns"]);
    assert_refused(&world, &["--config", "nothing.yaml"], &["nothing.yaml"]);
}

#[test]
fn bad_flags_exit_64() {
    let world = World::new();
    assert_refused(&world, &["--permission", "yolo"], &["assisted"]);
    assert_refused(&world, &["--max-turns", "0"], &["--max-turns"]);
    assert_refused(&world, &["--timeout", "soon"], &["seconds"]);
    assert_refused(&world, &["--output", "../elsewhere"], &["--output"]);
    assert_refused(&world, &["-C", "nowhere"], &["nowhere"]);
    world.probatum(&["run", " "]).assert_refused("empty");
    assert_eq!(world.probatum(&["--help"]).code, 0);
}

#[test]
fn a_missing_key_is_named() {
    assert_refused(
        &World::new().configured("provider: {id: mock, apiKeyEnv: MY_KEY}"),
        &[],
        &["MY_KEY is not set"],
    );
    World::new().probatum(&["run", "task"]).assert_refused("ANTHROPIC_API_KEY");
}

#[test]
fn a_check_that_cannot_start_is_refused_before_any_request() {
    assert_refused(
        &World::new(),
        &["--check", "nosuch-runner --all"],
        &["`nosuch-runner`", "install it"],
    );
    assert_refused(
        &World::new().configured("checks: [{command: [ls], cwd: nowhere}]"),
        &[],
        &["nowhere", "cwd"],
    );
    let world = World::with(&[("go.mod", "module calc")]);
    let (server, only_stubs) = (serve([]), world.path("../bin"));
    Said::from(world.run_command(&server, &[]).env("PATH", only_stubs).output().unwrap())
        .assert_refused("--no-check");
}

#[test]
fn the_root_the_home_and_the_state_directory_are_no_project() {
    let world = World::new();
    assert_refused(&world, &["-C", "/"], &["root directory", "-C"]);
    assert_refused(&world, &["-C", "../home"], &["home directory"]);
    assert_refused(&world, &["-C", ".."], &["home directory"]);
    assert_refused(
        &World::new().var("PROBATUM_HOME", "inside/state"),
        &[],
        &["overlap", "PROBATUM_HOME"],
    );
}

#[test]
fn an_unreachable_provider_fails_and_names_its_address() {
    let closed =
        format!("http://{}/v1", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let said =
        World::new().probatum(&["run", "task", "--model", "mock/model", "--base-url", &closed]);
    assert_eq!(said.code, 1);
    assert_has(&said.out, &format!("cannot reach {closed}"));
}

#[test]
fn a_prompt_from_stdin_is_bounded() {
    let (world, server) = (World::new(), serve([done()]));
    let run = |prompt: &[u8]| {
        let mut command =
            world.command(&["run", "-", "--model", "mock/model", "--base-url", &server.base_url()]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(prompt).unwrap();
        Said::from(child.wait_with_output().unwrap())
    };
    run(&vec![b'x'; (1 << 20) + 1]).assert_refused("1 MiB");
    assert_eq!(run("\u{feff}two\nlines".as_bytes()).code, 0);
    assert_eq!(server.requests()[0].user_texts(), ["two\nlines"]);
}
