#![allow(clippy::unwrap_used)]

mod checks;
mod errors;
mod extensions;
mod files;
mod layering;
mod sandbox;
mod schema;
mod teams;
mod trust;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use probatum_config::{CheckSource, Config, FILE_NAME, Flags, Loader};
use probatum_core::Check;
use tempfile::TempDir;

/// A project, a user's directory and a state directory, all empty at first.
struct World {
    root: TempDir,
    loader: Loader,
}

impl World {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let [project, user, state] = ["project", "user", "state"].map(|name| {
            let directory = root.path().join(name);
            fs::create_dir(&directory).unwrap();
            directory
        });
        let user_file = user.join("config.yaml");
        Self { loader: Loader { project, user_file, state, built_in_tools }, root }
    }

    fn user(self, text: &str) -> Self {
        fs::write(&self.loader.user_file, text).unwrap();
        self
    }

    fn untrusted(self, bytes: impl AsRef<[u8]>) -> Self {
        fs::write(self.file(), bytes).unwrap();
        self
    }

    fn project(self, text: &str) -> Self {
        let world = self.untrusted(text);
        world.loader.trust(&world.loader.project_file().unwrap().unwrap()).unwrap();
        world
    }

    fn file(&self) -> PathBuf {
        self.loader.project.join(FILE_NAME)
    }

    fn load(&self) -> Config {
        self.load_with(Flags::default())
    }

    fn load_with(&self, flags: Flags) -> Config {
        self.loader.load(&flags).unwrap()
    }

    fn refusal(&self) -> String {
        self.refusal_with(Flags::default())
    }

    fn refusal_with(&self, flags: Flags) -> String {
        self.loader.load(&flags).unwrap_err().render(false)
    }
}

fn built_in_tools() -> &'static [String] {
    static NAMES: LazyLock<[String; 9]> = LazyLock::new(|| {
        ["read", "ls", "find", "grep", "edit", "write", "bash", "diff", "web_fetch"]
            .map(String::from)
    });
    &*NAMES
}

fn declared(config: Config) -> Vec<Check> {
    match config.checks {
        CheckSource::Declared(checks) => checks,
        other => panic!("expected declared checks, found {other:?}"),
    }
}

fn check_flags(lines: &[&str]) -> Flags {
    Flags { checks: lines.iter().map(|&line| line.into()).collect(), ..Flags::default() }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// A file of the repository's `docs`.
fn doc(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../docs", name].iter().collect()
}

fn documented_example() -> String {
    let page = fs::read_to_string(doc("reference/config.md")).unwrap();
    page.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap().trim_start().to_owned()
}
