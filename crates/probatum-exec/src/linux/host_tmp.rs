//! The host's `/tmp` holds other programs' files, so a job sees only the entries that it has a use for.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::fs_view::{Access, FsView};
use crate::host::Environment;
use crate::{HostEnvironment, JobSpec};

pub(super) const TMP: &str = "/tmp";

pub(super) struct VisibleTmpEntries {
    /// The entries that contain a path with a rule in the view.
    pub needed: BTreeSet<OsString>,
    /// All the entries to show: those, and the ones that the job names.
    pub names: BTreeSet<OsString>,
}

impl VisibleTmpEntries {
    /// `None` if all of `/tmp` stays visible, as when it is the project or the home directory.
    pub(super) fn of(
        view: &FsView,
        host: &HostEnvironment,
        spec: &JobSpec,
        env: &Environment,
    ) -> Option<Self> {
        let tmp = Path::new(TMP);
        if !tmp.is_dir() || view.access(tmp) != Access::Read || host.home.as_deref() == Some(tmp) {
            return None;
        }
        let shown = view.paths(Access::Write).chain(view.paths(Access::Read)).chain(view.closed());
        let named = named_paths(host, spec, env).into_iter().chain(spec.confinement.named.clone());
        let named = named.chain(spec.confinement.grants.readable.clone());
        let named = named.filter_map(|it| entry_of_tmp(&it).filter(|_| it.exists()));
        let needed = BTreeSet::from_iter(shown.filter_map(entry_of_tmp));
        Some(Self { names: named.chain(needed.clone()).collect(), needed })
    }
}

/// The files and directories that the job's environment and arguments name, and where they lead.
fn named_paths(host: &HostEnvironment, spec: &JobSpec, env: &Environment) -> Vec<PathBuf> {
    let arguments = spec.argv.iter().map(PathBuf::from);
    let named = env.values().flat_map(split_paths).chain(arguments);
    let named = named.chain(host.home.clone()).chain([spec.cwd.clone()]);
    BTreeSet::from_iter(named.filter(|path| path.is_absolute()))
        .into_iter()
        .filter(|path| path.metadata().is_ok_and(|found| found.is_dir() || found.is_file()))
        .flat_map(|path| path.canonicalize().into_iter().chain([path]))
        .collect()
}

fn entry_of_tmp(path: &Path) -> Option<OsString> {
    path.strip_prefix(TMP).ok()?.iter().next().filter(|&name| name != "..").map(Into::into)
}
