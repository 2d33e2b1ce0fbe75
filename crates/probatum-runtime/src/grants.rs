//! Holds a config's grants to this machine, and refuses one that would undo the sandbox or could not work.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use probatum_config::Config;
use probatum_core::{
    ApprovalQuestion, Extension, ExtensionKind, Grant, Grants, HostPattern, McpServer,
    ProviderSettings, Rule, Secrets,
};
use probatum_exec::Sandbox;
use probatum_run::GrantRules;

use crate::environment::SIGNING_KEY;
use crate::failure::Failure;
use crate::project::Project;
use crate::{Environment, StateAndConfigPaths, TOKEN};

/// Whoever has one of these can sign a proof, or drive a server.
const OWN_SECRETS: [&str; 2] = [SIGNING_KEY, TOKEN];
pub const NO_HOSTS: &str = "this machine's sandbox cannot give a command some hosts and no others; that takes \
                            bubblewrap, or Landlock on Linux 6.7";
const OFFER_TIME_LIMIT: Duration = Duration::from_mins(1);
const KERNELS_OWN: [&str; 3] = ["/dev", "/proc", "/sys"];

/// As a run's terms hold them. A path inside the project needs no grant, and a worktree's original gets none.
pub fn resolve(project: &Project, Config { grants, permissions, .. }: &Config) -> Grants {
    let readable = paths(project, &grants.readable).collect();
    let mut writable: Vec<_> =
        paths(project, &grants.writable).map(|path| project.relocate(&path)).collect();
    writable.retain(|path| {
        !path.starts_with(&project.root)
            && !project.worktree.iter().any(|worktree| worktree.original.starts_with(path))
    });
    Grants { writable, readable, hosts: permissions.hosts.clone(), ..grants.clone() }
}

/// Holds what a person is asked for during a run to the same rules as a config's grants.
pub(crate) struct ProjectGrants(pub Project);

impl GrantRules for ProjectGrants {
    fn resolve(&self, asked: Grant) -> Result<Grant, String> {
        let project = &self.0;
        let real = |typed: PathBuf| {
            let path =
                paths(project, &[typed]).next().map(|path| real_path(&project.root.join(path)));
            let is_plain =
                |path: &PathBuf| !path.components().any(|part| part == Component::ParentDir);
            let path = path.filter(is_plain).ok_or("it leads nowhere")?;
            let own = project.worktree.iter().map(|it| &it.original).chain([&project.root]);
            let is_own = own.into_iter().any(|it| path.starts_with(it) || it.starts_with(&path));
            if is_own { Err("it is the project's, or holds it") } else { Ok(path) }
        };
        let unless = |fault: Option<String>, grant| {
            fault.map_or(Ok(grant), |fault| Err(format!("it {fault}")))
        };
        match asked {
            Grant::Writable(path) => real(path)
                .map_err(Into::into)
                .and_then(|it| unless(fault_of_path(project, &it), Grant::Writable(it))),
            Grant::Readable(path) => real(path)
                .map_err(Into::into)
                .and_then(|it| unless(fault_of_readable(project, &it), Grant::Readable(it))),
            Grant::Port(0) => Err("a port is a number from 1 to 65535".to_owned()),
            Grant::Port(_) => {
                project.probe_sandbox().probe_ports(&project.temp_root()).map(|()| asked)
            }
            Grant::Host(_) if project.probe_sandbox().can_limit_hosts() => Ok(asked),
            Grant::Host(_) => Err(NO_HOSTS.to_owned()),
        }
    }

    fn package_hosts(&self, command: &str) -> Vec<HostPattern> {
        self.0.package_hosts_for(command)
    }

    fn offer_time_limit(&self) -> Duration {
        let for_tests = self.0.environment.variable("PROBATUM_OFFER_MS");
        for_tests.and_then(|it| it.parse().ok()).map_or(OFFER_TIME_LIMIT, Duration::from_millis)
    }

    fn remember(&self, question: &ApprovalQuestion) -> io::Result<()> {
        self.0.remember(question).map_err(|failure| io::Error::other(failure.to_string()))
    }

    /// If they cannot be read, the person is asked.
    fn lasting_rules(&self) -> Vec<Rule> {
        self.0.loader().ok().and_then(|loader| loader.lasting_rules().ok()).unwrap_or_default()
    }
}

/// The variables that hold the provider's key and the MCP servers' secrets, whatever their names.
pub fn secret_variables(config: &Config) -> impl Iterator<Item = String> {
    let of = |extension: &Extension| match &extension.kind {
        ExtensionKind::Server(McpServer::Stdio { env, .. }) => env.clone(),
        ExtensionKind::Server(McpServer::Http { token_env, .. }) => {
            Vec::from_iter(token_env.clone())
        }
        ExtensionKind::Tool(_) | ExtensionKind::Function { .. } => Vec::new(),
    };
    let providers = config.provider.iter().chain(&config.challenger);
    providers
        .flat_map(ProviderSettings::secret_variables)
        .chain(config.extensions.iter().flat_map(of))
}

/// `withheld` names the variable that holds the provider's key.
pub fn require(
    project: &Project,
    Config { grants, permissions, .. }: &Config,
    withheld: &[String],
    sandbox: &Sandbox,
) -> Result<(), Failure> {
    for path in paths(project, &grants.readable) {
        if let Some(fault) = fault_of_readable(project, &path) {
            return Err(Failure::usage(format!("sandbox.readable: {} {fault}", path.display())));
        }
    }
    for path in paths(project, &grants.writable) {
        let thaws =
            permissions.read_only && project.root.parent().is_some_and(|it| it.starts_with(&path));
        let fault = fault_of_path(project, &path);
        if let Some(fault) = fault.or(thaws.then(|| "holds the project, which is read-only".into()))
        {
            return Err(Failure::usage(format!("sandbox.writable: {} {fault}", path.display())));
        }
    }
    for name in &grants.env {
        if let Some(fault) = fault_of_variable(&project.environment, name, withheld) {
            return Err(Failure::usage(format!("sandbox.env: {name} {fault}")));
        }
    }
    if grants.ports.is_empty() {
        return Ok(());
    }
    let probed = sandbox.probe_ports(&project.temp_root());
    probed.map_err(|cause| Failure::usage(format!("sandbox.ports: {cause}")))
}

fn paths(project: &Project, granted: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    granted.iter().map(|path| match path.strip_prefix("~").ok().zip(home(project)) {
        Some((below, home)) => home.join(below).components().collect(),
        None => path.clone(),
    })
}

fn home(project: &Project) -> Option<PathBuf> {
    project.environment.host.home.as_ref()?.canonicalize().ok()
}

/// A path that holds a private one can be granted, and that one stays hidden. One that is missing opens nothing.
fn fault_of_readable(project: &Project, path: &Path) -> Option<String> {
    let real = real_path(path);
    let holds = |other: &Path| real.starts_with(other) || real.starts_with(real_path(other));
    let stores = project.credential_stores();
    if path.is_relative() {
        Some("needs a home directory, and there is none; give it in full".into())
    } else if holds(&project.own_files.state) {
        Some("lies in the state directory, which no command can read".into())
    } else {
        stores.iter().find(|store| holds(store)).map(|store| {
            format!(
                "lies in the credential store {}, which no command can read; grant a token under \
                 `sandbox.env`",
                store.display()
            )
        })
    }
}

fn fault_of_path(project: &Project, path: &Path) -> Option<String> {
    if path.is_relative() {
        return Some("needs a home directory, and there is none; give it in full".into());
    }
    let real = real_path(path);
    let overlaps = |other: &Path| {
        [other, &real_path(other)].iter().any(|it| it.starts_with(&real) || real.starts_with(it))
    };
    let stores = project.credential_stores();
    let store =
        stores.iter().find(|store| overlaps(store) && (store.exists() || real.starts_with(store)));
    let StateAndConfigPaths { state, user_config } = &project.own_files;
    let narrower = "grant only what the commands need";

    Some(if overlaps(state) {
        format!("overlaps the state directory {}; {narrower}", state.display())
    } else if project.worktrees().foreign_to(&project.root).iter().any(|it| overlaps(it)) {
        format!("overlaps the worktrees of other runs; {narrower}")
    } else if overlaps(user_config) {
        format!("overlaps your config file {}; {narrower}", user_config.display())
    } else if home(project).is_some_and(|home| home.starts_with(&real)) {
        format!("is or holds your home directory; {narrower}")
    } else if let Some(store) = store {
        format!("overlaps the credential store {}; {narrower}", store.display())
    } else if KERNELS_OWN.iter().any(|dir| real.starts_with(dir)) {
        "belongs to the kernel, and cannot be granted".into()
    } else if real != path {
        // An earlier run, or a pull, could have put the link there since the config was trusted.
        format!("leads through a link to {}; name that path itself", real.display())
    } else if project.relocate(path).starts_with(&project.root) {
        return None;
    } else {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() || found.is_file() => return None,
            Ok(_) => {
                "is neither a directory nor a regular file; for a server, grant its port".into()
            }
            Err(_) if path.parent().is_some_and(Path::is_dir) => return None,
            Err(error) => format!("cannot be used: {error}; create it first"),
        }
    })
}

/// With links followed as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let follow = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(follow).as_deref().unwrap_or(path).components().collect()
}

fn fault_of_variable(environment: &Environment, name: &str, withheld: &[String]) -> Option<String> {
    let shortest = Secrets::SHORTEST_VALUE;
    Some(match environment.raw_variable(name).map(|value| value.to_str()) {
        _ if OWN_SECRETS.contains(&name) => {
            "is Probatum's own secret, which no command gets".into()
        }
        _ if withheld.iter().any(|key| key == name) => {
            "holds the provider's key, which no command gets; give the provider a variable of its \
             own with `provider.apiKeyEnv`"
                .into()
        }
        Some(Some(value)) if value.trim().len() >= shortest => return None,
        Some(Some("")) => "is set, but empty; give it a value".into(),
        Some(Some(_)) => format!(
            "is under {shortest} characters long, which is too short to mask; lengthen it or, if \
             it is no secret, set it in the command"
        ),
        None => "is not set; export it, and try again".into(),
        Some(None) => "is not UTF-8, so it cannot be masked".into(),
    })
}
