//! `probatum chat`, typed into through a pseudoterminal. The model is simulated.

mod approvals;
mod commands;
mod daily_use;
mod drawing;
mod extensions;
mod input;
mod planning;
pub(crate) mod screen;

use probatum_testkit::Answer;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::world::*;

const SIDE_BY_SIDE: &str = "workflow:
- {id: both, type: parallel, steps: [{id: a, type: prompt, input: a}, {id: b, type: prompt, input: b}]}";

fn events(world: &World) -> Vec<Value> {
    world.probatum(&["show", "last", "--json"]).json_lines()
}

/// Why the run ended, each time that it did.
fn endings(world: &World) -> Vec<Value> {
    let ends = events(world).into_iter().filter(|event| event["type"] == "run_finished");
    ends.map(|event| event["reason"].clone()).collect()
}

/// A reply whose end never comes.
fn unfinished(text: &str) -> Answer {
    Answer::events([json!({ "choices": [{ "index": 0, "delta": { "content": text } }] })])
        .then_stall()
}

#[test]
fn it_launches_helps_and_leaves_without_making_a_run() {
    let (world, server) = (World::new(), serve([]));
    let mut chat = world.chat(&server, &[]);
    assert!(!chat.terminal.is_cooked());
    assert_eq!(chat.status(), "mock/model · ask · context 0% · $0.00");
    let help = chat.ask("/help");
    let commands = "help status diff checkpoints undo check model permission compact resume exit";
    commands.split(' ').for_each(|name| assert_has(&help, &format!("\n/{name} ")));
    assert_has(chat.ask("/status"), "No run yet");
    assert_has(chat.ask("/diff"), "there is no run yet");
    chat.exit();
    assert_eq!((world.json(&["runs"], 0), server.requests().len()), (json!([]), 0));
}

#[test]
fn what_cannot_work_is_refused_before_the_terminal_is_taken() {
    let world = World::new();
    world.probatum(&["chat"]).assert_refused("`probatum run PROMPT`");
    world.probatum(&["chat", "--json"]).assert_refused("run --json");
    let flags = ["--check", "no-such-program"];
    let (code, shown) =
        crate::pty::Terminal::start(&world.chat_command(&serve([]), &flags)).finish();
    assert_eq!(code, 64);
    assert_has(shown, "no-such-program");
}

#[test]
fn a_chat_is_one_run_whose_status_line_follows_it() {
    let world = World::new()
        .configured("provider: {id: mock, contextWindow: 100000, price: {input: 10, output: 0}}");
    let server = serve([
        Answer::text("Hello there.").with_usage(12_000, 5),
        write("made", "x\n"),
        done().with_usage(25_000, 5),
    ]);
    let mut chat = world.chat(&server, &["--permission", "full"]);
    let answer = chat.ask("hello");
    assert_has(&answer, "\n  Hello there.");
    assert_lacks(answer, "Succeeded");
    assert_eq!(chat.status(), "mock/model · full · context 12% · $0.12 · unproven");
    assert_has(chat.ask("make it"), "Succeeded, unproven: nothing was checked");
    assert_eq!(chat.status(), "mock/model · full · context 25% · $0.37 · unproven");
    let status = chat.ask("/status");
    ["3 of 200 turns", "made  added +1 -0", "Sandbox"]
        .iter()
        .for_each(|it| assert_has(&status, it));
    chat.exit();
    assert_eq!(server.requests()[2].user_texts(), ["hello", "make it"]);
    assert_eq!(world.json(&["runs"], 0).as_array().unwrap().len(), 1);
}

#[test]
fn a_reply_shows_as_it_streams_and_esc_aborts_it_until_a_resume() {
    let world = World::new();
    let server = serve([unfinished("The **first** half"), Answer::text("All of it.")]);
    let mut chat = world.chat(&server, &[]);
    chat.enter("explain");
    chat.expect("  The first half");
    assert_has(chat.interrupt(), "Aborted");
    assert_has(chat.ask("/resume"), "All of it.");
    chat.exit();
    assert_eq!(endings(&world), ["aborted", "completed"]);
    assert_eq!(server.requests()[0].body, server.requests()[1].body);
}

#[test]
fn esc_ends_a_command_and_gives_back_what_the_model_has_not_heard() {
    let (world, server) = (World::new(), serve([bash("cat gate; touch after"), done()]));
    world.shell("mkfifo gate");
    let mut chat = world.chat(&server, FULL);
    chat.enter("go");
    let _gate = world.hold("gate");
    chat.enter("and more");
    chat.expect("queued: and more");
    chat.press("/undo\r");
    chat.expect("has to wait");
    chat.press("\x15");
    chat.expect_draft("›");
    chat.interrupt();
    assert_eq!((chat.draft().as_str(), server.requests().len()), ("› and more", 1));
    chat.press("\r");
    chat.expect("Done.");
    chat.rest();
    chat.exit();
    assert!(!world.has("after"));
    assert_eq!(server.requests()[1].user_texts(), ["go", "and more"]);
}

#[test]
fn a_message_typed_meanwhile_reaches_the_next_turn_of_an_agent_or_a_step() {
    for config in ["name: plain", "workflow: [{id: only, type: prompt, input: '{{prompt}}'}]"] {
        let world = World::new().configured(config).var("SOME_TOKEN", KEY);
        let server = serve([bash("cat gate"), done()]);
        world.shell("mkfifo gate");
        let mut chat = world.chat(&server, FULL);
        chat.enter("go");
        let gate = world.hold("gate");
        chat.enter(&format!("use tabs {KEY}"));
        drop(gate);
        assert_has(chat.rest(), "use tabs");
        chat.exit();
        let heard = server.requests()[1].user_texts();
        assert!(heard[0] == "go" && heard[1].starts_with("use tabs") && !heard[1].contains(KEY));
        assert_eq!(endings(&world), ["completed"]);
        assert_has(world.probatum(&["show", "last"]).out, "> use tabs");
    }
}

#[test]
fn the_same_task_goes_through_the_same_states_as_in_run() {
    const LOOP: &str = "loop: {execute: {input: '{{prompt}}'}, verify: {checks: true}}";
    let states = |events: Vec<Value>| -> Vec<_> {
        let fields = ["type", "state", "tool", "ok", "verdict", "outcome", "reason"];
        events.iter().map(|event| fields.map(|field| event[field].clone())).collect()
    };
    for config in ["name: plain", LOOP] {
        let answers = || [write("wrong", ""), done(), write("right", ""), done()];
        let flags = ["--permission", "full", "--check", "test -f right"];
        let played = World::new().configured(config).play(&flags, answers());
        played.assert_proven();

        let (world, server) = (World::new().configured(config), serve(answers()));
        let mut chat = world.chat(&server, &flags);
        assert_has(chat.ask("do the task"), "Succeeded, proven");
        assert!(chat.status().ends_with(" · proven"));
        chat.exit();
        assert_eq!(played.events_of("loop_state").len(), if config == LOOP { 5 } else { 0 });
        assert_eq!(states(events(&world)), states(played.events));
        assert_eq!(world.probatum(&["verify", "last"]).code, 0);
    }
}

#[test]
fn each_message_takes_a_workflow_through_its_steps_again() {
    let world = World::new().configured(
        "workflow:
- {id: draft, type: prompt, input: 'Draft {{prompt}}', saveAs: draft}
- {id: polish, type: prompt, input: 'Polish {{draft}}'}",
    );
    let server = serve(["a", "A", "b", "B"].map(Answer::text));
    let mut chat = world.chat(&server, &[]);
    chat.ask("one");
    assert_has(chat.ask("two"), "▸ polish · main\n\n  B");
    chat.exit();
    let inputs: Vec<_> = server.requests().iter().flat_map(|it| it.user_texts()).collect();
    assert_eq!(inputs, ["Draft one", "Polish a", "Draft two", "Polish b"]);
}

#[test]
fn each_reply_of_a_last_parallel_step_is_shown_once() {
    let summary = Answer::call("finish", json!({ "summary": "Pears." }));
    for second in [Answer::text("Pears."), summary] {
        let world = World::new().configured(SIDE_BY_SIDE);
        let server = serve([Answer::text("Apples.\n\nPlums."), second]);
        let mut chat = world.chat(&server, &[]);
        let shown = chat.ask("go");
        for reply in ["Apples.", "Plums.", "Pears."] {
            assert_eq!(shown.matches(reply).count(), 1, "{shown}");
        }
        chat.exit();
    }
}

#[test]
fn a_spent_budget_says_how_to_go_on_and_holds_until_then() {
    let budgets = ["runtime: {maxTurns: 2}", "runtime: {maxSteps: 2}", "runtime: {maxTokens: 30}"];
    for budget in budgets {
        let (world, server) = (World::new().configured(budget), serve(vec![done(); 3]));
        let mut chat = world.chat(&server, &[]);
        chat.ask("one");
        chat.ask("two");
        let refusal = chat.ask("three");
        ["Over budget", "/resume"].iter().for_each(|part| assert_has(&refusal, part));
        assert_eq!(server.requests().len(), 2, "{budget}");
        assert_has(chat.ask("/resume"), "Done.");
        chat.exit();
        assert_eq!(server.requests()[2].user_texts(), ["one", "two", "three"]);
    }
}

#[test]
fn a_signal_ends_the_run_in_good_order_and_gives_the_terminal_back() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let (world, server) = (World::new(), serve([unfinished("So far")]));
        let mut chat = world.chat(&server, &[]);
        chat.enter("go");
        chat.expect("So far");
        chat.terminal.signal(signal);
        assert_eq!(chat.finish().0, 130);
        assert_eq!(endings(&world), ["aborted"]);
    }
}

#[test]
fn ctrl_d_leaves_and_ctrl_c_only_when_it_is_repeated() {
    let (world, server) = (World::new(), serve([]));
    let mut chat = world.chat(&server, &[]);
    chat.press("\x04");
    assert_eq!(chat.finish().0, 0);

    let mut chat = world.chat(&server, &[]);
    chat.press("a draft\x03\x03");
    chat.expect("Ctrl-C again leaves");
    chat.press("\x03");
    assert_eq!(chat.finish().0, 0);
}
