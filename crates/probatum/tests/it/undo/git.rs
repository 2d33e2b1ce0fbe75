//! Git's state: refs, `HEAD`, the stash, the index, remotes, and the objects that they need.

use super::*;
use crate::users::everywhere;

everywhere!(
    a_removed_repository_comes_back_with_every_object_and_ref,
    refs_the_stash_the_index_and_remotes_go_back,
    a_subfolders_run_covers_the_repository_above_it,
);

const GIT_FILES: &str = "find .git -type f ! -name index -print0 | sort -z | xargs -0 cksum";

fn a_removed_repository_comes_back_with_every_object_and_ref(world: World) {
    let world = world.with_everything();
    let (before, files) = (world.whole_picture(), world.shell(GIT_FILES));
    let played = run(&world, &["rm -rf .git; ! git log"]);
    assert_ne!(played.result["changed_git"], json!([]));
    goes_and_comes_back(&world, &before);
    assert_eq!(world.shell(GIT_FILES), files);
}

fn refs_the_stash_the_index_and_remotes_go_back(world: World) {
    let world = world.with_everything();
    let (before, files) = (world.whole_picture(), world.shell(GIT_FILES));
    let commands = [
        "git stash drop -q; git branch -qD feature packed",
        "git reset -q --hard HEAD~3",
        "git checkout -q -b other; git remote set-url origin https://example.com/second.git",
    ];
    let told = [
        "HEAD moved to other",
        "branch feature deleted",
        "branch main moved",
        "branch other added",
        "branch packed deleted",
        "the stash changed",
        "remotes or settings changed",
        "the index changed",
    ];
    assert_eq!(run(&world, &commands).result["changed_git"], json!(told));
    assert_has(
        world.probatum(&["show", "last"]).out,
        "Git       HEAD moved to other, branch feature deleted",
    );
    assert_has(world.probatum(&["diff", "last"]).out, "# Git: HEAD moved to other");
    goes_and_comes_back(&world, &before);
    assert_eq!(world.shell(GIT_FILES), files);
}

fn a_subfolders_run_covers_the_repository_above_it(world: World) {
    let mut world = world.with_everything();
    world.project = world.path("src");
    let before = world.whole_picture();
    run(&world, &["git commit -qam work; git branch -qD feature", "rm -rf ../.git/{objects,HEAD}"]);
    goes_and_comes_back(&world, &before);
}

fn committed() -> (World, String) {
    let world = World::new().with_everything();
    let before = world.whole_picture();
    run(
        &world,
        &["echo work > src/one; git commit -qam work; git tag mine; git branch -qD feature"],
    );
    (world, before)
}

#[test]
fn an_undo_takes_commits_off_the_branch_and_leaves_no_object_behind() {
    let world = World::new().with_everything();
    let (before, fsck) = (world.whole_picture(), world.shell("git fsck"));
    run(&world, &["git commit -qam work"]);
    // It rewrites the index, and changes nothing in it.
    world.shell("touch top; git status");
    world.json(&["undo", "last"], 0);
    assert_eq!((world.whole_picture(), world.shell("git fsck")), (before, fsck));
    world.shell("git gc -q --prune=now");
    world.json(&["redo", "last"], 0);
    assert_eq!(
        world.shell("git fsck --no-dangling; git log -1 --format=%s; git show HEAD:top"),
        "work\n4\ndirty\n"
    );
}

#[test]
fn a_lock_of_gits_is_never_brought_back() {
    let world = World::new().with_everything();
    let before = world.whole_picture();
    world.write(".git/index.lock", "");
    run(&world, &["rm .git/index.lock; git commit -qam work"]);
    world.json(&["undo", "last"], 0);
    assert_eq!((world.whole_picture(), world.has(".git/index.lock")), (before, false));
}

#[test]
fn a_ref_that_someone_has_moved_since_is_a_conflict() {
    let (world, _) = committed();
    world.shell("git commit -q --allow-empty -m theirs");
    let after = world.whole_picture();
    let changed = |path| json!({ "path": path, "reason": "changed_since" });
    let conflicts = json!([".git/index", ".git/refs/heads/main"].map(changed));
    assert_eq!(world.json(&["undo", "last"], 1)["conflicts"], conflicts);
    assert_eq!(world.whole_picture(), after);

    world.json(&["undo", "last", "--skip-conflicts"], 0);
    let state = world.shell(
        "git fsck --no-dangling; git log -2 --format=%s; git tag; git log -1 --format=%s feature",
    );
    assert_eq!(state, "theirs\nwork\nv1\nfeature\n");
}

#[test]
fn a_gc_since_the_run_moves_no_ref_and_loses_no_object() {
    let (world, before) = committed();
    world.shell("git reflog expire --expire=now HEAD main; git gc -q --prune=now; ! git cat-file -e :/feature");
    goes_and_comes_back(&world, &before);
}

#[test]
fn a_commit_that_someone_has_put_a_branch_on_stays_in_the_repository() {
    let (world, _) = committed();
    world.shell("git branch keep");
    world.json(&["undo", "last"], 0);
    assert_eq!(
        world.shell("git fsck --no-dangling; git log -1 --format=%s main; git show keep:src/one"),
        "commit 4\nwork\n"
    );
}

#[test]
fn a_command_that_only_reads_git_changes_nothing() {
    let world = World::new().with_everything();
    world.shell("touch src/one");
    let played = run(&world, &["git status; git diff; git log"]);
    assert_eq!(played.result["changed_git"], json!([]));
    world.shell("git add loose");
    assert_has(world.probatum(&["undo", "last"]).out, "Nothing to do");
}

#[test]
fn a_new_repository_goes_unless_someone_has_used_it() {
    for (theirs, code) in [("git status", 0), ("git commit -q --allow-empty -m theirs", 1)] {
        let world = World::with(&[("a", "")]);
        world.shell(
            "git config --global user.name test; git config --global user.email test@example.com",
        );
        let played = run(&world, &["git init -q; git add a; git commit -qm first"]);
        assert_eq!(played.result["changed_git"], json!(["the repository .git added"]));
        world.shell(theirs);
        world.json(&["undo", "last"], code);
        world.json(&["undo", "last", "--skip-conflicts"], 0);
        assert_eq!(
            world.shell("git fsck 2> /dev/null && echo sound || ls -A"),
            ["a\n", "sound\n"][code as usize]
        );
    }
}

#[test]
fn what_was_pushed_is_listed_as_not_covered() {
    let world = World::new().with_everything();
    world.shell("git init -q --bare ../remote; git remote set-url origin ../remote");
    let grant = format!("sandbox: {{writable: [{}]}}", world.path("../remote").display());
    let world = world.configured(&grant);
    run(&world, &["git commit -qam work; git push -q origin main"]);
    assert_has(world.probatum(&["show", "last"]).out, "pushed to origin/main");
    assert_has(
        world.probatum(&["undo", "last", "--dry-run"]).out,
        "what was pushed to origin/main",
    );
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["pushed"], json!(["origin/main"]));
}

#[test]
fn a_repository_that_keeps_its_refs_in_tables_goes_back_too() {
    let world = World::new().var("GIT_DEFAULT_REF_FORMAT", "reftable").with_everything();
    let before = world.whole_picture();
    run(&world, &["git commit -qam work; git branch -qD feature; git stash drop -q"]);
    goes_and_comes_back(&world, &before);
}

#[test]
fn a_worktree_runs_damage_to_the_shared_objects_is_undone() {
    let world = World::new().with_everything();
    let before = world.whole_picture();
    let damage = "git commit -qam work; git branch mine; rm -rf $(git rev-parse --git-common-dir)/objects/pack";
    world.play(&[FULL, &["--worktree"]].concat(), [bash(damage), done()]);
    assert_ne!(world.whole_picture(), before);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.whole_picture(), before);
}
