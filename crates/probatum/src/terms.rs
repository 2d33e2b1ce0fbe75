//! Turns a config into the terms that the gate holds a run to.

use std::path::{Path, PathBuf};

use probatum_config::{CheckSource, Config, FILE_NAME};
use probatum_core::{Check, Command, Driver, ExtensionKind, Image, Policy, Waiver};
use probatum_exec::Sandbox;
use probatum_gate::Terms;
use probatum_model::Model;
use probatum_store::Store;

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::ui::text;
use crate::{extensions, grants, setup};

const LONGEST_HOST_NAME: usize = 64;

/// What a run is about, and who drives it.
#[derive(Clone)]
pub(crate) struct Task {
    pub prompt: String,
    pub images: Vec<Image>,
    pub driver: Driver,
    /// The variable that holds the driver's key.
    pub key_variable: Option<String>,
}

impl Task {
    pub(crate) fn for_model(prompt: String, images: Vec<Image>, model: &dyn Model) -> Self {
        let info = model.info();
        let secrets = machine::secrets(info.key_variable.as_slice());
        let driver = Driver {
            provider: secrets.sanitise(&info.provider),
            model: secrets.sanitise(&info.model),
            endpoint: info.endpoint.as_deref().map(|endpoint| secrets.sanitise(endpoint)),
            simulated: info.simulated,
            result_only: false,
            hosted: false,
            disposable: false,
        };
        Self { prompt, images, driver, key_variable: info.key_variable.clone() }
    }

    /// `host` is what an MCP host calls itself.
    pub(crate) fn for_host(instruction: &str, host: &str) -> Self {
        let secrets = machine::secrets(&[]);
        let driver = Driver {
            provider: secrets.sanitise("mcp"),
            model: secrets.sanitise(&text::shorten(&secrets.mask(host), LONGEST_HOST_NAME)),
            endpoint: None,
            simulated: false,
            result_only: false,
            hosted: true,
            disposable: false,
        };
        Self { prompt: instruction.to_owned(), images: Vec::new(), driver, key_variable: None }
    }

    pub(crate) fn for_command(argv: &[String]) -> Self {
        let secrets = machine::secrets(&[]);
        let driver = Driver {
            provider: secrets.sanitise("wrap"),
            model: secrets.sanitise(argv.first().map_or("", String::as_str)),
            endpoint: None,
            simulated: false,
            result_only: true,
            hosted: false,
            disposable: false,
        };
        Self {
            prompt: Command::Argv(argv.to_vec()).to_string(),
            images: Vec::new(),
            driver,
            key_variable: None,
        }
    }
}

pub(crate) fn of(
    machine: &Machine,
    config: &Config,
    task: Task,
    store: &Store,
    sandbox: &Sandbox,
) -> Result<Terms, Failure> {
    let withheld =
        Vec::from_iter(task.key_variable.into_iter().chain(grants::secret_variables(config)));
    let mut private = probatum_exec::credential_stores(&machine::host()?);
    private.push(store.directory().to_owned());
    private.extend(machine.worktrees().foreign_to(&machine.project));
    let mut private = resolved(private, machine);
    // Through it, a command could read a denied file, and a test could pass on the wrong code.
    private.extend(machine.worktree.as_ref().map(|worktree| worktree.original.clone()));
    let mut protected = config.files.clone();
    protected.push(machine.project.join(FILE_NAME));
    protected.extend(extensions::programs(config, &machine.project));
    let unconfined_servers = extensions::unconfined_servers(config, sandbox);
    let waivers = [
        (config.checks == CheckSource::Waived, Waiver::NoCheck),
        (setup::is_sandbox_waived(sandbox, config), Waiver::NoSandbox),
        (config.guard.allow_known_failures, Waiver::AllowKnownFailures),
        (config.guard.allow_test_changes, Waiver::AllowTestChanges),
        (!unconfined_servers.is_empty(), Waiver::UnconfinedServer),
    ];
    let (checks, mut recorded) = (setup::checks(machine, config), config.clone());
    // The run could change what a second detection finds.
    if recorded.checks == CheckSource::Detect {
        recorded.checks = CheckSource::Declared(checks.clone());
    }
    Ok(Terms {
        prompt: task.prompt,
        images: task.images,
        config: serde_json::to_string(&recorded).map_err(Failure::usage)?,
        driver: task.driver,
        policy: Policy {
            permissions: config.permissions.clone(),
            project: machine.project.clone(),
            subfolder: PathBuf::new(),
            private,
            worktree: machine.worktree.clone(),
            protected: resolved(protected, machine),
        },
        limits: config.limits,
        profile: config.profile,
        guard: config.guard.clone(),
        named_paths: named_paths(config, &checks, &machine.project),
        resources: config.resources,
        unconfined_servers,
        checks,
        outputs: config.outputs.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        waivers: waivers
            .into_iter()
            .filter_map(|(given, waiver)| given.then_some(waiver))
            .collect(),
        grants: grants::resolve(machine, &config.grants),
        secrets: grants::secrets(&withheld, &config.grants),
        withheld,
        temp_root: machine.temp_root(),
        user_ignores: ignore::gitignore::gitconfig_excludes_path(),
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
pub(crate) fn paths_named_by(command: &[String], cwd: &Path) -> Vec<PathBuf> {
    let values = command.iter().filter_map(|word| word.rsplit('=').next());
    values.filter(|value| value.contains('/')).map(|value| cwd.join(value)).collect()
}

/// Policy judges a link's target, so that is what must be listed, beside the name. So must a worktree's copy.
fn resolved(mut paths: Vec<PathBuf>, machine: &Machine) -> Vec<PathBuf> {
    paths.extend(paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>());
    paths.extend(paths.iter().map(|path| machine.relocate(path)).collect::<Vec<_>>());
    paths.sort();
    paths.dedup();
    paths
}
