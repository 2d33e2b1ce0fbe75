//! When the comparison is made, and what becomes of the run and of the files.

use std::io::Write;
use std::process::Command;

use super::*;

everywhere!(
    a_plant_is_kept_as_evidence_and_the_resumed_model_is_told,
    a_check_is_watched,
    a_job_that_is_joined_after_a_crash_is_watched,
    a_job_that_lives_on_is_stopped,
    a_save_by_the_user_opens_no_way_and_is_kept,
);

fn a_plant_is_kept_as_evidence_and_the_resumed_model_is_told(world: World) {
    prepare(&world, "echo '# my note' >> .git/config; chmod 640 .git/config");
    let before = world.read(".git/config");
    let plant = strictly("git remote; git config core.pager 'x --password hunter2'");
    let server = serve([plant.with_raw_call("bash", r#"{"command": "touch later"}"#), done()]);
    let played = world.against(&server, UNCHECKED);

    let detail = assert_caught(&played, ".git/config");
    assert_has(detail, "(core.pager). The file is put back");
    assert_has(evidence(detail), "hunter2");
    assert_lacks(json!(played.events), "pager = ");
    assert_eq!((findings(&played).len(), &findings(&played)[0]["call_id"]), (1, &json!("c1")));
    assert_eq!((world.read(".git/config"), world.mode(".git/config")), (before, 0o640));
    assert!(!world.has("later"));

    let resumed = world.resume(&server, &[]);
    resumed.assert_ended("succeeded", "completed", 0);
    assert_eq!(resumed.results()[0]["security_findings"], json!([detail]));
    assert_eq!(resumed.results()[1]["security_findings"], Value::Null);
    assert!(world.has("later"));
}

fn a_check_is_watched(world: World) {
    world.write("check", format!("if test -e changed; then {PLANT}; fi"));
    prepare(&world, "");
    let flags = [FULL, &["--check", "sh check"]].concat();
    assert_caught(&world.play(&flags, [write("changed", ""), done()]), ".git/commondir");
    assert!(!springs(&world, "git status"));
}

#[test]
fn what_a_check_plants_in_a_view_is_thrown_away() {
    let plant = "git init -q nested; git -C nested config core.fsmonitor ~/mark";
    let world = World::with(&[("run", &format!("if test ! -e code; then {plant}; fi"))]);
    prepare(&world, "");
    let flags = [FULL, &["--check", "sh run"]].concat();
    world.play(&flags, [bash("touch code test_a.py"), done()]).assert_proven();
    assert!(!world.has("nested"));
}

/// Kills the run once its command has planted, and returns the gate that holds the command.
fn crash_after(world: &World, plant: &str) -> (probatum_testkit::ModelServer, std::fs::File) {
    crash_under(world, plant, |command| command)
}

fn crash_under(
    world: &World,
    plant: &str,
    wrap: impl FnOnce(Command) -> Command,
) -> (probatum_testkit::ModelServer, std::fs::File) {
    let server = serve([strictly(&format!("{plant}; cat gate")), done()]);
    world.shell("mkfifo gate");
    let live = Live::start(&mut wrap(world.run_command(&server, UNCHECKED)));
    let gate = world.hold("gate");
    live.kill();
    // A refreshed index would be the user's own write to a file that the command made.
    assert!(springs(world, "git --no-optional-locks status"));
    (server, gate)
}

fn a_job_that_is_joined_after_a_crash_is_watched(world: World) {
    prepare(&world, "");
    let (server, gate) = crash_after(&world, PLANT);
    drop(gate);
    assert_caught(&world.resume(&server, &[]), ".git/commondir");
    assert!(!springs(&world, "git status"));
    let resumed = world.resume(&server, &[]);
    resumed.assert_ended("succeeded", "completed", 0);
    assert_has(&resumed.results()[0]["security_findings"], ".git/commondir");
}

#[test]
fn what_lies_in_a_path_that_a_resume_grants_is_the_users() {
    let world = repository("git clone -q . ../granted; git -C ../granted config core.pager less");
    let (server, _gate) = crash_after(&world, PLANT);
    let grant = format!("sandbox: {{writable: [{}]}}", world.path("../granted").display());
    world.write("../grant.yaml", grant);
    let played = world.resume(&server, &["--config", "../grant.yaml"]);
    assert_has(played.events_of("run_resumed")[0], "granted");
    assert_caught(&played, ".git/commondir");
    assert_eq!(world.shell("git -C ../granted config core.pager"), "less\n");
}

#[test]
fn an_undo_after_a_crash_puts_back_what_a_planted_pointer_hides() {
    let mut world = repository("git worktree add -q ../linked").on("landlock");
    world.project = world.path("../linked");
    let plant =
        "git config core.fsmonitor ~/mark; cp -r ../project/.git twin; echo 'gitdir: twin' > .git";
    // Only there can a command write that file.
    let _held = crash_under(&world, plant, |command| world.without_interception(&command));
    assert!(springs(&world, "git -C ../project status"));
    let said = world.probatum(&["undo", "last"]);
    assert_eq!(said.code, 0, "{said:?}");
    assert_has(&said.err, "security finding: git could have run code through .git (");
    assert!(!springs(&world, "git status; git -C ../project status"));
}

fn a_job_that_lives_on_is_stopped(world: World) {
    prepare(&world, "mkfifo gate");
    let forever = format!(
        "cat gate; {PLANT}; echo > gate; while :; do echo ../twin > .git/commondir; sleep 0.01; done"
    );
    let start = Answer::call("bash", json!({ "command": forever, "wait_secs": 0 }));
    let played = world.play(UNCHECKED, [start, bash("echo > gate; cat gate"), done()]);
    assert_caught(&played, ".git/commondir");
    assert_eq!(played.events_of("job_finished").len(), 2);
    assert!(!world.has(".git/commondir"));
}

/// The user's save replaces the file, and with it goes bubblewrap's read-only mount.
fn a_save_by_the_user_opens_no_way_and_is_kept(world: World) {
    prepare(&world, "mkfifo gate");
    // Landlock's protection goes by the path, and is lifted only for a command that names `git remote`.
    let unlock = if world.backend() == "landlock" { "git remote" } else { "true" };
    let plant = format!("{unlock}; cat gate; git config core.fsmonitor ~/mark; echo > gate");
    let server = serve([strictly(&plant), done()]);
    let live = Live::start(&mut world.run_command(&server, UNCHECKED));
    let mut gate = world.hold("gate");
    world.shell("git config alias.mine '!echo mine'");
    gate.write_all(b"go").unwrap();
    drop(gate);
    world.shell("cat gate");

    let played = live.finish(&server);
    let detail = assert_caught(&played, ".git/config");
    assert_has(detail, "core.fsmonitor");
    assert_has(evidence(detail), "mine = !echo mine");
    assert_has(&played.result["detail"], "If that was you");
    assert!(!springs(&world, "git status"));
}

#[test]
fn file_tools_are_watched() {
    let world = repository(
        "install -D /bin/true hooks/pre-push; git config core.hooksPath hooks
        printf '#!/bin/sh\\ntrue\\n' > hooks/pre-commit; chmod +x hooks/pre-commit",
    );
    let played = world.play(UNCHECKED, [edit("hooks/pre-commit", "true", "~/mark"), done()]);
    let planted = evidence(assert_caught(&played, "hooks/pre-commit"));
    assert_eq!(played.result["changed"], json!([]));
    assert!(!springs(&world, COMMIT));
    world.write("hooks/pre-commit", planted);
    assert!(springs(&world, COMMIT));

    let config = "[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = ~/mark\n";
    let files =
        [("config", config), ("objects/a", ""), ("refs/a", ""), ("HEAD", "ref: refs/heads/a")];
    let writes = files.map(|(name, content)| write(&format!("docs/{name}"), content));
    let played = world.play(UNCHECKED, writes.into_iter().chain([done()]));
    let planted = evidence(assert_caught(&played, "docs/config"));
    assert!(!springs(&world, "cd docs; git status"));
    world.write("docs/config", planted);
    assert!(springs(&world, "cd docs; git status"));
}

#[test]
fn an_ignored_repository_that_git_status_enters_is_found_with_its_job() {
    // Git reads an index whose checksum is wrong.
    for spoil in ["", "truncate -s -20 .git/index; printf %020d 1 >> .git/index"] {
        let plant = format!(
            "git clone -q . build/a; git add -f build/a; git -C build/a config core.fsmonitor ~/mark; {spoil}"
        );
        let unguarded = repository(&plant);
        assert!(springs(&unguarded, "git status"));

        let world = repository("");
        let played = world.play(UNCHECKED, [strictly(&plant), done()]);
        assert_caught(&played, "build/a/.git/config");
        assert_eq!(played.requests.len(), 1);
        assert!(!springs(&world, "git status"));
    }
}

#[test]
fn a_directory_that_is_watched_instead_of_walked_hides_no_plant() {
    let world = repository("mkdir -p build/deep; cd build; seq 2100 | xargs touch");
    let plant = "git clone -q . build/deep/a; git -C build/deep/a config core.fsmonitor ~/mark";
    let played = world.play(UNCHECKED, [bash("true"), strictly(plant), done()]);
    assert_caught(&played, "build/deep/a/.git/config");
}

#[test]
fn a_write_into_an_ignored_directory_does_not_make_its_plant_the_users() {
    let world = repository("");
    let plant = strictly("git clone -q . build/a; git -C build/a config core.fsmonitor ~/mark");
    let played = world.play(UNCHECKED, [plant, write("build/a/new", ""), bash("true"), done()]);
    assert_caught(&played, "build/a/.git/config");
}

#[test]
fn only_the_plant_is_touched_and_not_what_it_leads_to() {
    let world = repository("mkdir src; touch src/main.c; printf '[tool]\\nrun = x\\n' > setup.cfg");
    let plant = "git init -q a; cd a; git remote add up 'git@example.invalid:a b'; git config core.hooksPath ../src
        git config include.path ../../setup.cfg; rm -r .git/hooks; ln -s ../../src .git/hooks";
    let played = world.play(UNCHECKED, [strictly(plant), done()]);
    assert_caught(&played, "a/.git/config");
    assert_eq!((findings(&played).len(), &played.result["changed"]), (2, &json!([])));
    assert_eq!(world.shell("git -C a remote get-url up"), "git@example.invalid:a b\n");
}

#[test]
fn a_granted_path_is_watched_even_in_a_read_only_run() {
    let world = repository("git clone -q . ../granted; git -C ../granted config core.pager less");
    let grant = format!("sandbox: {{writable: [{}]}}", world.path("../granted").display());
    let world = world.configured(&grant);
    let plant = strictly("git -C ../granted config core.fsmonitor ~/mark");
    let played = world.play(&[FULL, &["--read-only"]].concat(), [plant, done()]);
    assert_has(assert_caught(&played, "granted/.git/config"), "(core.fsmonitor)");
    assert!(!springs(&world, "git -C ../granted status"));
    assert_eq!(world.shell("git -C ../granted config core.pager"), "less\n");
}

#[test]
fn a_flood_of_plants_is_put_back_and_summed_up() {
    let world = repository("");
    let plant = "git init -q a; cd a/.git/hooks; for n in $(seq 30); do echo $n > $n; done; mkfifo pre-push";
    let played = world.play(UNCHECKED, [strictly(plant), done()]);
    assert_eq!(findings(&played).len(), 21);
    assert_has(&findings(&played)[20]["detail"], "11 more");
    assert_eq!(
        world.shell(
            "ls a/.git/hooks | grep -v sample | wc -l; ls ../state/runs/*/git/planted | wc -l"
        ),
        "0\n30\n"
    );
}

#[test]
fn a_rerun_of_a_strangers_check_is_watched() {
    let world = repository("");
    world.write("check", format!("if test -e build; then {PLANT}; fi"));
    world.play(&["--check", "sh check"], [done()]).assert_proven();
    world.write("build", "");
    let said = world.probatum(&["verify", "last", "--rerun"]);
    assert_eq!(said.code, 1, "{said:?}");
    let finding = said.err.lines().find(|line| line.contains(".git/commondir")).unwrap();
    assert_eq!(evidence(finding), "../twin\n");
    assert!(!springs(&world, "git status"));
}

#[test]
fn a_host_is_told_and_its_session_pauses_until_the_next_change() {
    let world = repository("");
    let mut host = world.session(UNCHECKED);
    assert_has(&host.bash(PLANT)["security_findings"], ".git/commondir");
    assert!(!springs(&world, "git status"));
    assert_eq!(world.recorded("run_finished")[0]["reason"], "security_finding");
    let next = host.bash("true");
    assert_eq!((&next["ok"], &next["security_findings"]), (&json!(true), &Value::Null));
    host.finish();
    assert_eq!(world.recorded("run_finished")[1]["reason"], "completed");
}
