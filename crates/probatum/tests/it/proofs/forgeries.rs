//! Proofs that were damaged, or altered by someone who holds the key.

use base64::engine::general_purpose::URL_SAFE;
use probatum_core::Digest;
use probatum_store::SecretKey;
use probatum_verify::{LARGEST_PROOF, Proof, Refusal};

use super::*;

fn with_known_key() -> World {
    World::new().var("PROBATUM_SIGNING_KEY", SEED)
}

fn sign(statement: &Value, seed: &str) -> String {
    let (key, body) = (seed.parse::<SecretKey>().unwrap(), statement.to_string());
    let kind = "application/vnd.in-toto+json";
    let sig = key.sign(format!("DSSEv1 {} {kind} {} {body}", kind.len(), body.len()).as_bytes());
    let signature = json!({ "keyid": key.public().to_string(), "sig": URL_SAFE.encode(sig) });
    json!({ "payload": URL_SAFE.encode(body), "payloadType": kind, "signatures": [signature] })
        .to_string()
}

fn events(statement: &mut Value) -> &mut Vec<Value> {
    statement["predicate"]["events"].as_array_mut().unwrap()
}

/// Edits each event, and mends the links.
fn relink(statement: &mut Value, edit: impl Fn(&mut Value)) {
    let mut prev = None;
    for text in events(statement) {
        let mut event: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
        edit(&mut event);
        event["prev"] = json!(prev);
        prev = Some(Digest::of(event.to_string()));
        *text = event.to_string().into();
    }
}

/// Alters, drops or swaps. Letters and digits alone are put in, since `-` and `_` are other spellings of base64.
fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let (at, other) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
    match random.u8(..4) {
        0 => bytes[at] = random.alphanumeric() as u8,
        1 => drop(bytes.remove(at)),
        2 => bytes.swap(at, other),
        _ => bytes.truncate(at),
    }
}

#[test]
fn every_change_to_bytes_or_events_is_detected() {
    let world = proven(with_known_key());
    let (text, original) = (world.read(PROOF).trim().to_owned(), statement(&world));
    Proof::open(&sign(&original, SEED), None).unwrap();
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        // The payload is nearly all of the file, so every other case aims at the signature behind it.
        let split = if seed % 2 == 0 { 0 } else { text.find("\"signatures\"").unwrap() };
        let mut bytes = text.as_bytes()[split..].to_vec();
        damage(&mut bytes, random);
        let damaged = format!("{}{}", &text[..split], String::from_utf8(bytes).unwrap());
        assert!(damaged == text || Proof::open(&damaged, None).is_err(), "bytes, seed {seed}");

        // Signed again with the right key, so that only the chain can tell. No later link holds the last event.
        let mut forged = original.clone();
        let events = events(&mut forged);
        let (at, other) = (random.usize(..events.len() - 1), random.usize(..events.len()));
        match random.u8(..5) {
            0 => drop(events.remove(other)),
            1 => events.swap(at, other),
            2 => events.insert(at, events[other].clone()),
            3 => events.truncate(other),
            _ => {
                let mut bytes = events[at].as_str().unwrap().into();
                damage(&mut bytes, random);
                events[at] = String::from_utf8_lossy(&bytes).into();
            }
        }
        let is_refused = Proof::open(&sign(&forged, SEED), None).is_err();
        assert!(forged == original || is_refused, "events, seed {seed}");
    }
}

#[track_caller]
fn assert_contradicted(forged: &Value, field: &str) {
    let opened = Proof::open(&sign(forged, SEED), None);
    assert!(matches!(&opened, Err(Refusal::Contradicted(found)) if found == field), "{opened:?}");
}

#[test]
fn no_stored_conclusion_is_believed() {
    let world = with_known_key().configured("runtime: {maxRepairs: 0}");
    world.play(CHECKED, [write("state", "bad"), done()]).assert_refuted();
    export(&world);
    let original = statement(&world);
    let fields = original["predicate"]["summary"].as_object().unwrap().keys();
    let places = fields.map(|field| (format!("/predicate/summary/{field}"), field.as_str()));
    let others = [("/subject".into(), "subject"), ("/predicate/coverage".into(), "coverage")];
    for (place, field) in places.chain(others) {
        let mut forged = original.clone();
        *forged.pointer_mut(&place).unwrap() = json!("proven");
        assert_contradicted(&forged, field);
    }
    for (kind, field, lie) in [
        ("check_finished", "ok", json!(true)),
        ("verdict_reached", "verdict", json!("proven")),
        ("run_finished", "verdict", json!("proven")),
        ("run_finished", "outcome", json!("succeeded")),
    ] {
        let mut forged = original.clone();
        relink(&mut forged, |event| {
            if event["type"] == kind {
                event[field] = lie.clone();
            }
        });
        assert_contradicted(&forged, kind);
    }
}

#[test]
fn a_run_without_a_sandbox_has_its_key_exposed() {
    let mut forged = statement(&proven(with_known_key()));
    relink(&mut forged, |event| {
        if event["type"] == "run_started" {
            event["waivers"] = json!(["no_sandbox"]);
        }
    });
    forged["predicate"]["summary"]["waivers"] = json!(["no_sandbox"]);
    assert_contradicted(&forged, "key_exposed");
}

#[test]
fn bad_input_is_refused_with_its_reason() {
    let world = proven(with_known_key());
    let (text, original) = (world.read(PROOF), statement(&world));
    let changed = |change: fn(&mut Value)| {
        let mut statement = original.clone();
        change(&mut statement);
        sign(&statement, SEED)
    };
    for (bad, reason) in [
        (text[..text.len() / 2].to_owned(), "cut short"),
        (String::new(), "cut short"),
        ("a proof, honestly".to_owned(), "not JSON"),
        ("[".repeat(100_000), "not in the form of a proof"),
        (" ".repeat(LARGEST_PROOF) + &text, "past the limit"),
        (sign(&original, &"7".repeat(64)), "signed again"),
        (changed(|statement| events(statement).swap(2, 3)), "breaks at event 3"),
        (changed(|statement| statement["predicateType"] = json!("v2\x1b[2J")), r"`v2\u{1b}[2J`"),
        (
            changed(|statement| relink(statement, |event| event["v"] = json!(2))),
            "event version `2`",
        ),
    ] {
        world.write("../bad.json", bad);
        assert_fails(&world.probatum(&["verify", "../bad.json"]), reason);
    }
    assert_fails(&world.probatum(&["verify", "/dev/zero"]), "past the limit");
}

#[test]
fn a_reformatted_proof_still_verifies() {
    let world = proven(World::new());
    let envelope: Value = serde_json::from_str(&world.read(PROOF)).unwrap();
    let saved = format!("\u{feff}{envelope:#}\n\n").replace('\n', "\r\n");
    let wide = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [saved.into_bytes(), wide] {
        world.write(PROOF, bytes);
        world.json(&["verify", PROOF], 0);
    }
}
