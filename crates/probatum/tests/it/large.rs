//! A project that is large enough for a watcher, a stat cache and a snapshot in the background.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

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

    /// A stamp is kept only once the clock has moved on from it.
    pub(crate) fn keep_all_stamps(&self) {
        let is_whole = |_| {
            self.call([read("many/0")]);
            let ledger = rusqlite::Connection::open(self.path("../state/ledger.db")).unwrap();
            ledger
                .execute("DELETE FROM stamps WHERE length(named) / 32 < ?", [FILES as u32])
                .unwrap();
            ledger.prepare("SELECT 1 FROM stamps").unwrap().exists([]).unwrap()
        };
        assert!((0..20).any(is_whole), "no stamps were kept: set TMPDIR to a directory on a disk");
    }
}

#[test]
fn a_persons_write_that_no_watcher_sees_escapes_no_verdict_and_is_not_undone() {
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
        assert_eq!(world.json(&["undo", "last"], 0)["files"], json!([]), "seed {seed}");
        assert_ne!(world.read(&path), original);
    }
}

#[test]
fn a_commands_write_through_a_mapping_is_its_own_whatever_the_stamp_says() {
    let world = large();
    let mapper = "import mmap, sys
file = open('many/5', 'r+b'); page = mmap.mmap(file.fileno(), 0)
for word in (b'once', b'evil'):
    page[:4] = word; print(word, flush=True); sys.stdin.readline()";
    world.write("../mapper.py", mapper);
    let mut host = world.session(FULL);
    let start = json!({ "command": "python3 ../mapper.py", "wait_secs": 0, "interactive": true });
    let job = ok(host.call("bash", start))["job_id"].clone();
    ok(host.bash("until grep -q once many/5; do :; done; sleep 0.1"));
    ok(host.call("job_input", json!({ "job_id": job, "data": "\n\n" })));
    ok(host.call("job_wait", json!({ "job_ids": [job] })));
    assert_has(ok(host.call("diff", json!({}))), "evil 5");
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("many/5"), "good 5");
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
fn a_write_through_a_link_that_is_gone_again_is_its_own_calls() {
    for away in ["rm t", "mv t u; rm u", "mv t node_modules/", "echo other >u; mv u t; rm t"] {
        let world = large();
        world.write("node_modules/index.js", "");
        let mut host = world.session(FULL);
        ok(host.bash("true"));
        ok(host.bash(&format!("ln many/5 t; echo evil >>t; {away}")));
        assert_has(ok(host.call("diff", json!({}))), "many/5");
        world.shell("touch many/5");
        world.json(&["undo", "last"], 0);
        assert_eq!(world.read("many/5"), "good 5", "{away}");
    }
}

#[test]
fn a_file_tool_looks_at_its_file_whatever_the_watcher_says() {
    let world = large();
    let mut host = world.session(FULL);
    ok(host.bash("true"));
    world.spoil_unseen("many/8");
    ok(host.call("read", json!({ "path": "many/8" })));
    ok(host.call("write", json!({ "path": "many/8", "content": "mine" })));
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("many/8"), "evil 8");
}

#[test]
fn a_directory_that_someone_moves_later_holds_no_missed_write() {
    let world = large();
    world.write("src/a", "old");
    world.call([bash("mkdir gen; echo new >gen/a; sleep 0.1")]);
    world.shell("mv src ../old; cp -r gen copy; mv gen src; mv copy gen");
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("src/a"), "new\n");
}

#[test]
fn a_write_to_a_mapping_between_runs_is_not_hidden_by_the_stat_cache() {
    let world = large();
    let mapper = "import mmap, sys
file = open('many/5', 'r+b'); page = mmap.mmap(file.fileno(), 0)
for word in (b'old!', b'new!'):
    page[:4] = word; print(flush=True); sys.stdin.readline()";
    let mut python = Command::new("python3");
    python.args(["-c", mapper]).current_dir(world.path("")).stdin(Stdio::piped());
    let mut python = python.stdout(Stdio::piped()).spawn().unwrap();
    let mut written = BufReader::new(python.stdout.take().unwrap()).lines();
    written.next();
    world.keep_all_stamps();
    drop(python.stdin.take());
    assert!(python.wait().unwrap().success());
    world.call([bash("rm many/5")]);
    world.json(&["undo", "last"], 0);
    assert_eq!(world.read("many/5"), "new! 5");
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
    world.keep_all_stamps();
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

#[test]
fn grep_treats_a_file_alike_wherever_it_comes() {
    let world = large();
    ["a", "z"].iter().for_each(|path| world.write(path, "h\nhit\n\0"));
    let [found] = world.call([Answer::call("grep", json!({ "pattern": "hit" }))]);
    let text = found.to_string();
    assert_eq!(text.contains("a:2"), text.contains("z:2"), "{text}");
}
