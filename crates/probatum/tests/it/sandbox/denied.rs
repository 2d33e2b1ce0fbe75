//! A deny rule holds for commands on both backends, as the files change, or else the run is refused.

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::users::everywhere;
use crate::world::*;

everywhere!(a_rule_holds_for_commands, a_rule_follows_the_files_of_a_large_project);

fn a_rule_holds_for_commands(world: World) {
    for path in [
        ".env",
        "vault/a",
        "fixed/a",
        "../beside/one.txt",
        "../beside/deep/two.log",
        "../beside/open",
    ] {
        world.write(path, "content\n");
    }
    let beside = world.path("../beside");
    let rules = ["read(.env)", "read(vault)", "edit(fixed)"].map(str::to_owned);
    let outside = ["one.txt", "**/*.log"].map(|glob| format!("read({}/{glob})", beside.display()));
    let world = world.configured(
        &json!({ "permissions": { "deny": ([&rules[..], &outside].concat()) } }).to_string(),
    );
    let [found, changed, others] = world.call([
        bash("cat .env; cp .env x; mv .env y; ln .env z; grep -r content . .. --exclude-dir=fixed --exclude=open"),
        bash("rm -rf .env vault fixed; mv fixed moved; echo new | tee fixed/a fixed/b .env"),
        bash("echo made >new; chmod +x new; cat new fixed/a ../beside/open"),
    ]);
    assert_eq!((&found["stdout"], &changed["ok"]), (&json!(""), &json!(false)));
    assert_eq!(others["stdout"], "made\ncontent\ncontent\n");
    assert_eq!(world.shell("cat .env vault/* fixed/*"), "content\n".repeat(3));
}

/// It has enough directories for the index to go by the watcher.
fn a_rule_follows_the_files_of_a_large_project(world: World) {
    let world = world.configured("permissions: {deny: ['read(*.private)']}");
    world.shell("mkdir -p src/{1..250}; echo content >src/7/old.private");
    let search = || bash("grep -rs content .");
    let project = world.project.clone();
    let played = world.converse(
        &["--permission", "full", "--no-check"],
        move |results: &[Value]| -> Answer {
            // The person works between the model's turns.
            let save = |path: &str| {
                std::fs::create_dir_all(project.join(path).parent().unwrap()).unwrap();
                std::fs::write(project.join(path), "content").unwrap();
            };
            match results.len() {
                0 => {}
                1 => ["src/9/new.private", "src/new/deep/new.private"].into_iter().for_each(save),
                2 => std::fs::rename(project.join("src/new"), project.join("src/9/moved")).unwrap(),
                3 => save("src/9/moved/deep/later.private"),
                4 => std::fs::rename(project.join("src/7/old.private"), project.join("src/7/open"))
                    .unwrap(),
                _ => return done(),
            }
            search()
        },
    );
    let found = Vec::from_iter(played.results().iter().map(|result| result["stdout"].clone()));
    assert_eq!(found, ["", "", "", "", "./src/7/open:content\n"]);
}

#[test]
fn a_rule_that_the_machine_cannot_enforce_refuses_the_run() {
    let world = World::new().on("landlock").configured("permissions: {deny: ['read(.env)']}");
    let run = world.run_command(&serve([]), FULL);
    let said: Said = world.without_interception(&run).output().unwrap().into();
    said.assert_refused("cannot keep commands from them. Install bubblewrap");
}
