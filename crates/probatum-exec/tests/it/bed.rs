//! A project, home, state and temporary directory under `/tmp`, and a sandbox to run commands in.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use probatum_core::{Backend, Cancel, Secrets};
use probatum_exec::{
    Confinement, FailedCommand, HostEnvironment, Job, JobEnding, JobSpec, JobStatus, Loopback,
    PackageCache, Sandbox, Stream, WaitFor, credential_stores, wait,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Signal, getpid, kill_process};
use tempfile::TempDir;

/// Reached only when a test is failing.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(240);
pub(crate) const SYSROOT: &str = "PROBATUM_TEST_SYSROOT";
/// Makes this binary a caller that starts one job, prints its backend and crashes.
pub(crate) const CALLER: &str = "--crashing-caller";

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) name: &'static str,
    pub(crate) backend: Backend,
    /// The newest Landlock that may be used.
    pub(crate) abi: u8,
}

pub(crate) struct Bed {
    pub(crate) setup: Setup,
    pub(crate) root: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) temp: PathBuf,
    pub(crate) host: HostEnvironment,
    sandbox: OnceLock<Sandbox>,
    jobs: AtomicUsize,
    _dirs: [TempDir; 2],
}

#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub(crate) ending: JobEnding,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Bed {
    pub(crate) fn new(setup: Setup) -> Self {
        let dirs = [(); 2].map(|()| tempfile::tempdir_in("/tmp").unwrap());
        let [root, temp] = dirs.each_ref().map(|dir| dir.path().to_owned());
        for dir in ["project", "home", "state", "bin"] {
            fs::create_dir(root.join(dir)).unwrap();
        }
        // Commands find their tools through `spec`, so this PATH decides only the backend.
        if setup.backend == Backend::Bubblewrap {
            symlink(on_path("bwrap"), root.join("bin/bwrap")).unwrap();
        }
        let (host, project) = (host_in(&root), root.join("project"));
        let (sandbox, jobs) = Default::default();
        let bed = Self { setup, root, project, temp, host, sandbox, jobs, _dirs: dirs };
        bed.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        bed
    }

    pub(crate) fn is_bubblewrap(&self) -> bool {
        self.setup.backend == Backend::Bubblewrap
    }

    /// The Landlock version in use.
    #[expect(unsafe_code, reason = "expectations must not come from the code under test")]
    pub(crate) fn abi(&self) -> u8 {
        // SAFETY: with a null pointer and this flag, the call only returns the version.
        let kernel =
            unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1) };
        u8::try_from(kernel).unwrap_or(0).min(self.setup.abi)
    }

    pub(crate) fn probe(&self) -> Sandbox {
        let scratch = self.root.join("state");
        Sandbox::probe_up_to(self.setup.abi, self.host.clone(), &self.project, &scratch)
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        let sandbox = self.sandbox.get_or_init(|| self.probe());
        assert_eq!(sandbox.isolation().backend, self.setup.backend, "{:?}", sandbox.notes());
        sandbox
    }

    /// Writes a file, by its path from the bed's root.
    pub(crate) fn write(&self, path: &str, content: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn write_program(&self, path: &str, script: &str) -> PathBuf {
        let path = self.write(path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Runs a script in the project with no sandbox, to prepare or inspect it.
    pub(crate) fn outside(&self, script: &str) -> String {
        let mut bash = Command::new("/bin/bash");
        bash.args(["-ec", script]).env_clear().env("HOME", self.root.join("home"));
        let output = bash.env("PATH", tool_path()).current_dir(&self.project).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn spec(&self, script: &str) -> JobSpec {
        spec_in(&self.root, &self.project, &self.temp, &self.host, script)
    }

    pub(crate) fn python(&self, source: &str) -> JobSpec {
        self.write("project/script.py", source);
        self.spec("python3 script.py")
    }

    pub(crate) fn next_dir(&self) -> PathBuf {
        self.root.join(format!("state/jobs/{}", self.jobs.fetch_add(1, Ordering::Relaxed)))
    }

    pub(crate) fn start(&self, spec: &JobSpec) -> Job {
        self.sandbox().start(&self.next_dir(), spec).unwrap()
    }

    pub(crate) fn run(&self, spec: &JobSpec) -> CommandOutput {
        finish(&self.start(spec))
    }

    pub(crate) fn sh(&self, script: &str) -> CommandOutput {
        self.run(&self.spec(script))
    }

    pub(crate) fn explain(&self, spec: &JobSpec, output: &str) -> Option<String> {
        let (confinement, had_network) = (&spec.confinement, spec.network);
        self.sandbox().explain(&FailedCommand {
            command: "",
            output,
            confinement,
            had_network,
            hosts: Default::default(),
            is_beside_offline_job: false,
        })
    }

    /// What is said of a command that must fail against the sandbox.
    #[track_caller]
    pub(crate) fn advice(&self, spec: &JobSpec) -> String {
        let complaint = self.run(spec).failed();
        self.explain(spec, &complaint).unwrap_or_else(|| panic!("no advice on: {complaint}"))
    }

    /// The command that makes this binary a crashing caller, whose job is in `state/job`.
    pub(crate) fn caller(&self, script: &str) -> Vec<OsString> {
        let (helper, abi) = (self.host.helper.clone(), self.setup.abi.to_string());
        let (root, temp) = (self.root.clone(), self.temp.clone());
        vec![helper.into(), CALLER.into(), abi.into(), root.into(), temp.into(), script.into()]
    }
}

impl CommandOutput {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.ending, JobEnding::Exited(0), "{self:#?}");
        self.stdout
    }

    /// The complaint of a command that must have been found, and have failed.
    #[track_caller]
    pub(crate) fn failed(self) -> String {
        assert!(matches!(self.ending, JobEnding::Exited(1..=125 | 128..)), "{self:#?}");
        self.stderr
    }

    #[track_caller]
    pub(crate) fn succeeded_if(self, expected: bool) {
        drop(if expected { self.ok() } else { self.failed() });
    }
}

pub(crate) fn finish(job: &Job) -> CommandOutput {
    wait(&[job], WaitFor::All, TIMEOUT, &Cancel::default());
    let text = |stream| job.log(stream).excerpt(0, 1 << 20).unwrap().text;
    let (stdout, stderr) = (text(Stream::Stdout), text(Stream::Stderr));
    match job.status() {
        JobStatus::Ended(exit) => CommandOutput { ending: exit.ending, stdout, stderr },
        status => panic!("{status:?}: {stdout}{stderr}"),
    }
}

/// The supervisor of a job that this test started, known by the job's directory.
pub(crate) fn supervisor_of(dir: &Path) -> Pid {
    let command_line = format!("probatum\0--internal-supervisor\0{}\0", dir.display());
    let supervisor = fs::read_dir("/proc").unwrap().flatten().find(|process| {
        fs::read(process.path().join("cmdline")).is_ok_and(|line| line == command_line.as_bytes())
    });
    Pid::from_raw(supervisor.unwrap().file_name().to_str().unwrap().parse().unwrap()).unwrap()
}

fn host_in(root: &Path) -> HostEnvironment {
    let home = root.join("home");
    let env = vec![("PATH".into(), root.join("bin").into()), ("HOME".into(), home.clone().into())];
    HostEnvironment { helper: std::env::current_exe().unwrap(), home: Some(home), env }
}

fn spec_in(
    root: &Path,
    project: &Path,
    temp: &Path,
    host: &HostEnvironment,
    script: &str,
) -> JobSpec {
    let mut confinement = Confinement::new(project, temp);
    confinement.read_only = vec![project.join("probatum.yaml")];
    confinement.hidden = credential_stores(host);
    confinement.hidden.push(root.join("state"));
    confinement.loopback = Some(Loopback::at(root.join("state")));
    confinement.packages = Some(PackageCache::at(root.join("state/packages")));
    JobSpec {
        lifeline: None,
        is_low_priority: false,
        argv: ["bash", "-c", script].map(String::from).into(),
        cwd: project.to_owned(),
        env: vec![("PATH".into(), tool_path().into())],
        timeout: TIMEOUT,
        interactive: false,
        input: None,
        pipes: None,
        network: false,
        confinement,
        secrets: Secrets::default(),
    }
}

/// The system's tools, and Node wherever it is installed.
fn tool_path() -> String {
    let node = which::which("node").unwrap_or_else(|_| "/usr/bin/node".into());
    format!("/usr/bin:/bin:{}", node.parent().unwrap().display())
}

pub(crate) fn on_path(program: &str) -> PathBuf {
    let found = which::which(program).unwrap_or_else(|_| panic!("these tests need {program}"));
    found.canonicalize().unwrap()
}

pub(crate) fn sysroot() -> PathBuf {
    std::env::var_os(SYSROOT).map(PathBuf::from).unwrap_or_else(|| {
        let output = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().into()
    })
}

pub(crate) fn run_caller() -> Option<ExitCode> {
    let args: Vec<String> = std::env::args().collect();
    let [_, role, abi, root, temp, script] = &args[..] else { return None };
    if role != CALLER {
        return None;
    }
    let root = Path::new(root);
    let (host, project) = (host_in(root), root.join("project"));
    let spec = spec_in(root, &project, temp.as_ref(), &host, script);
    let sandbox = Sandbox::probe_up_to(abi.parse().unwrap(), host, &project, &root.join("state"));
    sandbox.start(&root.join("state/job"), &JobSpec { interactive: true, ..spec }).unwrap();
    println!("{}: {}", sandbox.isolation().backend, sandbox.notes().join("\n"));
    kill_process(getpid(), Signal::KILL).unwrap();
    Some(ExitCode::FAILURE)
}

/// A named pipe in the project, `beacon`. It tells when a command has come to a point, and when
/// every process that held it has gone.
pub(crate) struct Beacon(File);

impl Beacon {
    pub(crate) fn new(bed: &Bed) -> Self {
        let path = bed.project.join("beacon");
        mkfifoat(CWD, &path, Mode::RWXU).unwrap();
        Self(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).unwrap())
    }

    fn next(&mut self) -> usize {
        let timeout = Timespec::try_from(TIMEOUT).unwrap();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&timeout)).unwrap();
        self.0.read(&mut [0]).unwrap()
    }

    pub(crate) fn await_signal(&mut self) {
        assert_eq!(self.next(), 1, "the command ended without a signal");
    }

    pub(crate) fn await_release(&mut self) {
        assert_eq!(self.next(), 0);
    }

    pub(crate) fn is_held(&mut self) -> bool {
        self.0.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}
