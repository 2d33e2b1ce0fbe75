//! `eval --temporal`, against a real Temporal server. The submitter and each worker have a machine of their own.

mod refusals;
mod services;

use std::fs;

use probatum_testkit::{Answer, Api, ModelServer};
use rustix::process::Signal;
use serde_json::{Value, json};
use services::{Bucket, Cluster, Talker};

use super::{call, counts, graded_by, repeated, runs, suite};
use crate::world::*;

const KEYED: &str = "provider: {id: mock, apiKeyEnv: MOCK_KEY, price: {input: 1, output: 1}}\npermissions: {mode: full}";

/// A project for a model that is called over HTTP, with a key that only the workers have.
fn project(scenarios: impl IntoIterator<Item = Value>) -> World {
    suite(&runs("true"), scenarios).configured(KEYED)
}

fn live<'a>(url: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["--live", "--model", "mock/model", "--base-url", url], more].concat()
}

fn results(report: &Value) -> impl Iterator<Item = &Value> {
    let scenarios = report["scenarios"].as_array().unwrap().iter();
    scenarios.flat_map(|scenario| scenario["results"].as_array().unwrap())
}

/// Without what differs between any two evaluations.
fn essence(mut report: Value) -> Value {
    match &mut report {
        Value::Object(fields) => {
            for passing in ["started", "finished", "duration_ms", "run_id", "worker", "proof"] {
                fields.remove(passing);
            }
            fields.values_mut().for_each(|value| *value = essence(value.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|value| *value = essence(value.take())),
        // Sums differ in their last digits with the order of their terms.
        Value::Number(number) => return format!("{:.9}", number.as_f64().unwrap()).into(),
        _ => {}
    }
    report
}

#[test]
fn with_a_worker_killed_every_attempt_counts_once_and_the_report_is_the_local_one() {
    let scenario = |input: &str, text: &str| {
        let graders = json!([{ "type": "file", "path": "made", "equals": text }]);
        json!({ "input": input, "repetitions": 3, "graders": graded_by(&graders)["graders"] })
    };
    let world = project([scenario("telltale-input", "x"), scenario("another", "never")]);
    // The fourth request is the last of the second attempt, whose copy is no longer fresh by then.
    let model = ModelServer::with(Api::OpenaiCompletions, |request| match request.index {
        3 => Answer::stall(),
        _ if request.tool_results().is_empty() => bash("printf x >> made"),
        _ => done(),
    });
    let (cluster, url) = (Cluster::start(), model.base_url());
    let mut doomed = cluster.worker(&[]);
    let submitter = cluster.submit(&world, &live(&url, &["--html", "../report.html"]));
    model.wait_for_requests(4);
    let survivor = cluster.worker(&[]);
    doomed.process.end(Signal::KILL);
    let (report, said) = submitter.report(1);

    assert_eq!(counts(&report), [6, 3, 0]);
    assert_eq!(model.requests().len(), 2 * 6 + 2, "only the lost attempt is made again");
    let made_by = |name: &str| results(&report).filter(|it| it["worker"] == name).count();
    assert_eq!([made_by(&doomed.name), made_by(&survivor.name)], [1, 5]);
    let object = |hash: &str| cluster.directory().join("objects").join(hash);
    for attempt in results(&report) {
        let proof = object(attempt["proof"].as_str().unwrap());
        let verified = world.json(&["verify", proof.to_str().unwrap()], 2);
        assert_eq!(verified["summary"]["run_id"], attempt["run_id"]);
    }
    let kept = fs::read(object(said.trim_end().rsplit('/').next().unwrap())).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&kept).unwrap(), report);
    assert_has(fs::read_to_string(world.project.join("../report.html")).unwrap(), "printf x");

    let histories = cluster.histories();
    assert_has(&histories, "position");
    ["telltale-input", "printf", KEY].iter().for_each(|private| assert_lacks(&histories, private));
    world.shell(&format!("! grep -r {KEY} {}", cluster.directory().display()));

    let local = world.var("MOCK_KEY", KEY).json(&[&["eval"], &live(&url, &[])[..]].concat(), 1);
    // The lost attempt's first reply was paid for.
    assert_eq!((&report["tokens"], &local["tokens"]), (&json!(13 * 15), &json!(12 * 15)));
    let unbilled = |mut report: Value| {
        (report["tokens"], report["cost_usd"]) = (Value::Null, Value::Null);
        essence(report)
    };
    assert_eq!(unbilled(report), unbilled(local));

    drop(cluster.worker_on(doomed.world.clone(), &[]));
    assert_lacks(doomed.world.shell("ls ../tmp"), "eval");
}

#[test]
fn workers_need_nothing_of_a_submitter_that_has_left_and_it_can_attach_from_elsewhere() {
    let sound = "test -x tool && test -k sticky && test $(readlink link) = .//keep.txt && test -e set-up && test tool -ot keep.txt";
    let turns = json!([
        call("skill", json!({ "name": "tidy" })),
        call("bash", json!({ "command": sound })),
        { "text": "Done." },
    ]);
    let graders = graded_by(&json!([{ "type": "state", "maxToolFailures": 0 }]));
    let first = json!({ "setup": "touch set-up", "graders": graders["graders"] });
    // More than one batch.
    let many =
        json!({ "script": "short.yaml", "repetitions": 60, "graders": [{ "type": "outcome" }] });
    let mut world = suite(&turns, [first, many]);
    world.write("evals/short.yaml", "turns: [{text: Done.}]");
    world.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nBe tidy.");
    world.write("evals/config.yaml", "agents: {main: {skills: [../skills/tidy]}}");
    world.shell("cd fixture; touch -d 2020-01-01 tool; chmod +x tool; ln -s .//keep.txt link; mkdir -m 1777 sticky");
    let (cluster, flags) = (Cluster::start(), ["--config", "evals/config.yaml"]);
    let mut submitter = cluster.submit(&world, &flags);
    let workflow = submitter.wait_for("The workflow is");
    submitter.wait_for("Waiting for a `probatum eval-worker`");
    assert_eq!(submitter.end(Signal::HUP), Some(130));
    submitter.wait_for("the workers go on");

    fs::rename(&world.project, world.path("../moved")).unwrap();
    world.project = world.path("../moved");
    let mut submitter = cluster.submit(&world, &flags);
    assert_eq!(submitter.wait_for("The workflow is"), workflow);
    let _worker = cluster.worker(&["--jobs", "2"]);
    assert_eq!(counts(&submitter.report(0).0), [61, 61, 0]);

    let mut again = cluster.submit(&world, &flags);
    assert_ne!(again.wait_for("The workflow is"), workflow, "a finished evaluation starts anew");
}

#[test]
fn ctrl_c_reaches_every_worker_and_the_same_command_goes_on() {
    let answers = [done(), Answer::stall(), Answer::stall(), Answer::stall(), Answer::stall()];
    let model = serve(answers.into_iter().chain(vec![done(); 3]));
    let (world, cluster, url) = (project([repeated(4)]), Cluster::start(), model.base_url());
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    // Each stall holds a worker until it is told to stop, so a round gets its requests only after that.
    for requests in [3, 5] {
        let mut submitter = cluster.submit(&world, &live(&url, &[]));
        model.wait_for_requests(requests);
        submitter.wait_for("The workflow is");
        cluster.evaluate(&world, &live(&url, &["--max-cost", "9"])).assert_refused("no --max-cost");
        assert_eq!(submitter.end(Signal::INT), Some(130));
    }
    let (report, said) = cluster.submit(&world, &live(&url, &[])).report(0);
    assert_has(said, "1 of 4 attempts are made");
    assert_eq!((counts(&report), model.requests().len()), ([4, 4, 0], 8));
}

#[test]
fn the_cost_limit_is_of_all_workers_together_and_stops_them_all() {
    let dollar = || done().with_usage(1_000_000, 0);
    let model = serve([Answer::stall()].into_iter().chain(vec![dollar(); 20]));
    let (world, cluster, url) = (project([repeated(5)]), Cluster::start(), model.base_url());
    let evaluate = |flags: &[&str], code| {
        let (report, _) = cluster.submit(&world, &live(&url, flags)).report(code);
        json!([counts(&report), report["not_made"], report["cost_usd"], model.requests().len()])
    };
    let [mut one, mut other] = [cluster.worker(&[]), cluster.worker(&[])];
    assert_eq!(evaluate(&["--max-cost", "2.5"], 1), json!([[5, 2, 3], 3, 3.0, 4]));
    one.wait_for("cut_short");
    other.wait_for("cut_short");
    drop([one, other]);

    let _newcomer = cluster.worker(&[]);
    assert_eq!(evaluate(&["--max-cost", "2.5"], 1), json!([[5, 2, 3], 3, 3.0, 4]));
    assert_eq!(evaluate(&["--max-cost", "1.5", "--fresh"], 1), json!([[5, 1, 4], 4, 2.0, 6]));
    assert_eq!(evaluate(&["--max-cost", "6"], 0), json!([[5, 5, 0], 0, 6.0, 10]));
}

#[test]
fn a_worker_that_is_stopped_hands_its_attempt_on_and_one_that_is_lost_three_times_is_an_error() {
    let model = serve(vec![Answer::stall(); 4]);
    let (world, cluster, url) = (project([repeated(1)]), Cluster::start(), model.base_url());
    let submitter = cluster.submit(&world, &live(&url, &[]));
    let ends = [(Signal::KILL, 1), (Signal::TERM, 2), (Signal::KILL, 2), (Signal::KILL, 3)];
    for (request, (signal, loss)) in (1..).zip(ends) {
        let mut worker = cluster.worker(&[]);
        model.wait_for_requests(request);
        cluster.wait_for_heartbeat(loss);
        assert_eq!(worker.process.end(signal), (signal == Signal::TERM).then_some(0));
    }
    let _worker = cluster.worker(&[]);
    let (report, _) = submitter.report(1);
    assert_eq!((counts(&report), model.requests().len()), ([1, 0, 1], 4));
    assert_eq!(report["scenarios"][0]["results"][0]["error"], "its worker was lost 3 times");
}

#[test]
fn a_grade_outlasts_an_outage_of_the_store() {
    let (cluster, world) =
        (Cluster::start(), project([graded_by(&json!([{ "type": "file", "path": "absent" }]))]));
    let (store, away) = (cluster.directory(), world.path("../away"));
    // A reply that costs nothing needs no store, so the outage is first met with the grade in hand.
    let model = ModelServer::with(Api::OpenaiCompletions, {
        let (store, away) = (store.clone(), away.clone());
        move |_| {
            fs::rename(&store, &away).and_then(|()| fs::write(&store, "")).unwrap();
            done().with_usage(0, 0)
        }
    });
    let mut worker = cluster.worker(&[]);
    let submitter = cluster.submit(&world, &live(&model.base_url(), &[]));
    assert_has(worker.wait_for("trouble"), "cannot be used");
    fs::remove_file(&store).and_then(|()| fs::rename(&away, &store)).unwrap();
    assert_eq!((counts(&submitter.report(1).0), model.requests().len()), ([1, 0, 0], 1));
}

#[test]
fn an_s3_store_carries_a_large_fixture_the_bills_and_the_results() {
    let mut scenario =
        graded_by(&json!([{ "type": "command", "command": "sha256sum", "args": ["-c", "sums"] }]));
    scenario["repetitions"] = 3.into();
    let (world, model) = (project([scenario]), serve(vec![done().with_usage(1_000_000, 0); 3]));
    // It is sent in parts.
    world.shell("cd fixture; head -c 12M /dev/urandom > large; sha256sum large > sums");
    let (bucket, url) = (Bucket::start(), model.base_url());
    let mut cluster = Cluster::start().storing_in(&bucket);
    let _workers = [cluster.worker(&[]), cluster.worker(&[])];
    let (report, said) = cluster.submit(&world, &live(&url, &["--max-cost", "5"])).report(0);
    assert_eq!((counts(&report), &report["cost_usd"]), ([3, 3, 0], &json!(3.0)));
    assert_has(said, "s3://evals/team/objects/");

    cluster.env.insert("AWS_SECRET_ACCESS_KEY", "another-dummy-secret".to_owned());
    cluster.evaluate(&world, &live(&url, &[])).assert_refused("SignatureDoesNotMatch");
    drop(bucket);
    cluster.evaluate(&world, &live(&url, &[])).assert_refused("the store s3://evals/team cannot");
}

#[test]
fn a_server_is_reached_over_tls_with_an_api_key() {
    let (world, mut cluster) = (suite(&runs("true"), [repeated(1)]), Cluster::start());
    let _proxy: Talker = cluster.put_behind_tls("dummy-temporal-key");
    let _worker = cluster.worker(&[]);
    assert_eq!(counts(&cluster.submit(&world, &[]).report(0).0), [1, 1, 0]);

    cluster.env.insert("TEMPORAL_API_KEY", "another-dummy-key".to_owned());
    cluster.evaluate(&world, &[]).assert_refused("the key is wrong");
    cluster.env.remove("TEMPORAL_TLS_SERVER_CA_CERT_PATH");
    cluster.evaluate(&world, &[]).assert_refused("certificate");
}
