//! `check_workspace_hygiene`

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::world::{FULL, KEY, World, assert_lacks, bash, done};

fn check() -> Answer {
    Answer::call("check_workspace_hygiene", json!({}))
}

fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|finding| finding["path"].as_str().unwrap()).collect()
}

#[test]
fn a_tidy_checkout_is_clean_and_stays_untouched() {
    let world = World::with(&[
        ("src/lexer.rs", "let token = lexer.next();"),
        (".env.example", "API_KEY=changeme"),
        (".gitignore", ".env\nbuild/\n"),
        (".env", "API_KEY=ignored"),
        ("build/a.tmp", ""),
    ]);
    world.commit_all();
    world.write("node_modules/x/y.bak", "");
    world.shell("mkfifo pipe.tmp; mkdir inner; cd inner; git init -q; touch a; git add a");
    let played = world.play(&[], [check(), done()]);
    let clean =
        json!({ "ok": true, "clean": true, "stray": [], "large": [], "secret_looking": [] });
    assert_eq!(played.results(), [clean]);
    assert_eq!(played.events_of("call_started")[0]["effects"], json!(["read"]));
    assert_eq!(played.result["changed"], json!([]));
}

#[test]
fn it_names_each_kind_and_what_the_run_made_but_shows_no_secret() {
    let token = format!("ghp_{}", "a1".repeat(18));
    let world = World::with(&[(".env", "A=1"), ("app.py", "x = 1\n")]).var("MY_API_KEY", KEY);
    world.write("settings.py", format!("# CRLF\r\n\r\nTOKEN = '{token}'\r\n"));
    world.write("known.txt", KEY);
    world.commit_all();
    world.write(".gitignore", ".env\n");
    let mess = "cp app.py App.PY.ORIG; head -c 6000000 /dev/zero >dump.bin; touch report.json";
    let flags = [FULL, &["--output", "report.json"]].concat();
    let played = world.play(&flags, [bash(mess), check(), done()]);

    let found = &played.results()[1];
    let finding = |path, why, own| json!({ "path": path, "why": why, "by_this_run": own });
    let untracked = "neither tracked nor ignored";
    let expected = json!({
        "ok": true,
        "clean": false,
        "stray": [
            finding("App.PY.ORIG", "named like a leftover", true),
            finding("dump.bin", untracked, true),
            finding(".gitignore", untracked, false),
        ],
        "large": [finding("dump.bin", "6000000 bytes", true)],
        "secret_looking": [
            finding("known.txt", "line 1 holds a key or a token", false),
            finding("settings.py", "line 3 holds a key or a token", false),
            finding(".env", "named like a secret", false),
        ],
        "files_not_searched": 1,
    });
    assert_eq!(*found, expected);
    assert_lacks(found, &token);
}

#[test]
fn without_git_only_leftovers_are_stray_and_lists_are_bounded() {
    let world = World::with(&[("notes.txt", ""), ("hidden/id_rsa", ""), ("id_rsa", "")])
        .configured("permissions: {deny: ['read(hidden)']}");
    (0..45).for_each(|number| world.write(&format!("{number:02}.bak"), ""));
    let [_, found] = world.call([bash("touch z.rej"), check()]);
    assert_eq!(paths(&found["stray"])[..2], ["z.rej", "00.bak"]);
    assert_eq!((paths(&found["stray"]).len(), &found["omitted"]), (40, &json!(6)));
    assert_eq!(paths(&found["secret_looking"]), ["id_rsa"]);
}
