//! What cannot work is named, and costs no attempt.

use std::fs;
use std::net::TcpListener;
use std::rc::Rc;

use rustix::process::Signal;
use serde_json::json;

use super::services::Cluster;
use super::{live, project};
use crate::eval::{CONFIG, counts, graded_by, repeated, runs, suite};
use crate::world::*;

#[track_caller]
fn assert_halted(said: &Said, cause: &str) {
    assert_eq!((said.code, said.out.as_str()), (1, ""), "{said:?}");
    assert_has(&said.err, cause);
}

#[test]
fn a_server_or_a_store_that_cannot_be_used_is_named() {
    let (world, mut cluster) = (suite(&runs("true"), [repeated(1)]), Cluster::start());
    let assert_both_refuse = |cluster: &Cluster, cause: &str| {
        for command in ["eval", "eval-worker"] {
            let mut command = cluster.command(&world, world.binary().as_ref(), &[command]);
            let said = Said::from(command.output().unwrap());
            said.assert_refused(cause);
            assert_lacks(&said.err, "hunter2");
        }
    };
    let file = |path: &str| format!("file://{}", world.path(path).display());
    world.write("../later/probatum-store", "2");
    let usable = cluster.store.clone();
    for (store, cause) in [
        ("shared/store".to_owned(), "file:///DIRECTORY or s3://BUCKET"),
        ("file://shared/store".to_owned(), "file:///DIRECTORY or s3://BUCKET"),
        ("s3://me:hunter2@bucket".to_owned(), "with no key in it"),
        (file("../unmounted/store"), "No such file"),
        (file("../later"), "another version of Probatum"),
    ] {
        cluster.store = store;
        assert_both_refuse(&cluster, cause);
    }
    cluster.store = file("fixture/store");
    cluster.evaluate(&world, &[]).assert_refused("lies in a fixture");
    assert!(!world.has("fixture/store"));

    cluster.store = usable;
    cluster.env.insert("TEMPORAL_NAMESPACE", "nowhere".to_owned());
    assert_both_refuse(&cluster, "nowhere");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    cluster.address = listener.local_addr().unwrap().to_string();
    drop(listener);
    assert_both_refuse(&cluster, &format!("the Temporal server at {} cannot", cluster.address));
    world.probatum(&["eval", "--temporal", &cluster.address]).assert_refused("--store");
}

#[test]
fn a_worker_of_another_version_is_named_and_given_nothing() {
    let (world, cluster) = (suite(&runs("true"), [repeated(2)]), Cluster::start());
    let queue = concat!("probatum-eval-", env!("CARGO_PKG_VERSION"));
    let other = queue.replace(|c: char| c.is_ascii_digit(), "9");
    let (binary, copy) = (world.binary(), world.path("../bin/other"));
    let (binary, copy_name) = (std::path::Path::new(&binary).display(), copy.display());
    world.shell(&format!(
        "LC_ALL=C sed 's/{queue}/{other}/g' {binary} > {copy_name}; chmod +x {copy_name}"
    ));

    let mut submitter = cluster.submit(&world, &[]);
    submitter.wait_for("Waiting for");
    let _stranger = cluster.worker_of(&copy, Rc::new(World::new()), &[]);
    assert_has(submitter.wait_for("error"), "the workers are of 9.9.9");

    let mut worker = cluster.worker(&[]);
    (0..2).for_each(|_| drop(worker.wait_for("attempt")));
    let (report, _) = cluster.submit(&world, &[]).report(0);
    assert_eq!(counts(&report), [2, 2, 0]);
    assert!(super::results(&report).all(|attempt| attempt["worker"] == worker.name));
}

#[test]
fn a_fixture_that_does_not_match_its_hash_stops_the_evaluation_until_it_is_sent_again() {
    let (world, cluster) = (suite(&runs("true"), [repeated(2)]), Cluster::start());
    let mut submitter = cluster.submit(&world, &[]);
    submitter.wait_for("The workflow is");
    let objects = fs::read_dir(cluster.directory().join("objects")).unwrap();
    let objects: Vec<_> = objects.map(|object| object.unwrap().path()).collect();
    let order =
        objects.iter().find_map(|path| serde_json::from_slice(&fs::read(path).unwrap()).ok());
    let order: serde_json::Value = order.unwrap();
    let fixture = order["fixtures"][0]["archive"].as_str().unwrap();
    fs::write(cluster.directory().join("objects").join(fixture), "altered").unwrap();

    let _worker = cluster.worker(&[]);
    assert_has(submitter.wait_for("error"), &format!("{fixture} does not match its hash"));
    assert_eq!(counts(&cluster.submit(&world, &[]).report(0).0), [2, 2, 0]);
}

#[test]
fn a_worker_without_the_key_or_with_another_store_stops_the_evaluation_and_fails_no_attempt() {
    let (world, model) = (project([repeated(2)]), serve([done(), done()]));
    let (mut cluster, url) = (Cluster::start(), model.base_url());
    let mut keyless = cluster.worker_on(Rc::new(World::new()), &[]);
    let said = cluster.evaluate(&world, &live(&url, &[]));
    ["MOCK_KEY", &keyless.name].iter().for_each(|cause| assert_halted(&said, cause));
    keyless.process.end(Signal::TERM);

    let elsewhere = format!("file://{}", world.path("../elsewhere").display());
    let shared = std::mem::replace(&mut cluster.store, elsewhere);
    let mut astray = cluster.worker(&[]);
    cluster.store = shared;
    assert_halted(&cluster.evaluate(&world, &live(&url, &[])), "the same --store");
    astray.process.end(Signal::TERM);

    let _worker = cluster.worker(&[]);
    assert_eq!(counts(&cluster.submit(&world, &live(&url, &[])).report(0).0), [2, 2, 0]);
}

#[test]
fn an_order_stays_in_the_sandbox_and_out_of_the_store_unless_the_worker_allows_more() {
    let mut cluster = Cluster::start();
    cluster.env.insert("AWS_SECRET_ACCESS_KEY", "dummy-secret-key".to_owned());
    let mark = cluster.directory().join("probatum-store");
    let pries = format!(
        "! cat {} && ! grep graders $(cat answers) && test -z \"$AWS_SECRET_ACCESS_KEY\"",
        mark.display()
    );
    let unnoticed = graded_by(&json!([{ "type": "state", "maxToolFailures": 0 }]));
    let world = suite(&runs(&pries), [unnoticed]);
    world.shell("realpath evals/scenarios.yaml > fixture/answers");
    let mut worker = cluster.worker(&[]);
    cluster.submit(&world, &[]).report(0);

    let wide =
        |more: &str| suite(&runs("true"), [repeated(1)]).configured(&format!("{CONFIG}{more}"));
    let agent = ["--agent-command", "true"];
    for (world, flags) in [
        (wide(""), &agent[..]),
        (wide("sandbox: {writable: [/srv]}"), &[]),
        (wide("mcp: {servers: {docs: {command: 'true'}}}"), &[]),
        (wide("").configured("provider: {id: scripted}\npermissions: {workspaceOnly: false}"), &[]),
    ] {
        assert_halted(&cluster.evaluate(&world, flags), "--allow-unconfined");
    }
    worker.process.end(Signal::TERM);
    let _worker = cluster.worker(&["--allow-unconfined"]);
    assert_eq!(cluster.submit(&wide(""), &agent).report(0).0["provider"], "wrap");
}

#[test]
fn a_workflow_that_someone_ends_is_no_report() {
    let (world, cluster) = (suite(&runs("true"), [repeated(1)]), Cluster::start());
    let mut submitter = cluster.submit(&world, &[]);
    let line = submitter.wait_for("The workflow is");
    let workflow = line.split([' ', '.']).find(|word| word.starts_with("probatum-eval-")).unwrap();
    cluster.temporal(&["workflow", "terminate", "--workflow-id", workflow]);
    assert_has(submitter.wait_for("error"), "someone has ended its workflow");
}

#[test]
fn a_submitter_that_loses_the_server_says_how_to_go_on() {
    let (world, mut cluster) = (suite(&runs("true"), [repeated(1)]), Cluster::start());
    let mut submitter = cluster.submit(&world, &[]);
    submitter.wait_for("Waiting for");
    cluster.server.end(Signal::KILL);
    let said = submitter.wait_for("error");
    assert_has(&said, &format!("the Temporal server at {} cannot be used", cluster.address));
    assert_has(&said, "the same command again to attach");
}
