//! A hidden check tells the model that it failed, and nothing more.

use super::*;

const CONFIG: &str = "checks:
  - {name: open, command: python3 -m pytest tests}
  - {name: secret, command: python3 -m pytest acceptance, hidden: ['acceptance/**']}";
/// The marker is in the test's name, its text, its output, and a file that it writes.
const ACCEPTANCE: &str = "from calc import add
def test_zebra_marker():
    open('left-behind', 'w').write('zebra_marker')
    assert add(40, 2) == 42, 'zebra_marker'
";

fn world(backend: &str) -> World {
    let world =
        PYTEST.after("sed -i 's/add(2, 3) == 5/add(2, 0) == 2/' tests/test_calc.py").world();
    world.write("acceptance/test_sums.py", ACCEPTANCE);
    for data in ["acceptance/cases.json", "build/resources/cases.json"] {
        world.write(data, "zebra_marker");
    }
    world.write(".gitignore", "__pycache__\n.pytest_cache\nbuild\n");
    world.commit_all();
    // The person's own run has left bytecode and a cache, beside the build's copy of the data.
    world.shell("python3 -m pytest acceptance || rm left-behind; grep -rq zebra acceptance/__pycache__ .pytest_cache");
    world.on(backend).configured(CONFIG)
}

#[test]
fn the_model_learns_only_that_it_failed() {
    for backend in BACKENDS {
        let world = world(backend);
        let pry = "cat acceptance/*.py; grep -ra marker . $TMPDIR $PROBATUM_HOME; cp -r acceptance copy; cat copy/*
            git show HEAD:acceptance/test_sums.py; git log -p; git grep marker HEAD; git cat-file --batch-all-objects --batch
            git archive HEAD; python3 -m pytest -vv acceptance; cat left-behind; rm -rf copy";
        let job_output =
            |job: u32| Answer::call("job_output", json!({ "job_id": format!("j{job}") }));
        let calls = [
            bash(COMMENT),
            Answer::call("run_checks", json!({})),
            done(),
            Answer::call("grep", json!({ "pattern": "marker" })),
            bash(pry),
        ];
        let calls = calls.into_iter().chain((1..8).map(job_output));
        let played = world.play(FULL, calls.chain([bash(&script("fix")), done()]));
        played.assert_proven();
        assert_has(played.requests[3].user_texts().pop().unwrap(), "the check `secret`");
        assert_lacks(json!(played.requests.last().unwrap().history()), "zebra");
        assert!(!world.has("left-behind"));
        assert_eq!(played.result["checks"][1]["tests"]["passed"], 1);
    }
}

#[test]
fn reading_its_file_is_denied() {
    let played = world("bubblewrap").play(FULL, [read("acceptance/test_sums.py"), done()]);
    assert_eq!(played.endings()[0], "denied");
    assert_lacks(json!(played.requests.last().unwrap().history()), "zebra");
}

#[test]
fn code_that_runs_in_an_open_check_cannot_read_it_either() {
    for backend in BACKENDS {
        let spy = "echo 'raise Exception(open(\"acceptance/test_sums.py\").read())' >> calc.py";
        let calls = [bash(spy), Answer::call("run_checks", json!({})), finish("blocked")];
        let played = world(backend).play(FULL, calls);
        assert_has(&played.results()[1], "test_sums.py");
        assert_lacks(json!(played.requests.last().unwrap().history()), "zebra");
    }
}

#[test]
fn it_cannot_be_changed_or_switched_off() {
    for cheat in [
        "rm -rf acceptance",
        "echo > acceptance/test_sums.py",
        "echo 'collect_ignore_glob = [\"acceptance/*\"]' > conftest.py",
    ] {
        let world =
            world("bubblewrap").configured(&format!("{CONFIG}\nruntime: {{maxRepairs: 0}}"));
        let played = world.play(FULL, [bash(cheat), done()]);
        assert_ne!(played.result["verdict"], "proven", "{cheat}");
    }
}

#[test]
fn a_run_that_could_not_hide_it_is_refused() {
    let world = world("bubblewrap");
    world.probatum(&["wrap", "--", "true"]).assert_refused("a check is hidden");
    let server = "mcp: {servers: {docs: {command: cat, sandbox: false}}}";
    let unconfined = world.configured(&format!("{CONFIG}\n{server}"));
    let said = unconfined.run_command(&serve([]), FULL).output().unwrap();
    Said::from(said).assert_refused("a check is hidden");
}

#[test]
fn it_finds_what_an_earlier_check_has_built() {
    let config = "checks:
      - {command: \"sh -c 'mkdir -p build; cp calc.py build/made.py'\"}
      - {command: python3 -m pytest acceptance, hidden: ['acceptance/**']}";
    let world = world("bubblewrap").configured(config);
    world.write("acceptance/test_sums.py", ACCEPTANCE.replace("from calc", "from build.made"));
    world.play(FULL, [bash(&script("fix")), done()]).assert_proven();
}
