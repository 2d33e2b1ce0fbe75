//! Turns a view of the file system into bubblewrap's command line. Only a view's layers need an option newer than 0.8.

use std::collections::BTreeMap;
use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::geteuid;

use super::host_tmp::{TMP, VisibleTmpEntries};
use crate::fs_view::{Access, FsView};
use crate::host::Environment;
use crate::{HostEnvironment, JobSpec, StartError};

/// Each mount costs more than the one before, and bubblewrap takes 9,000 arguments.
const MOST_MOUNTS: usize = 1000;
const RUN: &str = "/run";

/// Looks on `PATH`, but never where a command or a cloned repository could have put a program.
pub(super) fn find(host: &HostEnvironment, project: &Path) -> Option<PathBuf> {
    let project = project.canonicalize().ok()?;
    let is_outside = |path: &PathBuf| {
        path.ancestors()
            .all(|part| part.canonicalize().is_ok_and(|real| !real.starts_with(&project)))
    };
    let dirs = split_paths(host.var("PATH")?).filter(|dir| dir.is_absolute());
    let mut programs = dirs.filter_map(|dir| which::which(dir.join("bwrap")).ok());
    programs.find(is_outside)?.canonicalize().ok()
}

/// Layers take bubblewrap 0.10, and a file system that the kernel lets this user put one on.
pub(super) fn can_layer(program: &Path, scratch: &Path) -> bool {
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| scratch.join(name));
    let mut trial = Command::new(program);
    trial.args(["--unshare-user-try", "--ro-bind", "/", "/", "--overlay-src"]).arg(&lower);
    trial.arg("--overlay").args([&upper, &work, &lower]).args(["--", "/bin/sh", "-c", ": > f"]);
    [&lower, &upper, &work].into_iter().all(|directory| fs::create_dir(directory).is_ok())
        && trial.current_dir(&lower).env_clear().output().is_ok_and(|it| it.status.success())
}

pub(super) fn command(
    program: &Path,
    view: &FsView,
    host: &HostEnvironment,
    spec: &JobSpec,
    env: &Environment,
    hide_sockets: bool,
) -> Result<Vec<OsString>, StartError> {
    let mut line = CommandLine { words: vec![program.into()], ..CommandLine::default() };
    // No `--die-with-parent`: the sandbox's init sees the supervisor die, and must outlive the command.
    line.push(["--as-pid-1", "--cap-drop", "ALL"]);
    // No `--unshare-net` either: an offline job is started in the run's own network.
    line.push(["--unshare-user-try", "--unshare-pid", "--unshare-ipc"]);
    line.push(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    line.replaced.push("/dev");
    if geteuid().is_root() {
        // Root owns the kernel's settings, and needs no capability to write them.
        line.push(["--remount-ro", "/proc"]);
    }
    if hide_sockets && Path::new(RUN).is_dir() {
        line.replace_run(env);
    }
    if let Some(shown) = VisibleTmpEntries::of(view, host, spec, env) {
        line.replace_tmp(view, &spec.confinement.temp, &shown)?;
    }
    line.mount(view)?;
    line.push(["--"]);
    Ok(line.words)
}

#[derive(Default)]
struct CommandLine {
    words: Vec<OsString>,
    /// Directories that no longer show the host's content.
    replaced: Vec<&'static str>,
    /// The parts of them that were brought back.
    restored: Vec<PathBuf>,
}

impl CommandLine {
    fn push(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
    }

    fn option(&mut self, name: &str, paths: &[&Path]) {
        self.push([name]);
        self.push(paths);
    }

    fn restore(&mut self, path: &Path) {
        self.bind("--ro-bind", path, path);
    }

    fn bind(&mut self, option: &str, source: &Path, path: &Path) {
        self.option(option, &[source, path]);
        self.restored.push(path.to_owned());
    }

    fn shows(&self, path: &Path) -> bool {
        !self.replaced.iter().any(|dir| path.starts_with(dir))
            || self.restored.iter().any(|dir| path.starts_with(dir))
    }

    /// Empties `/run`, where most sockets are, but for the links and programs that some systems keep there.
    fn replace_run(&mut self, env: &Environment) {
        self.push(["--tmpfs", RUN]);
        self.replaced.push(RUN);
        for link in fs::read_dir(RUN).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if let Ok(target) = link.read_link() {
                self.option("--symlink", &[&target, &link]);
                self.restored.push(link);
            }
        }
        for dir in env.get(OsStr::new("PATH")).into_iter().flat_map(split_paths) {
            if dir.starts_with(RUN) && !self.shows(&dir) && dir.is_dir() {
                self.restore(&dir);
            }
        }
    }

    /// Puts the run's temporary directory at `/tmp`, and brings back what the job needs of the host's.
    ///
    /// Only whole entries of `/tmp` come back. Their mount points lie in a directory that commands
    /// write to, and a deeper one could be reached through a link that an earlier command left.
    fn replace_tmp(
        &mut self,
        view: &FsView,
        temp: &Path,
        shown: &VisibleTmpEntries,
    ) -> Result<(), StartError> {
        self.option("--bind", &[temp, Path::new(TMP)]);
        self.replaced.push(TMP);
        let VisibleTmpEntries { needed, names } = shown;
        for name in names {
            let (entry, mount_point) = (Path::new(TMP).join(name), temp.join(name));
            if !is_vacant(&mount_point) {
                if needed.contains(name) {
                    let place = mount_point.display();
                    return Err(StartError::Setup(format!("{place} is in the way; remove it")));
                }
            } else if let Ok(target) = entry.read_link() {
                // A mount in a link's place would show its target with nothing hidden.
                let _ = std::os::unix::fs::symlink(target, mount_point);
            } else if view.access(&entry) == Access::Read {
                self.restore(&entry);
            } else if view.access(&entry) == Access::Hidden && needed.contains(name) {
                // A tmpfs covers this entry later, so the mount points inside it lie in that tmpfs.
                self.restore(&entry);
            }
        }
        Ok(())
    }

    fn mount(&mut self, view: &FsView) -> Result<(), StartError> {
        let mut mounts: BTreeMap<&Path, Access> = view.rules().collect();
        // A mount point cannot be renamed. Without this, moving a protected path's parent would
        // free its name, or leave it unprotected in the next job.
        for (path, _) in view.rules().filter(|&(_, access)| access != Access::Write) {
            let parents = path.ancestors().skip(1).filter(|_| !view.is_disposable());
            let writable = parents.take_while(|parent| view.access(parent) == Access::Write);
            mounts.extend(writable.map(|parent| (parent, Access::Write)));
        }
        if mounts.len() > MOST_MOUNTS {
            return Err(StartError::TooManyPaths { count: mounts.len(), limit: MOST_MOUNTS });
        }
        let mut emptied = Vec::new();
        for (path, access) in mounts {
            if let Some(substitute) = view.substitute(path) {
                self.bind("--ro-bind", substitute, path);
                continue;
            }
            match access {
                Access::Write if let Some([upper, work]) = view.layer(path) => {
                    self.option("--overlay-src", &[path]);
                    self.option("--overlay", &[upper, work, path]);
                }
                Access::Write => self.bind("--bind", view.source(path), path),
                Access::Read => self.bind("--ro-bind", view.source(path), path),
                Access::Hidden
                    if !self.shows(path) || view.access_around(path) == Access::Hidden => {}
                // The job's own directory is made after this plan.
                Access::Hidden if path.is_dir() || !path.exists() => {
                    self.option("--tmpfs", &[path]);
                    emptied.push(path);
                }
                // A project's file must fail to open, or git could commit it as empty. A credential
                // store reads as empty, since some tools give up on one that they cannot open.
                Access::Hidden => {
                    let in_project = view.is_among_users_files(path);
                    let option = if in_project { "--ro-bind" } else { "--dev-bind" };
                    self.option(option, &[Path::new("/dev/null"), path]);
                }
            }
        }
        for (link, target) in view.hidden_links() {
            if emptied.iter().any(|dir| link.starts_with(dir)) {
                self.option("--symlink", &[target, link]);
            }
        }
        for dir in emptied {
            self.option("--remount-ro", &[dir]);
        }
        Ok(())
    }
}

/// Whether nothing is at `path` but, at most, the empty mount point of an earlier job.
fn is_vacant(path: &Path) -> bool {
    match path.symlink_metadata() {
        Err(_) => true,
        Ok(found) if found.is_dir() => fs::read_dir(path).is_ok_and(|mut dir| dir.next().is_none()),
        Ok(found) => found.is_file() && found.len() == 0,
    }
}
