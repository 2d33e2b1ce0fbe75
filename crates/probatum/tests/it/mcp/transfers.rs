//! `transfer_artifact`, within a session and between two.

use probatum_core::Digest;
use serde_json::{Value, json};

use super::client::{Host, failed, ok};
use crate::world::{World, assert_has, assert_lacks};

const BYTES: &[u8] = b"\0\xff\r\nunseen words";

/// A host in a session on `project`, and the id of a session on `other`.
fn two_projects(permission: &str) -> (World, Host, String) {
    let world = World::with(&[("../other/taken", "theirs"), ("taken", "ours"), (".env", "")])
        .configured("permissions: {deny: ['read(.env)']}");
    world.write("logo.bin", BYTES);
    let mut host = world.host(&[".", "../other", "--permission", permission]);
    ok(host.enter(json!({ "project": "other" })));
    let other = host.session.clone();
    host.begin();
    (world, host, other)
}

fn transfer(from: &str, to: &str, session: Option<&str>) -> Value {
    json!({ "source_path": from, "destination_path": to, "destination_session_id": session })
}

#[test]
fn bytes_are_copied_unseen_and_an_existing_file_is_kept() {
    let (world, mut host, other) = two_projects("assisted");
    let own = host.session.clone();
    for (session, directory) in [(None, "."), (Some(other.as_str()), "../other")] {
        let mut send = |arguments| host.call("transfer_artifact", arguments);
        let copied = ok(send(transfer("logo.bin", "assets/logo.bin", session)));
        assert_eq!(
            [&copied["bytes"], &copied["sha256"]],
            [&json!(BYTES.len()), &json!(Digest::of(BYTES))]
        );
        assert_lacks(copied, "unseen");
        assert_eq!(world.bytes(&format!("{directory}/assets/logo.bin")), BYTES);

        let (taken, mut over) =
            (format!("{directory}/taken"), transfer("logo.bin", "taken", session));
        let before = world.bytes(&taken);
        failed(send(over.clone()), "already_exists");
        assert_eq!(world.bytes(&taken), before);
        over["overwrite"] = true.into();
        ok(send(over.clone()));
        ok(send(over));
        assert_eq!(world.bytes(&taken), BYTES);

        failed(send(transfer("missing", "new", session)), "not_found");
        failed(send(transfer(".", "new", session)), "not_a_file");
        for (from, to) in [
            (".env", "new"),
            ("logo.bin", ".env"),
            ("logo.bin", "../new"),
            ("logo.bin", ".git/hooks/x"),
        ] {
            failed(send(transfer(from, to, session)), "denied");
        }
        world.json(&["undo", session.unwrap_or(&own)], 0);
        assert_eq!(world.bytes(&taken), before);
        assert!(!world.has(&format!("{directory}/assets")));
    }
    failed(
        host.call("transfer_artifact", transfer("logo.bin", "new", Some("0123456789ab"))),
        "unknown_session",
    );
}

#[test]
fn the_destination_approves_exactly_these_bytes_and_the_source_stays_finished() {
    let (world, mut host, other) = two_projects("ask");
    let send =
        |host: &mut Host| host.call("transfer_artifact", transfer("logo.bin", "new", Some(&other)));
    ok(host.finish());
    let waiting = send(&mut host);
    assert_eq!([&waiting["error_kind"], &waiting["session_id"]], ["approval_required", &other]);
    world.json(&["approve", &other], 0);
    world.write("logo.bin", "swapped");
    failed(send(&mut host), "approval_required");
    world.write("logo.bin", BYTES);
    ok(send(&mut host));
    assert_eq!(world.bytes("../other/new"), BYTES);
    world.json(&["export", "last", "-o", "../proof.json"], 0);
}

#[test]
fn a_directorys_name_never_becomes_a_file() {
    let (world, mut host, other) = two_projects("assisted");
    let change = |change: Value| ("edit_project_files", json!({ "changes": [change] }));
    for (tool, arguments) in [
        ("transfer_artifact", transfer("logo.bin", "assets/", None)),
        ("transfer_artifact", transfer("logo.bin", "assets/", Some(&other))),
        ("write", json!({ "path": "assets/", "content": "" })),
        change(json!({ "kind": "create", "path": "assets/", "content": "" })),
        change(json!({ "kind": "rename", "path": "taken", "to": "assets/" })),
    ] {
        assert_has(failed(host.call(tool, arguments), "invalid_arguments"), "add the file's name");
    }
    assert!(!world.has("assets") && !world.has("../other/assets"));
}

#[test]
fn an_empty_destination_session_is_the_callers_own() {
    let (world, mut host, _) = two_projects("assisted");
    ok(host.call("transfer_artifact", transfer("logo.bin", "copy", Some(""))));
    assert_eq!(world.bytes("copy"), BYTES);
}
