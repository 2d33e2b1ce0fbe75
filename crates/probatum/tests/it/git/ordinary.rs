//! Work with git that plants nothing goes on undisturbed.

use super::*;

everywhere!(everyday_commands_work, the_users_own_hooks_and_settings_may_travel);

/// Runs each script as a job of its own, and returns once all have worked with no finding.
fn assert_undisturbed(world: &World, scripts: &[&str]) {
    let played = world.play(UNCHECKED, scripts.iter().map(|it| strictly(it)).chain([done()]));
    assert_eq!(played.result["security_findings"], json!([]));
    played.assert_ended("succeeded", "completed", 0);
    for (script, result) in scripts.iter().zip(played.results()) {
        assert_eq!(result["ok"], true, "{script}: {result:#}");
    }
}

fn everyday_commands_work(world: World) {
    prepare(&world, "git clone -q . ../library; git config --global protocol.file.allow always");
    assert_undisturbed(
        &world,
        &[
            "git config user.name other; echo more >> file; git commit -qam more",
            "git remote add up ../library; git remote add far https://example.invalid/a.git; git fetch -q up",
            "git branch -q --track follower up/master; git branch -m follower renamed",
            "git init -q --bare $TMPDIR/r; git remote add near $TMPDIR/r; git push -qu near HEAD",
            "git init -q build/new; git init -q --object-format=sha256 build/other; git clone -q . build/copy",
            "git clone -q ../library vendored; git clone -q --bare . bare.git; git -C bare.git worktree add -q ../of-bare",
            "git worktree add -q linked; git -C linked commit -q --allow-empty -m in; git -C linked sparse-checkout set a",
            "git worktree move linked moved; git worktree add -q $TMPDIR/away",
            "git worktree remove moved; rm -rf vendored bare.git of-bare",
            "git submodule -q add $PWD/../library lib/part; git commit -qm part",
            "git mv lib/part part; git commit -qm moved; git clone -q --recurse-submodules . build/whole",
            "git submodule -q deinit part; git submodule -q update --init",
            "git rm -q part",
            "mkdir part; touch part/file part/.git HEAD; git gc -q",
            "rm part/.git HEAD; git commit -qm gone; GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -q -i HEAD~2",
            "git rebase --continue",
        ],
    );
    assert_eq!(world.shell("git remote | xargs; git config user.name"), "far near up\nother\n");
}

fn the_users_own_hooks_and_settings_may_travel(world: World) {
    prepare(
        &world,
        "install -D /bin/true scripts/lint; mkdir hooks; ln -s ../scripts/lint hooks/pre-commit
        git add -A; git commit -qm hooks; git config core.hooksPath hooks; git config alias.st status
        install -D /bin/true ~/template/hooks/pre-push; git config --global init.templateDir '~/template'
        git clone -q . build/mine; git -C build/mine config core.pager less",
    );
    assert_undisturbed(
        &world,
        &[
            "git worktree add -q linked; git init -q new; test -x new/.git/hooks/pre-push",
            "git remote add up ../library; echo notes > hooks/README.md; mv build/mine build/moved",
            "git checkout -q HEAD~; test ! -e scripts/lint",
            "git checkout -q -",
        ],
    );
    assert_eq!(
        world.shell("git config alias.st; git -C build/moved config core.pager"),
        "status\nless\n"
    );
}

#[test]
fn what_the_user_changes_between_jobs_is_theirs() {
    let world = repository("");
    let project = world.project.clone();
    let played = world.converse(UNCHECKED, move |results| match results.len() {
        0 => bash("true"),
        turn => {
            std::fs::write(project.join(format!(".git/hooks/mine-{turn}")), "").unwrap();
            if turn == 1 { bash("true") } else { done() }
        }
    });
    played.assert_ended("succeeded", "completed", 0);
    assert!(world.has(".git/hooks/mine-1") && world.has(".git/hooks/mine-2"));
    assert_eq!(world.shell("find ../state/runs -path '*/git/*'"), "");
}

#[test]
fn a_harmless_save_during_a_job_stays_and_so_does_any_in_a_read_only_run() {
    for (flag, key) in
        [("--no-check", "branch.master.vscode-merge-base"), ("--read-only", "alias.mine")]
    {
        let (world, server) = (repository("mkfifo gate"), serve([bash("cat gate"), done()]));
        let live = Live::start(&mut world.run_command(&server, &[FULL, &[flag]].concat()));
        let gate = world.hold("gate");
        world.shell(&format!("git config {key} value"));
        drop(gate);
        live.finish(&server).assert_ended("succeeded", "completed", 0);
        assert_eq!(world.shell(&format!("git config {key}")), "value\n");
    }
}

#[test]
fn a_wrapped_command_is_not_confined_and_may_set_up_hooks() {
    let world = repository("");
    let said = world.probatum(&["wrap", "--", "git", "config", "core.hooksPath", "hooks"]);
    assert_eq!(said.code, 0, "{said:?}");
    assert_eq!(world.shell("git config core.hooksPath"), "hooks\n");
}
