//! The tree of a large project, which a watcher keeps, against a full walk.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use probatum_core::{Cancel, Snapshot};
use probatum_workspace::{ScanMode, TreeTracker, Workspace};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::Memory;

const PATH: &str = "[ab](/[ab]){0,2}";

#[derive(Debug, Clone)]
enum Step {
    Write(String, String),
    /// Keeps the size and the modification time.
    Rewrite(String),
    MakeDirectory(String),
    Remove(String),
    Rename(String, String),
    Link(String, String),
    Symlink(String, String),
    MakeExecutable(String),
    /// Takes it out of the project, changes it there, and brings it back under another name.
    RoundTrip(String, String),
    Overflow,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => (PATH, "[xy]").prop_map(|(path, text)| Step::Write(path, text)),
        6 => PATH.prop_map(Step::Rewrite),
        3 => PATH.prop_map(Step::MakeDirectory),
        3 => PATH.prop_map(Step::Remove),
        9 => (PATH, PATH).prop_map(|(from, to)| Step::Rename(from, to)),
        3 => (PATH, PATH).prop_map(|(from, to)| Step::Link(from, to)),
        2 => (PATH, PATH).prop_map(|(from, to)| Step::Symlink(from, to)),
        2 => PATH.prop_map(Step::MakeExecutable),
        3 => (PATH, PATH).prop_map(|(from, to)| Step::RoundTrip(from, to)),
        1 => Just(Step::Overflow),
    ]
}

struct Watched {
    root: TempDir,
    workspace: Workspace,
    content: Memory,
    tracker: TreeTracker,
}

impl Watched {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let project = root.path().join("project");
        for directory in ["many", "a/a"] {
            fs::create_dir_all(project.join(directory)).unwrap();
        }
        let filler = (0..260).map(|number| format!("many/{number}"));
        for file in filler.chain(["a/b", "a/a/b"].map(str::to_owned)) {
            fs::write(project.join(file), "x").unwrap();
        }
        let workspace = Workspace::open(&project).unwrap();
        let tracker = TreeTracker::new(&workspace, None);
        let mut watched = Self { root, workspace, content: Memory::default(), tracker };
        watched.scan(ScanMode::Quick);
        watched
    }

    fn at(&self, path: &str) -> PathBuf {
        self.workspace.root().join(path)
    }

    fn scan(&mut self, scan: ScanMode) -> Snapshot {
        self.tracker.scan(&self.workspace, &self.content, scan, &Cancel::default()).unwrap()
    }

    fn walk(&self) -> Snapshot {
        let mut fresh = TreeTracker::new(&self.workspace, None);
        fresh.scan(&self.workspace, &self.content, ScanMode::Thorough, &Cancel::default()).unwrap()
    }

    fn take(&self, step: &Step) -> io::Result<()> {
        match step {
            Step::Write(path, text) => {
                fs::create_dir_all(self.at(path).parent().unwrap())?;
                fs::write(self.at(path), text)
            }
            Step::Rewrite(path) => rewrite(self.at(path)),
            Step::MakeDirectory(path) => fs::create_dir_all(self.at(path)),
            Step::Remove(path) => {
                fs::remove_file(self.at(path)).or_else(|_| fs::remove_dir_all(self.at(path)))
            }
            Step::Rename(from, to) => fs::rename(self.at(from), self.at(to)),
            Step::Link(from, to) => fs::hard_link(self.at(from), self.at(to)),
            Step::Symlink(from, to) => symlink(self.at(from), self.at(to)),
            Step::MakeExecutable(path) => {
                fs::set_permissions(self.at(path), Permissions::from_mode(0o755))
            }
            Step::RoundTrip(from, to) => {
                let away = TempDir::new_in(&self.root)?;
                let away = away.path().join("away");
                fs::rename(self.at(from), &away)?;
                fs::write(away.join("b"), "changed while away").ok();
                fs::rename(away, self.at(to))
            }
            Step::Overflow => {
                let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")?;
                // The kernel merges an event with an identical one before it.
                let files = [File::open(self.at("many/0"))?, File::open(self.at("many/1"))?];
                let mut events =
                    files.iter().cycle().take(room.trim().parse::<usize>().unwrap() + 2);
                events.try_for_each(|file| file.set_permissions(Permissions::from_mode(0o644)))
            }
        }
    }

    /// Through a name outside the project, of which the watcher hears nothing.
    fn rewrite_unseen(&self, path: &str) -> io::Result<()> {
        let alias = self.root.path().join("alias");
        fs::hard_link(self.at(path), &alias)?;
        let written = rewrite(alias.clone());
        fs::remove_file(alias).and(written)
    }
}

fn rewrite(path: PathBuf) -> io::Result<()> {
    let (time, bytes) = (path.metadata()?.modified()?, fs::read(&path)?);
    fs::write(&path, Vec::from_iter(bytes.iter().map(|byte| byte.wrapping_add(1))))?;
    File::open(path)?.set_modified(time)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_watched_tree_equals_a_full_walk(rounds in vec(vec(step(), 1..5), 1..8)) {
        let mut project = Watched::new();
        for steps in rounds {
            // Many steps fail, such as a write below a file. Those leave the tree as it is.
            steps.iter().for_each(|step| drop(project.take(step)));
            prop_assert_eq!(project.scan(ScanMode::Quick), project.walk());
        }
    }

    #[test]
    fn a_thorough_scan_finds_what_the_watcher_missed(steps in vec(step(), 0..6), file in 0..260) {
        let mut project = Watched::new();
        steps.iter().for_each(|step| drop(project.take(step)));
        let before = project.scan(ScanMode::Quick);
        project.rewrite_unseen(&format!("many/{file}")).unwrap();
        prop_assert_eq!(project.scan(ScanMode::Quick), before, "the write was to be one that is not seen");
        prop_assert_ne!(project.walk(), before);
        prop_assert_eq!(project.scan(ScanMode::Thorough), project.walk());
    }
}

#[test]
fn an_overflow_makes_one_quick_scan_walk_in_full() {
    let mut project = Watched::new();
    project.take(&Step::Rewrite("a/b".into())).unwrap();
    assert_eq!(project.scan(ScanMode::Quick), project.walk());
    assert!(!project.tracker.was_walked_in_full());

    project.take(&Step::Overflow).unwrap();
    project.take(&Step::Write("b/a/a".into(), "after the queue was full".into())).unwrap();
    assert_eq!(project.scan(ScanMode::Quick), project.walk());
    assert!(project.tracker.was_walked_in_full());

    project.take(&Step::Rewrite("b/a/a".into())).unwrap();
    assert_eq!(project.scan(ScanMode::Quick), project.walk());
    assert!(!project.tracker.was_walked_in_full());
}
