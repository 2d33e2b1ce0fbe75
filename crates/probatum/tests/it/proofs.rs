//! Sealing a run, exporting its proof, and verifying that somewhere else.

mod checkouts;
mod forgeries;
mod seals;

use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::world::*;

const PROOF: &str = "../proof.json";
const CHECKED: &[&str] = &["--permission", "full", "--check", "grep -q good state"];
const SEED: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// A world with one proven run, exported to [`PROOF`].
fn proven(world: World) -> World {
    world.write("state", "bad");
    world.play(CHECKED, [bash("echo good > state"), done()]).assert_proven();
    export(&world);
    world
}

#[track_caller]
fn export(world: &World) {
    world.json(&["export", "last", "-o", PROOF], 0);
}

fn statement(world: &World) -> Value {
    let envelope: Value = serde_json::from_str(&world.read(PROOF)).unwrap();
    serde_json::from_slice(&STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap())
        .unwrap()
}

fn public_key(world: &World) -> String {
    world.probatum(&["key"]).out.trim().to_owned()
}

#[track_caller]
fn assert_fails(said: &Said, cause: &str) {
    assert_eq!(said.code, 1, "{said:?}");
    assert_has(format!("{}{}", said.out, said.err), cause);
}

#[test]
fn a_proof_verifies_where_there_is_no_state() {
    let world = proven(World::new());
    let (stranger, key) = (World::new(), public_key(&world));
    stranger.write("proof.json", world.read(PROOF));
    let said = stranger.probatum(&["verify", "proof.json"]);
    assert_eq!(said.code, 0, "{said:?}");
    assert_has(&said.out, "the signer was not checked");

    let report = stranger.json(&["verify", "proof.json", "--key", &key], 0);
    assert!(!stranger.has("../state"));
    assert_eq!((&report["signer"], &report["signer_checked"]), (&json!(key), &json!(true)));
    let (summary, check) = (&report["summary"], &report["summary"]["checks"][0]);
    assert_eq!((&check["ok_before"], &check["ok"]), (&json!(false), &json!(true)));
    assert_eq!((&summary["guard"], &summary["key_exposed"]), (&json!("holds"), &json!(false)));
    assert_eq!(world.json(&["verify", "last", "--key", &key], 0), report);

    let other = public_key(&stranger);
    assert_fails(&stranger.probatum(&["verify", "proof.json", "--key", &other]), "another key");
    stranger.probatum(&["verify", "proof.json", "--key", "abc"]).assert_refused("64 hexadecimal");
    stranger.probatum(&["verify", "absent.json"]).assert_refused("cannot read absent.json");
}

#[test]
fn a_refuted_run_is_intact_and_not_proven() {
    let world = World::with(&[("state", "bad")]).configured("runtime: {maxRepairs: 0}");
    world.play(&[CHECKED, &["--allow-test-changes"]].concat(), [done()]).assert_refuted();
    export(&world);
    let said = world.probatum(&["verify", PROOF]);
    assert_eq!(said.code, 2, "{said:?}");
    for part in ["the verdict is refuted", "failed on the final files", "allow_test_changes"] {
        assert_has(&said.out, part);
    }
}

#[test]
fn a_proof_holds_the_stored_events_and_no_body_or_secret() {
    let world = World::new().var("PROBATUM_SIGNING_KEY", SEED).var("SHOP_TOKEN", "hunter2-hunter2");
    let calls = [write("state", "good, said the body"), bash("env; : hunter2-hunter2"), done()];
    let played = world.play(CHECKED, calls);
    played.assert_proven();
    assert_lacks(&played.results()[1], "PROBATUM_SIGNING_KEY");
    export(&world);
    let statement = statement(&world);
    for private in [SEED, "hunter2", "said the body", "do the task", "Done."] {
        assert_lacks(&statement, private);
    }
    let shown = world.probatum(&["show", "last", "--json"]).out;
    let events: Vec<_> = shown.lines().filter(|line| line.contains("\"prev\":")).collect();
    assert_eq!(statement["predicate"]["events"], json!(events));
    assert!(!world.has("../state/signing-key"));
}

#[test]
fn the_key_is_made_once_and_kept_private() {
    let world = World::new();
    let racers: Vec<_> =
        (0..6).map(|_| world.command(&["key"]).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for racer in racers {
        assert_eq!(Said::from(racer.wait_with_output().unwrap()).out.trim(), public_key(&world));
    }
    assert_eq!((public_key(&world).len(), world.mode("../state/signing-key")), (64, 0o600));

    world.write("../state/signing-key", "torn");
    assert_fails(&world.probatum(&["key"]), "is damaged");
    let said = world.var("PROBATUM_SIGNING_KEY", "almost-a-secret").probatum(&["key"]);
    said.assert_refused("openssl rand -hex 32");
    assert_lacks(said.err, "almost-a-secret");
}

#[test]
fn a_report_keeps_hostile_text_as_text() {
    let world = World::new();
    world.write("../script.yaml", "turns: [{text: Done.}]");
    let check = "true '``\n# Proven <img src=x>\x1b[2J'";
    let model = "scripted/../script.yaml";
    assert_eq!(world.probatum(&["run", "look", "--model", model, "--check", check]).code, 0);
    let report = world.probatum(&["export", "last", "-o", "-", "--format", "markdown"]).out;
    for shown in [report, world.probatum(&["verify", "last"]).out] {
        assert_has(&shown, r"``` true '``\n# Proven <img src=x>\u{1b}[2J' ```");
        assert_has(&shown, "the model was simulated");
    }
}

#[test]
fn securesystemslib_accepts_the_signature() {
    const JUDGE: &str = r#"
import json, sys
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
key = SSlibKey(sys.argv[2], "ed25519", "ed25519", {"public": sys.argv[2]})
envelope = Envelope.from_dict(json.load(open(sys.argv[1])))
print(*envelope.verify([key], 1), flush=True)
envelope.payload += b" "
envelope.verify([key], 1)
"#;
    let world = proven(World::new());
    let key = public_key(&world);
    let python = probatum_testkit::installed("test-runners", "dsse/bin/python");
    let said: Said =
        world.program(python).args(["-c", JUDGE, PROOF, &key]).output().unwrap().into();
    assert_eq!(said.out.trim(), key, "{said:?}");
    assert_fails(&said, "VerificationError");
}
