//! The steps of `action.yml`, run as a runner would run them for a fork's pull request. GitHub itself is simulated.

use std::path::Path;

use super::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const BRANCH: &str = "main-$(touch${IFS}made)";

/// An upstream whose base has moved on, and the shallow checkout of the merge that GitHub makes for `change`.
fn pull_request(sample: Sample, change: &str) -> World {
    let world = repository(
        sample,
        &format!(
            "git switch -qc fork; {change}; git add -A; git commit -qm change
             git switch -q main; echo later > NEWS; git add NEWS; git commit -qm later; git branch -m '{BRANCH}'
             git switch -q --detach; git merge -q --no-edit fork; git update-ref refs/pull/1/merge HEAD; git branch -qD fork"
        ),
    );
    world.shell(
        "git init -q ../runner; cd ../runner; git remote add origin file://$PWD/../project
        git fetch -q --depth 1 origin refs/pull/1/merge; git checkout -q FETCH_HEAD",
    );
    world
}

struct JobResult {
    said: Said,
    summary: String,
    outputs: String,
}

/// Runs the step `id`. `context` has the values of its expressions, but for the inputs' defaults.
fn run_step(world: &World, id: &str, context: &[(&str, &str)]) -> JobResult {
    let action: Value = serde_saphyr::from_str(include_str!("../../../../../action.yml")).unwrap();
    let binary = world.binary().display().to_string();
    let usual = [
        ("inputs.binary", &*binary),
        ("github.event.pull_request.base.ref", BRANCH),
        ("github.event.pull_request.user.login", "author"),
        ("github.event.sender.login", "author"),
        ("github.event.action", "synchronize"),
        ("github.event_name", "pull_request"),
    ];
    let value = |name: &str| {
        let given =
            context.iter().chain(&usual).find(|(known, _)| *known == name).map(|(_, it)| *it);
        let default = name
            .strip_prefix("inputs.")
            .map(|it| action["inputs"][it]["default"].as_str().unwrap());
        given.or(default).unwrap_or_default().to_owned()
    };
    let evaluate = |it: &Value| value(it.as_str().unwrap().trim_matches(['$', '{', '}', ' ']));
    let steps = action["runs"]["steps"].as_array().unwrap();
    assert!(steps.iter().all(|step| !step["run"].to_string().contains("${{")));
    let step = steps.iter().find(|step| step["id"] == id).unwrap();

    let mut shell = world.program("bash");
    shell.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
    shell.current_dir(
        world
            .path("../runner")
            .join(step.get("working-directory").map(evaluate).unwrap_or_default()),
    );
    shell
        .envs(step["env"].as_object().into_iter().flatten().map(|(name, it)| (name, evaluate(it))));
    shell.env("GITHUB_ACTION_PATH", ROOT).env("GITHUB_EVENT_NAME", value("github.event_name"));
    shell.env("RUNNER_TEMP", world.path("../tmp"));
    for name in ["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"] {
        world.write(&format!("../{name}"), "");
        shell.env(name, world.path(&format!("../{name}")));
    }
    let said = Said::from(shell.output().unwrap());
    assert!(!world.has("../runner/made"));
    JobResult {
        said,
        summary: world.read("../GITHUB_STEP_SUMMARY"),
        outputs: world.read("../GITHUB_OUTPUT"),
    }
}

#[test]
fn a_fix_is_proven_with_a_summary_and_a_proof() {
    // A hosted Ubuntu runner has no bubblewrap.
    let world = pull_request(UNITTEST, "fix").on("landlock");
    let job = run_step(&world, "judge", &[]);
    assert_eq!(job.said.code, 0, "{:?}", job.said);
    assert!(job.summary.starts_with("## Proven: 2 tests passed, and 1 shows the change\n"));
    assert!(job.said.out.starts_with("::notice title=Probatum::Proven"));
    assert_has(&job.outputs, "verdict=proven\n");
    let proof = job.outputs.lines().find_map(|line| line.strip_prefix("proof=")).unwrap();
    assert!(Path::new(proof).starts_with(world.path("../tmp")));
    world.json(&["verify", proof, "--tree", "../runner"], 0);
}

#[test]
fn the_checks_are_the_base_branchs_or_the_workflows() {
    let sample = MAKE.after("echo 'checks: [{command: sh judge.sh}]' > probatum.yaml");
    let world = pull_request(sample, "echo 'checks: [{command: \"true\"}]' > probatum.yaml");
    let job = run_step(&world, "judge", &[]);
    assert_eq!(job.said.code, 1, "{:?}", job.said);
    assert_has(job.summary, "`sh judge.sh`: failed before, failed after");
    assert_has(job.outputs, "verdict=refuted\n");
    let named =
        run_step(&world, "judge", &[("inputs.check", "test -f NEWS\r\n\ntest -f calc.py\n")]);
    assert_eq!(named.said.code, 0, "{:?}", named.said);
}

#[test]
fn only_a_label_that_someone_else_has_just_added_accepts_a_review() {
    let world = pull_request(UNITTEST, REDEFINE);
    let labelled = |action, label, sender| {
        let context = [
            ("github.event.action", action),
            ("github.event.label.name", label),
            ("github.event.sender.login", sender),
        ];
        run_step(&world, "judge", &context)
    };
    for (action, label, sender) in [
        ("synchronize", "probatum-accept", "maintainer"),
        ("labeled", "bug", "maintainer"),
        ("labeled", "probatum-accept", "author"),
    ] {
        let job = labelled(action, label, sender);
        assert_eq!(job.said.code, 2, "{:?}", job.said);
        assert_has(job.summary, "adding the label `probatum-accept`");
    }
    let accepted = labelled("labeled", "probatum-accept", "maintainer");
    assert_eq!(accepted.said.code, 0, "{:?}", accepted.said);
    assert_has(accepted.summary, "accepted: `test_neg`");
}

#[test]
fn an_event_that_carries_secrets_is_refused_and_a_complaint_becomes_an_annotation() {
    let world = pull_request(UNITTEST, "fix");
    let job = run_step(&world, "judge", &[("github.event_name", "pull_request_target")]);
    assert_eq!(job.said.code, 64);
    let job = run_step(&world, "judge", &[("inputs.check", "nosuch")]);
    assert_eq!((job.said.code, job.said.out.lines().count(), &*job.outputs), (64, 1, ""));
    assert_has(job.said.out, "::error title=Probatum::error: ");
}

#[test]
fn the_build_is_cached_under_a_hash_of_the_sources() {
    let outputs = run_step(&pull_request(UNITTEST, "fix"), "sources", &[]).outputs;
    assert_eq!(outputs.strip_prefix("hash=").unwrap().trim().len(), 64);
}

#[test]
fn at_a_releases_tag_the_binary_is_downloaded_and_held_to_its_hash() {
    let (world, version) = (World::new(), env!("CARGO_PKG_VERSION"));
    let (tag, package) = (format!("v{version}"), format!("probatum-linux-x64-{version}.tgz"));
    let release = format!("../server/owner/probatum/releases/download/{tag}");
    world.shell(&format!(
        "mkdir -p ../runner package {release}; echo released >package/probatum; tar -czf {release}/{package} package
         cd {release}; sha256sum probatum-* >SHA256SUMS"
    ));
    world.write("../bin/cargo", "#!/bin/sh\necho cargo $1");
    world.chmod("../bin/cargo", 0o755);
    let server = format!("file://{}", world.path("../server").display());
    let world =
        world.var("GITHUB_SERVER_URL", server).var("RUNNER_OS", "Linux").var("RUNNER_ARCH", "X64");
    let provide = |reference| {
        world.shell("rm -rf ../tmp/*");
        let context =
            [("github.action_repository", "owner/probatum"), ("github.action_ref", reference)];
        let said = run_step(&world, "build", &context).said;
        (
            said.code,
            said.out.contains("cargo install"),
            world.has("../tmp/probatum-build/bin/probatum"),
        )
    };
    assert_eq!(provide(&tag), (0, false, true));
    assert_eq!(provide("main"), (0, true, false));
    world.shell(&format!("echo more >>{release}/{package}"));
    assert_eq!(provide(&tag), (1, false, false));
}
