//! Isolation, figures, resuming, cost and other agents.

use std::process::Stdio;

use probatum_testkit::{Answer, ModelServer};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{CONFIG, counts, graded_by, repeated, runs, suite};
use crate::world::*;

fn live<'a>(url: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["eval", "--live", "--model", "mock/model", "--base-url", url], more].concat()
}

fn with_model(
    scenarios: impl IntoIterator<Item = serde_json::Value>,
    answers: impl IntoIterator<Item = Answer>,
) -> (World, ModelServer, String) {
    let server = serve(answers);
    let url = server.base_url();
    (suite(&runs("true"), scenarios), server, url)
}

#[test]
fn each_attempt_has_a_fresh_copy_and_the_users_files_never_change() {
    let work = "test -x tool && test ! -e made && touch made && echo x >> absolute && git stash -uq; ! grep -s graders \"$(cat answers)\"";
    let mut scenario = graded_by(
        &json!([{ "type": "state", "maxToolFailures": 0 }, { "type": "trajectory", "sequence": [{ "tool": "bash" }] }]),
    );
    scenario["repetitions"] = 4.into();
    let world = suite(&runs(&work.replace(';', " &&")), [scenario]);
    world.shell("cd fixture; touch tool; chmod +x tool; ln -s $PWD/keep.txt absolute; realpath ../evals/scenarios.yaml > answers; mkfifo pipe");
    world.shell("git config --global user.name t; git config --global user.email t@example.com; cd fixture; git init -q; git add tool; git commit -qm 1");
    let files = || world.shell("find . -printf '%p %s %T@\\n' | sort");
    let before = files();
    assert_eq!(counts(&world.json(&["eval", "--jobs", "2"], 0)), [4, 4, 0]);
    assert_eq!((files(), world.shell("ls ../tmp")), (before, String::new()));
}

#[test]
fn two_of_four_attempts_crash_and_the_rate_is_two_of_four() {
    let crash = || Answer::status(400, json!({ "error": { "message": "no" } }));
    let (world, _server, url) = with_model([repeated(4)], [done(), crash(), done(), crash()]);
    let report = world.json(&live(&url, &[]), 1);
    assert_eq!(
        (counts(&report), &report["pass_rate"], &report["simulated"]),
        ([4, 2, 2], &json!(0.5), &json!(false))
    );
    let near = |value: &serde_json::Value, expected: f64| {
        assert!((value.as_f64().unwrap() - expected).abs() < 1e-3, "{value}")
    };
    near(&report["interval"][0], 0.150);
    near(&report["pass_at_k"]["2"], 5.0 / 6.0);
    near(&report["pass_pow_k"]["2"], 1.0 / 6.0);
    assert_eq!(
        [&report["turns"], &report["tokens"], &report["cost_usd"]],
        [&json!(2), &json!(30), &json!(null)]
    );
}

#[test]
fn only_a_claim_that_the_evidence_denies_is_a_false_success() {
    let mut scenario = graded_by(&json!([{ "type": "file", "path": "made" }]));
    scenario["repetitions"] = 3.into();
    let blocked = Answer::call("finish", json!({ "summary": "I cannot.", "status": "blocked" }));
    let (world, _server, url) =
        with_model([scenario], [write("made", ""), done(), done(), blocked]);
    let report = world.json(&live(&url, &[]), 1);
    assert_eq!((counts(&report), &report["false_success_rate"]), ([3, 1, 0], &json!(0.5)));
    world.json(&["gc", "--older-than", "0s"], 0);
    assert_eq!(world.json(&["runs", "--all"], 0), json!([]));
}

#[test]
fn quality_sets_the_gate_and_the_least_repetitions() {
    let scenarios = [repeated(1), graded_by(&json!([{ "type": "file", "path": "absent" }]))];
    let world = suite(&runs("true"), scenarios)
        .configured(&format!("{CONFIG}quality: {{minScenarioPassRate: 0.5}}"));
    assert_eq!(counts(&world.json(&["eval"], 0)), [2, 1, 0]);
    let world = world.configured(&format!("{CONFIG}checks: [{{command: 'true'}}]\nquality: {{profile: strict, minScenarioPassRate: 0.51}}"));
    assert_eq!(counts(&world.json(&["eval"], 1)), [6, 3, 0]);
}

#[test]
fn attempts_overlap_and_an_interrupted_evaluation_repeats_no_finished_one() {
    for signal in [Signal::INT, Signal::KILL] {
        let answers = [Answer::stall(), done(), done(), Answer::stall(), done(), done()];
        let (world, server, url) = with_model([repeated(4)], answers);
        let mut child =
            world.command(&live(&url, &["--jobs", "2"])).stderr(Stdio::null()).spawn().unwrap();
        server.wait_for_requests(4);
        world.probatum(&live(&url, &[])).assert_refused("running in another process");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), (signal == Signal::INT).then_some(130));

        assert_eq!(counts(&world.json(&live(&url, &[]), 0)), [4, 4, 0]);
        assert_eq!(server.requests().len(), 6);
        assert_lacks(world.shell("ls ../tmp"), "eval");
        assert_eq!(
            counts(&world.json(&live(&url, &[]), 1)),
            [4, 0, 4],
            "a finished evaluation starts anew"
        );
    }
}

#[test]
fn a_real_model_needs_live() {
    let (world, server, url) = with_model([repeated(7)], []);
    let said = world.probatum(&["eval", "--model", "mock/model", "--base-url", &url]);
    for part in [url.as_str(), "7 attempts", "200 turns", "--max-cost", "--live"] {
        said.assert_refused(part);
    }
    world.probatum(&live(&url, &["--max-cost", "1"])).assert_refused("price");
    assert!(server.requests().is_empty());
}

#[test]
fn the_cost_limit_bounds_the_whole_evaluation_whose_reports_lie_in_its_fixture() {
    let scenario = json!({ "fixture": "..", "repetitions": 5, "graders": graded_by(&json!([{ "type": "file", "path": "evals/scenarios.yaml", "exists": false }]))["graders"] });
    let (world, server, url) = with_model([scenario], vec![done().with_usage(1_000_000, 0); 20]);
    let world = world.configured("provider: {id: mock, price: {input: 1, output: 1}}");
    let evaluate = |flags: &[&str]| {
        let mut command = world
            .command(&live(&url, &[&["--json", "--html", "r.html", "--max-cost"], flags].concat()));
        command
            .stdout(std::fs::File::create(world.path("r.json")).unwrap())
            .stderr(Stdio::null())
            .status()
            .unwrap();
        let report: serde_json::Value = serde_json::from_str(&world.read("r.json")).unwrap();
        assert_eq!(report["tokens"].as_f64().unwrap() / 1e6, report["cost_usd"]);
        json!([counts(&report), report["not_made"], report["cost_usd"], server.requests().len()])
    };
    assert_eq!(evaluate(&["2.5"]), json!([[5, 2, 3], 3, 3.0, 3]));
    assert_eq!(evaluate(&["2.5"]), json!([[5, 2, 3], 3, 3.0, 3]));
    assert_eq!(evaluate(&["1.5", "--fresh"]), json!([[5, 1, 4], 4, 2.0, 5]));
    assert_eq!(evaluate(&["6"]), json!([[5, 5, 0], 0, 6.0, 9]));
}

#[test]
fn an_agent_that_was_changed_is_evaluated_anew_and_gets_no_link_to_the_users_files() {
    let world = suite(&runs("true"), [repeated(2)]);
    let (first, gate) = (world.path("../first"), world.path("../gate"));
    world.write(
        "agent",
        format!("#!/bin/sh\nmkdir {} && exit 1\ncat {}\n", first.display(), gate.display()),
    );
    world.shell("chmod +x agent; mkfifo ../gate");
    let evaluate = ["eval", "--agent-command", "./agent"];
    let mut child = world.command(&evaluate).stderr(Stdio::null()).spawn().unwrap();
    let _held = world.hold("../gate");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait().unwrap();
    world.write("agent", "#!/bin/sh\n");
    assert_eq!(counts(&world.json(&evaluate, 0)), [2, 2, 0]);

    world.shell("ln -s ../evals fixture/shared");
    world.probatum(&evaluate).assert_refused("through the link");
}

#[test]
fn another_agent_is_graded_by_its_result_and_never_by_its_steps() {
    let by_result = json!([{ "type": "file", "path": "made", "equals": "a b; $x" }, { "type": "diff", "maxChangedFiles": 1 }, { "type": "response", "equals": "Done" }]);
    let by_steps = json!([{ "type": "trajectory", "forbiddenTools": ["bash"] }, { "type": "state", "maxTurns": 9 }]);
    let scenarios = [by_result, by_steps]
        .map(|graders| json!({ "input": "a b; $x", "graders": graded_by(&graders)["graders"] }));
    let world = suite(&runs("true"), scenarios);
    world.write(
        "agent",
        "#!/bin/sh\nprintf %s \"$1\" > made; echo working >&2; echo Done; exit ${2:-0}\n",
    );
    world.chmod("agent", 0o755);
    let report = world.json(&["eval", "--agent-command", "./agent"], 1);
    assert_eq!(
        (counts(&report), &report["provider"], &report["turns"]),
        ([2, 1, 0], &json!("wrap"), &json!(null))
    );
    let grades = &report["scenarios"][1]["results"][0]["graders"];
    assert_eq!([&grades[1]["status"], &grades[2]["status"]], ["unsupported"; 2]);
    let report = world.json(&["eval", "--agent-command", "./agent {{prompt}} 1"], 1);
    assert_eq!((counts(&report), &report["said_done"]), ([2, 0, 2], &json!(0)));
    assert_has(&report["scenarios"][0]["results"][0]["error"], "exit code 1. working");
    world.probatum(&["eval", "--agent-command", "no-such-agent"]).assert_refused("does not exist");
}
