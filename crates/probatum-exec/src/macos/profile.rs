//! Turns a view of the file system into a Seatbelt profile, and `sandbox-exec`'s command line.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::fs_view::{Access, FsView};
use crate::packages::PackageAccess;
use crate::{HostEnvironment, JobSpec, StartError};

/// A fixed path on the sealed system volume, so that no program on `PATH` can take its place.
pub(super) const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
/// Each takes an argument, and macOS allows a megabyte of them.
const MOST_PATHS: usize = 1000;

/// A Seatbelt profile. Paths are passed as parameters, never in its text, so that no file name can be read as a rule.
pub(super) struct Profile {
    text: String,
    paths: Vec<PathBuf>,
}

impl Profile {
    pub(super) fn new(
        host: &HostEnvironment,
        spec: &JobSpec,
        packages: &PackageAccess,
        job_dir: &Path,
    ) -> Result<Self, StartError> {
        // Here a helper is started by its name, and the supervisor is outside the sandbox.
        let mut confinement = spec.confinement.clone();
        confinement.read_only.push(host.helper.clone());
        let mut view = FsView::new(host, &confinement, job_dir)?;
        view.add_packages(packages, false);
        view.add_view(&confinement, false);
        host.helper.canonicalize().iter().for_each(|helper| view.open(helper));
        // Unlike a mount, a rule can cover a file that is not there yet.
        let protected = confinement.git.protected.iter().chain(&confinement.read_only);
        let absent = protected.map(|path| confinement.project.join(path));
        let absent: Vec<_> = absent.filter(|path| view.access(path) == Access::Write).collect();

        let mut rules: Vec<_> = view.rules().collect();
        rules.extend(absent.iter().map(|path| (path.as_path(), Access::Read)));
        rules.sort_by_key(|&(path, _)| path);
        let mut profile = Self { text: include_str!("base.sb").to_owned(), paths: Vec::new() };
        rules.iter().for_each(|&(path, access)| profile.confine(path, access));

        // Rules go by path, so moving a directory would take what is in it from under them.
        let ways = rules.iter().flat_map(|(path, _)| path.ancestors());
        for directory in ways.filter(|it| view.access(it) == Access::Write).collect::<BTreeSet<_>>()
        {
            let name = profile.parameter(directory);
            profile.add(&format!("(deny file-write-unlink (literal {name}))"));
        }
        // The way to a writable directory may lead through a hidden one.
        profile.add("(allow file-read-metadata)");
        profile.connect(spec);

        match profile.paths.len() {
            count if count > MOST_PATHS => {
                Err(StartError::TooManyPaths { count, limit: MOST_PATHS })
            }
            _ => Ok(profile),
        }
    }

    fn confine(&mut self, path: &Path, access: Access) {
        let below = format!("(subpath {})", self.parameter(path));
        let (read, write) = match access {
            Access::Write => ("allow", "allow"),
            Access::Read => ("allow", "deny"),
            Access::Hidden => ("deny", "deny"),
        };
        self.add(&format!("({read} file-read* {below})"));
        self.add(&format!("({write} file-write* file-link {below})"));
    }

    /// The loopback is the host's, so a command's own port cannot be told from anyone else's.
    fn connect(&mut self, spec: &JobSpec) {
        if spec.network {
            return self.add(include_str!("network.sb"));
        }
        for port in &spec.confinement.grants.ports {
            self.add(&format!(r#"(allow network-outbound (remote tcp "localhost:{port}"))"#));
        }
        let own = format!("unix-socket (subpath {})", self.parameter(&spec.confinement.temp));
        self.add(&format!("(allow network-bind network-inbound (local {own}))"));
        self.add(&format!("(allow network-outbound (remote {own}))"));
    }

    fn add(&mut self, rule: &str) {
        self.text.extend([rule, "\n"]);
    }

    fn parameter(&mut self, path: &Path) -> String {
        let index = self.paths.iter().position(|known| known == path).unwrap_or_else(|| {
            self.paths.push(path.to_owned());
            self.paths.len() - 1
        });
        format!(r#"(param "P{index}")"#)
    }

    /// The command line to run the sandbox's init under.
    pub(super) fn command(self) -> Vec<OsString> {
        let mut words = vec![SANDBOX_EXEC.into(), "-p".into(), self.text.into()];
        for (index, path) in self.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("P{index}="));
            definition.push(path);
            words.extend(["-D".into(), definition]);
        }
        words.push("--".into());
        words
    }
}
