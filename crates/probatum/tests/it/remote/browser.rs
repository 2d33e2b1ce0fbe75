//! The consent page and the console, in headless Chromium.

use std::env;
use std::net::TcpListener;
use std::os::fd::OwnedFd;

use probatum_testkit::Answer;
use serde_json::json;

use super::{Hub, OWNER, Outpost, Process};
use crate::mcp::peers::installed;
use crate::samples::UNITTEST;
use crate::world::*;

const CASES: &str = "console_cases.py";

/// Runs a script of `tests/hosts` in the runner's project, and returns what it prints.
fn play(hub: &Hub, runner: &Outpost, script: &str) -> String {
    play_at(&hub.relay.origin, &runner.world, &[script, "../proof.json"])
}

fn play_case(name: &str, world: World, flags: &[&str]) {
    let hub = Hub::start();
    play_at(&hub.relay.origin, &hub.enrol("laptop", world, flags).world, &[CASES, name]);
}

fn play_at(origin: &str, world: &World, words: &[&str]) -> String {
    probatum_testkit::require_on_path("chromium");
    let mut python = world.program(installed("python/bin/python"));
    python.args(["-B", &format!("{}/tests/hosts/{}", env!("CARGO_MANIFEST_DIR"), words[0])]);
    python.args(&words[1..]).envs([("ORIGIN", origin), ("TOKEN", OWNER)]);
    let said =
        Said::from(python.envs(env::var_os("SHOTS").map(|path| ("SHOTS", path))).output().unwrap());
    assert_eq!(said.code, 0, "{}", said.err);
    said.out
}

#[test]
fn the_official_python_client_completes_the_oauth_flow() {
    let hub = Hub::start();
    let (laptop, _other) = (hub.runner("laptop"), hub.runner("builder"));
    assert_eq!(play(&hub, &laptop, "consent.py"), "laptop\n");
    assert_eq!(laptop.world.read("by-oauth"), "first");
}

#[test]
fn the_console_works_by_keyboard_and_shows_hostile_text_as_text() {
    let hub = Hub::start();
    let runner =
        hub.enrol("laptop", World::with(&[("state", "")]), &["--check", "sh -c 'ls *.txt'"]);
    play(&hub, &runner, "console.py");
    runner.world.json(&["verify", "../proof.json", "--tree", "."], 0);
}

#[test]
fn a_long_request_and_a_long_answer_are_shown_whole() {
    let lines = |word, count| String::from_iter((1..=count).map(|n| format!("{word} {n}\n")));
    let (world, server) = (World::new(), serve([Answer::text(lines("answer", 60))]));
    world.probatum(&[
        "run",
        &lines("request", 3),
        "--model",
        "mock/model",
        "--base-url",
        &server.base_url(),
    ]);
    assert_has(world.probatum(&["show", "last"]).out, "> request 3");
    play_case("long_texts", world, &[]);
}

#[test]
fn a_double_tap_approves_one_call_and_the_page_says_which() {
    play_case("double_tap", World::new(), &[]);
}

#[test]
fn an_undo_takes_back_only_what_its_preview_showed() {
    play_case("stale_undo", World::new(), FULL);
}

#[test]
fn a_review_speaks_of_the_old_code_and_a_rejection_is_called_one() {
    let world = UNITTEST.green().world();
    UNITTEST.play(&world, "spoil; sed -i 's/, -1)/, 1)/' test_calc.py", &[]);
    play_case("paused_review", world, &[]);
}

#[test]
fn a_waiting_run_comes_before_fifty_one_newer_ones_and_the_list_has_pages_and_a_filter() {
    let world = World::new();
    world.play(
        &[],
        [Answer::call("ask", json!({ "question": "Which colour?", "options": ["green"] }))],
    );
    world.write("../script.json", json!({ "turns": [{ "text": "Done." }] }).to_string());
    for number in 1..=51 {
        world.probatum(&["run", &format!("number {number}"), "--model", "scripted/../script.json"]);
    }
    play_case("many_runs", world, &[]);
}

#[test]
fn an_open_page_notices_that_its_run_was_killed() {
    let (hub, server) = (Hub::start(), serve([Answer::stall()]));
    let runner = hub.runner("laptop");
    let run = Process(
        runner.world.run_command(&server, &["--json"]).stdout(runner.world.log()).spawn().unwrap(),
    );
    server.wait_for_requests(1);
    play_at(&hub.relay.origin, &runner.world, &[CASES, "killed_run", &run.0.id().to_string()]);
}

#[test]
fn a_tokens_form_keeps_its_choices_and_makes_one_token() {
    play_case("tokens", World::new(), &[]);
}

#[test]
fn stop_is_confirmed_and_every_error_page_has_a_way_on() {
    play_case("ways_on", World::new(), FULL);
}

/// With the settings that the docs give for nginx, which takes over a socket of the test's own.
#[test]
fn a_paused_run_is_answered_behind_an_https_proxy() {
    let (world, listener) =
        (World::new().var("PROBATUM_TOKEN", OWNER), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let (public, server) = (listener.local_addr().unwrap(), serve([write("a", ""), done()]));
    let origin = format!("https://localhost:{}", public.port());
    world.against(&server, &[]);
    let args = ["serve", "--json", "--listen", "127.0.0.1:0", "--public-url", &origin, "."];
    let (_server, greeting) = Process::start(&world, &mut world.command(&args));

    let docs = include_str!("../../../../../docs/reference/remote.md");
    let settings = docs.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
    let settings = (settings.replace("443", &public.to_string()))
        .replace("127.0.0.1:7340", greeting["address"].as_str().unwrap())
        .replace("/etc/ssl/probatum/", "");
    let scratch = String::from_iter(
        ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|it| format!("{it}_temp_path .;")),
    );
    let config = format!(
        "user root; daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {scratch} {settings} }}"
    );
    world.write("../nginx/nginx.conf", config);
    world.shell("cd ../nginx; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out fullchain.pem 2>&1");
    let mut nginx = world.program("sh");
    nginx.args(["-c", "exec \"$0\" -p \"$1\" -c nginx.conf -e stderr 3<&0 </dev/null"]);
    nginx.arg(installed("nginx/bin/nginx")).arg(world.path("../nginx")).env("NGINX", "3;");
    let _proxy = Process(nginx.stdin(OwnedFd::from(listener)).spawn().unwrap());
    drop(nginx);

    play_at(&origin, &world, &[CASES, "paused_approval"]);
    assert_eq!((world.resume(&server, &[]).code, world.has("a")), (0, true));
}
