//! What the model sees.

use probatum_testkit::Answer;
use serde_json::json;

use crate::world::*;

fn texts(world: &World, calls: impl IntoIterator<Item = Answer>) -> Vec<String> {
    let played = world.play(&[FULL, &["--no-check"]].concat(), calls.into_iter().chain([done()]));
    played.requests.last().unwrap().tool_results()
}

#[test]
fn results_are_plain_text_with_no_echo_and_no_hashes() {
    let world = World::with(&[("a-1-b.py", "x = \"1\"\nif x:\n\tgo()\n")]);
    let calls = [
        read("a-1-b.py"),
        Answer::call("read", json!({ "path": "a-1-b.py", "limit": 1 })),
        Answer::call("grep", json!({ "pattern": "if", "context": 1 })),
        write("new", "content"),
        bash("echo \\\"out\\\"; echo err >&2; exit 3"),
        bash("true"),
    ];
    let expected = [
        "1\tx = \"1\"\n2\tif x:\n3\t\tgo()",
        "total_lines: 3\n1\tx = \"1\"\n[If you need more, call it with {\"path\":\"a-1-b.py\",\"start_line\":2,\"limit\":1}]",
        "matches:\na-1-b.py\n1-x = \"1\"\n2:if x:\n3-\tgo()",
        "done: true\npath: new",
        "error (command_failed): exit code 3\n\"out\"\n\nstderr:\nerr\n",
        "exit_code: 0",
    ];
    assert_eq!(texts(&world, calls), expected);
}

#[test]
fn text_can_be_copied_into_an_edit_with_its_line_numbers_or_without() {
    let world = World::with(&[("f", "a\nb\nc\n"), ("table", "1\tx\n2\ty\n")]);
    world.call([
        edit("f", "a\n2\tb\n3\tc", "a\n2\tB\nnew\n3\tc"),
        edit("table", "1\tx\n2\ty", "1\tx\n2\tz"),
    ]);
    assert_eq!([world.read("f"), world.read("table")], ["a\nB\nnew\nc\n", "1\tx\n2\tz\n"]);
}

#[test]
fn a_number_is_dropped_only_where_it_is_surely_the_lines() {
    let files = [("table", "10\tapple\n20\tpear\n"), ("code", "x = 1\n")];
    let world = World::with(&files);
    let results = world.call([
        edit("table", "2\t20\tpear", "20\tpear\n30\tplum"),
        edit("table", "30\tpear", "31\tplum"),
        edit("code", "7\tx = 1", "7\tx = 2"),
        edit("code", "x = 1", "1\tx = 3"),
    ]);
    assert!(results.iter().all(|result| result["ok"] == false), "{results:?}");
    files.iter().for_each(|(path, text)| assert_eq!(world.read(path), *text));
}

#[test]
fn a_line_of_context_is_never_taken_for_a_path() {
    let world = World::with(&[("a.log", "start 10:22:33 ok\nERROR\nx[1:2:3]\n")]);
    let calls = [Answer::call("grep", json!({ "pattern": "ERROR", "context": 1 }))];
    assert_eq!(texts(&world, calls), ["matches:\na.log\n1-start 10:22:33 ok\n2:ERROR\n3-x[1:2:3]"]);
}

#[test]
fn colour_codes_reach_neither_the_model_nor_the_person() {
    let world = World::with(&[("test_a.py", "def test_a():\n    assert 1 == 2\n")]);
    let server = serve([bash("printf '\\e(B\\e[0K'; python3 -m pytest --color=yes"), done()]);
    let said =
        Said::from(world.run_command(&server, &[FULL, &["--no-check"]].concat()).output().unwrap());
    let shown = server.requests()[1].tool_results().concat();
    assert_has(&shown, "E       assert 1 == 2");
    assert_lacks(shown, "\u{1b}");
    assert_lacks(said.out + &said.err, "{1b}");
}

#[test]
fn a_failure_keeps_the_error_in_the_middle_of_its_output() {
    let script =
        "seq 9000; echo 'lib.c:4:2: error: the cause'; echo ' its detail'; seq 9000; exit 1";
    let shown = texts(&World::new(), [bash(script)]).concat();
    assert_has(&shown, "error: the cause\n its detail");
    assert!(shown.len() < 13_000 && shown.ends_with("9000\n"));
}

#[test]
fn the_prompt_says_what_a_model_would_have_to_find_out() {
    let world = World::with(&[("src/a", ""), ("README", ""), ("private", "")])
        .configured("permissions: {deny: ['read(private)']}");
    world.commit_all();
    let today = world.shell("git switch -qc topic; date -u +%Y-");
    let prompt = world.play(FULL, [done()]).requests[0].system();
    for fact in [
        &format!("Date: {}", today.trim()),
        "on branch topic",
        "Files: src/, README\n",
        "cd and export do not last",
    ] {
        assert_has(&prompt, fact);
    }
    assert_lacks(prompt, "AGENTS.md");
}

#[test]
fn the_chat_has_a_prompt_of_its_own() {
    let (world, server) = (World::new(), serve([done()]));
    let mut chat = world.chat(&server, &[]);
    chat.ask("hello");
    let prompt = server.wait_for_requests(1)[0].system();
    assert_has(&prompt, "working with the user");
    assert_lacks(prompt, "alone in");
    chat.exit();
}
