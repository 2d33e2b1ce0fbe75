//! What a person saves while a command or a check runs is theirs.

use super::*;
use crate::users::everywhere;

everywhere!(
    a_save_during_a_command_is_not_the_runs,
    a_save_during_the_baseline_check_is_not_the_runs,
    a_save_during_a_wrapped_command_is_not_the_runs,
    a_save_before_writes_escape_the_log_is_not_the_runs,
    a_deletion_from_a_directory_that_could_not_be_listed_is_the_runs,
    a_save_over_what_the_command_wrote_stays,
    a_save_over_what_the_command_wrote_stays_when_writes_then_escape_the_log,
    a_save_that_the_command_then_destroys_comes_back,
    a_touch_hides_nothing_that_the_command_wrote,
    a_write_to_a_file_that_the_command_holds_open_is_a_conflict,
);

fn project(world: World) -> World {
    world.shell("echo '*.db' > .gitignore; for f in mine theirs gone mine.db theirs.db; do echo old > $f; done; mkfifo ../gate");
    world
}

/// Has the person run `saves` while the run's first `cat ../gate` waits.
fn meanwhile(world: &World, command: &mut Command, saves: &str) -> Value {
    let mut live = Live::start(command);
    let gate = world.hold("../gate");
    world.shell(&format!("rm ../gate; touch ../gate; {saves}"));
    drop(gate);
    let result = live.wait_for("result");
    live.wait();
    result
}

fn wrap(world: &World, script: &str) -> Command {
    world.write("../agent.sh", script);
    let mut command = world.program("sh");
    command.args(["-c", "exec \"$0\" wrap \"$1\" -- sh ../agent.sh"]).arg(world.binary());
    command
}

/// From here on, the command's writes count as unseen. Nothing listens there.
const REACH_FOR_DOCKER: &str =
    "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect_ex('../docker.sock')\"";

const SAVES: &str = "echo saved | tee theirs theirs.db new new.db; rm gone";

#[track_caller]
fn assert_only_mine_is_undone(world: &World, result: &Value) {
    assert_eq!(
        [&result["changed"], &result["changed_ignored"]],
        [&json!(["mine"]), &json!(["mine.db"])]
    );
    world.json(&["undo", "last"], 0);
    assert_eq!(
        world.shell("cat mine mine.db; cat theirs theirs.db new new.db | uniq -c; test ! -e gone"),
        "old\nold\n      4 saved\n"
    );
}

fn a_save_during_a_command_is_not_the_runs(world: World) {
    let (world, server) =
        (project(world), serve([bash("echo run > mine; cat ../gate; echo run > mine.db"), done()]));
    let result = meanwhile(&world, &mut world.run_command(&server, FULL), SAVES);
    assert_only_mine_is_undone(&world, &result);
}

fn a_save_during_the_baseline_check_is_not_the_runs(world: World) {
    // The command waits for the last save, or the final check could run amid the saves too.
    let command = "cat ../saved; echo run | tee mine mine.db";
    let (world, server) = (project(world), serve([bash(command), done()]));
    world.shell("mkfifo ../saved");
    let flags = [FULL, &["--check", "cat ../gate"]].concat();
    let saves = format!("{SAVES}; : > ../saved");
    let result = meanwhile(&world, &mut world.run_command(&server, &flags), &saves);
    assert_eq!(result["verdict"], "proven", "{result}");
    // The new file is in the proof's tree, and was not left out as one that the check made.
    world.shell("mv new ../new");
    assert_ne!(world.probatum(&["verify", "last", "--tree", "."]).code, 0);
    world.shell("mv ../new new");
    assert_eq!(world.probatum(&["verify", "last", "--tree", "."]).code, 0);
    assert_only_mine_is_undone(&world, &result);
}

fn a_save_during_a_wrapped_command_is_not_the_runs(world: World) {
    let world = project(world);
    let mut command = wrap(&world, "echo run > mine; cat ../gate; echo run > mine.db");
    assert_only_mine_is_undone(&world, &meanwhile(&world, &mut command, SAVES));
}

fn a_save_before_writes_escape_the_log_is_not_the_runs(world: World) {
    let world = project(world);
    let script = format!(
        "rm mine mine.db; cat ../gate; {REACH_FOR_DOCKER}; echo run > mine; echo run > mine.db"
    );
    let result = meanwhile(&world, &mut wrap(&world, &script), SAVES);
    assert_only_mine_is_undone(&world, &result);
}

fn a_deletion_from_a_directory_that_could_not_be_listed_is_the_runs(world: World) {
    world.shell("mkdir closed; echo old > closed/file");
    let script = format!("chmod 000 closed; {REACH_FOR_DOCKER}; chmod 755 closed; rm closed/file");
    let result = Live::start(&mut wrap(&world, &script)).wait_for("result");
    assert_eq!(result["changed"], json!(["closed/file"]));
}

fn a_save_over_what_the_command_wrote_stays_when_writes_then_escape_the_log(world: World) {
    let world = project(world);
    let script = format!("echo run | tee mine theirs > theirs.db; cat ../gate; {REACH_FOR_DOCKER}");
    meanwhile(&world, &mut wrap(&world, &script), "echo saved | tee theirs theirs.db");
    assert_eq!(paths(&world.json(&["undo", "last"], 1)["conflicts"]), ["theirs", "theirs.db"]);
    world.json(&["undo", "last", "--skip-conflicts"], 0);
    assert_eq!(world.shell("cat mine theirs theirs.db"), "old\nsaved\nsaved\n");
}

fn a_save_over_what_the_command_wrote_stays(world: World) {
    let (world, server) = (
        project(world),
        serve([
            bash("echo run > mine; echo run > theirs; echo run > theirs.db; cat ../gate"),
            done(),
        ]),
    );
    let result = meanwhile(
        &world,
        &mut world.run_command(&server, FULL),
        "echo saved | tee theirs theirs.db",
    );
    assert_eq!(result["changed"], json!(["mine", "theirs"]));
    let diff = world.probatum(&["diff", "last"]).out;
    assert!(diff.matches("+run").count() == 2 && !diff.contains("saved"), "{diff}");
    assert_eq!(paths(&world.json(&["undo", "last"], 1)["conflicts"]), ["theirs", "theirs.db"]);
    world.json(&["undo", "last", "--skip-conflicts"], 0);
    assert_eq!(world.shell("cat mine theirs theirs.db"), "old\nsaved\nsaved\n");
}

fn a_save_that_the_command_then_destroys_comes_back(world: World) {
    let (world, server) = (
        project(world),
        serve([bash("cat ../gate; rm -r new theirs.db; echo run > theirs"), done()]),
    );
    let result = meanwhile(
        &world,
        &mut world.run_command(&server, FULL),
        "mkdir new; echo saved | tee theirs theirs.db new/file",
    );
    assert_eq!(result["changed"], json!(["new/file", "theirs"]));
    assert_eq!(world.probatum(&["diff", "last"]).out.matches("-saved").count(), 2);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("cat theirs theirs.db new/file"), "saved\nsaved\nsaved\n");
}

fn a_touch_hides_nothing_that_the_command_wrote(world: World) {
    let (world, server) =
        (project(world), serve([bash("echo run > mine; echo run > mine.db; cat ../gate"), done()]));
    let saves = "touch mine; cp mine.db copy; mv copy mine.db";
    let result = meanwhile(&world, &mut world.run_command(&server, FULL), saves);
    assert_eq!(result["changed"], json!(["mine"]));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("cat mine mine.db"), "old\nold\n");
}

fn a_write_to_a_file_that_the_command_holds_open_is_a_conflict(world: World) {
    let command = "exec 3>> mine.db 4<> theirs.db; cat ../gate; echo run >&3";
    let (world, server) = (project(world), serve([bash(command), done()]));
    let mut live = Live::start(&mut world.run_command(&server, FULL));
    let gate = world.hold("../gate");
    // A file is watched only once it has stayed open for a while, and then the log names it again.
    let is_noticed =
        "[ $(cat ../state/runs/*/writes/*/records | grep -ao theirs.db | wc -l) -gt 1 ]";
    world.shell(&format!(
        "timeout 60 sh -c 'until {is_noticed}; do : >> theirs.db; done'; echo saved >> theirs.db"
    ));
    drop(gate);
    live.wait();
    assert_eq!(
        world.json(&["undo", "last"], 1)["conflicts"],
        json!([{ "path": "theirs.db", "reason": "changed_between" }])
    );
    world.json(&["undo", "last", "--skip-conflicts"], 0);
    assert_eq!(world.shell("cat mine.db theirs.db"), "old\nold\nsaved\n");
}

#[test]
fn running_the_tests_after_a_run_does_not_hold_its_undo_back() {
    let world = project(World::new());
    world.write("check.sh", "echo ran | tee -a theirs.db >> coverage.db");
    let flags = [FULL, &["--check", "sh check.sh"]].concat();
    world.play(&flags, [bash("echo run > mine"), done()]).assert_proven();
    let before = world.shell("sh check.sh; cat theirs.db coverage.db");
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("cat mine theirs.db coverage.db"), format!("old\n{before}"));
}

#[test]
fn an_index_under_someone_elses_head_or_lock_is_a_conflict() {
    for since in ["git checkout -qb mine", "touch .git/index.lock"] {
        let world = World::new().with_everything();
        run(&world, &["git commit -qam work"]);
        world.shell(since);
        assert_eq!(paths(&world.json(&["undo", "last"], 1)["conflicts"]), [".git/index"]);
    }
}

#[test]
fn staged_changes_that_someone_has_committed_are_a_conflict_even_after_a_gc() {
    let world = World::new().with_everything();
    run(&world, &["git add -u"]);
    world.shell("git commit -qm theirs; git gc -q");
    assert_eq!(paths(&world.json(&["undo", "last"], 1)["conflicts"]), [".git/index"]);
}

#[test]
fn in_a_linked_worktree_only_someone_elses_commit_takes_the_index() {
    for (since, code) in [("git checkout -q linked", 0), ("git commit -qm theirs", 1)] {
        let mut world = World::new().with_everything();
        world.shell("git worktree add -q ../linked");
        world.project = world.path("../linked").canonicalize().unwrap();
        run(&world, &["echo work > top; git commit -qam work", "git reset -q --soft HEAD~"]);
        world.shell(since);
        let conflicts = &world.json(&["undo", "last"], code)["conflicts"];
        let is_index_taken = paths(conflicts).iter().any(|path| path.ends_with("linked/index"));
        assert_eq!(is_index_taken, code == 1, "{conflicts}");
    }
}

#[test]
fn a_head_that_was_rewritten_and_is_back_where_the_run_left_it_is_no_conflict() {
    for since in ["git checkout -q main", "git checkout -q --detach; git checkout -q main"] {
        let world = World::new().with_everything();
        let before = world.whole_picture();
        run(&world, &["git commit -qam work"]);
        world.shell(since);
        world.json(&["undo", "last"], 0);
        assert_eq!(world.whole_picture(), before);
    }
}

#[test]
fn an_ignored_file_that_someone_has_changed_since_is_a_conflict() {
    let world = project(World::new());
    run(&world, &["echo run > mine.db; touch new.db"]);
    world.shell("echo saved | tee mine.db new.db");
    assert_eq!(paths(&world.json(&["undo", "last"], 1)["conflicts"]), ["mine.db", "new.db"]);
    world.json(&["undo", "last", "--skip-conflicts"], 0);
    assert_eq!(world.shell("cat mine.db new.db"), "saved\nsaved\n");
}
