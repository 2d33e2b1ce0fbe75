//! Turns a config into the terms that the gate holds a run to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use probatum_config::{CheckSource, Config, FILE_NAME};
use probatum_core::{Check, ExtensionKind, Policy, Waiver};
use probatum_exec::Sandbox;

use crate::failure::Failure;
use crate::project::Project;
use crate::work::WorkTerms;
use crate::{Terms, configured_tools, grants, preflight};

pub(crate) fn of(
    project: &Project,
    config: &Config,
    task: WorkTerms,
    sandbox: &Sandbox,
) -> Result<Terms, Failure> {
    let withheld =
        Vec::from_iter(task.key_variables.into_iter().chain(grants::secret_variables(config)));
    let mut private = project.credential_stores();
    private.push(project.store()?.directory().to_owned());
    private.extend(project.worktrees().foreign_to(&project.root));
    let mut private = resolved(private, project);
    // Through it, a command could read a denied file, and a test could pass on the wrong code.
    private.extend(project.worktree.as_ref().map(|worktree| worktree.original.clone()));
    let mut protected = config.files.clone();
    protected.push(project.root.join(FILE_NAME));
    protected.extend(configured_tools::programs(config, &project.root));
    let unconfined_servers = configured_tools::unconfined_servers(config, sandbox);
    let waivers = [
        (config.checks == CheckSource::Waived, Waiver::NoCheck),
        (preflight::is_sandbox_waived(sandbox, config), Waiver::NoSandbox),
        (config.guard.allow_known_failures, Waiver::AllowKnownFailures),
        (config.guard.allow_test_changes, Waiver::AllowTestChanges),
        (config.guard.allow_suspicious_code, Waiver::AllowSuspiciousCode),
        (!unconfined_servers.is_empty(), Waiver::UnconfinedServer),
    ];
    let (checks, mut recorded) = (preflight::checks(project, config), config.clone());
    // The run could change what a second detection finds.
    if recorded.checks == CheckSource::Detect {
        recorded.checks = CheckSource::Declared(checks.clone());
    }
    let mut policy = Policy {
        permissions: config.permissions.clone(),
        project: project.root.clone(),
        subfolder: PathBuf::new(),
        private,
        worktree: project.worktree.clone(),
        protected: resolved(protected, project),
    };
    crate::hidden_checks::hide(&mut policy, &checks, project.environment.user_ignores.as_deref());
    Ok(Terms {
        prompt: task.prompt,
        images: task.images,
        config: serde_json::to_string(&recorded).map_err(Failure::usage)?,
        driver: task.driver,
        in_chat: false,
        policy,
        limits: config.limits,
        profile: config.profile,
        guard: config.guard.clone(),
        named_paths: named_paths(config, &checks, &project.root),
        resources: config.resources,
        unconfined_servers,
        checks,
        outputs: config.outputs.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        waivers: waivers
            .into_iter()
            .filter_map(|(given, waiver)| given.then_some(waiver))
            .collect(),
        grants: grants::resolve(project, config),
        grant_rules: Some(Arc::new(grants::ProjectGrants(project.clone()))),
        secrets: project.environment.secrets(&[&*withheld, &config.grants.env].concat()),
        withheld,
        temp_root: project.temp_root(),
        user_ignores: project.environment.user_ignores.clone(),
    })
}

/// What the commands of the user's checks and custom tools name.
fn named_paths(config: &Config, checks: &[Check], project: &Path) -> Vec<PathBuf> {
    let tools = config.extensions.iter().filter(|it| matches!(it.kind, ExtensionKind::Tool(_)));
    let tools = tools.flat_map(|tool| paths_named_by(tool.command(), project));
    let checks =
        checks.iter().flat_map(|check| paths_named_by(&check.command, &project.join(&check.cwd)));
    tools.chain(checks).collect()
}

/// The words of a command that may be paths, as they lead from `cwd`.
pub fn paths_named_by(command: &[String], cwd: &Path) -> Vec<PathBuf> {
    let values = command.iter().filter_map(|word| word.rsplit('=').next());
    values.filter(|value| value.contains('/')).map(|value| cwd.join(value)).collect()
}

/// Policy judges a link's target, so that is what must be listed, beside the name. So must a worktree's copy.
fn resolved(mut paths: Vec<PathBuf>, project: &Project) -> Vec<PathBuf> {
    paths.extend(paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>());
    paths.extend(paths.iter().map(|path| project.relocate(path)).collect::<Vec<_>>());
    paths.sort();
    paths.dedup();
    paths
}
