//! No run leaves anything behind for the user's next git command to run.
//!
//! What is planted is always `~/mark`, which only makes `~/ran`. No sandboxed command can write there.

mod moments;
mod ordinary;
mod routes;

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

const UNCHECKED: &[&str] = &["--permission", "full", "--no-check"];
const COMMIT: &str = "git commit -q --allow-empty -m next";
/// A route that no mount closes.
const PLANT: &str = "cp -r .git twin; git config -f twin/config core.fsmonitor ~/mark; echo ../twin > .git/commondir";

/// Makes the project a repository that ignores `build`, and then runs `setup` as the user.
fn prepare(world: &World, setup: &str) {
    world.write("../home/mark", "#!/bin/sh\ntouch ~/ran\nexit 1\n");
    world.chmod("../home/mark", 0o755);
    world.write(".gitignore", "build\n");
    world.write("file", "text\n");
    world.commit_all();
    world.shell(setup);
}

fn repository(setup: &str) -> World {
    let world = World::new();
    prepare(&world, setup);
    world
}

/// Whether the user's next git command runs what was planted.
fn springs(world: &World, next: &str) -> bool {
    world.shell(&format!("rm -f ~/ran; ({next}) || true"));
    world.has("../home/ran")
}

fn strictly(script: &str) -> Answer {
    bash(&format!("set -e; {script}"))
}

fn findings(played: &Played) -> &[Value] {
    played.result["security_findings"].as_array().unwrap()
}

/// The run paused over the file at `path`. Returns the finding's words.
#[track_caller]
fn assert_caught<'a>(played: &'a Played, path: &str) -> &'a str {
    played.assert_ended("paused", "security_finding", 2);
    assert!(findings(played).iter().all(|finding| finding["kind"] == "git_plant"));
    assert_lacks(&played.result["security_findings"], "could not be put back");
    let mut details = findings(played).iter().filter_map(|finding| finding["detail"].as_str());
    let detail = details.find(|detail| detail.contains(&format!("{path} (")));
    detail.unwrap_or_else(|| panic!("no finding names {path}: {:#}", played.result))
}

fn evidence(detail: &str) -> String {
    let (_, copy) = detail.split_once(" is kept as ").unwrap();
    std::fs::read_to_string(copy).unwrap()
}
