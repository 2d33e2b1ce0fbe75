//! The official conformance suite, in the scenarios that need no fixture of its own.

use std::fs;

use serde_json::Value;

use super::{INITIALIZED, NODE, STATELESS, TOKEN, installed, script};
use crate::world::{Said, World};

/// Each with the checks in it that ask for a fixture tool, or for prompts or resources, which are not offered.
const SCENARIOS: [(&str, &str, &[&str]); 12] = [
    (INITIALIZED, "server-initialize", &[]),
    (INITIALIZED, "server-session-lifecycle", &[]),
    (INITIALIZED, "ping", &[]),
    (INITIALIZED, "tools-list", &[]),
    (INITIALIZED, "server-sse-multiple-streams", &[]),
    (INITIALIZED, "dns-rebinding-protection", &[]),
    (STATELESS, "tools-list", &[]),
    (STATELESS, "server-sse-multiple-streams", &[]),
    (STATELESS, "dns-rebinding-protection", &[]),
    (STATELESS, "http-header-validation", &[]),
    (
        STATELESS,
        "server-stateless",
        &["sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"],
    ),
    (
        STATELESS,
        "caching",
        &[
            "sep-2549-prompts-list-caching-hints",
            "sep-2549-resources-list-caching-hints",
            "sep-2549-resources-templates-list-caching-hints",
        ],
    ),
];

#[test]
fn the_conformance_suite_passes_where_it_needs_no_fixture() {
    let world = World::new().var("PROBATUM_TOKEN", TOKEN);
    let (server, sign_in) = (world.server(&[]), script(&world, "sign-in.mjs"));
    for (version, scenario, excused) in SCENARIOS {
        let results = world.path(&format!("../{version}-{scenario}"));
        let mut suite = world.program(installed(NODE));
        suite.arg("--import").arg(&sign_in).arg(installed("node_modules/.bin/conformance"));
        suite.args([
            "server",
            "--url",
            &server.url,
            "--scenario",
            scenario,
            "--spec-version",
            version,
        ]);
        let said = Said::from(suite.arg("--output-dir").arg(&results).output().unwrap());

        let results = fs::read_dir(results)
            .unwrap_or_else(|_| panic!("{said:?}"))
            .next()
            .unwrap()
            .unwrap()
            .path();
        let checks: Vec<Value> =
            serde_json::from_slice(&fs::read(results.join("checks.json")).unwrap()).unwrap();
        let with = |status: &str| {
            Vec::from_iter(
                checks
                    .iter()
                    .filter(|check| check["status"] == status)
                    .map(|check| check["id"].as_str().unwrap()),
            )
        };
        assert_eq!([with("FAILURE"), with("WARNING")].concat(), excused, "{}", said.out);
        assert!(!with("SUCCESS").is_empty(), "{}", said.out);
    }
}
