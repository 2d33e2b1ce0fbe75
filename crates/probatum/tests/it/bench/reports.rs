//! Saved reports, and what `--strict` makes of them.

use serde_json::{Value, json};

use super::{CSV, MISSING};
use crate::world::{World, assert_has};

/// Written by version 0.1.0. It must stay readable.
const SAVED: &str = include_str!("../../reports/bench-0.1.0.json");
const STRICT: [&str; 8] =
    ["bench", "--from", "report.json", "--strict", "--pairs", "1", "--case-id", MISSING];

fn changed(change: impl FnOnce(&mut Value)) -> World {
    let mut report = serde_json::from_str(SAVED).unwrap();
    change(&mut report);
    World::with(&[("report.json", &report.to_string())])
}

#[test]
fn a_saved_report_is_judged_again_however_it_was_saved() {
    let world =
        World::with(&[("report.json", &format!("\u{feff}{}\r\n", SAVED.replace('\n', "\r\n")))]);
    assert_eq!(world.json(&STRICT, 0)["strict_passed"], true);
    assert_has(world.probatum(&STRICT[..3]).out, "simulated: no real model chose these calls");
}

#[test]
fn an_older_proof_is_read_and_earns_no_pass() {
    let older = json!({ "version": 0, "checks": { "calls_counted": true } });
    for world in [
        changed(|report| report["samples"][0]["proof"]["version"] = 0.into()),
        changed(|report| report["samples"][0]["proof"] = older.clone()),
    ] {
        let report = world.json(&STRICT, 1);
        assert_eq!(
            (&report["samples"][0]["status"], &report["samples"][0]["proof"]["version"]),
            (&json!("partial"), &json!(0))
        );
        let said = world.probatum(&STRICT[..3]);
        assert_eq!(said.code, 0);
        assert_has(said.out, "the proof is of another version");
    }
}

#[test]
fn a_status_counts_only_if_its_parts_bear_it_out() {
    let other = json!("0".repeat(64));
    for (part, value) in [
        ("/driver/status", json!("partial")),
        ("/driver/status", json!("unsupported")),
        ("/oracle/status", json!("fail")),
        ("/oracle/fixture_identity", other.clone()),
        ("/proof/fixture_identity", other.clone()),
        ("/proof/checks", json!([])),
        ("/proof/checks/3/status", json!("partial")),
        ("/observed/lane", json!("direct")),
        ("/case_fingerprint", other),
    ] {
        let world = changed(|report| *report["samples"][1].pointer_mut(part).unwrap() = value);
        assert_ne!(world.json(&STRICT, 1)["samples"][1]["status"], "pass", "{part}");
    }
}

#[test]
fn strict_takes_exactly_the_requested_matrix() {
    let samples = |change: fn(&mut Vec<Value>)| {
        changed(|report| change(report["samples"].as_array_mut().unwrap()))
    };
    for world in [
        changed(|report| report["target"] = "another".into()),
        changed(|report| report["manifest_version"] = 0.into()),
        samples(|all| all.clear()),
        samples(|all| all.truncate(1)),
        samples(|all| all.push(all[0].clone())),
        samples(|all| {
            all[1] = all[0].clone();
            all[1]["lane"] = "code_mode".into();
        }),
    ] {
        let said = world.probatum(&STRICT);
        assert_eq!(said.code, 1);
        assert_has(said.out, "not exactly the requested ones");
    }
    let world = changed(|_| ());
    world.json(&[&STRICT[..], &[CSV]].concat(), 1);
    world.json(&[&STRICT[..], &["--candidate", "host_code_mode"]].concat(), 1);
}

#[test]
fn what_is_no_report_is_refused() {
    changed(|report| report["report_version"] = 2.into())
        .probatum(&STRICT)
        .assert_refused("a newer version");
    changed(|report| report["samples"] = 1.into())
        .probatum(&STRICT)
        .assert_refused("is no report of `probatum bench");
}
