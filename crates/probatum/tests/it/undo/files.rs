//! Files that the tree leaves out or cannot keep: ignored ones, large ones and dependencies.

use probatum_testkit::Answer;

use super::*;
use crate::accidents::LARGE_FILE;
use crate::users::everywhere;

everywhere!(
    ignored_files_that_a_command_removes_or_overwrites_are_listed_and_undone,
    a_wrapped_command_has_the_same_cover,
    a_renamed_secret_comes_back,
    a_hundred_megabytes_come_back,
    an_install_is_one_entry_and_is_undone_whole,
    a_write_reaches_the_log_by_any_road,
    what_a_command_closes_or_backdates_is_undone,
    a_killed_run_that_is_undone_leaves_nothing_after_gc,
);

const SECRET: &str = "hunter2-hunter2";

fn ignored_files_that_a_command_removes_or_overwrites_are_listed_and_undone(world: World) {
    let world = world.with_everything();
    let before = world.whole_picture();
    let played = run(&world, &["rm .env; echo gone > dev.db; touch new.db"]);
    assert_eq!(played.result["changed_ignored"], json!([".env", "dev.db", "new.db"]));
    assert_eq!(played.result["changed"], json!([]));

    let said = [&["show", "last"][..], &["diff", "last"], &["undo", "last", "--dry-run"]]
        .map(|args| world.probatum(args).out);
    assert_has(&said[0], "Ignored   .env deleted, dev.db modified, new.db added");
    assert_has(&said[1], "# Ignored: .env deleted, dev.db modified, new.db added\n");
    assert_has(&said[2], ".env  brought back");
    world.probatum(&["export", "last", "-o", "../proof.json"]);
    let proof = world.shell("python3 -c \"import base64, json; print(base64.b64decode(json.load(open('../proof.json'))['payload']))\"");
    let told = played.requests.last().unwrap().body.to_string();
    said.iter().chain([&proof, &told]).for_each(|text| assert_lacks(text, SECRET));
    goes_and_comes_back(&world, &before);
}

fn a_wrapped_command_has_the_same_cover(world: World) {
    let world = world.with_everything();
    let before = world.whole_picture();
    let script = "rm .env; echo gone > dev.db; git stash drop -q";
    let result =
        world.probatum(&["wrap", "--json", "--", "sh", "-c", script]).json_lines().pop().unwrap();
    assert_eq!(result["changed_ignored"], json!([".env", "dev.db"]));
    assert_eq!(result["changed_git"], json!(["the stash changed"]));
    goes_and_comes_back(&world, &before);
}

fn a_renamed_secret_comes_back(world: World) {
    let world = world.with_everything();
    let before = world.whole_picture();
    run(&world, &["mv .env .env.bak", "echo spoilt > .env.bak"]);
    goes_and_comes_back(&world, &before);
    assert_has(world.read(".env"), SECRET);
}

fn a_hundred_megabytes_come_back(world: World) {
    world.shell(&format!(
        "echo '*.big' > .gitignore; {LARGE_FILE}; echo head > video; truncate -s 100M video"
    ));
    let before = world.picture();
    let played = run(&world, &["rm video; echo tail >> model.big"]);
    assert_eq!(
        [&played.result["changed"], &played.result["changed_ignored"]],
        [&json!(["video"]), &json!(["model.big"])]
    );
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["not_kept"], json!([]));
    assert_eq!(world.picture(), before);
    world.json(&["redo", "last"], 0);
    assert_eq!(world.shell("ls; tail -c 5 model.big"), "model.big\ntail\n");
}

fn an_install_is_one_entry_and_is_undone_whole(world: World) {
    let packages = "for p in $(seq 30); do mkdir -p node_modules/$p; for f in $(seq 40); do echo $v > node_modules/$p/$f; done; done";
    // As some package managers do, it gives every file the same time.
    let install = |version| {
        format!(
            "v={version}; {packages}; find node_modules -type f -exec touch -d 1985-10-26 {{}} +"
        )
    };
    world.shell(&format!("{}; mkdir .venv; echo 'Signature: 8a477f597d28d172789f06886806bc55' > .venv/CACHEDIR.TAG; touch .venv/pyvenv.cfg", install(1)));
    let before = world.picture();
    let pip = "d=.venv/lib/site-packages/six; mkdir -p $d/__pycache__; touch $d/__init__.py $d/__pycache__/six.pyc; rm .venv/pyvenv.cfg";
    let played = run(&world, &["rm -r node_modules", &install(2), pip]);
    assert_eq!(played.result["changed_ignored"], json!([".venv", "node_modules"]));
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["ignored"], json!([]));
    assert_eq!(world.picture(), before);
    world.json(&["redo", "last"], 0);
    assert_eq!(
        world.shell("cat node_modules/30/40; ls .venv/lib/site-packages/six"),
        "2\n__init__.py\n"
    );
}

fn a_write_reaches_the_log_by_any_road(world: World) {
    let roads = [
        "ln -s $PWD/a $TMPDIR/link; echo x > $TMPDIR/link",
        "ln -s .. sub/up; cd sub; echo x > up/b",
        "exec 3< c; echo x > /dev/fd/3",
        "cd $TMPDIR; echo x > $OLDPWD/sub/../d",
        "echo x >> twin",
        "python3 -c \"import os; os.truncate('f', 0); os.fchmod(os.open('g', os.O_RDONLY), 0o700)\"",
        "python3 -c \"import ctypes; assert ctypes.CDLL(None).renameat2(-100, b'h', -100, b'sub', 2) == 0\"",
        "python3 -c \"import mmap; file = open('i', 'r+b'); page = mmap.mmap(file.fileno(), 0); file.close(); page[:1] = b'x'\"",
        "ln j $TMPDIR/j || ln j linked; sleep 0; for name in $TMPDIR/j linked; do test ! -e $name || echo x > $name; done",
    ];
    world.shell("echo '*' > .gitignore; mkdir sub; for f in a b c d e f g h i j sub/k; do echo $f > $f; done; ln e twin");
    let before = world.picture();
    let changed = run(&world, &roads).result["changed_ignored"].clone();
    for name in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "sub", "twin"] {
        assert!(changed.as_array().unwrap().contains(&json!(name)), "{name} is not in {changed}");
    }
    world.json(&["undo", "last"], 0);
    assert_eq!(world.picture(), before);
}

fn what_a_command_closes_or_backdates_is_undone(world: World) {
    let world = world.with_everything();
    let before = world.picture();
    let backdate = "cp -p dev.db $TMPDIR/db; printf 'none\\n' > dev.db; touch -r $TMPDIR/db dev.db";
    run(&world, &[backdate, "echo x > data/set.csv; chmod 0 .env data"]);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.picture(), before);
}

fn a_killed_run_that_is_undone_leaves_nothing_after_gc(world: World) {
    let world = world.with_everything();
    world.shell(&format!("mkfifo ../gate; {LARGE_FILE}"));
    let before = world.whole_picture();
    let server =
        serve([bash("git clean -xfdq; git stash drop -q; touch $TMPDIR/litter; cat ../gate")]);
    let live = Live::start(&mut world.run_command(&server, FULL));
    let gate = world.hold("../gate");
    live.kill();
    assert_eq!(world.json(&["gc", "--older-than", "0s"], 0)["kept"][0]["reason"], "unfinished");
    world.json(&["undo", "last"], 0);
    drop(gate);
    assert_eq!(world.whole_picture(), before);
    assert_eq!(
        world.json(&["gc", "--older-than", "0s"], 0)["removed"].as_array().unwrap().len(),
        1
    );
    assert_eq!(world.shell("find ../state/runs ../tmp -mindepth 1"), "");
    assert_eq!(world.whole_picture(), before);
}

#[test]
fn build_output_is_named_only_where_the_run_wrote_it() {
    let world = World::with(&[("Cargo.toml", ""), (".mypy_cache/old", ""), ("a", "")]);
    let played = world.play(
        &["--permission", "full", "--no-check"],
        [bash("mkdir target; touch target/app b"), done()],
    );
    assert_eq!(played.result["changed_ignored"], json!(["target"]));
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["ignored"], json!(["target"]));
}

#[test]
fn an_undo_to_a_call_finds_each_state_of_an_ignored_file() {
    let world = World::with(&[(".gitignore", ".env\n"), (".env", "first\n")]);
    world.call([bash("echo second > .env"), edit(".env", "second", "third"), bash("rm .env")]);
    for (to, text) in [("c3", "third\n"), ("c2", "second\n")] {
        world.json(&["undo", "last", "--to", to], 0);
        assert_eq!(world.read(".env"), text);
    }
    assert_lacks(world.probatum(&["undo", "last", "--dry-run"]).out, "first");
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read(".env"), "first\n");
}

#[test]
fn a_file_that_a_job_holds_open_goes_back_to_how_each_call_found_it() {
    let world = World::with(&[(".gitignore", "*.log\n"), ("app.log", "0\n")]);
    world.shell("mkfifo ../in");
    let mut host = world.session(FULL);
    let server = "exec 3>> app.log; for n in 1 2; do cat ../in; echo $n >&3; done; cat ../in";
    ok(host.call("bash", json!({ "command": server, "wait_secs": 0 })));
    let mut gate = world.hold("../in");
    for lines in ["0\n1\n", "0\n1\n2\n"] {
        drop(gate);
        ok(host.bash(&format!(
            "until test $(wc -l < app.log) = {}; do :; done",
            lines.lines().count()
        )));
        gate = world.hold("../in");
    }
    world.json(&["undo", "last", "--to", "c3"], 0);
    assert_eq!(world.read("app.log"), "0\n1\n");
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("app.log"), "0\n");
}

#[test]
fn what_a_check_destroys_is_undone_and_what_it_makes_is_not_news() {
    let world = World::with(&[(".gitignore", "*.db\n"), ("dev.db", "rows\n")]);
    let check = [
        "--permission",
        "full",
        "--check",
        "sh -c 'echo wiped > dev.db; echo 1 > test.db; echo 1 > report'",
    ];
    let played = world.play(&check, [write("a", ""), done()]);
    played.assert_proven();
    assert_eq!(played.result["changed_ignored"], json!(["dev.db"]));
    assert_eq!(played.events_of("check_finished").len(), 2);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("ls; cat dev.db"), "dev.db\nrows\n");
}

#[test]
fn a_damaged_copy_is_mended_by_the_command_that_removes_the_file() {
    let world = World::new();
    (0..300).for_each(|number| world.write(&format!("many/{number}"), format!("file {number}")));
    world.keep_all_stamps();
    let ledger = rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    let hash = probatum_core::Digest::of("file 7").0;
    assert_eq!(
        ledger.execute("UPDATE content SET compressed = x'00' WHERE hash = ?", [hash]).unwrap(),
        1
    );
    run(&world, &["rm many/7"]);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("many/7"), "file 7");
}

#[test]
fn an_ignored_build_directory_is_not_kept() {
    let world = World::with(&[(".gitignore", "/target"), ("target/debug/app", "old")]);
    world.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    run(&world, &["echo run > target/debug/app; touch new"]);
    world.write("target/debug/app", "built since");
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["ignored"], json!(["target"]));
    assert_eq!(world.read("target/debug/app"), "built since");
}

#[test]
fn an_ignored_file_that_is_moved_into_the_tree_stays_out_of_diffs() {
    let world = World::new().with_everything();
    let played =
        world.play(FULL, [bash("mv .env .env.bak"), Answer::call("diff", json!({})), done()]);
    let shown = [
        played.results()[1].to_string(),
        world.probatum(&["diff", "last"]).out,
        world.probatum(&["undo", "last", "--dry-run"]).out,
        world.json(&["undo", "last"], 0).to_string(),
    ];
    for shown in shown {
        assert!(shown.contains(".env.bak") && !shown.contains("hunter2"), "{shown}");
    }
}
