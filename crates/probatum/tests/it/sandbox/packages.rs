//! A project's package cache over time. `probatum-exec` tests it with the real package managers.

use serde_json::{Value, json};

use crate::world::*;

const FETCH: &str = "head -c 1000000 /dev/urandom >$npm_config_cache/package";

fn caches(world: &World) -> usize {
    world.shell("ls ../state/packages").lines().count()
}

fn gc(world: &World, flags: &[&str]) -> Value {
    let foreseen = world.json(&[&["gc", "--dry-run"], flags].concat(), 0);
    let collected = world.json(&[&["gc"], flags].concat(), 0);
    assert_eq!(foreseen["caches_removed"], collected["caches_removed"]);
    collected
}

#[test]
fn a_cache_lasts_from_run_to_run_and_is_one_projects_alone() {
    for backend in BACKENDS {
        let mut world = World::new().on(backend);
        let [fetched] = world.call([bash(&format!("{FETCH}; echo -n $npm_config_cache/package"))]);
        let look = || bash(&format!("wc -c <{}", fetched["stdout"].as_str().unwrap()));
        assert_eq!(world.call([look()])[0]["stdout"], "1000000\n");

        world.write("../other/file", "");
        world.project = world.path("../other");
        assert_eq!(world.call([look()])[0]["ok"], false);
    }
}

#[test]
fn a_cache_goes_before_any_run_does_and_with_its_projects_last() {
    let world = World::new();
    world.call([bash(FETCH)]);
    let untouched = gc(&world, &[]);
    assert!(untouched["bytes_after"].as_u64().unwrap() > 1_000_000);
    assert_eq!(caches(&world), 1);

    let shrunk = gc(&world, &["--max-size", "900kB"]);
    assert_eq!([&shrunk["removed"], &shrunk["fits"]], [&json!([]), &json!(true)]);
    assert_eq!(caches(&world), 0);

    assert_eq!(world.call([bash(FETCH)])[0]["ok"], true);
    assert_has(world.probatum(&["gc", "--older-than", "0s"]).out, "2 runs and 1 package cache");
    assert_eq!(caches(&world), 0);
}

#[test]
fn a_paused_run_keeps_its_cache() {
    let world = World::new();
    world.play(FULL, [bash(FETCH), write("/outside", "")]).assert_ended("paused", "denied", 2);
    assert_eq!(gc(&world, &["--older-than", "0s", "--max-size", "1kB"])["fits"], false);
    assert_eq!(caches(&world), 1);
}
