//! The built-in drivers, and drivers that misbehave.

use std::process::Stdio;

use probatum_testkit::{Answer, Api, ModelServer};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use super::{CASES, MISSING, ONCE, STALE, assert_judged};
use crate::world::{KEY, World, assert_has, assert_lacks, done};

fn simulated(candidate: &str) -> Value {
    let world = World::new();
    let args = [
        "bench",
        "--driver",
        "builtin:simulated",
        "--strict",
        "--pairs",
        "1",
        "--candidate",
        candidate,
        "--case-id",
    ];
    let report = world.json(&[&args[..], &CASES].concat(), 0);
    assert_eq!(
        (report["samples"].as_array().unwrap().len(), &report["simulated"]),
        (12, &json!(true))
    );
    world.assert_no_sample_is_left();
    assert!(!world.has("../state"));
    report
}

#[test]
fn the_simulated_driver_passes_all_six_cases_directly_and_in_code_mode() {
    let report = simulated("code_mode");
    let of_mixed = |lane: &str| {
        let mut lanes = report["lanes"].as_array().unwrap().iter();
        let found = lanes.find(|it| it["case_id"] == CASES[0] && it["lane"] == lane).unwrap();
        json!([found["calls"], found["nested_calls"]])
    };
    assert_eq!([of_mixed("direct"), of_mixed("code_mode")], [json!([5, 0]), json!([2, 4])]);
    // The report can be shared: it names no path, and quotes no call.
    for private in ["probatum-bench-", "sorted/", "SENTINEL", "import "] {
        assert_lacks(&report, private);
    }
}

#[test]
fn the_simulated_driver_passes_all_six_cases_in_the_hosts_lane() {
    simulated("host_code_mode");
}

#[test]
fn the_example_driver_passes() {
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/bench-driver.py");
    let world = World::new();
    std::os::unix::fs::symlink(world.binary(), world.path("../bin/probatum")).unwrap();
    let args =
        ["bench", "--driver", driver, "--strict", "--pairs", "1", "--case-id", CASES[2], MISSING];
    assert_eq!(world.json(&args, 0)["simulated"], false);
}

/// A host shows its model the results as MCP gives them.
fn json_results(request: &probatum_testkit::ReceivedRequest) -> Vec<Value> {
    request.tool_results().iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

#[test]
fn a_model_plays_the_host() {
    let server = ModelServer::with(Api::OpenaiCompletions, |request| {
        let results = json_results(request);
        let call = |tool, mut arguments: Value| {
            arguments["session_id"] = results[1]["session_id"].clone();
            Answer::call(tool, arguments)
        };
        match results.len() {
            0 => Answer::call("list_projects", json!({})),
            1 => {
                let project = &results[0]["projects"][0];
                let selector = json!({ "instruction": "edit", "client_id": project["client_id"], "path": project["path"] });
                Answer::call("work_on_project", selector)
            }
            2 => call("bash", json!({ "command": "echo key=${MOCK_LOGIN:-absent} $TZ" })),
            3 | 5 => call("read", json!({ "path": "stale.txt" })),
            4 | 6 => call(
                "edit",
                json!({ "path": "stale.txt", "old_text": "before", "new_text": "after" }),
            ),
            _ => done(),
        }
    });
    let world = World::new()
        .var("MOCK_LOGIN", KEY)
        .configured("provider: {id: mock, apiKeyEnv: MOCK_LOGIN}");
    let model =
        ["--driver", "builtin:model", "--model", "mock/model", "--base-url", &server.base_url()];
    let matrix = ["--strict", "--pairs", "1", "--candidate", "host_code_mode", "--case-id", STALE];
    let report = world.json(&[&["bench"], &model[..], &matrix].concat(), 1);
    assert_judged(&report["samples"][0], "pass", "");
    assert_judged(&report["samples"][1], "unsupported", "");
    assert_eq!(report["driver"], "builtin:model mock/model");
    let last = server.requests().pop().unwrap();
    assert_eq!(json_results(&last)[2]["stdout"], "key=absent UTC\n");
    assert_has(&last.body, "Call work_on_project first");
    assert_lacks(&last.body, "\"name\":\"run_code\"");
}

/// Does the simplest case right, by way of the example.
fn honest_then(rest: &str) -> (World, String) {
    let world = World::new();
    std::os::unix::fs::symlink(world.binary(), world.path("../bin/probatum")).unwrap();
    (
        world,
        format!(
            "#!/bin/sh\n{}/../../examples/bench-driver.py\n{rest}\n",
            env!("CARGO_MANIFEST_DIR")
        ),
    )
}

#[track_caller]
fn assert_gone(world: &World) {
    let pid = Pid::from_raw(world.read("pid").trim().parse().unwrap()).unwrap();
    assert!(test_kill_process(pid).is_err());
}

#[test]
fn a_driver_that_misbehaves_costs_its_own_sample() {
    for (fault, misdeed) in [
        ("crashed", "kill -SEGV $$"),
        ("no_result", "rm $PROBATUM_BENCH_DRIVER_RESULT"),
        ("bad_result", "echo '{\"status\":\"great\"}' >$PROBATUM_BENCH_DRIVER_RESULT"),
        ("bad_result", "rm $PROBATUM_BENCH_DRIVER_RESULT; mkfifo $PROBATUM_BENCH_DRIVER_RESULT"),
        ("left_processes", "setsid sleep 300 & echo $! >pid"),
    ] {
        let (world, script) =
            honest_then(&format!("[ $PROBATUM_BENCH_LANE = code_mode ] && exit 0\n{misdeed}"));
        world.driver(&script);
        let report = world
            .json(&["bench", "--driver", "../driver", "--pairs", "1", "--case-id", MISSING], 0);
        assert_judged(&report["samples"][0], "fail", &format!("driver {fault}"));
        assert_judged(&report["samples"][1], "pass", "");
        world.assert_no_sample_is_left();
        if world.has("pid") {
            assert_gone(&world);
        }
    }
}

#[test]
fn a_driver_that_cannot_start_says_why() {
    let world = World::new();
    world.driver("#!/no/such/shell\n");
    let said =
        world.probatum(&[&["bench", "--driver", "../driver", "--case-id", MISSING], ONCE].concat());
    assert_has(&said.err, "the interpreter that it names is missing");
    assert_has(&said.err, "the driver exited with 126");
}

#[test]
fn without_a_parser_no_script_is_proven() {
    let world = World::new();
    let script = "#!/bin/sh\n[ \"$1\" = -I ] || exec /usr/bin/python3 \"$@\"\n";
    world.write("../python3.txt", script);
    world.shell("install -m 755 ../python3.txt ../bin/python3");
    let args = ["bench", "--driver", "builtin:simulated", "--case-id", CASES[1]];
    let report = world.json(&[&args, ONCE].concat(), 0);
    assert_judged(&report["samples"][0], "partial", "evidence unparsed_script");
}

#[test]
fn a_driver_that_hangs_is_ended() {
    let world = World::new();
    world.driver("#!/bin/sh\nexec sleep 300\n");
    let report = world.json(
        &[&["bench", "--driver", "../driver", "--timeout", "0.1", "--case-id", STALE], ONCE]
            .concat(),
        0,
    );
    assert_judged(&report["samples"][0], "fail", "driver timed_out");
    world.assert_no_sample_is_left();
}

#[test]
fn an_interrupt_ends_the_driver_and_removes_the_sample() {
    let world = World::new();
    world.shell("mkfifo ready");
    world.driver("#!/bin/sh\ntrap '' TERM\nsetsid sleep 300 & echo $! >pid\nchmod 0 $PROBATUM_BENCH_TRACE_ROOT\necho >ready\nwait\n");
    let mut bench = world
        .command(&["bench", "--driver", "../driver", "--pairs", "5"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    world.read("ready");
    kill_process(Pid::from_child(&bench), Signal::INT).unwrap();
    assert_eq!(bench.wait().unwrap().code(), Some(130));
    assert_gone(&world);
    world.assert_no_sample_is_left();
}

#[test]
fn a_driver_is_started_by_its_path_as_it_is_and_what_it_prints_stays_text() {
    let (world, script) = honest_then(concat!(
        r#"printf '%s \033[2J\n' "$0"; r=$PROBATUM_BENCH_DRIVER_RESULT"#,
        "\n",
        r#"printf '\357\273\277%s\r\n\r\n' "$(cat $r)" >$r"#,
    ));
    world.driver(&script);
    world.shell("ln -s ../driver 'my $driver; x'");
    let said = world.probatum(
        &[&["bench", "--driver", "./my $driver; x", "--strict", "--case-id", MISSING], ONCE]
            .concat(),
    );
    assert_eq!(said.code, 0, "{said:?}");
    assert_has(&said.err, r"│ ./my $driver; x \u{1b}[2J");
    assert_has(&said.out, "1 of 1 sample passed");
}

#[test]
fn pairs_alternate_and_each_sample_has_its_own_roots() {
    let world = World::new();
    world.driver("#!/bin/sh\necho $PROBATUM_BENCH_LANE >>lanes\nstat -c '%a %n' $PROBATUM_BENCH_TRACE_ROOT $PROBATUM_BENCH_WORKSPACE >>roots\n");
    world.json(
        &["bench", "--driver", "../driver", "--pairs", "3", "--case-id", MISSING, MISSING],
        0,
    );
    assert_eq!(world.shell("xargs <lanes"), "direct code_mode code_mode direct direct code_mode\n");
    // Each lies under a temporary directory of its own.
    assert_eq!(
        world.shell("grep ^700 roots | grep -o 'probatum-bench-[^/]*' | sort -u | wc -l"),
        "12\n"
    );
}

#[test]
fn a_bad_request_runs_nothing() {
    let world = World::new();
    world.driver("#!/bin/sh\ntouch ran\n");
    for (args, cause) in [
        ("--pairs 1 --case-id missing_output", "there are: generic_mixed_files_conflict"),
        ("--case-id generic_missing_output", "nothing to sample"),
        ("--pairs 0", "--pairs"),
        ("--experiment tool_selection --samples 0", "--samples"),
        ("--experiment tool_selection", "--samples"),
        ("--pairs 1 --samples 1", "cannot be used with"),
        ("--pairs 1 --candidate direct", "host_code_mode"),
        ("--pairs 1 --strict", "--case-id"),
        ("--pairs 1 --model a/b", "builtin:model"),
    ] {
        world
            .probatum(&Vec::from_iter(
                ["bench", "--driver", "../driver"].into_iter().chain(args.split(' ')),
            ))
            .assert_refused(cause);
    }
    world
        .probatum(&["bench", "--driver", "../driver --flag", "--pairs", "1"])
        .assert_refused("No shell reads it");
    world.shell("git init -q ../tmp");
    world
        .probatum(&["bench", "--driver", "../driver", "--pairs", "1"])
        .assert_refused("set TMPDIR");
    assert!(!world.has("ran"));
}
