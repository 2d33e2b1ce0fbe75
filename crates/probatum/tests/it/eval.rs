//! `probatum eval`, with a simulated model.

#[cfg(feature = "temporal")]
mod cluster;
mod coding;
mod graders;
mod reports;
mod running;

use serde_json::{Value, json};

use crate::world::*;

const CONFIG: &str = "provider: {id: scripted}\npermissions: {mode: full}\n";

/// A project whose scenarios all play `turns`, on a copy of its `fixture` folder.
fn suite(turns: &Value, scenarios: impl IntoIterator<Item = Value>) -> World {
    let world = World::with(&[("fixture/keep.txt", "keep\n")]).configured(CONFIG);
    world.write("evals/script.yaml", json!({ "turns": turns }).to_string());
    let complete = |(number, own): (usize, Value)| {
        let mut scenario = json!({ "id": format!("s{number}"), "input": "go", "fixture": "../fixture", "script": "script.yaml" });
        scenario.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        scenario
    };
    let scenarios: Vec<_> = scenarios.into_iter().enumerate().map(complete).collect();
    world.write(
        "evals/scenarios.yaml",
        json!({ "schemaVersion": 2, "scenarios": scenarios }).to_string(),
    );
    world
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({ "calls": [{ "tool": tool, "arguments": arguments }] })
}

fn runs(command: &str) -> Value {
    json!([call("bash", json!({ "command": command })), { "text": "Done." }])
}

fn graded_by(graders: &Value) -> Value {
    let outcome = [json!({ "type": "outcome" })].into_iter();
    json!({ "graders": outcome.chain(graders.as_array().unwrap().clone()).collect::<Vec<_>>() })
}

fn repeated(times: u32) -> Value {
    json!({ "repetitions": times, "graders": [{ "type": "outcome" }] })
}

fn counts(report: &Value) -> [u64; 3] {
    ["attempts", "passed", "errors"].map(|figure| report[figure].as_u64().unwrap())
}

#[test]
#[cfg(not(feature = "temporal"))]
fn without_temporal_its_flags_say_how_to_get_it() {
    for command in ["eval", "eval-worker"] {
        let said = World::new().probatum(&[command, "--temporal", "unused", "--store", "unused"]);
        said.assert_refused("--features temporal");
    }
}
