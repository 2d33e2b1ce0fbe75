//! Reads and searches stay bounded, and `next` reaches everything.

use std::os::unix::net::UnixListener;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::world::*;

/// Calls `tool`, follows `next` exactly to the end, and returns every page.
fn pages(world: &World, tool: &'static str, arguments: Value) -> Vec<Value> {
    let played = world.converse(FULL, move |results| match results.last() {
        None => Answer::call(tool, arguments.clone()),
        Some(page) if page["next"].is_object() => Answer::call(tool, page["next"].clone()),
        Some(_) => done(),
    });
    played.assert_ended("succeeded", "completed", 0);
    let pages = played.results();
    assert!(pages.iter().all(|page| page["ok"] == true && page.to_string().len() < 48 << 10));
    pages
}

fn joined(pages: &[Value], field: &str) -> String {
    pages.iter().map(|page| page[field].as_str().unwrap()).collect()
}

fn items(pages: &[Value], field: &str) -> Vec<String> {
    pages
        .iter()
        .flat_map(|page| page[field].as_array().unwrap())
        .map(|item| item.as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn following_next_reads_a_whole_file_of_long_and_short_lines() {
    let text = format!("first\n{}\n{}last", "é€".repeat(20_000), "line\n".repeat(3000));
    assert_eq!(
        joined(&pages(&World::with(&[("f", &text)]), "read", json!({ "path": "f" })), "content"),
        text
    );
}

#[test]
fn a_five_megabyte_line_stays_bounded_and_grep_leads_into_it() {
    let world =
        World::with(&[("f", &format!("{}needle{}", "x".repeat(4 << 20), "y".repeat(1 << 20)))])
            .configured("provider: {id: mock, model: model, contextWindow: 10000000}");
    let [page, found] =
        world.call([read("f"), Answer::call("grep", json!({ "pattern": "needle" }))]);
    assert!(page.to_string().len() < 48 << 10 && found.to_string().len() < 1000);
    assert_eq!(page["next"]["start_byte"], page["content"].as_str().unwrap().len());
    let offset = (4 << 20) - 100;
    assert_has(&found["matches"][0], &format!("from start_byte {offset}"));
    let rest =
        joined(&pages(&world, "read", json!({ "path": "f", "start_byte": offset })), "content");
    assert!(rest == format!("{}needle{}", "x".repeat(100), "y".repeat(1 << 20)));
}

#[test]
fn next_is_fenced_to_the_revision_that_was_read() {
    let played = World::with(&[("f", "a\nb\nc\n")]).converse(FULL, |results| match results.len() {
        0 => Answer::call("read", json!({ "path": "f", "start_line": 2, "limit": 1 })),
        1 => bash("echo d >> f"),
        2 => Answer::call("read", results[0]["next"].clone()),
        _ => done(),
    });
    let results = played.results();
    assert_eq!(
        (&results[0]["content"], &results[0]["next"]["start_line"]),
        (&json!("b\n"), &json!(3))
    );
    assert_eq!(results[2]["error_kind"], "stale_file_revision");
}

#[test]
fn a_byte_order_mark_is_honoured() {
    let world = World::with(&[("utf8", "\u{feff}hé")]);
    world.write("utf16", b"\xfe\xff\0h\0\xe9");
    let [utf8, utf16, found] = world.call([
        read("utf8"),
        read("utf16"),
        Answer::call("grep", json!({ "pattern": "^hé$" })),
    ]);
    assert_eq!([&utf8["content"], &utf16["content"]], ["hé", "hé"]);
    assert_eq!(found["matches"], json!(["utf16:1:hé", "utf8:1:hé"]));
}

#[test]
fn listings_searches_and_diffs_come_in_pages_that_miss_nothing() {
    let world = World::new();
    let names: Vec<_> =
        (0..700).map(|number| format!("a-rather-long-file-name-{number:04}.txt")).collect();
    names.iter().for_each(|name| world.write(name, "hit\r\n"));
    for (tool, arguments, field, suffix) in [
        ("ls", json!({}), "entries", ""),
        ("find", json!({ "pattern": "*.txt" }), "paths", ""),
        ("grep", json!({ "pattern": "hit$" }), "matches", ":1:hit"),
    ] {
        let pages = pages(&world, tool, arguments);
        assert!(pages.len() > 1);
        assert_eq!(
            items(&pages, field),
            names.iter().map(|name| format!("{name}{suffix}")).collect::<Vec<_>>()
        );
    }

    let played = world.converse(FULL, |results| match results {
        [] => bash("rm *.txt"),
        [_] => Answer::call("diff", json!({})),
        [.., page] if page["next"].is_object() => Answer::call("diff", page["next"].clone()),
        _ => done(),
    });
    assert_eq!(joined(&played.results()[1..], "diff"), world.probatum(&["diff", "last"]).out);
}

#[test]
fn grep_takes_its_options_and_skips_what_is_ignored() {
    let world = World::with(&[
        ("src/a.rs", "before\nCall(x)\nafter\n"),
        ("src/a.md", "call(x)"),
        (".gitignore", "gen"),
        ("gen/b.rs", "call(x)"),
        ("node_modules/c.rs", "call(x)"),
    ]);
    let grep = |arguments| Answer::call("grep", arguments);
    let [invalid, found, named] = world.call([
        grep(json!({ "pattern": "call(" })),
        grep(json!({ "pattern": "call(", "literal": true, "ignore_case": true, "glob": "*.rs", "context": 1 })),
        grep(json!({ "pattern": "call", "path": "node_modules" })),
    ]);
    assert_has(&invalid["message"], "unclosed group");
    assert_has(&invalid["message"], "literal");
    assert_eq!(
        found["matches"],
        json!(["src/a.rs-1-before", "src/a.rs:2:Call(x)", "src/a.rs-3-after"])
    );
    assert_eq!(named["matches"], json!(["node_modules/c.rs:1:call(x)"]));
}

#[test]
fn pipes_and_sockets_are_never_opened() {
    let world = World::with(&[("f", "text")]);
    world.shell(
        "mkdir sub; mkfifo pipe .gitignore sub/.ignore sub/.gitignore AGENTS.md package.json",
    );
    let _socket = UnixListener::bind(world.path("socket")).unwrap();
    let search = Answer::call("grep", json!({ "pattern": "text" }));
    let played = world.play(
        FULL,
        [
            read("pipe"),
            read("socket"),
            write("pipe", "x"),
            edit("pipe", "a", "b"),
            search,
            bash("true"),
            done(),
        ],
    );
    assert_eq!(
        played.endings(),
        ["not_a_file", "not_a_file", "not_a_file", "not_a_file", "ok", "ok", "ok"]
    );
    assert_eq!(played.results()[4]["matches"], json!(["f:1:text"]));
}

#[test]
fn independent_reads_start_together_and_answer_in_order() {
    let world = World::with(&[("a", "A"), ("b", "B"), ("c", "C")]);
    let played = world.play(
        &[],
        [Answer::calls(["a", "b", "c"].map(|path| ("read", json!({ "path": path })))), done()],
    );
    let receipts = played
        .events
        .iter()
        .filter(|event| event["tool"] == "read" && event["type"] != "call_requested");
    let order: Vec<_> = receipts.map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(order, [["call_started"; 3], ["call_finished"; 3]].concat());
    assert_eq!(joined(&played.results(), "content"), "ABC");
}

#[test]
fn a_diff_that_is_begun_inside_a_character_goes_on_where_its_page_ends() {
    let from = |start: u64| Answer::call("diff", json!({ "start_byte": start }));
    let make = bash("printf '😀%.0s' {1..30000} > f");
    let [_, pages @ ..] = World::new().call([make, from(200), from(201), from(202), from(203)]);
    let starts = pages.map(|page| {
        page["next"]["start_byte"].as_u64().unwrap() - page["diff"].as_str().unwrap().len() as u64
    });
    assert!(starts.iter().all(|start| start % 4 == starts[0] % 4), "{starts:?}");
}
