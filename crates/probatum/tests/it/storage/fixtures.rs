//! Every version opens the state directories that `scripts/store-fixture.sh` made with earlier ones.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::*;

fn copy_of(fixture: &Path) -> World {
    let world = World::new().var("FIXTURE", fixture);
    // A checkout's modes depend on the umask.
    world.shell(r#"cp -R "$FIXTURE"/. ..; chmod -R u=rwX,go=rX ."#);
    // Where a run works is no part of its chain.
    let project = world.project.as_os_str().as_bytes();
    database(&world).execute("UPDATE runs SET project = ?", [project]).unwrap();
    world
}

fn open_whole(world: &World) {
    let runs = report(world, &["runs"]);
    let [paused, finished] = [0, 1].map(|index| id_in(&runs[index]));
    assert_eq!(
        [&runs[0]["reason"], &runs[0]["prompt"], &runs[1]["verdict"], &runs[1]["prompt"]],
        ["approval_required", "Sign the letter.", "proven", "Greet the world."]
    );
    succeed(world, &["gc", "--older-than", "5000w"]);
    assert_has(succeed(world, &["show", &finished]).out, "The world is greeted.");
    assert_has(succeed(world, &["show", &paused]).out, "cat draft.txt >> letter.txt");
    let diff = succeed(world, &["diff", &finished]).out;
    ["+hello world", "-obsolete", "+fresh"].into_iter().for_each(|line| assert_has(&diff, line));

    let stored = |name: &str| world.path(name).display().to_string();
    let (proof, evaluation) = (stored("../proof.json"), stored("../report.json"));
    let key = succeed(world, &["key"]).out;
    assert_eq!(report(world, &["verify", &proof, "--key", key.trim()])["status"], "proven");
    assert_has(
        succeed(world, &["eval", "--compare", &evaluation, "--compare", &evaluation]).out,
        "1/1",
    );
    assert_has(succeed(world, &["access", "list"]).out, "stored");

    let files = || world.shell("cat greeting.txt notes/*");
    succeed(world, &["undo", &finished]);
    assert_eq!(files(), "hello\nobsolete\n");
    succeed(world, &["redo", &finished]);
    assert_eq!(files(), "hello world\nfresh\n");

    succeed(world, &["approve", &paused]);
    let script = format!("scripted/{}", world.path("../paused.yaml").display());
    let result = report(world, &["resume", &paused, "--model", &script]);
    assert_eq!([&result["verdict"], &result["text"]], ["proven", "The letter is signed."]);
    assert_eq!(world.read("letter.txt"), "signed\n");
}

#[test]
fn every_stored_state_directory_opens_whole() {
    let fixtures = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores")).unwrap();
    let fixtures: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        println!("{}", fixture.display());
        open_whole(&copy_of(&fixture));
    }
}

#[test]
fn a_project_that_was_left_in_mid_swap_is_put_right() {
    let killed = || {
        let world = copy_of(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mid_swap").as_ref());
        assert_eq!((&*world.read("state"), world.has("notes")), ("bad\n", false));
        world
    };
    let mended =
        |world: &World| assert_eq!(world.shell("cat state notes tests/new"), "good\nnew\ncase\n");

    let world = killed();
    let script = format!("scripted/{}", world.path("../script.yaml").display());
    assert_eq!(report(&world, &["resume", "last", "--model", &script])["verdict"], "proven");
    mended(&world);
    succeed(&world, &["verify", "last"]);

    let world = killed();
    succeed(&world, &["undo", "last"]);
    assert_eq!(world.shell("ls; cat state"), "state\nbad\n");
    succeed(&world, &["redo", "last"]);
    mended(&world);
}
