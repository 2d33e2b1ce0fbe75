//! The `sandbox` key. Whether a grant is safe on this machine is judged when a run starts.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use probatum_core::{Grants, ResourceLimits};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::merge_rules::add;
use crate::number::{BoundedInt, ByteSizeValue};
use crate::provider::is_variable_name;
use crate::source::SourceFile;
use crate::{Result, path};

const MAX_GRANTS: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SandboxKeys {
    /// Paths outside the project that commands may write: absolute, from the project, or from `~`.
    #[schemars(with = "Option<Vec<String>>")]
    writable: Option<Vec<Spanned<String>>>,
    /// Paths in your home directory that commands may read, beside its toolchains and caches.
    #[schemars(with = "Option<Vec<String>>")]
    readable: Option<Vec<Spanned<String>>>,
    /// The names of variables that commands get, even secret ones. Their values are masked everywhere.
    #[schemars(with = "Option<Vec<String>>")]
    env: Option<Vec<Spanned<String>>>,
    /// TCP ports on the host's loopback that commands may connect to without the network.
    #[schemars(with = "Option<Vec<Port>>")]
    ports: Option<Vec<Spanned<Port>>>,
    /// The memory that one command or check may use, as in `8GiB`. By default, three quarters of the machine's.
    memory: Option<ByteSizeValue>,
    /// The processes and threads that one command or check may have. By default 4,096, or 128 for each core.
    processes: Option<BoundedInt<u32, 1, 4_000_000>>,
    /// What one command or check may add to the disks, as in `20GiB`. By default, all but a reserve.
    disk: Option<ByteSizeValue>,
}

type Port = BoundedInt<u16, 1, { u16::MAX as u64 }>;

impl SandboxKeys {
    pub(crate) fn to_grants(&self, source: &SourceFile, project: &Path) -> Result<Grants> {
        let Self { writable, readable, env, ports, .. } = self;
        Ok(Grants {
            writable: each(writable.as_deref(), source, |typed| granted_path(project, typed))?,
            readable: each(readable.as_deref(), source, |typed| granted_path(project, typed))?,
            env: each(env.as_deref(), source, |typed| variable(typed))?,
            ports: each(ports.as_deref(), source, |port| Ok(port.0))?,
            hosts: Vec::new(),
        })
    }

    pub(crate) fn apply_limits(&self, to: &mut ResourceLimits) {
        to.memory = self.memory.map(|size| size.0).or(to.memory);
        to.processes = self.processes.map(|count| count.0).or(to.processes);
        to.disk = self.disk.map(|size| size.0).or(to.disk);
    }
}

/// A limit that a file sets can be above the machine's default. Each line continues "This file will".
pub(crate) fn raises(before: ResourceLimits, after: ResourceLimits) -> Vec<String> {
    let is_raised = |from: Option<u64>, to: &u64| from.is_none_or(|from| *to > from);
    let memory = after.memory.filter(|to| is_raised(before.memory, to));
    let processes =
        after.processes.filter(|&to| is_raised(before.processes.map(u64::from), &to.into()));
    let disk = after.disk.filter(|to| before.disk.is_some_and(|from| *to > from));
    let size = |bytes| ByteSize(bytes).display().iec();
    let memory = memory.map(|bytes| format!("let a command use {} of memory", size(bytes)));
    let processes =
        processes.map(|count| format!("let a command have {count} processes and threads"));
    let disk = disk.map(|bytes| format!("let a command add {} to the disk", size(bytes)));
    memory.into_iter().chain(processes).chain(disk).collect()
}

/// Grants add up across layers.
pub(crate) fn apply(Grants { writable, readable, env, ports, .. }: &Grants, to: &mut Grants) {
    add(&mut to.writable, writable);
    add(&mut to.readable, readable);
    add(&mut to.env, env);
    add(&mut to.ports, ports);
}

/// Each line continues "This file will".
pub(crate) fn trust_lines(Grants { writable, readable, env, ports, .. }: &Grants) -> Vec<String> {
    let writable = writable.iter().map(|path| format!("let commands write {}", path.display()));
    let readable = readable.iter().map(|path| format!("let commands read {}", path.display()));
    let env = env.iter().map(|name| format!("give commands the value of ${name}"));
    let ports = ports.iter().map(|port| format!("let commands reach port {port} on this machine"));
    writable.chain(readable).chain(env).chain(ports).collect()
}

fn each<T, U>(
    entries: Option<&[Spanned<T>]>,
    source: &SourceFile,
    read: impl Fn(&T) -> Result<U, &'static str>,
) -> Result<Vec<U>> {
    let entries = entries.unwrap_or_default();
    if let Some(extra) = entries.get(MAX_GRANTS) {
        let message = format!("a config may have {MAX_GRANTS} grants of a kind at most");
        return Err(source.error(extra, &message));
    }
    entries.iter().map(|entry| source.convert(entry, &read)).collect()
}

/// With no `.` or `..` left, so that the trust prompt shows where it leads.
fn granted_path(project: &Path, typed: &str) -> Result<PathBuf, &'static str> {
    let path = Path::new(typed);
    if typed.trim().is_empty() || typed.contains('\0') {
        Err("expected a path, such as `../target` or `~/.cache/uv`")
    } else if typed.contains(['$', '*']) {
        Err("neither variables nor globs are expanded; give one path, which may start with `~/`")
    } else if path.starts_with("~") {
        Some(path::normalised(path))
            .filter(|path| path.starts_with("~"))
            .ok_or("this path leads out of `~`; give it in full")
    } else if typed.starts_with('~') {
        Err("only your own `~/` is expanded; give the path in full")
    } else {
        Ok(path::normalised(&project.join(path)))
    }
}

fn variable(typed: &str) -> Result<String, &'static str> {
    Some(typed.trim().to_owned()).filter(|name| is_variable_name(name)).ok_or(
        "expected a variable's bare name, such as DB_PASSWORD; its value is read from your environment",
    )
}
