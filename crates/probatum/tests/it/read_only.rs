//! `--read-only`: a question is answered, and the project stays as it is.

use serde_json::json;

use crate::users::everywhere;
use crate::world::{Live, World, assert_has, assert_lacks, bash, done, edit, read, serve, write};

const ASKING: &[&str] = &["--read-only", "--permission", "full"];
const FINGERPRINT: &str =
    "cd ../; find . -path ./state -prune -o -path ./tmp -prune -o -type f -exec cksum {} + | sort";

everywhere![
    commands_read_and_cannot_write,
    the_git_directory_above_a_subfolder_is_read_only_too,
    a_save_during_a_command_is_not_the_runs,
    a_change_of_mode_is_refused,
];

fn commands_read_and_cannot_write(world: World) {
    world.write("calc.py", "def add(a, b):\n    return a + b\n");
    world.commit_all();
    let before = world.shell(FINGERPRINT);
    let reading = "git log --format=%s; git status -s; python3 -c 'import calc; print(calc.add(1, 2))' >$TMPDIR/sum; cat $TMPDIR/sum";
    let writing = [
        "echo more >>calc.py",
        "touch new",
        "rm calc.py",
        "sed -i s/a/b/ calc.py",
        "git commit --allow-empty -m more",
        "git branch other",
    ];
    let calls = [reading].into_iter().chain(writing).map(bash);
    let played = world.play(ASKING, calls.chain([done()]));
    played.assert_ended("succeeded", "completed", 0);

    let results = played.results();
    assert_eq!(results[0]["stdout"], "start\n3\n");
    assert_eq!(results.len(), 1 + writing.len());
    for refused in &results[1..] {
        assert_eq!(refused["error_kind"], "command_failed");
        assert_has(refused, "This run is read-only");
    }
    assert_eq!(world.shell(FINGERPRINT), before);
}

fn the_git_directory_above_a_subfolder_is_read_only_too(world: World) {
    world.write("api/main.py", "");
    world.commit_all();
    let calls = [bash("git log --format=%s"), bash("git tag v1"), done()];
    let results = world.play(&[ASKING, &["-C", "api"]].concat(), calls).results();
    assert_eq!((&results[0]["stdout"], &results[1]["ok"]), (&json!("start\n"), &json!(false)));
    assert_eq!(world.shell("git tag"), "");
}

fn a_save_during_a_command_is_not_the_runs(world: World) {
    world.write("notes", "before");
    world.shell("mkfifo pipe");
    let server = serve([bash("cat pipe"), done()]);
    let live = Live::start(&mut world.run_command(&server, ASKING));
    let held = world.hold("pipe");
    world.write("notes", "saved meanwhile");
    drop(held);

    assert_eq!(live.finish(&server).result["changed"], json!([]));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("notes"), "saved meanwhile");
}

fn a_change_of_mode_is_refused(world: World) {
    world.write("tool", "");
    world.chmod("tool", 0o644);
    let played = world.play(ASKING, [bash("chmod +x tool"), done()]);
    assert_eq!(played.endings()[0], "command_failed");
    assert_eq!(world.mode("tool"), 0o644);
}

#[test]
fn no_tool_edits_and_no_check_runs() {
    let config = "checks: [{command: [touch, checked]}]\noutputs: [report]\nquality: {profile: strict}\npermissions: {allow: [write]}";
    let world = World::with(&[("a", "old")]).configured(config);
    let played = world.play(ASKING, [read("a"), edit("a", "old", "new"), write("b", ""), done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.endings(), ["ok", "unknown_tool", "unknown_tool", "ok"]);
    assert_eq!(world.shell("ls; cat a"), "a\nold");
    assert_lacks(played.requests[0].tool_names().join(" "), "edit");
    assert_has(played.requests[0].system(), "This run is read-only");

    let result = &played.result;
    assert_eq!((&result["verdict"], &result["checks"]), (&json!("unproven"), &json!([])));
    assert!(result["read_only"] == true && played.events[0]["read_only"] == true);
    assert_has(world.probatum(&["show", "last"]).out, "the run was read-only");
}

#[test]
fn it_holds_on_a_resume_with_every_permission() {
    let world = World::with(&[("a", "old")]);
    let server = serve([done(), bash("echo new >a"), write("b", ""), done()]);
    world.against(&server, &["--read-only"]);
    world.write("../open.yaml", "permissions: {mode: full, workspaceOnly: false, network: allow}");
    let resumed = world.resume(&server, &["change it", "--config", "../open.yaml"]);
    assert_eq!(resumed.endings(), ["command_failed", "unknown_tool", "ok"]);
    assert_eq!(resumed.events_of("run_resumed")[0]["read_only"], true);
    assert_eq!(world.shell("ls; cat a"), "a\nold");
}

#[test]
fn a_flag_that_asks_for_a_change_or_a_check_contradicts_it() {
    for flag in [&["--check", "true"][..], &["--output", "report"], &["--require-test"]] {
        let said = World::new().probatum(&[&["run", "why?", "--read-only"], flag].concat());
        said.assert_refused(flag[0]);
        said.assert_refused("--read-only");
    }
}
