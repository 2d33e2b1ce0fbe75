//! Calls that a host sends together, without waiting for their results.

use serde_json::json;

use super::client::{INITIALIZED, STATELESS, ok};
use crate::world::{FULL, World};

#[test]
fn calls_that_are_sent_together_begin_in_the_order_of_their_arrival() {
    for version in [INITIALIZED, STATELESS] {
        let world = World::new();
        let mut host = world.unmet_host(FULL);
        host.greet(version, json!({}));
        host.begin();
        let pair = |number: u32| {
            let content = number.to_string();
            let write = host.start("write", json!({ "path": "f", "content": content }));
            (content, write, host.start("read", json!({ "path": "f" })))
        };
        for (content, write, read) in Vec::from_iter((0..24).map(pair)) {
            ok(host.result(write));
            assert_eq!(host.result(read)["content"], content);
        }
    }
}

#[test]
fn a_wait_holds_up_no_call_behind_it() {
    let world = World::with(&[("a", "")]);
    let mut host = world.session(FULL);
    let endings = [
        ("j1", "job_input", json!({ "job_id": "j1", "close": true }), "exited"),
        ("j2", "job_stop", json!({ "job_id": "j2" }), "stopped"),
    ];
    for (job, tool, arguments, state) in endings {
        host.start("bash", json!({ "command": "cat", "interactive": true, "wait_secs": 0 }));
        // Some models send a list as a string.
        let wait = host.start("job_wait", json!({ "job_ids": json!([job]).to_string() }));
        ok(host.read("a"));
        ok(host.call(tool, arguments));
        assert_eq!(ok(host.result(wait))["jobs"][0]["state"], state);
    }
    let calls = world.recorded("call_finished");
    assert_eq!(calls.iter().filter(|call| call["tool"] == "job_wait").count(), 2);
}
