//! A store that is too new, damaged or out of room.

use rusqlite::config::DbConfig;

use super::*;

const COMMANDS: [&[&str]; 6] = [
    &["runs"],
    &["show", "last"],
    &["undo", "last"],
    &["resume", "last", "more"],
    &["gc", "--older-than", "0s"],
    &["demo"],
];

/// Each command fails, names the ledger and each of `words`, and changes no file.
#[track_caller]
fn assert_refused_untouched(world: &World, words: &[&str]) {
    // The WAL's index is shared memory, which every reader rebuilds.
    let files =
        || world.shell("find . ../state -type f ! -name '*-shm' -size +0 | sort | xargs sha256sum");
    let before = files();
    for command in COMMANDS {
        let said = world.probatum(command);
        assert_eq!(said.code, 1, "{command:?}: {said:?}");
        assert_has(&said.err, world.path(LEDGER).to_str().unwrap());
        words.iter().for_each(|word| assert_has(&said.err, word));
        assert_eq!(files(), before, "{command:?}");
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let newer_event =
        r#"UPDATE events SET record = replace(record, '"v":1', '"v":99') WHERE seq = 2"#;
    for (change, version, crashed) in [
        ("PRAGMA journal_mode = DELETE; PRAGMA user_version = 99", "format version 99", false),
        ("PRAGMA user_version = 99", "format version 99", true),
        (newer_event, "event version 99", false),
        (newer_event, "event version 99", true),
    ] {
        let world = World::new();
        finished_run(&world, "touch a");
        let newer = database(&world);
        newer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, crashed).unwrap();
        newer.execute_batch(change).unwrap();
        drop(newer);
        assert_eq!(world.has("../state/ledger.db-wal"), crashed);
        assert_refused_untouched(&world, &["newer version", version, "upgrade"]);
    }
}

#[test]
fn a_damaged_database_is_named_and_left_as_it_is() {
    let world = World::new();
    finished_run(&world, "touch a");
    let sound = world.bytes(LEDGER);
    let overwritten = [&sound[..4096], &vec![0xAB; sound.len() - 4096]].concat();
    let cut = |length: usize| sound[..length].to_vec();
    for damaged in [
        b"garbage".to_vec(),
        vec![b'x'; 8192],
        cut(0),
        cut(8192),
        cut(sound.len() - 1),
        overwritten,
    ] {
        world.write(LEDGER, damaged);
        assert_refused_untouched(&world, &["is damaged", "backup"]);
    }
}

#[test]
fn gc_removes_nothing_from_a_database_with_one_bad_page() {
    let world = World::new();
    finished_run(&world, "touch a");
    let query = "SELECT rootpage FROM sqlite_schema WHERE name = 'runs_by_project'";
    let page: u32 = database(&world).query_row(query, [], |row| row.get(0)).unwrap();
    let mut bytes = world.bytes(LEDGER);
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xAB);
    world.write(LEDGER, &bytes);
    assert_has(world.probatum(&["gc", "--older-than", "0s"]).err, "is damaged");
    assert!(world.bytes(LEDGER) == bytes);
}

#[test]
fn a_full_disk_is_named_and_the_run_resumes_once_there_is_room() {
    let world = World::with(&[
        (
            "../script.yaml",
            "turns: [{calls: [{tool: write, arguments: {path: a, content: x}}]}, {text: Done}]",
        ),
        ("../state/.keep", ""),
    ]);
    let script = r#"
        head -c 1500000 /dev/urandom > large
        head -c 7000000 /dev/zero > ../state/filler
        "$0" run task --model scripted/../script.yaml --permission full 2> ../run.err
        echo "run $? $(ls)"
        cat /dev/zero >> ../state/filler
        "$0" gc 2> ../gc.err
        rm ../state/filler
        "$0" resume last >&2
        echo "resume $? $(cat a)""#;
    let mut small_disk = world.program("bwrap");
    small_disk
        .args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"])
        .arg(world.path("../state"));
    small_disk.args(["sh", "-c", script, env!("CARGO_BIN_EXE_probatum")]);
    let said = Said::from(small_disk.output().unwrap());
    assert!(said.out.contains("run 1 large\n") && said.out.contains("resume 0 x\n"), "{said:?}");
    for complaint in ["../run.err", "../gc.err"] {
        let full = format!("{} is full; make room", world.path(LEDGER).display());
        assert_has(world.read(complaint), &full);
    }
}
