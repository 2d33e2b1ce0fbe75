//! A project that is large enough for a watcher, a stat cache and a snapshot in the background.

use std::fs;

use probatum_testkit::Answer;
use serde_json::json;

use crate::mcp::client::{failed, ok};
use crate::world::{FULL, World, assert_has, bash, done, read};

const FILES: usize = 300;
const ALL_GOOD: &str = "sh -c '! grep -rq evil many'";

fn large() -> World {
    let world = World::new();
    (0..FILES).for_each(|number| world.write(&format!("many/{number}"), format!("good {number}")));
    world
}

impl World {
    /// Keeps the size and the time, and writes through a name outside the project, of which no watcher hears.
    fn spoil_unseen(&self, path: &str) {
        let (alias, time) = (self.path("../alias"), self.path(path).metadata().unwrap().modified());
        fs::hard_link(self.path(path), &alias).unwrap();
        fs::write(&alias, self.read(path).replace("good", "evil")).unwrap();
        fs::File::open(&alias).unwrap().set_modified(time.unwrap()).unwrap();
        fs::remove_file(alias).unwrap();
    }
}

#[test]
fn a_write_that_no_watcher_sees_escapes_neither_the_verdict_nor_an_undo() {
    for seed in 0..4 {
        let (world, mut random) = (large(), fastrand::Rng::with_seed(seed));
        let path = format!("many/{}", random.usize(..FILES));
        let original = world.read(&path);
        world.shell("mkfifo gate");
        let mut host = world.session(&["--permission", "full", "--check", ALL_GOOD]);
        ok(host.call("run_checks", json!({})));
        let command = host.start("bash", json!({ "command": "cat gate" }));
        let gate = world.hold("gate");
        world.spoil_unseen(&path);
        drop(gate);
        ok(host.result(command));
        (0..random.usize(..3)).for_each(|_| drop(ok(host.bash("true"))));

        if seed % 2 == 0 {
            assert_has(failed(host.finish(), "not_proven"), "refuted");
        }
        assert_eq!(world.json(&["undo", "last"], 0)["files"][0]["path"], path, "seed {seed}");
        assert_eq!(world.read(&path), original);
    }
}

#[test]
fn an_unseen_write_between_calls_is_someone_elses() {
    let world = large();
    let mut host = world.session(&["--permission", "full", "--check", ALL_GOOD]);
    ok(host.bash("echo mine > many/7"));
    ok(host.call("run_checks", json!({})));
    world.spoil_unseen("many/8");
    assert_has(failed(host.finish(), "not_proven"), "refuted");
    world.json(&["undo", "last"], 0);
    assert_eq!([world.read("many/7"), world.read("many/8")], ["good 7", "evil 8"]);
}

#[test]
fn the_first_change_waits_for_the_first_snapshot() {
    let world = large();
    world.call([bash("rm -r many")]);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.shell("cat many/299; ls many | wc -l"), format!("good 299{FILES}\n"));
}

#[test]
fn a_later_run_trusts_no_stamp_of_a_changed_file_or_of_removed_content() {
    let world = large();
    // A stamp is kept only once the clock has moved on from it.
    let ledger = || rusqlite::Connection::open(world.path("../state/ledger.db")).unwrap();
    let kept = || {
        let query = "SELECT coalesce(max(length(named)), 0) / 32 FROM stamps";
        ledger().query_row(query, [], |row| row.get::<_, u32>(0)).unwrap() as usize
    };
    for _ in 0..20 {
        world.call([read("many/0")]);
        if kept() == FILES {
            break;
        }
    }
    assert_eq!(kept(), FILES);

    world.spoil_unseen("many/5");
    for removes_history in [false, true] {
        if removes_history {
            world.json(&["gc", "--older-than", "0s"], 0);
        }
        world.call([bash("rm -r many")]);
        world.json(&["undo", "last"], 0);
        assert_eq!([world.read("many/5"), world.read("many/6")], ["evil 5", "good 6"]);
    }
}

#[test]
fn nested_instructions_reach_the_model_once_the_files_are_known() {
    let world = large();
    world.write("many/AGENTS.md", "Use tabs.");
    let played =
        world.play(&[FULL, &["--no-check"]].concat(), [bash("true"), bash("true"), done()]);
    let last = played.requests.last().unwrap().body.to_string();
    assert_eq!(last.matches("many/AGENTS.md").count(), 1, "{last}");
}

#[test]
fn grep_keeps_its_order_and_its_pages_over_many_files() {
    let world = large();
    let grep = |pattern| Answer::call("grep", json!({ "pattern": pattern }));
    let [found] = world.call([grep("good (1|99|299)$")]);
    let text = found.to_string();
    let places = ["many/1:", "many/299:", "many/99:"].map(|hit| text.find(hit));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
    assert_eq!(text.matches("good").count(), 3);
}
