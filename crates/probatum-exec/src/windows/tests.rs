//! Windows' own choice of a backend and a shell, on a made-up machine. A list stands in for the supervisor.

#[expect(dead_code, reason = "nothing is run")]
#[path = "launch.rs"]
mod launch;
#[path = "launcher.rs"]
mod launcher;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::{Backend, Enforcement, Mode, Network, Permissions};
use tempfile::TempDir;

use crate::{CommandAdmission, Confinement, HostEnvironment, JobSpec, Sandbox, StartError};

const CMD: &str = "Windows/System32/cmd.exe";
const POWERSHELL: &str = "Windows/System32/WindowsPowerShell/v1.0/powershell.exe";
const PWSH: &str = "Program Files/PowerShell/7/pwsh.exe";
const WSL: &str = "Windows/system32/bash.exe";
const WSL_ALIAS: &str = "Users/me/AppData/Local/Microsoft/WindowsApps/bash.exe";
const GIT: &str = "Program Files/Git/cmd/git.exe";
const GIT_BASH: &str = "Program Files/Git/bin/bash.exe";

/// The programs on `PATH`, and whether they lead to a bash that may run scripts.
const MACHINES: [(&[&str], bool); 9] = [
    (&[], false),
    (&[CMD], false),
    (&[POWERSHELL], false),
    (&[PWSH], false),
    (&[WSL], false),
    (&[WSL_ALIAS], false),
    (&[GIT_BASH], true),
    (&[GIT], true),
    (&[CMD, WSL, POWERSHELL, PWSH, WSL_ALIAS, GIT], true),
];

struct Machine {
    drive: TempDir,
    host: HostEnvironment,
    started: Arc<Mutex<Vec<PathBuf>>>,
}

impl Machine {
    fn with(programs: &[&str]) -> Self {
        let drive = TempDir::new().unwrap();
        let with_git = programs.contains(&GIT).then_some(&GIT_BASH);
        for program in programs.iter().chain(with_git).map(|program| drive.path().join(program)) {
            fs::create_dir_all(program.parent().unwrap()).unwrap();
            fs::write(program, "").unwrap();
        }
        let dirs = programs.iter().map(|it| drive.path().join(Path::new(it).parent().unwrap()));
        let env = vec![("Path".into(), std::env::join_paths(dirs).unwrap())];
        let host = HostEnvironment { helper: "probatum.exe".into(), home: None, env };
        Self { drive, host, started: Arc::default() }
    }

    /// Set up as a session's is.
    fn sandbox(&self, permissions: &Permissions) -> Sandbox {
        let started = Arc::clone(&self.started);
        let sandbox = launcher::sandbox(self.host.clone(), move |_, _, request| {
            started.lock().push(request.launch.program.clone().into());
            Ok(())
        });
        match sandbox.admission(permissions) {
            CommandAdmission::Unconfined => sandbox.waive(),
            _ => sandbox,
        }
    }

    /// Returns the program that a supervisor was given.
    fn run(&self, sandbox: &Sandbox, argv: &[&str]) -> Result<PathBuf, StartError> {
        let (project, dir) = (self.drive.path(), self.drive.path().join("job"));
        let argv = argv.iter().map(|word| (*word).to_owned()).collect();
        let confinement = Confinement::new(project, project);
        let spec = JobSpec::new(argv, project.to_owned(), Duration::from_secs(1), confinement);
        let job = sandbox.start(&dir, &spec);
        let mut started = std::mem::take(&mut *self.started.lock());
        assert_eq!((started.len(), fs::remove_dir(dir).is_ok()), (job.is_ok().into(), job.is_ok()));
        job.map(|_| started.remove(0))
    }
}

fn every_setting() -> Vec<Permissions> {
    let mut all = Vec::new();
    for mode in [Mode::Ask, Mode::Assisted, Mode::Full] {
        for network in [Network::Ask, Network::Allow, Network::Deny] {
            for (outside_project, read_only) in
                [(false, false), (false, true), (true, false), (true, true)]
            {
                all.push(Permissions {
                    mode,
                    network,
                    outside_project,
                    read_only,
                    ..Permissions::default()
                });
            }
        }
    }
    all
}

#[test]
fn on_windows_commands_fail_closed_whatever_shell_is_found() {
    let waiver = Permissions {
        mode: Mode::Full,
        outside_project: true,
        network: Network::Allow,
        ..Permissions::default()
    };
    assert!(every_setting().contains(&waiver));
    let script = ["bash", "-c", "--", "echo hello"];
    let programs: [&[&str]; 5] = [
        &["cmd.exe", "/c", "echo hello"],
        &["powershell.exe", "-Command", "echo hello"],
        &["pwsh.exe", "-Command", "echo hello"],
        &["bash.exe", "-c", "echo hello"],
        &["cargo", "test"],
    ];
    for (on_path, has_bash) in MACHINES {
        let machine = Machine::with(on_path);
        for permissions in every_setting() {
            let (sandbox, case) =
                (machine.sandbox(&permissions), format!("{on_path:?} {permissions:?}"));
            let isolation = sandbox.isolation();
            assert_eq!(isolation.backend, Backend::None, "{case}");
            assert!(isolation.protections.values().all(|&it| it == Enforcement::Missing), "{case}");
            assert!(sandbox.notes()[0].contains("no sandbox for Windows"), "{case}");
            if permissions != waiver {
                assert_eq!(sandbox.admission(&permissions), CommandAdmission::Refused, "{case}");
                for argv in programs.into_iter().chain([script.as_slice()]) {
                    let refusal = machine.run(&sandbox, argv);
                    assert!(matches!(refusal, Err(StartError::NoSandbox)), "{argv:?} {case}");
                }
                continue;
            }
            for argv in programs {
                assert_eq!(machine.run(&sandbox, argv).unwrap(), Path::new(argv[0]), "{case}");
            }
            match machine.run(&sandbox, &script) {
                Ok(shell) => assert!(has_bash && shell.ends_with(GIT_BASH), "{shell:?} {case}"),
                Err(error) => assert!(!has_bash && matches!(error, StartError::NoBash), "{case}"),
            }
        }
    }
}
