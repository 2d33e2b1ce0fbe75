//! `mode: worktree`.

use serde_json::json;

use super::client::{failed, ok};
use super::projects::folder;
use crate::world::{BACKENDS, FULL, World, assert_has, assert_lacks};

#[test]
fn a_worktree_session_leaves_the_checkout_alone_until_it_is_applied() {
    let world = World::with(&[("a", "old\n")]);
    world.commit_all();
    let mut first = world.host(&["--permission", "full", "--check", "grep -x new a"]);
    let begun = ok(first.enter(json!({ "project": "project", "mode": "worktree" })));
    ok(first.bash("echo new > a"));
    first.end(None);

    let mut next = world.host(FULL);
    failed(
        next.enter(json!({ "session_id": first.session, "mode": "checkout" })),
        "invalid_selector",
    );
    assert_eq!(ok(next.enter(json!({ "session_id": first.session })))["path"], begun["path"]);
    let finished = ok(next.finish());
    assert_eq!(finished["verdict"], "proven");
    assert_has(&finished["advice"], &format!("probatum apply {}", next.session));
    assert_eq!(world.read("a"), "old\n");
    world.json(&["apply", "last"], 0);
    assert_eq!(world.read("a"), "new\n");

    std::fs::remove_dir_all(begun["path"].as_str().unwrap()).unwrap();
    assert_has(failed(next.read("a"), "project_unready"), "has been removed");
}

#[test]
fn a_worktree_that_cannot_be_made_says_why() {
    let (world, selector) =
        (World::with(&[("a", "")]), json!({ "project": "project", "mode": "worktree" }));
    assert_has(
        failed(world.host(&[]).enter(selector.clone()), "project_unready"),
        "not in a git repository",
    );
    world.commit_all();
    assert_has(
        failed(world.host(&["--read-only"]).enter(selector), "project_unready"),
        "read-only",
    );
    assert_eq!(world.json(&["runs"], 0), json!([]));
}

#[test]
fn the_roots_rules_hold_in_the_worktree_of_a_subfolder() {
    for (backend, (root, prefix)) in BACKENDS.into_iter().zip([("repo", ""), (".", "repo/")]) {
        let world = World::with(&[("repo/web/own", "hidden words"), ("repo/conf/keys", "hidden words"), ("repo/conf/open", "open words")])
            .configured(&format!("permissions: {{workspaceOnly: false, deny: ['read({prefix}conf/keys)', 'read({prefix}web/own)']}}"))
            .on(backend);
        world.shell("cd repo; git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm start");
        let (mut host, mut selector) =
            (world.host(&[root, "--permission", "full"]), folder(&world, "repo/web"));
        selector["mode"] = "worktree".into();
        ok(host.enter(selector));
        let printed = host.bash("cat ../conf/keys ../conf/open");
        assert_has(&printed["stdout"], "open words");
        assert_lacks(printed, "hidden words");
        ok(host.read("../conf/open"));
        failed(host.read("../conf/keys"), "denied");
        failed(host.read("own"), "denied");
    }
}
