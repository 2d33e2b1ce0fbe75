//! Puts the scripts that make runners report into a check's scratch directory.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use probatum_exec::JobSpec;

/// The launcher needs bash, links and Unix paths. Without it a check has only its exit code and its JUnit reports.
const CAN_LAUNCH: bool = cfg!(unix);
const LAUNCHER: &str = "launch.sh";
const SCRIPTS: [(&str, &str); 6] = [
    (LAUNCHER, include_str!("hooks/launch.sh")),
    ("go.awk", include_str!("hooks/go.awk")),
    ("node.cjs", include_str!("hooks/node.cjs")),
    ("vitest.mjs", include_str!("hooks/vitest.mjs")),
    ("python/sitecustomize.py", include_str!("hooks/sitecustomize.py")),
    ("python/_probatum.py", include_str!("hooks/_probatum.py")),
];
/// The launcher stands in for those of these that are installed.
const PROGRAMS: [&str; 6] = ["cargo", "go", "node", "pytest", "python", "python3"];
/// These build tools cache a program's path, and the launcher's link is gone after the check.
const REMEMBERING_BUILDS: [&str; 4] =
    ["CMakeLists.txt", "meson.build", "configure", "configure.ac"];

pub(super) struct Hooks {
    launcher: PathBuf,
    /// Open since before the job, which therefore cannot put a link or a pipe in their place.
    pub report: File,
    pub go_events: File,
}

impl Hooks {
    pub(super) fn install(scratch: &Path, build_roots: [&Path; 2]) -> io::Result<Self> {
        let hooks = scratch.canonicalize()?.join("hooks");
        fs::create_dir_all(hooks.join("python"))?;
        for (name, text) in SCRIPTS {
            fs::write(hooks.join(name), text)?;
        }
        let launcher = hooks.join(LAUNCHER);
        probatum_os::set_mode(&launcher, 0o700)?;
        let remembers = |root: &Path| REMEMBERING_BUILDS.iter().any(|it| root.join(it).exists());
        if CAN_LAUNCH && !build_roots.into_iter().any(remembers) {
            fs::create_dir(hooks.join("bin"))?;
            fs::create_dir(hooks.join("spare"))?;
            for program in PROGRAMS {
                probatum_os::symlink(&launcher, &hooks.join("spare").join(program))?;
            }
        }
        let report = File::create_new(hooks.join("report"))?;
        Ok(Self { launcher, report, go_events: File::create_new(hooks.join("go.json"))? })
    }

    /// Leaves a file for the scripts to find.
    pub(super) fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        fs::write(self.launcher.with_file_name(name), content)
    }

    pub(super) fn attach(&self, spec: &mut JobSpec) {
        if CAN_LAUNCH {
            let launcher = self.launcher.to_string_lossy().into_owned();
            spec.argv.splice(..0, ["bash".to_owned(), launcher]);
        }
    }
}
