//! Which directories a host can enter, and how it names them.

use serde_json::{Value, json};

use super::client::{failed, ok};
use crate::world::{World, assert_has, assert_lacks};

pub(super) fn folder(world: &World, path: &str) -> Value {
    json!({ "client_id": "local", "path": world.path(path) })
}

#[test]
fn a_project_is_selected_by_its_name_its_ref_or_its_path() {
    let world = World::with(&[("shop/a", "shop"), ("old/api/a", "old"), ("new/api/a", "new")]);
    let mut host = world.host(&["shop", "old/api", "new/api", "./shop/"]);
    let listed = ok(host.call_bare("list_projects", json!({})))["projects"].take();
    let [new, old, shop] = &listed.as_array().unwrap()[..] else { panic!("{listed:#}") };
    assert_eq!([&shop["project"], &shop["client_id"]], ["shop", "local"]);
    for (project, content) in [(new, "new"), (old, "old"), (shop, "shop")] {
        for selector in [
            json!({ "project": project["project"] }),
            json!({ "project": project["project_ref"], "path": null }),
            json!({ "client_id": project["client_id"], "path": project["path"], "mode": "checkout" }),
        ] {
            assert_eq!(ok(host.enter(selector))["project_ref"], project["project_ref"]);
            assert_eq!(host.read("a")["content"], content);
        }
    }
    failed(host.enter(json!({ "project": "api" })), "invalid_selector");
}

#[test]
fn a_bad_selector_shows_the_way_and_repeats_nothing() {
    let world = World::with(&[
        ("zebra.txt", ""),
        ("../zebra/a", ""),
        ("../project-zebra/a", ""),
        ("zebra-keys/deep/a", ""),
    ])
    .configured("permissions: {deny: ['read(zebra-keys)']}");
    world.shell("ln -s ../zebra zebra-link; mkdir -p .git/zebra");
    let (mut host, root) = (world.host(&[]), world.path(""));
    let closed = [
        "../zebra",
        "../project-zebra",
        "./../zebra",
        "zebra-link",
        "zebra.txt",
        "zebra-missing",
        ".git/zebra",
        "zebra-keys",
        "zebra-keys/deep",
    ];
    let closed = closed.map(|path| failed(host.enter(folder(&world, path)), "invalid_selector"));
    assert!(closed.iter().all(|message| *message == closed[0]), "{closed:#?}");
    let others = [
        json!({}),
        json!({ "project": "zebra" }),
        json!({ "project": root }),
        json!({ "path": "/zebra" }),
        json!({ "client_id": "zebra" }),
        json!({ "client_id": "zebra", "path": root }),
        json!({ "client_id": "local", "path": "." }),
        json!({ "project": "project", "path": "/zebra" }),
        json!({ "project": "project", "session_id": "zebra" }),
    ];
    for message in others
        .map(|selector| failed(host.enter(selector), "invalid_selector"))
        .iter()
        .chain(&closed)
    {
        for part in ["list_projects", "project_ref", "exact `client_id`"] {
            assert_has(message, part);
        }
        for part in ["zebra", "offline", root.to_str().unwrap()] {
            assert_lacks(message, part);
        }
    }
    for mistyped in [
        json!({ "project": ["zebra"] }),
        json!({ "zebra": 1 }),
        json!({ "project": "project", "mode": "zebra" }),
    ] {
        assert_lacks(failed(host.enter(mistyped), "invalid_arguments"), "zebra");
    }
    failed(
        host.call_bare("work_on_project", json!({ "project": "project", "instruction": " " })),
        "invalid_arguments",
    );
    assert_eq!(world.json(&["runs", "--all"], 0), json!([]));
}

#[test]
fn a_session_begins_with_the_instructions_and_the_checks() {
    let world = World::with(&[("AGENTS.md", "Use tabs."), ("web/CLAUDE.md", "")]);
    let begun = world.host(&["--check", "true", "--output", "out.txt"]).begin();
    assert_eq!(begun["instructions"], "AGENTS.md:\nUse tabs.");
    assert_eq!(begun["nested_instructions"], json!(["web/CLAUDE.md"]));
    assert_eq!(
        [&begun["checks"][0]["command"], &begun["outputs"][0], &begun["permission"]],
        ["true", "out.txt", "ask"]
    );
}

#[test]
fn a_foreign_session_is_as_unknown_as_one_that_never_was() {
    let world = World::with(&[("../other/a", "")]);
    let foreign =
        world.host(&["../other"]).enter(json!({ "project": "other" }))["session_id"].take();
    world.call([]);
    let run = world.json(&["runs"], 0)[0]["run_id"].take();
    let mut host = world.session(crate::world::FULL);
    let prefix = host.session[..6].into();
    for session in [foreign, run, prefix, "last".into(), "0123456789ab".into(), "".into()] {
        let write = json!({ "session_id": session, "path": "b", "content": "" });
        failed(host.call_bare("write", write), "unknown_session");
        failed(host.enter(json!({ "session_id": session })), "unknown_session");
    }
    assert!(!world.has("b") && !world.has("../other/b"));
}
