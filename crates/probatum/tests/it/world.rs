//! A project, a home and a state directory of their own, and the binary run in them with a cleared environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::{env, fs};

use probatum_testkit::{Answer, Api, ModelServer, ReceivedRequest};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::results::look_in;
pub(crate) use crate::results::results_in;

pub(crate) const KEY: &str = "dummy-key-0123456789";
pub(crate) const FULL: &[&str] = &["--permission", "full"];
pub(crate) const BACKENDS: [&str; 2] = ["bubblewrap", "landlock"];

pub(crate) const FORMATS: [(Api, &str); 4] = [
    (Api::OpenaiCompletions, "openai-completions"),
    (Api::OpenaiResponses, "openai-responses"),
    (Api::Anthropic, "anthropic"),
    (Api::Gemini, "gemini"),
];

pub(crate) fn speaking(format: &str) -> World {
    World::with(&[("state", "bad")])
        .var("MOCK_KEY", KEY)
        .configured(&format!("provider: {{id: mock, api: {format}, apiKeyEnv: MOCK_KEY}}"))
}

pub(crate) struct World {
    root: TempDir,
    pub project: PathBuf,
    pub env: BTreeMap<String, OsString>,
    /// Whom root hands the world to.
    pub user: Option<u32>,
    /// Starts a build for another platform, in place of this one's.
    pub emulator: Option<PathBuf>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::below(&env::temp_dir())
    }

    pub(crate) fn below(parent: &Path) -> Self {
        let root = TempDir::new_in(parent).unwrap();
        let real = root.path().canonicalize().unwrap();
        for directory in ["project", "home", "bin", "tmp"] {
            fs::create_dir(real.join(directory)).unwrap();
        }
        let host_home = env::home_dir().unwrap();
        let toolchain = |name: &str, usual: &str| {
            env::var_os(name).unwrap_or_else(|| host_home.join(usual).into())
        };
        let env = [
            (
                "PATH",
                format!("{}/bin:/usr/bin:/bin:{}", real.display(), env::var("PATH").unwrap())
                    .into(),
            ),
            ("HOME", real.join("home").into()),
            ("TMPDIR", real.join("tmp").into()),
            ("PROBATUM_HOME", real.join("state").into()),
            ("PROBATUM_MODEL_BACKOFF_MS", "1".into()),
            ("PROBATUM_OFFER_MS", "0".into()),
            ("RUSTUP_HOME", toolchain("RUSTUP_HOME", ".rustup")),
        ];
        Self {
            project: real.join("project"),
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            user: None,
            emulator: None,
            root,
        }
    }

    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let world = Self::new();
        files.iter().for_each(|(path, text)| world.write(path, text));
        world
    }

    /// For Landlock, puts a bubblewrap on the path that fails as it does without user namespaces.
    pub(crate) fn on(self, backend: &str) -> Self {
        if backend == "landlock" {
            self.write(
                "../bin/bwrap",
                "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n",
            );
            self.chmod("../bin/bwrap", 0o755);
        }
        self
    }

    pub(crate) fn var(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// The user's own config file, which needs no trust.
    pub(crate) fn configured(self, yaml: &str) -> Self {
        self.write("../state/config.yaml", yaml);
        self
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(outside) => self.root.path().canonicalize().unwrap().join(outside),
            None => self.project.join(path),
        }
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub(crate) fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(crate) fn mode(&self, path: &str) -> u32 {
        self.path(path).metadata().unwrap().permissions().mode() & 0o7777
    }

    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        self.hand_over(&mut command);
        self.env.get("PROBATUM_HOME").iter().for_each(|state| look_in(state.as_ref()));
        command
    }

    /// Runs a script as the user would, outside Probatum.
    pub(crate) fn shell(&self, script: &str) -> String {
        let output = self.program("bash").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn commit_all(&self) {
        self.shell("git config --global user.name test; git config --global user.email test@example.com; git init -q; git add -A; git commit -qm start");
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.binary());
        command.args(args);
        command
    }

    pub(crate) fn probatum(&self, args: &[&str]) -> Said {
        self.command(args).output().unwrap().into()
    }

    /// `probatum run`, pointed at `server`.
    pub(crate) fn run_command(&self, server: &ModelServer, flags: &[&str]) -> Command {
        let mut command = self.command(&[
            "run",
            "do the task",
            "--model",
            "mock/model",
            "--base-url",
            &server.base_url(),
        ]);
        command.args(flags);
        command
    }

    pub(crate) fn against(&self, server: &ModelServer, flags: &[&str]) -> Played {
        Played::of(self.run_command(server, flags).arg("--json").output().unwrap().into(), server)
    }

    /// `probatum resume last`, which finds `server` again from the record.
    pub(crate) fn resume(&self, server: &ModelServer, more: &[&str]) -> Played {
        Played::of(self.probatum(&[&["resume", "last", "--json"], more].concat()), server)
    }

    /// The one JSON document that a command prints, which must exit with `code`.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str], code: i32) -> Value {
        let said = self.probatum(&[args, &["--json"]].concat());
        assert_eq!(said.code, code, "{said:?}");
        serde_json::from_str(&said.out).unwrap()
    }

    /// Returns once a command reads the named pipe at `path`. The command goes on when this is dropped.
    pub(crate) fn hold(&self, path: &str) -> fs::File {
        fs::File::options().write(true).open(self.path(path)).unwrap()
    }

    pub(crate) fn play(&self, flags: &[&str], answers: impl IntoIterator<Item = Answer>) -> Played {
        self.against(&serve(answers), flags)
    }

    /// Makes each call in a turn of its own, with everything allowed, and returns what the model was told.
    pub(crate) fn call<const N: usize>(&self, calls: [Answer; N]) -> [Value; N] {
        let played =
            self.play(&["--permission", "full", "--no-check"], calls.into_iter().chain([done()]));
        played.assert_ended("succeeded", "completed", 0);
        played.results().try_into().unwrap()
    }

    /// Lets `next` choose each turn from the results so far.
    pub(crate) fn converse(
        &self,
        flags: &[&str],
        mut next: impl FnMut(&[Value]) -> Answer + Send + 'static,
    ) -> Played {
        let state = self.path("../state");
        let answer = move |request: &ReceivedRequest| {
            look_in(&state);
            next(&results_in(request))
        };
        self.against(&ModelServer::with(Api::OpenaiCompletions, answer), flags)
    }
}

pub(crate) fn serve(answers: impl IntoIterator<Item = Answer>) -> ModelServer {
    ModelServer::start(Api::OpenaiCompletions, answers)
}

pub(crate) fn done() -> Answer {
    Answer::text("Done.")
}

pub(crate) fn bash(command: &str) -> Answer {
    Answer::call("bash", json!({ "command": command }))
}

pub(crate) fn read(path: &str) -> Answer {
    Answer::call("read", json!({ "path": path }))
}

pub(crate) fn write(path: &str, content: &str) -> Answer {
    Answer::call("write", json!({ "path": path, "content": content }))
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Answer {
    Answer::call("edit", json!({ "path": path, "old_text": old, "new_text": new }))
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

#[derive(Debug)]
pub(crate) struct Said {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Said {
    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, cause: &str) {
        assert_eq!(self.code, 64, "{self:?}");
        assert_has(&self.err, cause);
    }
}

pub(crate) struct Played {
    pub code: i32,
    pub events: Vec<Value>,
    pub result: Value,
    pub requests: Vec<ReceivedRequest>,
    results: Vec<Value>,
}

impl Played {
    pub(crate) fn of(said: Said, server: &ModelServer) -> Self {
        let mut events = said.json_lines();
        let result = events.pop().unwrap_or_else(|| panic!("{said:?}"));
        assert_eq!(result["type"], "result", "{said:?}");
        let requests = server.requests();
        let results = requests.last().map(results_in).unwrap_or_default();
        Self { code: said.code, events, result, requests, results }
    }

    /// The tool results in the last request.
    pub(crate) fn results(&self) -> Vec<Value> {
        self.results.clone()
    }

    pub(crate) fn events_of(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    /// How each call ended: `ok`, or its kind of error.
    pub(crate) fn endings(&self) -> Vec<&str> {
        self.events_of("call_finished")
            .iter()
            .map(|call| call["error_kind"].as_str().unwrap_or("ok"))
            .collect()
    }

    #[track_caller]
    pub(crate) fn assert_ended(&self, outcome: &str, reason: &str, code: i32) {
        let ended = (
            self.result["outcome"].as_str().unwrap(),
            self.result["reason"].as_str().unwrap(),
            self.code,
        );
        assert_eq!(ended, (outcome, reason, code), "{:#}", self.result);
    }

    #[track_caller]
    pub(crate) fn assert_proven(&self) {
        self.assert_ended("succeeded", "completed", 0);
        assert_eq!(self.result["verdict"], "proven");
    }

    #[track_caller]
    pub(crate) fn assert_refuted(&self) {
        self.assert_ended("failed", "refuted", 1);
        assert_eq!(self.result["verdict"], "refuted");
    }
}

/// A run whose events are read as they come.
pub(crate) struct Live {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    seen: String,
}

impl Live {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.arg("--json").stdout(Stdio::piped()).spawn().unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            seen: String::new(),
        }
    }

    pub(crate) fn wait_for(&mut self, kind: &str) -> Value {
        loop {
            let line = self
                .lines
                .next()
                .unwrap_or_else(|| panic!("no {kind} in:\n{}", self.seen))
                .unwrap();
            self.seen += &format!("{line}\n");
            let event: Value = serde_json::from_str(&line).unwrap();
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// For a command whose input is piped.
    pub(crate) fn tell(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn kill(mut self) {
        self.child.kill().unwrap();
        self.wait();
    }

    pub(crate) fn wait(&mut self) {
        self.child.wait().unwrap();
    }

    /// The processes that this one has started, but for the holder of its loopback.
    pub(crate) fn children(&self) -> Vec<Pid> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let lists: String = threads
            .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok())
            .collect();
        let is_holder = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it == "probatum-net\n")
        };
        let others = lists.split_whitespace().filter(|pid| !is_holder(pid));
        others.map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
    }

    pub(crate) fn finish(mut self, server: &ModelServer) -> Played {
        self.wait_for("result");
        Played::of(
            Said {
                code: self.child.wait().unwrap().code().unwrap(),
                out: self.seen,
                err: String::new(),
            },
            server,
        )
    }
}
