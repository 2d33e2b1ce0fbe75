//! Edits of files as users really have them.

use std::os::unix::fs::symlink;

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

#[track_caller]
fn assert_edits(before: &[u8], old: &str, new: &str, after: &[u8]) {
    let world = World::new();
    world.write("f", before);
    let [result] = world.call([edit("f", old, new)]);
    assert_eq!(result["ok"], true, "{result}");
    assert_eq!(world.bytes("f").escape_ascii().to_string(), after.escape_ascii().to_string());
}

#[test]
fn lf_matches_crlf_and_new_lines_take_the_local_ending() {
    assert_edits(b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", b"a\r\nx\r\ny\r\nc\r\n");
    assert_edits(b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nB\nB2\nc\nd", b"a\nB\r\nB2\r\nc\nd\r\n");
    assert_edits(b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc");
}

#[test]
fn a_mark_foreign_bytes_and_a_missing_final_newline_all_stay() {
    assert_edits(b"\xef\xbb\xbfone\ncaf\xe9\nend", "one", "two", b"\xef\xbb\xbftwo\ncaf\xe9\nend");
    assert_edits(b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "a\né", b"\xff\xfea\0\r\0\n\0\xe9\0");
}

#[test]
fn a_lossy_view_is_never_written_back() {
    let world = World::new();
    world.write("f", b"caf\xe9\n");
    let [shown, written, edited] =
        world.call([read("f"), write("f", "caf\u{fffd}!\n"), edit("f", "caf", "caf\u{fffd}")]);
    assert_eq!(shown["content"], "caf\u{fffd}\n");
    assert_eq!([&written["ok"], &edited["ok"]], [false, false]);
    assert_eq!(world.bytes("f"), b"caf\xe9\n");
}

#[test]
fn replacement_text_is_literal() {
    assert_edits(b"x = 1\n", "1", r"$1 $& ${x} \1", b"x = $1 $& ${x} \\1\n");
}

#[test]
fn a_near_miss_shows_the_nearest_block_and_a_double_match_its_lines() {
    let text = "fn a() {\n\tgo(1);\n}\nfn b() {\n\tgo(1);\n\tstop();\n}\n";
    let world = World::with(&[("f", text)]);
    let [missed, twice] =
        world.call([edit("f", "fn b() {\n    go(1);", "x"), edit("f", "go(1)", "go(2)")]);
    assert_eq!([&missed["error_kind"], &twice["error_kind"]], ["no_match", "ambiguous_match"]);
    assert_has(missed["message"].as_str().unwrap(), "at line 4, is:\nfn b() {\n\tgo(1);");
    assert_has(&twice["message"], "lines 2, 5");
    assert_eq!((world.read("f"), &twice["state_changed"]), (text.to_owned(), &json!(false)));

    world.call([Answer::call(
        "edit",
        json!({ "path": "f", "old_text": "go(1)", "new_text": "go(2)", "replace_all": true }),
    )]);
    assert_eq!(world.read("f"), text.replace("go(1)", "go(2)"));
}

#[test]
fn modes_and_links_survive() {
    let world =
        World::with(&[("run", "a"), ("private", "a"), ("target", "a"), ("hard", "a long one")]);
    world.shell("chmod 755 run; chmod 600 private; ln -s $PWD/target soft; ln hard twin");
    world.call([
        edit("run", "a", "b"),
        edit("private", "a", "b"),
        edit("soft", "a", "b"),
        edit("hard", "a long one", "b"),
    ]);
    assert_eq!((world.mode("run"), world.mode("private")), (0o755, 0o600));
    assert!(world.path("soft").is_symlink());
    assert_eq!(["run", "private", "target", "twin"].map(|name| world.read(name)), ["b"; 4]);
}

#[test]
fn a_link_that_leaves_the_project_lets_no_tool_or_command_write_there() {
    for backend in BACKENDS {
        let world = World::with(&[("../home/elsewhere/theirs", "private")]).on(backend);
        symlink(world.path("../home/elsewhere"), world.path("out")).unwrap();
        symlink(world.path("../home/elsewhere/new"), world.path("dangling")).unwrap();
        for call in
            [write("out/new", "x"), write("dangling", "x"), write("missing/../out/new", "x")]
        {
            world.play(FULL, [call]).assert_ended("paused", "denied", 2);
        }
        assert_eq!(world.call([bash("echo x > out/new")])[0]["ok"], false);
        assert!(!world.has("../home/elsewhere/new"));
    }
}

#[test]
fn awkward_names_work() {
    let world = World::with(&[
        ("[id] page.ts", "a"),
        ("-rf", "a"),
        ("cafe\u{301}/menu", "a"),
        ("absolute", "a"),
    ]);
    let absolute = world.path("absolute");
    world.call([
        edit("[id] page.ts", "a", "b"),
        edit("-rf", "a", "b"),
        edit("caf\u{e9}/menu", "a", "b"),
        edit(absolute.to_str().unwrap(), "a", "b"),
    ]);
    assert_eq!(
        ["[id] page.ts", "-rf", "cafe\u{301}/menu", "absolute"].map(|name| world.read(name)),
        ["b"; 4]
    );
}

#[test]
fn staleness_goes_by_content() {
    let world = World::with(&[("f", "one two")]);
    let sneak = "cp -p f $TMPDIR/f; printf 'ONE six' > f; touch -r $TMPDIR/f f";
    let [_, _, touched, _, stale, _, fresh] = world.call([
        read("f"),
        bash("touch f"),
        edit("f", "one", "ONE"),
        bash(sneak),
        edit("f", "ONE", "x"),
        read("f"),
        edit("f", "ONE", "1"),
    ]);
    assert_eq!(
        [&touched["ok"], &stale["error_kind"], &fresh["ok"]],
        [&json!(true), &json!("stale_file_revision"), &json!(true)]
    );
    assert_eq!(world.read("f"), "1 six");
}

#[test]
fn a_named_revision_fences_an_edit() {
    let world = World::with(&[("f", "a")]);
    let played = world.converse(FULL, |results| {
        let fenced = |result: usize, content| Answer::call("write", json!({ "path": "f", "content": content, "expected_read_revision": results[result]["read_revision"] }));
        match results.len() {
            0 => read("f"),
            1 => fenced(0, "b"),
            2 => fenced(0, "lost"),
            3 => fenced(1, "c"),
            _ => done(),
        }
    });
    assert_eq!(played.endings(), ["ok", "ok", "stale_file_revision", "ok", "ok"]);
    assert_eq!(world.read("f"), "c");
}

#[test]
fn a_file_that_the_run_never_saw_is_not_overwritten() {
    let world = World::with(&[("f", "mine")]);
    assert_eq!(world.call([write("f", "x")])[0]["error_kind"], "unseen_file");
    assert_eq!(world.read("f"), "mine");
}

#[test]
fn several_changes_apply_whole_or_not_at_all() {
    let world = World::with(&[("a", "one"), ("b", "b"), ("c", "c")]);
    world.chmod("b", 0o755);
    let changes = |last: serde_json::Value, dry_run| {
        let first = json!({ "kind": "edit", "path": "a", "edits": [{ "old_text": "one", "new_text": "two" }, { "old_text": "two", "new_text": "three" }] });
        let moved = json!({ "kind": "rename", "path": "b", "to": "new/dir/b" });
        Answer::call(
            "edit_project_files",
            json!({ "changes": [first, moved, last], "dry_run": dry_run }),
        )
    };
    let delete = json!({ "kind": "delete", "path": "c" });
    let [missing, blocked, taken, dry] = world.call([
        changes(json!({ "kind": "delete", "path": "nothing" }), false),
        // This one can only fail once the others are staged.
        changes(json!({ "kind": "create", "path": "new/dir", "content": "" }), false),
        changes(json!({ "kind": "rename", "path": "c", "to": "a" }), false),
        changes(delete.clone(), true),
    ]);
    assert_eq!(
        [&missing["ok"], &blocked["ok"], &taken["ok"], &dry["ok"]],
        [false, false, false, true]
    );
    assert_has(&dry["diff"], "+three");
    assert_eq!(world.shell("find . -mindepth 1 | sort; cat a"), "./a\n./b\n./c\none");

    world.call([changes(delete, false)]);
    assert_eq!(
        (world.shell("find . -type f | sort; cat a"), world.mode("new/dir/b")),
        ("./a\n./new/dir/b\nthree".to_owned(), 0o755)
    );
}

#[test]
fn a_read_and_two_edits_in_one_turn_apply_in_order() {
    let world = World::with(&[("f", "a")]);
    let step = |old, new| ("edit", json!({ "path": "f", "old_text": old, "new_text": new }));
    let turn = Answer::calls([
        ("read", json!({ "path": "f" })),
        ("write", json!({ "path": "f", "content": "b" })),
        step("b", "c"),
        step("c", "d"),
    ]);
    assert_eq!(world.play(FULL, [turn, done()]).endings(), ["ok"; 5]);
    assert_eq!(world.read("f"), "d");
}

#[test]
fn redaction_leaves_code_alone_and_a_mask_is_never_written() {
    let text = format!("let token = lexer.next();\nkey = {KEY}\n");
    let world = World::with(&[("f", &text)]).var("SOME_API_KEY", KEY);
    let shown = "let token = lexer.next();\nkey = [probatum:masked]\n";
    let [first, written, echoed, edited] = world.call([
        read("f"),
        write("f", shown),
        bash("echo '[probatum:masked]' > f"),
        edit("f", "next", "peek"),
    ]);
    assert_eq!(first["content"], shown);
    assert_eq!([&written["ok"], &echoed["ok"], &edited["ok"]], [true, false, true]);
    assert_lacks(&edited, KEY);
    assert_eq!(world.read("f"), text.replace("next", "peek"));
}

#[test]
fn create_replaces_no_file_even_after_a_blind_delete() {
    let world = World::with(&[("read", "old"), ("unread", "old"), ("moved", "old")]);
    let create = |path| json!({ "kind": "create", "path": path, "content": "new" });
    let change = |changes| Answer::call("edit_project_files", json!({ "changes": changes }));
    let [_, over, blind, moved] = world.call([
        read("read"),
        change(json!([create("read")])),
        change(json!([{ "kind": "delete", "path": "unread" }, create("unread")])),
        change(json!([{ "kind": "rename", "path": "moved", "to": "kept" }, create("moved")])),
    ]);
    assert_eq!([&over["error_kind"], &blind["error_kind"]], ["already_exists", "unseen_file"]);
    assert_eq!(moved["ok"], true);
    let files = ["read", "unread", "moved", "kept"].map(|path| world.read(path));
    assert_eq!(files, ["old", "old", "new", "old"]);
}
