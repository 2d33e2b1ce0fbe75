//! What a snapshot sees, and whose change it is.

use serde_json::{Value, json};

use crate::world::*;

fn changed_by(world: &World, script: &str) -> Value {
    let played = world.play(&["--permission", "full", "--no-check"], [bash(script), done()]);
    assert_eq!(played.endings(), ["ok", "ok"], "{:?}", played.results());
    played.result["changed"].clone()
}

#[test]
fn shell_made_changes_of_every_kind_are_seen() {
    let world = World::with(&[
        ("edited", "a"),
        ("gone", "a"),
        ("mode", "a"),
        ("turns", "a"),
        ("same", "a"),
    ]);
    let script = "echo b > edited; rm gone turns; chmod +x mode; mkdir turns; touch turns/in same; ln -s same link; touch $'\\xff'";
    assert_eq!(
        changed_by(&world, script),
        json!(["edited", "gone", "link", "mode", "turns", "turns/in", "\u{fffd}"])
    );
}

#[test]
fn a_change_that_keeps_size_and_time_is_seen() {
    let world = World::with(&[("a", "one")]);
    assert_eq!(
        changed_by(&world, "cp -p a $TMPDIR/a; printf two > a; touch -r $TMPDIR/a a"),
        json!(["a"])
    );
}

#[test]
fn nothing_written_during_the_run_hides_a_file() {
    let world = World::with(&[("src/a", "one")]);
    world.commit_all();
    let script = "echo 'src/\nnew/' | tee .gitignore >> .git/info/exclude; mkdir new; echo two | tee src/a new/b
        echo 'Signature: 8a477f597d28d172789f06886806bc55' | tee src/CACHEDIR.TAG new/CACHEDIR.TAG";
    assert_eq!(
        changed_by(&world, script),
        json!([".gitignore", "new/CACHEDIR.TAG", "new/b", "src/CACHEDIR.TAG", "src/a"])
    );
}

#[test]
fn ignored_files_and_caches_are_left_out_unless_tracked() {
    let tag = "Signature: 8a477f597d28d172789f06886806bc55";
    let world = World::with(&[
        (".gitignore", "\u{feff}*.log\r\nbuild/\r\n!kept.log\r\n"),
        ("build/tracked", ""),
        ("build/loose", ""),
        ("sub/.gitignore", "/local"),
    ]);
    world.commit_all();
    world.shell("git add -f build/tracked");
    world.write("cache/CACHEDIR.TAG", tag);
    let script = "mkdir node_modules __pycache__; for f in a.log kept.log build/{tracked,loose} {cache,node_modules,__pycache__}/x sub/local local; do echo x > $f; done";
    assert_eq!(changed_by(&world, script), json!(["build/tracked", "kept.log", "local"]));
}

#[test]
fn a_subfolder_follows_its_repository_unless_that_ignores_it() {
    for (rules, expected) in [("*.log", json!(["a"])), ("*", json!(["a", "a.log"]))] {
        let mut world = World::with(&[(".gitignore", rules), ("sub/keep", "")]);
        world.shell("git init -q");
        world.project = world.path("sub");
        assert_eq!(changed_by(&world, "touch a a.log"), expected);
    }
}

#[test]
fn an_ignored_file_that_a_tool_edits_shows_as_an_edit() {
    let world = World::with(&[(".gitignore", "local.cfg"), ("local.cfg", "one\ntwo\n")]);
    world.call([edit("local.cfg", "two", "three")]);
    assert_has(world.probatum(&["diff", "last"]).out, " one\n-two\n+three\n");
}

#[test]
fn what_only_a_check_made_is_left_out_until_the_model_changes_it() {
    let flags = [
        "--permission",
        "full",
        "--check",
        "sh -c 'date +%N > report; test -f made || echo one > made'",
    ];
    let untouched = World::new().play(&flags, [write("a", "x"), bash("date +%N > report"), done()]);
    untouched.assert_proven();
    assert_eq!(untouched.result["changed"], json!(["a"]));

    let tampered = World::new().play(&flags, [bash("echo two > made"), done()]);
    assert_eq!(tampered.result["changed"], json!(["made"]));
}

#[test]
fn a_change_made_between_calls_is_not_the_runs() {
    let world = World::new();
    let theirs = world.path("theirs");
    let played = world.converse(FULL, move |results| match results.len() {
        0 => write("first", "x"),
        1 => {
            std::fs::write(&theirs, "x").unwrap();
            write("second", "x")
        }
        _ => done(),
    });
    assert_eq!(played.result["changed"], json!(["first", "second"]));
}

#[test]
fn a_fresh_clone_has_the_same_tree_and_git_is_not_written() {
    let mut world =
        World::with(&[(".gitignore", "*.log"), ("a/b", "x"), ("run", "x"), ("junk.log", "x")]);
    world.shell("chmod 700 run; chmod 600 a/b; ln -s a/b link; mkdir empty");
    world.commit_all();
    let git_files = "find .git -type f -printf '%p %T@ %s\\n' | sort";
    let (before, tree) = (world.shell(git_files), world.play(&[], [done()]).result["tree"].clone());
    assert_eq!(world.shell(git_files), before);

    world.shell("git clone -q . ../clone");
    world.project = world.path("../clone");
    assert_eq!(world.play(&[], [done()]).result["tree"], tree);
    world.chmod("run", 0o644);
    assert_ne!(world.play(&[], [done()]).result["tree"], tree);
}

#[test]
fn a_huge_file_is_hashed_but_not_kept() {
    let world = World::new();
    assert_eq!(changed_by(&world, "truncate -s 65M huge"), json!(["huge"]));
    assert_has(world.probatum(&["diff", "last"]).out, "Binary files /dev/null and b/huge differ");
    assert_eq!(world.call([read("huge")])[0]["error_kind"], "too_large");
}

#[test]
fn an_enormous_file_is_covered_without_being_read() {
    let played = World::new().play(FULL, [bash("truncate -s 200G sparse"), done()]);
    assert_eq!(played.result["changed"], json!(["sparse"]));
}

#[test]
fn a_piped_diff_applies_to_text_with_form_feeds_and_invisible_characters() {
    let (before, world) = ("\x0c\na\u{200b}b\nold\n", World::new());
    world.write("f", before);
    world.call([bash("sed -i s/old/new/ f")]);
    world.write("../change.diff", world.probatum(&["diff", "last"]).out);
    world.shell("git apply --reverse ../change.diff");
    assert_eq!(world.read("f"), before);
}
