//! Random accidents, beside a person who goes on saving. `PROBATUM_UNDO_SEEDS=100..200` tries other seeds.

use std::fs;

use super::*;
use crate::accidents::{ACCIDENTS, LARGE_FILE};

const COMMANDS: usize = 4;
/// The person's own files, which exist from the start.
const EXISTING: [&str; 2] = ["person-tracked", "person-existing.db"];

fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("PROBATUM_UNDO_SEEDS").unwrap_or("0..12".to_owned());
    let (first, end) = given.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn apart_from_the_persons(picture: &str) -> String {
    Vec::from_iter(picture.lines().filter(|line| !line.contains("person-"))).join("\n")
}

#[test]
fn after_an_undo_all_is_as_before_but_for_the_persons_saves() {
    for seed in seeds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = World::of_each_user().nth_back(seed as usize / BACKENDS.len() % 2);
        let world = world.unwrap_or_else(World::new).on(BACKENDS[seed as usize % BACKENDS.len()]);
        EXISTING.iter().for_each(|path| world.write(path, "old"));
        let world = world.with_everything();
        world.shell(&format!(
            "{LARGE_FILE}; for n in $(seq 0 {COMMANDS}); do mkfifo ../gate$n; done"
        ));
        let before = world.whole_picture();

        // Each command waits halfway while the person saves. The first has done nothing by then.
        let mut accident = || format!("({})", random.choice(ACCIDENTS).unwrap());
        let commands = Vec::from_iter((0..COMMANDS).map(|n| {
            format!(
                "{}; cat ../gate{n}; {}; {}",
                if n == 0 { ":".to_owned() } else { accident() },
                accident(),
                accident()
            )
        }));
        println!("seed {seed}: {commands:#?}");
        let server = serve(commands.iter().map(|command| bash(command)).chain([done()]));
        let (live, mut saves) = (Live::start(&mut world.run_command(&server, FULL)), Vec::new());
        for n in 0..COMMANDS {
            let _gate = world.hold(&format!("../gate{n}"));
            let new = [format!("person-{n}"), format!("person-{n}.db")];
            for path in
                new.into_iter().chain(EXISTING.iter().filter(|_| n == 0).map(ToString::to_string))
            {
                world.write(&path, &path);
                saves.push(path);
            }
        }
        live.finish(&server).assert_ended("succeeded", "completed", 0);

        let after = world.whole_picture();
        world.json(&["undo", "last"], 0);
        assert_eq!(
            apart_from_the_persons(&world.whole_picture()),
            apart_from_the_persons(&before),
            "seed {seed}"
        );
        for path in &saves {
            assert_eq!(
                fs::read_to_string(world.path(path)).ok().as_ref(),
                Some(path),
                "seed {seed}"
            );
        }
        world.json(&["redo", "last"], 0);
        assert_eq!(world.whole_picture(), after, "seed {seed}");
    }
}
