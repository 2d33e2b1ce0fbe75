//! Takes a baseline from the project's last runs, while nothing that the check could have read has changed.

use std::collections::HashSet;
use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use probatum_core::{Check, CheckResult, Digest, Event, Grants, Verdict, is_secret_name};
use probatum_workspace::TreeTracker;
use probatum_writelog::LogScope;
use serde_json::json;

use super::worker::ViewWorker;
use crate::RunView;
use crate::jobs::JobSetup;

const MOST_RUNS_SEARCHED: u32 = 4;
/// A shell changes these from one command to the next.
const PASSING_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// A hash of what a check runs with, besides the project's files. `None` where it can reach what may change unseen.
pub(crate) fn surroundings(run: &RunView, jobs: &JobSetup, check: &Check) -> Option<Digest> {
    let env = &jobs.sandbox.host().env;
    if run.grants(None) != Grants::default() || run.has_open_network() {
        return None;
    }
    let variables =
        env.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
    let is_lasting = |name: &str| {
        !is_secret_name(name)
            && !PASSING_VARIABLES.contains(&name)
            && !run.terms.withheld.iter().any(|it| it == name)
    };
    let mut variables = Vec::from_iter(variables.filter(|(name, _)| is_lasting(name)));
    variables.sort();
    let search_path =
        env.iter().filter(|(name, _)| name == "PATH").flat_map(|(_, it)| split_paths(it));
    let times = search_path
        .flat_map(|it| installed_beside(&it))
        .map(|it| it.metadata().and_then(|it| it.modified()).ok());
    let (denied, isolation) = (&run.policy().permissions.deny, jobs.sandbox.isolation());
    let all = json!([
        check,
        denied,
        isolation,
        variables,
        Vec::from_iter(times),
        (!run.judges_existing_change()).then(|| run.workspace().staged())
    ]);
    Some(Digest::of(all.to_string()))
}

/// The directories whose times change when a program or a package is installed for `programs`.
fn installed_beside(programs: &Path) -> Vec<PathBuf> {
    let libraries = fs::read_dir(programs.with_file_name("lib")).into_iter().flatten().flatten();
    let pythons = libraries.filter(|it| it.file_name().to_string_lossy().starts_with("python"));
    let packages =
        pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.path().join(name)));
    let others =
        ["lib/node_modules", "../.rustup/toolchains"].map(|name| programs.with_file_name(name));
    let mut all = Vec::from_iter(packages.chain(others).chain([programs.to_owned()]));
    all.sort();
    all
}

/// A pass on the same tree and in the same surroundings: one that proved an earlier run, or either side of a `check`.
pub(super) fn earlier_result(worker: &ViewWorker) -> Option<CheckResult> {
    let ViewWorker { run, request, setup, .. } = worker;
    let (store, project, is_check) =
        (run.recorder.store(), run.workspace(), run.judges_existing_change());
    let now = surroundings(run, &setup.jobs, &request.check)?;
    let runs = store.runs(Some(project.root()), MOST_RUNS_SEARCHED).ok()?;
    let (id, since_ms, state, result) = runs.into_iter().find_map(|info| {
        let last = info.last?;
        let is_proven = matches!(last.event, Event::RunFinished { verdict: Verdict::Proven, .. });
        let state = (is_proven || is_check).then(|| store.state(info.id).ok())??;
        let baselines = state.checks.iter().filter(|_| is_check).flat_map(|it| &it.baseline);
        let mut results = state.checks.iter().flat_map(|check| &check.latest).chain(baselines);
        let result = results
            .find(|it| it.ok && it.applies_to(request.files.tree) && it.surroundings == Some(now))?
            .clone();
        Some((info.id, if is_check { state.started_ms } else { last.time_ms }, state, result))
    })?;
    let mut tracker = TreeTracker::recall(project, &state, run.content()).ok()??;
    let git_roots = setup.jobs.confinement.git_roots().map(Path::to_owned);
    let scope = LogScope::new(project.root(), git_roots, tracker.build_directories());
    let since = UNIX_EPOCH + Duration::from_millis(since_ms.unsigned_abs() + 1);
    // What the index stages is among the surroundings, and a later change is this run's own.
    let began = worker.began;
    // Under `check`, only ignored files are the same for both sides: the rest of the checkout, and git, belong to neither.
    let ignored =
        is_check.then(|| TreeTracker::list(project.root(), run.terms.user_ignores.as_deref()).1);
    let ignored = ignored.map(HashSet::<PathBuf>::from_iter);
    let is_news = |path: &Path, changed| {
        let is_input =
            ignored.as_ref().is_none_or(|all| path.ancestors().any(|it| all.contains(it)));
        changed < began && is_input && !path.ends_with(".git/index")
    };
    let has_lost_input = is_check && !tracker.left_out_and_gone(project).is_empty();
    if has_lost_input || !tracker.find_outside(&scope, since, &is_news).is_empty() {
        return None;
    }
    // Putting the bodies again keeps them from a `gc` of the earlier run.
    for body in result.results.iter().chain([&result.output]) {
        run.content().put(&run.content().get(body.sha256).ok()?).ok()?;
    }
    Some(CheckResult { reused_from: Some(id), ..result })
}
