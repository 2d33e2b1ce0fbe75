//! Keeps a wrapped command from the state directory, and from as little else as possible.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use probatum_core::Cancel;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::landlock::{self, Abi};
use super::{bubblewrap, process};
use crate::system::helper::STATE_DIR_GUARD_PROBE;
use crate::{HostEnvironment, StreamRouting, WrappedCommand};

const DECOY_STATE: &str = "parent/state";
const DECOY_KEY: &str = "parent/state/key";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WrappedCommandConfinement {
    means: Mechanism,
    /// With every link resolved.
    state: OsString,
}

#[derive(Clone, Serialize, Deserialize)]
enum Mechanism {
    Bubblewrap(OsString),
    Landlock(Abi),
}

impl WrappedCommandConfinement {
    pub(crate) fn choose(
        host: &HostEnvironment,
        project: &Path,
        state: &Path,
        scratch: &Path,
    ) -> Option<Self> {
        let state = state.canonicalize().ok()?.into();
        let bubblewrap = bubblewrap::find(host, project).map(|it| Mechanism::Bubblewrap(it.into()));
        let mut candidates =
            bubblewrap.into_iter().chain(Abi::detect(u8::MAX).map(Mechanism::Landlock));
        let means = candidates.find(|means| passes_probe(means, host, scratch).unwrap_or(false))?;
        Some(Self { means, state })
    }

    /// The command line to run the reaper under. The user namespace closes every outside process's `/proc` entry. With
    /// no namespace for process ids, job control works as usual.
    pub(crate) fn wrapper(&self) -> Vec<OsString> {
        let Mechanism::Bubblewrap(program) = &self.means else { return Vec::new() };
        let mut words = vec![program.clone()];
        words.extend(["--unshare-user", "--cap-drop", "ALL"].map(Into::into));
        if geteuid().is_root() {
            // Without it, root cannot make the user namespace for a sandbox of the command's own.
            words.extend(["--cap-add", "CAP_SETFCAP"].map(Into::into));
        }
        // A mount point cannot be renamed, so no other directory can take the state's place.
        let parents: Vec<_> = Path::new(&self.state).ancestors().skip(1).collect();
        for parent in parents.into_iter().rev() {
            words.extend(["--dev-bind".into(), parent.into(), parent.into()]);
        }
        for option in ["--tmpfs", "--remount-ro"] {
            words.extend([option.into(), self.state.clone()]);
        }
        for disk in disks() {
            words.extend(["--ro-bind".into(), "/dev/null".into(), disk.into()]);
        }
        words.push("--".into());
        words
    }

    /// Restricts the reaper and all that it starts.
    pub(crate) fn apply(&self) -> io::Result<()> {
        let Mechanism::Landlock(abi) = self.means else { return Ok(()) };
        let hidden: Vec<_> = disks().map(Into::into).chain([self.state.clone()]).collect();
        landlock::hide(abi, &hidden).map_err(io::Error::other)?;
        process::drop_privileges()
    }
}

/// Root owns the disks, and needs no capability to read the state from one.
fn disks() -> impl Iterator<Item = PathBuf> {
    let devices = geteuid().is_root().then(|| fs::read_dir("/dev").ok()).flatten();
    let is_disk = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_block_device());
    devices.into_iter().flatten().flatten().filter(is_disk).map(|entry| entry.path())
}

/// Probes `means` against a decoy state directory, starting the probe as a wrapped command is started.
fn passes_probe(means: &Mechanism, host: &HostEnvironment, scratch: &Path) -> io::Result<bool> {
    let directory = tempfile::Builder::new().prefix("probe-").tempdir_in(scratch)?;
    let root = directory.path().canonicalize()?;
    fs::create_dir(root.join("project"))?;
    fs::create_dir_all(root.join(DECOY_STATE))?;
    fs::write(root.join(DECOY_KEY), "probe")?;
    let guard =
        WrappedCommandConfinement { means: means.clone(), state: root.join(DECOY_STATE).into() };
    let helper = host.helper.to_string_lossy().into_owned();
    let argv = [helper, STATE_DIR_GUARD_PROBE.into(), std::process::id().to_string()];
    let nowhere = || File::options().write(true).open("/dev/null");
    let streams = StreamRouting::Captured([nowhere()?, nowhere()?]);
    let command =
        WrappedCommand { host: host.clone(), project: root, guard: Some(guard), write_log: None };
    Ok(command.run(&argv, &streams, &Cancel::default())? == 0)
}

/// The part of the probe that runs under the guard. Fails if it can reach the decoy or the probing process.
pub(crate) fn probe_state_dir_guard(prober: &str) -> io::Result<()> {
    // A refusal proves nothing unless allowed actions work.
    fs::write("project/new", "")?;
    let key = std::env::current_dir()?.join(DECOY_KEY);
    let escapes = [
        File::open(&key).is_ok(),
        fs::write(key.with_file_name("new"), "").is_ok(),
        fs::hard_link(&key, "project/link").is_ok(),
        File::open(format!("/proc/{prober}/environ")).is_ok(),
        File::open(format!("/proc/{prober}/root{}", key.display())).is_ok(),
        fs::rename("parent", "moved").is_ok(),
    ];
    if escapes.contains(&true) { Err(io::Error::other("the state is in reach")) } else { Ok(()) }
}
