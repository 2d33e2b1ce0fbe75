//! `--worktree`: a run works on a copy, and its person takes the result.

mod applying;
mod copying;
mod lifetime;
mod refs;

use std::path::PathBuf;

use serde_json::json;

use crate::monorepo;
use crate::users::everywhere;
use crate::world::*;

const APART: &[&str] = &["--worktree", "--permission", "full"];

everywhere![
    the_person_keeps_editing_and_the_printed_command_takes_the_result,
    the_persons_checkout_and_other_worktrees_are_out_of_reach,
    a_subfolder_gets_the_whole_repository_and_writes_only_its_part,
    without_git_it_is_refused_before_the_run_starts,
];

fn committed(files: &[(&str, &str)]) -> World {
    let world = World::with(files);
    world.commit_all();
    world
}

/// Runs one command in a new worktree.
fn work(world: &World, script: &str) -> Played {
    let played = world.play(&[APART, &["--no-check"]].concat(), [bash(script), done()]);
    assert_eq!(played.endings(), ["ok", "ok"], "{:?}", played.results());
    played
}

fn worktree_of(played: &Played) -> PathBuf {
    played.result["worktree"].as_str().unwrap().into()
}

fn count_worktrees(world: &World) -> (usize, usize) {
    let kept = std::fs::read_dir(world.path("../state-worktrees")).map_or(0, Iterator::count);
    (kept, world.shell("git worktree list").lines().count() - 1)
}

fn the_person_keeps_editing_and_the_printed_command_takes_the_result(world: World) {
    world.write("calc.py", "def add(a, b):\n    return a - b\n\n\ndef one():\n    return 1\n");
    world.write("notes", "first\n");
    world.commit_all();
    // The test is not even committed.
    world.write("test_calc.py", "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n");

    let (asked, is_asked) = std::sync::mpsc::channel();
    let (saved, is_saved) = std::sync::mpsc::channel();
    let server = probatum_testkit::ModelServer::with(
        probatum_testkit::Api::OpenaiCompletions,
        move |request| match request.index {
            0 => edit("calc.py", "a - b", "a + b"),
            1 => {
                asked.send(()).unwrap();
                is_saved.recv().unwrap();
                bash("git commit -qam mend && cat notes")
            }
            _ => done(),
        },
    );
    let mut run = world.run_command(&server, APART);
    let run = run.stdout(std::process::Stdio::piped()).spawn().unwrap();
    is_asked.recv().unwrap();
    world.shell("echo second >notes; git commit -qam meanwhile; sed -i 's/return 1/return 1.0/' calc.py; git add calc.py");
    saved.send(()).unwrap();
    let said = Said::from(run.wait_with_output().unwrap());
    assert_has(&said.out, "Succeeded, proven");
    assert_eq!(results_in(&server.requests()[2])[1]["stdout"], "first\n");
    assert_has(world.read("calc.py"), "a - b");

    let printed = &said.out[said.out.find("probatum apply").unwrap()..];
    let words: Vec<_> = printed.split("  ").next().unwrap().split(' ').skip(1).collect();
    let applied = world.probatum(&words);
    assert_eq!(applied.code, 0, "{applied:?}");
    assert_has(&applied.out, "they have not run on your files");
    assert_eq!(
        world.read("calc.py"),
        "def add(a, b):\n    return a + b\n\n\ndef one():\n    return 1.0\n"
    );
    assert_eq!(
        world.shell("git log --format=%s; git status -s; cat notes"),
        "meanwhile\nstart\nMM calc.py\n?? test_calc.py\nsecond\n"
    );
    assert_lacks(world.probatum(&["show", "last"]).out, "probatum apply");
}

fn the_persons_checkout_and_other_worktrees_are_out_of_reach(world: World) {
    world.write("a", "the person's");
    world.commit_all();
    let earlier = worktree_of(&work(&world, "true"));
    let (own, earlier) = (world.project.display(), earlier.display());
    let calls = [
        bash("cat a"),
        bash(&format!("cat {own}/a")),
        bash(&format!("echo >{own}/a")),
        bash(&format!("cat {earlier}/a")),
        read(&format!("{own}/a")),
    ];
    let played = world.play(APART, calls);
    assert_eq!(
        played.endings(),
        ["ok", "command_failed", "command_failed", "command_failed", "denied"]
    );
    assert_eq!(world.read("a"), "the person's");
    assert_eq!(world.call([bash(&format!("cat {earlier}/a"))])[0]["ok"], false);
    assert_eq!(world.mode("../state-worktrees"), 0o700);
}

fn a_subfolder_gets_the_whole_repository_and_writes_only_its_part(world: World) {
    monorepo::lay_out(&world);
    let calls = [
        edit("calc.py", "a - b", "a + b"),
        bash("cat ../web/greet.js"),
        bash("touch ../web/new"),
        done(),
    ];
    let played = world.play(&[APART, &["-C", "api"]].concat(), calls);
    played.assert_proven();
    assert_eq!(played.endings(), ["ok", "ok", "command_failed", "ok"]);
    assert!(worktree_of(&played).ends_with("project/api"));

    world.json(&["-C", "api", "apply", "last"], 0);
    assert_eq!(world.shell("git status -s"), " M api/calc.py\n");
    // The proof is of the very files that the person now has.
    world.json(&["-C", "api", "export", "last", "-o", "../proof.json"], 0);
    world.json(&["verify", "../proof.json", "--tree", "api"], 0);
}

fn without_git_it_is_refused_before_the_run_starts(mut world: World) {
    let server = serve([]);
    let refused = |world: &World, cause: &str| {
        Said::from(world.run_command(&server, APART).output().unwrap()).assert_refused(cause);
        assert_eq!(world.json(&["runs"], 0), json!([]));
    };
    world.write("a", "");
    refused(&world, "is not in a git repository");
    world.shell("git init -q");
    refused(&world, "has no commit yet");
    world.commit_all();
    world.shell("touch .git/worktrees");
    refused(&world, "git failed");
    world.shell("rm .git/worktrees; test -e ../bin/bwrap || ln -s $(command -v bwrap) ../bin/");
    assert_eq!(count_worktrees(&world), (0, 0));
    world.env.insert("PATH".into(), world.path("../bin").into());
    refused(&world, "git is not installed");
    assert!(server.requests().is_empty());
}

#[test]
fn a_repository_that_holds_the_home_directory_is_not_copied() {
    let world = World::with(&[("a", "")]);
    world.shell("cd ..; git init -q");
    let said = Said::from(world.run_command(&serve([]), APART).output().unwrap());
    said.assert_refused("holds your home");
    world.probatum(&["run", "x", "--worktree", "--read-only"]).assert_refused("--read-only");
}

#[test]
fn no_program_of_the_repository_runs_and_a_hooks_variables_mislead_nothing() {
    let world = committed(&[("a", "old")]);
    world.shell(
        r#"for hook in post-checkout reference-transaction post-index-change watch; do
             printf '#!/bin/sh\ntouch %s/.git/ran\n' $PWD >.git/hooks/$hook; chmod +x .git/hooks/$hook
           done
           git config core.fsmonitor $PWD/.git/hooks/watch; echo new >a; git add a; rm .git/ran"#,
    );
    let index = world.bytes(".git/index");
    let own_index = world.path(".git/index");
    let world = world.var("GIT_INDEX_FILE", own_index);
    work(&world, "true");
    assert!(!world.has(".git/ran"));
    assert_eq!(world.bytes(".git/index"), index);
}

#[test]
fn the_config_is_the_persons_own_and_its_rules_cover_the_copy() {
    let world = committed(&[("secret", "hush"), ("test.sh", "#!/bin/sh\ntest -e made\n")]);
    world.chmod("test.sh", 0o755);
    let own = world.project.display();
    world.write(
        "probatum.yaml",
        format!(
            "checks: [{{command: [{own}/test.sh]}}]\npermissions: {{deny: ['read({own}/secret)']}}"
        ),
    );
    Said::from(world.run_command(&serve([]), APART).output().unwrap())
        .assert_refused("probatum trust");
    assert_eq!(count_worktrees(&world), (0, 0));

    world.json(&["trust"], 0);
    let played = world
        .play(APART, [bash("cat secret"), bash("echo >probatum.yaml"), write("made", ""), done()]);
    played.assert_proven();
    assert_eq!(played.endings(), ["command_failed", "command_failed", "ok", "ok"]);
}

#[test]
fn a_repository_directly_in_tmp_and_a_linked_worktree_both_work() {
    let mut world = committed(&[("a", "")]);
    let shallow = tempfile::tempdir_in("/tmp").unwrap();
    world.shell(&format!(
        "git clone -q . {}; git worktree add -q ../linked",
        shallow.path().display()
    ));
    for project in [shallow.path().to_owned(), world.path("../linked")] {
        world.project = project;
        let played = world.play(APART, [bash("echo new >a"), bash("git commit -qam new"), done()]);
        assert_eq!(played.endings(), ["ok"; 3], "{:?}", played.results());
        world.json(&["apply", "last"], 0);
        assert_eq!(world.shell("git status -s"), " M a\n");
    }
}
