//! A worktree has its own refs and config, and cannot change the person's.

use super::{APART, committed, count_worktrees, work, worktree_of};
use crate::users::everywhere;
use crate::world::*;

/// All that a run must leave as it is.
const PERSONS: &str =
    "git for-each-ref; git stash list; git reflog main; cat .git/HEAD .git/config";
const HEALTH: &str = "git fsck --no-dangling; git gc -q --prune=now; git fsck; git log --all";

everywhere![
    no_command_changes_the_persons_refs_stash_or_config,
    git_works_quietly_in_the_worktree_and_the_persons_stays_healthy,
    gc_in_the_worktree_keeps_what_the_person_has_made_since,
    a_resume_gains_nothing_from_a_removed_private_directory,
    the_private_config_hooks_and_pointer_are_guarded,
];

/// A repository with a branch, a tag, a remote and a stash.
fn lay_out(world: &World, format: &str) {
    world.write("a", "first\n");
    world.shell(&format!("git init -q -b main {format}"));
    world.commit_all();
    world.shell(
        "git branch packed; git tag v1; git pack-refs --all; git branch loose
         git remote add origin ../elsewhere; echo stashed >a; git stash -q",
    );
}

fn change_every_ref(world: &World) {
    let script = "set -e; git stash pop -q; cat a; git commit -qam popped
        git branch -qD packed loose; git tag -d v1 >/dev/null; git update-ref refs/heads/main HEAD
        git remote set-url origin ../other; git remote get-url origin; git log --format=%s main";
    let result = &work(world, script).results()[0];
    assert_eq!(result["stdout"], "stashed\n../other\npopped\nstart\n");
    assert_eq!(result["stderr"], "");
}

fn no_command_changes_the_persons_refs_stash_or_config(world: World) {
    lay_out(&world, "");
    let before = world.shell(PERSONS);
    change_every_ref(&world);
    let git = world.path(".git");
    let git = git.display();
    let calls = [
        bash(&format!("rm {git}/refs/stash")),
        bash(&format!("echo >{git}/packed-refs")),
        bash(&format!("git --git-dir={git} branch -D loose")),
        bash(&format!("git push -q {git} :packed")),
        bash(&format!("touch {git}/hooks/pre-commit")),
    ];
    assert_eq!(world.play(APART, calls).endings(), ["command_failed"; 5]);
    assert_eq!(world.shell(PERSONS), before);
}

fn git_works_quietly_in_the_worktree_and_the_persons_stays_healthy(world: World) {
    lay_out(&world, "");
    world.shell(
        r"printf '#!/bin/sh\necho hooked >>$1\n' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg
          git config -f .git/more user.name included; git config include.path more
          echo excluded >.git/info/exclude",
    );
    let played = work(
        &world,
        "exec 2>&1; set -e; git checkout -qb one; touch b excluded; git add -A; git commit -qm b
         git checkout -qb two main; echo changed >a; git stash -q; git stash pop -q; git commit -qam a
         git rebase -q one; git branch -m three; git status -sb; git log -2 --format='%an: %s'",
    );
    assert_eq!(played.results()[0]["stdout"], "## three\nincluded: a hooked\nincluded: b hooked\n");
    assert_eq!(world.shell("git branch --format='%(refname:short)'"), "loose\nmain\npacked\n");

    world.shell(HEALTH);
    let worktree = worktree_of(&played);
    let worktree = worktree.display();
    assert_eq!(world.shell(&format!("git -C {worktree} rev-list --count HEAD")), "3\n");
    world.shell(&format!("git fetch -q {worktree} one:one; git cat-file -e one:b"));
    world.json(&["apply", "last"], 0);
    assert_eq!(world.shell("git status -s"), " M a\n?? b\n");
    world.shell(&format!("git worktree remove --force {worktree}; test -x .git/hooks/commit-msg"));
    assert_eq!(count_worktrees(&world).1, 0);
    world.shell(HEALTH);
}

fn gc_in_the_worktree_keeps_what_the_person_has_made_since(world: World) {
    lay_out(&world, "");
    let prune = "git gc -q --prune=now && ! git prune && ! git repack -ad";
    let server = serve([bash("true"), done(), bash(prune), done()]);
    world.against(&server, APART);
    world.shell("echo newer >a; git commit -qam newer");
    assert_eq!(world.resume(&server, &["go on"]).results()[1]["ok"], true);
    assert_eq!(world.shell("git fsck --no-dangling; git show main:a"), "newer\n");
}

fn a_resume_gains_nothing_from_a_removed_private_directory(world: World) {
    lay_out(&world, "");
    let remove = bash(&format!("rm {}", world.path(".git/refs/stash").display()));
    let server = serve([bash("true"), done(), remove, done()]);
    world.against(&server, APART);
    world.shell("cd .git/worktrees/*; rm -r private; echo ../.. >commondir");
    assert_eq!(world.resume(&server, &["go on"]).results()[1]["ok"], false);
    assert!(world.has(".git/refs/stash"));
}

fn the_private_config_hooks_and_pointer_are_guarded(world: World) {
    lay_out(&world, "");
    let plants = [
        ("git config core.fsmonitor ~/mark", "private/config", true),
        ("echo ../.. >$(git rev-parse --git-dir)/commondir", "commondir", true),
        ("git remote; git config core.fsmonitor ~/mark", "private/config", false),
        (
            "cd $(git rev-parse --git-common-dir); rm hooks; mkdir hooks; echo x >hooks/pre-commit",
            "private/hooks/pre-commit",
            false,
        ),
    ];
    for (plant, path, is_read_only) in plants {
        let played = world.play(APART, [bash(plant), done()]);
        if is_read_only {
            assert_eq!(played.endings()[0], "command_failed", "{plant}");
        } else {
            played.assert_ended("paused", "security_finding", 2);
            assert_has(&played.result["security_findings"], &format!("{path} ("));
        }
        let left = world.shell(&format!(
            "cd {}; git rev-parse --git-common-dir; git config -l; ls $(git rev-parse --git-path hooks)/",
            worktree_of(&played).display()
        ));
        assert_has(&left, "/private\n");
        assert_lacks(&left, "core.fsmonitor");
        assert_lacks(&left, "pre-commit\n");
    }
}

#[test]
fn a_checkout_that_is_a_linked_worktree_or_a_runs_own_keeps_its_refs() {
    let mut world = World::new();
    lay_out(&world, "");
    world.shell("git worktree add -q ../linked");
    let outer = worktree_of(&work(&world, "true"));
    let refs = "git for-each-ref; git stash list; git remote -v";
    for project in [world.path("../linked"), outer] {
        world.project = project;
        let before = world.shell(refs);
        change_every_ref(&world);
        assert_eq!(world.shell(refs), before);
    }
}

#[test]
fn a_new_worktree_is_no_plant_to_a_run_in_the_persons_checkout() {
    let world = committed(&[("a", "")]);
    world.shell("git config include.path more; touch .git/more; mkfifo started gate");
    let server = serve([bash("echo >started; cat gate"), done()]);
    let mut run = world.run_command(&server, &["--permission", "full", "--no-check"]);
    let run = run.stdout(std::process::Stdio::piped()).spawn().unwrap();
    world.shell("cat started");
    let played = world.play(APART, [bash("git tag made"), done()]);
    world.shell("echo >gate");
    let said = Said::from(run.wait_with_output().unwrap());
    assert_eq!(said.code, 0, "{said:?}");
    assert_lacks(&results_in(&server.requests()[1])[0], "security_findings");
    let tags = format!("git tag; echo and; git -C {} tag", worktree_of(&played).display());
    assert_eq!(world.shell(&tags), "and\nmade\n");
}

#[test]
fn a_reftable_is_copied_too() {
    // The user's own git may be newer than the system's, which a world would find first.
    let world = World::new().var("USERS_PATH", std::env::var_os("PATH").unwrap());
    world.shell(r#"ln -s "$(PATH=$USERS_PATH; command -v git)" ../bin/git"#);
    if !world.shell("git init -h 2>&1 || true").contains("ref-format") {
        probatum_testkit::lacks("git 2.45 or later")
    }
    lay_out(&world, "--ref-format=reftable");
    let before = world.shell(PERSONS);
    change_every_ref(&world);
    assert_eq!(world.shell(PERSONS), before);
    world.shell(HEALTH);
}

#[test]
fn a_checkout_that_is_a_submodule_keeps_its_refs_and_files() {
    let mut world = committed(&[("a", "")]);
    world.shell(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library library",
    );
    world.project = world.path("library");
    work(&world, "echo new >a && git commit -qam new && git tag made");
    assert_eq!(world.shell("git tag; git status -s"), "");
}

#[test]
fn a_worktree_of_an_earlier_release_still_shares_the_refs() {
    let world = committed(&[("a", "")]);
    let server = serve([bash("true"), done(), bash("git tag made"), done()]);
    let worktree = worktree_of(&world.against(&server, APART));
    world.shell(&format!(
        "cd .git/worktrees; mv * project; cd project; rm -r private; echo ../.. >commondir
         echo gitdir: $PWD >{}/.git",
        worktree.display()
    ));
    world.resume(&server, &["go on"]);
    assert_eq!(world.shell("git tag"), "made\n");
}
