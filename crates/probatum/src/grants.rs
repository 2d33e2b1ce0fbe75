//! Holds a config's grants to this machine, and refuses one that would undo the sandbox or could not work.

use std::env;
use std::path::{Path, PathBuf};

use probatum_config::Config;
use probatum_core::{Content, Extension, ExtensionKind, Grants, McpServer, RunState, Secrets};
use probatum_exec::Sandbox;
use probatum_workspace::{SecretFiles, Workspace};

use crate::failure::Failure;
use crate::machine::{self, Machine};
use crate::recorded::config_of;

/// Whoever has one of these can sign a proof, or drive a server.
const OWN_SECRETS: [&str; 2] = [machine::SIGNING_KEY, machine::TOKEN];
const KERNELS_OWN: [&str; 3] = ["/dev", "/proc", "/sys"];

/// As a run's terms hold them. A path inside the project needs no grant, and a worktree's original gets none.
pub(crate) fn resolve(machine: &Machine, grants: &Grants) -> Grants {
    let readable = paths(&grants.readable).collect();
    let mut writable: Vec<_> =
        paths(&grants.writable).map(|path| machine.relocate(&path)).collect();
    writable.retain(|path| {
        !path.starts_with(&machine.project)
            && !machine.worktree.iter().any(|worktree| worktree.original.starts_with(path))
    });
    Grants { writable, readable, ..grants.clone() }
}

/// What a run masks.
pub(crate) fn secrets(withheld: &[String], grants: &Grants) -> Secrets {
    machine::secrets(&[withheld, &grants.env].concat())
}

/// What to mask in anything that is shown of a recorded run.
pub(crate) fn secrets_of(run: &RunState, content: &dyn Content) -> Secrets {
    // A record whose config is gone can still be shown.
    let config = run.charter.as_ref().and_then(|charter| config_of(charter, content).ok());
    let granted =
        run.charter.iter().flat_map(|charter| &charter.grants.env).map(ToString::to_string);
    let secrets =
        machine::secrets(&Vec::from_iter(config.iter().flat_map(secret_variables).chain(granted)));
    if let Some(charter) = &run.charter {
        let project = Path::new(charter.project.as_str());
        SecretFiles::teach_once(project, &secrets);
        let words = Workspace::open(project).map(|it| it.words_among(secrets.plain_values()));
        secrets.treat_as_ordinary(words.unwrap_or_default());
    }
    secrets
}

/// The variables that hold the provider's key and the MCP servers' secrets, whatever their names.
pub(crate) fn secret_variables(config: &Config) -> impl Iterator<Item = String> {
    let of = |extension: &Extension| match &extension.kind {
        ExtensionKind::Server(McpServer::Stdio { env, .. }) => env.clone(),
        ExtensionKind::Server(McpServer::Http { token_env, .. }) => {
            Vec::from_iter(token_env.clone())
        }
        ExtensionKind::Tool(_) | ExtensionKind::Function { .. } => Vec::new(),
    };
    let key = config.provider.as_ref().and_then(|provider| provider.api_key_env.clone());
    key.into_iter().chain(config.extensions.iter().flat_map(of))
}

/// `withheld` names the variable that holds the provider's key.
pub(crate) fn require(
    machine: &Machine,
    Config { grants, permissions, .. }: &Config,
    withheld: &[String],
    sandbox: &Sandbox,
) -> Result<(), Failure> {
    for path in paths(&grants.readable) {
        if let Some(fault) = fault_of_readable(machine, &path)? {
            return Err(Failure::usage(format!("sandbox.readable: {} {fault}", path.display())));
        }
    }
    for path in paths(&grants.writable) {
        let thaws = permissions.read_only
            && machine.project.parent().is_some_and(|it| it.starts_with(&path));
        let fault = fault_of_path(machine, &path)?;
        if let Some(fault) = fault.or(thaws.then(|| "holds the project, which is read-only".into()))
        {
            return Err(Failure::usage(format!("sandbox.writable: {} {fault}", path.display())));
        }
    }
    for name in &grants.env {
        if let Some(fault) = fault_of_variable(name, withheld) {
            return Err(Failure::usage(format!("sandbox.env: {name} {fault}")));
        }
    }
    if grants.ports.is_empty() {
        return Ok(());
    }
    let probed = sandbox.probe_ports(&machine.temp_root());
    probed.map_err(|cause| Failure::usage(format!("sandbox.ports: {cause}")))
}

fn paths(granted: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    granted.iter().map(|path| match path.strip_prefix("~").ok().zip(home()) {
        Some((below, home)) => home.join(below).components().collect(),
        None => path.clone(),
    })
}

fn home() -> Option<PathBuf> {
    env::home_dir()?.canonicalize().ok()
}

/// A path that holds a private one can be granted, and that one stays hidden. One that is missing opens nothing.
fn fault_of_readable(machine: &Machine, path: &Path) -> Result<Option<String>, Failure> {
    let real = real_path(path);
    let holds = |other: &Path| real.starts_with(other) || real.starts_with(real_path(other));
    let stores = probatum_exec::credential_stores(&machine::host()?);
    Ok(if path.is_relative() {
        Some("needs a home directory, and there is none; give it in full".into())
    } else if holds(machine.own_files().0) {
        Some("lies in the state directory, which no command can read".into())
    } else {
        stores.iter().find(|store| holds(store)).map(|store| {
            format!(
                "lies in the credential store {}, which no command can read; grant a token under \
                 `sandbox.env`",
                store.display()
            )
        })
    })
}

fn fault_of_path(machine: &Machine, path: &Path) -> Result<Option<String>, Failure> {
    if path.is_relative() {
        return Ok(Some("needs a home directory, and there is none; give it in full".into()));
    }
    let real = real_path(path);
    let overlaps = |other: &Path| {
        [other, &real_path(other)].iter().any(|it| it.starts_with(&real) || real.starts_with(it))
    };
    let stores = probatum_exec::credential_stores(&machine::host()?);
    let store =
        stores.iter().find(|store| overlaps(store) && (store.exists() || real.starts_with(store)));
    let (state, user_config) = machine.own_files();
    let narrower = "grant only what the commands need";

    Ok(Some(if overlaps(state) {
        format!("overlaps the state directory {}; {narrower}", state.display())
    } else if machine.worktrees().foreign_to(&machine.project).iter().any(|it| overlaps(it)) {
        format!("overlaps the worktrees of other runs; {narrower}")
    } else if overlaps(user_config) {
        format!("overlaps your config file {}; {narrower}", user_config.display())
    } else if home().is_some_and(|home| home.starts_with(&real)) {
        format!("is or holds your home directory; {narrower}")
    } else if let Some(store) = store {
        format!("overlaps the credential store {}; {narrower}", store.display())
    } else if KERNELS_OWN.iter().any(|dir| real.starts_with(dir)) {
        "belongs to the kernel, and cannot be granted".into()
    } else if real != path {
        // An earlier run, or a pull, could have put the link there since the config was trusted.
        format!("leads through a link to {}; name that path itself", real.display())
    } else if machine.relocate(path).starts_with(&machine.project) {
        return Ok(None);
    } else {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() || found.is_file() => return Ok(None),
            Ok(_) => {
                "is neither a directory nor a regular file; for a server, grant its port".into()
            }
            Err(_) if path.parent().is_some_and(Path::is_dir) => return Ok(None),
            Err(error) => format!("cannot be used: {error}; create it first"),
        }
    }))
}

/// With links followed as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let follow = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(follow).as_deref().unwrap_or(path).components().collect()
}

fn fault_of_variable(name: &str, withheld: &[String]) -> Option<String> {
    let shortest = Secrets::SHORTEST_VALUE;
    Some(match env::var(name) {
        _ if OWN_SECRETS.contains(&name) => {
            "is Probatum's own secret, which no command gets".into()
        }
        _ if withheld.iter().any(|key| key == name) => {
            "holds the provider's key, which no command gets; give the provider a variable of its \
             own with `provider.apiKeyEnv`"
                .into()
        }
        Ok(value) if value.trim().len() >= shortest => return None,
        Ok(value) if value.is_empty() => "is set, but empty; give it a value".into(),
        Ok(_) => format!(
            "is under {shortest} characters long, which is too short to mask; lengthen it or, if \
             it is no secret, set it in the command"
        ),
        Err(env::VarError::NotPresent) => "is not set; export it, and try again".into(),
        Err(env::VarError::NotUnicode(_)) => "is not UTF-8, so it cannot be masked".into(),
    })
}
