//! `init`, `trust`, `doctor`, `completions`, and the questions of a first run.

use crate::pty::Terminal;
use crate::world::*;

#[test]
fn init_writes_the_detected_check_and_trusts_it() {
    let world = World::with(&[("Makefile", "test:\n\ttrue\n")]);
    assert_has(world.probatum(&["init"]).out, "`make test`");
    world.play(&[], [done()]).assert_proven();
    world.probatum(&["init"]).assert_refused("already");
}

#[test]
fn a_project_file_is_used_only_while_its_exact_content_is_trusted() {
    let (world, server) = (
        World::with(&[("probatum.yaml", "checks: [{command: [touch, ran]}]\n")]),
        serve([done(), done()]),
    );
    let run = || Said::from(world.run_command(&server, &[]).output().unwrap());
    run().assert_refused("probatum trust");
    assert!(server.requests().is_empty() && !world.has("ran"));

    assert_has(world.probatum(&["trust"]).out, "touch ran");
    assert_eq!((run().code, world.has("ran")), (0, true));
    world.write("probatum.yaml", "checks: [{command: [touch, other]}]\n");
    run().assert_refused("probatum trust");
    world.against(&server, &["--config", "probatum.yaml"]).assert_proven();
}

#[test]
fn at_a_terminal_a_run_asks_for_trust() {
    let (world, server) =
        (World::with(&[("probatum.yaml", "checks: [{command: [touch, ran]}]\n")]), serve([done()]));
    for (answer, code) in [("n\n", 64), ("y\n", 0)] {
        let mut terminal = Terminal::start(&world.run_command(&server, &[]));
        assert_has(terminal.expect("Trust it?"), "touch ran");
        terminal.press(answer);
        assert_eq!((terminal.finish().0, world.has("ran")), (code, code == 0));
    }
}

#[test]
fn a_key_alone_sends_nothing_until_the_provider_is_chosen_once() {
    let world = World::new().var("ANTHROPIC_API_KEY", KEY).var("OPENAI_API_KEY", KEY);
    // A check that cannot start ends each of these runs before it could contact the provider.
    let run = ["run", "task", "--check", "nosuch-runner"];
    world.probatum(&run).assert_refused("--model anthropic/");

    let mut terminal = Terminal::start(&world.command(&run));
    assert_has(terminal.expect("for none"), "[2] openai/");
    terminal.press("2\n");
    assert_has(terminal.finish().1, "nosuch-runner");
    world.probatum(&run).assert_refused("nosuch-runner");
    assert_has(world.probatum(&["doctor"]).out, "with the key in OPENAI_API_KEY");
}

#[test]
fn doctor_says_what_a_run_would_use_and_what_is_missing() {
    for backend in BACKENDS {
        let world = World::with(&[("Makefile", "test:\n\ttrue\n")]).on(backend);
        let keyless = world.probatum(&["doctor"]);
        assert_eq!(keyless.code, 1);
        ["✗ provider", "OPENAI_API_KEY", "`make test` (detected)", backend]
            .iter()
            .for_each(|part| assert_has(&keyless.out, part));

        let ready = world.probatum(&["doctor", "--json", "--model", "ollama/small"]);
        let protections = &ready.json_lines()[0]["sandbox"]["protections"];
        assert_eq!((ready.code, protections["protected_project_files"] == "enforced"), (0, true));
    }
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(World::new().probatum(&["completions", shell]).out, "doctor");
    }
}

#[test]
fn the_scripted_provider_is_labelled_simulated() {
    let world = World::with(&[("../script.yaml", "turns:\n  - text: Done.\n")]);
    assert_has(
        world.probatum(&["run", "task", "--model", "scripted/../script.yaml"]).out,
        "(simulated)",
    );
    assert_has(world.probatum(&["runs"]).out, "(simulated)");
}
