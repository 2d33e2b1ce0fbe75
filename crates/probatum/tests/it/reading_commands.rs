//! A command that only reads needs no approval, and the sandbox holds it to that.

use std::net::TcpListener;

use probatum_testkit::Answer;
use serde_json::json;

use crate::users::everywhere;
use crate::world::*;

everywhere!(
    it_can_read_and_changes_nothing,
    it_has_no_secret_file_network_or_grant,
    it_cannot_get_from_git_what_is_kept_from_it,
    it_cannot_write_to_a_named_pipe
);

fn reading(command: &str) -> Answer {
    Answer::call("bash", json!({ "command": command, "read_only": true }))
}

fn it_can_read_and_changes_nothing(world: World) {
    world.write("a", "old\n");
    world.write("committed.pem", "not much of a secret\n");
    world.commit_all();
    let listing = "find . -printf '%p %m %s %T@\\n' | sort";
    let before = world.shell(listing);
    let writes = "echo new >a; touch b; rm a; chmod 777 a; touch a; mkdir d; mv a c; git commit --allow-empty -m x; git branch x";
    let played = world.play(
        &["--check", "false"],
        [
            bash("git log --format=%s; git diff; git status --short; grep -c old a"),
            reading(writes),
            done(),
        ],
    );
    assert!(played.events_of("approval_requested").is_empty());
    assert_eq!(played.results()[0]["stdout"], "start\n1\n", "{}", played.results()[0]);
    assert_has(&played.results()[1]["advice"], "read_only to false");
    assert_eq!((world.shell(listing), &played.result["changed"]), (before, &json!([])));
}

fn it_has_no_secret_file_network_or_grant(world: World) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    world.write(".env", "STRIPE=sk_live_0123456789abcdefABCDEF\n");
    world.write("../home/data/file", "granted\n");
    world.write("../home/out/file", "");
    let config = "permissions: {network: allow}\nsandbox: {readable: [~/data], writable: [~/out], env: [GIVEN]}";
    let world = world.var("GIVEN", KEY).configured(config);
    let tries = [
        "base64 .env",
        "cat ~/data/file",
        "touch ~/out/new",
        "test -n \"$GIVEN\"",
        &format!(": </dev/tcp/127.0.0.1/{port}"),
    ];
    let played = world.play(&["--no-check"], tries.map(reading).into_iter().chain([done()]));
    assert_eq!(played.endings()[..5], ["command_failed"; 5]);
    let played =
        world.play(&[FULL, &["--no-check"]].concat(), tries.map(bash).into_iter().chain([done()]));
    assert_eq!(played.endings()[..5], ["ok"; 5]);
}

fn it_cannot_get_from_git_what_is_kept_from_it(world: World) {
    world.write("salaries", "ninety\n");
    world.write("show.sh", "git show HEAD:salaries");
    world.commit_all();
    world.shell(
        "git remote add origin https://me:ghp_0123456789abcdefABCDEF0123456789abcd@example.com/a",
    );
    let played = world.play(&["--no-check"], [reading("base64 .git/config"), bash("git log")]);
    played.assert_ended("paused", "approval_required", 2);
    assert_eq!(played.endings()[0], "command_failed");

    world.shell("git remote remove origin");
    let world = world.configured("permissions: {deny: ['read(salaries)']}");
    let played = world.play(&["--no-check"], [reading("sh show.sh"), bash("git log -p")]);
    played.assert_ended("paused", "approval_required", 2);
    assert_eq!(played.endings()[0], "command_failed");
}

fn it_cannot_write_to_a_named_pipe(world: World) {
    world.shell("mkfifo -m 666 control");
    let played = world.play(&["--no-check"], [reading("echo stop 1<>control"), done()]);
    assert_eq!(played.endings()[0], "command_failed");
}

#[test]
fn a_rule_still_denies_it_and_the_model_can_ask_for_more() {
    let world = World::new().configured("permissions: {deny: ['bash(git log *)']}");
    world.play(&[], [bash("git log")]).assert_ended("paused", "denied", 2);
    for arguments in [
        json!({ "command": "ls", "read_only": false }),
        json!({ "command": "ls", "network": true }),
    ] {
        world.play(&[], [Answer::call("bash", arguments)]).assert_ended(
            "paused",
            "approval_required",
            2,
        );
    }
}

#[test]
fn a_lasting_rule_covers_later_runs_until_it_is_taken_back() {
    let (world, server) = (World::new(), serve([bash("mkdir -p a"), done()]));
    world.against(&server, &[]).assert_ended("paused", "approval_required", 2);
    world.json(&["approve", "last", "--for-project"], 0);
    assert_eq!(world.json(&["grants"], 0)["rules"], json!(["bash(mkdir *)"]));
    assert_eq!(world.play(&[], [bash("mkdir b"), done()]).code, 0);
    assert_eq!(world.play(&[], [bash("mkdir c; touch d")]).code, 2);
    assert_eq!(world.json(&["grants", "--revoke", "mkdir"], 0)["rules"], json!([]));
    assert_eq!(world.play(&[], [bash("mkdir e")]).code, 2);
}

#[test]
fn a_denials_reason_reaches_the_model_on_a_resume() {
    let (world, server) = (World::new(), serve([write("a", ""), done()]));
    world.against(&server, &[]);
    world.json(&["approve", "last", "--deny", "--reason", "call it b"], 0);
    assert_has(
        world.probatum(&["show", "last"]).out,
        "you have denied c1, and the run has yet to go on",
    );
    let resumed = world.resume(&server, &[]);
    assert_eq!(
        (resumed.code, resumed.requests[1].user_texts().pop().unwrap()),
        (0, "call it b".into())
    );
}
